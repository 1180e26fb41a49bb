"""Ops that mix each image, and its label, with another of the same batch."""

from dataclasses import replace
from typing import Annotated, Literal, cast

import numpy as np

from rocal_py.arguments import Positive, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image
from rocal_py.lowering.rectangles import Rectangle, paste
from rocal_py.ops.color import blend
from rocal_py.ops.declare import op
from rocal_py.ops.labels import ClassCount
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample

Smoothing = Annotated[float, Within(0, 1)]
Per = Literal["batch", "sample"]


@op(pairs=True)
def mixup(
    image: Image,
    *,
    random: Stream,
    chunk: Chunk,
    alpha: Positive = 0.2,
    per: Per = "batch",
    num_classes: ClassCount = 0,
    smoothing: Smoothing = 0.0,
) -> Image:
    """Blends in another image of the batch, by a weight drawn from Beta(`alpha`, `alpha`).

    Labels become a float32 weight for each class, and get any `smoothing`, also where nothing is mixed.
    One weight serves the batch, as in torchvision and timm, unless `per` is `sample`.
    """
    partner, distinct = _partner(image, chunk)
    share = _share(random if per == "sample" else random.of_batch(), alpha) * distinct
    return _labelled(blend(image, partner, ratio=1 - share), chunk, share, num_classes, smoothing)


@op(pairs=True)
def cutmix(
    image: Image,
    *,
    random: Stream,
    chunk: Chunk,
    alpha: Positive = 1.0,
    per: Per = "batch",
    num_classes: ClassCount = 0,
    smoothing: Smoothing = 0.0,
) -> Image:
    """Pastes in a rectangle of another image of the batch. Labels and `per` are as in `mixup`.

    Its share of the area is drawn from Beta(`alpha`, `alpha`), and its centre is anywhere in the image.
    The labels are weighted by the area that is left once the image's edges have clipped it.
    """
    partner, distinct = _partner(image, chunk)
    draws = random if per == "sample" else random.of_batch()
    scale = np.sqrt(_share(draws, alpha)) * distinct
    across, down = draws.child("centre").uniforms(2).T
    x, y = np.floor(across * image.width), np.floor(down * image.height)
    half_width, half_height = np.floor(scale * image.width / 2), np.floor(scale * image.height / 2)
    place = Rectangle(x - half_width, y - half_height, x + half_width, y + half_height).within(image)
    mixed = paste(image, partner, place, place.left, place.top)
    return _labelled(mixed, chunk, place.area / (image.height * image.width), num_classes, smoothing)


def _partner(image: Image, chunk: Chunk) -> tuple[Image, PerSample]:
    """Each sample's partner, and whether that is more than a repeat of the sample itself."""
    if image.has_placed_annotations or (chunk.source is not None and chunk.source.annotations):
        raise GraphError("it mixes class labels, and cannot mix the boxes or masks that these images carry")
    if not image.uniform:
        raise GraphError("the images of a batch may differ in size here; resize or crop them first")
    ids, partners = chunk.samples.ids, chunk.partners
    return replace(image, steps=image.steps[partners], annotations={}), ids != ids[partners]


def _share(random: Stream, alpha: PerSample) -> PerSample:
    from scipy.special import betaincinv  # slow to import

    return betaincinv(alpha, alpha, random.uniform())


def _labelled(image: Image, chunk: Chunk, share: PerSample, num_classes: int, smoothing: float) -> Image:
    labels = cast(Labels, image.annotations["labels"]).softened(chunk, num_classes, smoothing)
    return replace(image, annotations={**image.annotations, "labels": labels.mixed(chunk.partners, share)})
