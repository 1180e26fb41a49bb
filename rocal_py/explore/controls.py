"""Finds what can be tuned in a pipeline file: each number of each node, by the declaration of its op."""

import types
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

from rocal_py.arguments import Drawn, Float, NonNegative, Positive, Random, ScalarOrList, Within, mark, unwrap
from rocal_py.compat.ops import find_op
from rocal_py.explore.spans import Span, span_of
from rocal_py.graph.branches import BRANCHES
from rocal_py.graph.editing import KeyPath, as_plain_data
from rocal_py.graph.from_yaml import WIRING, node_keys, reference_in
from rocal_py.ops.declare import OPS, REQUIRED, Argument, Op
from rocal_py.parameters.notation import OPTIONS, SCHEDULES

_MAX_ITEMS = 32
"""A longer list is data, and gets no controls."""
_COUNT = Annotated[int, Within(1)]
_WEIGHTS = tuple[NonNegative, ...]
_SHAPES = {"normal": {"mean": None, "stddev": NonNegative}, "beta": {"alpha": Positive, "beta": Positive}}
"""The name of each number of a distribution, and its type if that is not the argument's own."""


@dataclass(frozen=True)
class Control:
    """A value in a pipeline file, with what is needed to show and to change it.

    In a `Group`, the value is a number, a range `[low, high]`, or None for an argument that is not set.
    """

    label: str
    path: KeyPath
    value: Any
    name: str
    """The name of the argument that it belongs to."""
    annotation: Any
    default: Any = None
    implied: Mapping[KeyPath, Any] = field(default_factory=dict)
    """The defaults that must be written out before it is changed."""
    is_minor: bool = False
    """Whether it is seldom tuned, and so is folded away at first."""
    reference: str = ""
    """The var or parameter that holds it, if any."""
    time: tuple[str, float | None] | None = None
    """For a part of a schedule: "epoch" or "step", and which one. None stands for the value itself."""
    siblings: Sequence[Any] = ()
    """The values that share its scale."""
    item_names: Sequence[str] = ()
    """If it is a list of weights: what each is the weight of."""

    @property
    def numbers(self) -> list[float]:
        """The one or two numbers of its value."""
        values = self.value if isinstance(self.value, list) else [self.value]
        return [value + 0 for value in values]  # a flag may be written as a bool

    @property
    def span(self) -> Span:
        """The span of a slider for it."""
        values = [*self.numbers, *filter(_is_number, self.siblings)]
        return span_of(self.name, self.annotation, self.default, values)

    def edits(self, value: Any) -> dict[KeyPath, Any]:
        """Returns the changes to the file that give it a value. None unsets it."""
        if value is None and self.path[:-1] == ("vars",):
            value = ""  # a var that is null is a required one
        return {**self.implied, self.path: value}

    def part(self, key: Any, label: str = "", **changes: Any) -> Self:
        """Returns the control of one item of its value."""
        label = f"{self.label} {label}".strip()
        return replace(self, path=(*self.path, key), value=self.value[key], label=label, **changes)

    def written_as(self, value: Any) -> Self:
        """Returns the control with a value that the file only implies."""
        return replace(self, value=value, implied={**self.implied, self.path: value})


class Group(NamedTuple):
    """The controls of one node of the file. A block's nodes come once, however often it is used."""

    title: str
    path: KeyPath
    depth: int
    """How many blocks and choices it lies in."""
    is_on: bool | None
    """None if it cannot be turned off, as a reader cannot."""
    controls: list[Control]


def groups_of(document: Any) -> list[Group]:
    """Returns a group for each node that has something to tune, in order. The document must be valid."""
    groups = _Finder(document).nodes(document["nodes"], ("nodes",), 0, "")
    return [group for group in groups if group.controls or group.is_on is not None]


class _Finder:
    """Walks a document's nodes, and follows each `$name` to the place that holds its value."""

    def __init__(self, document: Any) -> None:
        self._sections = {name: document.get(name) or {} for name in ("vars", "parameters", "blocks")}
        self._uses: dict[str, dict[str, Control]] = {}
        """By block and argument: its first use within the block, from which it takes its type."""

    def nodes(self, nodes: Any, path: KeyPath, depth: int, block: str) -> Iterator[Group]:
        """Yields the groups of a node or a list of them. `block` is the block that they are in, if any."""
        if isinstance(nodes, list):
            for index, node in enumerate(nodes):
                yield from self.nodes(node, (*path, index), depth, block)
            return
        node, kind = nodes, nodes["op"]
        declared = self._declared_arguments(kind)
        if self._var_or(node_keys(node, declared).get("disabled")):
            yield Group(_title(node), path, depth, False, [])
            return
        inner: list[Group] = []
        if kind in self._sections["blocks"]:
            if kind not in self._uses:
                self._uses[kind] = {}
                body = self._sections["blocks"][kind]["nodes"]
                inner += self.nodes(body, ("blocks", kind, "nodes"), depth + 1, kind)
            arguments, has_switch = self._block_arguments(node, path), "disabled" not in declared
        elif kind in BRANCHES:
            inner += self.nodes(node["options"], (*path, "options"), depth + 1, block)
            arguments, has_switch = _branch_arguments(node, path), True
        else:
            op = find_op(kind)
            arguments, has_switch = _op_arguments(op, node, path), "p" in op.arguments and bool(op.inputs)
        if "copies" in node:
            arguments.append(_argument("copies", Argument(_COUNT), node, path))
        controls = [control for argument in arguments for control in self._split(argument, block)]
        yield Group(_title(node), path, depth, has_switch or None, controls)
        yield from inner

    def _declared_arguments(self, block: str) -> Mapping[str, Any]:
        """Returns a block's arguments with their defaults. An op or a branch has none."""
        return (self._sections["blocks"].get(block) or {}).get("args") or {}

    def _block_arguments(self, node: Any, path: KeyPath) -> list[Control]:
        declared = self._declared_arguments(node["op"])
        arguments = [
            replace(
                _argument(name, Argument(use.annotation, declared[name]), node, path),
                name=use.name,
                default=use.default,
                is_minor=False,
            )
            for name, use in self._uses[node["op"]].items()
            if name not in WIRING
        ]
        if "p" in node_keys(node, declared):
            arguments.append(_argument("p", OPS["control.pick"].arguments["p"], node, path))
        return arguments

    def _var_or(self, value: Any) -> Any:
        """Returns the value of the var that a `$name` stands for, and any other value as it is."""
        return self._sections["vars"].get(reference_in(value), value)

    def _split(self, control: Control, block: str) -> Iterator[Control]:
        """Yields a control for each number and range in a value."""
        control = replace(control, annotation=_without_none(control.annotation))
        value, annotation = control.value, control.annotation
        parts: Iterable[Control] = ()
        if not _holds_numbers(annotation):
            return
        if name := reference_in(value):
            yield from self._follow(name, control, block)
        elif value is None and (random := mark(annotation, Random)):
            parts = [control.written_as(_uniform(random))]
        elif value in (None, "", []):
            yield replace(control, value=None, is_minor=True)
        elif _members(annotation):
            parts = _items(control)
        elif _is_number(value) or _is_range(value):
            yield control
        elif isinstance(value, list):
            parts = control.part(0, "from"), control.part(1, "to")
        elif isinstance(value, dict):
            parts = self._distribution_parts(control)
        for part in parts:
            yield from self._split(part, block)

    def _follow(self, name: str, control: Control, block: str) -> Iterator[Control]:
        """Yields the controls of a `$name`. A block's argument gets its controls where the block is used."""
        if control.path[0] == "vars":  # there a dollar sign is only text
            return
        if name in self._declared_arguments(block):
            self._uses[block].setdefault(name, control)
            return
        section = "parameters" if name in self._sections["parameters"] else "vars"
        if (value := self._sections[section].get(name)) is not None:
            if isinstance(value, dict) and value.get("type") == "int":
                control = replace(control, annotation=Annotated[control.annotation, Drawn(integer=True)])
            held = replace(control, path=(section, name), value=value, implied={}, reference=name)
            yield from self._split(held, "")

    def _distribution_parts(self, control: Control) -> Iterator[Control]:
        """Yields the parts of a distribution, a schedule or arithmetic, each of which may be another."""
        written = control.value
        kind = next((key for key in written if key in OPTIONS), next(iter(written)))
        inner = control.part(kind)
        if kind in ("value", "uniform", "log_uniform"):
            yield inner
        elif kind == "values":
            yield from self._choices(control)
        elif kind in SCHEDULES and isinstance(inner.value, dict):
            yield from self._points(inner, self._var_or(written.get("by", "epoch")))
        elif kind in _SHAPES and isinstance(inner.value, list):
            for index, (name, own) in enumerate(_SHAPES[kind].items()):
                part = inner.part(index, name)
                yield replace(part, name=name, annotation=own, default=None) if own else part
            if "clip" in written:
                yield control.part("clip", "clip")
        elif isinstance(inner.value, list):
            for index in range(len(inner.value)):
                yield inner.part(index, f"{kind} {index + 1}", annotation=Float, default=None)

    def _choices(self, control: Control) -> Iterator[Control]:
        """Yields the weights of a `values` distribution, and the values too unless they are just 0 and 1."""
        values = control.part("values")
        names = [*map(str, self._var_or(values.value))]
        if "frequencies" not in control.value:
            control = control.written_as({**control.value, "frequencies": [1] * len(names)})
        yield control.part(
            "frequencies", "weight", name="", annotation=_WEIGHTS, default=None, item_names=names
        )
        if isinstance(values.value, list) and len(names) <= _MAX_ITEMS and sorted(names) != ["0", "1"]:
            yield from (values.part(k, f"value {k + 1}", siblings=values.value) for k in range(len(names)))

    def _points(self, schedule: Control, by: str) -> Iterator[Control]:
        """Yields a control for each point of a schedule, and one for each time that is a `$name`."""
        for key in schedule.value:
            if _is_number(time := self._var_or(key)):
                label = f"at {by} {time:g}" if time >= 0 else "at first"
                yield schedule.part(key, label, time=(by, time), siblings=[*schedule.value.values()])
            else:  # it is a block's argument
                yield schedule.part(key, f"at {key}")
            if name := reference_in(key):
                yield Control(name, schedule.path, key, name, Annotated[int, Within(0)], time=(by, None))


def _title(node: Any) -> str:
    """Returns a node's op, after its name if it has one of its own."""
    name = node.get("name")
    is_own = isinstance(name, str) and name.rpartition("/")[2].partition("#")[0] != node["op"]
    return f"{name}: {node['op']}" if is_own else str(node["op"])


def _argument(name: str, argument: Argument, node: Any, path: KeyPath) -> Control:
    """Returns the control of a whole argument. One that the node leaves out is minor, and has its default."""
    default = None if argument.default is REQUIRED else as_plain_data(argument.default)
    control = Control(name, (*path, name), node.get(name), name, argument.annotation, default)
    return control if name in node else replace(control.written_as(default), is_minor=True)


def _op_arguments(op: Op, node: Any, path: KeyPath) -> list[Control]:
    """Returns a control for each argument of a call of an op."""
    if op.name == "control.select":
        return []
    keys = {op.synonyms.get(key, key): key for key in node}
    given = {name: node[keys[name]] for name in op.arguments if name in keys}
    defaults = op.defaults(given)
    controls = []
    for name, argument in op.arguments.items():
        argument = argument._replace(default=defaults.get(name, argument.default))
        control = _argument(keys.get(name, name), argument, node, path)
        if op.role == "reader" or op.name == "control.pick":  # their defaults are no matter of taste
            controls += [replace(control, is_minor=op.role == "reader")] * (name in given)
            continue
        # An op with no arguments is random. Giving it one must not make the others neutral.
        after = op.defaults({**given, name: None})
        randoms = {
            (*path, other): _uniform(mark(op.arguments[other].annotation, Random))
            for other in after
            if after[other] != defaults[other]
        }
        is_random = (control.value is None and mark(argument.annotation, Random)) or _is_span(control)
        is_all_there_is = name in op.own_arguments and given.keys().isdisjoint(op.own_arguments)
        controls.append(
            replace(
                control,
                default=op.arguments[name].default,
                implied=randoms | dict(control.implied),
                is_minor=control.is_minor and not (is_random or is_all_there_is),
            )
        )
    return controls


def _branch_arguments(node: Any, path: KeyPath) -> list[Control]:
    """Returns a control for each argument of a `one_of` or a `some_of`."""
    options = node["options"] if isinstance(node["options"], list) else [node["options"]]
    names = [(option[0] if isinstance(option, list) else option)["op"] for option in options]
    declared = OPS["control.pick"].arguments
    weights = _argument("weights", declared["weights"]._replace(default=[1] * len(names)), node, path)
    others = ("n", "p") if node["op"] == "some_of" else ("p",)
    return [
        *(replace(_argument(name, declared[name], node, path), is_minor=False) for name in others),
        replace(weights, label="weight", item_names=names),
    ]


def _items(control: Control) -> Iterator[Control]:
    """Yields the controls of the items of a list or a record. A range stays one control."""
    members = _members(control.annotation)
    first = next(iter(members.values()))
    value = control.value
    if isinstance(unwrap(control.annotation)[0], type):  # a record, which may be written as its first field
        if isinstance(value, dict):
            for name in value:
                yield control.part(name, name * (members[name] is not first), annotation=members[name])
        else:
            yield replace(control, annotation=first)
    elif not isinstance(value, list) or _is_span(control):
        yield replace(control, annotation=first)
    elif len(value) <= _MAX_ITEMS:
        numbers = [str(k + 1) for k in range(len(value))] if len(value) > 1 else [""]
        labels = [f"of {name}" for name in control.item_names] or numbers
        for k, label in enumerate(labels):
            own = members.get(k, first)
            yield control.part(k, label, annotation=own, siblings=value if len(members) == 1 else ())


def _members(annotation: Any) -> dict[Any, Any]:
    """Returns the types of a tuple's items by index, or of a record's by name. A free list has just one."""
    base = unwrap(annotation)[0]
    if typing.get_origin(base) is tuple:
        return {k: member for k, member in enumerate(typing.get_args(base)) if member is not ...}
    is_record = isinstance(base, type) and issubclass(base, tuple)
    return typing.get_type_hints(base, include_extras=True) if is_record else {}


def _holds_numbers(annotation: Any) -> bool:
    annotation = _without_none(annotation)
    is_number = bool(mark(annotation, Drawn)) or unwrap(annotation)[0] in (int, float)
    return is_number or any(map(_holds_numbers, _members(annotation).values()))


def _without_none(annotation: Any) -> Any:
    """Returns `X` for `X | None`, and any other type as it is."""
    base = unwrap(annotation)[0]
    is_optional = typing.get_origin(base) in (typing.Union, types.UnionType) and not mark(annotation, Drawn)
    return typing.get_args(base)[0] if is_optional else annotation


def _is_span(control: Control) -> bool:
    """Whether an argument is a pair that says from what to what. A pair that may be one number is a size."""
    annotation = _without_none(control.annotation)
    is_pair = [*_members(annotation)] == [0, 1] and ScalarOrList not in unwrap(annotation)[1]
    return is_pair and _is_range(control.value)


def _uniform(random: Random) -> dict[str, Any]:
    return {"uniform": [random.start, random.end]}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _is_range(value: Any) -> bool:
    return (
        isinstance(value, list) and len(value) == 2 and all(map(_is_number, value)) and value[0] <= value[1]
    )
