"""Files that pack many images. A format only says how to scan one; the index and the reads are shared."""
