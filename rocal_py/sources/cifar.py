"""CIFAR-10 and CIFAR-100, from their binary or their Python batches."""

import io
import pickle
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.classes import class_names, relabelled
from rocal_py.sources.storage import PathLike, decode_text, entries, join, locate_folder, read_file

_PLANES = (3, 32, 32)
_IMAGE_BYTES = 3 * 32 * 32
_UNPACKED = ("cifar-10-batches-bin", "cifar-10-batches-py", "cifar-100-binary", "cifar-100-python")
_TRAIN, _TEST = r"(data_batch_\d+|train)(\.bin)?", r"(test_batch|test)(\.bin)?"
_CLASS_COUNTS = {"": 10, "coarse_": 20, "fine_": 100}
"""By what the files put before the word `label`."""
_NUMPY_MAKERS = ("_reconstruct", "_frombuffer", "ndarray", "dtype")

Batch = tuple[NDArray[np.uint8], dict[str, NDArray[Any]]]
"""Planes, and each kind of label that the file has."""


def open_cifar(
    file_root: PathLike, train: bool, prefix: str | None, coarse: bool, classes: Sequence[str] = ()
) -> ArraySource:
    """`file_root` holds the batches, or the folder that their archive unpacks to."""
    root = _folder(locate_folder(file_root, "file_root"))
    files = entries(root)[1]
    pattern = f"{re.escape(prefix)}.*" if prefix else _TRAIN if train else _TEST
    names = [name for name in files if re.fullmatch(pattern, name)]
    names = [name for name in names if name.endswith(".bin")] or names
    if not names:
        example = f"{prefix}*" if prefix else "data_batch_1 or train" if train else "test_batch or test"
        raise SourceError(f"{root} holds no CIFAR batch such as {example}; is the archive unpacked?")
    paths = [join(root, name) for name in names]
    batches = [(_binary if path.endswith(".bin") else _pickled)(path) for path in paths]
    kind = "coarse_" if coarse else "fine_" if "fine_" in batches[0][1] else ""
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
    own = _classes(root, files, kind)
    if classes and not own[0].isdecimal():  # numbers stand in where the files name no classes
        numbers = relabelled(numbers, own, class_names(classes), root)
    return ArraySource(images, numbers, classes or own)


def _folder(root: str) -> str:
    inner = [name for name in entries(root)[0] if name in _UNPACKED]
    if len({name.split("-")[1] for name in inner}) > 1:
        raise SourceError(f"{root} holds {' and '.join(inner)}; give one of them as `file_root`")
    return join(root, inner[0]) if inner else root


def _binary(path: str) -> Batch:
    """Each record is one label, or a coarse and a fine one, and then three planes."""
    data = np.frombuffer(read_file(path), np.uint8)
    for kinds in [""], ["coarse_", "fine_"]:
        if len(data) and not len(data) % (size := len(kinds) + _IMAGE_BYTES):
            records = data.reshape(-1, size)
            return records[:, len(kinds) :].reshape(-1, *_PLANES), dict(zip(kinds, records.T, strict=False))
    raise SourceError(
        f"{path} is cut short, or no CIFAR batch: its {len(data):,} bytes are not whole records"
    )


def _pickled(path: str) -> Batch:
    fields = _unpickle(path)
    try:
        labels = {
            kind: _array(fields[f"{kind}labels"]) for kind in _CLASS_COUNTS if f"{kind}labels" in fields
        }
        planes = _array(fields["data"])
        if planes.dtype != np.uint8 or planes.shape[1:] != (_IMAGE_BYTES,):
            raise ValueError(f"its data is {planes.dtype} {planes.shape}")
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise SourceError(f"{path} is no CIFAR batch: {error!r}") from error
    return planes.reshape(-1, *_PLANES), labels


def _classes(root: str, files: list[str], kind: str) -> list[str]:
    """From the data set's own list, or else the labels' numbers."""
    names: list[Any] = []
    if (text := f"{kind}label_names.txt" if kind else "batches.meta.txt") in files:
        names = decode_text(read_file(join(root, text)), join(root, text)).split()
    elif (meta := "meta" if kind else "batches.meta") in files:
        names = _unpickle(join(root, meta)).get(f"{kind}label_names", [])
    return [*map(_text, names if len(names) == _CLASS_COUNTS[kind] else range(_CLASS_COUNTS[kind]))]


class _Call:
    """Stands in for whatever a pickle would call, and only notes what it is given."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Call]:
        if (module.startswith("numpy") and name in _NUMPY_MAKERS) or (module, name) == ("_codecs", "encode"):
            return _Call
        raise pickle.UnpicklingError(f"it would call {module}.{name}, and a data file may run no code")


def _unpickle(path: str) -> dict[str, Any]:
    data = read_file(path)
    try:
        return {
            _text(key): value for key, value in _Unpickler(io.BytesIO(data), encoding="bytes").load().items()
        }
    except Exception as error:  # pickle raises many kinds on bad bytes
        raise SourceError(f"{path} is damaged, or no CIFAR batch: {error}") from error


def _array(stored: Any) -> NDArray[Any]:
    """From a list of whole numbers, or from what NumPy writes for an array."""
    if not isinstance(stored, _Call):
        return np.fromiter(stored, np.int64)
    if stored.state:
        _, shape, dtype, fortran, data = stored.state
    else:  # protocol 5
        data, dtype, shape, fortran = *stored.arguments[:3], stored.arguments[3] == "F"
    element = _text(dtype.state[1]) + _text(dtype.arguments[0])
    return np.frombuffer(_plain(data), element).reshape(shape, order="F" if fortran else "C")


def _plain(value: Any) -> Any:
    """Under protocol 2, Python 3 writes bytes as a call that encodes a text."""
    return value.arguments[0].encode("latin-1") if isinstance(value, _Call) else value


def _text(value: object) -> str:
    """Python 2, which wrote the originals, had bytes for text."""
    value = _plain(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
