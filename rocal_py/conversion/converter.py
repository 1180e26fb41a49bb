"""Walks through a transform and those that it holds, and gives their steps."""

from collections.abc import Iterator

from rocal_py.conversion import fallback
from rocal_py.conversion.declare import Context, NoEquivalentError
from rocal_py.conversion.originals import Original
from rocal_py.conversion.reading import Input
from rocal_py.conversion.steps import Step, Views
from rocal_py.errors import GraphError
from rocal_py.lowering.foreign_transforms import is_from

_INPUTS = {
    **dict.fromkeys(("ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor"), "pillow"),
    "Lambda": "pillow",  # as any user's callable, it may be what makes the tensor
    **dict.fromkeys(("ToDtype", "ConvertImageDtype", "ToPILImage", "RandomErasing"), "tensor"),
    **dict.fromkeys(("Normalize", "LinearTransformation"), "floats"),
}
"""What a torchvision pipeline is given, by the first of these transforms in it."""


class Converter:
    """One conversion.

    Args:
        whole: The transform that holds all the others.
        allow_python: Whether a transform with no equivalent may run as it is.
        source: What the reader is known to give.

    Attributes:
        context: What the image is like after the transforms so far.
        notes: A line for each transform that runs in Python, and for each difference from the original.
        runs_python: Whether a transform runs in Python.
    """

    def __init__(self, whole: Original, allow_python: bool, source: Input) -> None:
        self.context = Context(self.steps, is_as_given=not source.is_bytes, channels=source.channels)
        if not whole.is_albumentations:
            parts = [*_parts(whole)]
            names = (part.name if part.mapping else "Lambda" for part in parts)
            # Only a tensor can be resized without antialiasing.
            usual = "tensor" if any(part.arguments.get("antialias") is False for part in parts) else "pillow"
            first = next(filter(None, map(_INPUTS.get, names)), usual)
            self.context.is_pillow = first == "pillow"
            if first == "floats":
                self.context.is_float, self.context.max_value = True, 1
        self.notes: list[str] = []
        self.runs_python = False
        self._allow_python = allow_python
        self._has_annotations = source.has_annotations
        self._has_views = False

    def steps(self, original: Original) -> list[Step]:
        """Returns a transform's steps.

        Raises:
            GraphError: It has no equivalent and cannot run in Python, or a file gives it bad arguments.
        """
        context = self.context
        outer, context.differences = context.differences, []
        before, note_count = vars(context).copy(), len(self.notes)
        try:
            steps = self._mapped(original)
            self.notes += (f"{original.name}: {how}" for how in context.differences)
        except NoEquivalentError as error:
            vars(context).update(before)
            del self.notes[note_count:]
            steps = self._in_python(original, str(error))
        context.differences = outer
        self._has_views |= any(isinstance(one, Views) for one in steps)
        return steps

    def _mapped(self, original: Original) -> list[Step]:
        if not original.mapping:
            raise NoEquivalentError("no ops match it")
        try:
            return original.mapping.steps(original.arguments, self.context)
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
            if original.transform is not None or isinstance(error, GraphError):
                raise
            raise GraphError(
                f"{original.where}the arguments of {original.name} are not as `albumentations.save` writes "
                f"them ({error}); load the file with Albumentations 2, and save it again"
            ) from None

    def _in_python(self, original: Original, reason: str) -> list[Step]:
        start = f"{original.where}{original.name} cannot be converted: {reason}"
        if original.transform is None:
            raise GraphError(
                f"{start}. A file runs no code, so take it out, or convert the result of "
                "`albumentations.load`. If Albumentations 1 wrote the file, save it again with version 2"
            )
        if is_from(original.transform, "transformers"):
            raise GraphError(f"{start}; docs/converting.md lists the processors that can")
        if not self._allow_python:
            raise GraphError(f"{start}; take it out, or let it run in Python with `allow_python=True`")
        if self._has_views:
            raise GraphError(f"{start}. Put only the transforms of one crop after FiveCrop or TenCrop")
        if not callable(original.transform):
            raise GraphError(f"{start}, and it is not callable")
        keeps_geometry = fallback.keeps_geometry(original)
        if (self._has_annotations or self.context.items.get("fields")) and not keeps_geometry:
            raise GraphError(f"{start}. It may move pixels, and annotations could not follow it in Python")
        warning = "" if keeps_geometry else ", and boxes, masks or keypoints are then an error"
        self.notes.append(f"{original.name}: runs in Python{warning}, because {reason}")
        self.runs_python = True
        return fallback.in_python(original, self.context)


def _parts(original: Original) -> Iterator[Original]:
    """Yields a transform, and each that it holds."""
    yield original
    for inner in original.arguments.get("transforms", ()):
        yield from _parts(inner)
