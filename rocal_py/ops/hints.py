"""Ends the error for an unknown op or argument with our spelling of it, also if it is another library's."""

import difflib
import re
from collections.abc import Collection, Mapping

from rocal_py.errors import GraphError, suggest

_SPELLINGS = {
    "HorizontalFlip hflip mirror": "`flip` with `horizontal: 1, p: 0.5`",
    "VerticalFlip vflip": "`flip` with `vertical: 1, p: 0.5`",
    "RandomResizedCrop": "`random_resized_crop` with `size`, `random_area` and `random_aspect_ratio`",
    "RandomCrop": "`crop` with a `size` and `position: random`",
    "SmallestMaxSize": "`resize` with `resize_shorter`",
    "LongestMaxSize": "`resize` with `resize_longer`",
    "PadIfNeeded": "`pad` with `size` or `multiple_of`",
    "ShiftScaleRotate": "`affine` with `translate_x`, `translate_y`, `scale` and `angle`",
    "Rotation Rotate": "`affine` with `angle`",
    "ElasticTransform": "`elastic`",
    "IoUCrop": "`ssd_random_crop`",
    "SanitizeBoundingBoxes": "`filter_boxes`",
    "Erasing Cutout": "`random_erase`",
    "RandomBrightnessContrast": "`brightness` with `brightness` and `brightness_shift`",
    "Gamma": "`gamma_correction`",
    "ToGray Grayscale rgb_to_grayscale": "`grayscale`",
    "ChannelPermutation": "`channel_shuffle`",
    "InvertImg": "`invert`",
    "AdjustSharpness": "`sharpness`",
    "GaussNoise": "`gaussian_noise`",
    "SaltAndPepper": "`snp_noise`",
    "ImageCompression JPEG": "`jpeg_compression`",
    "ToTensor ToDtype ConvertImageDtype ToFloat": (
        "`divide` with `value: 255, output_layout: nchw`; before `normalize` it is not needed"
    ),
    "ToTensorV2 PILToTensor ToImage": "`output_layout: nchw` on the last op; `normalize` sets that itself",
    "Normalize": "`normalize` with `stats: imagenet`, or with a `mean` and `stddev` in 0–255 units",
    "Compose Sequential": "one op after another",
    "RandomApply": "`p` on an op, or `one_of` with one option and a `p`",
    "RandomChoice OneOf": "`one_of`",
    "SomeOf RandomOrder": "`some_of`",
    "Lambda": "`python_function`",
    "NoOp Identity": "`nop`",
    "ImageFolder": "`readers.file`, and then `decoders.image`",
    "CocoDetection": "`readers.coco`, and then `decoders.image`",
    "decode decode_image decode_jpeg read_image": "`decoders.image`",
    "MelSpectrogram melspectrogram fbank": "`log_mel` with a `preset`",
    "AmplitudeToDB power_to_db": "`to_decibels`",
    "FrequencyMasking TimeMasking": "`spec_augment`",
    "SpeedPerturbation": "`speed`",
    "AddBackgroundNoise AddGaussianSNR": "`add_noise` with `snr_db`",
    "ApplyImpulseResponse": "`reverb`",
    "cast": "`output_dtype` on an op, such as `copy`",
    "coin_flip": "`fn.random.coin_flip`, or `p` on an op",
}
"""Our way to write what torchvision, Albumentations, DALI or rocAL has under any of these names.

A name also stands for itself with "Random" before it, and in snake case.
"""

_ARGUMENTS = {
    "scale": "random_area crop_area_factor",
    "ratio": "random_aspect_ratio crop_aspect_ratio",
    "height width output_size": "size",
    "resize_x": "resize_width",
    "resize_y": "resize_height",
    "degrees limit rotate rotate_limit": "angle",
    "translate translate_percent shift_limit": "translate_x",
    "shear": "shear_x",
    "scale_limit": "scale",
    "interpolation interp_type resample": "interpolation_type",
    "fill value cval padding_value fill_mask mask_value": "fill_value",
    "border_mode padding_mode mode": "border",
    "pad_if_needed": "pad",
    "std sigma std_range": "stddev",
    "blur_limit ksize": "kernel_size",
    "sigma_limit": "sigma",
    "num_holes_range max_holes": "holes",
    "hole_height_range max_height": "heights",
    "hole_width_range max_width": "widths",
    "r_shift_limit": "red",
    "g_shift_limit": "green",
    "b_shift_limit": "blue",
    "hue_shift_limit": "hue",
    "sat_shift_limit": "saturation",
    "val_shift_limit": "value",
    "gamma_limit": "gamma",
    "quality_range": "quality",
    "num_bits": "bits",
    "tile_grid_size": "grid",
    "sharpness_factor": "factor",
    "num_output_channels": "channels",
    "prob probability always_apply": "p",
    "dtype": "output_dtype",
    "layout": "output_layout",
    "shuffle": "random_shuffle",
    "root": "file_root path",
    "n_fft": "nfft",
    "n_mels num_mel_bins": "nfilter",
    "win_length": "window_length",
    "hop_length": "window_step",
    "f_min fmin": "freq_low",
    "f_max fmax": "freq_high",
    "mono": "downmix",
    "annFile": "annotations_file",
}
"""The arguments of ours that each of the other libraries' may stand for. The first that an op has applies."""

_SETTING = "to `Pipeline` or `rp.load`"
_LOADER_ARGUMENTS = {
    "batch_size": f"give `batch_size={{!r}}` {_SETTING}",
    "shuffle": "give `random_shuffle={!r}` to the reader",
    "num_workers": f"give `num_threads={{!r}}` {_SETTING}",
    "drop_last": f'to drop a short last batch, give `last_batch_policy="drop"` {_SETTING}',
    "prefetch_factor": f"give `prefetch_queue_depth={{!r}}` {_SETTING}",
    "generator": f"give a `seed` {_SETTING}",
    "worker_init_fn": f"a `seed`, given {_SETTING}, decides every draw",
    "collate_fn": "`set_outputs` says what a batch holds, and `as_dict=True` makes it a dict",
    "persistent_workers": "leave it out, since workers always persist",
}
"""What to write in place of each argument of torch's `DataLoader`. The braces stand for its value."""

_CLASS = r"`([A-Z][A-Za-z]*[a-z][A-Za-z0-9]*)`"
_CONVERT = "`rp.convert` turns a whole Albumentations or torchvision `Compose` into a pipeline"


def op_hint(name: str, known: Mapping[str, str]) -> str:
    """Returns the end of the error for an unknown op. It never lists all ops.

    Args:
        name: What the user wrote.
        known: Each op's docstring, by name. One that cites a class in backticks is the op for that class.
    """
    word = name.rpartition(".")[2]  # as in `A.HorizontalFlip`
    is_class = word[:1].isupper()
    ending = f". {_CONVERT}" * is_class
    table = {theirs: ours for names, ours in _SPELLINGS.items() for theirs in names.split()}
    cited = {
        theirs: f"`{op}`" for op, text in reversed([*known.items()]) for theirs in re.findall(_CLASS, text)
    }
    spellings = cited | {op.rpartition(".")[2]: f"`{op}`" for op in known} | table
    by_plain_name = {_plain(theirs): ours for theirs, ours in spellings.items()}
    if ours := by_plain_name.get(_plain(word)) or by_plain_name.get(_plain(word).removeprefix("random")):
        return f"; write {ours}{ending}"
    # A class is spelt as its library has it, so an op that only looks like it is another transform.
    if not is_class and (nearest := difflib.get_close_matches(name.lower(), known, n=1)):
        return f"; did you mean '{nearest[0]}'?"
    return f"; `rocal-py ops` lists the ops{ending}"


def _plain(name: str) -> str:
    """Returns a name without what libraries differ in: letter case and underscores."""
    return name.replace("_", "").lower()


def argument_hint(name: str, known: Collection[str]) -> str:
    """Returns the end of the error for an argument that is none of an op's `known` ones."""
    meant = (ours for theirs, names in _ARGUMENTS.items() if name in theirs.split() for ours in names.split())
    if ours := next((one for one in meant if one in known), None):
        return f"; here that is `{ours}`"
    return suggest(name, known)


def setting_hint(name: str, value: object, known: Collection[str]) -> str:
    """Returns the end of the error for an unknown setting: our form of a `DataLoader`'s, or a close name."""
    return f"; {_LOADER_ARGUMENTS[name].format(value)}" if name in _LOADER_ARGUMENTS else suggest(name, known)


def loader_argument_error(name: str, value: object) -> Exception:
    """Returns the error for an argument that `Pipeline.loader` does not take."""
    if name not in _LOADER_ARGUMENTS:
        own = "sampler", "batch_sampler", "pin_memory", "as_dict"
        return TypeError(f"loader() takes no `{name}`{suggest(name, own)}")
    return GraphError(f"loader() takes no `{name}`; {_LOADER_ARGUMENTS[name].format(value)}")
