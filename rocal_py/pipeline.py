"""The pipeline: a graph of nodes and the settings to run it with."""

import functools
import inspect
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rocal_py.compat.builder import RocalBuilder
from rocal_py.compat.pipeline_api import RocalPipelineApi, rocal_settings
from rocal_py.engine.apply import ApplyCounter, ImageLike, apply_graph
from rocal_py.engine.batch import Batch, map_arrays, on_host, row_of
from rocal_py.engine.epochs import checked_uint32
from rocal_py.engine.session import Session
from rocal_py.errors import GraphError, located, warn_ignored
from rocal_py.graph import tracing
from rocal_py.graph.builder import CallSite
from rocal_py.graph.files import Location, read_pipeline
from rocal_py.graph.lowering import fitting_boxes, probe
from rocal_py.graph.nodes import Graph, Output, flatten
from rocal_py.graph.settings import parse_setting, parse_settings
from rocal_py.graph.to_yaml import write_pipeline
from rocal_py.graph.tracing import DataNode
from rocal_py.lowering.image import Image
from rocal_py.parameters import registry
from rocal_py.parameters.stream import Samples
from rocal_py.plan.format import Format
from rocal_py.sources.base import Source
from rocal_py.system.extras import needs
from rocal_py.system.forking import IMPORTING

if TYPE_CHECKING:
    from rocal_py.explore.panel import Panel
    from rocal_py.explore.sheet import Sheet
    from rocal_py.plugin.dataset import Batches
    from rocal_py.plugin.loader import Loader


class _Built(NamedTuple):
    graph: Graph
    formats: dict[str, Format]
    """Of every image value."""
    session: Session | None
    """None while the reader lacks a var."""


class Pipeline(RocalPipelineApi):
    """Takes the settings by keyword. `rocal_cpu=False` means `device="cuda"`, on the GPU `device_id`.

    With no `seed`, it takes the registry's. A torch `process_group` stands for its `rank` and `world_size`.
    """

    def __init__(
        self,
        batch_size: int = 32,
        num_threads: int = 0,
        device_id: int | None = None,
        seed: int | None = None,
        *as_in_rocal: Any,
        **settings: Any,
    ) -> None:
        settings = _with_group(rocal_settings(device_id, as_in_rocal, settings))
        self._seed_is_chosen = seed is not None or registry.seed_is_chosen()
        seed = registry.get_seed() if seed is None else seed
        self.settings = parse_settings(
            {"batch_size": batch_size, "num_threads": num_threads, "seed": seed, **settings}
        )
        self._builder = RocalBuilder()
        self._outputs: tuple[Mapping[str, Output], CallSite] = {}, tracing.caller()
        self._built: _Built | None = None
        self._draws = ApplyCounter(self.settings.rank)

    def __enter__(self) -> Self:
        tracing.open_builders.set((*tracing.open_builders.get(), self._builder))
        return self

    def __exit__(self, *exception: object) -> None:
        tracing.open_builders.set(tracing.open_builders.get()[:-1])

    def set_seed(self, seed: int = 0) -> None:
        self._check_unbuilt("set_seed")
        self.settings, self._seed_is_chosen = self.settings._replace(seed=parse_setting("seed", seed)), True

    def set_outputs(
        self, *nodes: DataNode | Sequence[DataNode], **named: DataNode | Sequence[DataNode]
    ) -> None:
        """A batch has a field for each. A list of nodes gives a list."""
        self._check_unbuilt("set_outputs")
        outputs: dict[str, Output] = {}
        for output in map(self._output, nodes):
            stem = field = self._field_name(flatten(output)[0])
            while field in outputs or field in named:
                field = f"{stem}_{len(outputs)}" if field == stem else f"{field}_"
            outputs[field] = output
        outputs |= {field: self._output(node) for field, node in named.items()}
        self._outputs = outputs, tracing.caller()

    def build(self) -> Self:
        """Lists the data set and checks the graph. Whatever needs this calls it."""
        if not self._built:
            if self.settings.device != "cpu":
                from rocal_py.engine.gpu.device import check_device

                check_device(self.settings.device)
            graph = self._builder.finish(*self._outputs)
            source = None if graph.missing else graph.open_source(strict=self.settings.on_error == "raise")
            values = probe(graph, source)
            self._builder.check_placeholders(graph, values)
            graph = fitting_boxes(graph, source, values)
            _report_oversights(graph, source)
            formats = {name: value.format for name, value in values.items() if isinstance(value, Image)}
            session = None if source is None else Session(graph, source, self.settings, self._seed_is_chosen)
            self._built, self._builder.finished = _Built(graph, formats, session), True
        return self

    @property
    def graph(self) -> Graph:
        return self._parts.graph

    @property
    def session(self) -> Session:
        graph, _, session = self._parts
        with located(graph.reader.where):
            if graph.missing:
                raise graph.missing.error()
        assert session is not None
        return session

    @property
    def source(self) -> Source:
        return self.session.source

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each label. Give it to another reader as `classes`, to label that one alike."""
        return self.source.classes

    @property
    def parameters(self) -> Mapping[str, registry.Parameter]:
        """The live parameters, by name."""
        return dict(self._builder.parameters)

    @property
    def formats(self) -> dict[str, Format]:
        """Of the outputs that are one image."""
        single = {field: name for field, name in self.graph.outputs.items() if isinstance(name, str)}
        formats = {field: format for field, name in single.items() if (format := self.format_of(name))}
        floats = self.settings.output_dtype.name.lower()
        return {
            field: replace(one, dtype=floats) if one.dtype == "float32" else one
            for field, one in formats.items()
        }

    def format_of(self, value: str) -> Format | None:
        """Of any value in the graph, by name; None unless it is an image."""
        return self._parts.formats.get(value)

    def __len__(self) -> int:
        """This rank's batches in an epoch."""
        return len(self.session)

    def __bool__(self) -> bool:
        return True

    def loader(self, *, pin_memory: bool = False, as_dict: bool = False) -> "Loader":
        """A `torch.utils.data.DataLoader`. Each pass over it is the next epoch.

        Its batches are named tuples, or with `as_dict` dicts.
        """
        with IMPORTING:
            from rocal_py.plugin import loader

        return loader.Loader(loader.SampleDataset(self, as_dict), pin_memory)

    def dataset(self) -> "Batches":
        """Whole batches, for a `DataLoader(batch_size=None)` of your own, with or without workers."""
        with IMPORTING:
            from rocal_py.plugin.dataset import Batches

        return Batches.of(self.session)

    def batches(self) -> Iterator[Batch]:
        """The next epoch, as NumPy arrays."""
        batches = self.session.begin()
        return batches if self.settings.device == "cpu" else map(on_host, batches)

    def peek(self, count: int = 8) -> Batch:
        """The first samples that the next pass will give, as NumPy arrays. No epoch advances."""
        return self.session.peek(parse_setting("batch_size", count))

    def sample(self, id: int, epoch: int = 0, occurrence: int | None = None) -> Batch:
        """One sample as it was in an epoch, under today's parameters: NumPy arrays with no batch axis."""
        batch, row = self.session.replay(id, epoch, occurrence)
        return row_of(batch, self.graph.outputs, row)

    def apply(self, picture: ImageLike, draw: int | None = None) -> Any:
        """A path, bytes, Pillow image or array as the loader would give it: a tensor with no batch axis.

        It needs no data set. Several image outputs give a named tuple. Each call draws afresh, also in a
        DataLoader's workers. With `draw`, the seed and that number decide the draws.
        """
        with IMPORTING:
            from rocal_py.engine.tensors import to_tensors

        graph, formats, session = self._parts
        images = {
            field: output
            for field, output in graph.outputs.items()
            if all(name in formats for name in flatten(output))
            and not any(node.op.role == "accessor" for node in graph.needed_for(flatten(output)))
        }
        if not images:
            raise GraphError("none of the pipeline's outputs is an image")
        seed, data = self.settings.seed or 0, session.source if session else None
        samples = (
            self._draws.next(seed)
            if draw is None
            else Samples.single(seed, 0, 0, checked_uint32(draw, "`draw`"))
        )
        batch = apply_graph(
            replace(graph.giving(images), fitted=frozenset()), self.settings, data, picture, samples
        )
        tensors = to_tensors(row_of(batch, images, 0))
        if self.settings.device != "cpu":
            from rocal_py.engine.gpu.device import rank_device

            tensors = map_arrays(lambda tensor: tensor.to(rank_device(self.settings.device)), tensors)
        return tensors[0] if len(tensors) == 1 else tensors

    def show(
        self, count: int = 8, *, sample: int | None = None, nodes: bool = False, epoch: int | None = None
    ) -> "Sheet":
        """The first samples of the coming epoch, or `count` draws of one `sample`, for a notebook or a file.

        `nodes` follows one sample node by node. `epoch` shows that epoch's draws and schedules.
        """
        from rocal_py.explore.preview import show

        return show(self, count, sample, nodes, epoch)

    def explain(self) -> str:
        """What the planner fuses, and where the time goes."""
        from rocal_py.explore.explain import explain

        return explain(self)

    def explore(self, count: int = 8) -> "Panel":
        """Sliders bound to the live parameters, above the images that they give. For a notebook."""
        with needs("notebook"):
            from rocal_py.explore.panel import Panel

        return Panel(self, count)

    def _repr_svg_(self) -> str | None:
        """A notebook draws the graph, once it has outputs."""
        from rocal_py.explore.diagram import diagram

        return diagram(self) if self._outputs[0] else None

    def stats(self) -> dict[str, Any]:
        """So far: seconds in each stage, cache hits, bad files, dropped boxes, and the caller's waiting."""
        return self.session.report()

    def to_yaml(self, path: Location | None = None) -> str:
        """The pipeline file that gives the same batches. It is also written to `path`, if one is given."""
        text = write_pipeline(self.graph, self.settings)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    @property
    def _parts(self) -> _Built:
        built = self.build()._built
        assert built
        return built

    def _check_unbuilt(self, call: str) -> None:
        if self._built:
            raise GraphError(f"call {call}() before the pipeline is built")

    def _output(self, given: Any) -> Output:
        if isinstance(given, list | tuple) and given:
            return tuple(name for item in given for name in flatten(self._output(item)))
        if not isinstance(given, DataNode) or given.builder is not self._builder:
            raise GraphError(f"{tracing.caller().of()}: the output {given!r} is no node of this pipeline")
        return given.name

    def _field_name(self, name: str) -> str:
        if match := re.search(r"(^|\.)([^\W\d_]\w*)$", name):
            return match[2]
        return "images" if self._builder.kinds[name] is Image else re.sub(r"\W+|#\d+$", "_", name).strip("_")


def load(source: Location, config: Location | None = None, **overrides: Any) -> Pipeline:
    """Builds the pipeline in a YAML file, or a shipped recipe such as "imagenet_train".

    An override is a var or a setting. It beats the config, which beats the pipeline file.
    """
    builder = RocalBuilder()
    outputs, origin, settings = read_pipeline(builder, source, config, _with_group(overrides))
    pipe = Pipeline(**settings)
    pipe._builder, pipe._outputs = builder, (outputs, origin)
    return pipe.build()


def _with_group(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the `rank` and `world_size` of a `process_group` in its place."""
    others = {name: value for name, value in settings.items() if name != "process_group"}
    if (group := settings.get("process_group")) is None:
        return others
    if not hasattr(group, "rank") or others.keys() & {"rank", "world_size"}:
        raise GraphError(
            "`process_group` is a group of torch's that this rank is in, in place of `rank` and `world_size`"
        )
    return others | {"rank": group.rank(), "world_size": group.size()}


def _report_oversights(graph: Graph, source: Source | None) -> None:
    """Says what is harmless in a graph, but unlikely to be meant."""
    live = set(graph.live)
    if unread := [node for node in graph.nodes if node not in live and node.op.role != "accessor"]:
        warn_ignored(f"{unread[-1].where} no output reads it, so it")
    gives_labels = any(name.rpartition(".")[2] == "labels" for name in graph.results)
    if gives_labels and source and not source.labelled and not source.annotations:
        logging.getLogger("rocal_py").warning("rocal_py: the data set has no labels, so each label is -1")


def pipeline_def(function: Callable[..., Any] | None = None, **settings: Any) -> Callable[..., Any]:
    """Makes a function of `fn` calls a factory of pipelines. What it returns becomes the outputs.

    The factory's keywords go to the function if it names them, and else to `Pipeline`.
    """
    if function is None:
        return functools.partial(pipeline_def, **settings)
    named = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values()):
        raise TypeError(f"{function.__name__} takes **keywords, which could be its own or the pipeline's")

    @functools.wraps(function)
    def make(*arguments: Any, **keywords: Any) -> Pipeline:
        own = {name: value for name, value in keywords.items() if name in named}
        overrides = {name: value for name, value in keywords.items() if name not in own}
        with Pipeline(**settings | overrides) as pipe:
            outputs = function(*arguments, **own)
            if isinstance(outputs, Mapping):
                pipe.set_outputs(**outputs)
            elif outputs is not None:
                pipe.set_outputs(*(outputs if isinstance(outputs, tuple | list) else [outputs]))
        return pipe

    return make
