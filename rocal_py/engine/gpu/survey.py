"""Finds out what a graph asks of the GPU, and whether it can do all of it."""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.graph.lowering import Lowering, empty_chunk
from rocal_py.graph.nodes import Graph
from rocal_py.kernels.format import Format
from rocal_py.kernels.gpu.forms import Use, obstacle
from rocal_py.kernels.plan import Plan, Steps
from rocal_py.sources.base import Source


class SurveyedPlan(Plan):
    """Notes every kind of step that is added, whether or not a sample ends up taking it."""

    def __init__(self, groups: NDArray[np.int32], spare: list[NDArray[np.uint8]]) -> None:
        """It takes one of the `spare` tables, if it can: a whole batch's would fault a hundred pages."""
        super().__init__(groups)
        self.uses: set[Use] = set()
        with contextlib.suppress(IndexError):
            self._hold(max(spare.pop(), self._bytes, key=len))

    @property
    def memory(self) -> NDArray[np.uint8]:
        return self._bytes

    def add(self, kind: int, format: Format, **step: Any) -> Steps:
        self.uses.add(Use(kind, format, step.get("kernel"), step.get("setup")))
        return super().add(kind, format, **step)


def survey(graph: Graph, source: Source) -> tuple[set[Use], list[str]]:
    """The kinds of step, and a message for each node that the GPU cannot run."""
    chunk, uses, obstacles = empty_chunk(source), set[Use](), []
    chunk.plan = plan = SurveyedPlan(chunk.plan.groups, [])
    lowering = Lowering(graph, chunk, graph.snapshot())
    for node in graph.live:
        lowering.lower([node])
        obstacles += [f"{node.name}: {why}" for why in sorted(set(map(obstacle, plan.uses - uses))) if why]
        uses |= plan.uses
    return uses, obstacles
