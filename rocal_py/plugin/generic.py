"""rocAL's iterators, giving NumPy arrays. At an epoch's end they stay exhausted until `reset()`."""

from collections.abc import Iterator
from typing import Any

from rocal_py.compat.calls import by_name
from rocal_py.compat.pipeline_api import padded
from rocal_py.engine.batch import on_host
from rocal_py.errors import GraphError, warn_ignored
from rocal_py.pipeline import Pipeline
from rocal_py.types import Status

CONVERSIONS = ("tensor_layout", "reverse_channels", "multiplier", "offset", "tensor_dtype")
_EPOCHS = ("size", "auto_reset", "fill_last_batch", "dynamic_shape", "last_batch_padded")
_INERT = (*CONVERSIONS, *_EPOCHS, "display")


class ROCALGenericIterator(Iterator[Any]):
    """Gives `([an array for each output], labels)`; for detection, `(arrays, boxes, labels)`."""

    _positional = (*CONVERSIONS, "display", "device", "device_id")

    def __init__(self, pipeline: Pipeline, *as_in_rocal: Any, **options: Any) -> None:
        if not isinstance(pipeline, Pipeline):
            raise GraphError(f"{type(self).__name__} takes one pipeline, not {pipeline!r}")
        options = by_name(self._positional, as_in_rocal, options)
        self.device, self.device_id = options.pop("device", "cpu"), options.pop("device_id", 0)
        for name in options.keys() - _INERT:
            raise TypeError(f"{type(self).__name__} takes no argument '{name}'")
        for name in (name for name, value in options.items() if value is not False):
            warn_ignored(f"`{name}` of an iterator")
        self.loader = pipeline.build()
        self.batch_size = pipeline.settings.batch_size

    def __len__(self) -> int:
        return len(self.loader)

    def __next__(self) -> Any:
        return tuple(on_host(list(self._parts())))

    def _parts(self) -> Any:
        if self.loader.rocal_run() is not Status.OK:
            raise StopIteration
        batch, graph = self.loader.current_batch(), self.loader.graph
        outputs = [
            padded(rows)
            for output, value in zip(graph.outputs.values(), batch, strict=True)
            for rows in ([value] if isinstance(output, str) else value)
            if output not in (graph.side_outputs["labels"], graph.side_outputs.get("boxes"))
        ]
        labels = padded(self.loader.get_image_labels())
        if "boxes" in graph.side_outputs:
            return outputs, padded(batch.info.side_outputs["boxes"]), labels[..., None]
        one_hot = any(node.op.name == "one_hot" for node in graph.live)
        return outputs, labels[None] if one_hot else labels

    def next(self) -> Any:
        return self.__next__()

    def reset(self) -> None:
        self.loader.rocal_reset_loaders()


class ROCALClassificationIterator(ROCALGenericIterator):
    _positional = (*_EPOCHS, "display", "device", "device_id")

    def __init__(self, pipelines: Pipeline, *as_in_rocal: Any, **options: Any) -> None:
        super().__init__(pipelines, *as_in_rocal, **options)
