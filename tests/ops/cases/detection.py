import numpy as np
from PIL import Image

from tests.ops.harness import GEOMETRY_FORMATS, Case, by_channel


def letterboxed(size, stride=None, enlarge=True):
    def reference(image):
        scale = min(*np.divide(size, image.shape[:2]), np.inf if enlarge else 1)
        fitted = np.maximum(np.rint(np.multiply(image.shape[:2], scale)), 1).astype(int)
        resized = by_channel(lambda plane: plane.resize(fitted[::-1].tolist(), Image.Resampling.BILINEAR))(
            image
        )
        spare = -fitted % stride if stride else size - fitted
        return np.pad(
            resized, [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)], constant_values=114
        )

    return reference


def zoomed_out(image, draws):
    left, top, right, bottom = draws["window"].astype(int)
    height, width = image.shape[:2]
    assert (right - left, bottom - top) == (int(2.5 * width), int(2.5 * height))
    return np.pad(image, [(-top, bottom - height), (-left, right - width), (0, 0)], constant_values=9)


CASES = [
    Case("letterbox", {"size": (60, 80)}, letterboxed((60, 80)), formats=GEOMETRY_FORMATS),
    Case("letterbox", {"size": 64, "stride": 16, "enlarge": False}, letterboxed((64, 64), 16, False)),
    Case("zoom_out", {"scale": 2.5, "fill_value": 9}, zoomed_out, worst=0),
    Case(
        "pad_batch",
        {"multiple_of": 8},
        lambda image: np.pad(image, [(0, -image.shape[0] % 8), (0, -image.shape[1] % 8), (0, 0)]),
        worst=0,
    ),
]
