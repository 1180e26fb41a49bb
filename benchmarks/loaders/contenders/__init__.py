"""The rows of the table. Each library has a module here, with `JOBS` and `open_loader`."""

import importlib.metadata
import importlib.util
import os
from dataclasses import dataclass
from types import ModuleType

from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import Loader, Work

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Else importing it asks the network for news.


@dataclass(frozen=True)
class Contender:
    title: str
    package: str  # What must be installed.
    mode: str | None = None  # The cache setting, or FFCV's file format.
    first_epochs: int | None = None  # Time this many epochs from a cold cache, not the steady state.
    yardstick: bool = False  # The table has a column of ratios to it.

    @property
    def is_peer(self) -> bool:
        return self.package != "rocal_py"

    @property
    def uncached(self) -> bool:
        """It reads the user's own files, and keeps nothing between epochs."""
        return self.mode in (None, "none")

    def is_installed(self) -> bool:
        try:
            return importlib.util.find_spec(self.package) is not None
        except ModuleNotFoundError:  # The parent of a dotted name is missing.
            return False

    def version(self) -> str:
        try:
            return importlib.metadata.version(self.package)
        except importlib.metadata.PackageNotFoundError:  # DALI's name varies; or it runs from a checkout.
            return getattr(importlib.import_module(self.package), "__version__", "from source")

    def does(self, job: str) -> bool:
        return job in self._adapter().JOBS and (not JOBS[job].in_memory or self.mode in ("decoded", "raw"))

    def open_loader(self, work: Work) -> Loader:
        open_loader = self._adapter().open_loader
        return open_loader(work, self.mode) if self.mode else open_loader(work)

    def _adapter(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.with_{self.package.rpartition('.')[2]}")


CONTENDERS = {
    "none": Contender("rocal_py, no cache", "rocal_py", "none", yardstick=True),
    "index-first": Contender("rocal_py, index, first epoch", "rocal_py", "index", first_epochs=1),
    "index-three": Contender("rocal_py, index, first three epochs", "rocal_py", "index", first_epochs=3),
    "index": Contender("rocal_py, index, warm", "rocal_py", "index"),
    "decoded": Contender("rocal_py, decoded, warm", "rocal_py", "decoded"),
    "dali": Contender("DALI, CPU", "nvidia.dali", yardstick=True),
    "albumentations": Contender("Albumentations", "albumentations"),
    "torchvision": Contender("torchvision v2", "torchvision"),
    "timm": Contender("timm", "timm"),
    "ffcv-jpeg": Contender("FFCV, JPEG q90", "ffcv", "jpg", yardstick=True),
    "ffcv-raw": Contender("FFCV, raw pixels", "ffcv", "raw", yardstick=True),
}
