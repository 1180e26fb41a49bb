"""Data sets whose images are encoded files, which a decoder op turns into pixels."""

import io
from abc import abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO

from rocal_py.sources.base import Source
from rocal_py.sources.fields import Field
from rocal_py.sources.local_files import LocalFiles


class EncodedSource(Source):
    """A source that gives the bytes of one image file for each sample."""

    @abstractmethod
    def read(self, sample: int) -> bytes:
        """Returns a sample's file.

        Raises:
            SourceError: The file cannot be read. The message names the sample, and the cause is the
                `OSError`.
        """

    def open(self, sample: int) -> AbstractContextManager[BinaryIO]:
        """Opens a sample's file, for reading parts of it. It raises what `read` does."""
        return io.BytesIO(self.read(sample))

    def read_raw(self, sample: int, size: int) -> bytes:
        """Returns a file of bare pixels that should have `size` bytes. A larger one may be cut short."""
        return self.read(sample)

    def local_files(self) -> LocalFiles | None:
        """Returns where the files are, for reading them in bulk, or None unless all are on this machine."""
        return None

    @abstractmethod
    def stamp(self, sample: int) -> bytes | None:
        """Returns 16 bytes that change whenever the file may have changed; None if it must not be cached."""

    def _own_fields(self) -> dict[str, Field]:
        return {"image": FileField("image", self)}


@dataclass(frozen=True, eq=False)
class FileField(Field):
    """An encoded image for each sample."""

    files: EncodedSource
