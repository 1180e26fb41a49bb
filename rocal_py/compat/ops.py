"""Where rocAL's ops differ from ours: arguments with no effect here, other return values, and absent ops."""

from rocal_py.errors import GraphError
from rocal_py.ops import declare
from rocal_py.ops.declare import Op

_SHARD_PADDING = ("pad_last_batch", "shard_size")  # here `last_batch_policy` alone evens out the shards
_DECODER = ("decoder_type", "decode_size_policy", *_SHARD_PADDING)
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
    "external_source": ("max_width", "max_height"),
    "decoders.image": _DECODER,
    "decoders.image_random_crop": _CROPPING_DECODER,
    "decoders.image_raw": _SHARD_PADDING,
    "decoders.image_slice": _CROPPING_DECODER,
    "blur": ("sigma",),
    "box_encoder": ("scale",),
    "box_iou_matcher": ("criteria",),
    "center_crop": ("crop_d",),
    "crop": ("crop_pos_z", "crop_d"),
    "crop_mirror_normalize": ("crop_pos_z", "crop_d"),
    "hue": ("seed",),
    "jitter": ("fill_value",),
    "random_bbox_crop": ("bbox_layout", "ltrb", "seed", "shape_layout", "input_shape", "total_num_attempts"),
    "resize_crop": _RESIZE,
    "resize_crop_mirror": _RESIZE,
    "snp_noise": ("seed",),
    "ssd_random_crop": (
        *("crop_area_factor", "crop_aspect_ratio", "crop_pos_x", "crop_pos_y"),
        *("all_boxes_above_threshold", "allow_no_crop", "ltrb"),
    ),
}
"""By op: rocAL's arguments that are accepted with a warning. Every op also accepts `device`."""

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

_AUDIO = {
    *("audio", "preemphasis_filter", "spectrogram", "mel_filter_bank", "to_decibels", "resample"),
    *("nonsilent_region", "slice", "tensor_add_tensor_float", "tensor_mul_scalar_float"),
}


def find_op(name: str, others: tuple[str, ...] = ()) -> Op:
    """As `declare.find_op`, but says so if the name is one of rocAL's ops that rocal_py lacks."""
    try:
        return declare.find_op(name, others)
    except GraphError:
        if name.rpartition(".")[2] not in _AUDIO:
            raise
    raise GraphError(f"'{name}' is not in rocal_py, which handles images and videos but no audio")
