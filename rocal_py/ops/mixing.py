"""Ops that mix each image, and its class label, with another image of the same batch.

The images must all have one size, so resize or crop them first. A data set with boxes or masks is an error.
"""

from dataclasses import replace
from typing import Annotated, Literal, TypeVar, cast

import numpy as np

from rocal_py.arguments import Positive, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image
from rocal_py.lowering.rectangles import Rectangle, paste
from rocal_py.ops.color import blend
from rocal_py.ops.declare import op
from rocal_py.ops.labels import ClassCount
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample

Smoothing = Annotated[float, Within(0, 1)]
Mixed = TypeVar("Mixed", Image, Audio)
DrawScope = Literal["batch", "sample"]


@op(pairs=True)
def mixup(
    image: Image,
    *,
    random: Stream,
    chunk: Chunk,
    alpha: Positive = 0.2,
    per: DrawScope = "batch",
    num_classes: ClassCount = 0,
    smoothing: Smoothing = 0.0,
) -> Image:
    """MixUp: blends in another image of the batch, by a weight drawn from Beta(`alpha`, `alpha`).

    A small `alpha` keeps most results close to one of the two images. One weight serves the batch, as in
    torchvision and timm, unless `per` is `sample`.

    Labels become a float32 weight for each of `num_classes` classes; 0 takes that number from the data set.
    `smoothing` is the share of a label that is spread evenly over all classes, also where nothing is mixed.

    It takes audio too, of any lengths. The result is as long as the longer signal.
    """
    partner, distinct = _partner_images(image, chunk)
    share = draw_share(random if per == "sample" else random.of_batch(), alpha) * distinct
    return with_mixed_labels(blend(image, partner, ratio=1 - share), chunk, share, num_classes, smoothing)


@op(pairs=True)
def cutmix(
    image: Image,
    *,
    random: Stream,
    chunk: Chunk,
    alpha: Positive = 1.0,
    per: DrawScope = "batch",
    num_classes: ClassCount = 0,
    smoothing: Smoothing = 0.0,
) -> Image:
    """CutMix: pastes in a rectangle of another image of the batch.

    The rectangle's share of the area is drawn from Beta(`alpha`, `alpha`), and its centre is anywhere in the
    image. The labels are weighted by the area that is left once the image's edges have clipped it. `per`,
    `num_classes` and `smoothing` are as in `mixup`.
    """
    partner, distinct = _partner_images(image, chunk)
    draws = random if per == "sample" else random.of_batch()
    scale = np.sqrt(draw_share(draws, alpha)) * distinct
    across, down = draws.child("centre").uniforms(2).T
    x, y = np.floor(across * image.width), np.floor(down * image.height)
    half_width, half_height = np.floor(scale * image.width / 2), np.floor(scale * image.height / 2)
    window = Rectangle(x - half_width, y - half_height, x + half_width, y + half_height).within(image)
    mixed = paste(image, partner, window, window.left, window.top)
    share = window.area / (image.height * image.width)
    return with_mixed_labels(mixed, chunk, share, num_classes, smoothing)


def _partner_images(image: Image, chunk: Chunk) -> tuple[Image, PerSample]:
    """Returns each sample's partner, and whether that is another sample rather than a repeat of itself."""
    if image.has_spatial_annotations or (chunk.source is not None and chunk.source.is_annotated):
        raise GraphError("it mixes class labels, and cannot mix the boxes or masks that these images carry")
    if not image.has_uniform_size:
        raise GraphError("the images of a batch may differ in size here; resize or crop them first")
    ids = chunk.samples.ids
    partners = chunk.partners
    return replace(image, steps=image.steps[partners], annotations={}), ids != ids[partners]


def draw_share(random: Stream, alpha: PerSample) -> PerSample:
    """Returns a draw from Beta(`alpha`, `alpha`)."""
    from scipy.special import betaincinv  # slow to import

    if np.ndim(alpha):
        return betaincinv(alpha, alpha, random.uniform())
    distinct, rows = np.unique(random.uniform(), return_inverse=True)  # it is slow, and a batch shares one
    return betaincinv(alpha, alpha, distinct)[rows]


def with_mixed_labels(
    image: Mixed, chunk: Chunk, share: PerSample, num_classes: int, smoothing: float
) -> Mixed:
    """Returns the image, or the audio, with labels that hold this `share` of each partner's label."""
    labels = cast(Labels, image.annotations["labels"]).as_soft(chunk, num_classes, smoothing)
    return replace(image, annotations={**image.annotations, "labels": labels.mixed(chunk.partners, share)})
