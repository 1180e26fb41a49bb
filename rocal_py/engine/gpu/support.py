"""Finds out which primitives a graph uses, and whether the GPU can run them all."""

from rocal_py.graph.lowering import dry_run
from rocal_py.graph.nodes import Graph
from rocal_py.kernels.gpu.kernel import unsupported_reason
from rocal_py.plan.plan import Use
from rocal_py.sources.base import Source


def survey(graph: Graph, source: Source) -> tuple[set[Use], list[str]]:
    """Returns what the graph's plans use, and a message for each node that the GPU cannot run."""
    lowering = dry_run(graph, source)
    uses: set[Use] = set()
    obstacles = []
    for node in graph.live:
        new = lowering.lower([node]).chunk.plan.uses - uses
        obstacles += [
            f"{node.name}: {reason}" for reason in sorted({*map(unsupported_reason, new)}) if reason
        ]
        uses |= new
    return uses, obstacles
