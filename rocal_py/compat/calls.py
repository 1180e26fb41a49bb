"""Makes the functions of `fn`, which take and return what rocAL's functions of the same names do."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from rocal_py.arguments import parse
from rocal_py.compat.builder import RocalBuilder
from rocal_py.compat.ops import (
    CLAMPS_TO_BYTES,
    NODE_ARGUMENTS,
    POSITIONAL_ORDER,
    RESULT_KEYS,
    RETURN_FIRST,
    SIDE_OUTPUTS,
    VIDEO_POSITIONALS,
    find_op,
)
from rocal_py.errors import GraphError, ParameterError, warn_ignored
from rocal_py.graph.op_help import op_help
from rocal_py.graph.tracing import DataNode, add_call, builder_of, building, caller, signature
from rocal_py.ops.declare import Op
from rocal_py.types import ColorFormat, DType, Layout

_LAYOUTS = {ColorFormat.RGB_PLANAR: Layout.NCHW, ColorFormat.RGB: Layout.NHWC}


class UnknownOpError(GraphError, AttributeError):
    """`fn` has no op of some name. It is also an `AttributeError`, so that `hasattr` works."""


@dataclass(frozen=True)
class _PendingCrop:
    """What rocAL's `random_bbox_crop` of the reader's boxes gives, for `decoders.image_slice` to apply."""

    apply: Callable[[DataNode], DataNode]


def function(name: str) -> Callable[..., Any]:
    """Returns the op of this name as users call it.

    Raises:
        UnknownOpError: There is none.
    """
    try:
        return _function(find_op(name))
    except GraphError as error:
        raise UnknownOpError(str(error)) from None


def by_name(names: Sequence[str], positional: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """All arguments of a call as keywords. `names` are those of the positional ones, in order."""
    named = dict(zip(names, positional, strict=False))
    if len(positional) > len(names):
        raise TypeError(f"{len(positional) - len(names)} positional argument(s) too many")
    for name in named.keys() & keywords.keys():
        raise TypeError(f"'{name}' is given by position and by keyword")
    return named | keywords


@functools.cache
def _function(op: Op) -> Callable[..., Any]:
    def call(*inputs: Any, name: str | Sequence[str] | None = None, **arguments: Any) -> Any:
        if op.role == "reader":  # its arguments may be positional
            arguments = _reader_arguments(op, inputs, arguments)
            inputs = ()
        if op.name in ("field", "one_hot"):
            arguments = by_name([*op.own_arguments][:1], inputs[1:], arguments)
            inputs = inputs[:1]
        _respell(op, arguments)
        inputs += _inputs_among(op, arguments)
        if op.name in CLAMPS_TO_BYTES and _means(arguments.get("output_dtype"), DType.UINT8):
            normalized = call(*inputs, name=name, **arguments | {"output_dtype": None})
            return function("rescale")(normalized, high=255, output_dtype=DType.UINT8)
        if op.name == "decoders.image_slice" and inputs and isinstance(crop := inputs[-1], _PendingCrop):
            return crop.apply(function("decoders.image")(inputs[0], name=name, **arguments))
        builder = cast(RocalBuilder, builder_of(op.name, inputs))
        if op.name == "random_bbox_crop" and inputs and inputs[0].name in builder.placeholders:
            start = size = _PendingCrop(functools.partial(call, name=name, **arguments))
            return start, size, *inputs
        if op.name in SIDE_OUTPUTS and not inputs:
            inputs = tuple(DataNode(builder, value) for value in builder.placeholders[: len(op.inputs)])
        results = add_call(op, inputs, name, arguments)
        if keys := RESULT_KEYS.get(op.name):
            meanings = "files", *op.called_with(arguments).side_outputs
            return {keys[meaning]: result for meaning, result in zip(meanings, results, strict=True)}
        return results[0] if len(results) == 1 or op.name in RETURN_FIRST else results

    call.__name__ = call.__qualname__ = op.name.rpartition(".")[2]
    call.__doc__ = op_help(op)
    call.__signature__ = signature(op)  # type: ignore[attr-defined]
    return call


def _reader_arguments(op: Op, positional: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Returns a reader's arguments by name. Positional ones are in rocAL's order if only that fits."""
    if op.name in VIDEO_POSITIONALS:
        arguments = by_name(VIDEO_POSITIONALS[op.name], positional, keywords)
        if "shard_id" not in arguments:
            arguments.pop("num_shards", None)  # in rocAL, one pipeline reads all shards of videos
        return arguments
    ours, rocals = [*op.own_arguments], POSITIONAL_ORDER.get(op.name)
    if rocals and not _fit(op, ours, positional, keywords) and _fit(op, rocals, positional, keywords):
        return by_name(rocals, positional, keywords)
    return by_name(ours, positional, keywords)


def _fit(op: Op, names: Sequence[str], positional: Sequence[Any], keywords: dict[str, Any]) -> bool:
    """Whether positional arguments can be those of these names."""
    try:
        for name, value in by_name(names, positional, keywords).items():
            if name in op.arguments and name not in keywords:
                parse(op.arguments[name].annotation, value)
    except (TypeError, GraphError, ParameterError):
        return False
    return True


def _means(value: Any, dtype: DType) -> bool:
    """Whether an argument names this dtype. One that names none is left for the builder to refuse."""
    try:
        return parse(DType, value) is dtype
    except GraphError:
        return False


def _respell(op: Op, arguments: dict[str, Any]) -> None:
    """Changes the arguments that rocAL has under another name, or with another way to say "none"."""
    if "output_datatype" in arguments and "output_dtype" in op.arguments.keys() - arguments.keys():
        arguments["output_dtype"] = arguments.pop("output_datatype")
    if op.name == "multiply" and "scalar" in arguments:
        arguments["value"] = arguments.pop("scalar")
    if "fill_value" in op.arguments and arguments.get("fill_value", 0) is None:
        del arguments["fill_value"]
    if op.name == "readers.cifar10" and "image_type" in arguments:
        if (color := parse(ColorFormat, arguments.pop("image_type"))) not in _LAYOUTS:
            raise GraphError(f"{caller().of()}: {op.name}: `image_type` is rgb_planar or rgb")
        arguments.setdefault("output_layout", _LAYOUTS[color])
    if "crop" in op.arguments:
        _flatten_crop(arguments)


def _inputs_among(op: Op, arguments: dict[str, Any]) -> tuple[DataNode, ...]:
    """Takes out the arguments that rocAL gives as nodes, which here are further inputs."""
    names = NODE_ARGUMENTS.get(op.name, ())
    given = (arguments.get(name, 0 if name == "anchor" else None) for name in names)
    values = [one[0] if isinstance(one, list | tuple) and len(one) == 1 else one for one in given]
    node = next((one for one in values if isinstance(one, DataNode)), None)
    if node is None:
        return ()
    for name in names:
        arguments.pop(name, None)
    with building(node.builder):
        return tuple(one if isinstance(one, DataNode) else function("value")(value=one) for one in values)


def _flatten_crop(arguments: dict[str, Any]) -> None:
    """Drops the depth that rocAL's `crop` may start with, and a crop or a side that is empty or zero."""
    for side in "crop_h", "crop_w":
        if isinstance(arguments.get(side), int) and not arguments[side]:
            del arguments[side]
    match arguments.get("crop"):
        case [] | [0, 0] | [0, 0, 0]:
            del arguments["crop"]
        case [_, height, width]:
            warn_ignored("the depth of a `crop`")
            arguments["crop"] = height, width
