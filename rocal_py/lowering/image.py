"""The `Image` that ops take and return: not pixels, but the steps of the plan that will compute them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError, RowError
from rocal_py.limits import MAX_PIXELS
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample, Plan, Steps
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import GATHER, SOURCE
from rocal_py.primitives import memory


class Following(NamedTuple):
    """How a layer, which lines up with an image, follows that image's geometric steps."""

    as_mask: bool = False
    """Whether it is sampled at the nearest pixel, and filled with `Fill.mask`."""
    scale: int = 1
    """Its sides over the image's."""
    has_vectors: bool = False
    """Whether its first two channels are a vector in pixels, which turns and stretches with the image."""


AS_IMAGE = Following()
AS_MASK = Following(as_mask=True)

Repeat = Callable[["Image", Following], "Image"]
Curve = tuple[Callable[..., Any], NDArray[np.float32]]
"""A nonlinear warp's formula and its params: one row, or a row for each sample."""
MAP_ENTRIES = ("xx", "xy", "x0", "yx", "yy", "y0", "wx", "wy")
"""The fields of a step that hold its 3×3 map, by rows. The ninth entry is 1."""


class Move(NamedTuple):
    """A geometric step, described so that annotations can follow it."""

    before: "Image"
    after: "Image"
    """The step's result, which has no annotations yet."""
    repeat: Repeat
    """Moves a layer of `before` in the same way."""
    curve: Curve | None
    """The map of a nonlinear warp. None if the map is projective: `after.step_maps()` then gives it."""

    def to_input(self, x: NDArray[Any], y: NDArray[Any], samples: NDArray[np.intp]) -> tuple[Any, Any]:
        """Returns the x and y of the points of `before` that `after` shows at (x, y).

        `samples` gives the position in the chunk of each point's sample. The three arguments broadcast.
        """
        x, y, samples = np.broadcast_arrays(x, y, samples)
        if self.curve is None:
            maps = np.moveaxis(self.after.step_maps()[samples], (-2, -1), (0, 1))
            u, v, depth = maps[:, 0] * x + maps[:, 1] * y + maps[:, 2]
            return u / depth, v / depth
        formula, params = self.curve
        rows = np.broadcast_to(params, (len(self.after.steps), params.shape[-1]))[samples]
        u, v = formula(x.astype(np.float32), y.astype(np.float32), np.moveaxis(rows, -1, 0))
        return u, v


class Annotation(Protocol):
    """Data that is attached to an image and kept consistent with it, such as its boxes."""

    def follow(self, move: Move) -> Self:
        """Returns the annotation as it is after a geometric step."""

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns this annotation for the chosen samples, and `other` for the rest."""


@dataclass(frozen=True)
class Image:
    """A symbolic image for each sample of a chunk: the step that computes it, its size and its annotations.

    `height` or `width` is a plain number only if it cannot differ within a batch, and otherwise an array.
    That decides whether an output is stacked, so keep a side a number where you can.
    """

    plan: Plan
    steps: Steps
    format: Format
    height: PerSample
    width: PerSample
    min_size: tuple[int, int] = (1, 1)
    """Lower bounds on the height and the width, which hold for every chunk of this batch."""
    annotations: Mapping[str, Annotation] = field(default_factory=dict)
    """By name, such as "labels", "instances" and "history". See `lowering.annotations`."""

    @property
    def has_uniform_size(self) -> bool:
        """Whether all images of the batch are known to have the same size."""
        return not isinstance(self.height, np.ndarray) and not isinstance(self.width, np.ndarray)

    @property
    def has_spatial_annotations(self) -> bool:
        """Whether the image has annotations with pixel coordinates, such as boxes or masks."""
        return not self.annotations.keys().isdisjoint(("instances", "history"))

    @property
    def known_min_size(self) -> tuple[int, int]:
        """The best lower bounds on height and width: the side if the batch shares it, else its `min_size`."""
        height, width = self.min_size
        return (
            height if isinstance(self.height, np.ndarray) else self.height,
            width if isinstance(self.width, np.ndarray) else self.width,
        )

    def as_frames_of(self, clips: "Image") -> "Image":
        """Returns an op's result with the `frames` of its input, which a new format would lack."""
        if self.format.frames or not clips.format.frames:
            return self
        frames, after_channels = clips.format.frames, clips.format.frames_after_channels
        return replace(self, format=replace(self.format, frames=frames, frames_after_channels=after_channels))

    def then(self, primitive: Primitive, format: Format | None = None, **step: Any) -> "Image":
        """Adds a step that moves no pixel, and returns its result.

        Args:
            primitive: What the step runs.
            format: The format of the result; by default, this image's.
            **step: Further arguments for `Plan.add`.
        """
        format = format or self.format
        steps = self.plan.add(primitive, format, self, height=self.height, width=self.width, **step)
        after = Image(self.plan, steps, format, self.height, self.width, self.min_size, self.annotations)
        needs_rounding = format.dtype == self.format.dtype and primitive is not memory.output
        return after._rounded() if needs_rounding else after

    def moved(
        self,
        primitive: Primitive,
        height: PerSample,
        width: PerSample,
        min_size: tuple[int, int] = (1, 1),
        *,
        repeat: Repeat | None = None,
        curve: Curve | None = None,
        **step: Any,
    ) -> "Image":
        """Adds a geometric step, moves the annotations with it, and returns its result.

        Args:
            primitive: A view or a gather.
            height: The height of the result.
            width: The width of the result.
            min_size: The `min_size` of the result.
            repeat: See `Move.repeat`. A step that interpolates or fills must give it.
            curve: See `Move.curve`.
            **step: Further arguments for `Plan.add`, with the map from the result's points to the input's.

        Raises:
            GraphError: A gather's result would have more than `MAX_PIXELS`. If sizes differ by sample, it is
                a `RowError` that names the largest.
        """
        gathers = primitive.kind == GATHER
        if gathers and np.max(pixels := np.multiply(height, width), initial=0) > MAX_PIXELS:
            message = f"the result would have {pixels.max():,} pixels; the limit is {MAX_PIXELS:,}"
            raise RowError(message, int(pixels.argmax())) if pixels.ndim else GraphError(message)
        steps = self.plan.add(primitive, self.format, self, height=height, width=width, **step)
        after = Image(self.plan, steps, self.format, height, width, min_size)

        def repeat_view(layer: Image, how: Following) -> Image:
            origin = {name: step[name] * how.scale for name in ("x0", "y0") if name in step}
            return layer.moved(primitive, height * how.scale, width * how.scale, min_size, **step | origin)

        move = Move(self, after, repeat or repeat_view, curve)
        annotations = {name: annotation.follow(move) for name, annotation in self.annotations.items()}
        after = Image(self.plan, steps, self.format, height, width, min_size, annotations)
        return after._rounded() if gathers else after

    def _rounded(self) -> "Image":
        """Adds a step that rounds 16-bit floats as storing them would, so that fusing changes no value."""
        if self.format.dtype not in memory.HALVES:
            return self
        rounding = memory.round_to_half(self.format.dtype)
        return replace(
            self, steps=self.plan.add(rounding, self.format, self, height=self.height, width=self.width)
        )

    def where(self, chosen: PerSample, other: "Image") -> "Image":
        """Returns this image for the chosen samples, and `other` for the rest.

        Each sample computes only the image that it takes.

        Raises:
            GraphError: The two images differ in format, or only one of them has boxes or masks.
        """
        if self.format is not other.format and self.format != other.format:
            raise GraphError(f"a batch has one format, but a sample may get {self.format} or {other.format}")
        if self.has_spatial_annotations != other.has_spatial_annotations:
            raise GraphError("one choice carries the data set's boxes and masks, and another does not")
        annotations = {}
        for name, own in self.annotations.items():
            theirs = other.annotations.get(name, own)
            annotations[name] = own if own is theirs else own.where(chosen, theirs)
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other, annotations=annotations)
        height = _select_side(chosen, self.height, other.height)
        width = _select_side(chosen, self.width, other.width)
        min_size = (
            min(self.known_min_size[0], other.known_min_size[0]),
            min(self.known_min_size[1], other.known_min_size[1]),
        )
        steps = np.where(chosen, self.steps, other.steps)
        return Image(self.plan, steps, self.format, height, width, min_size, annotations)

    def step_maps(self) -> NDArray[np.float64]:
        """Returns, for each sample, the 3×3 matrix from a point of this image to its last step's input."""
        return _matrices(self.plan.table.take(self.steps))  # far faster than indexing

    def source_maps(self) -> NDArray[np.float64]:
        """Returns, for each sample, the 3×3 matrix from a point of this image to the stored image.

        After a nonlinear step the matrices are only approximate.
        """
        table = self.plan.table
        rows = table[self.steps]
        maps = _matrices(rows)
        while (has_input := rows["kind"] != SOURCE).any():
            rows[has_input] = table[rows["input"][has_input]]
            maps[has_input] = _matrices(rows[has_input]) @ maps[has_input]
        return maps

    def exact_source_maps(self) -> NDArray[np.float64]:
        """Returns `source_maps`, or raises a `GraphError` if they are only approximate."""
        if self.is_nonlinear():
            raise GraphError(
                "no matrix describes a curved warp or a function of yours; take the transform before it"
            )
        return self.source_maps()

    def is_nonlinear(self) -> bool:
        """Whether any sample has been through a step that no matrix describes."""
        rows = self.plan.table[self.steps]
        while len(rows) and not rows["nonlinear"].any():
            rows = self.plan.table[rows["input"][rows["kind"] != SOURCE]]
        return len(rows) > 0

    def source_windows(self) -> NDArray[np.float64]:
        """Returns, for each sample, the box (x1, y1, x2, y2) around what it shows of the stored image."""
        size = np.stack(np.broadcast_arrays(self.width, self.height, np.ones(len(self.steps))), axis=1)
        corners = self.source_maps() @ (size[..., None] * [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
        points = corners[:, :2] / corners[:, 2:]
        return np.concatenate([points.min(axis=2), points.max(axis=2)], axis=1)


def _select_side(chosen: NDArray[np.bool_], first: PerSample, second: PerSample) -> PerSample:
    """Selects a height or a width by sample. It stays a plain number if both are the same number."""
    shared = not isinstance(first, np.ndarray) and not isinstance(second, np.ndarray) and first == second
    return first if shared or first is second else np.where(chosen, first, second)


def _matrices(rows: NDArray[np.void]) -> NDArray[np.float64]:
    """Returns the maps of rows of the plan table, as 3×3 matrices."""
    entries = [rows[name] for name in MAP_ENTRIES]
    return np.stack([*entries, np.ones(len(rows))], axis=1).reshape(-1, 3, 3)
