import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.op_coverage"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

os.environ["ROCAL_PY_VALIDATE"] = "1"  # checks every plan, also in subprocesses
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for its version

if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi")):
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton reads it when it is first imported


@pytest.fixture(scope="session")
def shared_data():
    """Real third-party files, which are kept beside the checkout. CI must have them; a clone need not."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        absent = pytest.fail if os.environ.get("ROCAL_PY_REQUIRE_DATA") else pytest.skip
        absent("the third-party files in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """21 small JPEGs in 3 class folders. Tests that change files write their own."""
    from tests.helpers import write_photos

    return write_photos(tmp_path_factory.mktemp("photos"))
