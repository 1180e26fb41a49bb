"""A pytest plugin that fails a run of the whole suite unless every shipped op has run on real samples."""

import pytest

_ops_run = set()


@pytest.fixture(scope="session", autouse=True)
def _record_ops(pytestconfig):
    from rocal_py.graph.lowering import Lowering

    lower = Lowering.lower

    def recording(self, nodes):
        nodes = list(nodes)
        lower(self, nodes)
        _ops_run.update(node.op.name for node in nodes if len(self.chunk.samples))
        return self

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lowering, "lower", recording)
        yield
    getattr(pytestconfig, "workeroutput", {})["ops_run"] = [*_ops_run]


def pytest_testnodedown(node):
    _ops_run.update(getattr(node, "workeroutput", {}).get("ops_run", ()))


def pytest_sessionfinish(session, exitstatus):
    from rocal_py.reference.catalog import shipped_ops

    config, option = session.config, session.config.option
    is_part = option.keyword or option.markexpr or option.lf or option.collectonly
    is_part = is_part or config.args_source is not pytest.Config.ArgsSource.TESTPATHS
    if is_part or hasattr(config, "workerinput") or exitstatus not in (0, 1):
        return
    if missing := sorted({op.name for op in shipped_ops()} - _ops_run):
        config.get_terminal_writer().line(f"\nFAILED: no test runs the ops {', '.join(missing)}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
