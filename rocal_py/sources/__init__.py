"""Data sets as indexable sources of encoded images."""
