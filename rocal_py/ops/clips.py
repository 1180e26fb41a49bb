"""Ops for the clips that a reader of videos gives. Every op for images takes those too."""

from typing import Annotated, Any

from numpy.typing import NDArray

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.limits import MAX_CLIP_FRAMES
from rocal_py.lowering.chunk import Chunk, Column
from rocal_py.lowering.clips import places_of, rearranged
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op


@op
def sequence_rearrange(
    image: Image, *, chunk: Chunk, new_order: tuple[Annotated[int, Within(0)], ...]
) -> Image:
    """Reorders a clip's frames: frame k of the result is frame `new_order[k]`.

    The result may be shorter or longer than the clip, and may repeat frames. A frame that no output shows is
    not computed.
    """
    if not 0 < len(new_order) <= MAX_CLIP_FRAMES:
        raise GraphError(f"`new_order` lists from 1 to {MAX_CLIP_FRAMES:,} frames, not {len(new_order):,}")
    return rearranged(image, new_order, chunk)


@op(role="accessor")
def frame_numbers(image: Image, *, chunk: Chunk) -> Column:
    """Gives the number of each frame of a clip in its video, counting from 0, as int64."""
    return _by_clip(places_of(image).numbers, image, chunk)


@op(role="accessor")
def timestamps(image: Image, *, chunk: Chunk) -> Column:
    """Gives the time of each frame of a clip, in float64 seconds since its video's first frame.

    A folder of frames has no times, and gives NaN.
    """
    return _by_clip(places_of(image).times, image, chunk)


def _by_clip(values: NDArray[Any], image: Image, chunk: Chunk) -> Column:
    """Returns a column in which each row has the values of all frames of its clip."""
    rows = chunk.rows_per_sample
    return Column(values.reshape(-1, rows)[:, : image.format.frames]).repeated(rows)
