"""Evidence for the larger recipes: on pictures made for it, each of their steps leaves a trace to measure.

The ranges hold what torchvision or timm gives, and not what a recipe gives with the step left out.
"""

import dataclasses
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks.loaders.checks import grey_levels, require
from benchmarks.loaders.data import replicate
from benchmarks.loaders.work import CIFAR_MEAN, CIFAR_STD, OpenLoader, Work, views_of

_COLOUR = (200, 120, 90)
_TEETH = 12
_CLASSES = 8


class Trace(NamedTuple):
    value: torch.Tensor
    low: float
    high: float


def _judge(traces: Mapping[str, Trace]) -> str:
    for name, (value, low, high) in traces.items():
        require(bool(low <= value <= high), f"'{name}' is {value:.1%}, not {low:.1%} to {high:.1%}")
    return ", ".join(f"{name} {trace.value:.0%}" for name, trace in traces.items())


def _run(
    open_loader: OpenLoader, work: Work, pixels: np.ndarray, batches: int, look: Callable = grey_levels
) -> tuple[list[torch.Tensor], torch.Tensor]:
    """What `look` makes of each view of copies of one picture, and the labels."""
    scratch = Path(tempfile.mkdtemp(dir=work.scratch))
    path = scratch / ("probe.png" if len(pixels) == 32 else "probe.jpg")
    Image.fromarray(pixels.astype(np.uint8)).save(path, quality=95)
    pictures = [(path, label) for label in range(_CLASSES)]
    folder = replicate(pictures, batches * work.batch_size, scratch / "pictures")
    rows = [
        [*map(look, views_of(batch)), batch[-1].clone()]
        for batch in open_loader(dataclasses.replace(work, folder=folder))
    ]
    *views, labels = map(torch.cat, zip(*rows, strict=True))
    return views, labels


def _flat(open_loader: OpenLoader, work: Work, batches: int = 8) -> tuple[list[torch.Tensor], torch.Tensor]:
    return _run(open_loader, work, np.full((375, 500, 3), _COLOUR), batches)


def _saw(
    open_loader: OpenLoader, work: Work, batches: int = 8, planes: Callable = grey_levels
) -> list[torch.Tensor]:
    """The middle row of each view of a grey picture that rises and drops `_TEETH` times along x."""
    teeth = 30 + 70 * (np.arange(500) * _TEETH / 500 % 1)
    pixels = np.broadcast_to(teeth[:, None], (375, 500, 3))
    views, _ = _run(open_loader, work, pixels, batches, lambda x: planes(x)[:, 1, x.shape[2] // 2].clone())
    return views


def _share(flags: torch.Tensor) -> torch.Tensor:
    return flags.float().mean()


def _crops(rows: torch.Tensor, width: float) -> dict[str, Trace]:
    """The number of teeth tells a crop's width, and the way that they lean its flip."""
    slopes = rows.diff()
    spectrum = torch.fft.rfft(rows - rows.mean(1, keepdim=True), 8 * rows.shape[1]).abs()
    teeth = spectrum.argmax(1) / 8
    widths = teeth[teeth > 1.9] / _TEETH  # No crop has fewer: there, a fill or a pasted patch has won.
    return {
        "crop width": Trace(widths.median(), width - 0.1, width + 0.1),
        "flipped": Trace(_share(slopes.median(1).values + slopes.sign().mean(1) < 0), 0.35, 0.65),
    }


def _steepness(rows: torch.Tensor) -> torch.Tensor:
    return (rows.diff().abs().amax(1) / (rows.amax(1) - rows.amin(1))).mean()


def _colours(images: torch.Tensor) -> torch.Tensor:
    """The main colour of each."""
    return images[:, :, ::8, ::8].flatten(2).median(2).values


def _recoloured(images: torch.Tensor) -> torch.Tensor:
    return _share((_colours(images) - torch.tensor(_COLOUR)).abs().amax(1) > 3)


def _speckled(images: torch.Tensor) -> torch.Tensor:
    return (images[:, 0].diff().diff(dim=1).abs() > 10).flatten(1).float().mean(1) > 0.012


def _mixed(labels: torch.Tensor) -> Trace:
    """One draw serves a whole batch, so this varies widely."""
    others = labels.sum(1) - labels.amax(1) - (labels.shape[1] - 1) * labels.amin(1)
    return Trace(others.mean(), 0.005, 0.45)


def check_heavy(open_loader: OpenLoader, work: Work) -> str:
    (rows,), ((images,), _) = _saw(open_loader, work), _flat(open_loader, work)
    colours = _colours(images)
    red, green, blue = colours.T
    away = (images - colours[..., None, None]).abs().sum(1).flatten(1)
    away = away / away.amax(1, keepdim=True).clamp(min=20)  # 1 in the corners that rotating has filled
    return _judge(
        _crops(rows, 0.55)
        | {
            "corners": Trace(_share(away > 0.5), 0.04, 0.07),
            "soft edges": Trace(_share((away > 0.1) & (away < 0.9)), 0.014, 0.04),
            "brightness ±": Trace(colours.mean(1).std() / colours.mean(), 0.15, 0.32),
            "hue ±": Trace(
                torch.atan2(3**0.5 * (green - blue), 2 * red - green - blue).std() / 6.283, 0.04, 0.08
            ),
        }
    )


def check_resnet50_v2(open_loader: OpenLoader, work: Work) -> str:
    (rows,), ((images,), labels) = _saw(open_loader, work), _flat(open_loader, work, 16)
    mean_colour = grey_levels(torch.zeros(1, 3, 1, 1))
    erased = (images - mean_colour).abs().amax(1).flatten(1).amin(1) < 0.01
    return _judge(
        _crops(rows, 0.55)
        | {
            "recoloured": Trace(_recoloured(images), 0.2, 0.8),
            "erased": Trace(_share(erased), 0.01, 0.18),
            "mixed": _mixed(labels),
        }
    )


def check_deit(open_loader: OpenLoader, work: Work) -> str:
    (rows,), ((images,), labels) = _saw(open_loader, work), _flat(open_loader, work)
    return _judge(
        _crops(rows, 0.55)
        | {
            "recoloured": Trace(_recoloured(images), 0.25, 0.75),
            "erased": Trace(_share(_speckled(images)), 0.18, 0.52),
            "mixed": _mixed(labels),
            "smoothing": Trace(labels.min() * _CLASSES, 0.099, 0.101),
        }
    )


def _grey(colours: torch.Tensor) -> Trace:
    return Trace(_share(colours.amax(1) - colours.amin(1) < 1), 0.16, 0.26)


def check_simclr(open_loader: OpenLoader, work: Work) -> str:
    rows, (views, _) = torch.cat(_saw(open_loader, work)), _flat(open_loader, work)
    first, second = map(_colours, views)
    return _judge(
        _crops(rows, 0.55)
        | {
            "recoloured": Trace(_recoloured(torch.cat(views)), 0.78, 0.9),
            "grey": _grey(torch.cat([first, second])),
            "blurred edge": Trace(_steepness(rows), 0.55, 0.77),
            "views differ": Trace(_share((first - second).abs().amax(1) > 1), 0.9, 1),
        }
    )


def check_rocal_effects(open_loader: OpenLoader, work: Work) -> str:
    """Libraries differ in each effect, so this asks only that each kind of effect has about its share."""

    def planes(images: torch.Tensor) -> torch.Tensor:
        return images.permute(0, 3, 1, 2).float()

    (rows,) = _saw(open_loader, work, 4, planes)
    (images,), _ = _run(open_loader, work, np.full((375, 500, 3), _COLOUR), 12, planes)
    return _judge(
        {
            "crop width": _crops(rows, 0.75)["crop width"],
            "recoloured": Trace(_recoloured(images), 0.4, 0.7),
            "speckled": Trace(_share(_speckled(images)), 0.05, 0.25),
            "black corners": Trace(_share(images[:, :, 0, 0].amax(1) < 1), 0.03, 0.16),
        }
    )


def check_dino(open_loader: OpenLoader, work: Work) -> str:
    (first, second, *small), (views, _) = _saw(open_loader, work, 12), _flat(open_loader, work, 12)
    colours = torch.cat([_colours(view) for view in views])
    dark = [_share(_colours(view).amax(1) < 128.5) for view in views[:2]]
    return _judge(
        _crops(first, 0.66)
        | {
            "local width": _crops(torch.cat(small), 0.37)["crop width"],
            "recoloured": Trace(_recoloured(torch.cat(views[2:])), 0.78, 0.9),
            "grey": _grey(colours),
            "blurred edge": Trace(_steepness(first) / _steepness(second), 0.5, 0.8),
            "solarised": Trace(dark[1] - dark[0], 0.03, 0.33),
        }
    )


def check_cifar10(open_loader: OpenLoader, work: Work) -> str:
    """Red is x, and blue is white wherever there is no fill."""
    pixels = np.stack(np.broadcast_arrays(8 * np.arange(32), np.zeros((32, 1)), 255), axis=2)
    (images,), _ = _run(open_loader, work, pixels, 2, lambda x: grey_levels(x, CIFAR_MEAN, CIFAR_STD))
    filled, steps = images[:, 2] < 250, images[:, 0].diff().flatten(1).median(1).values
    return _judge(
        {"filled": Trace(_share(filled), 0.18, 0.205), "flipped": Trace(_share(steps < 0), 0.43, 0.57)}
    )
