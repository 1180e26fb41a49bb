"""Writes the docstring that `help(fn.resize)` shows: the op's own, and then its arguments and its result."""

import inspect

from rocal_py.graph.arg_types import arg_type_of
from rocal_py.graph.nodes import VALUE_KINDS
from rocal_py.ops.declare import Op

_SHARED = {
    "p": "The chance that a sample gets the op",
    "output_layout": "The layout of the result",
    "output_dtype": "The dtype of the result",
}


def op_help(op: Op) -> str:
    """Returns an op's docstring, with sections that are derived from its declaration."""
    arguments = [f"{name}: {VALUE_KINDS[kind].capitalize()}." for name, kind in op.inputs.items()]
    for name, argument in op.arguments.items():
        takes = arg_type_of(argument.annotation).words.replace("~", "drawable ") or "any value"
        is_shared = name in _SHARED and name not in op.own_arguments
        arguments.append(f"{name}: {_SHARED[name]}; {takes}." if is_shared else f"{name}: Takes {takes}.")
    arguments.append("name: The node's name, which fixes its draws whatever else is in the graph.")
    if any("drawable" in line for line in arguments):
        arguments += ["", "A drawable number may also be a parameter, a distribution or a schedule."]
    results = [VALUE_KINDS[kind] for kind in op.outputs]
    if op.role == "reader":
        results[1:] = [f"their {name}" for name in op.side_outputs]
    sections = {
        "Args": arguments,
        "Returns": [f"A node for {', then one for '.join(results)}."],
        "Raises": ["GraphError: An input or an argument is wrong. The message gives the line of the call."],
    }
    parts = (
        f"{title}:" + "".join(f"\n    {line}".rstrip(" ") for line in lines)
        for title, lines in sections.items()
    )
    return "\n\n".join([inspect.getdoc(op.function) or "", *parts]).lstrip()
