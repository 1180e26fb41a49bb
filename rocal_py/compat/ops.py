"""Where rocAL's ops differ from ours: arguments with no effect here, and other names and return values."""

from rocal_py.ops import declare
from rocal_py.ops.declare import Op

_SHARD_PADDING = ("pad_last_batch", "shard_size")  # here `last_batch_policy` alone evens out the shards
_DECODER = ("decoder_type", "decode_size_policy", "index_path", *_SHARD_PADDING)
_CROPPING_DECODER = (*_DECODER, "max_decoded_width", "max_decoded_height")
_RESIZE = ("max_size", "resize_longer", "resize_shorter", "scaling_mode")
_VIDEO = (
    *(
        "decoder_mode",
        "decoder_type",
        "enable_frame_num",
        "enable_timestamps",
        "normalized",
        "skip_vfr_check",
    ),
    *("file_list_include_preceding_frame", "pad_last_batch_repeated", *_SHARD_PADDING),
)
_PLAIN_READERS = (
    "array",
    "caffe",
    "caffe2",
    "cifar10",
    "file",
    "manifest",
    "mxnet",
    "paired",
    "parquet",
    "voc",
    "yolo",
)

IGNORED_ARGUMENTS: dict[str, tuple[str, ...]] = {
    **{f"readers.{name}": _SHARD_PADDING for name in _PLAIN_READERS},
    "readers.coco": (
        *_SHARD_PADDING,
        *("is_box_encoder", "is_box_iou_matcher"),
        *("is_foreground", "value", "is_threshold"),
    ),
    "readers.numpy": (*_SHARD_PADDING, "seed"),
    "readers.tfrecord": (*_SHARD_PADDING, "features"),
    "readers.webdataset": (*_SHARD_PADDING, "index_paths"),
    **{f"readers.{name}": _VIDEO for name in ("video", "video_resize", "sequence_reader")},
    "external_source": ("max_width", "max_height", "pad_last_batch_repeated", *_SHARD_PADDING),
    "decoders.image": _DECODER,
    "decoders.image_random_crop": _CROPPING_DECODER,
    "decoders.image_raw": _SHARD_PADDING,
    "decoders.image_slice": _CROPPING_DECODER,
    "decoders.audio": (
        *("decode_size_policy", "max_decoded_samples", "max_decoded_channels", "quality", "dtype", "seed"),
        *("bytes_per_sample_hint", "pad_last_batch_repeated", *_SHARD_PADDING),
    ),
    "nonsilent_region": ("reset_interval",),
    "resample": ("resample_hint", "quality"),
    "blur": ("sigma",),
    "box_encoder": ("scale",),
    "box_iou_matcher": ("criteria",),
    "center_crop": ("crop_d",),
    "crop": ("crop_pos_z", "crop_d"),
    "crop_mirror_normalize": ("crop_pos_z", "crop_d"),
    "hue": ("seed",),
    "jitter": ("fill_value",),
    "random_bbox_crop": ("bbox_layout", "ltrb", "seed", "shape_layout", "input_shape", "total_num_attempts"),
    "random_crop": ("all_boxes_above_threshold", "allow_no_crop", "ltrb"),
    "resize_crop": _RESIZE,
    "resize_crop_mirror": _RESIZE,
    "snp_noise": ("seed",),
    "ssd_random_crop": (
        *("crop_area_factor", "crop_aspect_ratio", "crop_pos_x", "crop_pos_y"),
        *("all_boxes_above_threshold", "allow_no_crop", "ltrb"),
    ),
}
"""By op: rocAL's arguments that are accepted with a warning. Every op also accepts `device`."""
IGNORED_FOR_AUDIO = (
    "output_dtype",
    "output_datatype",
    "rocal_tensor_output_type",
    "bytes_per_sample_hint",
    "seed",
)
"""What every op on audio accepts so. They work in float32, and the setting `output_dtype` converts a batch."""

DECODER_SOURCE_ARGUMENTS = (
    "file_root",
    "file_list_path",
    "path",
    "annotations_file",
    "index_path",
    "user_feature_key_map",
)
"""What rocAL's decoders take to find the data set, for every reader alike. Empty ones mean nothing."""

_SHARDS = ("stick_to_shard", "pad_last_batch")
POSITIONAL_ORDER = {
    "readers.caffe": ("path", "bbox", *_SHARDS),
    "readers.caffe2": ("path", "bbox", *_SHARDS),
    "readers.coco": (
        *("annotations_file", "ltrb", "masks", "ratio", "avoid_class_remapping", "pixelwise_masks"),
        *("is_box_encoder", "is_box_iou_matcher", "aspect_ratio_grouping", *_SHARDS),
    ),
    "readers.file": ("file_root", "file_filters", "file_list", *_SHARDS),
    "readers.mxnet": ("path", *_SHARDS),
    "readers.tfrecord": ("path", "user_feature_key_map", "features", "reader_type", *_SHARDS),
    "readers.webdataset": ("path", "index_paths", "ext", "missing_components_behavior"),
}
"""By reader: the order of its arguments in rocAL, where that is not ours."""

NODE_ARGUMENTS = {"resample": ("resample_rate",), "slice": ("anchor", "shape")}
"""By op: the arguments that Python may give as nodes, in the order of the inputs that they then become."""

CLAMPS_TO_BYTES = {"crop_mirror_normalize", "resize_mirror_normalize"}
"""The ops whose normalised values Python may ask for as uint8, and then gets rounded and clamped."""

SIDE_OUTPUTS = {
    "one_hot": ("labels",),
    "box_encoder": ("encoded_boxes", "encoded_labels"),
    "box_iou_matcher": ("matches",),
}
"""By op: names for its results, which rocAL gives beside a batch's outputs. Python may omit its inputs."""

RESULT_KEYS = {
    "readers.tfrecord": {
        "files": "image/encoded",
        "labels": "image/class/label",
        "boxes": "image/object/bbox",
    },
}
"""The readers whose results Python gets in a dict, with the key of each result."""

_AFTER_ROOT = "image_type", "num_shards", "random_shuffle", "step", "stride"
VIDEO_POSITIONALS = {
    "readers.video": ("sequence_length", "file_list_frame_num", "file_root", *_AFTER_ROOT),
    "readers.video_resize": (
        *("sequence_length", "resize_width", "resize_height", "file_list_frame_num", "file_root"),
        *_AFTER_ROOT,
    ),
    "readers.sequence_reader": ("file_root", "sequence_length", *_AFTER_ROOT),
}
"""The order in which rocAL's readers of clips take their arguments."""

RETURN_FIRST = {
    *("readers.cifar10", "readers.mxnet", "readers.numpy", "readers.webdataset"),
    *("readers.video", "readers.sequence_reader"),
}
"""The readers that give Python their first result alone."""

_ALIASES = {"tensor_add_tensor_float": "add", "tensor_mul_scalar_float": "multiply"}


def find_op(name: str, others: tuple[str, ...] = ()) -> Op:
    """As `declare.find_op`, but also knows rocAL's names for arithmetic."""
    return declare.find_op(_ALIASES.get(name, name), others)
