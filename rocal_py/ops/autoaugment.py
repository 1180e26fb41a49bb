"""Automatic augmentation policies: each sample picks its own random transforms of geometry and colour.

Boxes and masks follow the transforms. `interpolation_type` and `fill_value` are for those that move pixels:
shears, shifts and rotations.
"""

from typing import Annotated, Literal

import numpy as np
from scipy.special import gammaincinv

from rocal_py.arguments import Fill, Float, Int, NonNegative, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.autoaugment import magnitudes
from rocal_py.lowering.autoaugment.policies import (
    MAX_OPS,
    apply_timm_policy,
    parse_timm_policy,
    subpolicy_table,
)
from rocal_py.lowering.autoaugment.transforms import Transform, apply_transforms
from rocal_py.lowering.color import rounded_to, unrounded
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import stack
from rocal_py.primitives import pointwise
from rocal_py.types import Interpolation

Bins = Annotated[int, Within(2)]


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
    """RandAugment: applies `num_ops` random transforms in turn (2 by default), all at one `magnitude`.

    The policy `torchvision` picks from torchvision's 14 transforms. `magnitude` counts from 0 on a scale of
    `num_magnitude_bins` levels, and is by default 9 of 31; one beyond the scale is an error. By default,
    warps take the nearest pixel and fill with 0.

    A policy such as `rand-m9-mstd0.5-inc1` picks from timm's 15 transforms, and reads as in timm: `m` is the
    magnitude out of 10, `n` the number of transforms, `p` the chance that each applies, `mstd` the noise on
    the magnitude (over 100: uniform up to it), `mmax` its cap, and `inc1` makes every transform grow with it.
    By default, warps are cubic and fill with 128. `magnitude` and `num_ops` may replace `m` and `n`, as for a
    schedule, but giving both forms is an error.
    """
    if policy.lower() != "torchvision":
        if num_magnitude_bins is not None:
            raise GraphError("timm's magnitudes are out of 10; `num_magnitude_bins` is for torchvision's")
        settings = parse_timm_policy(policy, m=magnitude, n=num_ops)
        interpolation = Interpolation.CUBIC if interpolation_type is None else interpolation_type
        return apply_timm_policy(image, random, settings, interpolation, fill_value or Fill((128.0,)))
    last_bin = (num_magnitude_bins or 31) - 1
    magnitude = 9 if magnitude is None else magnitude
    if np.any(magnitude > last_bin):
        raise GraphError(
            f"with {last_bin + 1} bins `magnitude` is at most {last_bin}, not {np.max(magnitude):g}"
        )
    interpolation = Interpolation.NEAREST if interpolation_type is None else interpolation_type
    for number in range(2 if num_ops is None else num_ops):
        which, coin = random.child(number).uniforms(2).T
        picks = magnitudes.TORCHVISION.pick(which)
        amounts = magnitudes.TORCHVISION.amounts(image, picks, magnitude / last_bin, coin)
        image = apply_transforms(image, picks, amounts, interpolation, fill_value or BLACK)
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
    """Applies one of 14 transforms at a random magnitude, as torchvision's `TrivialAugmentWide`.

    The magnitude is one of `num_magnitude_bins` evenly spaced levels, over a wider range than `rand_augment`
    has.
    """
    which, coin, strength = random.uniforms(3).T
    picks = magnitudes.WIDE.pick(which)
    level = np.floor(strength * num_magnitude_bins) / (num_magnitude_bins - 1)
    amounts = magnitudes.WIDE.amounts(image, picks, level, coin)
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
    """Applies a random one of 25 learned pairs of transforms, as torchvision's `AutoAugment`.

    `policy` names the data set that the pairs were found best for. Each transform of a pair has its own
    probability and magnitude.
    """
    table = subpolicy_table(policy)
    chosen = table[(random.uniform() * len(table)).astype(np.intp)]
    for number, (transforms, chances, levels) in enumerate(chosen.transpose(1, 2, 0)):
        chance, coin = random.child(number).uniforms(2).T
        picks = np.where(chance < chances, transforms, Transform.IDENTITY).astype(np.intp)
        amounts = magnitudes.TORCHVISION.amounts(image, picks, levels / 9, coin)
        image = apply_transforms(image, picks, amounts, interpolation_type, fill_value)
    return image


@op(needs_rgb=True)
def aug_mix(
    image: Image,
    *,
    random: Stream,
    severity: Annotated[Int, Within(1, 10)] = 3,
    mixture_width: Annotated[int, Within(1, MAX_OPS)] = 3,
    chain_depth: Annotated[int, Within(1, MAX_OPS)] | None = None,
    alpha: Annotated[Float, Within(0.05)] = 1.0,
    all_ops: bool = True,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Blends the image with several randomly transformed copies of it, as torchvision's `AugMix`.

    Each of the `mixture_width` copies gets `chain_depth` transforms, by default 1 to 3. Each transform's
    magnitude is one of the lowest `severity` of 10 levels. Without `all_ops`, none changes brightness,
    colour, contrast or sharpness. The image's share is drawn from Beta(`alpha`, `alpha`), and the copies
    split the rest by a Dirichlet draw.

    The copies are moved differently, so an image with boxes, masks or keypoints is an error.
    """
    if image.has_spatial_annotations:
        raise GraphError("it blends copies that are moved differently, so boxes and masks cannot follow it")
    space = magnitudes.AUGMIX[all_ops]
    own, rest, *parts = gammaincinv(alpha, random.child("shares").uniforms(mixture_width + 2).T)
    mixed, mixed_share = image, own / (own + rest)
    for number, part in enumerate(parts):
        chain = random.child(number)
        depth = chain_depth or 1 + np.floor(3 * chain.uniform())
        copy = image
        for link in range(chain_depth or 3):
            which, coin, strength = chain.child(link).uniforms(3).T
            picks = np.where(link < depth, space.pick(which), Transform.IDENTITY)
            amounts = space.amounts(image, picks, np.floor(strength * severity) / 9, coin)
            copy = apply_transforms(copy, picks, amounts, interpolation_type, fill_value)
        total = mixed_share + rest / (own + rest) * (part / sum(parts))
        params = stack(mixed_share / total)
        mixed = mixed.then(pointwise.blend, unrounded(image.format), params=params, other=copy.steps)
        mixed_share = total
    return rounded_to(mixed, image.format)
