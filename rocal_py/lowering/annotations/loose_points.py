"""Tracks keypoints that belong to no box, such as a face's landmarks or the heads in a crowd."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rocal_py.errors import GraphError, SourceError
from rocal_py.lowering.annotations.points import Floats, mapper_of, sizes_xy
from rocal_py.lowering.image import Move
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Integers
from rocal_py.sources.fields import PointField
from rocal_py.sources.keypoints import order_from_pairs

_EDGE = 0.01  # pixels that a point may lie outside its image, by rounding


@dataclass(frozen=True, eq=False)
class LoosePoints:
    """An annotation that holds each sample's points. None is ever dropped, so each keeps its place.

    A point that leaves the image keeps its true coordinates, and its visibility, if it has one, becomes 0.
    """

    points: list[Floats]
    flip_pairs: Any
    """With `points`: as in `PointField`."""

    @classmethod
    def read(cls, field: PointField, rows: Integers) -> Self:
        """Returns the points of some rows of a field."""
        return cls([field.points[row] for row in rows.tolist()], field.flip_pairs)

    def follow(self, move: Move) -> Self:
        """Returns the points after a geometric step. In a mirror, left and right ones change places.

        Raises:
            GraphError: The step mirrors several points, and the reader has no `flip_pairs`.
        """
        if not any(points.size for points in self.points):
            return replace(self)
        counts = [points[..., 0].size for points in self.points]
        owners = np.repeat(np.arange(len(counts)), counts)
        mapper = mapper_of(move)
        before = np.concatenate([points[..., :2].reshape(-1, 1, 2) for points in self.points])
        after = mapper.points(before, owners)[:, 0]
        inside: Any = ((after > -_EDGE) & (after < sizes_xy(move.after)[owners] + _EDGE)).all(axis=1)
        moved = []
        for points, end, count, mirrors in zip(
            self.points, np.cumsum(counts), counts, mapper.mirrors, strict=True
        ):
            own = points.reshape(-1, points.shape[-1]).copy()
            own[:, :2] = after[end - count : end]
            own[:, 2:] *= inside[end - count : end, None]
            order = self._mirrored_order(points.shape[-2]) if mirrors and count else slice(None)
            moved.append(own.reshape(points.shape)[..., order, :])
        return replace(self, points=moved)

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these points for the chosen samples, and those of `other` for the rest."""
        choices = zip(np.broadcast_to(chosen, len(self.points)), self.points, other.points, strict=True)
        return replace(self, points=[own if is_chosen else theirs for is_chosen, own, theirs in choices])

    def joined(self, others: Sequence["LoosePoints"]) -> Self:
        """Returns each sample's points, followed by that sample's points in `others`."""
        samples = zip(self.points, *(other.points for other in others), strict=True)
        return replace(
            self,
            points=[np.concatenate([one for one in parts if one.size] or parts[:1]) for parts in samples],
        )

    def _mirrored_order(self, count: int) -> list[int]:
        if self.flip_pairs is None and count > 1:
            raise GraphError(
                "it mirrors keypoints, but nothing says which are left and right; "
                "list the pairs as `flip_pairs`, or give [] if there are none"
            )
        try:
            return order_from_pairs(self.flip_pairs or [], (), count)
        except SourceError as error:
            raise GraphError(str(error)) from None
