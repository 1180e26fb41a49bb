"""Depth, bands and units, from the file to the batch."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import DecodeError, GraphError, SourceError
from tests.codecs.pictures import saved
from tests.codecs.test_stored_values import png, tiff, values
from tests.helpers import built, first_batch, write_files
from tests.ops.annotated import annotation, write_coco
from tests.ops.harness import nhwc, run

BANDS = values(np.uint16, 5)
BANDS_FILE = tiff(BANDS, photometric="minisblack", planarconfig="contig")
OBJECT = np.indices((13, 21, 1))[0] < 5
BLACK = saved(np.zeros((13, 21, 3), np.uint8), "PNG")


def masked(folder, mask, suffix="png", graph=lambda image: image, **reader):
    write_files(folder, {"images/a.png": BLACK, f"masks/a.{suffix}": mask})
    return first_batch(
        lambda: (
            graph(fn.decoders.image(fn.readers.paired(folder / "images", folder / "masks", **reader)[0])).mask
        )
    )[0][0]


def ids(on, off, dtype=np.uint8):
    return np.where(OBJECT, on, off).astype(dtype)


@pytest.mark.parametrize(
    ("mask", "suffix", "on", "off"),
    [
        (tiff(OBJECT), "tif", 1, 0),
        (tiff(ids(3, 0), photometric="miniswhite"), "tif", 3, 0),
        (tiff(ids(2, -1, np.int8)), "tif", 2, -1),
        (tiff(ids(70000, 0, np.int64)), "tif", 70000, 0),
        (tiff(ids(4, 0, np.float32)), "tif", 4, 0),
        (png(ids(1, 0), 1), "png", 1, 0),
        (png(ids(3, 0), 4), "png", 3, 0),
        (png(ids(300, 7, np.uint16), 16), "png", 300, 7),
        (png(ids([3, 3, 3], 0, np.uint16), 16), "png", 3, 0),
        (png(ids([0, 0, 0, 255], 0), 8), "png", 255, 0),
        (png(ids([255, 9], [255, 0]), 8), "png", 9, 0),
        (png(ids([5, 5, 5, 255], [0, 0, 0, 255]), 8), "png", 5, 0),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_mask_has_its_stored_ids(tmp_path, mask, suffix, on, off):
    assert_array_equal(masked(tmp_path, mask, suffix), np.where(OBJECT[..., 0], on, off))


@pytest.mark.parametrize(
    ("mask", "suffix", "cause"),
    [
        (saved(ids([9, 9, 9], 0), "WEBP"), "webp", "lossy"),
        (tiff(ids(0.5, 0, np.float32)), "tif", "fractions"),
        (png(ids([128, 0, 0], 0), 8), "png", "color_map"),
        (tiff(ids([0, 1], [1, 0]), photometric="minisblack", planarconfig="contig"), "tif", "2 bands"),
    ],
    ids=["lossy", "fractions", "colours", "one-hot"],
)
def test_a_mask_that_holds_no_ids_is_refused(tmp_path, mask, suffix, cause):
    with pytest.raises(SourceError, match=cause):
        masked(tmp_path, mask, suffix)


@pytest.mark.parametrize(
    "text",
    [
        "# label:color_rgb:parts:actions\nroad:10,20,30::\nsky:128,0,0::\n",
        "\ufeffname;r;g;b\r\nroad;10;20;30\r\n\r\nsky;128;0;0\r\n",
        "10 20 30\troad\n128 0 0\t\tsky\n",
        "Colours\nid,B,G,R,Class,note\n0,30.0,20,10,road,tar\n1,0,0,128,sky,\n",
    ],
)
def test_colour_masks_with_a_colour_map(tmp_path, text):
    mask, path = png(ids([128, 0, 0], [10, 20, 30]), 8), write_files(tmp_path, {"map.txt": text}) / "map.txt"
    assert_array_equal(masked(tmp_path, mask, color_map=path), OBJECT[..., 0])
    assert_array_equal(masked(tmp_path, mask, color_map=path, classes=["sky", "road"]), ~OBJECT[..., 0])
    with pytest.raises(SourceError, match=r"\(10, 20, 30\) at x 0, y 5"):
        masked(tmp_path, mask, color_map=[[0, 0, 0], [128, 0, 0]])


@pytest.mark.parametrize(
    "text", ["name,r,g,b\nroad,NaN,0,0\nsky,1,0,0", "id,name,r,g,b\n7,road,0,0,0", "road 0 0"]
)
def test_a_colour_map_with_a_bad_line(tmp_path, text):
    with pytest.raises(
        SourceError, match=r"map\.txt, line \d: expected the name, red, green and blue of class 0"
    ):
        masked(tmp_path, BLACK, color_map=write_files(tmp_path, {"map.txt": text}) / "map.txt")


def test_classes_renumber_masks_of_ids_that_a_labelmap_names(tmp_path):
    write_files(tmp_path, {"labelmap.txt": "background:0,0,0::\ncat:9,0,0::\ndog:0,9,0::"})
    mask = masked(tmp_path, png(ids(1, 255), 8), classes=["background", "dog", "cat"])
    assert_array_equal(mask, ids(2, 255)[..., 0])


def test_masks_with_larger_ids_need_a_fill(tmp_path):
    with pytest.raises(GraphError, match="ids above 255"):
        masked(tmp_path, png(ids(300, 255, np.uint16), 16), graph=lambda image: fn.letterbox(image, size=32))


def test_one_mask_with_a_third_class_makes_the_padding_ignored(tmp_path):
    files = {f"{kind}/{k:02}.png": png(ids(1, 0), 8) for kind in ("images", "masks") for k in range(60)}
    write_files(tmp_path, files | {"masks/59.png": png(ids(2, 0), 8)})

    def graph():
        image = fn.decoders.image(fn.readers.paired(tmp_path / "images", tmp_path / "masks")[0])
        return fn.letterbox(image, size=32).mask

    pipe = built(graph)
    assert (
        next(pipe.batches())[0][0, 0, 0]
        == pickle.loads(pickle.dumps(pipe.source)).annotations.mask_padding()
        == 255
    )


def test_a_paired_picture_keeps_its_sixteen_bits_of_colour(tmp_path):
    flow = values(np.uint16, 3)
    write_files(tmp_path, {"images/a.png": BLACK, "flow/a.png": png(flow, 16)})
    batch = first_batch(
        lambda: (
            fn.decoders.image(
                fn.readers.paired(tmp_path / "images", paired_roots=tmp_path / "flow")[0]
            ).paired
        )
    )
    assert_array_equal(batch[0][0], flow, strict=True)


READERS = {
    "paired": lambda root: fn.readers.paired(root / "images", root / "SegmentationClass"),
    "voc": lambda root: fn.readers.voc(root, task="segmentation"),
    "coco": lambda root: fn.readers.coco(root / "coco.json", root / "images", masks=True),
    "yolo": lambda root: fn.readers.yolo(root / "images", masks=True),
}


@pytest.mark.parametrize("reader", READERS)
def test_unchanged_keeps_depth_and_bands_under_any_annotated_reader(tmp_path, reader):
    polygon = [0, 0, 21, 0, 21, 5, 0, 5]
    files = {"SegmentationClass/a.png": png(ids(1, 0), 8), "labels/a.txt": f"0 0 0 1 0 1 {5 / 13} 0 {5 / 13}"}
    write_files(tmp_path, {"images/a.tif": BANDS_FILE, **files})
    write_coco(tmp_path, [{"file_name": "a.tif"}], [annotation(0, 1, [0, 0, 21, 5], segmentation=[polygon])])

    def graph():
        image = fn.flip(fn.decoders.image(READERS[reader](tmp_path)[0], output_type="unchanged"), vertical=1)
        return image, image.mask

    pixels, mask = first_batch(graph)
    assert_array_equal(pixels[0], BANDS[::-1], strict=True)
    assert_array_equal(mask[0], OBJECT[::-1, :, 0])


def test_unchanged_in_a_dataset_and_in_apply(tmp_path):
    path = write_files(tmp_path, {"a.tif": BANDS_FILE}) / "a.tif"
    from_items = built(lambda: fn.readers.dataset([path], output_type="unchanged")[0])
    from_files = built(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0], output_type="unchanged"))
    for pipe in from_items, from_files:
        assert_array_equal(next(pipe.batches())[0][0], BANDS, strict=True)
        for picture in path, BANDS_FILE, BANDS:
            assert_array_equal(pipe.apply(picture).numpy(), BANDS, strict=True)


def test_unchanged_refuses_a_file_of_another_type_than_the_first(tmp_path):
    write_files(tmp_path, {"a.tif": BANDS_FILE, "b.png": BLACK})
    with pytest.raises(SourceError, match=r"b\.png.*3 channel\(s\) of uint8.*5 of uint16"):
        first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0], output_type="unchanged"))


@pytest.mark.parametrize(
    "data", [BANDS_FILE, tiff(values(np.int16)), tiff(values(np.uint8).astype("f4"))], ids=range(3)
)
def test_an_intact_file_that_makes_no_rgb_is_not_called_damaged(tmp_path, data):
    write_files(tmp_path, {"a.tif": data})
    with pytest.raises(DecodeError, match="output_type: unchanged") as caught:
        first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0]))
    assert "damaged" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("write", [lambda x: png(x, 16), tiff], ids=["png", "tiff"])
@pytest.mark.parametrize(("channels", "color"), [(1, "gray"), (1, "rgb"), (3, "rgb")])
def test_uint16_from_a_16_bit_file_keeps_every_level(tmp_path, write, channels, color):
    pixels = values(np.uint16, channels)
    write_files(tmp_path, {"a.png": write(pixels)})
    pipe = built(
        lambda: fn.decoders.image(fn.readers.file(tmp_path)[0], output_type=color, output_dtype="uint16")
    )
    expected = np.broadcast_to(pixels, (13, 21, 3 if color == "rgb" else 1))
    assert_array_equal(next(pipe.batches())[0][0], expected, strict=True)
    assert_array_equal(pipe.apply(pixels).numpy(), expected, strict=True)
    if channels == 1:
        assert_array_equal(pipe.apply(Image.fromarray(pixels[..., 0])).numpy(), expected, strict=True)


def packed_field():
    frames = np.zeros((2, 6, 8), [("rgb", "u1", 3), ("depth", "u2")])
    frames["depth"] = np.arange(96).reshape(2, 6, 8) + 1000
    return frames["depth"][..., None]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.copy()[::-1, ::-1, ::-2],
        lambda x: np.asfortranarray(x),
        lambda x: np.broadcast_to(x[:1, :1], x.shape),
        lambda x: x.astype(">u2"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ],
)
@pytest.mark.parametrize("reader", ["array", "dataset"])
def test_arrays_with_any_strides(view, reader):
    images = view(packed_field())
    batch = first_batch(lambda: getattr(fn.readers, reader)(images)[0])
    assert_array_equal(np.stack(batch[0]), images)


DEEP = np.full((1, 4, 4, 2), 1500, np.uint16)


@pytest.mark.parametrize("op", ["normalize", "crop_mirror_normalize"])
@pytest.mark.parametrize(
    ("mean", "deviation", "units", "expected"),
    [
        (1353, 245, None, 0.6),
        (0, 10000, None, 0.15),
        (100, 200, "stored", 7),
        (2, 4, "byte", (1500 / 257 - 2) / 4),
    ],
)
def test_constants_on_a_16_bit_image(op, mean, deviation, units, expected):
    arguments = {"mean": mean, "stddev" if op == "normalize" else "std": deviation, "units": units}
    assert_allclose(run(DEEP, lambda image: getattr(fn, op)(image, **arguments)), expected, rtol=1e-5)


def test_small_constants_on_a_16_bit_image_must_say_their_units():
    with pytest.raises(GraphError, match="`units: stored`"):
        run(DEEP, lambda image: fn.normalize(image, mean=100, stddev=200))
    white = np.full((1, 4, 4, 3), 65535, np.uint16)
    assert_allclose(
        run(white, lambda x: fn.normalize(x, stats="imagenet"))[0, 0], (1 - 0.485) / 0.229, rtol=1e-5
    )


@pytest.mark.parametrize(("fill", "expected"), [(114, 114 * 257), (3000, 3000)])
def test_a_fill_above_255_is_in_stored_units(fill, expected):
    padded = run(DEEP, lambda image: nhwc(fn.letterbox(image, size=(4, 8), fill_value=fill)))
    assert set(padded.flat) == {1500, expected}


@pytest.mark.parametrize(("version", "meaning"), [("", "byte"), ("version: 1", "byte"), ("version: 2", None)])
def test_a_released_file_keeps_its_units(tmp_path, version, meaning):
    np.save(tmp_path / "deep.npy", DEEP)
    nodes = "[{op: readers.array, images: $data}, {op: normalize, name: out, mean: 2, stddev: 4}]"
    (path := tmp_path / "pipe.yaml").write_text(
        f"{version}\nvars: {{data: null}}\nnodes: {nodes}\noutputs: [out]"
    )
    if meaning:
        pipe = rp.load(path, data=str(tmp_path / "deep.npy"))
        pipe.to_yaml(tmp_path / "again.yaml")
        for one in pipe, rp.load(tmp_path / "again.yaml"):
            assert_allclose(next(one.batches())[0], (1500 / 257 - 2) / 4, rtol=1e-5)
    else:
        with pytest.raises(GraphError, match="`units: stored`"):
            rp.load(path, data=tmp_path / "deep.npy")


def floats(odd, position=3):
    images = np.full((4, 8, 8, 3), 0.5, np.float32)
    images[position, 0, 0, 2] = odd
    return images


@pytest.mark.parametrize("reader", ["array", "dataset"])
@pytest.mark.parametrize("position", [0, 3])
@pytest.mark.parametrize("odd", [1.0001, -0.001, np.nan])
def test_a_stray_value_does_not_change_the_units_of_floats(odd, position, reader):
    batch = first_batch(
        lambda: fn.normalize(getattr(fn.readers, reader)(floats(odd, position))[0], stats="imagenet")
    )
    assert_allclose(batch[0][1][0], (0.5 - 0.485) / 0.229, rtol=1e-4)


def test_floats_that_could_be_either_must_say_which():
    with pytest.raises(SourceError, match="`normalized: true`"):
        built(lambda: fn.readers.array(floats(7))[0])
    for normalized, expected in (True, 0.25), (False, 127.5 / 2):
        halved = run(
            floats(7), lambda image: fn.normalize(image, stddev=2), reader={"normalized": normalized}
        )
        assert_allclose(halved[0], expected, rtol=1e-5)
