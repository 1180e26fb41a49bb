"""Parses COCO's JSON into typed records, and accepts the ways in which labelling tools bend the format."""

import codecs
import re
from typing import Annotated, Any, TypeVar

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS
from rocal_py.sources.storage import not_utf8_error, read_file
from rocal_py.system.extras import requires_extra

with requires_extra("coco"):
    from msgspec import DecodeError, Meta, Raw, Struct, ValidationError
    from msgspec.json import Decoder

Parsed = TypeVar("Parsed")

_Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Side = Annotated[int, Meta(ge=0, lt=2**31)]
_NULL = Raw(b"null")
_UP_TO_NAN = re.compile(
    rb"""((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"?|-(?!I))*+)(NaN|-?Infinity|.|\Z)""", re.DOTALL
)
"""Matches JSON text up to the next NaN or Infinity outside a string, and then that word."""


class Image(Struct, gc=False):
    """An entry of the file's `images`."""

    id: _Int64 | str
    file_name: str = ""
    coco_url: str = ""
    height: _Side | None = 0
    width: _Side | None = 0

    def path(self) -> str:
        """Returns the image's path relative to `file_root`, or "" if the entry has none.

        LVIS gives only a URL, which ends with the split's folder and the file's name.
        """
        return self.file_name or "/".join(self.coco_url.split("/")[-2:])


class Object(Struct, gc=False):
    """An entry of the file's `annotations`. Its segmentation and keypoints stay JSON text until needed."""

    image_id: _Int64 | str
    category_id: _Int64
    bbox: tuple[float, ...] | None = None
    area: Any = None
    iscrowd: bool | float | None = False
    segmentation: Raw = _NULL
    keypoints: Raw = _NULL


class Category(Struct):
    """An entry of the file's `categories`."""

    id: _Int64
    name: str | int
    supercategory: Any = None
    keypoints: Annotated[list[str | int], Meta(max_length=MAX_KEYPOINTS)] | None = None
    flip_idx: list[int] | None = None
    """Not part of COCO's format. `export` writes it, with the meaning that it has in YOLO's data.yaml."""


class File(Struct):
    """The parts of a COCO file that are read."""

    images: list[Image]
    annotations: list[Object] = []
    categories: list[Category] = []


class Runs(Struct):
    """A mask in COCO's run-length encoding (RLE): its (height, width), and its compressed or plain counts."""

    size: tuple[int, int]
    counts: str | list[int]


class _CategoriesOnly(Struct):
    """A COCO file of which only the categories are read."""

    categories: list[Category] = []


class _FileWithRawObjects(_CategoriesOnly, kw_only=True):
    """A COCO file whose objects stay JSON text, so that each can be parsed, and fail, on its own."""

    images: list[Image]
    annotations: list[Raw] = []


class _ImageReference(Struct):
    """The only part that is read of a malformed object: the image that it belongs to."""

    image_id: _Int64 | str


# Not strict, since exporters write 640.0 or "640" where COCO has 640.
_OBJECT = Decoder(Object, strict=False)
_IMAGE_REFERENCE = Decoder(_ImageReference, strict=False)
_KEYPOINTS = Decoder(list[float] | None, strict=False)
_SEGMENTATION = Decoder(list[list[float] | float] | Runs | None, strict=False)


def parse_file(path: str) -> tuple[File, dict[str, str]]:
    """Reads and parses a COCO file, leaving out malformed objects.

    Returns:
        The file, and a message for each image that had a malformed object, by the image's id as text.

    Raises:
        SourceError: The file cannot be read or is not in COCO's format, or a malformed object names no image.
    """
    data = read_file(path)
    try:
        return _decode(path, data, File), {}
    except SourceError as error:
        if "$.annotations[" not in str(error):
            raise
        # An object is at fault, so parse the objects one by one to find the images to blame.
        raw_file = _decode(path, data, _FileWithRawObjects)
        faults = {}
        objects = []
        for text in raw_file.annotations:
            try:
                objects.append(_OBJECT.decode(text))
            except ValidationError as fault:
                try:
                    faults[str(_IMAGE_REFERENCE.decode(text).image_id)] = f"an object is malformed: {fault}"
                except ValidationError:
                    raise error from None
        return File(raw_file.images, objects, raw_file.categories), faults


def parse_categories(path: str) -> list[Category]:
    """Reads a COCO file and returns only its categories."""
    return _decode(path, read_file(path), _CategoriesOnly).categories


def parse_keypoints(text: Raw) -> list[float]:
    """Returns an object's keypoints as a flat list of x, y and visibility, which is empty if it has none.

    Raises:
        ValueError: The JSON text is neither null nor a list of numbers.
    """
    try:
        return _KEYPOINTS.decode(text) or []
    except DecodeError as error:
        raise ValueError(f"its keypoints are no list of numbers: {error}") from error


def parse_segmentation(text: bytes | Raw) -> list[list[float]] | Runs | None:
    """Returns an object's polygons or run lengths, or None if it has no outline.

    A polygon is a flat list of x, y, x, y and so on. In the text, a single polygon may lack its outer list.

    Raises:
        ValueError: The JSON text is neither polygons nor run lengths.
    """
    try:
        shape: Any = _SEGMENTATION.decode(text)
    except DecodeError as error:
        raise ValueError(f"its segmentation is neither polygons nor run lengths: {error}") from error
    if not isinstance(shape, list):
        return shape  # type: ignore[no-any-return]
    if len(kinds := set(map(type, shape))) > 1:
        raise ValueError("its segmentation mixes numbers and polygons")
    if float in kinds:
        return [shape]
    return [*filter(None, shape)] or None


def _decode(path: str, data: bytes, kind: type[Parsed]) -> Parsed:
    """Parses a file's JSON as the given type, or raises `SourceError`. NaN and Infinity are read as null."""
    decoder = Decoder(kind, strict=False)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return decoder.decode(data)
        except ValidationError:
            raise
        except DecodeError:  # Python's json writes NaN and Infinity, which JSON does not have
            return decoder.decode(_UP_TO_NAN.sub(_nan_to_null, data))
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if isinstance(error, UnicodeDecodeError) or b"\0" in data[:4]:
            raise not_utf8_error(path) from error
        raise SourceError(f"{path} is no COCO file of objects: {error}") from error


def _nan_to_null(found: re.Match[bytes]) -> bytes:
    """Returns a match of `_UP_TO_NAN` with null in place of its NaN or Infinity."""
    return found[1] + b"null" if len(found[2]) > 1 else found[0]
