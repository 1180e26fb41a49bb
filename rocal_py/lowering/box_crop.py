"""The search for a random crop that overlaps an image's boxes enough, as SSD's training uses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.arguments import Areas, Ratios, Size
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.box_matching import first_good_windows
from rocal_py.lowering.annotations.instances import instances_of, with_instances
from rocal_py.lowering.annotations.points import Floats, sizes_xy
from rocal_py.lowering.geometry import crop_to
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream

_MAX_ROUNDS = 16
"""How often a threshold is drawn and windows are tried for it. After that the image stays whole."""


class BoxCropSearch:
    """A search among random windows of each image of a chunk.

    Args:
        image: The images, with their boxes.
        scaling: The range of a window's sides, as shares of the image's.
        ratios: The range of a window's width over its height.
        attempts: How many windows are tried for each threshold.
        shape: A fixed (width, height), which replaces `scaling` and `ratios`.
    """

    def __init__(
        self, image: Image, scaling: Areas, ratios: Ratios, attempts: int, shape: Size | None
    ) -> None:
        if np.any(scaling[0] > scaling[1]) or np.any(ratios[0] > ratios[1]):
            raise GraphError("`scaling` and `aspect_ratio` must each list the smaller number first")
        self._image = image
        self._sides = sizes_xy(image)
        self._attempts = attempts
        self._scaling = scaling
        self._ratios = ratios
        self._shape = shape

    def crop(
        self, random: Stream, threshold: Callable[[Floats], Floats], every_box: bool, use_iou: bool
    ) -> Image:
        """Returns each image cropped to its first good window, without the boxes whose centres are outside.

        Args:
            random: The node's random numbers.
            threshold: Turns uniform draws into thresholds of overlap. NaN means no crop.
            every_box: Whether every box must reach the threshold, or only one whose centre is inside.
            use_iou: Whether an overlap is a share of the union, or of the box.
        """
        instances = instances_of(self._image)
        boxes = np.ascontiguousarray(instances.rows.boxes)
        offsets = instances.offsets
        chosen = np.hstack([0 * self._sides, self._sides])  # the whole image, until a window is found
        searching = offsets[1:] > offsets[:-1]  # an image with no boxes stays whole
        for round_number in range(_MAX_ROUNDS):
            if not searching.any():
                break
            draws = random.child(round_number).uniforms(1 + 4 * self._attempts)
            thresholds = threshold(draws[:, 0])
            searching &= ~np.isnan(thresholds)
            windows, usable = self._windows(draws[:, 1:].reshape(len(draws), -1, 4))
            found = np.full(len(draws), -1)
            first_good_windows(
                windows, usable & searching[:, None], boxes, offsets, thresholds, every_box, use_iou, found
            )
            chosen[found >= 0] = windows[found >= 0, found[found >= 0]]
            searching &= found < 0
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        window = instances.per_object(chosen)
        inside = ((window[:, :2] < centers) & (centers < window[:, 2:])).all(axis=1)
        left, top, right, bottom = chosen.astype(np.int64).T
        image = with_instances(self._image, instances.filtered(inside))
        return crop_to(image, left, top, bottom - top, right - left)

    def _windows(self, draws: Floats) -> tuple[Floats, Any]:
        """Returns x1, y1, x2, y2 of each sample's attempts, and whether each has an allowed shape."""
        whole = self._sides[:, None]
        if self._shape:
            sides = np.minimum(whole, np.stack(np.broadcast_arrays(*self._shape), axis=-1).reshape(-1, 1, 2))
            usable = np.ones(draws.shape[:2], bool)
        else:
            min_scale, max_scale = (np.reshape(end, (-1, 1, 1)) for end in self._scaling)
            sides = np.maximum(np.floor(whole * (min_scale + (max_scale - min_scale) * draws[..., :2])), 1)
            ratios = (sides[..., 0] / sides[..., 1]).T
            narrowest, widest = self._ratios
            usable = np.ascontiguousarray(((narrowest <= ratios) & (ratios <= widest)).T)
        corners = np.floor((whole - sides + 1) * draws[..., 2:])
        return np.concatenate([corners, corners + sides], axis=2), usable
