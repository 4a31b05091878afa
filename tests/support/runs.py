import ctypes
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from core.config.request import Request
from core.storage import lookup
from core.storage.history import LogReader, read_last_epoch
from core.worker import client
from core.worker.calls import StartTraining
from tests.support.forked_worker import ForkedWorker

ENDLESS_EPOCH_COUNT = 10_000_000


@pytest.fixture
def forked_workers(monkeypatch):
    """Start every worker by forking. `started` lists the workers, all of which are killed at teardown."""
    fork_state = SimpleNamespace(started=[], prelude="")

    def start_forked_worker(command, **options):
        fork_state.started.append(worker := ForkedWorker(command, prelude=fork_state.prelude, **options))
        return worker

    monkeypatch.setattr(client, "subprocess", SimpleNamespace(Popen=start_forked_worker, PIPE=subprocess.PIPE))
    yield fork_state
    for worker in fork_state.started:
        worker.kill()
        worker.wait()
        worker.stdin.close()
        worker.stdout.close()


def wait_until(condition):
    """Poll `condition` and return its first true result. The timeout only stops a broken test from hanging."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.004)
    return result


def call_worker(request):
    """Send a start or resume `request` to a new worker, and return the run or study directory."""
    with client.WorkerPool() as workers:
        return lookup.find_run_or_study(workers.send_call(request))


def start_run(dataset, kind="run", vary=None, paced=False, predictions=None, **values):
    request = Request.from_values({"dataset": dataset, **values})
    return call_worker(StartTraining(request, kind, vary, paced=paced, predictions_path=predictions))


def wait_until_ended(stored_directory):
    wait_until(lambda: not stored_directory.read_state().is_active)
    return stored_directory.reload_record().read_state()


def wait_for_epoch(run, epoch, seed=None):
    wait_until(lambda: read_last_epoch(run.get_seed_directory(seed)) >= epoch)


def read_history(run, seed=None):
    history = LogReader(run.get_seed_directory(seed), 0)
    history.read_new_entries()
    return history


def to_comparable_results(seeds):
    """Return the seed results as dicts, with the elapsed time set to None."""
    return [asdict(seed) | {"seconds": None} for seed in seeds]


def assert_results_equal(actual, expected):
    """Assert that two Results have the same metrics, bit-identical weights and the same history."""
    assert to_comparable_results(actual.per_seed) == to_comparable_results(expected.per_seed)
    for seed in expected.settings.all_seeds:
        weights = actual.trials.load_outcome(seed).weights
        assert all((weights[name] == array).all() for name, array in expected.trials.load_outcome(seed).weights.items())
    history, expected_history = actual.history, expected.history
    assert history.shape == expected_history.shape
    # The log stores six decimal places.
    assert (history[expected_history.columns] - expected_history).abs().max().max() < 1e-6


def write_sample_table(path, row_count=60):
    """Write a small CSV whose class is determined by its first feature, and return `path`."""
    lines = [
        f"r{row},{row % 7 - 3.5 + row / 100},{row * 37 % 11},{'yes' if row % 7 > 3 else 'no'}"
        for row in range(row_count)
    ]
    path.write_text("\n".join(["id,height,width,class", *lines, ""]))
    return path


@contextmanager
def make_read_only(directory):
    """Make `directory` read-only. Root temporarily drops the Linux capability to override file permissions."""
    paths = [directory, *directory.rglob("*")]
    header, capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    if is_root := os.geteuid() == 0:
        if sys.platform != "linux":
            pytest.skip("root can write anywhere")
        libc = ctypes.CDLL(None)
        assert libc.capget(header, capabilities) == 0
        assert libc.capset(header, (ctypes.c_uint32 * 6)(capabilities[0] & ~0b10, *capabilities[1:])) == 0
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        yield
    finally:
        if is_root:
            libc.capset(header, capabilities)
        for path in paths:
            path.chmod(path.stat().st_mode | 0o200)
