"""`axes` of `normalize`, beside a given mean or deviation."""

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from tests.audio.helpers import voice, write_waves
from tests.ops.harness import pictures, run

IMAGES = pictures(6, 8)
PLANES = IMAGES.transpose(0, 3, 1, 2).astype(np.float32)
CONTRADICTIONS = [
    {"axes": [0, 1], "mean": 100},
    {"axes": [0, 1, 2], "stddev": 50},
    {"axes": [0, 1, 2], "mean": [90, 100, 110], "stddev": 50},
    {"axes": [0, 1, 2], "stats": "imagenet"},
]


@pytest.mark.parametrize("arguments", CONTRADICTIONS)
def test_axes_that_have_no_effect_are_reported(arguments):
    with pytest.warns(UserWarning, match="`axes` has no effect"):
        result = run(IMAGES, lambda x: fn.normalize(x, **arguments))
    assert np.array_equal(result, run(IMAGES, lambda x: fn.normalize(x, **arguments | {"axes": None})))


@pytest.mark.parametrize(
    ("axes", "mean"), [([0, 1], [90, 100, 110]), ([0, 1], [100]), ([0, 1, 2], [100]), ([0, 1, 2], [100] * 3)]
)
def test_axes_that_fit_the_numbers_are_taken(axes, mean):
    result = run(IMAGES, lambda x: fn.normalize(x, axes=axes, mean=mean, stddev=50))
    np.testing.assert_allclose(result, (PLANES - np.reshape(mean, (-1, 1, 1))) / 50, atol=1e-5)


def test_audio_keeps_its_axes_in_a_file_with_no_version(tmp_path):
    write_waves(tmp_path / "data", [wave := voice(400), voice(400, seed=1)])
    nodes = [
        {"op": "readers.audio", "file_root": str(tmp_path / "data")},
        {"op": "decoders.audio"},
        {"op": "normalize", "name": "out", "axes": [1], "mean": 2},
    ]
    (path := tmp_path / "plain.yaml").write_text(f"nodes: {nodes}\noutputs: [out]")
    # Each moment's deviation is over its one channel.
    np.testing.assert_allclose(rp.load(path).sample(0).out.ravel(), np.sign(wave - 2), atol=1e-5)
