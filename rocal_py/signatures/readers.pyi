# Written by `python -m rocal_py.reference`, from the ops' declarations.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from rocal_py import types
from rocal_py.signatures import DTypeLike, Float, Int, Many, Text
from rocal_py.graph.tracing import DataNode

def file(
    file_root: Text = '', file_list: Text | None = None, classes: Many[Text] | None = None,
    file_filters: Text | Many[Text] | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads image files: from class folders, from a flat folder, or as `file_list` names them.

    Class folders in `file_root` are labelled as torchvision's `ImageFolder` labels them, or in the order of
    the names in `classes`. `file_list` is a text file with a name, relative to `file_root`, and a label on
    each line. A data set with no labels gives -1.

    `file_filters` are glob patterns for file names, such as `*.jpg`, which replace the default extensions.
    Where the data set holds several splits, such as `train` and `val`, `subset` names the one to read, and
    `all` mixes them. Before `decoders.audio`, it reads recordings.
    """

def array(
    images: Any, labels: Any = None, classes: Many[Text] | None = None,
    layout: types.Layout | str = types.Layout.NHWC, normalized: bool | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads images from one array, in memory or memory-mapped. No decoder follows it.

    `images` is (count, height, width, channels), or has the channels after the count with `layout: nchw`;
    grey images need no such axis. It and `labels` may each be the path of a .npy file. `classes` names the
    labels, in order.

    Floats from 0 to 1 are pixels, and other floats count as normalised. `normalized` says which they are, in
    place of that guess.
    """

def manifest(
    path: Text, file_root: Text | None = None, image_column: Text | None = None,
    label_column: Text | Many[Text] | None = None, classes: Many[Text] | None = None, suffix: Text = '',
    subset: Text | None = None, label_type: Literal['multi_label', 'regression'] | None = None,
    label_separator: Text | None = None, label_values: Mapping[str, float] | None = None,
    fields: Mapping[str, Literal['image', 'mask', 'depth', 'flow']] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads the images that a CSV or TSV file with a header names. Labels are whole numbers or class names.

    `image_column` and `label_column` are the columns' headings, by default found among the usual ones; a
    `label_column` of "" reads no labels. Names are relative to `file_root`, or else to the table's own
    folder, and `suffix`, such as `.jpg`, is added to each.

    A label is a float32 row with 1 for each of its classes if `label_column` lists several columns of flags,
    or is `*` for all, or if a `label_separator` stands between class names. With `label_type: regression` it
    is the columns' numbers. `label_values` gives the number for any other cell, as in `{"": 0, -1: 1}`.

    Every column is a field. `fields` gives the kinds of those that name files, as in `{seg: mask}`.
    """

def webdataset(
    path: Text | Many[Text], ext: Any = None,
    missing_components_behavior: types.MissingComponents | str = types.MissingComponents.ERROR,
    label_key: Text | None = None, classes: Many[Text] | None = None, subset: Text | None = None,
    fields: Mapping[str, Literal['image', 'mask', 'depth', 'flow']] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads WebDataset tar files, in which the files that share a name are the parts of one sample.

    `ext` lists the extensions of the parts to read; by default a sample's one image and its label. The label
    is in `.cls`, under a key such as `label` in `.json`, or is the class folder. Where several could be
    meant, `label_key` names the part or the key; "" reads no labels.

    Every other part is a field, such as `txt` or `json`. `fields` gives the kinds of those that move with the
    image, as in `{seg.png: mask}`.

    A sample that lacks its image, its label or a part in `ext` is an error, unless
    `missing_components_behavior` is `skip`. rocAL's `empty` is refused.
    """

def tfrecord(
    path: Text | Many[Text], user_feature_key_map: Any = None, reader_type: int = 0,
    label_index: int | None = None, classes: Many[Text] | None = None, subset: Text | None = None,
    fields: Mapping[str, Literal['image', 'mask', 'depth', 'flow']] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> dict[str, DataNode]:
    """Reads TFRecord files of images with a label each, or with boxes if `reader_type` is 1.

    `user_feature_key_map` gives the file's own name for a feature, as in `{image/encoded: jpeg}`. Where a
    record has several labels, `label_index` chooses one.

    Every other feature is a field. `fields` gives the kinds of those that hold files, as in `{seg: mask}`.
    """

def mxnet(
    path: Text | Many[Text], label_index: int | None = None, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads MXNet RecordIO files. Where a record has several labels, `label_index` chooses one."""

def caffe(
    path: Text | Many[Text], bbox: bool = False, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """Reads a Caffe LMDB of `Datum` records, or with `bbox` of `AnnotatedDatum` records with boxes."""

def caffe2(
    path: Text | Many[Text], bbox: bool = False, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """Reads a Caffe2 LMDB of images with a label each, or, if `bbox` is on, with boxes."""

def parquet(
    path: Text | Many[Text], image_column: Text | None = None, label_column: Text | Many[Text] | None = None,
    classes: Many[Text] | None = None, subset: Text | None = None,
    label_type: Literal['multi_label', 'regression'] | None = None, label_separator: Text | None = None,
    label_values: Mapping[str, float] | None = None,
    fields: Mapping[str, Literal['image', 'mask', 'depth', 'flow']] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads Parquet files with a column of encoded images, as on the Hugging Face Hub.

    By default `image_column` is the only column of bytes, and `label_column` one with a name such as `label`.
    Several candidates are an error that lists them. A `label_column` of "" reads no labels.

    A column of lists gives several classes. Otherwise `label_column`, `label_type`, `label_separator` and
    `label_values` are as in `readers.manifest`. Every other column is a field, and `fields` gives the kinds
    of those that hold files, as in `{annotation: mask}`.
    """

def coco(
    annotations_file: Text = '', file_root: Text = '', masks: bool = False, polygon_masks: bool = False,
    pixelwise_masks: bool = False, keypoints: bool = False, avoid_class_remapping: bool = False,
    skip_empty: bool = False, ltrb: bool = True, ratio: bool = False, classes: Many[Text] | None = None,
    flip_pairs: Any = 'named', *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode, DataNode]:
    """Reads the images in `file_root` that the COCO file `annotations_file` lists, with their boxes.

    `masks` and `keypoints` read those too. `polygon_masks` and `pixelwise_masks` are rocAL's other names for
    `masks`. `skip_empty` leaves out images with no objects.

    Labels count the categories from 1, unless `avoid_class_remapping` keeps their ids. Boxes are x1, y1, x2,
    y2 in pixels. They are x, y, width, height if `ltrb` is off, and in fractions of the image if `ratio` is
    on.

    `flip_pairs` lists the keypoints that trade places in a mirror, as in `[[1, 2], [3, 4]]`. The default,
    `named`, pairs those whose names say left and right.
    """

def voc(
    file_root: Text, task: Literal['detection', 'segmentation', 'instances'] = 'detection',
    image_set: Text | None = None, classes: Many[Text] | None = None, one_based: bool = True,
    color_map: Any = None, subset: Text | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """Reads a Pascal VOC folder, with its boxes or masks.

    The `task` `detection` gives boxes, `segmentation` class masks, and `instances` boxes with a mask for
    each. `image_set` is the name of a list of images, such as `train`, or the path of a text file of stems
    (file names without their extensions).

    VOC counts pixels from 1; turn `one_based` off for a tool that counts from 0. `color_map` is as in
    `readers.paired`.
    """

def yolo(
    file_root: Text, label_root: Text | None = None, dataset_file: Text | None = None,
    classes: Many[Text] | None = None, masks: bool = False, rotated: bool | None = None,
    flip_pairs: Any = None, subset: Text | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode, DataNode]:
    """Reads images that have a YOLO text file each, with their boxes.

    The text files are in `label_root`: by default `file_root`, with its last `images` replaced by `labels`.
    `dataset_file` is the data.yaml that names the classes and keypoints. With `masks`, lines that hold
    polygons are drawn as masks. `flip_pairs` lists the keypoints that trade places in a mirror, in place of
    the file's `flip_idx`.

    With `rotated`, a line holds the four corners of a rotated box, as in YOLO OBB. Such a line could also be
    a polygon, so a data set that has only those must say which they are.
    """

def dota(
    file_root: Text, label_root: Text | None = None, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode, DataNode]:
    """Reads images that have a text file in DOTA's format each, with their rotated boxes as four corners.

    The text files are in `label_root`: by default `file_root`, with its last `images` replaced by `labelTxt`.
    The classes are DOTA's own unless the files name others. Difficult objects have the `crowd` flag.
    """

def paired(
    file_root: Text, mask_root: Text | None = None, paired_roots: Text | Many[Text] = (),
    image_suffix: Text = '', mask_suffix: Text = '', paired_suffixes: Text | Many[Text] = (),
    classes: Many[Text] | None = None, color_map: Any = None, subset: Text | None = None,
    fields: Mapping[str, Text | Mapping[str, Any]] | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads images with their masks, further images, depth or optical flow, from parallel folders.

    The class masks are in `mask_root`. `fields` gives the folder of each other field, as in `{depth: PATH}`,
    or more, as in `{right: {root: PATH, kind: image, suffix: _r}}`. A field's kind is `image`, unless it says
    or is named `mask`, `depth` or `flow`. Images in `paired_roots` keep their stored values; see `paired`.

    Files are matched by their stems: their paths below those folders, without the extension. A file with no
    partner is an error. A suffix is the end of a stem that only one kind of file has, such as `_mask` in
    `7_mask.png`.

    For masks in colour, `color_map` lists each class's red, green and blue, or is a text file of those and
    the names.
    """

def cifar10(
    file_root: Text, train: bool = True, filename_prefix: Text | None = None, coarse: bool = False,
    output_layout: types.Layout | str = types.Layout.NCHW, classes: Many[Text] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads CIFAR-10 or CIFAR-100, from the binary or the Python batches. No pickled code runs.

    It reads the training batches, the test batch if `train` is off, or the files that start with
    `filename_prefix`. `coarse` gives CIFAR-100's 20 superclasses as the labels.
    """

def numpy(
    file_root: Text = '', files: Many[Text] = (), file_list: Text | None = None,
    classes: Many[Text] | None = None, output_layout: types.Layout | str | None = None,
    size: int | Many[int] | None = None, normalized: bool | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads one .npy file for each image, found and labelled as in `readers.file`, or named in `files`.

    `files` have no labels, so they cannot go with `file_list` or `classes`. `output_layout` is the order of
    the axes in the files, which the images keep.
    """

def tiff(
    file_root: Text = '', file_list: Text | None = None, classes: Many[Text] | None = None,
    bands: Many[int] | None = None, size: int | Many[int] | None = None, normalized: bool | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads TIFF files with all their bands and bits, found and labelled as in `readers.file`.

    `bands` lists the bands to keep, in the order wanted, counting from 0.
    """

def tiles(
    file_root: Text, size: int | Many[int], mask_root: Text | None = None,
    stride: int | Many[int] | None = None, edges: Literal['shift', 'drop', 'clip'] = 'shift',
    position: Literal['grid', 'random'] = 'grid', windows_per_file: int | None = None,
    bands: Many[int] | None = None, normalized: bool | None = None, image_suffix: Text = '',
    mask_suffix: Text = '', color_map: Any = None, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads windows of `size` from a TIFF file or a folder of them, which may be too large for memory.

    Only the tiles or strips under a window are read. `bands` is as in `readers.tiff`. `mask_root` is a mask
    TIFF of the same size, or a folder of them, which are matched and take a `color_map` as in
    `readers.paired`.

    Windows lie on a grid, `stride` pixels apart: by default their own size. `edges` says what becomes of one
    that would stick out: `shift` moves it inwards, `drop` leaves it out, and `clip` makes it smaller. With
    the `position` `random` they lie anywhere inside the file, anew in each epoch. A file then gives
    `windows_per_file`, or else as many as its grid has.

    The field `file` is a window's file, `file_size` that file's height and width, and `window` the window's
    left, top, right and bottom in it. A `split` divides the files, and not the windows.
    """

def dataset(
    dataset: Any = None, keys: Text | Many[Text] | None = None, classes: Many[Text] | None = None,
    output_type: types.ColorFormat | str = types.ColorFormat.RGB, layout: types.Layout | str | None = None,
    size: int | Many[int] | None = None, normalized: bool | None = None, thread_safe: bool = False,
    fields: Any = None,
    box_format: Literal['xyxy', 'xywh', 'cxcywh', 'xyxyxyxy', 'cxcywhr', 'xywhr'] | None = None,
    normalized_boxes: bool | None = None, flip_pairs: Any = None, keep_gray: bool = False, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads a map-style torch data set, a Hugging Face data set, or a sequence.

    `fields` gives the kind of each part of an item, by its key or its position, as in `{image: image, seg:
    mask, caption: data}`. A part of a part has a name such as `1.boxes`. Items with torchvision's
    `tv_tensors` need no `fields`. Nor does an image, `(image, label)`, or a dict whose image and label `keys`
    names: by default `image` and `label`.

    Pillow images, paths and files' bytes are decoded to `output_type`. Arrays and tensors are taken as they
    are: an array with its channels last and a tensor with its channels first, unless `layout` says otherwise.
    Items are fetched one at a time, unless the data set is `thread_safe`.

    Boxes are `xyxy` in pixels, unless `box_format` or `normalized_boxes` says otherwise, and come out as they
    went in. The formats are those of `boxes`, rotated ones too.
    `flip_pairs` lists the keypoints that trade places in a mirror, as in `[[1, 2], [3, 4]]`.

    With no `dataset`, the pipeline is a transform to call, and the other arguments describe what it is given.
    With `keep_gray`, a call leaves grey Pillow images grey, as torchvision does.
    """

def video(
    sequence_length: int, file_root: Text = '',
    clips: Literal['all', 'random', 'even', 'spread', 'random_spread'] = 'all', num_clips: int = 1,
    step: int = 1, stride: int = 1, frame_rate: float | None = None,
    short_videos: Literal['skip', 'repeat', 'loop', 'raise'] | None = None,
    image_type: types.ColorFormat | str = types.ColorFormat.RGB, classes: Many[Text] | None = None,
    subset: Text | None = None, file_list: Text | None = None, file_list_frame_num: bool = False,
    manifest: Text | None = None, file_column: Text | None = None, label_column: Text | None = None,
    range_columns: Many[Text] | None = None, shards: Text | Many[Text] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads clips of `sequence_length` frames from videos, which may differ in size and in rate.

    `file_root` is a folder of class folders, a flat folder, one video, or a list. A `file_list` has lines of
    `name label [start [end]]`, in seconds, or in frames with `file_list_frame_num`. A `manifest` is a table
    with a header, as for `readers.manifest`: `file_column`, `label_column` and the two `range_columns` name
    its columns. `shards` are WebDataset tar files, and `label_column` is then the part or key of the label.
    `classes` and `subset` are as in `readers.file`.

    `clips` says which a video gives. `all` gives one at every `step` frames, where 0 is the clip's length.
    The others give `num_clips`: at `random` places, or at `even` places from the start to the end, of which a
    single one is the centre. `spread` takes a frame from each of `sequence_length` equal parts of the video,
    and `random_spread` takes it from a random place in its part.

    A clip has every `stride`-th frame. With `frame_rate`, steps and strides count frames at that rate,
    whatever the video's own. `short_videos` says what becomes of a video that is too short for a clip: `skip`
    it, `repeat` its last frame, `loop` it, or `raise` an error. The default is `skip` for `all`, and else
    `repeat`. `image_type` chooses the channels.
    """

def video_resize(
    sequence_length: int, resize_width: int = 0, resize_height: int = 0, file_root: Text = '', step: int = 3,
    stride: int = 3, image_type: types.ColorFormat | str = types.ColorFormat.RGB,
    file_list: Text | None = None, file_list_frame_num: bool = False, resize_shorter: int = 0,
    resize_longer: int = 0, max_size: Many[int] = (),
    scaling_mode: types.ScalingMode | str = types.ScalingMode.DEFAULT,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads all clips of some videos, and resizes them. It is rocAL's `readers.video` and `resize` in one.

    The arguments are those of these two ops, with other defaults for `step` and `stride`.
    """

def sequence_reader(
    file_root: Text, sequence_length: int,
    clips: Literal['all', 'random', 'even', 'spread', 'random_spread'] = 'all', num_clips: int = 1,
    step: int = 3, stride: int = 1, short_videos: Literal['skip', 'repeat', 'loop', 'raise'] = 'raise',
    image_type: types.ColorFormat | str = types.ColorFormat.RGB, classes: Many[Text] | None = None,
    file_filters: Text | Many[Text] | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> DataNode:
    """Reads clips from folders of images. Each folder under `file_root` that holds some is a video.

    Its frames are in natural order, so `2.jpg` comes before `10.jpg`. With a layout such as
    `class/video/1.jpg`, the outer folders are the classes. `file_filters` are glob patterns for the frames'
    names, such as `img_*.jpg`. The other arguments are as in `readers.video`, except that a `step` of 0 is 1.
    """

def audio(
    file_root: Text = '', classes: Many[Text] | None = None, subset: Text | None = None,
    file_list: Text | None = None, manifest: Text | None = None, file_column: Text | None = None,
    label_column: Text | None = None, range_columns: Many[Text] | None = None,
    shards: Text | Many[Text] | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads recordings, or parts of them, with their transcripts as the field `text`.

    `file_root` is a folder of class folders, a flat folder, one recording, or a list. A `file_list` has lines
    of `name [label [start [end]]]`, in seconds. A `manifest` is a table with a header, or has a JSON object
    on each line: `file_column`, `label_column` and a table's two `range_columns` name its columns. `shards`
    are WebDataset tar files. A `label_column` of "" reads no labels, and then a folder may have any layout.
    `classes` and `subset` are as in `readers.file`.

    A transcript is a column or a part such as `text`, `txt` or `sentence`, or else a text file beside the
    recording: its own, or LibriSpeech's for its chapter.
    """

def mix(
    readers: Many[Any], classes: Many[Text] | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """Reads several data sets as one. Any readers that a decoder follows can be mixed.

    Each of `readers` is a mapping of an `op` and its arguments, as in `{op: readers.file, file_root: cats}`.
    If each has a `weight` too, that is its share of an epoch, to any scale, and the epoch is drawn with
    replacement. Otherwise every sample comes once.

    Classes are merged by name: the first reader's keep their labels and new ones follow, unless `classes`
    lists them all. The samples have the boxes, masks, keypoints and other fields that all the readers give.
    """
