"""Budgets and cancellation in every phase, and isolation of trials from each other's failures."""

import os
import signal
import time

import pytest

import core
from core import progress
from core.errors import InputError
from core.execution import pool, worker_process
from core.execution.job import Job, JobQueue
from core.model_selection.ranking import read_leaderboard
from core.storage import locks, termination
from core.storage.stored_directory import StoredDirectory
from core.worker.calls import ResumeTraining
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    call_worker,
    make_read_only,
    start_run,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
)

# Source code for a worker that makes one phase run indefinitely.
HANGING_PRELUDE = "import time, core.{0} as module; module.{1} = lambda *_, **__: time.sleep(1e6)"
CANCELLABLE_PRELUDE = """
import time, core.{0} as module
from core import progress
def forever(*_, **__):
    while True:
        progress.report_progress("Thinking", 0.5)
        time.sleep(0.01)
module.{1} = forever
"""


def test_a_restarted_worker_process_receives_the_data_again():
    data = core.load("karate")
    settings = core.train(data, epochs=3).settings
    worker = worker_process.WorkerProcess(data, "cpu")
    try:
        for _ in range(2):
            worker.start_process()
            assert worker.execute_job(Job(settings, 0)).summary.status == "finished"
            worker.kill_process()
    finally:
        worker.kill_process()


def test_a_sweep_whose_processes_grow_loses_no_trial():
    """Each trial adds several hundred megabytes to its process's initial memory."""
    ranking = core.sweep(
        "block-model", {"lr": [0.01, 0.02, 0.03, 0.04]}, size=120_000, model="gat", epochs=1, workers=2, threads=1
    )
    assert [entry.status for entry in ranking] == ["finished"] * 4


def test_an_unresponsive_process_is_killed_at_the_deadline(monkeypatch):
    data = core.load("karate")
    job = Job(core.train(data, epochs=1).settings, 0, deadline=time.time() + 0.3)

    def start_suspended(self, original=worker_process.WorkerProcess.start_process):
        original(self)
        os.kill(self.process.pid, signal.SIGSTOP)

    monkeypatch.setattr(worker_process.WorkerProcess, "start_process", start_suspended)
    outcomes = [outcome.summary for _, outcome in pool.run_locally(JobQueue([job, job]), data, worker_count=2)]
    assert [(outcome_summary.status, "budget" in outcome_summary.error) for outcome_summary in outcomes] == [
        ("stopped", True)
    ] * 2


def test_when_only_the_baseline_finishes_there_is_no_verdict_and_no_file(forked_workers, tmp_path):
    forked_workers.prelude = CANCELLABLE_PRELUDE.format("training.estimators.gradient", "GradientEstimator.train_epoch")
    sweep = start_run(
        "karate", "sweep", {"model": ["majority", "gcn", "sage"]}, budget=1, workers=1, predictions=tmp_path / "out.csv"
    )
    assert wait_until_ended(sweep).status == "stopped"
    assert not (tmp_path / "out.csv").exists()
    assert not any(entry.standing for entry in read_leaderboard(sweep))
    assert "Never tried: model=gcn; model=sage" in core.model_selection.ranking.format_verdict(read_leaderboard(sweep))


def test_a_budget_that_ends_with_nothing_finished_is_stopped(forked_workers):
    assert wait_until_ended(start_run("karate", "compare", budget=1e-6)).status == "stopped"


@pytest.mark.parametrize(
    "values",
    [{"model": "logistic", "dimensions": 8}, {"task": "links"}, {"model": "gcn"}, {"model": "mlp", "batch_size": 1}],
    ids=["eigenmap", "pairs", "a long epoch", "many steps"],
)
def test_work_before_the_first_epoch_ends_checks_for_cancellation_often(values):
    data, reports = core.load("circles-graph", size=1200, data_seed=len(str(values))), []
    with progress.use_listener(lambda phase, fraction: reports.append(phase)):
        next(core.stream(data, threads=2, **values))
    assert len(reports) > 6 and "Preparing the input" in reports


@pytest.mark.parametrize(
    "phase", [("tasks.levels.node", "build_node_inputs"), ("inference.predictions", "load_fitted_model")]
)
@pytest.mark.parametrize("trigger", ["budget", "stop"])
def test_preparation_and_prediction_report_their_phase_and_can_be_cancelled(forked_workers, tmp_path, phase, trigger):
    forked_workers.prelude = CANCELLABLE_PRELUDE.format(*phase)
    run = start_run(
        "karate", model="gcn", epochs=2, budget=1 if trigger == "budget" else None, predictions=tmp_path / "out.csv"
    )
    if trigger == "stop":
        wait_until(
            lambda: (
                (current_phase := run.read_phase())
                and (current_phase.name, current_phase.fraction) == ("Thinking", 0.5)
            )
        )
        run.request_stop()
    assert wait_until_ended(run).status == "stopped" and run.read_phase() is None
    assert not (tmp_path / "out.csv").exists()
    forked_workers.prelude = ""
    assert (
        wait_until_ended(call_worker(ResumeTraining(run.id))).status == "finished" and (tmp_path / "out.csv").exists()
    )


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_stop_kills_an_unresponsive_worker(forked_workers, kind):
    forked_workers.prelude = HANGING_PRELUDE.format("tasks.levels.node", "build_node_inputs")
    stored_directory = start_run("karate", kind, {"lr": [0.1, 0.2]}, model="gcn", epochs=2, workers=1)
    wait_until(stored_directory.read_phase)
    termination.stop_and_wait(stored_directory)
    assert stored_directory.read_state().status == "stopped" and not locks.is_held(stored_directory.read_state().worker)
    assert all(run.read_state().status == "stopped" for run in getattr(stored_directory, "runs", []))


def test_killing_a_study_leaves_none_of_its_processes(forked_workers):
    sweep = start_run("karate", "sweep", {"lr": [0.1, 0.2]}, model="gcn", epochs=ENDLESS_EPOCH_COUNT, workers=2)
    wait_for_epoch(sweep.runs[1], 1)
    processes = forked_workers.started[-1].process.children(recursive=True)
    termination.kill_owner(sweep)
    wait_until(lambda: not any(process.is_running() and process.status() != "zombie" for process in processes))
    assert len(processes) >= 2 and sweep.read_state().status == "stopped"


def test_a_script_is_never_killed():
    lock = locks.WorkerLock()
    assert locks.is_held(lock.token) and not locks.kill_worker(lock.token)
    lock.release_lock()


def test_an_unwritable_predictions_path_is_refused_before_training(forked_workers, tmp_path):
    (read_only_directory := tmp_path / "locked").mkdir()
    with make_read_only(read_only_directory), pytest.raises(InputError, match="Cannot write"):
        core.files.check_output_path(read_only_directory / "out.csv")


def test_the_state_of_many_seeds_is_not_written_for_each(monkeypatch):
    written_seed_counts = []

    def set_state(self, original=StoredDirectory.set_state, **changes):
        written_seed_counts.append(len(changes.get("seeds", ())))
        original(self, **changes)

    monkeypatch.setattr(StoredDirectory, "set_state", set_state)
    result = core.train("karate", model="majority", seeds=200, workers=1, record=True)
    assert len(result.run_directory.read_state().seeds) == 200 and len(written_seed_counts) < 50


def test_a_storage_root_without_file_locks_is_reported(monkeypatch):
    def fail_to_lock(*_):
        raise OSError(37, "No locks available")

    monkeypatch.setattr(locks.fcntl, "flock", fail_to_lock)
    with pytest.raises(InputError, match=r"No locks available.*GRAPHLEARN_HOME"):
        core.train("karate", record=True)
