"""Scans the LMDB databases of Caffe and Caffe2. LMDB is open only during the scan."""

import contextlib
import math
import mmap
import os
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.sources.annotations import ObjectsBuilder, Size
from rocal_py.sources.records.index import BadRecordError, IndexBuilder, RecordFormat, find_image_offset
from rocal_py.sources.records.protos import parse
from rocal_py.sources.storage import is_url
from rocal_py.system.extras import requires_extra

with requires_extra("records"):
    import lmdb


class _Record(NamedTuple):
    """A parsed record: its encoded image, its label, and the height and width that it states."""

    image: bytes
    label: int | None
    size: Size = (0, 0)


@dataclass(frozen=True)
class _Lmdb(RecordFormat):
    """The base class of formats that store one protobuf message for each image in an LMDB database."""

    patterns = ("data.mdb",)
    detection: bool = False
    """Whether to read each record's boxes in place of its label."""

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        with _local_path(path, file) as local:
            for key, value, start in _read_entries(local):
                image, label, size = self._parse(value, index.objects)
                location = index.add_image(image, find_image_offset(image, value, start))
                index.add_record(location, label, key.decode(errors="replace"), size)

    @abstractmethod
    def _parse(self, value: bytes, objects: ObjectsBuilder) -> _Record:
        """Parses one value of the database, and adds any boxes that it has to `objects`."""


class Caffe(_Lmdb):
    """Caffe's format, whose records are `Datum` messages, or `AnnotatedDatum` messages for detection."""

    default_label = 0  # protobuf may leave out a field that is 0

    @property
    def boxes(self) -> Literal["either"] | None:
        """The form varies: SSD's converter stores corners in fractions, and rocAL x, y, width and height."""
        return "either" if self.detection else None

    def _parse(self, value: bytes, objects: ObjectsBuilder) -> _Record:
        record = parse("AnnotatedDatum" if self.detection else "Datum", value)
        datum = record.datum if self.detection else record
        if not datum.data:
            raise BadRecordError("it holds no 8-bit image; check `bbox`, and whether it is Caffe2's")
        image = datum.data
        shape = (datum.channels, datum.height, datum.width)
        if not datum.encoded and len(image) == math.prod(shape):
            image = _as_pnm(np.frombuffer(image, np.uint8).reshape(shape).transpose(1, 2, 0))
        if not self.detection:
            return _Record(image, datum.label if datum.HasField("label") else None)
        for group in record.groups:
            for box in (annotation.box for annotation in group.annotations):
                label = box.label if box.HasField("label") else group.label
                objects.add((box.xmin, box.ymin, box.xmax, box.ymax), label, box.difficult)
        return _Record(image, None, (datum.height, datum.width))


class Caffe2(_Lmdb):
    """Caffe2's format, whose records are `TensorProtos` messages.

    The tensors are the image, the labels and, for detection, the boxes, which rocAL keeps in `dims`.
    """

    @property
    def boxes(self) -> Literal["pixels"] | None:
        return "pixels" if self.detection else None

    def _parse(self, value: bytes, objects: ObjectsBuilder) -> _Record:
        tensors = parse("TensorProtos", value).tensors
        image = (tensors[0].byte_data or next(iter(tensors[0].string_data), b"")) if tensors else b""
        if not image:
            raise BadRecordError("its first tensor is not an image; check whether it is Caffe's")
        shape = tuple(tensors[0].dims)
        if len(shape) in (2, 3) and len(image) == math.prod(shape) and not image.startswith(b"\xff\xd8\xff"):
            image = _as_pnm(np.frombuffer(image, np.uint8).reshape(*shape[:2], -1))
        labels = tensors[1].int32_data if len(tensors) > 1 else []
        if not self.detection:
            if len(tensors) > 1 and len(labels) != 1:
                raise BadRecordError(f"it has {len(labels)} int32 labels, not one; boxes need `bbox: true`")
            return _Record(image, labels[0] if labels else None)
        numbers = list(tensors[2].dims) if len(tensors) > 2 else []
        if numbers and len(numbers) != 4 * len(labels):
            raise BadRecordError(f"it has {len(labels)} labels, but {len(numbers)} numbers for their boxes")
        for row in range(len(numbers) // 4):
            objects.add(numbers[4 * row : 4 * row + 4], labels[row])
        return _Record(image, None)


def _as_pnm(pixels: NDArray[np.uint8]) -> bytes:
    """Encodes raw (height, width, channels) pixels as PGM or PPM. Both frameworks store colour as BGR."""
    height, width, channels = pixels.shape
    if channels not in (1, 3):
        raise BadRecordError(f"its raw pixels have {channels} channels, not 1 or 3")
    return b"P%d %d %d 255\n" % (5 if channels == 1 else 6, width, height) + pixels[..., ::-1].tobytes()


@contextlib.contextmanager
def _local_path(path: str, file: BinaryIO) -> Iterator[str]:
    """Gives a local path for a database. LMDB maps its file, so a remote file is downloaded for the scan."""
    if not is_url(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "data.mdb"), "wb") as copy:
            shutil.copyfileobj(file, copy)
        yield copy.name


def _read_entries(path: str) -> Iterator[tuple[bytes, bytes, int]]:
    """Yields each key and value of a database, and the value's offset in the file."""
    if not (size := os.path.getsize(path)):
        raise BadRecordError("the file is empty")
    try:
        with (
            lmdb.open(path, subdir=False, readonly=True, lock=False) as database,
            open(path, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        ):
            # Touching a mapped page past the file's end would kill the process.
            if size < (needed := (database.info()["last_pgno"] + 1) * database.stat()["psize"]):
                raise BadRecordError(f"the file is torn: it has {size:,} of {needed:,} bytes")
            base = 0
            with database.begin(buffers=True) as transaction:
                for key, view in transaction.cursor():
                    # A view points into LMDB's own map of the file, so one search finds that map's base.
                    value = bytes(view)
                    address = np.frombuffer(view, np.uint8).ctypes.data
                    if mapped[address - base : address - base + len(value)] != value:
                        base = address - mapped.find(value, 0)
                    yield bytes(key), value, address - base
    except lmdb.Error as error:
        raise BadRecordError(f"LMDB cannot read it: {error}") from error
