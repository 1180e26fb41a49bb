"""Runs a Python program so that a Ray which it starts reaches nothing but loopback.

By default Ray asks cloud metadata addresses about the machine, and finds its own address by way of a public
one.

python -m tests.offline_ray ARGUMENTS_FOR_PYTHON
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rocal_py.system.cache_dir import cache_home

_ONLY_LOOPBACK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_offline(*arguments, **options):
    """Returns the result of `subprocess.run` for these arguments of Python's."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # short, since Ray's sockets go below it
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"} | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            "ROCAL_PY_CACHE": str(cache_home()),
        }
        can_unshare = (
            shutil.which("unshare")
            and not subprocess.run([*_ONLY_LOOPBACK, "true"], capture_output=True).returncode
        )
        prefix = _ONLY_LOOPBACK if can_unshare else []
        return subprocess.run([*prefix, sys.executable, *map(str, arguments)], env=environment, **options)


def assert_offline():
    """Checks that this program was started by `run_offline`."""
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


if __name__ == "__main__":
    sys.exit(run_offline(*sys.argv[1:]).returncode)
