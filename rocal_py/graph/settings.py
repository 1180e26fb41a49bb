"""The settings: how a pipeline runs, as opposed to what it computes."""

import re
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from rocal_py.arguments import Within, parse
from rocal_py.errors import GraphError, located, suggest
from rocal_py.fetch.caches.selection import CacheMode
from rocal_py.types import DType, LastBatchPolicy

OnError = Literal["raise", "skip", "replace"]
ExecutorName = Literal["auto", "threads", "processes", "ray"]


class Settings(NamedTuple):
    """A pipeline's settings, checked. `Pipeline` explains each."""

    batch_size: Annotated[int, Within(1, 2**24)] = 32
    seed: Annotated[int, Within(0, 2**32 - 1)] | None = None
    num_threads: Annotated[int, Within(0, 1024)] = 0
    """0 is this rank's share of the cores."""
    executor: ExecutorName = "auto"
    num_workers: Annotated[int, Within(1, 4096)] | None = None
    """Ray's actors. None is this rank's share of the cluster's free CPUs, up to 16."""
    prefetch_queue_depth: Annotated[int, Within(1, 1024)] | None = None
    """None is as many batches as keep the threads busy."""
    device: str = "cpu"
    output_dtype: DType = DType.FLOAT32
    """What the images that would come out as float32 come out as."""
    channels_last: bool = False
    """NCHW outputs keep their shape, and get the strides of `torch.channels_last`."""
    cache: CacheMode = "auto"
    cache_size: Annotated[int, Within(0)] | None = None
    cache_dir: str | None = None
    gpu_cache_size: Annotated[int, Within(0)] = 0
    on_error: OnError = "raise"
    max_error_rate: Annotated[float, Within(0, 1)] = 0.05
    last_batch_policy: LastBatchPolicy | None = None
    rank: Annotated[int, Within(0)] | None = None
    world_size: Annotated[int, Within(1)] | None = None
    """With `rank`: which share of the data to read, and of how many. By default the job's own."""


SETTINGS = typing.get_type_hints(Settings, include_extras=True)
_SIZE = re.compile(r"(\d+\.?\d*) *([kmgt]?)(i?)b?", re.IGNORECASE)


def parse_setting(name: str, value: Any) -> Any:
    """Returns one setting's value, checked and converted. Raises `GraphError` for a bad name or value."""
    if name not in SETTINGS:
        raise GraphError(f"unknown setting '{name}'{suggest(name, SETTINGS)}")
    with located(f"`{name}`"):
        if name == "device":
            return _device(str(value).lower())
        if name == "output_dtype" and "FLOAT" not in parse(DType, value).name:
            raise GraphError("is float32, float16 or bfloat16; for an integer type, give it to the last op")
        if name.endswith("cache_size") and isinstance(value, str):
            value = _bytes(value)
        return parse(SETTINGS[name], value)


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """Returns the settings, with defaults for those that are not given."""
    settings = Settings(**{name: parse_setting(name, value) for name, value in given.items()})
    rank, world = settings.rank, settings.world_size
    if (rank is None) != (world is None) or (rank or 0) >= (world or 1):
        raise GraphError("`rank` and `world_size` go together, and `rank` counts from 0 to one less")
    if settings.num_workers and settings.executor != "ray":
        raise GraphError(
            "`num_workers` counts Ray's actors; for the cores of this machine, give `num_threads`"
        )
    return settings


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|(cuda|gpu)(:\d+)?", text):
        raise GraphError(f"is cpu, cuda or cuda:N, not {text!r}")
    return text.replace("gpu", "cuda")


def _bytes(text: str) -> int:
    """Returns the bytes in a size such as "8GB"."""
    if not (match := _SIZE.fullmatch(text.strip())):
        raise GraphError(f"is a number of bytes, or a size such as 8GB or 512MiB, not {text!r}")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix.lower() or " "))
