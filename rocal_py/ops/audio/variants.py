"""What the ops that images and audio share do with audio. The builder picks these for an input of audio."""

from dataclasses import replace
from typing import Annotated, Any, cast

import numpy as np

from rocal_py.arguments import PerChannel, Positive, Within
from rocal_py.errors import GraphError, RowError
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Again, Chunk, Column, Evaluator, ImageLoader
from rocal_py.ops import control, fields, labels, mixing
from rocal_py.ops.arithmetic import Values, operands_of
from rocal_py.ops.audio.waveforms import one_for_each
from rocal_py.ops.declare import for_audio
from rocal_py.ops.normalize import Deviations
from rocal_py.ops.python import PicklableCallable
from rocal_py.parameters.arithmetic import OPERATORS, Operator
from rocal_py.parameters.stream import Stream
from rocal_py.primitives.audio import effects
from rocal_py.primitives.audio.signal import Signal, changed_in_place

Data = Audio | Column


@for_audio("labels")
def _labels(audio: Audio) -> Column:
    return labels.labels(cast(Any, audio))


@for_audio("field")
def _field(
    audio: Audio,
    *,
    chunk: Chunk,
    evaluator: Evaluator,
    loader: ImageLoader,
    again: Again,
    key: str,
    map: PicklableCallable | None = None,
    batched: bool = False,
    stack: bool | None = None,
) -> Column:
    if chunk.source is None:
        return Column([])
    injected: Any = {"chunk": chunk, "evaluator": evaluator, "loader": loader, "again": again}
    return cast(
        Column, fields.field(cast(Any, audio), **injected, key=key, map=map, batched=batched, stack=stack)
    )


@for_audio("control.select")
def _select(picks: Column, *options: Audio, first: Annotated[int, Within(0)] = 0) -> Audio:
    return cast(Audio, control.select(picks, *cast(Any, options), first=first))


@for_audio("nop")
@for_audio("copy")
def _unchanged(audio: Audio) -> Audio:
    return audio


@for_audio("normalize")
def _normalize(
    audio: Audio,
    *,
    mean: PerChannel | None = None,
    stddev: Deviations | None = None,
    axes: tuple[Annotated[int, Within(0, 1)], ...] | None = None,
    scale: Annotated[float, Within(0, open=True)] = 1.0,
    shift: float = 0.0,
) -> Audio:
    format = audio.format
    over = (*{int(axis == format.time_axis) for axis in axes or (0, 1)},)  # as a signal has them: time is 1

    def column_of(values: tuple[float, ...] | None) -> Any:
        if values and len(values) not in (1, format.rows):
            raise GraphError(f"{len(values)} values of `mean` or `stddev` do not fit a {format}")
        return np.array(values)[:, None] if values else None

    means, deviations = column_of(mean), column_of(stddev)
    return audio.map(lambda signal: effects.standardized(signal, over, means, deviations, scale, shift))


@for_audio("mixup")
def _mixup(
    audio: Audio,
    *,
    random: Stream,
    chunk: Chunk,
    alpha: Positive = 0.2,
    per: mixing.DrawScope = "batch",
    num_classes: labels.ClassCount = 0,
    smoothing: mixing.Smoothing = 0.0,
) -> Audio:
    audio.check_rates(audio.rate)  # a `resample` further on would hide that two rates were blended
    partners, audio = chunk.partners, audio.kept(across_threads=True)
    share = mixing.draw_share(random if per == "sample" else random.of_batch(), alpha)
    share = share * (audio.ids != audio.ids[partners])
    others = [audio.signals[partner] for partner in partners.tolist()]
    mixed = audio.map(effects.blended, others, share, audio.format.is_waveform)
    return mixing.with_mixed_labels(mixed, chunk, share, num_classes, smoothing)


@for_audio("add")
def _add(first: Data, *second: Data, value: Values | None = None) -> Audio:
    return _calculate("add", *operands_of(first, second, value))


@for_audio("subtract")
def _subtract(first: Data, *second: Data, value: Values | None = None, reverse: bool = False) -> Audio:
    return _calculate("subtract", *operands_of(first, second, value, reverse))


@for_audio("multiply")
def _multiply(first: Data, *second: Data, value: Values | None = None) -> Audio:
    return _calculate("multiply", *operands_of(first, second, value))


@for_audio("divide")
def _divide(first: Data, *second: Data, value: Values | None = None, reverse: bool = False) -> Audio:
    return _calculate("divide", *operands_of(first, second, value, reverse))


def _calculate(operator: Operator, left: Any, right: Any) -> Audio:
    """Returns the result of an operator, at least one of whose operands is audio."""
    operate = OPERATORS[operator]
    if isinstance(left, Audio) and isinstance(right, Audio):
        return _on_two_signals(operate, left, right)
    audio, other = (left, right) if isinstance(left, Audio) else (right, left)
    numbers = (one_for_each(other, "a table that goes with audio"),) if isinstance(other, Column) else other
    if len(numbers) not in (1, audio.format.rows):
        raise GraphError(f"{len(numbers)} numbers do not fit a {audio.format}")
    if operator == "divide" and audio is left and any(np.isscalar(x) and not x for x in numbers):
        raise GraphError("it divides by 0")

    def calculated(signal: Signal, column: Any) -> Signal:
        def change(x: Any) -> None:
            with np.errstate(all="ignore"):
                x[:] = operate(x, column) if audio is left else operate(column, x)

        return changed_in_place(signal, change)

    table = np.stack([np.broadcast_to(number, len(audio.ids)) for number in numbers], axis=1)
    return cast(Audio, audio.map(calculated, [*table.astype(np.float32)[..., None]]))


def _on_two_signals(operate: Any, left: Audio, right: Audio) -> Audio:
    """A signal of one row goes with each row of the other."""
    rows = max(left.format.rows, right.format.rows)
    formats = {
        one.format._replace(rows=rows) if one.format.rows == 1 else one.format for one in (left, right)
    }
    if len(formats) > 1:
        raise GraphError(f"it cannot combine a {left.format} with a {right.format}")
    for row, (first, second) in enumerate(zip(left.signals, right.signals, strict=True)):
        if (first.length, first.rate) != (second.length, second.rate):
            raise RowError(
                f"its two signals differ in length or rate: {first.length:,} and {second.length:,} long", row
            )
    return replace(left.map(effects.combined, right.signals, operate), format=formats.pop())
