"""What the ops that frame and blur an image refuse, and the layouts that `transpose` gives."""

import numpy as np
import pytest

from rocal_py import fn
from rocal_py.errors import GraphError
from tests.ops.harness import pictures, run


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("order", ["hwc", "whc", "chw", "cwh"])
def test_transpose_is_that_of_numpy(layout, order):
    images, perm = pictures(21, 70), [layout[1:].index(axis) for axis in order]
    result = run(images, lambda image: fn.transpose(fn.copy(image, output_layout=layout), perm=perm))
    assert np.array_equal(result, np.einsum(f"nhwc->n{order}", images))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("transpose", {"perm": [0, 2, 1]}, "between height and width"),
        ("transpose", {"perm": [1, 2, 3]}, "without that of the batch"),
        ("roi_resize", {"resize_width": 4, "roi_pos_x": 9}, "outside the image"),
        ("resize_crop", {}, "give `resize_width`"),
        ("gaussian_blur", {"kernel_size": 4}, "must be odd"),
        ("pad", {"padding": 2**16}, "the limit"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(GraphError, match=message):
        run(pictures(9, 9), lambda image: getattr(fn, name)(image, **arguments))


def test_normalising_by_stats_twice_is_refused():
    with pytest.raises(GraphError, match="normalised already"):
        run(pictures(4, 4), lambda x: fn.normalize(fn.normalize(x, stats="clip"), stats="clip"))
