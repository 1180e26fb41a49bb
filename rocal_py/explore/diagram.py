"""Draws a pipeline's graph as SVG, which is how a notebook displays a pipeline.

Each node and each output is a row of wrapped text. Beside the rows, lines in vertical lanes join each node to
the nodes that use its values.
"""

import re
import textwrap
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

_WIDTH = 800
"""The widest diagram, in pixels. It fits JupyterLab, with its file browser open, in a window of 1,280."""
_LINE_HEIGHT = 16
_PADDING = 5
_LANE_WIDTH = 14
_MARGIN = 18
_CHAR_WIDTH = 7.25
_MAX_TITLE_CHARS = 32
_MIN_ARGUMENT_CHARS = 40


class _Row(NamedTuple):
    """One row of the diagram: a node, or an output of the pipeline."""

    inputs: set[str]
    outputs: tuple[str, ...]
    title: str
    arguments: str
    format: str = ""
    """The image format, if the node changes it."""
    tooltip: str = ""


class _Column(NamedTuple):
    """Where a column of text starts, and how many characters it is wide."""

    left: float
    chars: int

    @property
    def right(self) -> float:
        """Where the next column may start."""
        return round(self.left + _CHAR_WIDTH * self.chars + _MARGIN)


def diagram(pipe: Pipeline) -> str:
    """Returns the pipeline's graph as SVG text. Of a block's copies, only the first is drawn."""
    rows = [*_node_rows(pipe), *_output_rows(pipe)]
    lanes, edges = _route(rows)
    titles = _Column(_lane_x(max(lanes) + 1), min(max(len(row.title) for row in rows), _MAX_TITLE_CHARS))
    room = max(int((_WIDTH - _MARGIN - titles.right) / _CHAR_WIDTH), _MIN_ARGUMENT_CHARS)
    longest = max(len(text) for row in rows for text in (row.arguments, row.format))
    details = _Column(titles.right, min(longest, room))
    top = _PADDING
    stripes, drawn_rows, dot_ys = [], [], []
    for number, row in enumerate(rows):
        dot_ys.append(top + _PADDING + _LINE_HEIGHT / 2)
        texts, line_count = _text_elements(row, titles, details, dot_ys[-1])
        drawn_rows.append(
            element("g", element("title", row.tooltip), _dot(row, lanes[number], dot_ys[-1]), *texts)
        )
        height = 2 * _PADDING + line_count * _LINE_HEIGHT
        stripes += [element("rect", y=top, width=details.right, height=height, fill=PAPER)] * (number % 2)
        top += height
    curves = (_edge_element(lanes[start], dot_ys[start], lanes[end], dot_ys[end]) for start, end in edges)
    return svg(details.right, top + _PADDING, *stripes, *curves, *drawn_rows)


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
            texts = _title(node) + count, arguments, str(format) if changed else ""
            inputs = {drawn_as[name] for name in node.inputs}
            yield _Row(inputs, node.outputs, *texts, node.origin)


def _output_rows(pipe: Pipeline) -> Iterator[_Row]:
    drawn_as = _drawn_as(pipe.graph)
    for field, output in pipe.graph.outputs.items():
        described = output if isinstance(output, str) else f"a list of {len(output)}"
        inputs = {drawn_as[name] for name in flatten(output)}
        yield _Row(inputs, (), f"→ {field}", "" if described == field else described)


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
    return stem if stem.rpartition("/")[2] == node.op.name else f"{name}: {node.op.name}"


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


def _edge_element(lane: int, y: float, to_lane: int, to_y: float) -> Element:
    """Returns the line from one dot down its lane, which curves into the lane of another dot."""
    x, to_x = _lane_x(lane), _lane_x(to_lane)
    path = f"M{x} {y}V{to_y - _LINE_HEIGHT}Q{x} {to_y} {to_x} {to_y}"
    return element("path", d=path, fill="none", stroke=RULE, stroke_width=2)


def _dot(row: _Row, lane: int, y: float) -> Element:
    """Returns a row's dot. That of a pipeline's output is hollow."""
    fill = ACCENT if row.outputs else CARD
    return element("circle", cx=_lane_x(lane), cy=y, r=4, fill=fill, stroke=ACCENT, stroke_width=2)


def _text_elements(row: _Row, titles: _Column, details: _Column, y: float) -> tuple[list[Element], int]:
    """Returns a row's texts, wrapped to their columns, and how many lines they take. The first is at `y`."""
    left = [(line, {"font_weight": "bold"}) for line in _wrapped(row.title, titles.chars)]
    right = [(line, {"fill": FAINT_INK}) for line in _wrapped(row.arguments, details.chars)]
    right += [(line, {"fill": ACCENT}) for line in _wrapped(row.format, details.chars)]
    texts = [
        element("text", line, x=column.left, y=y + 4 + number * _LINE_HEIGHT, **style)
        for column, lines in ((titles, left), (details, right))
        for number, (line, style) in enumerate(lines)
    ]
    return texts, max(len(left), len(right))


def _wrapped(text: str, width: int) -> list[str]:
    """Returns the lines of a text. A name stays with its value, where they fit on one line."""
    tied = text.replace(": ", ":\0") if "," in text else text
    return [line.replace("\0", " ") for line in textwrap.wrap(tied, max(width, 1), break_on_hyphens=False)]


def _lane_x(lane: int) -> float:
    return _MARGIN + _LANE_WIDTH * lane
