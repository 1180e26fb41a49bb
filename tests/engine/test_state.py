import itertools
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import rocal_py as rp
from tests.helpers import ROOT, fingerprint, fingerprints, train, write_photos


def rest(loader, until):
    return [digest for _ in range(loader.epoch, until) for digest in fingerprints(loader)]


def test_resume_from_every_step_and_boundary(photos):
    loader, states, seen = train(photos).loader(), [], []
    for _ in range(2):
        states.append((len(seen), loader.state_dict()))
        for batch in loader:
            seen.append(fingerprint(batch))
            states.append((len(seen), loader.state_dict()))
    states.append((len(seen), loader.state_dict()))
    seen += fingerprints(loader)
    for (done, state), threads in zip(states, itertools.cycle([1, 3])):
        resumed = train(photos, num_threads=threads, seed=None).loader()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert resumed.state_dict() == state
        assert rest(resumed, 3) == seen[done:]


@pytest.mark.parametrize("done", [2, 6])
def test_a_loop_that_names_its_epochs_resumes_too(photos, done):
    loader, resumed = train(photos).loader(), train(photos).loader()
    list(itertools.islice(loader, done))
    resumed.load_state_dict(loader.state_dict())
    seen = []
    for epoch in range(2):
        resumed.sampler.set_epoch(epoch)
        seen += fingerprints(resumed)
    assert seen == fingerprints(train(photos).loader(), 2)[done:]


def test_the_parameters_are_restored(photos):
    first, second = train(photos), train(photos)
    first.parameters["mirror"].update({"piecewise": {0: 1, 1: 0}})
    second.loader().load_state_dict(json.loads(json.dumps(first.loader().state_dict())))
    assert fingerprints(second.loader(), 2) == fingerprints(first.loader(), 2)


def test_resume_after_kill_9(photos, tmp_path):
    script = f"""
import json, os, signal
from tests.helpers import train
loader = train({str(photos)!r}).loader()
for step, _ in enumerate(batch for _ in range(2) for batch in loader):
    if step == 8:
        print(json.dumps(loader.state_dict()), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    loader = train(photos).loader()
    loader.load_state_dict(json.loads(killed.stdout))
    assert rest(loader, 2) == fingerprints(train(photos).loader(), 2)[9:]


def test_one_ranks_state_restores_a_rank_with_its_own_seed(photos, monkeypatch):
    def rank(number):
        monkeypatch.setenv("WORLD_SIZE", "2")
        monkeypatch.setenv("RANK", str(number))
        return train(photos, seed=number).loader()

    list(itertools.islice(first := rank(0), 2))
    state, second = first.state_dict(), rank(1)
    second.load_state_dict(state)
    assert fingerprints(second) == fingerprints(rank(1))[2:]


def test_another_world_size_resumes_at_the_epochs_start_and_says_so(photos, monkeypatch, caplog):
    list(itertools.islice(loader := train(photos).loader(), 3))
    state = loader.state_dict()
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    resumed = train(photos).loader()
    resumed.load_state_dict(state)
    assert fingerprints(resumed) == fingerprints(train(photos).loader())
    assert "world_size 1, not 2; resuming at the start of epoch 0" in caplog.text


def test_state_follows_a_data_set_that_moves_but_no_other(photos, tmp_path):
    state = train(photos).loader().state_dict()
    train(write_photos(tmp_path / "moved")).loader().load_state_dict(state)
    for pipe, given, reason in [
        (train(write_photos(tmp_path / "other", 20)), state, "another data set"),
        (train(photos, size=17), state, "another graph"),
        (train(photos), {**state, "version": 2}, "version 2"),
        (train(photos), {**state, "batch": "3"}, "damaged"),
        (train(photos), {"model": 1}, "not what"),
    ]:
        with pytest.raises(rp.StateError, match=reason):
            pipe.loader().load_state_dict(given)


def test_an_epoch_is_any_whole_number_and_nothing_else(photos):
    loader = train(photos).loader()
    loader.set_epoch(np.int64(2))
    assert json.loads(json.dumps(loader.state_dict()))["epoch"] == 2
    for epoch in (-1, 2.5):
        with pytest.raises(rp.GraphError, match="an epoch is a whole number"):
            loader.set_epoch(epoch)
        with pytest.raises(rp.GraphError, match="an epoch is a whole number"):
            loader.pipe.sample(0, epoch)
    with pytest.raises(rp.StateError, match="its 'seed' is"):
        loader.load_state_dict(loader.state_dict() | {"seed": 2**32})


def test_a_run_saved_after_an_error_resumes_with_the_batch_that_failed(photos, tmp_path):
    loader, seen = train(write_photos(tmp_path)).loader(), []
    (tmp_path / "class1/008.jpg").write_bytes(b"")
    with pytest.raises(rp.DecodeError):
        seen.extend(map(fingerprint, loader))
    resumed = train(write_photos(tmp_path)).loader()
    resumed.load_state_dict(loader.state_dict())
    assert seen + fingerprints(resumed) == fingerprints(train(photos).loader())
