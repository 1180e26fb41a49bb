"""The policies that are written as text: timm's RandAugment strings, and AutoAugment's sub-policies."""

import functools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.lowering.autoaugment import magnitudes
from rocal_py.lowering.autoaugment.subpolicies import SUBPOLICIES
from rocal_py.lowering.autoaugment.transforms import Transform, apply_transforms
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.types import Interpolation

MAX_OPS = 32
"""The most transforms that RandAugment applies to one image."""

_TIMM_DEFAULTS = {"m": 10, "n": 2, "p": 0.5, "mstd": 0, "mmax": 10, "inc": 0}
_TIMM_PART = re.compile(r"(m|n|mmax|inc)(\d+)|(p|mstd)(\d+\.?\d*)")


def parse_timm_policy(policy: str, **arguments: Any) -> dict[str, Any]:
    """Returns the settings of a policy such as `rand-m9-mstd0.5-inc1`, by timm's keys, with its defaults.

    Args:
        policy: The text.
        **arguments: Settings that the op's arguments give, by the same keys; None where they give none.

    Raises:
        GraphError: The text is no such policy, a setting is given twice, or `n` or `p` is too large.
    """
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


def apply_timm_policy(
    image: Image, random: Stream, settings: dict[str, Any], interpolation: Interpolation, fill: Fill
) -> Image:
    """Applies timm's RandAugment, with the settings that `parse_timm_policy` returned."""
    scales = magnitudes.TIMM_INCREASING if settings["inc"] else magnitudes.TIMM
    mean, deviation = settings["m"], settings["mstd"]
    for number in range(int(settings["n"])):
        which, coin, chance, noise = random.child(number).uniforms(4).T
        picks = np.where(chance < settings["p"], scales.pick(which), Transform.IDENTITY)
        magnitude = mean * noise if deviation > 100 else mean + deviation * ndtri(noise)
        amounts = scales.amounts(image, picks, np.clip(magnitude, 0, settings["mmax"] or 10) / 10, coin)
        image = apply_transforms(image, picks, amounts, interpolation, fill)
    return image


@functools.cache
def subpolicy_table(policy: str) -> NDArray[np.float64]:
    """Returns an AutoAugment policy as an array of (pairs, 2, 3).

    For both transforms of each pair, it holds the `Transform`, its probability and its magnitude.
    """
    # A transform that has no magnitude gets 0.
    entries = [[*entry.split(), "0"][:3] for entry in re.split("[,;]", SUBPOLICIES[policy])]
    rows = [(Transform[name.upper()], float(chance), int(magnitude)) for name, chance, magnitude in entries]
    return np.array(rows).reshape(-1, 2, 3)
