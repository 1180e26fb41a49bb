"""Builds the text of docs/ops.md, the reference page of the ops."""

from collections.abc import Iterator

from rocal_py.graph.branches import BRANCHES
from rocal_py.ops.declare import OUTPUT_ARGUMENTS, PROBABILITY_ARGUMENTS, SAMPLING_ARGUMENTS, Op
from rocal_py.reference.catalog import (
    argument_table,
    branch_entry,
    families,
    introduction,
    op_entry,
    shipped_ops,
)
from rocal_py.reference.gallery import example, illustrated_ops

ORIGINAL = "original"
"""The file name, without its suffix, of the example images before any op."""

_HEAD = f"""\
# Ops

<!-- Written by `python -m rocal_py.reference`, from the ops' declarations. -->

An op has one name and one set of arguments, in Python as `fn.resize(x, size=224)` and in a pipeline file as
`{{op: resize, size: 224}}`. `rocal-py ops NAME` prints its entry.

{{index}}

## Reading an entry

- A number marked \\~ can be drawn: a distribution, a schedule or a parameter may stand in for it.
- **Random** is the range that a number is drawn from when the op is given none of its own arguments, or when
  that number is null. With any argument given, the others take their defaults; `fill_value`,
  `interpolation_type` and `seed` do not count as given.
- A size is [height, width]. Colours and other constants are in units of 0 to 255, whatever the image's type.
- A fill is a number, a colour, or `{{image: 0, mask: 255}}`.

Every op takes a `name`. One that makes an image also takes these; `p` is the chance that it applies.
With `per: frame`, each frame of a [clip](video.md#ops-on-clips) draws for itself.

{argument_table(PROBABILITY_ARGUMENTS | OUTPUT_ARGUMENTS)}

Every reader also takes these.

{argument_table(SAMPLING_ARGUMENTS)}

The images show each example on these three from the sample set.

![Three images of the sample set](ops/{ORIGINAL}.jpg)
"""


def page_text() -> str:
    """Returns the whole page in Markdown: an index, a guide to the entries, and each family's ops."""
    grouped = families(shipped_ops())
    illustrated = illustrated_ops()
    names = {title: [op.name for op in family] for title, family in grouped.items()}
    names["Choices"] = [*BRANCHES]
    rows = (f"| {title} | {', '.join(map(_link, listed))} |" for title, listed in names.items())
    parts = [_HEAD.replace("{index}", "\n".join(["| Family | Ops |", "|---|---|", *rows])).rstrip()]
    for title, family in grouped.items():
        parts += [f"## {title}", introduction(family)]
        parts += [part for op in family for part in _section(op, op in illustrated)]
    parts += ["## Choices", *(f"{_heading(name)}\n\n{branch_entry(name)}" for name in BRANCHES)]
    return "\n\n".join(parts) + "\n"


def _link(name: str) -> str:
    return f"[`{name}`](#{name.replace('.', '')})"


def _heading(name: str) -> str:
    return f"### `{name}`"


def _section(op: Op, illustrated: bool) -> Iterator[str]:
    """Yields the paragraphs about one op: its heading, its entry and, if `illustrated`, its example."""
    yield _heading(op.name)
    yield op_entry(op)
    if illustrated:
        yield f"`{example(op)}`"
        yield f"![{op.name}](ops/{op.name}.jpg)"
