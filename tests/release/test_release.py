"""What release 0.1.0 wrote still opens, and a run resumed from it goes on with the same samples."""

import json
from pathlib import Path

import numpy as np
import pytest

import rocal_py as rp
from tests.release.datasets import write_datasets
from tests.release.record import SETTINGS

RELEASE = Path(__file__).parent / "0.1.0"
RUNS = json.loads((RELEASE / "runs.json").read_text(encoding="utf-8"))
RECIPES = [name for name, run in RUNS.items() if "vars" in run]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    return write_datasets(tmp_path_factory.mktemp("release"))


@pytest.fixture(autouse=True)
def beside_the_data(datasets, monkeypatch):
    monkeypatch.chdir(datasets)


def resumed(pipe, state):
    loader = pipe.loader()
    loader.load_state_dict(state)
    return loader


def two_passes(loader):
    return [batch.info.ids.tolist() for _ in range(2) for batch in loader]


@pytest.mark.parametrize("name", RUNS)
def test_a_written_pipeline_resumes(name):
    loader = resumed(rp.load(RELEASE / f"written/{name}.yaml"), RUNS[name]["state"])
    assert two_passes(loader) == RUNS[name]["ids"]


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_can_be_saved_and_resumed_again(name, tmp_path):
    first = resumed(rp.load(RELEASE / f"written/{name}.yaml"), RUNS[name]["state"])
    first.pipe.to_yaml(tmp_path / "again.yaml")
    state = json.loads(json.dumps(first.state_dict()))
    assert two_passes(resumed(rp.load(tmp_path / "again.yaml"), state)) == RUNS[name]["ids"]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("source", [str(RELEASE / "pipelines/{}.yaml"), "{}"], ids=["released", "shipped"])
def test_a_recipe_resumes(name, source):
    pipe = rp.load(source.format(name), RELEASE / "configs/cpu.yaml", **RUNS[name]["vars"], **SETTINGS)
    assert two_passes(resumed(pipe, RUNS[name]["state"])) == RUNS[name]["ids"]


def test_the_gpu_config_opens():
    pipe = rp.load("imagenet_train", RELEASE / "configs/gpu.yaml", device="cpu")
    assert pipe.settings.batch_size == 256


def test_a_state_is_still_refused_by_other_data():
    with pytest.raises(rp.StateError, match="another data set"):
        resumed(rp.load("imagenet_train", data="flat", size=16, **SETTINGS), RUNS["imagenet_train"]["state"])


def test_small_constants_on_sixteen_bits_keep_their_meaning():
    batch = next(rp.load(RELEASE / "written/sixteen_bits.yaml").batches())
    expected = (np.load("images.npy")[batch.info.ids].transpose(0, 3, 1, 2) - 120.0) / 60
    np.testing.assert_allclose(batch.images, expected, atol=1e-5)
