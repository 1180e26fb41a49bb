"""Finds out which primitives a graph uses on the GPU, and which of its nodes the CPU must run."""

from typing import Any, NamedTuple

from rocal_py.graph.lowering import dry_run
from rocal_py.graph.nodes import Graph
from rocal_py.kernels.gpu.kernel import unsupported_reason
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import Use
from rocal_py.primitives import memory
from rocal_py.sources.base import Source


class Survey(NamedTuple):
    """What the GPU can do of a graph."""

    uses: set[Use]
    """Those of the nodes that it runs."""
    obstacles: dict[str, str]
    """By node: why the CPU must run it."""
    cpu_nodes: dict[str, bool]
    """See `Runtime.cpu_nodes`."""
    gives_outputs: bool
    """Whether it can write the graph's outputs."""


def survey(graph: Graph, source: Source) -> Survey:
    """Lowers a graph node by node, for no samples, to see what each one uses."""
    lowering = dry_run(graph, source)
    plan, values = lowering.chunk.plan, lowering.values
    uses: set[Use] = set()
    obstacles = {}
    for node in graph.live:
        plan.uses = set()
        lowering.lower([node])
        reasons = [
            *map(unsupported_reason, plan.uses),
            *(_format_obstacle(values[name]) for name in node.inputs),
        ]
        if reason := max(reasons, default=""):
            obstacles[node.name] = reason
        else:
            uses |= plan.uses
    on_gpu = {
        *graph.results,
        *(name for node in graph.live if node.name not in obstacles for name in node.inputs),
    }
    cpu_nodes = {name: name in on_gpu and isinstance(values[name], Image) for name in obstacles}
    # A column that holds an image, such as a mask, has steps that only the GPU's plan would run.
    has_steps = any(
        isinstance(values[name], Column) and isinstance(values[name].rows, Image) for name in obstacles
    )
    gives_outputs = not has_steps and not any(_format_obstacle(values[name]) for name in graph.results)
    return Survey(uses, obstacles, cpu_nodes, gives_outputs)


def _format_obstacle(value: Any) -> str:
    """Returns why the GPU cannot hold a value, or "" if it can."""
    if not isinstance(value, Image):
        return ""
    return unsupported_reason((memory.source, value.format.dtype, value.format.channels))
