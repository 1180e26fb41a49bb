"""The value on a graph's image edges: not pixels, but the steps that would make them."""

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

Repeat = Callable[["Image", bool], "Image"]
Curve = tuple[Callable[..., Any], NDArray[np.float32]]
"""A coordinate map and its params: one row, or a row for each sample."""
MAP_ENTRIES = ("xx", "xy", "x0", "yx", "yy", "y0", "wx", "wy")
"""The fields of a step that hold its 3×3 map, by rows. The ninth entry is 1."""


class Move(NamedTuple):
    """One geometric step, as annotations see it. `after` has no annotations yet."""

    before: "Image"
    after: "Image"
    repeat: Repeat
    """`repeat(other, as_mask)` moves another image of `before`'s size in the same way.

    A mask is sampled at the nearest pixel, and filled with `Fill.mask`.
    """
    curve: Curve | None
    """None if the map is projective, and so is `after.step_maps()`."""

    def to_input(self, x: NDArray[Any], y: NDArray[Any], samples: NDArray[np.intp]) -> tuple[Any, Any]:
        """The points of `before` that show at (x, y) of `after`. `samples` says whose each point is."""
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
    """What travels with an image, such as its boxes."""

    def follow(self, move: Move) -> Self:
        """After one geometric step."""

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Its own for the chosen samples, and the other's for the rest."""


@dataclass(frozen=True)
class Image:
    """One image for each sample of a chunk.

    A side is a plain number only where it cannot differ within a batch. That decides whether an output
    is stacked, so keep it a number where you can.
    """

    plan: Plan
    steps: Steps
    format: Format
    height: PerSample
    width: PerSample
    min_size: tuple[int, int] = (1, 1)
    """A height and a width that no sample of any chunk of this batch is below."""
    annotations: Mapping[str, Annotation] = field(default_factory=dict)

    @property
    def uniform(self) -> bool:
        return not isinstance(self.height, np.ndarray) and not isinstance(self.width, np.ndarray)

    @property
    def has_placed_annotations(self) -> bool:
        """Whether it carries anything that lies on its pixels, as boxes and masks do."""
        return not self.annotations.keys().isdisjoint(("instances", "history"))

    @property
    def known_min_size(self) -> tuple[int, int]:
        """`min_size`, or the side itself where the batch shares it."""
        height, width = self.min_size
        return (
            height if isinstance(self.height, np.ndarray) else self.height,
            width if isinstance(self.width, np.ndarray) else self.width,
        )

    def then(self, primitive: Primitive, format: Format | None = None, **step: Any) -> "Image":
        """Adds a step that moves no pixel, and returns its result. `step` goes to `Plan.add`."""
        format = format or self.format
        steps = self.plan.add(primitive, format, self, height=self.height, width=self.width, **step)
        after = Image(self.plan, steps, format, self.height, self.width, self.min_size, self.annotations)
        return (
            after._rounded()
            if format.dtype == self.format.dtype and primitive is not memory.output
            else after
        )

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
            height: Of the result.
            width: Of the result.
            min_size: The `min_size` of the result.
            repeat: See `Move`. A step that interpolates or fills must give it.
            curve: See `Move`.
            **step: For `Plan.add`. It holds the map from the result's points to the input's.
        """
        gathers = primitive.kind == GATHER
        if gathers and np.max(pixels := np.multiply(height, width), initial=0) > MAX_PIXELS:
            message = f"the result would have {pixels.max():,} pixels; the limit is {MAX_PIXELS:,}"
            raise RowError(message, int(pixels.argmax())) if pixels.ndim else GraphError(message)
        steps = self.plan.add(primitive, self.format, self, height=height, width=width, **step)
        after = Image(self.plan, steps, self.format, height, width, min_size)
        repeat = repeat or (lambda other, _: other.moved(primitive, height, width, min_size, **step))
        move = Move(self, after, repeat, curve)
        annotations = {name: annotation.follow(move) for name, annotation in self.annotations.items()}
        after = Image(self.plan, steps, self.format, height, width, min_size, annotations)
        return after._rounded() if gathers else after

    def _rounded(self) -> "Image":
        """Rounds 16-bit floats in the tile as storing would round them."""
        if self.format.dtype not in memory.HALVES:
            return self
        rounding = memory.round_to_half(self.format.dtype)
        return replace(
            self, steps=self.plan.add(rounding, self.format, self, height=self.height, width=self.width)
        )

    def where(self, chosen: PerSample, other: "Image") -> "Image":
        """This image for the chosen samples and the other for the rest. Only the one taken is computed."""
        if self.format != other.format:
            raise GraphError(f"a batch has one format, but a sample may get {self.format} or {other.format}")
        if self.has_placed_annotations != other.has_placed_annotations:
            raise GraphError("one choice carries the data set's boxes and masks, and another does not")
        annotations = {
            name: own if own is (theirs := other.annotations.get(name, own)) else own.where(chosen, theirs)
            for name, own in self.annotations.items()
        }
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other, annotations=annotations)
        height, width = _either(chosen, self.height, other.height), _either(chosen, self.width, other.width)
        min_size = (
            min(self.known_min_size[0], other.known_min_size[0]),
            min(self.known_min_size[1], other.known_min_size[1]),
        )
        steps = np.where(chosen, self.steps, other.steps)
        return Image(self.plan, steps, self.format, height, width, min_size, annotations)

    def step_maps(self) -> NDArray[np.float64]:
        """The 3×3 matrix that takes a point of this image to its last step's input, for each sample."""
        return _maps(self.plan.table[self.steps])

    def source_maps(self) -> NDArray[np.float64]:
        """The same, through every step back to the image as it is stored."""
        table = self.plan.table
        rows = table[self.steps]
        maps = _maps(rows)
        while (walking := rows["kind"] != SOURCE).any():
            rows[walking] = table[rows["input"][walking]]
            maps[walking] = _maps(rows[walking]) @ maps[walking]
        return maps

    def exact_source_maps(self) -> NDArray[np.float64]:
        """`source_maps`, or an error where they are only approximate."""
        if self.is_nonlinear():
            raise GraphError(
                "no matrix describes a curved warp or a function of yours; take the transform before it"
            )
        return self.source_maps()

    def is_nonlinear(self) -> bool:
        """Whether some sample has passed a warp that no matrix describes."""
        rows = self.plan.table[self.steps]
        while len(rows) and not rows["nonlinear"].any():
            rows = self.plan.table[rows["input"][rows["kind"] != SOURCE]]
        return len(rows) > 0

    def source_windows(self) -> NDArray[np.float64]:
        """x1, y1, x2, y2 of the box around what each image shows of the image as it is stored."""
        size = np.stack(np.broadcast_arrays(self.width, self.height, np.ones(len(self.steps))), axis=1)
        corners = self.source_maps() @ (size[..., None] * [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
        points = corners[:, :2] / corners[:, 2:]
        return np.concatenate([points.min(axis=2), points.max(axis=2)], axis=1)


def _either(chosen: NDArray[np.bool_], first: PerSample, second: PerSample) -> PerSample:
    shared = not isinstance(first, np.ndarray) and not isinstance(second, np.ndarray) and first == second
    return first if shared or first is second else np.where(chosen, first, second)


def _maps(rows: NDArray[np.void]) -> NDArray[np.float64]:
    entries = [rows[name] for name in MAP_ENTRIES]
    return np.stack([*entries, np.ones(len(rows))], axis=1).reshape(-1, 3, 3)
