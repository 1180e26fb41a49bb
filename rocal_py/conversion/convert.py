"""`convert`, which turns another library's transform into a pipeline."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rocal_py import fn
from rocal_py.conversion.catalog import load_mappings
from rocal_py.conversion.converter import Converter
from rocal_py.conversion.datasets import refuse_transforming
from rocal_py.conversion.declare import Context
from rocal_py.conversion.originals import Original
from rocal_py.conversion.reading import Input, Reading, read, reader_op
from rocal_py.conversion.steps import Step, Views, chain, step
from rocal_py.conversion.timm import transform_of
from rocal_py.errors import ConversionWarning, GraphError
from rocal_py.graph.document import read_document
from rocal_py.graph.nodes import Missing
from rocal_py.graph.settings import SETTINGS
from rocal_py.graph.tracing import DataNode, caller
from rocal_py.lowering.foreign_transforms import is_from
from rocal_py.ops.declare import Op
from rocal_py.parameters.stream import Stream
from rocal_py.pipeline import Pipeline

_SORTED = (
    "the samples come sorted by class, since the transform draws nothing; "
    "give `random_shuffle=True` to train, or `random_shuffle=False` to evaluate"
)


def convert(
    transform: Any,
    data: Any = None,
    *,
    reader: str | None = None,
    allow_python: bool = True,
    **arguments: Any,
) -> Pipeline:
    """Makes a pipeline that does what a transform of Albumentations, torchvision, timm or Hugging Face does.

    One `ConversionWarning` lists each transform that runs in Python, and each known difference in results.
    Samples are shuffled if the transform is random, unless `random_shuffle` says otherwise.

    >>> import rocal_py as rp
    >>> from torchvision.transforms import v2
    >>> transform = v2.Compose([v2.RandomResizedCrop(64), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    >>> pipe = rp.convert(transform, data=rp.sample_data(), batch_size=8)
    >>> next(pipe.batches()).images.shape
    (8, 3, 64, 64)

    Args:
        transform: A `Compose` or one transform; the file or the dict that Albumentations saves; a
            timm model or data config; or a Hugging Face image processor.
        data: A folder of images, or a data set that gives untransformed items. With none, the pipeline is
            a transform to call.
        reader: The reader of the folder, such as "coco" or "paired". By default it is "file".
        allow_python: Whether a transform with no equivalent runs in a `python_function`, or is an error.
        **arguments: The pipeline's settings, and arguments of the reader or of `decoders.image`.

    Returns:
        The pipeline, built.

    Raises:
        GraphError: A transform has no equivalent and cannot run in Python, or an argument is wrong.
        SourceError: The data set cannot be listed.
    """
    load_mappings()
    original = _original(transform)
    refuse_transforming(data, transform)
    source = Input.of(data, reader, arguments)
    converter = Converter(original, allow_python, source)
    steps = converter.steps(original)
    if original.is_albumentations and not source.is_bytes:
        steps.insert(0, step("as_bands"))  # it knows no alpha
    settings = {name: arguments.pop(name) for name in (*SETTINGS, "process_group") if name in arguments}
    op = reader_op(data, reader)
    defaults = _reader_defaults(original, op, data, source.channels, converter.runs_python)
    line = caller().of()
    with _blaming(original, line):
        if data is not None and "random_shuffle" not in arguments and _is_random(steps):
            defaults["random_shuffle"] = True
    arguments = defaults | arguments
    with Pipeline(**settings) as pipe:
        reading = read(data, reader, converter.context.items, arguments)
        with _blaming(original, line):
            pipe.set_outputs(**_outputs(original, steps, reading, converter.context))
    pipe.build()
    is_in_order = "random_shuffle" not in arguments and not isinstance(data, Missing)
    if is_in_order and op.name == "readers.file" and len(pipe.classes) > 1:
        warnings.warn(_SORTED, ConversionWarning, stacklevel=2)
    if notes := dict.fromkeys(converter.notes + converter.context.differences):
        lines = "".join(f"\n  - {note.rstrip('.')}" for note in notes)
        warnings.warn(f"the pipeline differs from the original:{lines}", ConversionWarning, stacklevel=2)
    return pipe


def _original(given: Any) -> Original:
    """Reads any of the things that `convert` takes."""
    file = ""
    if isinstance(given, str | os.PathLike):
        file, given = os.fspath(given), read_document(Path(given))
    if isinstance(given, Mapping) and ("transform" in given or "__class_fullname__" in given):
        return Original.saved(given.get("transform", given), file)
    if (transform := transform_of(given)) is not None:
        return Original.of(transform)
    if file or not callable(given):
        raise GraphError(
            f"{file or type(given).__name__} is no transform, timm model or data config, image processor, or "
            "file that `albumentations.save` wrote" + "; put a list in a Compose" * isinstance(given, list)
        )
    return Original.of(getattr(given, "image_processor", given))


@contextlib.contextmanager
def _blaming(original: Original, line: str) -> Iterator[None]:
    """Puts the saved file, if any, in place of the caller's `line` in an op's error."""
    try:
        yield
    except GraphError as error:
        raise GraphError(str(error).replace(f"{line}: ", original.where)) from None


def _reader_defaults(
    original: Original, reader: Op, data: Any, channels: int, runs_python: bool
) -> dict[str, Any]:
    """Returns the arguments that make a reader give what the original would get."""
    if is_from(original.transform, "transformers"):  # it converts to RGB, and keeps the ids of categories
        return {"avoid_class_remapping": True} if reader.name == "readers.coco" else {}
    if reader.name != "readers.dataset":
        return {}
    if channels == 1:
        return {"output_type": "gray"}
    # Python steps have been tried on three channels, and so must get those.
    return {"keep_gray": True} if data is None and not (runs_python or original.is_albumentations) else {}


def _is_random(steps: Sequence[Step]) -> bool:
    """Whether the steps draw anything, as those for training do."""
    with Pipeline(seed=0):
        image, _ = fn.readers.dataset()
        nodes = _views(image, steps)[0].builder.nodes
    return any(
        node.drawn
        or 0 < node.constants.get("p", 1) < 1
        or (Stream in node.op.injected.values() and node.constants.get("position", "random") == "random")
        for node in nodes
    )


def _views(image: DataNode, steps: Sequence[Step]) -> list[DataNode]:
    """Adds the steps after an image, and returns the result: one image, or one for each crop."""
    images = [image]
    for one in steps:
        views = one.steps if isinstance(one, Views) else [one]
        images = [chain(view)(image) for image in images for view in views]
    return images


def _outputs(original: Original, steps: Sequence[Step], reading: Reading, context: Context) -> dict[str, Any]:
    """Adds the steps after the reader, and returns the outputs."""
    is_processor = is_from(original.transform, "transformers")
    is_detr = is_processor and "Detr" in original.name
    is_detector = is_detr and "boxes" in reading.outputs
    images = _views(fn.filter_boxes(reading.image, crowd=False) if is_detector else reading.image, steps)
    if context.is_planar != any(node.op.name == "normalize" for node in images[0].builder.nodes):
        images = [fn.copy(image, output_layout="nchw" if context.is_planar else "nhwc") for image in images]
    outputs: dict[str, Any] = {
        name: _access(images[0], accessor, context) for name, accessor in reading.outputs.items()
    }
    if context.box_format and "boxes" not in reading.outputs.values():
        raise GraphError(
            "ConvertBoundingBoxFormat needs a `reader` of boxes; others come out as they went in"
        )
    if not is_processor:
        if len(images) > 1:
            moving = (name for name, accessor in reading.outputs.items() if accessor != "labels")
            outputs |= {n: [_access(one, reading.outputs[n], context) for one in images] for n in moving}
        return {"images": images if len(images) > 1 else images[0], **outputs}
    if is_detector:
        context.differs(
            f"{original.name}: boxes are shares of the image without its padding, as in DETR's code"
        )
        outputs = {"labels": images[0].detr_targets}
    elif "mask" in outputs:
        outputs = {"labels": outputs["mask"]}
    padding = {"pixel_mask": images[0].pixel_mask} if is_detr and original.arguments.get("do_pad") else {}
    return {"pixel_values": images[0], **padding, **outputs}


def _access(image: DataNode, accessor: str, context: Context) -> DataNode:
    """Returns what travels with an image. Boxes come in the format that the original has them in."""
    match accessor.partition("."):
        case "fields", _, key:
            return image.fields[key]
        case "twins", _, key:
            return fn.field(image, key=key, share_color=True)
    if accessor == "boxes" and (format := context.box_format or context.items.get("box_format")):
        return fn.boxes(image, format=format, normalized=context.items.get("normalized_boxes", False))
    node: DataNode = getattr(image, accessor)
    return node
