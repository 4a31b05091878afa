"""Full and read-only disks give a clear error and lose no data."""

import errno
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import core
from core.config.request import Request
from core.inference.export import catalog
from core.storage.run import RunDirectory, list_runs
from core.storage.study import StudyDirectory
from core.worker.calls import StartTraining
from core.worker.client import WorkerPool
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    assert_results_equal,
    make_read_only,
    read_history,
    start_run,
    wait_for_epoch,
    wait_until_ended,
)


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A real 4 MB file system in a child process's mount namespace, accessed through /proc/PID/root."""
    script = 'mount -t tmpfs -o size=4m small "$0" && echo mounted && read line'
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's unshare")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mount_process:
        if not mount_process.stdout.readline():
            pytest.skip("needs the right to mount a file system in a namespace of its own")
        disk = Path(f"/proc/{mount_process.pid}/root{tmp_path}")
        monkeypatch.setenv("GRAPHLEARN_HOME", str(disk / "home"))
        yield disk


def fill_disk(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def assert_resumes_exactly(run):
    epochs = read_history(run).latest.epoch + 10
    assert_results_equal(core.resume(run.id, epochs=epochs), core.train("karate", epochs=epochs))


def test_the_disk_fills_during_a_run(small_disk, forked_workers):
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    wait_for_epoch(run, 10)
    worker = forked_workers.started[-1].process
    worker.suspend()  # so that the filler cannot take the space that the worker frees for its error report
    fill_disk(small_disk / "filler")
    worker.resume()
    state = wait_until_ended(run)
    assert state.status == "failed" and "No space left" in state.error and "Free disk space" in state.error
    forked_workers.started[-1].wait()
    fill_disk(small_disk / "filler")
    with pytest.raises(core.InputError, match=r"No space left.*Free disk space"):
        core.train("karate", record=True)
    assert [entry.run.id for entry in list_runs()] == [run.id]
    (small_disk / "filler").unlink()
    assert_resumes_exactly(run)


def test_a_quota_truncates_the_log_mid_line(forked_workers):
    forked_workers.prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (70_001, 70_001))"
    state = wait_until_ended(run := start_run("karate", epochs=ENDLESS_EPOCH_COUNT))
    assert state.status == "failed"
    assert "Cannot write" in state.error and "Free disk space" in state.error and "Resuming" in state.error
    assert list_runs()[0].epoch == read_history(run).latest.epoch > 100
    assert_resumes_exactly(run)


def test_a_sweep_on_a_full_disk_leaves_no_queued_run(forked_workers):
    forked_workers.prelude = f"""
from core.storage import stored_directory
from core.storage import run
original_write_json = stored_directory.write_json
def write_json(path, *args, **kwargs):
    if len(run.RunDirectory.list_all()) == 2:
        raise OSError({errno.ENOSPC}, "No space left on device")
    original_write_json(path, *args, **kwargs)
stored_directory.write_json = write_json
"""
    with WorkerPool() as workers:
        request = Request.from_values({"dataset": "karate"})
        with pytest.raises(core.InputError, match="No space left"):
            workers.send_call(StartTraining(request, "sweep", {"lr": [0.1, 0.2, 0.3]}))
        assert RunDirectory.list_all() == StudyDirectory.list_all() == []


def test_a_read_only_storage_root_can_still_be_read(storage_root, tmp_path):
    run = core.train("karate", epochs=5, record=True).run_directory
    with make_read_only(storage_root):
        for operation in (
            WorkerPool().warm_up,
            lambda: core.train("karate", record=True),
            lambda: core.resume(run.id),
            run.request_stop,
        ):
            with pytest.raises(core.InputError, match=r"Cannot write .*Permission denied.*GRAPHLEARN_HOME"):
                operation()
        run.mark_watched()
        assert [(entry.state.status, entry.epoch) for entry in list_runs()] == [("finished", 5)]
        catalog.export_artifact(run, "predictions", tmp_path / "out.csv")
        assert core.train("karate", epochs=5).metrics == core.open_run(run.id).metrics
