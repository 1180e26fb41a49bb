"""Type stubs for the functions of `fn`, which are made on demand, and the types that the stubs use."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from rocal_py.parameters.arithmetic import Expression
from rocal_py.parameters.distributions import Distribution
from rocal_py.parameters.registry import Parameter
from rocal_py.types import DType

if TYPE_CHECKING:
    import numpy as np
    import torch

_Item = TypeVar("_Item")

Drawn: TypeAlias = Parameter | Expression | Distribution | Mapping[str, Any]
"""A parameter, or a distribution or schedule as a pipeline file writes it: `{"uniform": [0, 1]}`."""
Float: TypeAlias = float | Drawn
Int: TypeAlias = int | Drawn
Text: TypeAlias = str | os.PathLike[str]
Many: TypeAlias = Sequence[_Item] | NDArray[Any]
DTypeLike: TypeAlias = "DType | str | type | np.dtype[Any] | torch.dtype"
