"""The legend of a preview, and where its boxes' labels go."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import rocal_py as rp
from rocal_py.explore.overlay import color_of, place_labels
from tests.explore.looking import Page, over_square, patches


def test_the_legend_names_the_classes_and_the_keypoints_that_show(tmp_path):
    pipe = over_square(tmp_path, lambda x: x)
    sheet = pipe.show(1)
    square = color_of(pipe.classes.index("square"))
    assert sheet.legend == (("square", square, False), ("nose", color_of(0), True))
    assert Page(sheet._repr_html_()).texts[:2] == ["square", "nose"]
    assert (10, 10) in patches(sheet.image(), square)
    assert pipe.show(nodes=True).legend == sheet.legend


def test_the_legend_names_the_ids_of_a_semantic_mask():
    with rp.Pipeline(seed=0) as pipe:
        files = rp.fn.readers.paired(rp.sample_data(), rp.sample_masks())[0]
        image = rp.fn.pad(rp.fn.decoders.image(files), padding=4)
        pipe.set_outputs(image, image.mask)
    ids = np.unique(pipe.peek(1).mask[0])[1:-1].tolist()
    assert [entry.color for entry in pipe.show(1).legend[:-1]] == [*map(color_of, ids)] != []
    assert pipe.show(1).legend[-1].name == "ignored"


@given(st.lists(st.tuples(*[st.integers(-10, 90)] * 2, *[st.integers(1, 60)] * 3), min_size=1, max_size=12))
def test_labels_stay_in_the_image_and_off_each_other(drawn):
    boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in drawn]
    covered = np.zeros((100, 100), int)
    places = [*filter(None, place_labels(boxes, [length for *_, length in drawn], (100, 100)))]
    for left, top, right, bottom in places:
        covered[top:bottom, left:right] += 1
    assert covered.max() == 1
    assert covered.sum() == sum((right - left) * (bottom - top) for left, top, right, bottom in places)


def test_equal_boxes_each_get_a_corner():
    assert all(place_labels([(20, 20, 90, 70)] * 8, [30] * 8, (100, 100)))
