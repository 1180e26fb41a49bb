"""Parses COCO's JSON, as the many tools that write it really do."""

import codecs
import re
from typing import Annotated, Any, TypeVar

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS
from rocal_py.sources.storage import not_utf8, read_file
from rocal_py.system.extras import needs

with needs("coco"):
    from msgspec import DecodeError, Meta, Raw, Struct, ValidationError
    from msgspec.json import Decoder

Parsed = TypeVar("Parsed")

_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Side = Annotated[int, Meta(ge=0, lt=2**31)]
_NULL = Raw(b"null")
_UP_TO_NAN = re.compile(
    rb"""((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"?|-(?!I))*+)(NaN|-?Infinity|.|\Z)""", re.DOTALL
)


class Image(Struct, gc=False):
    id: _Whole | str
    file_name: str = ""
    coco_url: str = ""
    height: _Side | None = 0
    width: _Side | None = 0

    def path(self) -> str:
        """LVIS gives only a URL, which ends with the split's folder and the name."""
        return self.file_name or "/".join(self.coco_url.split("/")[-2:])


class Object(Struct, gc=False):
    image_id: _Whole | str
    category_id: _Whole
    bbox: tuple[float, ...] | None = None
    area: Any = None
    iscrowd: bool | float | None = False
    segmentation: Raw = _NULL
    keypoints: Raw = _NULL


class Category(Struct):
    id: _Whole
    name: str | int
    supercategory: Any = None
    keypoints: Annotated[list[str | int], Meta(max_length=MAX_KEYPOINTS)] | None = None
    flip_idx: list[int] | None = None
    """No part of COCO's format. `export` writes it, with the meaning that it has in YOLO's data.yaml."""


class File(Struct):
    images: list[Image]
    annotations: list[Object] = []
    categories: list[Category] = []


class Runs(Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Categories(Struct):
    categories: list[Category] = []


class _LooseFile(_Categories, kw_only=True):
    images: list[Image]
    annotations: list[Raw] = []


class _Owner(Struct):
    image_id: _Whole | str


# Not strict, since exporters write 640.0 or "640" where COCO has 640.
_OBJECT, _OWNER = Decoder(Object, strict=False), Decoder(_Owner, strict=False)
_KEYPOINTS = Decoder(list[float] | None, strict=False)
_SEGMENTATION = Decoder(list[list[float] | float] | Runs | None, strict=False)


def parse_file(path: str) -> tuple[File, dict[str, str]]:
    """The file, and by the id of its image what is wrong with each object that had to be left out."""
    data = read_file(path)
    try:
        return _decode(path, data, File), {}
    except SourceError as error:
        if "$.annotations[" not in str(error):
            raise
        loose, faults = _decode(path, data, _LooseFile), {}
        objects = []
        for text in loose.annotations:
            try:
                objects.append(_OBJECT.decode(text))
            except ValidationError as fault:
                try:
                    faults[str(_OWNER.decode(text).image_id)] = f"an object is malformed: {fault}"
                except ValidationError:
                    raise error from None
        return File(loose.images, objects, loose.categories), faults


def parse_categories(path: str) -> list[Category]:
    return _decode(path, read_file(path), _Categories).categories


def parse_keypoints(text: Raw) -> list[float]:
    try:
        return _KEYPOINTS.decode(text) or []
    except DecodeError as error:
        raise ValueError(f"its keypoints are no list of numbers: {error}") from error


def parse_segmentation(text: bytes | Raw) -> list[list[float]] | Runs | None:
    """Polygons or run lengths; None for an object with no outline. A lone polygon may lack its outer list."""
    try:
        shape: Any = _SEGMENTATION.decode(text)
    except DecodeError as error:
        raise ValueError(f"its segmentation is neither polygons nor run lengths: {error}") from error
    if not isinstance(shape, list):
        return shape  # type: ignore[no-any-return]
    if len(kinds := set(map(type, shape))) > 1:
        raise ValueError("its segmentation mixes numbers and polygons")
    return [shape] if float in kinds else [*filter(None, shape)] or None


def _decode(path: str, data: bytes, kind: type[Parsed]) -> Parsed:
    decoder, data = Decoder(kind, strict=False), data.removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return decoder.decode(data)
        except ValidationError:
            raise
        except DecodeError:  # Python's json writes NaN and Infinity, which JSON does not have
            return decoder.decode(_UP_TO_NAN.sub(_with_null, data))
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if isinstance(error, UnicodeDecodeError) or b"\0" in data[:4]:
            raise not_utf8(path) from error
        raise SourceError(f"{path} is no COCO file of objects: {error}") from error


def _with_null(found: re.Match[bytes]) -> bytes:
    return found[1] + b"null" if len(found[2]) > 1 else found[0]
