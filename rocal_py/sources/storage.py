"""Files by path or by fsspec URL. No handle outlives a call, so threads and forks need no care."""

import contextlib
import errno
import glob
import io
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, TypeVar

import xxhash

from rocal_py.codecs import npy
from rocal_py.codecs.pillow import format_of
from rocal_py.errors import DecodeError, SourceError, StorageError, without_secrets
from rocal_py.limits import LARGE_FILE_BYTES, MAX_IMAGE_BYTES
from rocal_py.system.extras import needs

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

RETRY_PAUSES = (0.05, 0.2, 0.8, 3.0)

_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
_LASTING_CODES = (errno.ELOOP, errno.ENAMETOOLONG)
# Without O_NONBLOCK, opening a pipe that is named like an image would wait for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_URL = re.compile(r"(\w+::)*[a-zA-Z][\w+.-]+://")
_QUERY = re.compile(r"\?[^?=]+=.*")
_CREDENTIAL = re.compile(r"[?&][\w-]*(sig|token|secret|credential|auth|hmac|expires)", re.IGNORECASE)
_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "Content-MD5", "mtime", "LastModified", "created")
_LASTING_STATUSES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_HTTP_FAILURES = ("aiohttp", "asyncio", "builtins")
_STREAM_BUFFER = 2**20
_REMOTE_BLOCK = 2**24
_CONCURRENT_REQUESTS = 16


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def locate(path: PathLike) -> str:
    """A URL, or a path that survives a change of directory."""
    path = os.fspath(path).removeprefix("file://")
    return path if is_url(path) else os.path.join(os.getcwd(), os.path.expanduser(path))


def locate_folder(path: PathLike, argument: str) -> str:
    folder = locate(path)
    # An object store has no folders to ask about, and may allow reading but not listing.
    if not is_url(folder) and not os.path.isdir(folder):
        problem = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise SourceError(f"`{argument}` {folder} {problem}")
    return folder


def join(root: str, name: str) -> str:
    """`name` may be absolute, or a URL."""
    if is_url(name):
        return name
    if not is_url(root):
        return os.path.join(root, name)
    query = found[0] if (found := _QUERY.search(root)) else ""  # a signature for a whole folder
    return f"{root.removesuffix(query).removesuffix('/')}/{name}{query}"


def unsigned(path: str) -> str:
    """What identifies a file, whoever has signed its URL and when."""
    query = _QUERY.search(path) if "://" in path else None
    return without_secrets(path) if query and _CREDENTIAL.search(query[0]) else path


def as_path(text: str) -> str:
    """Names read from a file: a backslash separates folders, and the bytes are UTF-8 in any locale."""
    return os.fsdecode(text.replace("\\", "/").encode())


def unreadable(path: str, error: OSError) -> SourceError:
    """A `StorageError` unless the failure is the file's own, such as its absence."""
    reason = error.strerror or ("no such file" if isinstance(error, FileNotFoundError) else error)
    return (SourceError if _is_lasting(error) else StorageError)(f"cannot read {path}: {reason}")


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(path, error) from error


def read_file(path: str, start: int = 0, size: int | None = None) -> bytes:
    """A file or a part of it. A failure that may pass is retried."""
    try:
        return _fetch(path, start, size) if is_url(path) else _retried(_read_local, path, start, size)
    except OSError as error:
        raise unreadable(path, error) from error


def read_image_file(path: str) -> bytes:
    """The file of one image. A stray video or archive among them is refused from its start."""
    try:
        if is_url(path):  # its size would cost every image a second request
            return _fetch(path, 0, None)
        return _retried(_read_local, path, 0, None, _check_large_image)
    except OSError as error:
        raise unreadable(path, error) from error


def _check_large_image(path: str, size: int) -> None:
    start = _read_local(path, 0, 16)
    try:
        if not start.startswith(npy.SIGNATURE):
            format_of(start)
    except DecodeError as error:
        raise SourceError(f"{path}: {error}") from error
    if size > MAX_IMAGE_BYTES:
        raise SourceError(f"{path} has {size:,} bytes; the limit for an image is {MAX_IMAGE_BYTES:,}")


def size_of(path: str) -> int:
    with reading(path):
        return int(_info(path)["size"]) if is_url(path) else os.path.getsize(path)


def _is_lasting(error: OSError) -> bool:
    return isinstance(error, _LASTING) or error.errno in _LASTING_CODES


def _retried(attempt: Callable[..., Result], *arguments: Any) -> Result:
    for pause in RETRY_PAUSES:
        try:
            return attempt(*arguments)
        except OSError as error:
            if _is_lasting(error):
                raise
        time.sleep(pause)
    return attempt(*arguments)


def _read_local(
    path: str, start: int, size: int | None, check_large: Callable[[str, int], None] | None = None
) -> bytes:
    """In four system calls: each hands the GIL over, and `open()` makes more."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        if size is None:
            size = os.fstat(descriptor).st_size
            if check_large and size > LARGE_FILE_BYTES:
                check_large(path, size)
        if start:
            os.lseek(descriptor, start, os.SEEK_SET)
        data = os.read(descriptor, size)
        while len(data) < size and (rest := os.read(descriptor, size - len(data))):
            data += rest
        return data
    finally:
        os.close(descriptor)


def read_files(paths: Sequence[str]) -> Iterator[bytes]:
    """Many small files in order, fetched concurrently if they are remote."""
    if paths and is_url(paths[0]):
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            yield from pool.map(read_file, paths)
    else:
        yield from map(read_file, paths)


def not_utf8(path: str) -> SourceError:
    return SourceError(f"{path} is not UTF-8 text; save it as UTF-8")


def decode_text(data: bytes, path: str) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    raise not_utf8(path)


@contextlib.contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """For reading from start to end."""
    with reading(path):
        stream: Any = _RemoteFile(path) if is_url(path) else io.FileIO(path)
        with io.BufferedReader(stream, _REMOTE_BLOCK if is_url(path) else _STREAM_BUFFER) as file:
            yield file


def stamp_file(path: str) -> bytes | None:
    """See `EncodedSource.stamp`. None if the file is out of reach, which reading it then reports."""
    try:
        if is_url(path):
            info = _info(path)
            version = [info[field] for field in _VERSION_FIELDS if info.get(field)]
            if not version:
                return None
            facts: object = (unsigned(path), info["size"], version)
        else:
            status = os.stat(path)
            facts = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None
    return xxhash.xxh3_128_digest(ascii(facts).encode())


def is_file(path: str) -> bool:
    if not is_url(path):
        return os.path.isfile(path)
    with reading(path):
        try:
            return bool(_info(path)["type"] == "file")  # `isfile` would hide a refusal
        except FileNotFoundError:
            return False


def entries(folder: str) -> tuple[list[str], list[str]]:
    """The names of the folders and of the files in a folder, each sorted."""
    with reading(folder):
        if is_url(folder):
            kinds = _ask(folder, _list)
        else:
            kinds = {entry.name: entry.is_dir() for entry in os.scandir(folder)}
    names = sorted(kinds)
    return [name for name in names if kinds[name]], [name for name in names if not kinds[name]]


def matches(pattern: str) -> list[str]:
    """The sorted paths that a glob pattern matches."""
    if not is_url(pattern):
        return sorted(glob.glob(pattern, recursive=True))
    with reading(pattern):
        return _ask(pattern, _glob)


def _list(system: Any, folder: str) -> dict[str, bool]:
    """Whether each entry is a folder, by its name."""
    found = system.ls(folder, detail=True)
    system.invalidate_cache()  # it would keep a dict for every file, and miss later changes
    paths = {entry["name"].rstrip("/"): entry["type"] == "directory" for entry in found}
    paths.pop(folder.rstrip("/"), None)  # an object that only marks the folder
    return {path.rpartition("/")[2]: is_folder for path, is_folder in paths.items()}


def _glob(system: Any, pattern: str) -> list[str]:
    found = system.glob(pattern)
    system.invalidate_cache()
    return sorted(map(system.unstrip_protocol, found))


def _info(url: str) -> dict[str, Any]:
    return _ask(url, lambda system, inner: dict(system.info(inner)))


def _fetch(url: str, start: int, size: int | None) -> bytes:
    def get(system: Any, inner: str) -> bytes:
        if size is not None:
            return bytes(system.cat_file(inner, start=start, end=start + size))
        # s3fs would first ask for the size, to split the download: two round trips an image.
        options = {"max_concurrency": 1} if "s3" in system.protocol else {}
        return bytes(system.cat_file(inner, **options))

    return b"" if size == 0 else _ask(url, get)


def _ask(url: str, request: Callable[[Any, str], Result]) -> Result:
    """Calls `request` with this process's client for a URL and the path that it takes, until it succeeds.

    Every failure is an `OSError`. It is chained to no other, since the clients' own errors quote the URL.
    """
    import fsspec

    def attempt() -> Result:
        try:
            with needs("s3") if url.startswith("s3") else contextlib.nullcontext():
                client = fsspec.url_to_fs(url)
            return request(*client)
        except ImportError as error:  # fsspec names the package
            raise SourceError(f"cannot read {url}: {error}") from error
        except (SourceError, MemoryError):
            raise
        except Exception as error:  # each store's client has errors of its own
            failure = _as_os_error(error)
        raise failure

    return _retried(attempt)


def _as_os_error(error: BaseException) -> OSError:
    # fsspec's HTTP client says of any failure that the file is not there, and gives the truth as the cause.
    cause = error.__cause__
    if isinstance(error, FileNotFoundError) and cause and type(cause).__module__.startswith(_HTTP_FAILURES):
        error = cause
    code = _LASTING_STATUSES.get(getattr(error, "status", 0))
    if code is None and isinstance(error, OSError):
        kinds = zip(_LASTING, (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR), strict=True)
        code = next((number for kind, number in kinds if isinstance(error, kind)), None)
    reason = "no such file" if code == errno.ENOENT else f"{type(error).__name__}: {error}"
    return OSError(code or errno.EIO, without_secrets(reason))


class _RemoteFile(io.RawIOBase):
    """A seekable URL that fails only with `OSError`, so that a lost connection is not taken for damage."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._size = int(_info(url)["size"])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = _fetch(self._url, self._position, max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""
