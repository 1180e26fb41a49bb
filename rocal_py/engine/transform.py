"""Runs a pipeline on items that the caller brings, with no loader: `pipe(...)`, `collate` and `apply`."""

import contextlib
import copy
import os
import secrets
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rocal_py.engine.batch import Batch, map_arrays, row_of
from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.cpu_backend import CpuBackend, fetcher_for
from rocal_py.engine.epochs import checked_uint32
from rocal_py.engine.given_items import GivenItems, reading_options
from rocal_py.engine.same_form import SameForm
from rocal_py.engine.sampler import Sampler
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.stats import Stats
from rocal_py.errors import GraphError, SourceError
from rocal_py.graph.lowering import fitting_boxes, probe
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.lowering.decode_deep import share_pixel_types
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Samples
from rocal_py.sources.base import Source
from rocal_py.sources.fields import look_up
from rocal_py.sources.item_kinds import Kinds, declared_kinds, guessed_kinds
from rocal_py.sources.item_objects import ObjectOptions, point_shape
from rocal_py.sources.item_values import is_gray
from rocal_py.sources.pixel_types import FloatRange
from rocal_py.system.forking import IMPORT_LOCK, Lock
from rocal_py.system.machine import job_rank, worker_seed
from rocal_py.types import ColorFormat

_MAX_VARIANTS = 64


class Request(NamedTuple):
    """What a call says besides its items. `Pipeline.__call__` explains each."""

    fields: Any = None
    objects: ObjectOptions = ObjectOptions()
    outputs: bool = False
    inverse_transform: bool = False
    images_only: bool = False
    """Whether the result is a batch of the outputs that are images."""

    @property
    def counts_steps(self) -> bool:
        """Whether the call is a training step, for `hold` and schedules."""
        return not self.images_only


class _Variant(NamedTuple):
    """All that is the same for calls whose items have one form."""

    maker: BatchMaker
    source: GivenItems
    same_form: SameForm | None


class _NoStats(Stats):
    """Records nothing. Nobody can read a transform's totals, and timing is a tenth of a call."""

    def add(self, **amounts: float) -> None:
        pass

    def timing(self, stage: str) -> Any:
        return contextlib.nullcontext()


class CallCounter:
    """Numbers a transform's calls, so that no two, in any thread, rank or worker, draw alike."""

    def __init__(self, rank: int | None) -> None:
        self._rank = rank
        self._home = os.getpid()
        self._copy = 0
        self._count = 0
        self._lock = Lock()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Makes each copy draw differently: a process pool unpickles the same state for each task."""
        vars(self).update(state, _copy=secrets.randbits(62) + 1)

    def next(self, seed: int) -> tuple[int, int]:
        """Returns the seed and the occurrence that decide the next call's draws."""
        with self._lock:
            number = self._count
            self._count += 1
        # torch seeds each worker anew in each epoch. Any other fork has only its pid.
        copy = worker_seed() or self._copy + (os.getpid() if os.getpid() != self._home else 0)
        rank = job_rank()[0] if self._rank is None else self._rank
        return seed + ((rank + (copy << 32)) << 32), number % 2**32


class Transform:
    """A pipeline's graph as a function of items. Any thread may call it.

    Args:
        graph: Its reader is bypassed.
        settings: The pipeline's.
        data: The pipeline's own data set, if it has one. Items are read as that one's are.
    """

    def __init__(self, graph: Graph, settings: Settings, data: Source | None) -> None:
        self._graph = graph
        self._settings = settings._replace(cache="none", device="cpu", on_error="raise")
        self._device = settings.device
        self._data = data
        self._counter = CallCounter(settings.rank)
        self._floats = FloatRange()
        self._variants: dict[Hashable, _Variant] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_variants": {}}

    def apply(self, picture: Any, draw: int | None) -> Any:
        """Returns the outputs that are images, for one picture, as `Pipeline.apply` does."""
        batch, _ = self._transform([picture], Request(images_only=True), draw)
        tensors = _to_tensors(row_of(batch, self._graph.main_images, 0))
        if self._device != "cpu":
            from rocal_py.engine.gpu.device import rank_device

            tensors = map_arrays(lambda tensor: tensor.to(rank_device(self._device)), tensors)
        return tensors[0] if len(tensors) == 1 else tensors

    def item(self, item: Any, request: Request, draw: int | None) -> Any:
        """Returns one item transformed, as a call of the pipeline does."""
        batch, form = self._transform([item], request, draw)
        if form:
            return form.item(batch, item, _to_tensors if form.wants_tensors else None)
        return _to_tensors(row_of(batch, self._graph.outputs, 0)._asdict())

    def collate(self, items: Sequence[Any], request: Request, draw: int | None) -> Any:
        """Returns the items transformed into a batch of tensors, as `Pipeline.collate` does."""
        batch, form = self._transform(items, request, draw)
        return form.batch(batch, items, _to_tensors) if form else _to_tensors(batch._asdict())

    def _transform(
        self, items: Sequence[Any], request: Request, draw: int | None
    ) -> tuple[Batch, SameForm | None]:
        """Returns a batch of the items, and unless it has the pipeline's outputs, what gives it their form.

        Raises:
            GraphError: An op cannot take these items, or no output is an image.
            DataError: An item is bad.
        """
        if self._graph.is_audio:
            raise GraphError(
                "a pipeline of audio takes its recordings from its reader, and no items of your own"
            )
        if not len(items):
            raise SourceError("there are no items")
        kinds = self._kinds(items[0], request)
        stay_gray = self._stay_gray(items, kinds)
        key = _signature(items, kinds), repr(request), stay_gray
        if variant := self._variants.get(key):
            with contextlib.suppress(SourceError):  # these items may only be of another form, such as grey
                return self._run(variant, items, request, draw)
        if len(self._variants) >= _MAX_VARIANTS:
            self._variants = {}
        variant = self._variants[key] = self._new_variant(items, kinds, request, stay_gray)
        return self._run(variant, items, request, draw)

    def _kinds(self, item: Any, request: Request) -> Kinds:
        return {"": "image"} if request.images_only else guessed_kinds(item, self._declared(request))

    def _stay_gray(self, items: Sequence[Any], kinds: Kinds) -> bool:
        if not self._graph.reader.constants.get("keep_gray"):
            return False
        names = [name for name, kind in kinds.items() if kind == "image"][:1]
        return all(is_gray(look_up(item, name)) for item in items for name in names)

    def _declared(self, request: Request) -> Kinds:
        reader = self._graph.reader
        fields = request.fields or (reader.op.name == "readers.dataset" and reader.given.get("fields"))
        return declared_kinds(fields) if fields else {}

    def _run(
        self, variant: _Variant, items: Sequence[Any], request: Request, draw: int | None
    ) -> tuple[Batch, SameForm | None]:
        maker = copy.copy(variant.maker)
        maker.source = variant.source.holding(items)
        if self._data and variant.source.options.as_files:
            share_pixel_types(self._data, maker.source)
        seed = self._settings.seed or 0
        seed, number = self._counter.next(seed) if draw is None else (seed, checked_uint32(draw, "`draw`"))
        ids = np.arange(len(items))
        samples = Samples(
            seed,
            ids,
            np.full(len(items), number),
            step=number * request.counts_steps,
            batch_first=(0, number),
        )
        spec = BatchSpec(samples, np.zeros(len(items), bool), maker.graph.snapshot())
        return maker.make_batch(spec).batch, variant.same_form

    def _new_variant(self, items: Sequence[Any], kinds: Kinds, request: Request, stay_gray: bool) -> _Variant:
        graph, settings = replace(self._graph, fitted=frozenset()), self._settings
        if not (graph.main_images or request.outputs):
            raise GraphError("none of the pipeline's outputs is an image")
        options, classes = reading_options(graph, self._data, request.objects)
        if stay_gray:
            options = options._replace(color_format=ColorFormat.GRAY)
        needs_labels = graph.pairs or request.outputs
        if options.normalized is None and self._floats.is_unbounded:
            options = options._replace(normalized=True)
        source = GivenItems(items, options, kinds, classes, self._data, needs_labels)
        if options.normalized is None and "float" in source.pixel_type.dtype:
            self._floats.learn(source.pixel_type, source.arrays())
        if graph.pairs and not source.labelled and "data" in kinds.values() and not self._declared(request):
            raise SourceError(
                "the pipeline mixes samples; say in `fields` which field is the `labels`, if any"
            )
        if self._data:
            share_pixel_types(self._data, source)
        same_form = None
        if request.images_only:
            graph = graph.giving(graph.main_images)
        elif not request.outputs:
            same_form = SameForm(graph, source, items[0], request.inverse_transform)
            graph = same_form.graph
        graph = graph.giving(graph.outputs).pruned()
        if "instance_masks" in kinds.values():
            graph = fitting_boxes(graph, source, probe(graph, source))
        sampler = Sampler(source, Sampling(shard=False), len(items), None)
        maker = BatchMaker(
            graph, source, sampler, CpuBackend(fetcher_for(source, settings), settings, _NoStats())
        )
        maker.buffers.limit = 2  # fresh memory is slow to fault in
        maker.source = empty = source.holding([])  # or these items would live on
        return _Variant(maker, empty, same_form)


def _to_tensors(value: Any) -> Any:
    with IMPORT_LOCK:
        from rocal_py.engine.tensors import to_tensors

    return to_tensors(value)


def _signature(items: Sequence[Any], kinds: Kinds) -> Hashable:
    """Returns what two calls must share to use one variant, since no check would notice a change."""
    parts: list[Any] = [len(items)]
    for name, kind in kinds.items():
        value = None if kind == "data" else look_up(items[0], name)
        parts += name, kind, type(value), getattr(value, "dtype", None), getattr(value, "ndim", None)
        parts.append(getattr(value, "format", None) if kind == "boxes" else None)  # of `tv_tensors`
        if kind == "keypoints":
            parts.append(point_shape(name, [{name: look_up(item, name)} for item in items])[1:])
    return tuple(parts)
