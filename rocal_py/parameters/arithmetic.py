"""Python's `+`, `-`, `*` and `/` on values that are not known while a graph is built, such as `2 * coin`."""

import numbers
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from rocal_py.errors import ParameterError
from rocal_py.parameters.distributions import Distribution
from rocal_py.parameters.undecided import PerSampleValue

Result = TypeVar("Result")
Operator = Literal["add", "subtract", "multiply", "divide"]

OPERATORS: dict[Operator, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
"""By the name that each has in a pipeline file, both as an op and inside an argument."""


class Operand(PerSampleValue, Generic[Result]):
    """A base class that turns each arithmetic operator into a call of `_calculate`."""

    __array_ufunc__ = None  # so NumPy leaves `array * operand` to us

    def _calculate(self, operator: Operator, left: Any, right: Any) -> Result:
        """Returns what stands for the result, or `NotImplemented`. This object is one of the operands."""
        raise NotImplementedError

    def __add__(self, other: Any) -> Result:
        return self._calculate("add", self, other)

    def __radd__(self, other: Any) -> Result:
        return self._calculate("add", other, self)

    def __sub__(self, other: Any) -> Result:
        return self._calculate("subtract", self, other)

    def __rsub__(self, other: Any) -> Result:
        return self._calculate("subtract", other, self)

    def __mul__(self, other: Any) -> Result:
        return self._calculate("multiply", self, other)

    def __rmul__(self, other: Any) -> Result:
        return self._calculate("multiply", other, self)

    def __truediv__(self, other: Any) -> Result:
        return self._calculate("divide", self, other)

    def __rtruediv__(self, other: Any) -> Result:
        return self._calculate("divide", other, self)

    def __neg__(self) -> Result:
        return self._calculate("multiply", self, -1)


class DrawnOperand(Operand[Any]):
    """A number that each sample draws. With numbers, distributions and its like, it gives an `Expression`."""

    def _calculate(self, operator: Operator, left: Any, right: Any) -> Any:
        kinds = numbers.Real, Mapping, Distribution, DrawnOperand
        if isinstance(left, kinds) and isinstance(right, kinds):
            return Expression(operator, left, right)
        return NotImplemented  # if the other is a node, that takes over


@dataclass(frozen=True, eq=False)
class Expression(DrawnOperand):
    """Arithmetic on parameters, distributions and numbers. Any argument that takes a parameter takes one."""

    operator: Operator
    left: Any
    right: Any

    @classmethod
    def of(cls, written: object) -> Self | None:
        """Returns an expression as it is, or that of a mapping such as `{multiply: [2, $coin]}`; else None.

        Raises:
            ParameterError: The mapping names an operator, but does not list just its two operands.
        """
        if isinstance(written, cls):
            return written
        if not isinstance(written, Mapping) or not (names := OPERATORS.keys() & written.keys()):
            return None
        operands = written[name := min(names)]
        if len(written) > 1 or not isinstance(operands, list | tuple) or len(operands) != 2:
            raise ParameterError(f"'{name}' takes just a list of two operands, as in {{{name}: [$gain, 2]}}")
        return cls(name, *operands)
