"""Reads and lists files by local path or by fsspec URL, and retries reads that fail temporarily.

No file handle outlives a call, so the functions are safe with threads and forks.
"""

import contextlib
import errno
import glob
import io
import mmap
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO, TypeVar

import xxhash

from rocal_py.codecs import npy
from rocal_py.codecs.pillow import format_of
from rocal_py.errors import DecodeError, SourceError, StorageError, without_secrets
from rocal_py.limits import LARGE_FILE_BYTES, MAX_IMAGE_BYTES
from rocal_py.system.extras import requires_extra

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")

RETRY_PAUSES = (0.05, 0.2, 0.8, 3.0)
"""The seconds to wait before each retry of a failed read or request."""

_PERMANENT_ERRORS = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)
_PERMANENT_ERRNOS = (errno.ELOOP, errno.ENAMETOOLONG)
# Without O_NONBLOCK, opening a pipe that is named like an image would wait for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_URL = re.compile(r"(\w+::)*[a-zA-Z][\w+.-]+://")
_QUERY = re.compile(r"\?[^?=]+=.*")
_CREDENTIAL = re.compile(r"[?&][\w-]*(sig|token|secret|credential|auth|hmac|expires)", re.IGNORECASE)
_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "Content-MD5", "mtime", "LastModified", "created")
_PERMANENT_HTTP_STATUSES = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_HTTP_ERROR_MODULES = ("aiohttp", "asyncio", "builtins")
_STREAM_BUFFER = 2**20
_REMOTE_BLOCK = 2**24
_CONCURRENT_REQUESTS = 16


def is_url(path: str) -> bool:
    """Whether a path is a URL, such as `s3://bucket/key` or fsspec's chained `simplecache::s3://...`."""
    return "://" in path and _URL.match(path) is not None


def locate(path: PathLike) -> str:
    """Returns a local path as an absolute one, which survives a change of directory. A URL is unchanged.

    A `file://` URL counts as a local path.
    """
    path = os.fspath(path).removeprefix("file://")
    if is_url(path) or os.path.isabs(path):
        return path
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def existing_folder(path: PathLike, argument: str) -> str:
    """Returns `locate(path)` after checking that a local folder exists. The error names `argument`."""
    folder = locate(path)
    # An object store has no folders to ask about, and may allow reading but not listing.
    if not is_url(folder) and not os.path.isdir(folder):
        problem = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise SourceError(f"`{argument}` {folder} {problem}")
    return folder


def join(root: str, name: str) -> str:
    """Joins a folder's path or URL and a name. The name may be a URL, or absolute if `root` is local."""
    if is_url(name):
        return name
    if not is_url(root):
        return os.path.join(root, name)
    query = found[0] if (found := _QUERY.search(root)) else ""  # a signature for a whole folder
    return f"{root.removesuffix(query).removesuffix('/')}/{name}{query}"


def without_signature(path: str) -> str:
    """Returns a signed URL without its secrets, so that it identifies the file whoever signed it and when.

    Any other path is unchanged.
    """
    query = _QUERY.search(path) if "://" in path else None
    return without_secrets(path) if query and _CREDENTIAL.search(query[0]) else path


def as_path(text: str) -> str:
    """Converts a name that was read from a text file to a path.

    A backslash separates folders, and the name's bytes on disk are UTF-8 in any locale.
    """
    return os.fsdecode(text.replace("\\", "/").encode())


def read_error(path: str, error: OSError) -> SourceError:
    """Returns the error to raise for a failed read.

    That is a `SourceError` if the file itself is at fault, as when it is missing, and else a `StorageError`.
    """
    reason = error.strerror or ("no such file" if isinstance(error, FileNotFoundError) else error)
    error_type = SourceError if _is_permanent(error) else StorageError
    return error_type(f"cannot read {path}: {reason}")


@contextlib.contextmanager
def wrap_read_errors(path: str) -> Iterator[None]:
    """Turns an `OSError` in the `with` block into the `read_error` of `path`."""
    try:
        yield
    except OSError as error:
        raise read_error(path, error) from error


def read_file(path: str, start: int = 0, size: int | None = None) -> bytes:
    """Reads up to `size` bytes from `start`, by default all. A failure that may be temporary is retried.

    Raises:
        SourceError: The file is missing or forbidden, or its path is unusable.
        StorageError: Every attempt failed for another reason.
    """
    try:
        return (
            _read_remote(path, start, size) if is_url(path) else _with_retries(_read_local, path, start, size)
        )
    except OSError as error:
        raise read_error(path, error) from error


def view_file(path: str, start: int, size: int) -> bytes | memoryview:
    """Returns what `read_file` does. A local file is mapped, so only the bytes that are used are read."""
    if is_url(path):
        return read_file(path, start, size)
    with wrap_read_errors(path), open(path, "rb", buffering=0) as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[start : start + size]


def read_image_file(path: str) -> bytes:
    """Reads a whole image file, like `read_file`.

    A large local file is checked first, so that a stray video or archive is refused without being loaded.
    """
    try:
        if is_url(path):  # checking the size would cost every image a second request
            return _read_remote(path, 0, None)
        return _with_retries(_read_local, path, 0, None, _check_large_image)
    except OSError as error:
        raise read_error(path, error) from error


def _check_large_image(path: str, size: int) -> None:
    """Raises `SourceError` if a file starts like neither an image nor a .npy file, or is too large."""
    header = _read_local(path, 0, 16)
    try:
        if not header.startswith(npy.SIGNATURE):
            format_of(header)
    except DecodeError as error:
        raise SourceError(f"{path}: {error}") from error
    if size > MAX_IMAGE_BYTES:
        raise SourceError(f"{path} has {size:,} bytes; the limit for an image is {MAX_IMAGE_BYTES:,}")


def size_of(path: str) -> int:
    """Returns a file's size in bytes."""
    with wrap_read_errors(path):
        return int(_remote_info(path)["size"]) if is_url(path) else os.path.getsize(path)


def _is_permanent(error: OSError) -> bool:
    return isinstance(error, _PERMANENT_ERRORS) or error.errno in _PERMANENT_ERRNOS


def _with_retries(attempt: Callable[..., Result], *arguments: Any) -> Result:
    """Returns `attempt(*arguments)`, which is retried after each `OSError` that may be temporary."""
    for pause in RETRY_PAUSES:
        try:
            return attempt(*arguments)
        except OSError as error:
            if _is_permanent(error):
                raise
        time.sleep(pause)
    return attempt(*arguments)


def _read_local(
    path: str, start: int, size: int | None, check_large: Callable[[str, int], None] | None = None
) -> bytes:
    """Reads a local file, or `size` bytes of it. `check_large` sees a large file before it is read whole.

    This takes four system calls. Each call hands over the GIL, and the built-in `open()` makes more.
    """
    descriptor = os.open(path, _READ_FLAGS)
    try:
        if size is None:
            size = max(os.fstat(descriptor).st_size - start, 0)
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
    """Yields the contents of many small files, in order. Remote files are fetched concurrently."""
    return map_reads(read_file, paths, paths[0] if paths else "")


def map_reads(read: Callable[[Any], Result], items: Iterable[Any], where: str) -> Iterator[Result]:
    """Yields `read(item)` for each item, in order. The calls are concurrent if `where` they read is a URL."""
    if is_url(where):
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            yield from pool.map(read, items)
    else:
        yield from map(read, items)


def not_utf8_error(path: str) -> SourceError:
    """Returns the error for a text file that is not UTF-8."""
    return SourceError(f"{path} is not UTF-8 text; save it as UTF-8")


def decode_text(data: bytes, path: str) -> str:
    """Decodes UTF-8 text, with or without a byte order mark. Anything else is an error that names `path`."""
    with contextlib.suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    raise not_utf8_error(path)


@contextlib.contextmanager
def open_file(path: str, buffer_size: int | None = None) -> Iterator[BinaryIO]:
    """Opens a local or remote file, by default with a large buffer that suits reading it from start to end.

    An `OSError` in the `with` block becomes a `read_error`.
    """
    with wrap_read_errors(path):
        stream: Any = _RemoteFile(path) if is_url(path) else io.FileIO(path)
        buffer_size = buffer_size or (_REMOTE_BLOCK if is_url(path) else _STREAM_BUFFER)
        with io.BufferedReader(stream, buffer_size) as file:
            yield file


def open_local(path: str) -> io.FileIO:
    """Opens a local file with no buffer, for a library that reads through its descriptor.

    Raises:
        SourceError: As `read_file` does. A failure that may be temporary is retried.
    """
    try:
        return _with_retries(lambda: io.FileIO(path, opener=lambda name, _: os.open(name, _READ_FLAGS)))
    except OSError as error:
        raise read_error(path, error) from error


def stamp_file(path: str) -> bytes | None:
    """Returns 16 bytes that change whenever the file may have; see `EncodedSource.stamp`.

    Returns None if a remote store gives no version, or if the file is out of reach, which reading it will
    then report.
    """
    try:
        if is_url(path):
            info = _remote_info(path)
            version = [info[field] for field in _VERSION_FIELDS if info.get(field)]
            if not version:
                return None
            identity: object = (without_signature(path), info["size"], version)
        else:
            status = os.stat(path)
            identity = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return None
    return xxhash.xxh3_128_digest(ascii(identity).encode())


def is_file(path: str) -> bool:
    """Whether a path or URL is an existing file. A remote failure other than a missing file is raised."""
    if not is_url(path):
        return os.path.isfile(path)
    with wrap_read_errors(path):
        try:
            return bool(_remote_info(path)["type"] == "file")  # `isfile` would hide a denied request
        except FileNotFoundError:
            return False


def entries(folder: str) -> tuple[list[str], list[str]]:
    """Returns the sorted names of a folder's subfolders, and the sorted names of its files."""
    with wrap_read_errors(folder):
        if is_url(folder):
            is_folder = _call_remote(folder, _list_remote)
        else:
            is_folder = {entry.name: entry.is_dir() for entry in os.scandir(folder)}
    names = sorted(is_folder)
    return [name for name in names if is_folder[name]], [name for name in names if not is_folder[name]]


def glob_paths(pattern: str) -> list[str]:
    """Returns the sorted paths or URLs that a glob pattern matches."""
    if not is_url(pattern):
        return sorted(glob.glob(pattern, recursive=True))
    with wrap_read_errors(pattern):
        return _call_remote(pattern, _glob_remote)


def _list_remote(filesystem: Any, folder: str) -> dict[str, bool]:
    """Maps the name of each entry in a remote folder to whether that entry is a folder."""
    found = filesystem.ls(folder, detail=True)
    filesystem.invalidate_cache()  # the cache would keep a dict for every file, and miss later changes
    paths = {entry["name"].rstrip("/"): entry["type"] == "directory" for entry in found}
    paths.pop(folder.rstrip("/"), None)  # an object that only marks the folder
    return {path.rpartition("/")[2]: is_folder for path, is_folder in paths.items()}


def _glob_remote(filesystem: Any, pattern: str) -> list[str]:
    found = filesystem.glob(pattern)
    filesystem.invalidate_cache()
    return sorted(map(filesystem.unstrip_protocol, found))


def _remote_info(url: str) -> dict[str, Any]:
    return _call_remote(url, lambda filesystem, remote_path: dict(filesystem.info(remote_path)))


def _read_remote(url: str, start: int, size: int | None) -> bytes:
    """Downloads `size` bytes from `start`, or all from there if `size` is None."""

    def get(filesystem: Any, remote_path: str) -> bytes:
        if size is not None:
            return bytes(filesystem.cat_file(remote_path, start=start, end=start + size))
        if start:
            return bytes(filesystem.cat_file(remote_path, start=start))
        # s3fs would first ask for the size, to split the download: two round trips an image.
        options = {"max_concurrency": 1} if "s3" in filesystem.protocol else {}
        return bytes(filesystem.cat_file(remote_path, **options))

    return b"" if size == 0 else _call_remote(url, get)


def _call_remote(url: str, request: Callable[[Any, str], Result]) -> Result:
    """Returns `request(filesystem, path)` for a URL, with this process's fsspec client and with retries.

    Raises:
        OSError: The request failed. It has no chained cause, since the clients' own errors quote the URL.
        SourceError: The package for this kind of URL is not installed.
    """
    import fsspec

    def attempt() -> Result:
        try:
            with requires_extra("s3") if url.startswith("s3") else contextlib.nullcontext():
                client = fsspec.url_to_fs(url)
            return request(*client)
        except ImportError as error:  # fsspec's message names the missing package
            raise SourceError(f"cannot read {url}: {error}") from error
        except (SourceError, MemoryError):
            raise
        except Exception as error:  # each store's client has errors of its own
            failure = _as_os_error(error)
        raise failure

    return _with_retries(attempt)


def _as_os_error(error: BaseException) -> OSError:
    """Converts any client's error to an `OSError` that has a fitting `errno` and quotes no secrets."""
    # fsspec's HTTP client reports every failure as a missing file, with the real error as the cause.
    cause = error.__cause__
    if (
        isinstance(error, FileNotFoundError)
        and cause
        and type(cause).__module__.startswith(_HTTP_ERROR_MODULES)
    ):
        error = cause
    code = _PERMANENT_HTTP_STATUSES.get(getattr(error, "status", 0))
    if code is None and isinstance(error, OSError):
        kinds = zip(_PERMANENT_ERRORS, (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR), strict=True)
        code = next((number for kind, number in kinds if isinstance(error, kind)), None)
    reason = "no such file" if code == errno.ENOENT else f"{type(error).__name__}: {error}"
    return OSError(code or errno.EIO, without_secrets(reason))


class _RemoteFile(io.RawIOBase):
    """A seekable file over a URL.

    A failed request raises `OSError`, so that a parser does not mistake a lost connection for a damaged file.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._size = int(_remote_info(url)["size"])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = _read_remote(self._url, self._position, max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""
