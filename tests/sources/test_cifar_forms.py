"""A binary file of 3,073 records of CIFAR-100 is as large as one of 3,074 records of CIFAR-10."""

import numpy as np
import pytest

from rocal_py.errors import SourceError
from rocal_py.sources.cifar import open_cifar


def write(path, label_bytes, brightest):
    """Writes a file of that size, and returns its finest labels."""
    random = np.random.default_rng(0)
    records = random.integers(0, brightest + 1, 3073 * 3074, np.uint8).reshape(-1, 3072 + label_bytes)
    records[:, :label_bytes] = random.integers(0, 10, (len(records), label_bytes))
    records.tofile(path)
    return records[:, label_bytes - 1]


@pytest.mark.parametrize(
    ("name", "label_bytes", "brightest"),
    [
        ("train.bin", 2, 255),
        ("data_batch_1.bin", 2, 255),
        ("train.bin", 1, 255),
        ("train.bin", 2, 9),  # pixels so dark that they pass for labels
        ("data_batch_1.bin", 1, 9),
    ],
)
def test_the_labels_tell_the_form_or_else_the_name(tmp_path, name, label_bytes, brightest):
    labels = write(tmp_path / name, label_bytes, brightest)
    source = open_cifar(tmp_path, train=True, prefix=None, coarse=False)
    assert np.array_equal(source.labels, labels)
    assert len(source.classes) == 10**label_bytes


def test_a_form_that_nothing_tells_is_an_error(tmp_path):
    write(tmp_path / "mine.bin", 2, 9)
    with pytest.raises(SourceError, match=r"mine.bin could be CIFAR-10 or CIFAR-100.* train.bin"):
        open_cifar(tmp_path, train=True, prefix="mine", coarse=False)


def test_a_file_that_fits_neither_form_is_damaged(tmp_path):
    (tmp_path / "mine.bin").write_bytes(b"\xff" * 3073 * 3074)
    with pytest.raises(SourceError, match=r"mine.bin is damaged"):
        open_cifar(tmp_path, train=True, prefix="mine", coarse=False)
