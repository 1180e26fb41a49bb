"""Reads CIFAR-10 and CIFAR-100 for `readers.cifar10`, from their binary or their pickled batch files.

The pickles are read without running any code that they name.
"""

import io
import os
import pickle
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.classes import class_names, remap_labels
from rocal_py.sources.storage import PathLike, decode_text, entries, existing_folder, join, read_file

_PLANES = (3, 32, 32)
_IMAGE_BYTES = 3 * 32 * 32
_ARCHIVE_FOLDERS = ("cifar-10-batches-bin", "cifar-10-batches-py", "cifar-100-binary", "cifar-100-python")
_TRAIN = r"(data_batch_\d+|train)(\.bin)?"
_TEST = r"(test_batch|test)(\.bin)?"
_CLASS_COUNTS = {"": 10, "coarse_": 20, "fine_": 100}
"""The number of classes for each kind of label. A kind is what the files put before the word `label`."""
_BINARY_NAMES = {("",): r"(data_batch_\d+|test_batch)\.bin", ("coarse_", "fine_"): r"(train|test)\.bin"}
"""The names of CIFAR-10's and CIFAR-100's binary files, by the kinds of label that start a record."""
_NUMPY_CONSTRUCTORS = ("_reconstruct", "_frombuffer", "ndarray", "dtype")

_BatchFile = tuple[NDArray[np.uint8], dict[str, NDArray[Any]]]
"""The contents of a batch file: its images as (count, 3, 32, 32), and its labels by kind."""


def open_cifar(
    file_root: PathLike, train: bool, prefix: str | None, coarse: bool, classes: Sequence[str] = ()
) -> ArraySource:
    """Reads CIFAR's batch files into memory, and returns them as one source.

    Args:
        file_root: The folder that holds the batches, or that holds the folder which their archive unpacks to.
        train: Whether to read the training batches, and not the test batch.
        prefix: If given, the files whose names start with this are read, whatever `train` is.
        coarse: Whether to use CIFAR-100's 20 superclasses as the labels.
        classes: The name of each label. If the files name their classes, labels are renumbered to match.

    Raises:
        SourceError: There is no batch file, a file is damaged, or the labels that were asked for are missing.
    """
    root = _batch_folder(existing_folder(file_root, "file_root"))
    files = entries(root)[1]
    if prefix:
        pattern = f"{re.escape(prefix)}.*"
        example = f"{prefix}*"
    else:
        pattern = _TRAIN if train else _TEST
        example = "data_batch_1 or train" if train else "test_batch or test"
    names = [name for name in files if re.fullmatch(pattern, name)]
    names = [name for name in names if name.endswith(".bin")] or names
    if not names:
        raise SourceError(f"{root} holds no CIFAR batch such as {example}; is the archive unpacked?")
    paths = [join(root, name) for name in names]
    batches = [(_read_binary if path.endswith(".bin") else _read_pickled)(path) for path in paths]
    finest_kind = "fine_" if "fine_" in batches[0][1] else ""
    kind = "coarse_" if coarse else finest_kind
    for path, (planes, labels) in zip(paths, batches, strict=True):
        if kind not in labels:
            raise SourceError(f"{path} has no {kind}labels")
        if len(labels[kind]) != len(planes) or not np.isin(labels[kind], range(_CLASS_COUNTS[kind])).all():
            raise SourceError(
                f"{path} is damaged: it lacks a label below {_CLASS_COUNTS[kind]} for some image"
            )
    # Stacking interleaves the channels, which is how kernels load them fastest.
    images = np.stack([np.concatenate([planes[:, c] for planes, _ in batches]) for c in range(3)], axis=-1)
    numbers = np.concatenate([labels[kind] for _, labels in batches]).astype(np.int64)
    file_classes = _read_classes(root, files, kind)
    if classes and not file_classes[0].isdecimal():  # numbers stand in where the files name no classes
        numbers = remap_labels(numbers, file_classes, class_names(classes), root)
    return ArraySource(images, numbers, classes or file_classes)


def _batch_folder(root: str) -> str:
    """Returns the unpacked archive's folder inside `root`, or `root` itself if it has no such folder."""
    inner = [name for name in entries(root)[0] if name in _ARCHIVE_FOLDERS]
    if len({name.split("-")[1] for name in inner}) > 1:
        raise SourceError(f"{root} holds {' and '.join(inner)}; give one of them as `file_root`")
    return join(root, inner[0]) if inner else root


def _read_binary(path: str) -> _BatchFile:
    """Reads a binary batch file. A record is a label, or a coarse and a fine label, and then three planes."""
    data = np.frombuffer(read_file(path), np.uint8)
    readings: dict[tuple[str, ...], _BatchFile] = {}
    for kinds in _BINARY_NAMES:
        if len(data) and not len(data) % (size := len(kinds) + _IMAGE_BYTES):
            records = data.reshape(-1, size)
            planes = records[:, len(kinds) :].reshape(-1, *_PLANES)
            readings[kinds] = planes, dict(zip(kinds, records.T, strict=False))
    if not readings:
        raise SourceError(
            f"{path} is cut short, or no CIFAR batch: its {len(data):,} bytes are not whole records"
        )
    return readings[_kinds_of_labels(path, readings)]


def _kinds_of_labels(path: str, readings: Mapping[tuple[str, ...], _BatchFile]) -> tuple[str, ...]:
    """Returns which reading of a binary file is right: 3,073 records of CIFAR-100 make 3,074 of CIFAR-10.

    The wrong one takes pixels for labels, which puts them out of range unless the images are nearly black.
    """
    plausible = [
        kinds
        for kinds, (_, labels) in readings.items()
        if all(labels[kind].max() < _CLASS_COUNTS[kind] for kind in kinds)
    ]
    if len(plausible) < 2:
        return (plausible or [*readings])[0]  # the caller reports labels that are out of range
    for kinds in plausible:
        if re.fullmatch(_BINARY_NAMES[kinds], os.path.basename(path)):
            return kinds
    raise SourceError(
        f"{path} could be CIFAR-10 or CIFAR-100, since its size and its labels fit both; "
        "name it data_batch_1.bin or test_batch.bin for CIFAR-10, and train.bin or test.bin for CIFAR-100"
    )


def _read_pickled(path: str) -> _BatchFile:
    """Reads a batch file of CIFAR's Python version."""
    fields = _unpickle(path)
    try:
        labels = {
            kind: _as_array(fields[f"{kind}labels"]) for kind in _CLASS_COUNTS if f"{kind}labels" in fields
        }
        planes = _as_array(fields["data"])
        if planes.dtype != np.uint8 or planes.shape[1:] != (_IMAGE_BYTES,):
            raise ValueError(f"its data is {planes.dtype} {planes.shape}")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise SourceError(f"{path} is no CIFAR batch: {error!r}") from error
    return planes.reshape(-1, *_PLANES), labels


def _read_classes(root: str, files: list[str], kind: str) -> list[str]:
    """Returns the class names in the data set's own list, or else the labels' numbers as text."""
    names: list[Any] = []
    if (text := f"{kind}label_names.txt" if kind else "batches.meta.txt") in files:
        names = decode_text(read_file(join(root, text)), join(root, text)).split()
    elif (meta := "meta" if kind else "batches.meta") in files:
        names = _unpickle(join(root, meta)).get(f"{kind}label_names", [])
    return [*map(_as_text, names if len(names) == _CLASS_COUNTS[kind] else range(_CLASS_COUNTS[kind]))]


class _RecordedCall:
    """A stand-in for whatever a pickle would call, which only records its arguments and state."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """An unpickler that runs no code: NumPy's calls are only recorded, and unknown calls are refused."""

    def find_class(self, module: str, name: str) -> type[_RecordedCall]:
        if (module.startswith("numpy") and name in _NUMPY_CONSTRUCTORS) or (module, name) == (
            "_codecs",
            "encode",
        ):
            return _RecordedCall
        raise pickle.UnpicklingError(f"it would call {module}.{name}, and a data file may run no code")


def _unpickle(path: str) -> dict[str, Any]:
    """Returns the dictionary in a pickle file, with its keys as text. Arrays stay `_RecordedCall`s."""
    data = read_file(path)
    try:
        return {
            _as_text(key): value
            for key, value in _Unpickler(io.BytesIO(data), encoding="bytes").load().items()
        }
    except Exception as error:  # pickle raises many kinds on bad bytes
        raise SourceError(f"{path} is damaged, or no CIFAR batch: {error}") from error


def _as_array(stored: Any) -> NDArray[Any]:
    """Returns the array for an unpickled list of whole numbers, or for the call that NumPy pickled."""
    if not isinstance(stored, _RecordedCall):
        return np.fromiter(stored, np.int64)
    if stored.state:
        _, shape, dtype, fortran, data = stored.state
    else:  # protocol 5
        data, dtype, shape = stored.arguments[:3]
        fortran = stored.arguments[3] == "F"
    typestr = _as_text(dtype.state[1]) + _as_text(dtype.arguments[0])  # byte order and type, as in "<i8"
    return np.frombuffer(_unwrap_bytes(data), typestr).reshape(shape, order="F" if fortran else "C")


def _unwrap_bytes(value: Any) -> Any:
    """Returns the bytes that a recorded call stands for, or any other value as it is.

    Under protocol 2, Python 3 pickles bytes as a call that encodes a text.
    """
    return value.arguments[0].encode("latin-1") if isinstance(value, _RecordedCall) else value


def _as_text(value: object) -> str:
    """Returns an unpickled value as text. Python 2, which wrote the original files, had bytes for text."""
    value = _unwrap_bytes(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
