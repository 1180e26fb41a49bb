"""Runs ops on arrays through the public pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy import ndimage

from rocal_py import fn, types
from rocal_py.pipeline import Pipeline

FORMATS = [(3, "uint8"), (1, "uint8"), (4, "uint8"), (3, "float32")]
GEOMETRY_FORMATS = [*FORMATS, (2, "uint8"), (5, "uint16")]
PEAKS = {"uint8": 255, "uint16": 65535, "float32": 1}


@dataclass(frozen=True)
class Case:
    """An op, its arguments, and what it should make of one image of (height, width, channels).

    `reference` gets the image as float64 in 0–255 units and gives the same; if it has a second parameter,
    that gets the sample's draws, by argument. An op with no exact answer has a `check(before, after)`.
    """

    op: str
    arguments: dict = field(default_factory=dict)
    reference: Callable | None = None
    check: Callable | None = None
    worst: float = 1
    mean: float = 0.5
    formats: list = field(default_factory=lambda: FORMATS)
    sizes: tuple = ((1, 1), (1, 37), (37, 1), (45, 71))
    inputs: int = 1
    skippable: bool = True
    """False for an op that changes the format, and so takes no `p`."""

    def __str__(self):
        return f"{self.op}({','.join(self.arguments)})"


def pictures(height, width, channels=3, dtype="uint8", count=3, seed=0):
    """Smooth colour with some grain, over the whole range."""
    generator = np.random.default_rng(seed)
    shape = count, height, width, channels
    smooth = ndimage.gaussian_filter(generator.normal(size=shape), (0, 2, 2, 0), mode="wrap")
    values = np.clip(
        np.rint(128 + 60 * smooth / (smooth.std() or 1) + generator.normal(0, 10, shape)), 0, 255
    )
    return (values * (PEAKS[dtype] / 255)).astype(dtype)


def pipeline(images, graph, labels=None, reader=None, fuse=True, **settings):
    """`graph` is a function of the image node that gives the outputs."""
    with Pipeline(**{"batch_size": len(images), "seed": 0, "num_threads": 1, **settings}) as pipe:
        outputs = graph(fn.readers.array(images=images, labels=labels, **(reader or {}))[0])
        pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
    pipe.session.maker.fuse = fuse
    return pipe


def run(images, graph, **options):
    """The first output of the first batch."""
    return next(pipeline(images, graph, **options).batches())[0]


def nhwc(image):
    return fn.copy(image, output_layout=types.NHWC)


def by_channel(function):
    """A reference from a function of one channel as a float Pillow image."""

    def reference(image):
        planes = [function(Image.fromarray(plane.astype(np.float32))) for plane in np.moveaxis(image, 2, 0)]
        return np.clip(np.dstack(planes), 0, 255)

    return reference


def on_colors(function):
    """A reference from a formula over the colour channels. Alpha stays."""
    return lambda image: np.dstack([np.clip(function(image[..., :3]), 0, 255), image[..., 3:]])


def planned(pipe):
    """The plan table of a pipeline's first batch, after it has run."""
    session = pipe.session
    job = session.maker.start(session.spec_of(session.upcoming(pipe.settings.batch_size)))
    (rows,) = session.maker.chunks(job, pipe.settings.batch_size)
    return session.maker.run_once(job, rows, {}).chunk.plan
