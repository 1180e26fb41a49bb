"""The image record: what is known of one file, flat, so that compiled code handles a whole batch of them.

The file reader, the caches, and the CPU's and the GPU's decoders all share it.
"""

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import EncodedImage

GRAY, YCBCR, RGB = range(3)
"""The values of `color_space`."""

_LOCATION = [
    ("start", np.int64),  # of the file, in the bytes of its batch
    ("size", np.int64),  # 0 if the file is not among those bytes
    ("checksum", np.int64),
    ("errno", np.int64),  # of a failed read
    ("address", np.int64),  # of the file, in the host's memory
    ("index_address", np.int64),  # of the room for its seek index
]

_SIZE = [  # as stored, before the EXIF orientation is applied
    ("width", np.int32),
    ("height", np.int32),
    ("orientation", np.int32),
    ("max_downscale", np.int32),
]

_BASELINE_JPEG = [
    ("baseline", np.bool_),  # whether the compiled decoder takes the file. If not, the rest means nothing
    ("on_gpu", np.bool_),  # whether the GPU's decoder takes it too, once it is indexed
    ("indexed", np.bool_),  # whether its seek index has been written
    ("color_space", np.int8),
    ("across", np.int32, 2),  # the blocks side by side in an MCU: of luma, and of each chroma component
    ("down", np.int32, 2),
    ("mcu_columns", np.int32),
    ("mcu_rows", np.int32),
    ("restart", np.int32),  # MCUs from one restart marker to the next, or 0
    ("span", np.int32),  # MCUs from one point of the seek index to the next
    ("points", np.int32),  # in the seek index
    ("scan_start", np.int32),  # this and the rest are offsets in the file
    ("huffman", np.int32, 6),  # each component's DC table and AC table
    ("quantization", np.int32, 3),  # each component's table
]

IMAGE_RECORD = np.dtype([*_LOCATION, *_SIZE, *_BASELINE_JPEG], align=True)

SIZE_FIELDS = [name for name, _ in _SIZE]
ImageSize = tuple[int, int, int, int]
"""The values of `SIZE_FIELDS`."""

Records = NDArray[np.void]
"""An array of `IMAGE_RECORD`."""


def size_of(image: EncodedImage) -> ImageSize:
    """Returns an open image's `SIZE_FIELDS`."""
    return image.width, image.height, image.orientation, image.max_downscale
