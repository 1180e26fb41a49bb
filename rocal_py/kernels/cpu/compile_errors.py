"""Turns Numba's report on a user's function into one sentence: the user's line, and what is wrong there."""

import difflib
import dis
import linecache
import os
import re
from types import CodeType
from typing import Any

from numba.core import ir, types
from numba.core.compiler import run_frontend
from numba.core.ir_utils import get_definition, guard

from rocal_py.builtins.dialect import is_helper
from rocal_py.errors import GraphError

_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")
_PLACE = re.compile(r'(?:File "|Raised from )(.+?)(?:", line | \()(\d+)')
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_STAGE = re.compile(r"^(Failed in.*\n)*")
_MIXED_RETURNS = "Can't unify return type"
_REASONS = {
    r"too many positional arguments": "the call has too many arguments",
    r"missing a required argument": "the call has too few arguments",
    r"wrong tuple length.*expected (\d+), got (\d+)": r"it unpacks \2 values into \1 names",
    r"Untyped global name '(\w+)'": r"compiled code cannot use `\1`",
    r"unsupported opcode \(IMPORT_NAME\)": "put the import outside the function",
    r"raised a specific error:\s+\w+: (?!Failed in)(.+)": r"\1",
    r">>> (\w+\(.*)": r"there is no \1",
}
"""What to say for each pattern in a report. The first that is found counts."""


def compile_or_explain(dispatcher: Any, signature: tuple[Any, ...], result_count: int) -> Any:
    """Compiles a user's function, and returns Numba's result.

    Args:
        dispatcher: Numba's dispatcher of the function.
        signature: The types of its arguments.
        result_count: How many numbers it must return.

    Raises:
        GraphError: It does not compile, or returns something else. The message quotes the line.
    """
    function = dispatcher.py_func
    try:
        dispatcher.compile(signature)
    except Exception as error:  # Numba lets errors of any type through
        if _MIXED_RETURNS in str(error):
            raise _return_error(function, result_count, "something else than another `return` does") from None
        raise _compile_error(function, error) from None
    result = dispatcher.overloads[signature]
    returned = result.signature.return_type
    items = list(returned) if isinstance(returned, types.BaseTuple) else [returned] * (returned != types.none)
    all_numbers = all(isinstance(item, types.Float | types.Integer | types.Boolean) for item in items)
    if len(items) != result_count or not all_numbers:
        raise _return_error(function, result_count, _numbers(len(items)) if all_numbers else str(returned))
    return result


def _compile_error(function: Any, error: Exception) -> GraphError:
    """Returns the error for the innermost line of the user's that a report names."""
    report = _COLOR_CODE.sub("", str(error))
    codes = _codes_of(function)
    files = {os.path.abspath(code.co_filename): code.co_filename for code in codes}
    # Numba nests the report of each call in its caller's. It gives no line for some unknown names.
    undefined = _UNDEFINED.search(report)
    unknown = undefined[1] if undefined else getattr(error, "name", None)
    places = [
        (code.co_filename, step.positions.lineno or 0)
        for code in codes
        for step in dis.get_instructions(code)
        if unknown and step.argval == unknown and step.opname != "LOAD_CONST" and step.positions
    ]
    named = ((os.path.abspath(file), int(line)) for file, line in _PLACE.findall(report))
    places += [(files[file], line) for file, line in named if file in files]
    location = getattr(error, "loc", None) or ir.Loc(codes[0].co_filename, codes[0].co_firstlineno)
    file, line = places[0] if places else (location.filename, location.line)
    return _error_at(file, line, _reason(error, report))


def _reason(error: Exception, report: str) -> str:
    """Returns the innermost cause that a report gives, in plain words."""
    if isinstance(error, AttributeError) and error.name:
        nearest = difflib.get_close_matches(error.name, dir(error.obj), n=1)
        return f"{report}; did you mean '{nearest[0]}'?" if nearest else report
    for pattern, words in _REASONS.items():
        if matches := [*re.finditer(pattern, report)]:
            return matches[-1].expand(words)
    return _STAGE.sub("", report).partition("\n")[0]


def _codes_of(function: Any) -> list[CodeType]:
    """Returns the code of a function, and of the user's other functions that it calls by name."""
    functions = [function]
    for caller in functions:  # the list grows
        called = (caller.__globals__.get(name) for name in caller.__code__.co_names)
        functions += [one for one in called if is_helper(one) and one not in functions]
    return [one.__code__ for one in functions]


def _return_error(function: Any, wanted: int, returned: str) -> GraphError:
    """Returns the error for the `return` that is to blame. `returned` is what the whole function gives."""
    code = function.__code__
    counts = _return_counts(function)
    wrong = [way for way in counts if way[1] not in (None, wanted)]
    unknown = [way for way in counts if way[1] is None]
    line, count = (wrong or unknown or counts)[0]
    is_written = code.co_name == "<lambda>" or "return" in linecache.getline(code.co_filename, line)
    cause = f"it returns {_numbers(count) if wrong else returned}"
    if count == 0 and not is_written:
        cause = "it can end after this line with no `return`"
    rule = f"{_numbers(wanted)} on every path" if wanted else "nothing"
    return _error_at(code.co_filename, line, f"{cause}, but {code.co_name} must return {rule}")


def _return_counts(function: Any) -> list[tuple[int, int | None]]:
    """Returns the line of each way out of a function, and how many values it gives if the text shows that."""
    program = run_frontend(function)
    counts: list[tuple[int, int | None]] = []
    for block in program.blocks.values():
        if isinstance(end := block.terminator, ir.Return):
            value = guard(get_definition, program, get_definition(program, end.value).value)
            if isinstance(value, ir.Const):
                count = len(value.value) if isinstance(value.value, tuple) else int(value.value is not None)
                counts.append((end.loc.line, count))
            else:
                is_tuple = isinstance(value, ir.Expr) and value.op == "build_tuple"
                counts.append((end.loc.line, len(value.items) if is_tuple else None))
    return counts


def _numbers(count: int | None) -> str:
    return "nothing" if not count else "1 number" if count == 1 else f"{count} numbers"


def _error_at(file: str, line: int, reason: str) -> GraphError:
    """Returns an error that quotes a line. `linecache` also knows the cells of a notebook."""
    return GraphError(f"{file}:{line}: cannot compile `{linecache.getline(file, line).strip()}`: {reason}")
