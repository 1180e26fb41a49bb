"""Decodes the windows of a batch of JPEGs on the GPU, with no Python per sample once each has been seen.

files = reader.read(samples)  # or Files.of(contents)
headers, errors = catalog.describe(samples, files)
windows = Windows(headers, edges, "rgb", device)  # chosen from headers["width"] and headers["height"]
pixels = windows.decode(files.upload(device))
"""

from rocal_py.codecs.gpu.catalog import Catalog
from rocal_py.codecs.gpu.decoder import Windows
from rocal_py.codecs.gpu.files import FileReader, Files
from rocal_py.codecs.gpu.headers import HEADER, Headers

__all__ = ["HEADER", "Catalog", "FileReader", "Files", "Headers", "Windows"]
