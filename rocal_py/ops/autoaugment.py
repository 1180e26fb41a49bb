"""Policies: each sample picks its own changes of geometry and colour. Boxes and masks follow them."""

import functools
import re
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from rocal_py.arguments import Fill, NonNegative, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.autoaugment import magnitudes as scales
from rocal_py.lowering.autoaugment.subpolicies import SUBPOLICIES
from rocal_py.lowering.autoaugment.transforms import Transform, apply_transforms
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.types import Interpolation

MAX_OPS = 32
Bins = Annotated[int, Within(2)]

_TIMM_DEFAULTS = {"m": 10, "n": 2, "p": 0.5, "mstd": 0, "mmax": 10, "inc": 0}
_TIMM_PART = re.compile(r"(m|n|mmax|inc)(\d+)|(p|mstd)(\d+\.?\d*)")


@op(needs_rgb=True)
def rand_augment(
    image: Image,
    *,
    random: Stream,
    policy: str = "torchvision",
    num_ops: Annotated[int, Within(0, MAX_OPS)] | None = None,
    magnitude: NonNegative | None = None,
    num_magnitude_bins: Bins | None = None,
    interpolation_type: Interpolation | None = None,
    fill_value: Fill | None = None,
) -> Image:
    """RandAugment: `num_ops` changes in turn (2 by default), each picked at random, at one magnitude.

    With the policy `torchvision` they are its 14, at `magnitude` 9 of 31 bins by default; warps take the
    nearest pixel and fill with 0.

    A policy such as `rand-m9-mstd0.5-inc1` picks from timm's 15, and reads as in timm: `m` is the magnitude
    out of 10, `n` the number of changes, `p` the chance that each applies, `mstd` the noise on the magnitude
    (over 100: uniform up to it), `mmax` its cap, and `inc1` makes every change grow with it. Warps are cubic
    and fill with 128. `magnitude` and `num_ops` may stand in for `m` and `n`, as for a schedule.
    """
    if policy.lower() != "torchvision":
        if num_magnitude_bins is not None:
            raise GraphError("timm's magnitudes are out of 10; `num_magnitude_bins` is for torchvision's")
        settings = _timm_settings(policy, m=magnitude, n=num_ops)
        interpolation = Interpolation.CUBIC if interpolation_type is None else interpolation_type
        return _timm(image, random, settings, interpolation, fill_value or Fill((128.0,)))
    top, magnitude = (num_magnitude_bins or 31) - 1, 9 if magnitude is None else magnitude
    if np.any(magnitude > top):
        raise GraphError(f"with {top + 1} bins `magnitude` is at most {top}, not {np.max(magnitude):g}")
    interpolation = Interpolation.NEAREST if interpolation_type is None else interpolation_type
    for turn in range(2 if num_ops is None else num_ops):
        which, coin = random.child(turn).uniforms(2).T
        picks = scales.TORCHVISION.pick(which)
        amounts = scales.TORCHVISION.amounts(image, picks, magnitude / top, coin)
        image = apply_transforms(image, picks, amounts, interpolation, fill_value or BLACK)
    return image


def _timm_settings(policy: str, **arguments: Any) -> dict[str, Any]:
    first, *parts = policy.lower().split("-")
    matches = [match for part in parts if (match := _TIMM_PART.fullmatch(part))]
    if first != "rand" or len(matches) < len(parts):
        raise GraphError(
            f"`policy` is 'torchvision', or like 'rand-m9-mstd0.5-inc1' with any of "
            f"{', '.join(_TIMM_DEFAULTS)}; not {policy!r}"
        )
    written = {match[1] or match[3]: float(match[2] or match[4]) for match in matches}
    given = {key: value for key, value in arguments.items() if value is not None}
    for key in given.keys() & written.keys():
        raise GraphError(f"`{'magnitude' if key == 'm' else 'num_ops'}` and the `{key}` of {policy!r} clash")
    settings = _TIMM_DEFAULTS | written | given
    if settings["n"] > MAX_OPS or settings["p"] > 1:
        raise GraphError(f"in {policy!r}, `n` is at most {MAX_OPS} and `p` at most 1")
    return settings


def _timm(
    image: Image, random: Stream, settings: dict[str, Any], interpolation: Interpolation, fill: Fill
) -> Image:
    options = scales.TIMM_INCREASING if settings["inc"] else scales.TIMM
    middle, deviation = settings["m"], settings["mstd"]
    for turn in range(int(settings["n"])):
        which, coin, chance, noise = random.child(turn).uniforms(4).T
        picks = np.where(chance < settings["p"], options.pick(which), Transform.IDENTITY)
        magnitude = middle * noise if deviation > 100 else middle + deviation * ndtri(noise)
        amounts = options.amounts(image, picks, np.clip(magnitude, 0, settings["mmax"] or 10) / 10, coin)
        image = apply_transforms(image, picks, amounts, interpolation, fill)
    return image


@op(needs_rgb=True)
def trivial_augment_wide(
    image: Image,
    *,
    random: Stream,
    num_magnitude_bins: Bins = 31,
    interpolation_type: Interpolation = Interpolation.NEAREST,
    fill_value: Fill = BLACK,
) -> Image:
    """torchvision's `TrivialAugmentWide`: one of 14 changes, at a random magnitude from a wide range."""
    which, coin, strength = random.uniforms(3).T
    picks, level = (
        scales.WIDE.pick(which),
        np.floor(strength * num_magnitude_bins) / (num_magnitude_bins - 1),
    )
    amounts = scales.WIDE.amounts(image, picks, level, coin)
    return apply_transforms(image, picks, amounts, interpolation_type, fill_value)


@op(needs_rgb=True)
def auto_augment(
    image: Image,
    *,
    random: Stream,
    policy: Literal["imagenet", "cifar10", "svhn"] = "imagenet",
    interpolation_type: Interpolation = Interpolation.NEAREST,
    fill_value: Fill = BLACK,
) -> Image:
    """torchvision's `AutoAugment`: one of the 25 pairs of changes that were found best for a data set."""
    table = subpolicies(policy)
    chosen = table[(random.uniform() * len(table)).astype(np.intp)]
    for turn, (options, chances, magnitudes) in enumerate(chosen.transpose(1, 2, 0)):
        chance, coin = random.child(turn).uniforms(2).T
        picks = np.where(chance < chances, options, Transform.IDENTITY).astype(np.intp)
        amounts = scales.TORCHVISION.amounts(image, picks, magnitudes / 9, coin)
        image = apply_transforms(image, picks, amounts, interpolation_type, fill_value)
    return image


@functools.cache
def subpolicies(policy: str) -> NDArray[np.float64]:
    """For each pair and each of its two steps: the option, its probability and its magnitude."""
    steps = [[*step.split(), "0"][:3] for step in re.split("[,;]", SUBPOLICIES[policy])]
    rows = [(Transform[name.upper()], float(chance), int(magnitude)) for name, chance, magnitude in steps]
    return np.array(rows).reshape(-1, 2, 3)
