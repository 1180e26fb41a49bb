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
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Images in class folders, in a flat folder, or named in `file_list` with their labels.

    Class folders are labelled as torchvision's `ImageFolder` does, or in the order of `classes`.
    """

def array(
    images: Any, labels: Any = None, classes: Many[Text] | None = None,
    layout: types.Layout | str = types.Layout.NHWC, normalized: bool | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Images that are one array, in memory or memory-mapped. Either array may be the path of a .npy file.

    Floats from 0 to 1 are pixels; other floats count as normalised. `normalized` says which they are.
    """

def manifest(
    path: Text, file_root: Text | None = None, image_column: Text | None = None,
    label_column: Text | None = None, classes: Many[Text] | None = None, suffix: Text = '',
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Images named in a CSV or TSV file with a header. Labels are whole numbers or class names.

    Names are relative to `file_root`, or else to the file's own folder, and `suffix` is added to each.
    """

def webdataset(
    path: Text | Many[Text], ext: Any = None,
    missing_components_behavior: types.MissingComponents | str = types.MissingComponents.ERROR,
    label_key: Text | None = None, classes: Many[Text] | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> DataNode:
    """WebDataset tars. `ext` lists the parts to read; by default a sample's one image and its label.

    The label is in `.cls`, under a key such as `label` in `.json`, or the class folder. Where several could
    be meant, `label_key` names the part or the key; "" reads no labels.
    """

def tfrecord(
    path: Text | Many[Text], user_feature_key_map: Any = None, reader_type: int = 0,
    label_index: int | None = None, classes: Many[Text] | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> dict[str, DataNode]:
    """TFRecord files of images with a label each, or with boxes if `reader_type` is 1.

    `user_feature_key_map` gives the file's own name for a feature, as in `{image/encoded: jpeg}`. Where a
    record has several labels, `label_index` chooses one.
    """

def mxnet(
    path: Text | Many[Text], label_index: int | None = None, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> DataNode:
    """MXNet RecordIO files. Where a record has several labels, `label_index` chooses one."""

def caffe(
    path: Text | Many[Text], bbox: bool = False, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """A Caffe LMDB of `Datum` records, or with `bbox` of `AnnotatedDatum` records."""

def caffe2(
    path: Text | Many[Text], bbox: bool = False, classes: Many[Text] | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """A Caffe2 LMDB of images with a label each, or with `bbox` with boxes."""

def parquet(
    path: Text | Many[Text], image_column: Text | None = None, label_column: Text | None = None,
    classes: Many[Text] | None = None, subset: Text | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key',
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Parquet files with a column of encoded images, as on the Hugging Face Hub."""

def coco(
    annotations_file: Text = '', file_root: Text = '', masks: bool = False, polygon_masks: bool = False,
    pixelwise_masks: bool = False, keypoints: bool = False, avoid_class_remapping: bool = False,
    skip_empty: bool = False, ltrb: bool = True, ratio: bool = False, classes: Many[Text] | None = None,
    flip_pairs: Any = 'named', *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode, DataNode]:
    """The images in `file_root` that a COCO file lists, with their boxes, and masks or keypoints if asked.

    Labels count the categories from 1, unless `avoid_class_remapping` keeps their ids. `skip_empty` leaves
    out images with no objects. `polygon_masks` and `pixelwise_masks` are rocAL's other names for `masks`.
    Boxes are handed out as x, y, width, height if `ltrb` is off, and in fractions if `ratio` is on.
    `flip_pairs` lists the keypoints that trade places in a mirror, if they are not `named` as left and right.
    """

def voc(
    file_root: Text, task: Literal['detection', 'segmentation', 'instances'] = 'detection',
    image_set: Text | None = None, classes: Many[Text] | None = None, one_based: bool = True,
    color_map: Any = None, subset: Text | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key',
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, ...]:
    """A Pascal VOC folder: boxes, class masks, or boxes with a mask for each, as `task` says.

    `image_set` is a name such as `train`, or a text file of stems. VOC counts pixels from 1; turn
    `one_based` off for a tool that counts from 0. `color_map` is as in `readers.paired`.
    """

def yolo(
    file_root: Text, label_root: Text | None = None, dataset_file: Text | None = None,
    classes: Many[Text] | None = None, masks: bool = False, flip_pairs: Any = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode, DataNode]:
    """Images with a YOLO text file each, by default in `labels` where their own path has `images`.

    `dataset_file` is the data.yaml that names the classes and keypoints. `masks` draws polygon lines.
    `flip_pairs` lists the keypoints that trade places in a mirror, in place of the file's `flip_idx`.
    """

def paired(
    file_root: Text, mask_root: Text | None = None, paired_roots: Text | Many[Text] = (),
    image_suffix: Text = '', mask_suffix: Text = '', paired_suffixes: Text | Many[Text] = (),
    classes: Many[Text] | None = None, color_map: Any = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Images with masks, and with further images such as depth, in folders that match stem for stem.

    A suffix is the end of a stem that only one kind of file has, as in `7_mask.png`. For masks in
    colour, `color_map` lists each class's red, green and blue, or is a text file of those and the names.
    """

def cifar10(
    file_root: Text, train: bool = True, filename_prefix: Text | None = None, coarse: bool = False,
    output_layout: types.Layout | str = types.Layout.NCHW, classes: Many[Text] | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> DataNode:
    """CIFAR-10 or CIFAR-100, from the binary or the Python batches. No pickled code runs.

    It reads the training or the test batches, or the files that start with `filename_prefix`.
    `coarse` gives CIFAR-100's 20 superclasses.
    """

def numpy(
    file_root: Text = '', files: Many[Text] = (), file_list: Text | None = None,
    classes: Many[Text] | None = None, output_layout: types.Layout | str | None = None,
    size: int | Many[int] | None = None, normalized: bool | None = None, subset: Text | None = None, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> DataNode:
    """One .npy file for each image, found and labelled as in `readers.file`, or named in `files`.

    `output_layout` is the order of the axes in the files, which the images keep.
    """

def tiff(
    file_root: Text = '', file_list: Text | None = None, classes: Many[Text] | None = None,
    bands: Many[int] | None = None, size: int | Many[int] | None = None, normalized: bool | None = None,
    subset: Text | None = None, *, random_shuffle: bool = False, shard: bool | None = None,
    shard_id: int | None = None, num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """TIFF files with all their bands and bits, found and labelled as in `readers.file`.

    `bands` picks some, in its order, counting from 0.
    """

def dataset(
    dataset: Any, keys: Text | Many[Text] | None = None, classes: Many[Text] | None = None,
    output_type: types.ColorFormat | str = types.ColorFormat.RGB, layout: types.Layout | str | None = None,
    size: int | Many[int] | None = None, normalized: bool | None = None, thread_safe: bool = False, *,
    random_shuffle: bool = False, shard: bool | None = None, shard_id: int | None = None,
    num_shards: int | None = None, stick_to_shard: bool = True,
    last_batch_policy: types.LastBatchPolicy | str | None = None, repeats: int = 1, weights: Any = None,
    indices: Any = None, split: Literal['train', 'val'] | None = None, val_fraction: float = 0.1,
    split_by: Literal['key', 'position'] = 'key', name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """A map-style torch data set or a sequence. An item is an image, `(image, label)`, or a dict of `keys`.

    By default those are `image` and `label`.
    Pillow images, paths and files' bytes are decoded to `output_type`. Arrays and tensors are taken as they
    are. Items are fetched one at a time, unless the data set is `thread_safe`.
    """
