"""Fast, reproducible image augmentation pipelines for PyTorch, in the style of rocAL."""

import importlib
from typing import TYPE_CHECKING, Any

from rocal_py import types
from rocal_py.errors import (
    ConversionWarning,
    DecodeError,
    GraphError,
    OpError,
    ParameterError,
    RocalError,
    SourceError,
    StateError,
    WorkerError,
)
from rocal_py.samples import sample_annotations, sample_data, sample_masks, sample_sounds, sample_videos
from rocal_py.types import Status

if TYPE_CHECKING:
    from rocal_py import builtins, decoders, fn, random, readers
    from rocal_py.conversion.convert import convert
    from rocal_py.ops.custom import custom_op
    from rocal_py.parameters.registry import (
        Parameter,
        create_float_parameter,
        create_float_rand,
        create_float_uniform_rand,
        create_int_parameter,
        create_int_rand,
        create_int_uniform_rand,
        get_float_value,
        get_int_value,
        get_seed,
        set_seed,
        update_float_parameter,
        update_float_rand,
        update_float_uniform_rand,
        update_int_parameter,
        update_int_rand,
        update_int_uniform_rand,
    )
    from rocal_py.pipeline import Pipeline, load, pipeline_def

__all__ = [
    "ConversionWarning",
    "DecodeError",
    "GraphError",
    "OpError",
    "Parameter",
    "ParameterError",
    "Pipeline",
    "RocalError",
    "SourceError",
    "StateError",
    "Status",
    "WorkerError",
    "builtins",
    "convert",
    "create_float_parameter",
    "create_float_rand",
    "create_float_uniform_rand",
    "create_int_parameter",
    "create_int_rand",
    "create_int_uniform_rand",
    "custom_op",
    "decoders",
    "fn",
    "get_float_value",
    "get_int_value",
    "get_seed",
    "load",
    "pipeline_def",
    "random",
    "readers",
    "sample_annotations",
    "sample_data",
    "sample_masks",
    "sample_sounds",
    "sample_videos",
    "set_seed",
    "types",
    "update_float_parameter",
    "update_float_rand",
    "update_float_uniform_rand",
    "update_int_parameter",
    "update_int_rand",
    "update_int_uniform_rand",
]

# Numba takes a while to import, so whatever needs it is imported on first use.
_MODULES = ("builtins", "decoders", "fn", "pipeline", "plugin", "random", "readers")
_HOMES = ("parameters.registry", "pipeline", "ops.custom", "conversion.convert")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
