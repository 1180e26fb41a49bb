"""Readers for record files, which pack many images into one file.

Each format only implements the scan of a file. The index (`index`) and the reads (`source`) are shared.
"""
