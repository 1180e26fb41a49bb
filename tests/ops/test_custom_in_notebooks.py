"""What a real IPython kernel shows of a mistake in a user's op."""

import nbformat
import pytest
from nbclient import NotebookClient

SETUP = """
import math
import numpy as np
import rocal_py as rp

def build(op):
    with rp.Pipeline() as pipe:
        images, _ = rp.fn.readers.array(np.zeros((1, 8, 8, 3), np.uint8))
        pipe.set_outputs(getattr(rp.fn, op.__name__)(images))
    pipe.build()

def helper(value):
    half = value / 2
    return np.linalg.solv(half)
"""
HEAD = '@rp.custom_op("pixel")\ndef faulty(r, g, b):\n    grey = (r + g + b) / 3\n'
MISTAKES = {
    "a misspelt function": (
        "    grey = math.sqr(grey)\n    return grey, grey, grey",
        "line 4: cannot compile `grey = math.sqr(grey)`: "
        "module 'math' has no attribute 'sqr'; did you mean 'sqrt'?",
    ),
    "a misspelt name": ("    return gray, g, b", "line 4: cannot compile `return gray, g, b`: NameError"),
    "a wrong type": (
        "    return grey + '1', g, b",
        "line 4: cannot compile `return grey + '1', g, b`: there is no add(float32",
    ),
    "a wrong call": (
        "    return math.sin(r, g), g, b",
        "line 4: cannot compile `return math.sin(r, g), g, b`: the call has too many arguments",
    ),
    "an import": (
        "    import os\n    return r, g, b",
        "line 4: cannot compile `import os`: put the import outside the function",
    ),
    "no return": (
        "    r = grey",
        "line 4: cannot compile `r = grey`: it can end after this line with no `return`, "
        "but faulty must return 3 numbers on every path",
    ),
    "no return on one path": (
        "    if grey > 9:\n        return r, g, b",
        "line 4: cannot compile `if grey > 9:`: it can end after this line with no `return`",
    ),
    "two results": (
        "    return grey, grey",
        "line 4: cannot compile `return grey, grey`: it returns 2 numbers",
    ),
    "one result": ("    return grey", "line 4: cannot compile `return grey`: it returns 1 number, but"),
    "one result on one path": (
        "    if grey > 9:\n        return r, g, b\n    return grey",
        "line 6: cannot compile `return grey`: it returns something else",
    ),
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    sources = {name: f"{HEAD}{body}\nbuild(faulty)" for name, (body, _) in MISTAKES.items()}
    sources = {
        "setup": SETUP,
        **sources,
        "helper": f"{HEAD}    return helper(grey), g, b\nbuild(faulty)",
        "notice": "import threading\nfrom rocal_py.builtins import compiler\n"
        "compiler._announced = threading.Lock()\ncompiler.announce_compiling()",
    }
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources.values())])
    NotebookClient(notebook, timeout=300, allow_errors=True).execute(cwd=str(tmp_path_factory.mktemp("cwd")))
    return dict(zip(sources, notebook.cells, strict=True))


def traceback_of(cell):
    (error,) = (output for output in cell.outputs if output.output_type == "error")
    assert error.ename == "GraphError"
    return "\n".join(error.traceback)


@pytest.mark.parametrize("name", MISTAKES)
def test_an_error_quotes_the_users_line_after_a_short_traceback(cells, name):
    shown = traceback_of(cells[name])
    assert f"Cell In[{cells[name].execution_count}], {MISTAKES[name][1]}" in shown
    assert "build(faulty)" in shown
    assert len(shown.splitlines()) == 5  # two frames of the user's, and the message


def test_an_error_in_a_helper_is_found_in_its_own_cell(cells):
    assert "Cell In[1], line 13: cannot compile `return np.linalg.solv(half)`" in traceback_of(
        cells["helper"]
    )


def test_the_notice_of_compiling_is_no_error(cells):
    (output,) = cells["notice"].outputs
    assert (output.name, output.text) == ("stdout", "rocal_py: compiling kernels; later runs reuse them\n")
