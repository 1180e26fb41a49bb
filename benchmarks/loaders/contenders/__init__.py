"""The rows of the table. Each library has a module here, with `JOBS` and `open_loader`."""

import importlib.metadata
import importlib.util
import os
from dataclasses import dataclass, replace
from types import ModuleType

from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import Loader, Work

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Else importing it asks the network for news.


@dataclass(frozen=True)
class Contender:
    name: str
    package: str  # What must be installed.
    mode: str | None = None  # The cache setting, or FFCV's file format.
    executor: str = "auto"  # rocal_py's setting.
    independent: bool = (
        False  # In place of each thread, a process with its own loader and share of the files.
    )
    first_epochs: int | None = None  # Time this many epochs from a cold cache, not the steady state.
    yardstick: bool = False  # The table has a column of ratios to it.
    prefetches_across_epochs: bool = False

    @property
    def title(self) -> str:
        if self.first_epochs:
            return (
                f"{self.name}, first {'epoch' if self.first_epochs == 1 else f'{self.first_epochs} epochs'}"
            )
        return self.name if self.is_peer or self.uncached else f"{self.name}, warm"

    def from_cold(self, epochs: int) -> "Contender":
        return replace(self, first_epochs=epochs)

    @property
    def steady(self) -> "Contender":
        """The row whose process this one shares."""
        return replace(self, first_epochs=None)

    @property
    def checked(self) -> "Contender":
        """The row whose check holds for this one too."""
        if not self.independent:
            return self.steady
        return _DEFAULT if self.mode == _DEFAULT.mode else _INDEX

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
        needs_files = self.first_epochs or self.mode == "jpg"
        return job in self._adapter().JOBS and not (JOBS[job].in_memory and needs_files)

    def open_loader(self, work: Work) -> Loader:
        open_loader = self._adapter().open_loader
        if not self.is_peer:
            return open_loader(work, self.mode, self.executor)
        return open_loader(work, self.mode) if self.mode else open_loader(work)

    def _adapter(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.with_{self.package.rpartition('.')[2]}")


_INDEX = Contender("rocal_py, index", "rocal_py", "index")
_DECODED = Contender("rocal_py, decoded", "rocal_py", "decoded")
_DEFAULT = Contender("rocal_py, default settings", "rocal_py", "auto")
_INDEPENDENT = Contender(
    "independent processes, index", "rocal_py", "index", "threads", independent=True, yardstick=True
)

CONTENDERS = {
    "none": Contender("rocal_py, no cache", "rocal_py", "none", yardstick=True),
    "index-first": _INDEX.from_cold(1),
    "index-three": _INDEX.from_cold(3),
    "index": _INDEX,
    "threads": Contender("rocal_py, index, threads", "rocal_py", "index", "threads"),
    "processes": Contender("rocal_py, index, processes", "rocal_py", "index", "processes"),
    "independent": _INDEPENDENT,
    "decoded": _DECODED,
    "decoded-three": _DECODED.from_cold(3),
    "default": _DEFAULT,
    "default-two": _DEFAULT.from_cold(2),
    "default-three": _DEFAULT.from_cold(3),
    "independent-default": replace(_INDEPENDENT, name="independent processes, default cache", mode="auto"),
    "dali": Contender("DALI, CPU", "nvidia.dali", yardstick=True, prefetches_across_epochs=True),
    "albumentations": Contender("Albumentations", "albumentations"),
    "torchvision": Contender("torchvision v2", "torchvision"),
    "timm": Contender("timm", "timm"),
    "webdataset": Contender("webdataset, Albumentations", "webdataset"),
    "ffcv-jpeg": Contender("FFCV, JPEG q90", "ffcv", "jpg", yardstick=True),
    "ffcv-raw": Contender("FFCV, raw pixels", "ffcv", "raw", yardstick=True),
}
