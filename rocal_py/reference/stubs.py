"""Writes the type stubs, so that editors and mypy see the real signature of each op."""

import enum
import textwrap
from typing import Any

from rocal_py.compat.ops import RESULT_KEYS, RETURN_FIRST
from rocal_py.graph.arg_types import arg_type_of
from rocal_py.ops.declare import REQUIRED, Op
from rocal_py.reference.catalog import description, shipped_ops

_HEAD = """\
# Written by `python -m rocal_py.reference`, from the ops' declarations.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from rocal_py import types
from rocal_py.signatures import DTypeLike, Float, Int, Many, Text
from rocal_py.graph.tracing import DataNode
"""


def stub_text(prefix: str) -> str:
    """Returns the stubs of the ops called `prefix.name`, or with no prefix of those directly in `fn`."""
    return "\n".join([_HEAD, *(_stub(op) for op in shipped_ops() if op.name.rpartition(".")[0] == prefix)])


def _stub(op: Op) -> str:
    """Returns one op's stub. A reader's own arguments may be positional."""
    keywords = {
        name: f"{name}: {arg_type_of(argument.annotation).hint}{_default(argument.default)}"
        for name, argument in op.arguments.items()
    }
    keywords |= {usual: keywords[own].replace(own, usual, 1) for usual, own in op.synonyms.items()}
    if op.role == "reader":
        positional = [keywords.pop(name) for name in op.own_arguments]
    else:
        positional = [*(f"{name}: DataNode" for name in op.inputs), *["/"] * bool(op.inputs)]
        if positional and positional[-2].startswith("*"):  # which also starts the keywords
            positional[-2:] = "/", positional[-2]
    name = "name: str | None = None" if len(op.outputs) == 1 else "name: str | Sequence[str] | None = None"
    star = ["*"] * (not any(part.startswith("*") for part in positional))
    parameters = ", ".join(part.replace(" ", "\0") for part in (*positional, *star, *keywords.values(), name))
    lines = textwrap.wrap(parameters, 106, break_long_words=False, break_on_hyphens=False)
    body = "\n".join(lines).replace("\0", " ")
    text = description(op).replace("\\", "\\\\")
    docstring = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    head = f"def {op.name.rpartition('.')[2]}(\n{textwrap.indent(body, '    ')}\n) -> {_result(op)}:"
    return f"{head}\n{textwrap.indent(docstring, '    ')}\n"


def _default(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f" = types.{type(value).__name__}.{value.name}"
    return "" if value is REQUIRED else " = ..." if hasattr(value, "_asdict") else f" = {value!r}"


def _result(op: Op) -> str:
    if op.name in RESULT_KEYS:
        return "dict[str, DataNode]"
    if len(op.outputs) == 1 or op.name in RETURN_FIRST:
        return "DataNode"
    return "tuple[DataNode, ...]" if op.has_boxes else f"tuple[{', '.join(['DataNode'] * len(op.outputs))}]"
