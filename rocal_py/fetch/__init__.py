"""The one path from a sample's id to its pixels: reading files, the caches, and decoding windows."""
