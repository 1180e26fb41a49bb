"""The benchmark must refuse a contender whose boxes or masks leave their objects."""

import pytest

from benchmarks.loaders.checks import DifferentWorkError
from benchmarks.loaders.contenders import CONTENDERS
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import Work


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        ("coco_ssd", "do not lie on their objects"),
        ("coco_pose", "do not lie on their objects"),
        ("voc_segmentation", "masks agree"),
    ],
)
def test_only_annotations_in_step_pass(tmp_path, job, problem):
    work, open_loader = Work(job, tmp_path, 16, 1, tmp_path), CONTENDERS["none"].open_loader
    assert JOBS[job].check(open_loader, work)
    with pytest.raises(DifferentWorkError, match=problem):
        JOBS[job].check(lambda work: ((images.flip(3), *rest) for images, *rest in open_loader(work)), work)
