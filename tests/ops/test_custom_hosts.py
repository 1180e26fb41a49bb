"""Where users' ops come from and go: pipeline files, installed packages, notebooks and other processes."""

import atexit
import pickle
import sys
import threading

import numpy as np
import psutil
import pytest
from IPython.core.interactiveshell import InteractiveShell
from numpy.testing import assert_array_equal

import rocal_py as rp
from rocal_py.ops.declare import OPS
from tests.helpers import python

FILE = "version: 1\nvars: {data: null}\nnodes: [{op: readers.array, images: $data}, NODE]\noutputs: [x]\n"
GREY = np.full((2, 4, 4, 3), 100, np.uint8)

CELL = """
import numpy as np, rocal_py as rp
from rocal_py import fn

@rp.custom_op("pixel")
def lift(value):
    return value + AMOUNT

with rp.Pipeline(batch_size=2, seed=0) as pipe:
    image = fn.readers.array(images=np.full((8, 4, 4, 3), 100, np.uint8))[0]
    pipe.set_outputs(fn.python_function(fn.lift(image), function=lambda pixels: pixels + np.uint8(1)))
"""


@pytest.fixture
def shell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell()
    yield shell
    atexit.unregister(shell.atexit_operations)
    shell.atexit_operations()
    OPS.pop("lift")


def load(tmp_path, node):
    (tmp_path / "pipeline.yaml").write_text(FILE.replace("NODE", node))
    return rp.load(tmp_path / "pipeline.yaml", data=GREY)


def test_an_entry_point_is_imported_only_when_its_op_is_named(tmp_path, monkeypatch):
    (tmp_path / "halving.py").write_text(
        "import rocal_py as rp\n@rp.custom_op('pixel')\ndef halve(value, *, by=2): return value / by\n"
    )
    (info := tmp_path / "halving-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: halving\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rocal_py.ops]\nhalve = halving\nbroken = not_installed\n")
    monkeypatch.syspath_prepend(tmp_path)
    load(tmp_path, "{op: nop, name: x}")
    for name in "halving", "halving.halve", "halving:halve":
        with pytest.raises(rp.GraphError, match="unknown op"):
            load(tmp_path, f"{{op: '{name}', name: x}}")
    assert "halving" not in sys.modules
    pipe = load(tmp_path, "{op: halve, by: 4, name: x}")
    assert (next(pipe.batches()).x == 25).all()
    assert "op: halve" in pipe.to_yaml()
    with pytest.raises(rp.GraphError, match="cannot be loaded from not_installed"):
        load(tmp_path, "{op: broken, name: x}")


def test_a_pipeline_file_cannot_name_a_function(tmp_path):
    with pytest.raises(rp.GraphError, match="must be a Python callable"):
        load(tmp_path, "{op: python_function, function: numpy.flipud, name: x}")


def test_a_cell_can_be_edited_and_rerun_and_its_pipeline_sent_away(shell, tmp_path):
    pipes = []
    for amount in "10", "20":
        shell.run_cell(CELL.replace("AMOUNT", amount)).raise_error()
        pipes.append(shell.user_ns["pipe"])
    assert [next(pipe.batches())[0].max() for pipe in pipes] == [111, 121]
    (tmp_path / "session").write_bytes(pickle.dumps(pipes[0].session))
    code = "import pickle, sys; print(next(pickle.load(open(sys.argv[1], 'rb')).begin())[0].max())"
    assert python("-c", code, tmp_path / "session") == "111\n"

    shell.run_cell(CELL.replace("AMOUNT", "None"))
    with pytest.raises(rp.GraphError, match=r":6: cannot compile `return value \+ None`"):
        shell.user_ns["pipe"].build()


def test_leaving_a_pass_early_again_and_again_leaks_nothing(shell):
    shell.run_cell(CELL.replace("AMOUNT", "1")).raise_error()
    again = CELL[CELL.index("with rp") :] + "for batch in pipe.batches():\n    break"
    counts = []
    for _ in range(50):
        shell.run_cell(again).raise_error()
        counts.append((threading.active_count(), psutil.Process().num_fds()))
    assert (np.subtract(counts[-1], counts[4]) <= 0).all()
    assert_array_equal(shell.user_ns["batch"][0], 102)
