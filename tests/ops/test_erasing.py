import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

from rocal_py import fn
from rocal_py.errors import GraphError
from tests.ops.harness import nhwc, pictures, run

WHITE = np.full((2000, 24, 40, 1), 255, np.uint8)


def rectangles(hidden):
    """Left, top, width and height."""
    columns, rows = hidden.any(axis=1), hidden.any(axis=2)
    return columns.argmax(1), rows.argmax(1), columns.sum(1), rows.sum(1)


def test_rectangles_are_drawn_as_in_torchvision():
    torch.manual_seed(0)
    erase = v2.RandomErasing(p=1)
    theirs = np.stack([erase(torch.ones(1, 24, 40))[0] == 0 for _ in WHITE])
    ours = run(WHITE, fn.random_erase)[..., 0] == 0
    for one, other in zip(rectangles(ours), rectangles(theirs), strict=True):
        assert stats.ks_2samp(one, other).pvalue > 0.01


def test_a_cutout_is_whole_and_reaches_every_place():
    left, top, width, height = rectangles(run(WHITE, lambda x: fn.random_erase(x, size=8))[..., 0] == 0)
    assert ({*left}, {*top}, {*width, *height}) == ({*range(33)}, {*range(17)}, {8})


def test_nothing_is_erased_if_no_try_fits():
    assert run(WHITE[:9], lambda x: fn.random_erase(x, random_area=(1, 1))).min() == 255


def test_normalised_images_get_zeros_or_standard_noise_and_are_not_clamped():
    def erased(**options):
        return run(
            images, lambda x: nhwc(fn.random_erase(fn.normalize(x, stats="imagenet"), size=40, **options))
        )

    images = pictures(50, 60, count=8)
    plain, zeros, noise = erased(p=0), erased(), erased(noise=True)
    hidden = zeros != plain
    assert (hidden.sum(), np.abs(zeros[hidden]).max()) == (8 * 3 * 40**2, 0)
    assert np.array_equal(noise[~hidden], plain[~hidden])
    assert stats.kstest(noise[hidden], "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(noise[hidden].reshape(8, -1)) - np.eye(8)).max() < 0.06


def test_a_grid_hides_its_share_and_shifts_at_random():
    images = run(
        np.full((16, 200, 200, 3), 255, np.uint8), lambda x: fn.grid_mask(x, tile=20, ratio=0.5, angle=20)
    )
    assert np.allclose((images == 0).mean(axis=(1, 2, 3)), 0.25, atol=0.01)
    assert len({image.tobytes() for image in images}) == 16


@pytest.mark.parametrize("options", [{"size": 4, "random_area": (0.1, 0.2)}, {"fill": 0, "noise": True}])
def test_arguments_that_contradict_each_other_are_refused(options):
    with pytest.raises(GraphError, match="not both"):
        run(WHITE, lambda x: fn.random_erase(x, **options))
