"""The benchmark must refuse a contender that does other work."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks import video
from benchmarks.loaders import checks
from benchmarks.loaders.contenders import CONTENDERS, Contender, with_rocal_py
from benchmarks.loaders.data import VARIANTS, list_pictures, replicate
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.report import Result, comparison_table
from benchmarks.loaders.timing import Run
from benchmarks.loaders.work import MEAN, STD, Work
from rocal_py.samples import sample_data
from tests.helpers import AUDIO_RECIPES, ROOT

TRAIN = v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()
VAL = v2.Resize(256), v2.CenterCrop(224)


@pytest.fixture
def work(tmp_path):
    torch.manual_seed(0)
    return Work("val", VARIANTS["photos"].make(sample_data(), 20, tmp_path), 10, 1, tmp_path)


def opener(*steps, **options):
    transform = v2.Compose(
        [*steps, v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    )
    return lambda work: DataLoader(ImageFolder(work.folder, transform), work.batch_size, **options)


def test_the_right_work_passes(work):
    checks.check_epoch(opener(*VAL)(work), work, [224], shuffled=False)
    assert checks.check_centre_crops(opener(*VAL), work) == "0.00 levels from Pillow"
    assert checks.check_random_crops(opener(*TRAIN, shuffle=True), work).startswith("area 4")


@pytest.mark.parametrize(
    ("check", "steps", "problem"),
    [
        (checks.check_centre_crops, [v2.Resize(232), v2.CenterCrop(224)], "from Pillow's"),
        (checks.check_random_crops, TRAIN[:1], "flipped"),
        (checks.check_random_crops, [v2.RandomResizedCrop(224, (0.08, 0.5)), TRAIN[1]], "crops cover"),
    ],
)
def test_other_pixels_are_refused(work, check, steps, problem):
    with pytest.raises(checks.DifferentWorkError, match=problem):
        check(opener(*steps), work)


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda batches: batches[1:], "10 samples, not 20"),
        (lambda batches: batches[::-1], "is shuffled"),
        (lambda batches: [batches[0]] * 2, "labels"),
        (lambda batches: [(x.half(), y) for x, y in batches], "float16"),
        (lambda batches: [(x.to(memory_format=torch.channels_last), y) for x, y in batches], "NCHW"),
    ],
)
def test_other_epochs_are_refused(work, spoil, problem):
    with pytest.raises(checks.DifferentWorkError, match=problem):
        checks.check_epoch(spoil(list(opener(*VAL)(work))), work, [224], shuffled=False)


def test_copies_differ_in_bytes_but_not_in_pixels(tmp_path):
    original = list_pictures(sample_data())[0]
    copies = [path for path, _ in list_pictures(replicate([original], 3, tmp_path))]
    assert len({path.read_bytes() for path in copies}) == 3
    for path in copies:
        np.testing.assert_array_equal(Image.open(path), Image.open(original[0]))


def test_ratios_are_of_medians_and_the_fastest_peer_reads_the_same_files():
    rates = {"index": [100, 900, 1200], "dali": [300] * 3, "torchvision": [450] * 3, "ffcv-raw": [1800] * 3}
    results = [
        Result(CONTENDERS[name], "ok", [Run(rate, 2) for rate in runs]) for name, runs in rates.items()
    ]
    ours = comparison_table(results).splitlines()[2]
    assert ours == "| rocal_py, index, warm | 900 | 100–1,200 | 2.00 | 3.00 | 0.50 | 2.0 |  | ok |"


def test_a_first_epoch_stands_beside_the_peers_and_names_its_executor():
    ours, peer = CONTENDERS["index"], CONTENDERS["timm"]
    runs = {
        ours.from_cold(1): [Run(600, 2, "threads"), Run(600, 2, "processes")],
        peer: [Run(300, 2)],
        peer.from_cold(1): [Run(200, 2)],
    }
    row = comparison_table([Result(contender, "ok", own) for contender, own in runs.items()]).splitlines()[2]
    assert row.endswith("first epoch | 600 | 600–600 | 2.00 | 3.00 | 2.0 | threads, then processes | ok |")


def test_every_recipe_has_a_job_and_every_job_its_peers():
    timed = {*with_rocal_py.JOBS.values(), *(job.recipe for job in video.JOBS.values())}
    assert {path.stem for path in (ROOT / "pipelines").glob("*.yaml")} - AUDIO_RECIPES <= timed
    for name, job in JOBS.items():
        peers = [CONTENDERS[peer] for peer in job.peers if CONTENDERS[peer].is_installed()]
        assert peers
        assert all(peer.does(name) for peer in peers)


def test_a_job_that_fails_does_not_end_the_others(tmp_path):
    (tmp_path / "damaged.jpg").write_bytes(b"no picture")
    options = (
        "--jobs voc_segmentation train --contenders processes independent torchvision --first-epoch train "
        "--batches 1 train=2 --runs 1 --seconds 0.1"
    )
    command = sys.executable, "-m", "benchmarks.loaders", "--coco", tmp_path, *options.split()
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert done.stderr.endswith("Failed: voc_segmentation\n")
    assert "200 files" in done.stdout
    for row in ("| processes |", "| independent processes, index, warm |", "| torchvision v2, first epoch |"):
        assert row in done.stdout


def test_a_missing_peer_is_noticed():
    assert CONTENDERS["torchvision"].is_installed()
    assert not Contender("Absent", "no_such_parent.package").is_installed()


def recipe_without(job, op, folder):
    lines = (ROOT / "pipelines" / f"{job}.yaml").read_text().splitlines()
    (path := folder / f"{job}-{op}.yaml").write_text("\n".join(x for x in lines if f"op: {op}," not in x))
    return str(path)


@pytest.mark.parametrize(
    ("job", "op", "trace"),
    [
        ("heavy", "gaussian_blur", "soft edges"),
        ("simclr", "gaussian_blur", "blurred edge"),
        ("deit", "flip", "flipped"),
        ("cifar10", "random_erase", "filled"),
    ],
)
def test_a_recipe_that_lacks_a_step_is_refused(tmp_path, monkeypatch, job, op, trace):
    monkeypatch.setitem(with_rocal_py.JOBS, job, recipe_without(job, op, tmp_path))
    with pytest.raises(checks.DifferentWorkError, match=trace):
        JOBS[job].check(
            CONTENDERS["none"].open_loader, Work(job, tmp_path, JOBS[job].batch_size, 1, tmp_path)
        )
