"""Builds the JSON Schema of pipeline files, with which an editor completes and checks them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from rocal_py.compat.ops import IGNORED_ARGUMENTS
from rocal_py.graph.arg_types import DISTRIBUTION, VAR, Schema, arg_type_of
from rocal_py.graph.branches import BRANCHES
from rocal_py.graph.editing import as_plain_data
from rocal_py.graph.settings import SETTINGS
from rocal_py.graph.versions import VERSIONS
from rocal_py.lowering.chunk import Encoded
from rocal_py.ops.declare import REQUIRED, Argument, Op
from rocal_py.parameters.arithmetic import OPERATORS
from rocal_py.parameters.notation import OPTIONS, SCHEDULES
from rocal_py.reference.catalog import branch_arguments, description, shipped_ops

_NUMBER: Schema = {"anyOf": [{"type": "number"}, VAR]}
_DRAWN: Schema = {"anyOf": [{"type": "number"}, VAR, DISTRIBUTION]}
_NODE: Schema = {"$ref": "#/definitions/node"}
_NODES: Schema = {"type": "array", "items": _NODE, "minItems": 1}
_NAMES: Schema = {"$ref": "#/definitions/names"}


def schema_text() -> str:
    """Returns the schema as JSON, with a line for each definition, so that one op's change is one line."""
    document = _document()
    definitions = document.pop("definitions")
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(schema)}" for name, schema in definitions.items())
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in document.items())
    return f'{{\n{head} "definitions": {{\n{lines}\n }}\n}}\n'


def _document() -> Schema:
    """Returns the whole schema: the sections of a pipeline file, and the definitions that they refer to."""
    ops = {op.name: _op_schema(op) for op in shipped_ops()} | {
        name: _branch_schema(name) for name in BRANCHES
    }
    settings = {name: arg_type_of(annotation).schema for name, annotation in SETTINGS.items()}
    settings["cache_size"] = {"type": ["integer", "string", "null"]}
    block = _closed_object({"args": {"type": ["object", "null"]}, "nodes": _NODES}, ["nodes"])
    parameter = {
        "anyOf": [{"type": "number"}, VAR, *_distribution_schemas({"type": {"enum": ["int", "float"]}})]
    }
    sections = {
        "version": {"enum": list(VERSIONS)},
        "vars": {
            "type": ["object", "null"],
            "description": "Values that the caller can override, or must if null.",
        },
        "settings": {"type": ["object", "null"], "properties": settings},
        "parameters": {"type": ["object", "null"], "additionalProperties": parameter},
        "blocks": {"type": ["object", "null"], "additionalProperties": block},
        "nodes": _NODES,
        "outputs": {"anyOf": [_NAMES, {"type": "object", "additionalProperties": _NAMES}]},
    }
    operands = {"type": "array", "items": _DRAWN, "minItems": 2, "maxItems": 2}
    expressions = [_closed_object({name: operands}, [name]) for name in OPERATORS]
    definitions = {
        "var": {"type": "string", "pattern": r"\$"},
        "names": {"type": ["string", "integer", "array"], "items": _NAMES},
        "distribution": {"anyOf": [*_distribution_schemas({}), *expressions]},
        "node": _node_schema(ops),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A rocal_py pipeline",
        **_closed_object(sections, ["nodes", "outputs"]),
        "definitions": definitions | {f"op.{name}": schema for name, schema in ops.items()},
    }


def _node_schema(ops: Mapping[str, Schema]) -> Schema:
    """Returns the schema of any node, which applies the schema of the op that the node names.

    An op that is not in `ops` is allowed, since it may be a block or a user's own op.
    """
    structure = {
        "op": {"anyOf": [{"enum": [*ops]}, {"type": "string"}]},
        "name": _NAMES,
        "input": _NAMES,
        "copies": {"anyOf": [{"type": "integer", "minimum": 1}, VAR]},
        "disabled": {"anyOf": [{"type": "boolean"}, VAR]},
    }
    cases = [
        {
            "if": {"properties": {"op": {"const": name}}, "required": ["op"]},
            "then": {"$ref": f"#/definitions/op.{name}"},
        }
        for name in ops
    ]
    return {"type": "object", "properties": structure, "required": ["op"], "allOf": cases}


def _op_schema(op: Op) -> Schema:
    """Returns the schema of a node that calls this op."""
    required = [name for name, argument in op.own_arguments.items() if argument.default is REQUIRED]
    tolerated = {*IGNORED_ARGUMENTS.get(op.name, ()), "device"}
    if Encoded in op.inputs.values():  # a decoder forwards reader arguments to its reader
        tolerated |= {
            name for reader in shipped_ops() if reader.role == "reader" for name in reader.arguments
        }
    arguments = _argument_schemas(op.arguments) | {"op": {"description": description(op)}}
    arguments |= {usual: arguments[own] for usual, own in op.synonyms.items()}
    required = [name for name in required if name not in op.synonyms.values()]
    return _call_schema(arguments, required * (op.role != "reader"), tolerated - arguments.keys())


def _branch_schema(name: str) -> Schema:
    """Returns the schema of a `one_of` or `some_of` node."""
    options = {"type": "array", "items": {"anyOf": [_NODE, _NODES]}, "minItems": 1}
    return _call_schema(_argument_schemas(branch_arguments(name)) | {"options": options}, ["options"], ())


def _call_schema(arguments: Schema, required: list[str], tolerated: Iterable[str]) -> Schema:
    """Returns the schema of a node with these arguments.

    The `tolerated` names are matched by a pattern, so that an editor accepts them but does not offer them.
    """
    pattern = "|".join(["op", "name", "input", "copies", "disabled", *sorted(tolerated)])
    return _closed_object(arguments, required) | {"patternProperties": {f"^({pattern})$": {}}}


def _argument_schemas(arguments: Mapping[str, Argument]) -> Schema:
    """Returns each argument's schema by name, with its default if it has one."""
    return {
        name: arg_type_of(argument.annotation).schema
        | ({} if argument.default in (REQUIRED, None) else {"default": as_plain_data(argument.default)})
        for name, argument in arguments.items()
    }


def _distribution_schemas(extra_properties: Schema) -> list[Schema]:
    """Returns a schema for each kind of distribution or schedule. Each also allows `extra_properties`."""
    numbers = {"anyOf": [{"type": "array", "items": _NUMBER}, VAR]}
    points = {"anyOf": [{"type": "object", "additionalProperties": _NUMBER}, VAR]}
    pair = {"anyOf": [{"type": "array", "items": _DRAWN, "minItems": 2, "maxItems": 2}, VAR]}
    keys: dict[str, Any] = {
        "value": _NUMBER,
        "values": numbers,
        "frequencies": numbers,
        "clip": {"anyOf": [{"type": "array", "minItems": 2, "maxItems": 2}, VAR]},
        "per": {"anyOf": [{"enum": ["sample", "batch", "frame"]}, VAR]},
        "hold": {"anyOf": [{"type": ["integer", "null"], "minimum": 1}, VAR]},
        "by": {"anyOf": [{"enum": ["epoch", "step"]}, VAR]},
        "multiple_of": _NUMBER,
        **dict.fromkeys(SCHEDULES, points),
    }
    return [
        _closed_object({key: keys.get(key, pair) for key in (kind, *options)} | extra_properties, [kind])
        for kind, options in OPTIONS.items()
    ]


def _closed_object(properties: Schema, required: list[str]) -> Schema:
    """Returns the schema of a mapping that may have only these properties."""
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
