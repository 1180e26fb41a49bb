import numpy as np
import pytest
from scipy import ndimage

from rocal_py.errors import GraphError
from rocal_py.explore.preview import draw_grid
from rocal_py.kernels.format import Format
from rocal_py.types import Layout

RED, GREEN = (200, 30, 10), (20, 180, 90)
RGB = Format(3)


def solid(colour, height, width):
    return np.full((height, width, len(colour)), colour, np.uint8)


def patches(grid, colour):
    """The height and width of each patch of this colour."""
    regions = ndimage.find_objects(ndimage.label((np.asarray(grid) == colour).all(axis=2))[0])
    return sorted((rows.stop - rows.start, columns.stop - columns.start) for rows, columns in regions)


def test_normalisation_is_undone():
    mean, std = (120, 110, 100), (58, 57, 56)
    format = Format(3, "float32", None, Layout.NCHW, mean, std)
    image = ((solid(RED, 100, 120).astype(np.float32) - mean) / std).transpose(2, 0, 1)
    assert patches(draw_grid({"x": np.stack([image] * 7)}, {"x": format}, ()), RED) == [(100, 120)] * 7


def test_ragged_and_several_outputs_keep_their_relative_sizes():
    outputs = {"big": [solid(RED, 640, 200), solid(RED, 100, 400)], "small": [solid(GREEN, 80, 80)] * 2}
    grid = draw_grid(outputs, {"big": RGB, "small": RGB}, ())
    assert patches(grid, RED) == [(50, 200), (320, 100)]
    assert patches(grid, GREEN) == [(40, 40)] * 2


@pytest.mark.parametrize(("colour", "shown"), [((7,), (7, 7, 7)), ((*RED, 0), RED)])
def test_tiny_images_of_any_channel_count_are_enlarged(colour, shown):
    grid = draw_grid({"x": [solid(colour, 32, 16)]}, {"x": Format(len(colour))}, ())
    assert patches(grid, shown) == [(96, 48)]


def test_a_caption_is_the_class_name_or_else_its_number():
    def drawn(label, classes):
        return draw_grid({"x": [solid(RED, 99, 99)], "labels": np.array([label])}, {"x": RGB}, classes)

    assert drawn(1, ["cat", "dog"]) == drawn(0, ["dog"]) != drawn(0, ["cat"])
    assert drawn(5, ()) == drawn(0, ["5"])
    assert drawn(0, ["a long name\n" * 9]) == drawn(0, ["a long name " * 5])


def test_a_pipeline_with_no_image_output_is_refused():
    with pytest.raises(GraphError, match="nothing to draw"):
        draw_grid({"labels": np.arange(3)}, {}, ())
