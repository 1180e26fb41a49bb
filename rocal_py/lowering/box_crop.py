"""The search for a random crop that overlaps an image's boxes enough, as SSD's training uses."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
        searching = np.flatnonzero(np.diff(offsets))  # an image with no boxes stays whole
        for round_number in range(_MAX_ROUNDS):
            if not len(searching):
                break
            stream = random.child(round_number)
            thresholds = threshold(stream.uniform())
            searching = searching[~np.isnan(thresholds[searching])]
            draws = replace(stream, samples=stream.samples[searching]).uniforms(1 + 4 * self._attempts)
            windows, usable = self._windows(draws[:, 1:].reshape(len(draws), self._attempts, 4), searching)
            found = np.full(len(draws), -1)
            first_good_windows(
                windows, usable, searching, boxes, offsets, thresholds, every_box, use_iou, found
            )
            chosen[searching[found >= 0]] = windows[found >= 0, found[found >= 0]]
            searching = searching[found < 0]
        centers = (boxes[:, :2] + boxes[:, 2:]) / 2
        window = instances.per_object(chosen)
        inside = ((window[:, :2] < centers) & (centers < window[:, 2:])).all(axis=1)
        left, top, right, bottom = chosen.astype(np.int64).T
        image = with_instances(self._image, instances.filtered(inside))
        return crop_to(image, left, top, bottom - top, right - left)

    def _windows(self, draws: Floats, samples: NDArray[np.intp]) -> tuple[Floats, Any]:
        """Returns x1, y1, x2, y2 of these samples' attempts, and whether each has an allowed shape."""

        def column(value: Any) -> Any:
            return value[samples, None] if isinstance(value, np.ndarray) else value

        whole_width, whole_height = self._sides[samples].T[..., None]
        across, down, left, top = np.moveaxis(draws, -1, 0)
        if self._shape:
            width, height = (
                np.minimum(whole_width, column(self._shape[0])),
                np.minimum(whole_height, column(self._shape[1])),
            )
            usable = np.ones(draws.shape[:2], bool)
        else:
            min_scale, max_scale = map(column, self._scaling)
            width = np.maximum(np.floor(whole_width * (min_scale + (max_scale - min_scale) * across)), 1)
            height = np.maximum(np.floor(whole_height * (min_scale + (max_scale - min_scale) * down)), 1)
            narrowest, widest = map(column, self._ratios)
            usable = (narrowest <= width / height) & (width / height <= widest)
        left, top = np.floor((whole_width - width + 1) * left), np.floor((whole_height - height + 1) * top)
        return np.stack([left, top, left + width, top + height], axis=2), np.ascontiguousarray(usable)
