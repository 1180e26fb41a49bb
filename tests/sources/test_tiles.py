"""`readers.tiles`, against whole files as tifffile reads them."""

import pickle

import fsspec
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from rocal_py import fn
from rocal_py.errors import DataError, RocalError
from rocal_py.sources import tiles
from tests.helpers import built
from tests.ops.harness import pictures

SCENE = pictures(70, 150, 5, "uint16", count=1)[0]
MASK = np.random.default_rng(0).integers(0, 5, (70, 150), np.uint8)
TILED = {"tile": (16, 32), "planarconfig": "contig", "photometric": "minisblack"}
PLANAR = TILED | {"planarconfig": "separate"}
STRIPS = TILED | {"tile": None, "rowsperstrip": 9}


def write(path, array=SCENE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, array, **options)
    return path


def tiles_of(path, settings={}, **arguments):  # noqa: B006
    def graph():
        x, _ = fn.readers.tiles(file_root=path, **{"size": (24, 32), **arguments})
        masks = [x.mask] if "mask_root" in arguments else []
        return x, x.fields.window, x.fields.file, x.fields.file_size, *masks

    return built(graph, **settings)


def rows(pipe):
    return [row for batch in pipe.batches() for row in zip(*batch, strict=True)]


def assert_cut_from(scene, found):
    assert found
    for pixels, (left, top, right, bottom), *_ in found:
        assert_array_equal(pixels, scene[top:bottom, left:right])


@pytest.mark.parametrize(
    "options",
    [
        TILED,
        TILED | {"compression": "zlib", "predictor": True, "bigtiff": True},
        TILED | {"byteorder": ">"},
        PLANAR | {"compression": "zstd"},
        PLANAR | {"tile": None},
        STRIPS,
        STRIPS | {"compression": "lzw", "byteorder": ">"},
        STRIPS | {"rowsperstrip": 70},
        {"tile": (16, 16), "photometric": "minisblack", "compression": "zlib", "metadata": {"axes": "CYX"}},
        {"photometric": "minisblack"},
    ],
    ids=str,
)
@pytest.mark.parametrize("bands", [None, [4, 0]])
def test_every_layout(tmp_path, options, bands):
    is_planar = options.get("planarconfig") == "separate" or "metadata" in options
    path = write(tmp_path / "a.tif", SCENE.transpose(2, 0, 1) if is_planar else SCENE, **options)
    expected = SCENE[..., bands or slice(None)]
    assert_cut_from(expected, rows(tiles_of(path, bands=bands, stride=(20, 27))))
    assert_cut_from(expected, rows(tiles_of(path, bands=bands, size=(16, 32), edges="clip")))


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (pictures(70, 150)[0], {"compression": "jpeg", "tile": (32, 32)}),
        (pictures(70, 150)[0], {"compression": "jpeg", "rowsperstrip": 16}),
        (SCENE[..., 0] / np.float32(7), {"compression": "zlib", "predictor": True, "tile": (32, 32)}),
        (SCENE[..., 0].astype(np.int8), {}),
        (MASK > 2, {"rowsperstrip": 9}),
    ],
)
def test_other_types(tmp_path, array, options):
    path = write(tmp_path / "a.tif", array, **options)
    assert_cut_from(np.atleast_3d(tifffile.imread(path)), rows(tiles_of(path)))


def test_a_sparse_file_with_overviews(tmp_path):
    tile = np.full((32, 32), 7, np.uint8)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(
            iter([tile, None, None, tile]), shape=(64, 64), dtype="uint8", tile=(32, 32), metadata=None
        )
        file.write(tile, subfiletype=1, tile=(32, 32), metadata=None)
    assert_cut_from(tifffile.imread(path)[..., None], rows(tiles_of(path, stride=10)))


@pytest.mark.parametrize(
    ("arguments", "spans"),
    [
        ({}, [(0, 64), (64, 128), (86, 150)]),
        ({"edges": "drop"}, [(0, 64), (64, 128)]),
        ({"edges": "clip"}, [(0, 64), (64, 128), (128, 150)]),
        ({"stride": 43}, [(0, 64), (43, 107), (86, 150)]),
        ({"stride": 80, "edges": "clip"}, [(0, 64), (80, 144)]),
    ],
)
def test_edges(tmp_path, arguments, spans):
    found = rows(tiles_of(write(tmp_path / "a.tif", **TILED), size=(70, 64), **arguments))
    assert [(window[0], window[2]) for _, window, *_ in found] == spans


def test_windows_stitch_to_their_files_and_masks(tmp_path):
    scenes = {"a.tif": np.s_[:], "more/b.TIFF": np.s_[5:50, 9:77]}
    for name, part in scenes.items():
        write(tmp_path / name, SCENE[part], **TILED)
        write(tmp_path / name.replace(".", "_mask."), MASK[part], compression="lzw")
    canvases = {}
    for pixels, (left, top, right, bottom), file, size, mask in rows(
        tiles_of(tmp_path, mask_root=tmp_path, mask_suffix="_mask", stride=20)
    ):
        canvases.setdefault(file, np.zeros((*size, 6)))[top:bottom, left:right] = np.dstack([pixels, mask])
    for name, part in scenes.items():
        assert_array_equal(canvases[name], np.dstack([SCENE, MASK])[part])


def test_a_mask_in_colour(tmp_path):
    palette = pictures(1, 5)[0, 0]
    path, mask = write(tmp_path / "a.tif", **TILED), write(tmp_path / "mask.tif", palette[MASK])
    found = rows(tiles_of(path, mask_root=mask, color_map=palette.tolist()))
    assert_cut_from(MASK, [(row[4], row[1]) for row in found])
    with pytest.raises(DataError, match="color_map"):
        tiles_of(path, mask_root=mask)


def test_only_the_tiles_under_a_window_are_read(tmp_path, monkeypatch):
    path = write(tmp_path / "a.tif", **TILED, compression="zlib")
    mask = write(tmp_path / "mask.tif", MASK)
    pipe = built(
        lambda: fn.readers.tiles(file_root=path, mask_root=mask, size=(16, 32), stride=16, indices=[1])[0]
    )
    reads, read = [], tiles.read_file
    monkeypatch.setattr(tiles, "read_file", lambda *where: reads.append(where) or read(*where))
    next(pipe.batches())
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
    assert {*reads} == {(str(path), page.dataoffsets[k], page.databytecounts[k]) for k in (0, 1)}


def test_random_windows_are_seeded_draws(tmp_path):
    path = write(tmp_path / "a.tif", **TILED)
    mask = write(tmp_path / "mask.tif", MASK)

    def pipe(**settings):
        arguments = {"position": "random", "windows_per_file": 60, "size": (68, 148), "mask_root": mask}
        return tiles_of(path, {"batch_size": 20, **settings}, random_shuffle=True, **arguments)

    found = rows(pipe())
    assert_cut_from(SCENE, found)
    assert_cut_from(MASK, [(row[4], row[1]) for row in found])
    assert {(row[1][0], row[1][1]) for row in found} == {(x, y) for x in range(3) for y in range(3)}

    def windows(loader, epochs=1):
        return [batch[1].tolist() for _ in range(epochs) for batch in loader]

    expected = windows(pipe().loader(), 2)
    assert expected[:3] != expected[3:]
    assert windows(pipe(seed=1).loader()) != expected[:3]
    assert windows(pipe(num_threads=2, executor="processes").loader(), 2) == expected
    stopped, resumed = pipe().loader(), pipe().loader()
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert windows(resumed, 2) == expected[1:]


def test_a_split_divides_the_files(tmp_path):
    for number in range(8):
        write(tmp_path / f"{number}.tif", MASK)
    train = tiles_of(tmp_path, split="train", val_fraction=0.5, position="random")
    val = tiles_of(tmp_path, split="val", val_fraction=0.5)
    train, val = ({row[2] for row in rows(pipe)} for pipe in (train, val))
    assert (len(train | val), train & val) == (8, set())


def test_a_url_and_a_pickled_source(tmp_path):
    fsspec.filesystem("memory").pipe("/scenes/a.tif", write(tmp_path / "a.tif", **STRIPS).read_bytes())
    pipe = tiles_of("memory://scenes/a.tif")
    assert_cut_from(SCENE, rows(pipe))
    assert_array_equal(pickle.loads(pickle.dumps(pipe.source)).item(0, 0).image, SCENE[:24, :32])


@pytest.mark.parametrize("options", [TILED, STRIPS, TILED | {"compression": "zlib"}], ids=str)
def test_windows_on_damage_are_bad_samples(tmp_path, options):
    path = write(tmp_path / "a.tif", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(DataError, match=r"a\.tif: the TIFF is truncated"):
        rows(tiles_of(path))
    assert_cut_from(SCENE, rows(tiles_of(path, {"on_error": "skip"})))


def test_errors_name_the_fix(tmp_path):
    path = write(tmp_path / "a.tif", **TILED)
    (tmp_path / "text.tif").write_text("no TIFF")
    rows_as_pages = write(tmp_path / "rows.tif", compression="zlib", photometric="minisblack")
    volume = write(tmp_path / "volume.tif", pictures(30, 40, count=2))
    for file, arguments, message in [
        (path, {"size": 100}, "edges: clip"),
        (path, {"bands": [5]}, "no band 5"),
        (path, {"windows_per_file": 3}, "position: random"),
        (path, {"windows_per_file": 2**40, "position": "random"}, "the limit is"),
        (path, {"mask_root": tmp_path}, "two TIFF files"),
        (path, {"mask_root": write(tmp_path / "small.tif", MASK[1:])}, r"small\.tif is for 150 × 69"),
        (path, {"mask_root": write(tmp_path / "lossy.tif", MASK, compression="jpeg")}, "invents ids"),
        (tmp_path / "absent.tif", {}, r"cannot read .*absent\.tif"),
        (tmp_path / "text.tif", {}, r"text\.tif: cannot read the file as TIFF"),
        (rows_as_pages, {}, "planarconfig"),
        (volume, {}, "several images"),
    ]:
        with pytest.raises(RocalError, match=message):
            tiles_of(file, **arguments)
