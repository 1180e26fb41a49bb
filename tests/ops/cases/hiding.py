"""Erasing and mixing. Their draws and labels are tested in test_erasing.py and test_mixing.py."""

import numpy as np

from tests.ops.harness import GEOMETRY_FORMATS, Case, on_colors, pictures


def changed_box(before, after):
    """The slices of the least rectangle around all changes."""
    rows, columns = np.nonzero((np.abs(after - before) > 0.01).any(axis=2))
    return (
        np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] if len(rows) else np.s_[:0, :0]
    )


def is_filled(size=None):
    def check(before, after):
        patch = after[changed_box(before, after)]
        assert np.allclose(patch, 3)
        assert size is None or patch.shape[:2] == tuple(np.minimum(size, before.shape[:2]))

    return check


def is_noise(before, after):
    patch = after[changed_box(before, after)]
    assert patch.shape[:2] == tuple(np.minimum(30, before.shape[:2]))
    assert patch.size < 900 or (abs(patch.mean() - 128) < 8 and abs(patch.std() - 61) < 6)


def gridded(image):
    """Squares of 4 in cells of 10, turned a quarter anticlockwise."""
    y, x = np.indices(image.shape[:2])
    return np.where((((-y - 0.5 - 3) % 10 < 4) & ((x + 0.5 - 1) % 10 < 4))[..., None], 9, image)


def others(before):
    batch = pictures(*before.shape).astype(float)
    return [image for image in batch if np.abs(image - before).max() > 0.01] or [before]


def is_blend(before, after):
    def error(other):
        share = ((after - before) * (other - before)).sum() / max(((other - before) ** 2).sum(), 1e-9)
        return np.abs(before + share * (other - before) - after).max()

    assert min(map(error, others(before))) < 0.75


def is_pasted(before, after):
    box = changed_box(before, after)
    assert any(np.allclose(after[box], other[box], atol=0.01) for other in others(before))


CASES = [
    Case("random_erase", {"fill": 3}, check=is_filled(), formats=GEOMETRY_FORMATS),
    Case("random_erase", {"size": (5, 40), "fill": 3}, check=is_filled((5, 40))),
    Case("random_erase", {"size": 30, "noise": True}, check=is_noise, formats=GEOMETRY_FORMATS),
    Case(
        "grid_mask",
        {"tile": 10, "ratio": 0.4, "angle": 90, "shift_x": 3, "shift_y": 1, "fill": 9},
        on_colors(gridded),
        worst=0,
    ),
    Case("mixup", {"alpha": 2, "per": "sample", "num_classes": 2}, check=is_blend),
    Case("cutmix", {"per": "sample", "num_classes": 2}, check=is_pasted, formats=GEOMETRY_FORMATS),
]
