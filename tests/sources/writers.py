"""Writes record files from the formats' specifications, with none of the readers' code."""

import io
import json
import struct
import tarfile

import google_crc32c
import lmdb
import pyarrow as pa
import pyarrow.parquet as pq

RECORDIO_MAGIC = struct.pack("<I", 0xCED7230A)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*fields):
    return b"".join(field(number, value) for number, value in fields)


def example(features):
    def entry(name, values):
        values = values if isinstance(values, list) else [values]
        kind = {bytes: 1, float: 2, int: 3}[type(values[0])]
        return message((1, name.encode()), (2, field(kind, message(*((1, value) for value in values)))))

    return field(1, message(*((1, entry(name, values)) for name, values in features.items())))


def write_examples(path, examples):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    with path.open("wb") as file:
        for record in map(example, examples):
            file.write(checked(struct.pack("<Q", len(record))) + checked(record))
    return path


def write_tfrecord(path, samples):
    return write_examples(
        path, ({"image/encoded": data, "image/class/label": label} for data, label in samples)
    )


def write_recordio(path, samples):
    with path.open("wb") as file:
        for key, (data, label) in enumerate(samples):
            several = label if isinstance(label, list) else []
            header = struct.pack(
                f"<IfQQ{len(several)}f", len(several), 0 if several else label, key, 0, *several
            )
            pieces = (header + data).split(RECORDIO_MAGIC)
            kinds = [0] if len(pieces) == 1 else [1, *[2] * (len(pieces) - 2), 3]
            for kind, piece in zip(kinds, pieces, strict=True):
                file.write(RECORDIO_MAGIC + struct.pack("<I", kind << 29 | len(piece)))
                file.write(piece + bytes(-len(piece) % 4))
    return path


def write_members(path, members, mode="w"):
    with tarfile.open(path, mode, format=tarfile.GNU_FORMAT) as tar:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def write_tar(path, samples, mode="w"):
    parts = (
        ((f"{key}.cls", b"%d" % label), (f"{key}.jpg", data)) for key, (data, label) in enumerate(samples)
    )
    return write_members(path, (member for pair in parts for member in pair), mode)


def write_values(path, values):
    with lmdb.open(str(path), map_size=2**34, sync=False) as database, database.begin(write=True) as writing:
        for key, value in enumerate(values):
            writing.put(b"%08d" % key, value)
    return path / "data.mdb"


def write_caffe(path, samples):
    return write_values(path, (message((4, data), (5, label), (7, 1)) for data, label in samples))


def write_caffe2(path, samples):
    return write_values(path, (message((1, field(6, data)), (1, field(4, label))) for data, label in samples))


def write_parquet(path, samples, names=None, **options):
    images = [{"bytes": data, "path": f"{key}.jpg"} for key, (data, _) in enumerate(samples)]
    features = {"image": {"_type": "Image"}, "label": {"names": names or [], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"image": images, "label": [label for _, label in samples]}, metadata=metadata)
    pq.write_table(table, path, **{"row_group_size": 100} | options)
    return path
