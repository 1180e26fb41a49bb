"""Every shipped op has run on real samples in some test. conftest.py records them, and runs this last."""

import pytest

from rocal_py.reference.catalog import shipped_ops


def test_every_op_has_run(request, ops_run):
    config = request.config
    chosen = (
        config.option.keyword or config.option.markexpr or config.option.lf or hasattr(config, "workerinput")
    )
    if chosen or config.args_source is not pytest.Config.ArgsSource.TESTPATHS:
        pytest.skip("it needs the whole suite in one process")
    assert not {op.name for op in shipped_ops()} - ops_run
