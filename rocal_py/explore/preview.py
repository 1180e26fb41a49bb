"""`pipe.show()`: previews of a pipeline's first samples, of many draws of one sample, or of each node."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from rocal_py.arguments import Within, parse
from rocal_py.errors import GraphError, located
from rocal_py.explore.annotated_image import AnnotatedImage, ImageExtractor, output_images
from rocal_py.explore.overlay import class_name, legend_of, render
from rocal_py.explore.sheet import Card, Sheet, TitledImage
from rocal_py.explore.sounds import Sound, SoundExtractor, output_sounds
from rocal_py.graph.lowering import Lowering
from rocal_py.graph.nodes import Node
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Samples
from rocal_py.pipeline import Pipeline

MAX_CARDS = 256
_SMALLEST_SIDE = 96
_LARGEST_SIDE = 320
_NODE_SIDE = 200
_MAX_FRAMES = 32
_MAX_CLASSES_IN_CAPTION = 3
_MAX_FIELD_LENGTH = 80


def show(pipe: Pipeline, count: int, sample: int | None, nodes: bool, epoch: int | None) -> Sheet:
    """Returns the sheet of images that `Pipeline.show` describes.

    Raises:
        GraphError: An argument is out of range, no output is an image, or `sample` or `epoch` is given for a
            source that can only be read in order.
    """
    count = _checked_int("count", count, 1, MAX_CARDS)
    if pipe.source.sequential and (sample, epoch) != (None, None):
        raise GraphError(
            "an iterator gives each sample once, in order, so show() takes no `sample` or `epoch`"
        )
    samples = _first_samples(pipe, max(count, pipe.settings.batch_size), epoch)
    if sample is not None:
        sample = _checked_int("sample", sample, 0, len(pipe.source) - 1)
    if nodes:
        if pipe.settings.on_error != "raise":  # start with samples that the loader would deliver
            ids = pipe.session.make_batch(pipe.session.spec_of(samples)).info.ids
            samples = replace(samples, ids=ids, occurrences=np.zeros_like(ids))
        return _nodes_sheet(pipe, _batch_starting_with(pipe, samples, sample, 0))
    if sample is None:
        return _outputs_sheet(pipe, [(_with_partners(pipe, samples, count), count)])
    return _outputs_sheet(
        pipe, [(_batch_starting_with(pipe, samples, sample, draw), 1) for draw in range(count)]
    )


def _checked_int(name: str, value: object, low: int, high: float) -> int:
    """Returns an argument as an int, or raises GraphError if it is not one from `low` to `high`."""
    with located(f"`{name}`"):
        return int(parse(Annotated[int, Within(low, high)], value))


def _first_samples(pipe: Pipeline, count: int, epoch: int | None) -> Samples:
    """Returns the first samples of the coming epoch.

    `epoch` changes their random draws and the schedules, but not which samples they are.
    """
    samples = pipe.session.upcoming(count)
    if epoch is None:
        return samples
    epoch = _checked_int("epoch", epoch, 0, 2**31)
    return replace(samples, epoch=epoch, step=epoch * pipe.session.sampler.steps)


def _with_partners(pipe: Pipeline, first: Samples, count: int) -> Samples:
    """Returns the first `count` samples and, if the graph mixes samples, their partners.

    Sample `i` is mixed with sample `i + len(first) // 2`.
    """
    half = len(first) // 2
    if pipe.graph.pairs and count < half:
        return first[np.r_[:count, half : half + count]]
    return first if pipe.graph.pairs else first[:count]


def _batch_starting_with(pipe: Pipeline, first: Samples, sample: int | None, draw: int) -> Samples:
    """Returns a batch of one sample, followed by a partner from `first` if the graph mixes samples.

    `sample` defaults to the first of `first`. `draw` is used as its occurrence, so each number gives other
    random draws, including those that are made once for a batch.
    """
    sample = int(first.ids[0]) if sample is None else sample
    others = np.array([*dict.fromkeys(first.ids[first.ids != sample].tolist())] or [sample])
    partners = np.roll(others, -draw)[: int(pipe.graph.pairs)]
    ids = np.array([sample, *partners], np.int64)
    first = replace(first, batch_first=(sample, draw), bucket=pipe.session.sampler.bucket_of(sample))
    return replace(first, ids=ids, occurrences=np.full_like(ids, draw))


def _outputs_sheet(pipe: Pipeline, batches: list[tuple[Samples, int]]) -> Sheet:
    """Returns a sheet with a card for each sample, which holds all of the sample's image outputs.

    `batches` has the samples of each batch to make, and how many of its first rows to show.
    """
    images = _shown_outputs(pipe)
    extractor = _extractor(pipe, images.values())
    shown: list[tuple[int, Any, dict[str, Any]]] = []
    for samples, rows in batches:
        batch = pipe.session.make_batch(pipe.session.spec_of(samples), extractor.graph)
        shown += [
            (sample, extractor.extract(batch, row), extractor.fields(batch, row))
            for row, sample in enumerate(batch.info.ids[:rows].tolist())
        ]
    sides = (max(annotated.size) for _, annotated_images, _ in shown for annotated in annotated_images)
    zoom = 1 if pipe.graph.is_audio else _zoom(max(sides))
    titles = list(images) if len(images) > 1 else [""]
    cards = []
    for sample, annotated_images, fields in shown:
        rendered = [
            _rendered(annotated, zoom, pipe.classes, title)
            for annotated, title in zip(annotated_images, titles, strict=True)
        ]
        tooltip = f"sample {sample}: {pipe.source.name(sample)}"
        details = tuple(f"{name} = {_brief(value)}" for name, value in fields.items())
        details += (annotated_images[0].description,) if pipe.graph.is_audio else ()
        cards.append(Card(rendered, _caption(pipe, sample, annotated_images[0]), details, tooltip))
    return Sheet(cards, legend=legend_of((one for _, many, _ in shown for one in many), pipe.source))


def _nodes_sheet(pipe: Pipeline, samples: Samples) -> Sheet:
    """Returns a sheet that shows the first sample after each node that is applied to it."""
    lowered = pipe.session.maker.lower(pipe.session.spec_of(samples), groups=np.zeros(len(samples), np.int32))
    path = _nodes_on_path(pipe, lowered)
    skipped = [node.name for node in path if not np.ravel(lowered.draws.get(f"{node.name}.p", True))[0]]
    applied = [node for node in path if node.name not in skipped]
    extractor = _extractor(pipe, [node.name for node in applied])
    batch = pipe.session.make_batch(pipe.session.spec_of(samples), extractor.graph)
    annotated_images = extractor.extract(batch, 0)
    largest = max((max(one.size) for one in annotated_images if isinstance(one, AnnotatedImage)), default=1)
    cards = []
    for node, annotated in zip(applied, annotated_images, strict=True):
        if isinstance(annotated, Sound):
            zoom, description = 1.0, annotated.description
        else:
            width, height = annotated.size
            zoom = min(_NODE_SIDE / max(height, width), max(_NODE_SIDE // largest, 1))
            description = f"{width} × {height}, {annotated.format.dtype}"
        details = description, *_detail_lines(node, lowered)
        cards.append(Card([_rendered(annotated, zoom, pipe.classes)], node.name, details, node.origin))
    note = f"Sample {samples.ids[0]}: {_caption(pipe, int(samples.ids[0]), annotated_images[-1])}."
    note = f"{note} Skipped by chance: {', '.join(skipped)}" if skipped else note
    return Sheet(cards, note, _NODE_SIDE, legend_of(annotated_images, pipe.source))


def _shown_outputs(pipe: Pipeline) -> dict[str, str]:
    return output_sounds(pipe) if pipe.graph.is_audio else output_images(pipe)


def _extractor(pipe: Pipeline, names: Iterable[str]) -> ImageExtractor | SoundExtractor:
    return SoundExtractor(pipe, names) if pipe.graph.is_audio else ImageExtractor(pipe, names)


def _rendered(
    annotated: AnnotatedImage | Sound, zoom: float, classes: Sequence[str], title: str = ""
) -> TitledImage:
    """Returns an image as a card shows it, or the frames of a clip. A long clip is thinned out."""
    if isinstance(annotated, Sound):
        return annotated.drawn(title)
    frames = annotated.frames()
    first, *later = (
        render(frame, zoom, classes) for frame in frames[:: math.ceil(len(frames) / _MAX_FRAMES)]
    )
    return TitledImage(first, title, tuple(later))


def _nodes_on_path(pipe: Pipeline, lowered: Lowering) -> list[Node]:
    """Returns the nodes that the first sample's images go through; of a choice, only the option taken."""
    wanted = set(_shown_outputs(pipe).values())
    path = []
    for node in reversed(pipe.graph.live):
        if node.name not in wanted:
            continue
        images = [name for name in node.inputs if isinstance(lowered.values[name], Image | Audio)]
        if node.op.name == "control.select":
            flags = np.atleast_2d(lowered.values[node.inputs[0]].rows)[0, node.constants["first"] :]
            images = [
                next((name for name, flag in zip(images[:-1], flags, strict=False) if flag), images[-1])
            ]
        else:
            path.append(node)
        wanted.update(images)
    return path[::-1]


def _detail_lines(node: Node, lowered: Lowering) -> Iterator[str]:
    """Yields a line for each value that the node drew for the first sample.

    If the node changes which window of the stored image is shown, a last line gives that window.
    """
    for argument in filter(node.op.own_arguments.__contains__, node.drawn):
        yield f"{argument} = {_format_numbers(_first_row(lowered.draws[f'{node.name}.{argument}']))}"
    images = [value for name in (node.name, *node.inputs) if isinstance(value := lowered.values[name], Image)]
    windows = [np.rint(image.source_windows()[0]) for image in images[:2]]
    if windows and not np.array_equal(windows[0], windows[-1]):
        yield f"window = {_format_numbers(windows[0])}"


def _first_row(drawn: Any) -> Any:
    """Returns the first sample's value of a drawn argument, or a list of them if the argument is a tuple."""
    return [*map(_first_row, drawn)] if isinstance(drawn, tuple) else np.ravel(drawn)[0]


def _format_numbers(values: Any) -> str:
    return ", ".join(
        f"{value:.0f}" if abs(value) >= 100 else f"{value + 0:.3g}" for value in np.ravel(values).tolist()
    )


def _brief(value: Any) -> str:
    """Returns a field's value in a few words."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return _format_numbers(value) if value.size <= 4 else f"{value.dtype} {value.shape}"
    return textwrap.shorten(str(value), _MAX_FIELD_LENGTH, placeholder="…")


def _caption(pipe: Pipeline, sample: int, annotated: AnnotatedImage | Sound) -> str:
    """Returns a sample's caption: its class, its soft label or its numbers, or its key if it has no label."""
    source = pipe.source
    label = annotated.labels
    if not source.labelled:
        return f"sample {sample}" if (key := source.key(sample)) == str(sample) else key
    if label.ndim == 0 and label.dtype.kind in "iu":
        return class_name(int(label), source.classes)
    if label.ndim == 1 and len(label) > 1 and label.min() >= 0 and math.isclose(label.sum(), 1, abs_tol=1e-3):
        return _soft_label_caption(label, source.classes)
    if label.shape == (len(source.classes),) and np.isin(label, (0, 1)).all():
        return ", ".join(source.classes[k] for k in np.flatnonzero(label)) or "no class"
    return _format_numbers(label.ravel()[:8]) + ", …" * (label.size > 8)


def _soft_label_caption(weights: Any, classes: Sequence[str]) -> str:
    """Returns a soft label's main classes, such as "70% cat + 30% dog".

    A class that has only the weight that label smoothing gives to every class is left out.
    """
    largest = np.argsort(-weights, kind="stable")[:_MAX_CLASSES_IN_CAPTION].tolist()
    floor = weights.min() + 0.005 if len(weights) > 2 else 0.005
    shown = [label for label in largest if weights[label] > floor] or largest
    return " + ".join(f"{weights[label]:.0%} {class_name(label, classes)}" for label in shown)


def _zoom(longest_side: int) -> float:
    """Returns one scale factor for all of a sheet's images, so that their sizes can be compared."""
    if longest_side < _SMALLEST_SIDE:
        return math.ceil(_SMALLEST_SIDE / longest_side)
    return min(1, _LARGEST_SIDE / longest_side)
