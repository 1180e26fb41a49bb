"""Draws a pipeline's graph as SVG, which is how a notebook displays a pipeline.

Each node and each output is a row of text. Beside the rows, lines in vertical lanes join each node to the
nodes that use its values.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from rocal_py.graph.nodes import Graph, Node, flatten
from rocal_py.graph.to_yaml import describe_arguments
from rocal_py.markup import ACCENT, CARD, FAINT_INK, PAPER, RULE, element, svg
from rocal_py.pipeline import Pipeline

COPY_INDEX = re.compile(r"\[(\d+)\]")
"""Matches the index, such as `[2]`, in the name of a node that `copies` made."""

_ROW_HEIGHT = 26
_LANE_WIDTH = 14
_MARGIN = 18
_CHAR_WIDTH = 7.25
_MAX_CELL_CHARS = 72


class _Row(NamedTuple):
    """One row of the diagram: a node, or an output of the pipeline."""

    inputs: set[str]
    outputs: tuple[str, ...]
    cells: tuple[str, str, str]
    """The title, the arguments, and the image format if the node changes it."""
    tooltip: str = ""


def diagram(pipe: Pipeline) -> str:
    """Returns the pipeline's graph as SVG text. Of a block's copies, only the first is drawn."""
    rows = [*_node_rows(pipe), *_output_rows(pipe)]
    lanes, edges = _route(rows)
    column_lefts: list[float] = [_MARGIN + _LANE_WIDTH * (max(lanes) + 1)]
    for column in zip(*(row.cells for row in rows), strict=True):
        column_lefts.append(round(column_lefts[-1] + _CHAR_WIDTH * max(map(len, column)) + _MARGIN))
    stripes = (
        element(
            "rect", y=_row_y(number) - _ROW_HEIGHT / 2, width=column_lefts[-1], height=_ROW_HEIGHT, fill=PAPER
        )
        for number in range(1, len(rows), 2)
    )
    curves = (_edge_element(lanes[start], start, lanes[end], end) for start, end in edges)
    row_elements = (
        _row_element(row, _lane_x(lanes[number]), _row_y(number), column_lefts)
        for number, row in enumerate(rows)
    )
    return svg(column_lefts[-1], _row_y(len(rows)) - _ROW_HEIGHT / 2 + 6, *stripes, *curves, *row_elements)


def _node_rows(pipe: Pipeline) -> Iterator[_Row]:
    """Yields a row for each node, except for accessors and for copies after the first."""
    graph = pipe.graph
    nodes = [node for node in graph.nodes if node.op.role != "accessor"]
    drawn_as = _drawn_as(graph)
    copies = Counter(drawn_as[node.name] for node in nodes)
    formats = {}
    for node in nodes:
        formats[node.name] = format = pipe.format_of(node.name) or pipe.audio_format_of(node.name)
        if node.name in copies:
            arguments = describe_arguments(graph, node)
            changed = format and all(format != formats.get(name) for name in node.inputs)
            count = f" ×{copies[node.name]}" if copies[node.name] > 1 else ""
            cells = _title(node) + count, _shortened(arguments), str(format) if changed else ""
            inputs = {drawn_as[name] for name in node.inputs}
            yield _Row(inputs, node.outputs, cells, f"{node.origin}: {arguments}")


def _output_rows(pipe: Pipeline) -> Iterator[_Row]:
    drawn_as = _drawn_as(pipe.graph)
    for field, output in pipe.graph.outputs.items():
        described = output if isinstance(output, str) else f"a list of {len(output)}"
        cells = f"→ {field}", "" if described == field else _shortened(described), ""
        yield _Row({drawn_as[name] for name in flatten(output)}, (), cells)


def _drawn_as(graph: Graph) -> dict[str, str]:
    """Returns, for each value's name, the name of the value that represents it in the diagram.

    A copy is drawn as the first copy, and an image's annotations as that image.
    """
    drawn: dict[str, str] = {}
    for node in graph.nodes:
        for name in node.outputs:
            original = node.inputs[0] if node.op.role == "accessor" else COPY_INDEX.sub("[0]", name)
            drawn[name] = drawn.get(original, name)
    return drawn


def _title(node: Node) -> str:
    """Returns a node's title: its name, followed by its op unless the name already says it."""
    name = COPY_INDEX.sub("", node.name)
    stem = re.sub(r"#\d+$", "", name)
    return _shortened(stem if stem.rpartition("/")[2] == node.op.name else f"{name}: {node.op.name}")


def _shortened(text: str) -> str:
    """Returns the text, with an ellipsis in place of its middle if it is too long for a cell."""
    half = _MAX_CELL_CHARS // 2
    return text if len(text) <= _MAX_CELL_CHARS else f"{text[: half - 1]}…{text[-half:]}"


def _route(rows: list[_Row]) -> tuple[list[int], list[tuple[int, int]]]:
    """Returns each row's lane, and the edges as pairs of row numbers.

    A row holds its lane down to the last row that uses its values.
    """
    producers = {name: number for number, row in enumerate(rows) for name in row.outputs}
    edges = [(producers[name], end) for end, row in enumerate(rows) for name in sorted(row.inputs)]
    last_consumer = dict(edges)
    held_until = dict[int, int]()
    lanes: list[int] = []
    for number in range(len(rows)):
        inherited = [lanes[start] for start, end in edges if end == number]
        free = (lane for lane in (*sorted(inherited), *range(len(rows))) if held_until.get(lane, 0) <= number)
        lanes.append(next(free))
        held_until[lanes[-1]] = last_consumer.get(number, number)
    return lanes, edges


def _edge_element(lane: int, start: int, to_lane: int, end: int) -> Element:
    """Returns the line from row `start` down its lane, which curves into `to_lane` at row `end`."""
    x, to_x = _lane_x(lane), _lane_x(to_lane)
    y = _row_y(end)
    path = f"M{x} {_row_y(start)}V{y - _ROW_HEIGHT * 0.7}Q{x} {y} {to_x} {y}"
    return element("path", d=path, fill="none", stroke=RULE, stroke_width=2)


def _row_element(row: _Row, x: float, y: float, column_lefts: list[float]) -> Element:
    """Returns a row's dot, texts and tooltip. The dot of a pipeline's output is hollow."""
    dot = element(
        "circle", cx=x, cy=y, r=4, fill=ACCENT if row.outputs else CARD, stroke=ACCENT, stroke_width=2
    )
    styles = {"font_weight": "bold"}, {"fill": FAINT_INK}, {"fill": ACCENT}
    cells = zip(row.cells, column_lefts, styles, strict=False)
    texts = (element("text", text, x=left, y=y + 4, **style) for text, left, style in cells if text)
    return element("g", element("title", row.tooltip), dot, *texts)


def _lane_x(lane: int) -> float:
    return _MARGIN + _LANE_WIDTH * lane


def _row_y(row: int) -> float:
    return 6 + _ROW_HEIGHT * (row + 0.5)
