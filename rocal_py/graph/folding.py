"""Shortens the nodes of a pipeline file to what a person would write, with no change to the graph.

An entry is a node as plain data. Choices become `one_of` and `some_of` again, and a `name` or an `input` that
reading the file would supply is left out.
"""

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rocal_py.graph.branches import BRANCHES
from rocal_py.graph.builder import Builder, CallSite
from rocal_py.lowering.chunk import Column
from rocal_py.ops.declare import OPS, Op

Entry = dict[str, Any]

_STRUCTURE = "op", "name", "input", "options"


def shortened(entries: Sequence[Entry], outputs: Collection[str]) -> list[Entry]:
    """Returns entries that mean the same as these, each of which has its `name` and `input` in full."""
    folded = _folded(entries, outputs)
    previous, named = None, set(outputs)
    for entry in folded:
        if "input" in entry and entry["input"] == previous:
            del entry["input"]
        named.update(_listed(entry.get("input", [])))
        if entry["op"] in BRANCHES or OPS[entry["op"]].outputs[0] is not Column:
            previous = _listed(entry["name"])[0]
    _drop_default_names(folded, named)
    return folded


def _folded(entries: Sequence[Entry], outputs: Collection[str]) -> list[Entry]:
    """Returns copies of the entries, with one entry in place of those of each choice that allows it."""
    folded, start = [], 0
    names = [entry["name"] for entry in entries]
    while start < len(entries):
        entry, end = dict(entries[start]), start + 1
        name = str(entry["name"]).removesuffix("/pick")
        if entry["op"] == "control.pick" and name in names[end:]:
            stop = names.index(name) + 1
            read = [*outputs, *(one for later in entries[stop:] for one in _listed(later.get("input", [])))]
            is_closed = not any(one.startswith(f"{name}/") for one in read)
            if is_closed and (branch := _branch(entries[start:stop], name)):
                entry, end = branch, stop
        folded.append(entry)
        start = end
    return folded


def _branch(members: Sequence[Entry], name: str) -> Entry | None:
    """Returns the `one_of` or `some_of` that expands to exactly these entries, if there is one."""
    pick, first = members[0], next((one for one in members if "input" in one), {})
    arguments = {key: value for key, value in pick.items() if key not in _STRUCTURE}
    options = []
    for k in range(len(pick["weights"])):
        scope = f"{name}/0/{k}/" if arguments.get("shuffle") else f"{name}/{k}/"
        option = _folded([one for one in members if str(one["name"]).startswith(scope)], ())
        for entry in option:
            entry["name"] = str(entry["name"]).removeprefix(scope)
            entry.pop("input", None)
        _drop_default_names(option, ())
        options.append(option)
    kind = "some_of" if "first" in members[-1] else "one_of"
    if not all(options) or not isinstance(first.get("input"), str) or (kind == "one_of" and "n" in arguments):
        return None
    if all(type(weight) is int and weight == 1 for weight in pick["weights"]):
        del arguments["weights"]
    branch = {"op": kind, "name": name, "input": first["input"], **arguments, "options": options}
    recorder = _Recorder()
    recorder.expand([branch], first["input"])
    return branch if recorder.entries == list(members) else None


def _drop_default_names(entries: Sequence[Entry], named: Collection[str]) -> None:
    """Deletes each name that a node would get anyway, unless the file refers to it."""
    counts: Counter[str] = Counter()
    for entry in entries:
        kind = entry["op"]
        default = f"{kind}#{counts[kind]}"
        is_reader = kind in OPS and OPS[kind].role == "reader"
        names = [default, *OPS[kind].side_outputs] if is_reader else default
        if entry["name"] == names and not any(f"{one}.".startswith(f"{default}.") for one in named):
            del entry["name"]
            counts[kind] += 1


class _Recorder(Builder):
    """A builder that checks nothing, and keeps the entry of each node that it is given."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []

    def expand(self, entries: Sequence[Entry], image: str) -> str:
        """Adds a chain of entries after an image, as reading them would, and returns the last result."""
        at = CallSite("", 0)
        for entry in entries:
            kind = entry["op"]
            name = self.name(kind, entry.get("name"))
            arguments = {key: value for key, value in entry.items() if key not in _STRUCTURE}
            if kind in BRANCHES:
                options = [functools.partial(self.expand, option) for option in entry["options"]]
                image = BRANCHES[kind](self, image, options, arguments, name, at)
            else:
                (image,) = self.add(OPS[kind], [image], arguments, [name], at)
        return image

    def add(
        self,
        op: Op,
        inputs: Sequence[str],
        arguments: Mapping[str, Any],
        names: Sequence[str],
        origin: CallSite,
    ) -> tuple[str, ...]:
        read = {"input": inputs[0] if len(inputs) == 1 else list(inputs)} if inputs else {}
        self.entries.append({"op": op.name, "name": names[0], **read, **arguments})
        return tuple(names)


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names
