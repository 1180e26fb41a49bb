"""Whatever is wrong with the cache folder, a kernel is compiled again and gives the right answer."""

import errno
from pathlib import Path

import numba
import pytest

from rocal_py.builtins import kernel_cache
from rocal_py.builtins.compiler import kernel
from rocal_py.system import cache_dir


def double(number):
    return 2 * number


def is_loaded_from_disk():
    """Runs the kernel as a new process would."""
    compiled = kernel(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "cache_home", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:999] + bytes(512) + data[1511:],
    ],
)
def test_a_damaged_file_costs_one_compilation(home, damage):
    assert [is_loaded_from_disk() for _ in range(2)] == [False, True]
    (file,) = home.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [is_loaded_from_disk() for _ in range(2)] == [False, True]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize("filled", [False, True])
def test_a_folder_that_takes_no_writes_still_serves_what_it_holds(home, monkeypatch, code, filled):
    def refuse(path, data):
        raise OSError(code, "refused")

    assert not (filled and is_loaded_from_disk())
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert [is_loaded_from_disk() for _ in range(2)] == [filled] * 2


def test_a_folder_that_cannot_be_made_gets_a_stand_in(tmp_path):
    (tmp_path / "file").touch()
    (cache_dir.writable(tmp_path / "file" / "records") / "probe").touch()
    assert cache_dir.writable(tmp_path / "records") == tmp_path / "records"


def test_numba_code_that_has_no_module_still_compiles():
    namespace = {}
    exec("def twice(x): return 2 * x", namespace)
    assert numba.njit(namespace["twice"])(2) == 4
