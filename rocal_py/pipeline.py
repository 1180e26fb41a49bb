"""`Pipeline`, the class that users build and iterate, and `load` and `pipeline_def`, which make one."""

import copy
import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rocal_py.compat.builder import RocalBuilder
from rocal_py.compat.pipeline_api import RocalPipelineApi
from rocal_py.engine.batch import Batch, on_host, row_of
from rocal_py.engine.session import Session
from rocal_py.engine.transform import Request, Transform
from rocal_py.errors import GraphError, located, warn_ignored
from rocal_py.graph import tracing
from rocal_py.graph.builder import CallSite
from rocal_py.graph.document import YamlFile
from rocal_py.graph.files import LoadedFrom, Location, read_pipeline
from rocal_py.graph.lowering import fitting_boxes, probe
from rocal_py.graph.nodes import Graph, Output
from rocal_py.graph.output_names import named_outputs
from rocal_py.graph.settings import parse_setting, parse_settings
from rocal_py.graph.to_yaml import describe_arguments, write_pipeline
from rocal_py.graph.tracing import DataNode
from rocal_py.lowering.audio import Audio, AudioFormat
from rocal_py.lowering.image import Image
from rocal_py.ops.hints import loader_argument_error
from rocal_py.parameters import registry
from rocal_py.plan.format import Format
from rocal_py.sources.base import Source
from rocal_py.sources.item_objects import BoxFormat, ObjectOptions
from rocal_py.system.extras import requires_extra
from rocal_py.system.forking import IMPORT_LOCK

if TYPE_CHECKING:
    from rocal_py.explore.panel import Panel
    from rocal_py.explore.sheet import Sheet
    from rocal_py.plugin.dataset import Batches
    from rocal_py.plugin.loader import Loader


class _Built(NamedTuple):
    """What building a pipeline has worked out."""

    graph: Graph
    formats: dict[str, Format | AudioFormat]
    """The format of every value that is an image, or audio."""
    session: Session | None
    """None while the reader lacks a var."""
    transform: Transform


class Pipeline(RocalPipelineApi):
    """A data-loading pipeline: a reader, a graph of ops, and the settings to run them with.

    Call `fn` functions inside `with pipe:` and name the outputs, or use `load`. Then iterate `pipe.loader()`.

    >>> import rocal_py as rp
    >>> with rp.Pipeline(batch_size=4, seed=0) as pipe:
    ...     files, labels = rp.fn.readers.file(rp.sample_data(), random_shuffle=True)
    ...     images = rp.fn.random_resized_crop(rp.fn.decoders.image(files), size=64)
    ...     pipe.set_outputs(images, labels)
    >>> images, labels = next(iter(pipe.loader()))
    >>> images.shape
    torch.Size([4, 64, 64, 3])

    Args:
        batch_size: Samples in a batch.
        num_threads: The cores to use on this machine, whatever the executor. 0 is this rank's share of the
            cores.
        device_id: The GPU for rocAL's `rocal_cpu=False`, which means `device="cuda"`.
        seed: Decides the shuffling and every draw. By default it is the registry's; see `set_seed`.
        *as_in_rocal: The further arguments of rocAL's `Pipeline`, in its order.
        **settings: Any of these:

            - `device`: "cpu", "cuda" or "cuda:N".
            - `executor`: "auto", "threads", "processes" or "ray". `num_workers` counts Ray's actors.
            - `prefetch_queue_depth`: batches to make ahead. By default, enough to keep the threads busy.
            - `output_dtype`: "float16" or "bfloat16", in place of float32.
            - `channels_last`: gives NCHW outputs the strides of `torch.channels_last`.
            - `cache`: "auto", "none", "index" or "decoded".
            - `cache_size`, `gpu_cache_size`: bytes, or text such as "8GB".
            - `cache_dir`: a folder that keeps the seek index between runs.
            - `on_error`: "raise", "skip" or "replace", for a bad file.
            - `max_error_rate`: the share of bad files at which skipping and replacing give up.
            - `last_batch_policy`: "partial", "drop" or "fill".
            - `rank` and `world_size`, or a torch `process_group`: which share of the data to read.

    Raises:
        GraphError: A setting is unknown, or has a bad value.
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
        settings = _with_group(self._take_rocal_arguments(device_id, as_in_rocal, settings))
        self._seed_is_chosen = seed is not None or registry.seed_is_chosen()
        seed = registry.get_seed() if seed is None else seed
        self.settings = parse_settings(
            {"batch_size": batch_size, "num_threads": num_threads, "seed": seed, **settings}
        )
        self._builder = RocalBuilder()
        self._outputs: tuple[Mapping[str, Output], CallSite] = {}, tracing.caller()
        self._built: _Built | None = None
        self.loaded_from: LoadedFrom | None = None
        """The file that it was loaded from, if any."""

    def __enter__(self) -> Self:
        tracing.open_builders.set((*tracing.open_builders.get(), self._builder))
        return self

    def __exit__(self, *exception: object) -> None:
        tracing.open_builders.set(tracing.open_builders.get()[:-1])

    def set_seed(self, seed: int = 0) -> None:
        """Sets the seed.

        Args:
            seed: From 0 to 2**32 - 1.

        Raises:
            GraphError: The pipeline is built already.
        """
        self._check_unbuilt("set_seed")
        self.settings = self.settings._replace(seed=parse_setting("seed", seed))
        self._seed_is_chosen = True

    def set_outputs(
        self, *nodes: DataNode | Sequence[DataNode], **named: DataNode | Sequence[DataNode]
    ) -> None:
        """Says what a batch holds. It has a field for each output, in this order.

        Args:
            *nodes: Outputs that are named after their nodes. A list of nodes gives a list.
            **named: Outputs with names of your own.

        Raises:
            GraphError: An output is no node of this pipeline, or the pipeline is built already.
        """
        self._check_unbuilt("set_outputs")
        self._outputs = named_outputs(self._builder, nodes, named), tracing.caller()

    def build(self) -> Self:
        """Lists the data set and checks the graph. Whatever needs that calls this by itself.

        Returns:
            The pipeline.

        Raises:
            GraphError: The graph is incomplete, or an op cannot take its input.
            SourceError: The data set cannot be listed.
        """
        if not self._built:
            if self.settings.device != "cpu":
                from rocal_py.engine.gpu.device import check_device

                check_device(self.settings.device)
            graph = self._builder.finish(*self._outputs)
            source = None if graph.missing else graph.open_source(strict=self.settings.on_error == "raise")
            graph, formats = _probed(self._builder, graph, source)
            _report_oversights(graph, source)
            session = None if source is None else Session(graph, source, self.settings, self._seed_is_chosen)
            self._built = _Built(graph, formats, session, Transform(graph, self.settings, source))
            self._builder.finished = True
        return self

    @property
    def graph(self) -> Graph:
        """The checked nodes."""
        return self._parts.graph

    @property
    def session(self) -> Session:
        """The running state: the position in the run, the caches and the statistics."""
        graph, _, session, _ = self._parts
        with located(graph.reader.where):
            if graph.missing:
                raise graph.missing.error()
        assert session is not None
        return session

    @property
    def source(self) -> Source:
        """The data set."""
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
        """The `Format` of each output that is one image, by name."""
        single = {field: name for field, name in self.graph.outputs.items() if isinstance(name, str)}
        formats = {field: format for field, name in single.items() if (format := self.format_of(name))}
        floats = self.settings.output_dtype.numpy_name()
        return {
            field: replace(one, dtype=floats) if one.dtype == "float32" else one
            for field, one in formats.items()
        }

    def format_of(self, value: str) -> Format | None:
        """Returns the `Format` of any value in the graph, or None if it is no image.

        Args:
            value: The value's name.
        """
        found = self._parts.formats.get(value)
        return found if isinstance(found, Format) else None

    def audio_format_of(self, value: str) -> AudioFormat | None:
        """Returns the sample rate, rows and layout of any value in the graph, or None if it is no audio.

        Args:
            value: The value's name.
        """
        found = self._parts.formats.get(value)
        return found if isinstance(found, AudioFormat) else None

    def __len__(self) -> int:
        """Returns this rank's batches in an epoch."""
        return len(self.session)

    def __iter__(self) -> Iterator[Batch]:
        """Returns an iterator over the next epoch, as `iter(pipe.loader())` does."""
        return iter(self.loader())

    def __bool__(self) -> bool:
        return True

    def loader(
        self,
        *,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        pin_memory: bool = False,
        as_dict: bool = False,
        **as_in_torch: Any,
    ) -> "Loader":
        """Returns a `torch.utils.data.DataLoader`. Each iteration over it is the next epoch.

        Args:
            sampler: Gives indices of `loader.dataset`, in place of the reader's shuffling and sharding.
            batch_sampler: Likewise, but gives a list of them for each batch, of any length.
            pin_memory: Whether batches are made in pinned memory, which a GPU copies faster.
            as_dict: Whether batches are dicts, and not named tuples.
            **as_in_torch: A `DataLoader`'s other arguments belong to the pipeline or its reader. Only a
                `batch_size` that equals the pipeline's is accepted; errors say what else to write.

        Raises:
            GraphError: Both samplers are given, or one is and the reader weights or groups its samples.
        """
        for name, value in as_in_torch.items():
            if (name, value) != ("batch_size", self.settings.batch_size):
                raise loader_argument_error(name, value)
        with IMPORT_LOCK:
            from rocal_py.plugin import loader, sampled_loader

        dataset = loader.SampleDataset(self, as_dict)
        if sampler is None and batch_sampler is None:
            return loader.Loader(dataset, pin_memory)
        return sampled_loader.SampledLoader(dataset, pin_memory, sampler=sampler, batch_sampler=batch_sampler)

    def dataset(self) -> "Batches":
        """Returns whole batches for a `DataLoader(batch_size=None)` of your own, with or without workers."""
        with IMPORT_LOCK:
            from rocal_py.plugin.dataset import Batches

        return Batches.of(self.session)

    def batches(self) -> Iterator[Batch]:
        """Returns an iterator over the next epoch, whose batches are named tuples of NumPy arrays.

        The iterator raises `DataError` for a bad file, unless `on_error` passes over it.
        """
        batches = self.session.begin()
        return batches if self.settings.device == "cpu" else map(on_host, batches)

    def peek(self, count: int = 8) -> Batch:
        """Returns the first samples that the next iterator will give, as NumPy arrays. No epoch advances.

        >>> import rocal_py as rp
        >>> rp.load("imagenet_train", data=rp.sample_data()).peek(2).images.shape
        (2, 3, 224, 224)

        Args:
            count: How many samples.

        Raises:
            DataError: One of their files is bad.
        """
        return self.session.peek(parse_setting("batch_size", count))

    def sample(self, id: int, epoch: int = 0, occurrence: int | None = None) -> Batch:
        """Returns one sample as it was in an epoch, under today's parameters: arrays with no batch axis.

        Args:
            id: Its number in the data set, as in `batch.info.ids`.
            epoch: The epoch whose draws it gets.
            occurrence: Which of its repeats in that epoch, as in `batch.info.occurrences`.

        Raises:
            GraphError: There is no such sample.
            DataError: Its file is bad.
        """
        batch, row = self.session.replay(id, epoch, occurrence)
        return row_of(batch, self.graph.outputs, row)

    def apply(self, picture: Any, draw: int | None = None) -> Any:
        """Runs one image of your own through the ops. The pipeline needs no data set for this.

        >>> import numpy as np, rocal_py as rp
        >>> rp.load("imagenet_val").apply(np.zeros((300, 400, 3), np.uint8)).shape
        torch.Size([3, 224, 224])

        Args:
            picture: A path, a file's bytes, a Pillow image or an array.
            draw: With the seed, this number decides the draws. By default each call draws afresh, also in
                a DataLoader's workers.

        Returns:
            A tensor with no batch axis, or a named tuple of them if several outputs are images.

        Raises:
            GraphError: No output is an image.
            DataError: The image cannot be read or decoded.
        """
        return self._parts.transform.apply(picture, draw)

    def __call__(
        self,
        *parts: Any,
        fields: Any = None,
        box_format: BoxFormat | None = None,
        normalized_boxes: bool | None = None,
        flip_pairs: Any = None,
        inverse_transform: bool = False,
        outputs: bool = False,
        draw: int | None = None,
        **values: Any,
    ) -> Any:
        """Transforms one image of your own, with its annotations. The pipeline needs no data set for this.

        >>> import numpy as np, rocal_py as rp
        >>> pipe = rp.load("imagenet_val")
        >>> out = pipe(image=np.zeros((256, 256, 3), np.uint8), boxes=[[20, 30, 60, 90]], labels=[7])
        >>> out["image"].shape, out["boxes"].tolist()
        (torch.Size([3, 224, 224]), [[4.0, 14.0, 44.0, 74.0]])

        Args:
            *parts: An image, or a tuple or a dict of fields, or a tuple's parts, in place of `values`.
            fields: The kinds of the values whose names or types do not tell them. With the next three, it
                is as in `readers.dataset`, and by default that reader's if the pipeline has one.
            box_format: How boxes are given and returned.
            normalized_boxes: Whether they are in fractions of the image.
            flip_pairs: The keypoints that trade places in a mirror.
            inverse_transform: Whether to add the matrix that takes points of the result back to the image.
            outputs: Whether to return a dict of the pipeline's own outputs.
            draw: As in `apply`.
            **values: The `image`, and others such as `mask`, `boxes`, `labels`, `keypoints` and `depth`.

        Returns:
            The item with the same keys or positions. Its values are tensors if the image was one or comes out
                with its channels first, and else NumPy arrays. Data stays as it is.

        Raises:
            GraphError: An op cannot take the item.
            DataError: The image cannot be read, or an annotation does not fit it.
        """
        if bool(parts) == bool(values):
            raise GraphError("give one item, or its fields by name, as in pipe(image=..., mask=...)")
        item = values or (parts[0] if len(parts) == 1 else parts)
        objects = ObjectOptions(box_format, normalized_boxes, flip_pairs)
        return self._parts.transform.item(item, Request(fields, objects, outputs, inverse_transform), draw)

    def collate(
        self,
        items: Sequence[Any],
        *,
        fields: Any = None,
        box_format: BoxFormat | None = None,
        normalized_boxes: bool | None = None,
        flip_pairs: Any = None,
        inverse_transform: bool = False,
        outputs: bool = False,
        draw: int | None = None,
    ) -> Any:
        """Transforms items into a batch. Give it to a `DataLoader` as its `collate_fn`.

        Args:
            items: The samples, each as for a call of the pipeline, which explains the other arguments.
            fields: The kinds of their values.
            box_format: How boxes are given and returned.
            normalized_boxes: Whether they are in fractions of the image.
            flip_pairs: The keypoints that trade places in a mirror.
            inverse_transform: Whether to add the matrices that take points of the results back to the images.
            outputs: Whether to return a dict of the pipeline's own outputs.
            draw: As in `apply`.

        Returns:
            A dict or a tuple like an item's, of tensors. Values that differ in size come as lists.

        Raises:
            GraphError: An op cannot take the items.
            DataError: An item is bad.
        """
        objects = ObjectOptions(box_format, normalized_boxes, flip_pairs)
        return self._parts.transform.collate(
            items, Request(fields, objects, outputs, inverse_transform), draw
        )

    def show(
        self, count: int = 8, *, sample: int | None = None, nodes: bool = False, epoch: int | None = None
    ) -> "Sheet":
        """Returns a sheet of preview images, which a notebook displays and `save` writes to a file.

        Audio is shown as a waveform and a spectrogram, and in a notebook it has a player.

        Args:
            count: How many of the coming epoch's first samples to show.
            sample: An id. It shows `count` draws of this one sample.
            nodes: Whether to follow one sample node by node.
            epoch: Shows this epoch's draws and schedules.

        Raises:
            GraphError: An argument is out of range.
        """
        from rocal_py.explore.preview import show

        return show(self, count, sample, nodes, epoch)

    def explain(self) -> str:
        """Returns a report of what the planner fuses, and of where the time goes on one CPU thread."""
        from rocal_py.explore.explain import explain

        return explain(self)

    def explore(self, count: int = 8) -> "Panel":
        """Returns a notebook panel with controls for every node, beside the images that they give.

        Args:
            count: How many samples it shows.
        """
        with requires_extra("notebook"):
            from rocal_py.explore.panel import Panel

        return Panel(self, count)

    def _repr_svg_(self) -> str | None:
        """A notebook draws the graph, once it has outputs."""
        from rocal_py.explore.diagram import diagram

        return diagram(self) if self._outputs[0] else None

    def stats(self) -> dict[str, Any]:
        """Returns the executor, and totals: seconds in each stage, cache hits, bad files, boxes, waiting."""
        return self.session.report()

    def to_yaml(self, path: Location | None = None) -> str:
        """Returns the text of a pipeline file that gives the same batches.

        Args:
            path: A file to write it to as well.

        Raises:
            GraphError: A node has an argument, such as a Python function, that a file cannot hold.
        """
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


def load(source: Location | YamlFile, config: Location | None = None, **overrides: Any) -> Pipeline:
    """Builds the pipeline in a YAML file, or a shipped recipe.

    >>> import rocal_py as rp
    >>> pipe = rp.load("imagenet_train", data=rp.sample_data(), batch_size=8, size=96)
    >>> next(pipe.batches()).images.shape
    (8, 3, 96, 96)

    Args:
        source: A path, or the name of a recipe such as "imagenet_train".
        config: A file of settings and vars, or the name of a shipped one. It beats the pipeline file.
        **overrides: Vars and settings. They beat the config.

    Returns:
        The pipeline, built.

    Raises:
        GraphError: A file or an override is wrong. The message gives the line.
        SourceError: The data set cannot be listed.
    """
    builder = RocalBuilder()
    outputs, origin, settings, loaded_from = read_pipeline(builder, source, config, _with_group(overrides))
    pipe = Pipeline(**settings)
    pipe._builder = builder
    pipe._outputs = outputs, origin
    pipe.loaded_from = loaded_from
    return pipe.build()


def load_for_preview(file: YamlFile, overrides: Mapping[str, Any], like: Pipeline) -> Pipeline:
    """Loads a file for `show()` alone. If its reader and settings are those of `like`, it shares its data."""
    builder = RocalBuilder()
    outputs, origin, settings, _ = read_pipeline(builder, file, None, overrides)
    graph = builder.finish(outputs, origin)
    is_same_reader = len({describe_arguments(one, one.reader) for one in (graph, like.graph)}) == 1
    if not is_same_reader or like.settings._replace(**settings) != like.settings:
        return load(file, **overrides)
    graph, formats = _probed(builder, graph, like.source)
    pipe = copy.copy(like)
    pipe._builder = builder
    pipe._built = like._parts._replace(graph=graph, formats=formats, session=like.session.for_preview(graph))
    return pipe


def _probed(builder: RocalBuilder, graph: Graph, source: Source | None) -> tuple[Graph, dict[str, Any]]:
    """Checks a graph against its data set, and returns it as it will run, with its values' formats."""
    values = {} if graph.is_transform else probe(graph, source)  # only items can show their formats
    builder.check_placeholders(graph, values)
    formats = {name: value.format for name, value in values.items() if isinstance(value, Image | Audio)}
    return fitting_boxes(graph, source, values), formats


def _with_group(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with the `rank` and `world_size` of a `process_group` in its place."""
    others = {name: value for name, value in settings.items() if name != "process_group"}
    if (group := settings.get("process_group")) is None:
        return others
    if not hasattr(group, "rank") or others.keys() & {"rank", "world_size"}:
        raise GraphError(
            "`process_group` is a group of torch's that this rank is in, in place of `rank` and `world_size`"
        )
    return others | {"rank": group.rank(), "world_size": group.size()}


def _report_oversights(graph: Graph, source: Source | None) -> None:
    """Warns of what is harmless in a graph, but unlikely to be meant."""
    live = set(graph.live)
    if unread := [node for node in graph.nodes if node not in live and node.op.role != "accessor"]:
        warn_ignored(f"{unread[-1].where} no output reads it, so it")
    gives_labels = any(name.rpartition(".")[2] == "labels" for name in graph.results)
    if gives_labels and source and not source.labelled and not source.is_annotated:
        logging.getLogger("rocal_py").warning("rocal_py: the data set has no labels, so each label is -1")


def pipeline_def(function: Callable[..., Any] | None = None, **settings: Any) -> Callable[..., Any]:
    """Turns a function of `fn` calls into a factory of pipelines. What it returns becomes the outputs.

    >>> import rocal_py as rp
    >>> @rp.pipeline_def(batch_size=2)
    ... def thumbnails(size):
    ...     files, labels = rp.fn.readers.file(rp.sample_data())
    ...     return rp.fn.resize(rp.fn.decoders.image(files), size=(size, size)), labels
    >>> next(thumbnails(size=32, seed=1).batches()).images.shape
    (2, 32, 32, 3)

    Args:
        function: Calls ops, and returns a node, a tuple of nodes or a dict of them.
        **settings: For each `Pipeline`.

    Returns:
        The factory. Its keywords go to the function if that names them, and else to `Pipeline`.

    Raises:
        TypeError: The function takes `**keywords`, which could be its own or the pipeline's.
    """
    if function is None:
        return functools.partial(pipeline_def, **settings)
    named = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values()):
        raise TypeError(
            f"{function.__name__} takes **keywords, which could be its own or the pipeline's; "
            "name each argument, or take a dict"
        )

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
