import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import cli
from rocal_py.graph.files import shipped
from rocal_py.ops.declare import OPS
from rocal_py.samples import sample_data
from tests.helpers import python, write_photos

RAGGED = """\
version: 1
vars: {data: null}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data}
  - {op: decoders.image, name: whole}
  - {op: center_crop, name: middle, crop: 100}
outputs: [whole, middle, labels]
"""


@pytest.fixture
def rocal(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["rocal-py", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def kites(tmp_path):
    return shutil.copytree(sample_data() / "kite", tmp_path / "[bold]my :kite: images")


def test_run_falls_back_to_the_sample_set_and_says_so(rocal):
    status, out, err = rocal("run", "imagenet_train", "--set", "batch_size=64", "--epochs", 2)
    assert status == 0
    assert "sample set" in err
    assert out.startswith("images: float32 (64, 3, 224, 224)\nlabels: int64 (64,)\n")
    assert re.findall(r"Epoch (\d): 200 images in .* images/s", out) == ["1", "2"]


def test_run_takes_a_folder_and_a_config_that_set_overrides(rocal, kites, tmp_path):
    (tmp_path / "ragged.yaml").write_text(RAGGED)
    (tmp_path / "small.yaml").write_text("batch_size: 4\n")
    command = "run", "ragged.yaml", "--config", "small.yaml", "--set", f"data={kites}"
    status, out, err = rocal(*command)
    assert status == 0
    assert "sample set" not in err
    assert "whole: a list of 4, the first uint8" in out
    assert "Epoch 1: 25 images" in out
    assert "middle: a list of 7, the first uint8 (100, 100, 3)" in rocal(*command, "--set", "batch_size=7")[1]


def test_preview_shows_the_pictures_own_colours(rocal, tmp_path):
    (tmp_path / "plain").mkdir()
    Image.new("RGB", (300, 280), (200, 30, 10)).save(tmp_path / "plain" / "red.png")
    assert rocal("preview", "imagenet_val", "--set", "data=plain", "-o", "grid.png")[0] == 0
    assert (np.asarray(Image.open("grid.png")) == (200, 30, 10)).all(axis=2).sum() == 224 * 224


def test_index_reuses_its_work_and_names_bad_files(rocal, kites):
    assert "25 indexed, 0 indexed before" in rocal("index", kites, "--cache-dir", "index")[1]
    (kites / "broken.jpg").write_text("not an image")
    status, out, err = rocal("index", kites, "--cache-dir", "index")
    assert status == 1
    assert "0 indexed, 25 indexed before" in out
    assert str(kites / "broken.jpg") in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run imagenet_trian", "imagenet_train"),
        ("run absent.yaml", "absent.yaml"),
        ("run imagenet_val --config absent.yaml", "absent.yaml"),
        ("run imagenet_val --set batch_size", "NAME=VALUE"),
        ("run imagenet_val --set batchsize=4", "batch_size"),
        ("run imagenet_val --set batch_size=many", "batch_size"),
        ("run imagenet_val --set config=cpu", "config"),
        ("run imagenet_val --set data=no/[/red]", "no/[/red]"),
        ("run imagenet_val --set [/red]", "[/red]"),
        ("preview imagenet_val -o grid.txt", ".png"),
        ("preview imagenet_val -o absent/grid.png", "cannot write absent/grid.png"),
        ("preview imagenet_val --sample 200", "at most 199"),
        ("validate absent.yaml", "absent.yaml"),
        ("validate imagenet_val --set size=0", "imagenet_val.yaml:"),
        ("ops rezise", "did you mean 'resize'"),
        ("new imagenet", "did you mean"),
        ("new dino -o absent/dino.yaml", "absent/dino.yaml"),
        ("stats absent", "does not exist"),
        ("stats .", "no images"),
        ("export imagenet_val out --format gif", "png"),
        ("run coco_ssd --set data=.", "needs the var `annotations`"),
        ("--import absent_ops ops", "cannot import absent_ops"),
        ("index absent --cache-dir index", "does not exist"),
    ],
)
def test_a_mistake_is_a_message_and_a_failure(rocal, arguments, message):
    status, _, err = rocal(*arguments.split())
    assert status in (1, 2)
    assert message in err


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-c", "from rocal_py.cli import main; main()", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "preview" in result.stdout
    assert not re.findall(r"\| +(numba|scipy|torch)$", result.stderr, re.MULTILINE)


def test_check_lists_bad_files_formats_sizes_and_classes(rocal, tmp_path):
    folder = write_photos(tmp_path / "photos")
    assert rocal("check", str(folder))[0] == 0
    (folder / "class1/[red]cut.jpg").write_bytes((folder / "class0/000.jpg").read_bytes()[:-9])
    status, out, err = rocal("check", str(folder))
    assert (status, "1 of 22 files are bad" in err) == (1, True)
    for expected in ("21  JPEG RGB", "smallest  75 × ", "7  class1", "class1/[red]cut.jpg: "):
        assert expected in out


def test_bench_tells_the_stages_the_cache_and_the_wait(rocal, photos):
    status, out, _ = rocal(
        "bench", "imagenet_train", "--set", f"data={photos}", "--seconds", "0", "--step-ms", "1"
    )
    assert status == 0
    assert re.search(
        r"images/s\n.*read \d.*kernels \d.*\n  cache: decoded, \d+% hits\n.*threads\n  the loop waits",
        out,
    )
    assert re.search(r"Python\n  [\d,]+ µs for each image: threads can give at most [\d,]+ images", out)


@pytest.mark.parametrize("recipe", shipped("pipelines"))
def test_every_recipe_runs_with_no_data_given(rocal, recipe):
    status, out, err = rocal("run", recipe, "--set", "batch_size=8")
    assert status == 0
    assert "sample set" in err
    assert re.search(r"Epoch 1: ((160|200) images|12 clips)", out)


def test_data_in_a_config_is_not_replaced_by_the_sample_set(rocal, photos, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"data: {photos}")
    assert "Epoch 1: 21 images" in rocal("run", "imagenet_val", "--config", "mine.yaml")[1]


def test_a_new_recipe_validates_and_is_never_replaced(rocal, photos, tmp_path):
    assert "imagenet_val" in rocal("new")[1]
    assert rocal("new", "imagenet_val")[0] == 0
    file = tmp_path / "imagenet_val.yaml"
    assert file.read_text().endswith(shipped("pipelines")["imagenet_val"].read_text())
    status, out, err = rocal("validate", file)
    assert (status, err) == (0, "")
    assert "images: 3-channel float32 NCHW" in out
    assert "21 samples" in rocal("validate", file, "--set", f"data={photos}")[1]
    file.write_text("edited")
    assert rocal("new", "imagenet_val")[0] == 1
    assert file.read_text() == "edited"


def test_ops_lists_and_describes_every_op(rocal):
    names = [*OPS, "one_of"]
    assert set(names) <= set(re.split(r"[\s,]+", rocal("ops")[1]))
    assert all(rocal("ops", name)[0] == 0 for name in names)
    assert re.search(r"angle +~float +0.0 +0 to 180", rocal("ops", "rotate")[1])


def test_a_module_of_users_ops_can_be_imported(tmp_path):
    (tmp_path / "my_ops.py").write_text(
        "import rocal_py\n@rocal_py.custom_op('pixel')\ndef dim(value, *, by=2.0):\n"
        "    'Divides each value.'\n    return value / by\n"
    )
    command = [
        sys.executable,
        "-P",
        "-c",
        "from rocal_py.cli import main; main()",
        "--import",
        "my_ops",
        "ops",
        "dim",
    ]
    assert (
        "Divides each value." in subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout
    )


def test_stats_are_those_of_all_pixels_and_normalise_them(rocal, photos, tmp_path):
    pixels = np.concatenate([np.reshape(Image.open(path), (-1, 3)) for path in photos.glob("*/*")])
    status, out, _ = rocal("stats", photos)
    assert status == 0
    assert f"mean  {pixels.mean(axis=0).round(2).tolist()}, or from 0 to 1" in out
    assert f"std   {pixels.std(axis=0).round(2).tolist()}, or from 0 to 1" in out
    node = out.splitlines()[-1].replace("normalize", "normalize, name: middle")
    (tmp_path / "plain.yaml").write_text(re.sub(r".*center_crop.*", node, RAGGED))
    normalised = np.hstack([one.reshape(3, -1) for one in rp.load("plain.yaml", data=photos).peek(21).middle])
    assert (normalised.mean(), normalised.std()) == pytest.approx((0, 1), abs=1e-3)
    assert "of 5 images" in rocal("stats", photos, "--limit", 5)[1]


def test_stats_names_a_bad_file(rocal, kites):
    (kites / "broken.jpg").write_text("not an image")
    status, _, err = rocal("stats", kites)
    assert status == 1
    assert str(kites / "broken.jpg") in err


def test_export_writes_only_to_a_new_folder(rocal, photos, tmp_path):
    command = "export", "imagenet_train", "out", "--set", f"data={photos}", "--epochs", 2, "--format", "jpg"
    assert "Wrote 42 images" in rocal(*command)[1]
    written = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")}
    status, _, err = rocal(*command)
    assert (status, len(written), "is not empty" in err) == (1, 44, True)
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*")} == written


def test_explain_and_a_preview_of_nodes(rocal, photos):
    assert (
        "random_resized_crop + images → batch"
        in rocal("explain", "imagenet_train", "--set", f"data={photos}")[1]
    )
    assert rocal("preview", "heavy", "--nodes", "--sample", 3, "-o", "nodes.jpg")[0] == 0
    assert Image.open("nodes.jpg").format == "JPEG"


def test_output_in_an_encoding_that_lacks_our_signs(photos):
    program = "-c", "from rocal_py.cli import main; main()", "explain", "imagenet_val", f"--set=data={photos}"
    assert "resize" in python(*program, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
