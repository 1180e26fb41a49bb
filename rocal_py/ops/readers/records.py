"""Readers of manifests, and of record files, which pack many images into one file.

The `path` of record files is one or more of: a file, a folder, a glob pattern, or a name with a range such as
`{000..127}`. `classes` and `subset` are as in `readers.file`. A format's library is imported on first use.
"""

from typing import Annotated, Any

from rocal_py.arguments import ScalarOrList, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.chunk import STRICT, Strict
from rocal_py.ops.declare import op
from rocal_py.ops.readers.files import Classes, Subset
from rocal_py.sources.base import Source
from rocal_py.sources.manifest import ManifestSource
from rocal_py.sources.records.recordio import RecordIo
from rocal_py.sources.records.source import RecordSource
from rocal_py.sources.records.webdataset import WebDataset, parse_extensions
from rocal_py.types import MissingComponents

Paths = Annotated[tuple[str, ...], ScalarOrList]
"""One or more of: a file, a folder, a glob pattern, a name with a range such as `{000..127}`."""
Index = Annotated[int, Within(0)] | None


@op("readers.manifest", role="reader")
def manifest(
    *,
    path: str,
    file_root: str | None = None,
    image_column: str | None = None,
    label_column: str | None = None,
    classes: Classes = None,
    suffix: str = "",
    subset: Subset = None,
) -> Source:
    """Reads the images that a CSV or TSV file with a header names. Labels are whole numbers or class names.

    `image_column` and `label_column` are the columns' headings, by default found among the usual ones; a
    `label_column` of "" reads no labels. Names are relative to `file_root`, or else to the table's own
    folder, and `suffix`, such as `.jpg`, is added to each.
    """
    return ManifestSource(path, file_root, image_column, label_column, classes, suffix, subset)


@op("readers.webdataset", role="reader")
def webdataset(
    *,
    path: Paths,
    ext: Any = None,
    missing_components_behavior: MissingComponents = MissingComponents.ERROR,
    label_key: str | None = None,
    classes: Classes = None,
    subset: Subset = None,
) -> Source:
    """Reads WebDataset tar files, in which the files that share a name are the parts of one sample.

    `ext` lists the extensions of the parts to read; by default a sample's one image and its label. The label
    is in `.cls`, under a key such as `label` in `.json`, or is the class folder. Where several could be
    meant, `label_key` names the part or the key; "" reads no labels.

    A sample that lacks its image or its label is an error, unless `missing_components_behavior` is `skip`.
    rocAL's `empty` is refused.
    """
    if missing_components_behavior is MissingComponents.EMPTY:
        raise GraphError("a sample with no image or no label cannot be trained on; `skip` those instead")
    skip = missing_components_behavior is MissingComponents.SKIP
    return RecordSource(path, WebDataset(parse_extensions(ext), skip, label_key), classes, subset)


@op("readers.tfrecord", role="reader", has_boxes=lambda given: given.get("reader_type"))
def tfrecord(
    *,
    path: Paths,
    user_feature_key_map: Any = None,
    reader_type: Annotated[int, Within(0, 1)] = 0,
    label_index: Index = None,
    classes: Classes = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads TFRecord files of images with a label each, or with boxes if `reader_type` is 1.

    `user_feature_key_map` gives the file's own name for a feature, as in `{image/encoded: jpeg}`. Where a
    record has several labels, `label_index` chooses one.
    """
    from rocal_py.sources.records.tfrecord import TfRecord

    format = TfRecord(user_feature_key_map or {}, reader_type == 1, label_index)
    return RecordSource(path, format, classes, subset, strict=strict)


@op("readers.mxnet", role="reader")
def mxnet(
    *, path: Paths, label_index: Index = None, classes: Classes = None, subset: Subset = None
) -> Source:
    """Reads MXNet RecordIO files. Where a record has several labels, `label_index` chooses one."""
    return RecordSource(path, RecordIo(label_index), classes, subset)


@op("readers.caffe", role="reader", has_boxes=lambda given: given.get("bbox"))
def caffe(
    *,
    path: Paths,
    bbox: bool = False,
    classes: Classes = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads a Caffe LMDB of `Datum` records, or with `bbox` of `AnnotatedDatum` records with boxes."""
    from rocal_py.sources.records.caffe import Caffe

    return RecordSource(path, Caffe(bbox), classes, subset, strict=strict)


@op("readers.caffe2", role="reader", has_boxes=lambda given: given.get("bbox"))
def caffe2(
    *,
    path: Paths,
    bbox: bool = False,
    classes: Classes = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads a Caffe2 LMDB of images with a label each, or, if `bbox` is on, with boxes."""
    from rocal_py.sources.records.caffe import Caffe2

    return RecordSource(path, Caffe2(bbox), classes, subset, strict=strict)


@op("readers.parquet", role="reader")
def parquet(
    *,
    path: Paths,
    image_column: str | None = None,
    label_column: str | None = None,
    classes: Classes = None,
    subset: Subset = None,
) -> Source:
    """Reads Parquet files with a column of encoded images, as on the Hugging Face Hub.

    By default `image_column` is the only column of bytes, and `label_column` one with a name such as `label`.
    Several candidates are an error that lists them. A `label_column` of "" reads no labels.
    """
    from rocal_py.sources.records.parquet import Parquet

    return RecordSource(path, Parquet(image_column, label_column), classes, subset)
