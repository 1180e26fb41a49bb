"""Decodes the windows of a batch of JPEGs on the GPU, with no Python per sample once each has been seen.

files = reader.read(samples)  # or Files.of(contents)
headers, errors = catalog.describe(samples, files)
windows = ...  # planned from headers["width"] and headers["height"]
decoded = decode_windows(files.upload(device), headers, windows, "rgb")
"""

from rocal_py.codecs.gpu.catalog import Catalog
from rocal_py.codecs.gpu.decoder import Decoded, decode_windows
from rocal_py.codecs.gpu.files import FileReader, Files
from rocal_py.codecs.gpu.headers import HEADER, Headers

__all__ = ["HEADER", "Catalog", "Decoded", "FileReader", "Files", "Headers", "decode_windows"]
