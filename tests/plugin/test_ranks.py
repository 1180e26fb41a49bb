"""Real processes under torchrun, with gloo on loopback."""

import json
import os

import pytest

from tests.helpers import TORCHRUN, python, write_photos


def launch(program, world, folder):
    for name, count in (("photos", 21), ("few", 2), ("damaged", 21)):
        write_photos(folder / name, count)
    (folder / "damaged/class0/003.jpg").write_bytes(b"")
    options = f"--nproc-per-node={world}", "-m", "tests.plugin.ranks"
    python(*TORCHRUN, *options, program, folder, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(world)]
    return {
        name: sorted(item for rank in ranks for item in rank[name])
        if isinstance(value, list)
        else all(rank[name] for rank in ranks)
        for name, value in ranks[0].items()
    }


@pytest.mark.parametrize("world", [2, 3])
def test_ranks_stay_in_step_and_see_each_sample_once(tmp_path, world):
    seen = launch("plain", world, tmp_path)
    assert set(seen.pop("damaged")) == set(range(21)) - {3}
    assert seen == {
        "all": list(range(21)),
        "few": [0, 1],
        "validated": [0, 1],
        "resumes": True,
        "twins": True,
    }


def test_lightning_fits_checkpoints_resumes_and_predicts(tmp_path):
    labels = [sample // 7 for sample in range(21)]
    assert launch("lightning", 2, tmp_path) == {"same": True, "resumes": True, "predicted": labels}


def test_accelerate_gets_and_gathers_every_sample_once_and_resumes(tmp_path):
    assert launch("accelerate", 2, tmp_path) == {"all": list(range(21)), "resumes": True, "gathers": True}
