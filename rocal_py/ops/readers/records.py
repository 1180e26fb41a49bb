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
from rocal_py.sources.file_fields import FileKind
from rocal_py.sources.listing import IMAGES, Medium
from rocal_py.sources.manifest import ManifestSource
from rocal_py.sources.records.recordio import RecordIo
from rocal_py.sources.records.source import RecordSource
from rocal_py.sources.records.webdataset import WebDataset, parse_extensions
from rocal_py.sources.targets import LabelOptions, LabelType
from rocal_py.types import MissingComponents

Paths = Annotated[tuple[str, ...], ScalarOrList]
"""One or more of: a file, a folder, a glob pattern, a name with a range such as `{000..127}`."""
Index = Annotated[int, Within(0)] | None
Columns = Annotated[tuple[str, ...], ScalarOrList] | None
Fields = dict[str, FileKind] | None
"""The kind of each field that holds further files. Any other field is data, and needs no entry."""


@op("readers.manifest", role="reader")
def manifest(
    *,
    path: str,
    file_root: str | None = None,
    image_column: str | None = None,
    label_column: Columns = None,
    classes: Classes = None,
    suffix: str = "",
    subset: Subset = None,
    label_type: LabelType | None = None,
    label_separator: str | None = None,
    label_values: dict[str, float] | None = None,
    fields: Fields = None,
    medium: Medium = IMAGES,
) -> Source:
    """Reads the images that a CSV or TSV file with a header names. Labels are whole numbers or class names.

    `image_column` and `label_column` are the columns' headings, by default found among the usual ones; a
    `label_column` of "" reads no labels. Names are relative to `file_root`, or else to the table's own
    folder, and `suffix`, such as `.jpg`, is added to each.

    A label is a float32 row with 1 for each of its classes if `label_column` lists several columns of flags,
    or is `*` for all, or if a `label_separator` stands between class names. With `label_type: regression` it
    is the columns' numbers. `label_values` gives the number for any other cell, as in `{"": 0, -1: 1}`.

    Every column is a field. `fields` gives the kinds of those that name files, as in `{seg: mask}`.
    """
    labels = LabelOptions.of(label_column, label_type, label_separator, label_values)
    return ManifestSource(
        path, file_root, image_column, labels, classes, suffix, subset, fields or {}, medium
    )


@op("readers.webdataset", role="reader")
def webdataset(
    *,
    path: Paths,
    ext: Any = None,
    missing_components_behavior: MissingComponents = MissingComponents.ERROR,
    label_key: str | None = None,
    classes: Classes = None,
    subset: Subset = None,
    fields: Fields = None,
    medium: Medium = IMAGES,
) -> Source:
    """Reads WebDataset tar files, in which the files that share a name are the parts of one sample.

    `ext` lists the extensions of the parts to read; by default a sample's one image and its label. The label
    is in `.cls`, under a key such as `label` in `.json`, or is the class folder. Where several could be
    meant, `label_key` names the part or the key; "" reads no labels.

    Every other part is a field, such as `txt` or `json`. `fields` gives the kinds of those that move with the
    image, as in `{seg.png: mask}`.

    A sample that lacks its image, its label or a part in `ext` is an error, unless
    `missing_components_behavior` is `skip`. rocAL's `empty` is refused.
    """
    if missing_components_behavior is MissingComponents.EMPTY:
        raise GraphError("a sample with no image or no label cannot be trained on; `skip` those instead")
    skip = missing_components_behavior is MissingComponents.SKIP
    kinds = {name.lower().removeprefix("."): kind for name, kind in (fields or {}).items()}
    format = WebDataset(parse_extensions(ext), skip, label_key, (*sorted(kinds),), medium)
    return RecordSource(path, format, classes, subset, kinds=kinds)


@op("readers.tfrecord", role="reader", has_boxes=lambda given: given.get("reader_type"))
def tfrecord(
    *,
    path: Paths,
    user_feature_key_map: Any = None,
    reader_type: Annotated[int, Within(0, 1)] = 0,
    label_index: Index = None,
    classes: Classes = None,
    subset: Subset = None,
    fields: Fields = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads TFRecord files of images with a label each, or with boxes if `reader_type` is 1.

    `user_feature_key_map` gives the file's own name for a feature, as in `{image/encoded: jpeg}`. Where a
    record has several labels, `label_index` chooses one.

    Every other feature is a field. `fields` gives the kinds of those that hold files, as in `{seg: mask}`.
    """
    from rocal_py.sources.records.tfrecord import TfRecord

    format = TfRecord(user_feature_key_map or {}, reader_type == 1, label_index)
    return RecordSource(path, format, classes, subset, strict, fields or {})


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
    label_column: Columns = None,
    classes: Classes = None,
    subset: Subset = None,
    label_type: LabelType | None = None,
    label_separator: str | None = None,
    label_values: dict[str, float] | None = None,
    fields: Fields = None,
) -> Source:
    """Reads Parquet files with a column of encoded images, as on the Hugging Face Hub.

    By default `image_column` is the only column of bytes, and `label_column` one with a name such as `label`.
    Several candidates are an error that lists them. A `label_column` of "" reads no labels.

    A column of lists gives several classes. Otherwise `label_column`, `label_type`, `label_separator` and
    `label_values` are as in `readers.manifest`. Every other column is a field, and `fields` gives the kinds
    of those that hold files, as in `{annotation: mask}`.
    """
    from rocal_py.sources.records.parquet import Parquet

    labels = LabelOptions.of(label_column, label_type, label_separator, label_values)
    format = Parquet(image_column, labels, (*sorted(fields or ()),))
    return RecordSource(path, format, classes, subset, kinds=fields or {})
