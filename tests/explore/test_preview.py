import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.explore.overlay import color_of
from rocal_py.explore.sheet import font_of
from tests.explore.looking import GREEN, RED, Page, captions, over_files, over_square, patches, solid, tiles
from tests.helpers import fingerprints, train
from tests.ops.harness import pipeline


def test_the_grid_is_the_coming_batch_with_normalising_undone(photos):
    pipe = train(photos, size=96)
    sheet, batch = pipe.show(3), next(pipe.batches())
    assert np.array_equal(tiles(sheet), [pipe.formats["images"].to_pixels(one) for one in batch.images[:3]])
    assert captions(sheet) == [pipe.classes[label] for label in batch.labels[:3]]


def test_looking_leaves_the_epochs_alone(photos):
    pipe = train(photos)
    pipe.show(), pipe.show(sample=2, epoch=7), pipe.show(nodes=True), pipe.explain(), pipe._repr_svg_()
    assert fingerprints(pipe.loader()) == fingerprints(train(photos).loader())


def test_looking_loses_nothing_of_an_iterator():
    class Batches(list):
        n = 6

    with rp.Pipeline(batch_size=2) as pipe:
        source = Batches([([solid((k, k, k), 4, 4)], [k]) for k in range(6)])
        pipe.set_outputs(*fn.external_source(source, mode="raw_uncompressed"))
    pipe.show(4), pipe.show(nodes=True), pipe.explain(), pipe.explore()
    with pytest.raises(rp.GraphError, match="each sample once"):
        pipe.show(epoch=3)
    assert [label for _, labels in pipe.batches() for label in labels] == [*range(6)]


def test_ragged_images_and_lists_of_views_keep_their_relative_sizes(tmp_path):
    for name, size in ("a", (640, 200)), ("b", (100, 400)):
        Image.fromarray(solid(RED, *size)).save(tmp_path / f"{name}.png")
    pipe = over_files(tmp_path, lambda x: {"big": x, "views": [fn.invert(fn.resize(x, size=80))] * 2})
    sheet = pipe.show()
    assert patches(sheet.image(), RED) == [(50, 200), (320, 100)]
    assert patches(sheet.image(), np.subtract(255, RED)) == [(40, 40)] * 4
    assert [image.title for image in sheet.cards[0].images] == ["big", "views[0]", "views[1]"]
    assert captions(sheet) == ["a.png", "b.png"]  # there are no classes


@pytest.mark.parametrize(("colour", "shown"), [((7,), (7, 7, 7)), ((*RED, 0), RED)])
def test_tiny_images_of_any_channel_count_are_enlarged(colour, shown):
    sheet = pipeline(solid(colour, 32, 16)[None], fn.nop, labels=[5]).show()
    assert patches(sheet.image(), shown) == [(96, 48)]
    assert captions(sheet) == ["5"]


def test_values_that_are_no_pixels_span_black_to_white():
    ramp = np.broadcast_to(np.linspace(-2, 3, 256, dtype=np.float32), (1, 96, 256))
    assert np.array_equal(tiles(pipeline(ramp, fn.nop).show())[0][0, :, 0], np.arange(256))


def test_blue_first_pixels_show_in_their_true_colours(tmp_path):
    Image.fromarray(solid(RED, 96, 96)).save(tmp_path / "red.png")
    with rp.Pipeline() as pipe:
        pipe.set_outputs(fn.decoders.image(fn.readers.file(tmp_path)[0], output_type="bgr"))
    assert patches(pipe.show().image(), RED) == [(96, 96)]


def test_mixed_samples_show_with_their_real_partners_and_shares():
    images = np.stack([solid(RED, 96, 96)] * 4 + [solid(GREEN, 96, 96)] * 4)
    reader, labels = {"classes": ["red", "green", "blue"]}, [0] * 4 + [1] * 4
    pipe = pipeline(images, lambda x: (mixed := fn.mixup(x, alpha=4), mixed.labels), labels, reader)
    sheet, (images, labels) = pipe.show(2), next(pipe.batches())
    assert np.array_equal(tiles(sheet), images[:2])
    assert sorted(captions(sheet)[0].split(" + ")) == sorted(
        [f"{labels[0, 0]:.0%} red", f"{labels[0, 1]:.0%} green"]
    )


def test_one_sample_is_drawn_afresh_for_each_card(photos):
    pipe = train(photos, size=96)
    sheet = pipe.show(5, sample=20)
    assert len({tile.tobytes() for tile in tiles(sheet)}) == 5
    assert captions(sheet) == ["class2"] * 5
    assert np.array_equal(tiles(sheet)[0], pipe.formats["images"].to_pixels(pipe.sample(20).images))


def test_an_epoch_shows_its_schedules():
    gain = {"linear": {0: 1, 10: 0.5}}
    pipe = pipeline(solid(RED, 96, 96)[None], lambda x: fn.brightness(x, brightness=gain))
    assert patches(pipe.show(epoch=10).image(), (100, 15, 5)) == [(96, 96)]


def test_node_by_node_follows_the_path_taken_with_the_values_drawn():
    def graph(x):
        x = fn.brightness(x, brightness={"values": [0.5]}, name="dim")
        x = fn.grayscale(x, p=0, name="never")
        x = fn.one_of(x, [fn.equalize, lambda x: fn.invert(x, name="taken")], weights=[0, 1], name="choice")
        return fn.crop(x, crop=(120, 150), crop_pos_x=1, crop_pos_y=0, name="corner")

    sheet = pipeline(solid(RED, 200, 200)[None], graph).show(nodes=True)
    assert captions(sheet) == ["readers.array#0", "dim", "choice/1/taken", "corner"]
    assert [tuple(tile[0, 0]) for tile in tiles(sheet)] == [RED, (100, 15, 5), *[(155, 240, 250)] * 2]
    assert sheet.cards[1].details == ("200 × 200, uint8", "brightness = 0.5")
    assert sheet.cards[3].details == ("150 × 120, uint8", "window = 50, 0, 200, 120")
    assert sheet.note.endswith("Skipped by chance: never")


def test_boxes_masks_and_keypoints_lie_on_the_moved_object(tmp_path):
    (tile,) = tiles(over_square(tmp_path, lambda x: fn.flip(x, horizontal=1)).show())
    colour = color_of(1)
    assert (tile[30:80, [90, 139]] == colour).all()
    assert (tile[79, 90:140] == colour).all()
    assert np.abs(tile[45, 100] - (np.add(colour, 255) / 2)).max() <= 1  # the mask, half opaque
    assert tuple(tile[60, 160 - 35]) == color_of(0)  # the first keypoint; the second is unlabelled
    assert not tile[:, :88].any()
    assert not tile[81:].any()


def test_file_and_class_names_stay_text(tmp_path, photos):
    name = "<b onclick='x' class=\"y\">$a$ & \x07 $b$"
    folder = tmp_path / name / name
    folder.mkdir(parents=True)
    shutil.copy(photos / "class0/000.jpg", folder / f"{name}.jpg")
    gain = rp.Parameter({"uniform": [0, 1]}, name=name)
    pipe = over_files(folder.parent, lambda x: {"images": fn.brightness(x, brightness=gain, name=name)})
    pages = (
        pipe.show()._repr_html_(),
        pipe.show(nodes=True)._repr_html_(),
        pipe._repr_svg_(),
        gain._repr_svg_(),
    )
    for page in map(Page, pages):
        assert "b" not in page.tags
        assert "onclick" not in page.attributes
        assert any("$a$ & \ufffd $b$" in text and "<b onclick=" in text for text in page.texts)
    for svg in pages[2:]:
        ElementTree.fromstring(svg)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"count": 0}, "`count` must be"), ({"sample": 21}, "at most 20"), ({"epoch": -1}, "`epoch`")],
)
def test_a_mistake_is_named(photos, arguments, message):
    with pytest.raises(rp.GraphError, match=message):
        train(photos).show(**arguments)


def test_a_pipeline_with_no_image_output_is_refused(photos):
    with pytest.raises(rp.GraphError, match="outputs is an image"):
        over_files(photos, lambda x: {"labels": x.labels}).show()


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_node_by_node_passes_over_a_bad_first_file(tmp_path, photos, on_error):
    folder = shutil.copytree(photos, tmp_path / "photos")
    bad = train(folder).peek(1).info
    Path(bad.paths[0]).write_bytes(b"<html>")
    assert not train(folder, on_error=on_error).show(nodes=True).note.startswith(f"Sample {bad.ids[0]}:")


def test_accented_letters_are_drawn():
    if font_of(13).getname()[0] == "Aileron" and not shutil.which("fc-list"):
        pytest.skip("this system has no fonts")
    assert len({bytes(font_of(13).getmask(letter)) for letter in "eéüñ"}) == 4
