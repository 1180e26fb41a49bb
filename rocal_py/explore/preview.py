"""What a pipeline makes: of its first samples, of one sample again and again, or of one node by node."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from rocal_py.arguments import Within, parse
from rocal_py.errors import GraphError, located
from rocal_py.explore.overlay import class_name, render
from rocal_py.explore.scenes import Scene, Scenes, output_images
from rocal_py.explore.sheet import Card, Sheet, Tile
from rocal_py.graph.lowering import Lowering
from rocal_py.graph.nodes import Node
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Samples
from rocal_py.pipeline import Pipeline

MAX_CARDS = 256
_SMALLEST_SIDE = 96
_LARGEST_SIDE = 320
_NODE_SIDE = 200
_SHARES_SHOWN = 3


def show(pipe: Pipeline, count: int, sample: int | None, nodes: bool, epoch: int | None) -> Sheet:
    """See `Pipeline.show`."""
    count = _checked("count", count, 1, MAX_CARDS)
    if pipe.source.sequential and (sample, epoch) != (None, None):
        raise GraphError(
            "an iterator gives each sample once, in order, so show() takes no `sample` or `epoch`"
        )
    samples = _first_samples(pipe, max(count, pipe.settings.batch_size), epoch)
    if sample is not None:
        sample = _checked("sample", sample, 0, len(pipe.source) - 1)
    if nodes:
        if pipe.settings.on_error != "raise":  # lead with samples that the loader would deliver
            ids = pipe.session.make_batch(pipe.session.spec_of(samples)).info.ids
            samples = replace(samples, ids=ids, occurrences=np.zeros_like(ids))
        return _node_by_node(pipe, _batch_led_by(pipe, samples, sample, 0))
    if sample is None:
        return _outputs(pipe, [(_with_partners(pipe, samples, count), count)])
    return _outputs(pipe, [(_batch_led_by(pipe, samples, sample, draw), 1) for draw in range(count)])


def _checked(name: str, value: object, low: int, high: float) -> int:
    with located(f"`{name}`"):
        return int(parse(Annotated[int, Within(low, high)], value))


def _first_samples(pipe: Pipeline, count: int, epoch: int | None) -> Samples:
    """Another epoch changes their draws and the schedules, and not which samples they are."""
    samples = pipe.session.upcoming(count)
    if epoch is None:
        return samples
    epoch = _checked("epoch", epoch, 0, 2**31)
    return replace(samples, epoch=epoch, step=epoch * pipe.session.sampler.steps)


def _with_partners(pipe: Pipeline, first: Samples, count: int) -> Samples:
    """The first `count`, and those that the engine mixes them with, which are half a batch on."""
    half = len(first) // 2
    if pipe.graph.pairs and count < half:
        return first[np.r_[:count, half : half + count]]
    return first if pipe.graph.pairs else first[:count]


def _batch_led_by(pipe: Pipeline, first: Samples, sample: int | None, draw: int) -> Samples:
    """The sample alone, or with a partner if the graph mixes samples. It draws for the batch too."""
    sample = int(first.ids[0]) if sample is None else sample
    others = np.array([*dict.fromkeys(first.ids[first.ids != sample].tolist())] or [sample])
    ids = np.array([sample, *np.roll(others, -draw)[: int(pipe.graph.pairs)]], np.int64)
    return replace(first, ids=ids, occurrences=np.full_like(ids, draw), leader=(sample, draw))


def _outputs(pipe: Pipeline, batches: list[tuple[Samples, int]]) -> Sheet:
    """A card for each of the first few rows of each batch, holding all the sample's images."""
    images = output_images(pipe)
    scenes, shown = Scenes(pipe, images.values()), []
    for samples, rows in batches:
        batch = pipe.session.make_batch(pipe.session.spec_of(samples), scenes.graph)
        shown += [
            (sample, scenes.of(batch, row)) for row, sample in enumerate(batch.info.ids[:rows].tolist())
        ]
    zoom = _zoom(max(max(scene.size) for _, views in shown for scene in views))
    titles = list(images) if len(images) > 1 else [""]
    cards = []
    for sample, views in shown:
        tiles = [Tile(render(v, zoom, pipe.classes), title) for v, title in zip(views, titles, strict=True)]
        hint = f"sample {sample}: {pipe.source.name(sample)}"
        cards.append(Card(tiles, _caption(pipe, sample, views[0]), hint=hint))
    return Sheet(cards)


def _node_by_node(pipe: Pipeline, samples: Samples) -> Sheet:
    lowered = pipe.session.maker.lower(pipe.session.spec_of(samples), groups=np.zeros(len(samples), np.int32))
    path = _path(pipe, lowered)
    skipped = [node.name for node in path if not np.ravel(lowered.draws.get(f"{node.name}.p", True))[0]]
    applied = [node for node in path if node.name not in skipped]
    scenes = Scenes(pipe, (node.name for node in applied))
    views = scenes.of(pipe.session.make_batch(pipe.session.spec_of(samples), scenes.graph), 0)
    largest = max(max(scene.size) for scene in views)
    cards = []
    for node, scene in zip(applied, views, strict=True):
        width, height = scene.size
        zoom = min(_NODE_SIDE / max(height, width), max(_NODE_SIDE // largest, 1))
        details = f"{width} × {height}, {scene.format.dtype}", *_values_drawn(node, lowered)
        cards.append(Card([Tile(render(scene, zoom, pipe.classes))], node.name, details, node.origin))
    note = f"Sample {samples.ids[0]}: {_caption(pipe, int(samples.ids[0]), views[-1])}."
    return Sheet(cards, f"{note} Skipped by chance: {', '.join(skipped)}" if skipped else note, _NODE_SIDE)


def _path(pipe: Pipeline, lowered: Lowering) -> list[Node]:
    """The nodes that the first sample's images pass through: of a choice, only the option taken."""
    wanted, path = set(output_images(pipe).values()), []
    for node in reversed(pipe.graph.live):
        if node.name not in wanted:
            continue
        images = [name for name in node.inputs if isinstance(lowered.values[name], Image)]
        if node.op.name == "control.select":
            step = lowered.values[node.name].steps[0]
            images = [name for name in images if lowered.values[name].steps[0] == step][-1:]
        else:
            path.append(node)
        wanted.update(images)
    return path[::-1]


def _values_drawn(node: Node, lowered: Lowering) -> Iterator[str]:
    """And the window of the stored image that it shows, if it changes that."""
    for argument in filter(node.op.own_arguments.__contains__, node.drawn):
        yield f"{argument} = {_numbers(_first_row(lowered.draws[f'{node.name}.{argument}']))}"
    images = [value for name in (node.name, *node.inputs) if isinstance(value := lowered.values[name], Image)]
    windows = [np.rint(image.source_windows()[0]) for image in images[:2]]
    if not np.array_equal(windows[0], windows[-1]):
        yield f"window = {_numbers(windows[0])}"


def _first_row(drawn: Any) -> Any:
    return [*map(_first_row, drawn)] if isinstance(drawn, tuple) else np.ravel(drawn)[0]


def _numbers(values: Any) -> str:
    return ", ".join(
        f"{value:.0f}" if abs(value) >= 100 else f"{value + 0:.3g}" for value in np.ravel(values).tolist()
    )


def _caption(pipe: Pipeline, sample: int, scene: Scene) -> str:
    """The class, or the shares of a soft label. A sample with no class of its own goes by its file."""
    source, label = pipe.source, scene.labels
    if not source.labelled:
        return f"sample {sample}" if (key := source.key(sample)) == str(sample) else key
    if label.ndim == 0 and label.dtype.kind in "iu":
        return class_name(int(label), source.classes)
    if label.ndim == 1 and len(label) > 1 and label.min() >= 0 and math.isclose(label.sum(), 1, abs_tol=1e-3):
        return _shares(label, source.classes)
    return _numbers(label.ravel()[:8]) + ", …" * (label.size > 8)


def _shares(weights: Any, classes: Sequence[str]) -> str:
    """What smoothing gives to every class is left out."""
    largest = np.argsort(-weights, kind="stable")[:_SHARES_SHOWN].tolist()
    floor = weights.min() + 0.005 if len(weights) > 2 else 0.005
    shown = [label for label in largest if weights[label] > floor] or largest
    return " + ".join(f"{weights[label]:.0%} {class_name(label, classes)}" for label in shown)


def _zoom(longest_side: int) -> float:
    """One factor for all images, so that their sizes can be compared."""
    if longest_side < _SMALLEST_SIDE:
        return math.ceil(_SMALLEST_SIDE / longest_side)
    return min(1, _LARGEST_SIDE / longest_side)
