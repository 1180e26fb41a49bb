"""A graph as an image: a row for each node, beside lanes that carry each value to the nodes that read it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from rocal_py.graph.nodes import Graph, Node, flatten
from rocal_py.graph.to_yaml import describe_arguments
from rocal_py.markup import ACCENT, CARD, FAINT_INK, PAPER, RULE, element, svg
from rocal_py.pipeline import Pipeline

COPY = re.compile(r"\[(\d+)\]")
"""In the name of a node that `copies` made."""

_ROW, _LANE, _MARGIN = 26, 14, 18
_LETTER = 7.25
_ARGUMENT_LETTERS = 72


class _Row(NamedTuple):
    inputs: set[str]
    outputs: tuple[str, ...]
    cells: tuple[str, str, str]
    """What it is, its arguments, and what it gives."""
    hint: str = ""


def diagram(pipe: Pipeline) -> str:
    """As SVG. Of a block's copies, only the first is drawn."""
    rows = [*_node_rows(pipe), *_output_rows(pipe)]
    lanes, edges = _route(rows)
    lefts: list[float] = [_MARGIN + _LANE * (max(lanes) + 1)]
    for column in zip(*(row.cells for row in rows), strict=True):
        lefts.append(round(lefts[-1] + _LETTER * max(map(len, column)) + _MARGIN))
    stripes = (
        element("rect", y=_y(number) - _ROW / 2, width=lefts[-1], height=_ROW, fill=PAPER)
        for number in range(1, len(rows), 2)
    )
    curves = (_edge(lanes[start], start, lanes[end], end) for start, end in edges)
    marks = (_mark(row, _x(lanes[number]), _y(number), lefts) for number, row in enumerate(rows))
    return svg(lefts[-1], _y(len(rows)) - _ROW / 2 + 6, *stripes, *curves, *marks)


def _node_rows(pipe: Pipeline) -> Iterator[_Row]:
    graph = pipe.graph
    nodes = [node for node in graph.nodes if node.op.role != "accessor"]
    drawn_as = _drawn_as(graph)
    copies = Counter(drawn_as[node.name] for node in nodes)
    formats = {}
    for node in nodes:
        formats[node.name] = format = pipe.format_of(node.name)
        if node.name in copies:
            arguments = describe_arguments(graph, node)
            changed = format and all(format != formats.get(name) for name in node.inputs)
            count = f" ×{copies[node.name]}" * (copies[node.name] > 1)
            cells = _title(node) + count, _clipped(arguments), str(format) if changed else ""
            inputs = {drawn_as[name] for name in node.inputs}
            yield _Row(inputs, node.outputs, cells, f"{node.origin}: {arguments}")


def _output_rows(pipe: Pipeline) -> Iterator[_Row]:
    drawn_as = _drawn_as(pipe.graph)
    for field, output in pipe.graph.outputs.items():
        described = output if isinstance(output, str) else f"a list of {len(output)}"
        cells = f"→ {field}", "" if described == field else _clipped(described), ""
        yield _Row({drawn_as[name] for name in flatten(output)}, (), cells)


def _drawn_as(graph: Graph) -> dict[str, str]:
    """A copy is drawn as the first copy, and what travels with an image as that image."""
    drawn: dict[str, str] = {}
    for node in graph.nodes:
        for name in node.outputs:
            like = node.inputs[0] if node.op.role == "accessor" else COPY.sub("[0]", name)
            drawn[name] = drawn.get(like, name)
    return drawn


def _title(node: Node) -> str:
    name = COPY.sub("", node.name)
    stem = re.sub(r"#\d+$", "", name)
    return _clipped(stem if stem.rpartition("/")[2] == node.op.name else f"{name}: {node.op.name}")


def _clipped(text: str) -> str:
    half = _ARGUMENT_LETTERS // 2
    return text if len(text) <= _ARGUMENT_LETTERS else f"{text[: half - 1]}…{text[-half:]}"


def _route(rows: list[_Row]) -> tuple[list[int], list[tuple[int, int]]]:
    """Each row's lane, and the edges between rows. A row holds its lane down to its last reader."""
    makers = {name: number for number, row in enumerate(rows) for name in row.outputs}
    edges = [(makers[name], end) for end, row in enumerate(rows) for name in sorted(row.inputs)]
    last_reader, held_until = dict(edges), dict[int, int]()
    lanes: list[int] = []
    for number in range(len(rows)):
        inherited = [lanes[start] for start, end in edges if end == number]
        free = (lane for lane in (*sorted(inherited), *range(len(rows))) if held_until.get(lane, 0) <= number)
        lanes.append(next(free))
        held_until[lanes[-1]] = last_reader.get(number, number)
    return lanes, edges


def _edge(lane: int, start: int, to_lane: int, end: int) -> Element:
    x, to_x, y = _x(lane), _x(to_lane), _y(end)
    path = f"M{x} {_y(start)}V{y - _ROW * 0.7}Q{x} {y} {to_x} {y}"
    return element("path", d=path, fill="none", stroke=RULE, stroke_width=2)


def _mark(row: _Row, x: float, y: float, lefts: list[float]) -> Element:
    dot = element(
        "circle", cx=x, cy=y, r=4, fill=ACCENT if row.outputs else CARD, stroke=ACCENT, stroke_width=2
    )
    looks = {"font_weight": "bold"}, {"fill": FAINT_INK}, {"fill": ACCENT}
    cells = zip(row.cells, lefts, looks, strict=False)
    texts = (element("text", text, x=left, y=y + 4, **look) for text, left, look in cells if text)
    return element("g", element("title", row.hint), dot, *texts)


def _x(lane: int) -> float:
    return _MARGIN + _LANE * lane


def _y(row: int) -> float:
    return 6 + _ROW * (row + 0.5)
