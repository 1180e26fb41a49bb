"""The image record: what is known of one file, flat, so that compiled code handles a whole batch of them.

The file reader, the caches, and the CPU's and the GPU's decoders all share it.
"""

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import EncodedImage

_LOCATION = [
    ("start", np.int64),  # of the file, in the bytes of its batch
    ("size", np.int64),  # 0 if the file is not among those bytes
    ("checksum", np.int64),
    ("errno", np.int64),  # of a failed read
    ("entry_start", np.int64),  # of the room behind the file for its index entry
]

_SIZE = [  # as stored, before the EXIF orientation is applied
    ("width", np.int32),
    ("height", np.int32),
    ("orientation", np.int32),
    ("max_downscale", np.int32),
]

_INDEXED_JPEG = [
    ("entry_bytes", np.int32),  # 0 if the file has no index entry. The fields below then mean nothing
    ("index_offset", np.int32),  # of the seek index, in the entry
    ("span", np.int32),  # MCUs from one point of the index to the next
    ("scan_start", np.int32),
    ("restart", np.int32),  # MCUs from one restart marker to the next
    *((name, np.uint8) for name in ("components", "mcu_width", "mcu_height", "table_count")),
    *((name, np.uint8) for name in ("opening_bytes", "scan_bytes", "block_bytes")),  # segments in the entry
    ("on_gpu", np.bool_),  # whether the GPU can decode it. If not, the fields below mean nothing
    ("color_space", np.int32),
    ("huffman", np.int32, 4),  # where in the file the luma DC and AC tables are, and the chroma ones
    ("quantization", np.int32, 3),  # where each component's table is
]

IMAGE_RECORD = np.dtype([*_LOCATION, *_SIZE, *_INDEXED_JPEG], align=True)
HEADER = np.dtype([*_SIZE, *_INDEXED_JPEG], align=True)
"""The end of a record: all that depends on the file's content alone, and so can be cached."""
HEADER_OFFSET = np.dtype(_LOCATION).itemsize

SIZE_FIELDS = [name for name, _ in _SIZE]
ImageSize = tuple[int, int, int, int]
"""The values of `SIZE_FIELDS`."""

Records = NDArray[np.void]
"""An array of `IMAGE_RECORD`."""


def size_of(image: EncodedImage) -> ImageSize:
    """Returns an open image's `SIZE_FIELDS`."""
    return image.width, image.height, image.orientation, image.max_downscale
