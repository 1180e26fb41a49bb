# Written by `python -m rocal_py.reference`, from the ops' declarations.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from rocal_py import types
from rocal_py.signatures import DTypeLike, Float, Int, Many, Text
from rocal_py.graph.tracing import DataNode

def image(
    files: DataNode, /, *, output_type: types.ColorFormat | str = types.ColorFormat.RGB,
    apply_orientation: bool = True, downscale: bool = False,
    annotation_frame: Literal['decoded', 'stored'] = 'decoded', output_dtype: DTypeLike | None = None,
    normalized: bool | None = None, max_decoded_width: int | None = None,
    max_decoded_height: int | None = None,
    output_layout: types.Layout | types.OutputLayout | str | None = None, name: str | None = None
) -> DataNode:
    """Decodes each file to the pixels that Pillow gives. The format is told from the content, not the name.

    EXIF orientation is applied unless `apply_orientation` is off. Boxes and masks are taken to describe the
    image as it is decoded, unless `annotation_frame` says that they were drawn on it as it is `stored`,
    before that orientation.

    `downscale` saves time: it lets a large JPEG decode at a half, a quarter or an eighth of its size, where
    at least 2× of antialiased shrinking remains. Crops, flips, padding and smooth colour ops may come first.
    An image beyond `max_decoded_width` or `max_decoded_height` is shrunk to fit, with its aspect ratio kept.

    `output_type` chooses the channels. `unchanged` gives the files' own numbers, with all their bits and
    bands; `normalized` then says whether floats are unbounded, or pixels from 0 to 1. `output_dtype: uint16`
    keeps every level of a 16-bit file.
    """

def image_random_crop(
    files: DataNode, /, *, random_area: Many[Float] = (0.08, 1.0),
    random_aspect_ratio: Many[Float] = (0.8, 1.25), num_attempts: int = 10,
    output_type: types.ColorFormat | str = types.ColorFormat.RGB, apply_orientation: bool = True,
    downscale: bool = False, annotation_frame: Literal['decoded', 'stored'] = 'decoded',
    output_dtype: DTypeLike | None = None, normalized: bool | None = None,
    output_layout: types.Layout | types.OutputLayout | str | None = None, name: str | None = None
) -> DataNode:
    """Decodes a random window of each file, and does not resize it.

    `random_area`, `random_aspect_ratio` and `num_attempts` are as in `random_resized_crop`, and the other
    arguments as in `decoders.image`.
    """

def image_slice(
    files: DataNode, /, *, random_area: Many[Float] = (0.08, 1.0),
    random_aspect_ratio: Many[Float] = (0.75, 1.33333), num_attempts: int = 100,
    output_type: types.ColorFormat | str = types.ColorFormat.RGB, apply_orientation: bool = True,
    downscale: bool = False, annotation_frame: Literal['decoded', 'stored'] = 'decoded',
    output_dtype: DTypeLike | None = None, normalized: bool | None = None,
    output_layout: types.Layout | types.OutputLayout | str | None = None, name: str | None = None
) -> DataNode:
    """Decodes a random window of each file, as `decoders.image_random_crop` does, but with other defaults.

    rocAL has both ops.
    """

def image_raw(
    files: DataNode, /, *, max_decoded_height: int, max_decoded_width: int,
    output_type: types.ColorFormat | str = types.ColorFormat.RGB,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Reads files that hold bare 8-bit pixels, with no header.

    `max_decoded_height` and `max_decoded_width` are the exact size of every image, and `output_type` is how
    its channels are stored, which cannot be `unchanged`. A file with another number of bytes is a bad sample.
    """

def audio(
    files: DataNode, /, *, sample_rate: int = 0, downmix: bool = False, name: str | None = None
) -> DataNode:
    """Decodes WAV, FLAC, MP3, Ogg Vorbis and Opus to samples from -1 to 1, and only the part that is needed.

    `sample_rate` resamples each file to that rate, and `downmix` takes the mean of its channels. Without
    them, a file whose rate or channels differ from the data set's usual ones is an error.
    """
