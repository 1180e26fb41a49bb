"""A batch's files in one pinned buffer, which crosses the bus in one copy."""

import torch

from rocal_py.codecs import files
from rocal_py.codecs.files import Integers, index_start

__all__ = ["FileReader", "Files", "Integers", "index_start", "staging_buffer"]


def staging_buffer(size: int) -> torch.Tensor:
    """Pinned bytes. torch recycles them, but only once the copies that read them have run."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())


class Files(files.Files):
    _buffer: torch.Tensor
    allocate = staticmethod(staging_buffer)

    def upload(self, device: torch.device | str) -> torch.Tensor:
        """Starts the copy on the current stream. Call it once `Catalog.describe` has added the indexes."""
        return self._buffer.to(device, non_blocking=True)


class FileReader(files.FileReader):
    kind = Files
