import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pandas as pd
import pytest

import core
from core.execution.job import TIMEOUT_MESSAGE, Job
from core.model_selection.ranking import read_leaderboard
from core.storage import lookup
from core.storage.history import LOG_FILENAME
from core.storage.locks import WorkerLock
from core.storage.run import RunDirectory
from core.storage.stored_directory import DirectoryInUseError
from core.training.events import Status
from core.worker.calls import ResumeTraining
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    assert_results_equal,
    call_worker,
    start_run,
    wait_for_epoch,
    wait_until_ended,
    write_sample_table,
)


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        ({"model": "gcn", "seeds": 2, "epochs": 15}, {"epochs": 40}),
        ({"model": "gcn", "epochs": 60, "lr": 0.3, "patience": 2}, {"patience": 0}),
        ({"model": "mlp", "batch_size": 8, "averaging": 0.9, "epochs": 10}, {"epochs": 25}),
        ({"model": "logistic", "epochs": 3}, {"epochs": 100, "patience": 0}),
        ({"model": "label-propagation", "epochs": 2}, {"epochs": 9}),
        ({"model": "majority"}, {}),
        ({"model": "autoencoder", "epochs": 10}, {"epochs": 20}),
    ],
)
def test_extending_equals_one_long_run(settings, changes):
    short_run = core.train("karate", record=True, **settings)
    long_run = core.train(
        "karate", **settings | {name: value for name, value in changes.items() if value or name in settings}
    )
    assert not changes or short_run.per_seed[0].epochs < long_run.per_seed[0].epochs
    assert_results_equal(core.resume(short_run.run, **changes), long_run)
    assert core.open_run(short_run.run).settings.epochs == long_run.settings.epochs


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": 2}, "epochs must be at least"),
        ({"epochs": 900}, "stopped early"),
        ({"patience": 1}, "patience must be 0 or grow beyond 2"),
        ({"lr": 0.5}, "lr cannot change on resume"),
        ({"draws": 3}, "Unknown setting to resume with 'draws'"),
        ({"device": "cuda:63"}, "device cuda:63"),
    ],
)
def test_a_change_that_no_single_run_could_equal_is_refused(changes, message):
    run = core.train("karate", lr=0.3, patience=2, record=True).run_directory
    before = run.read_state(), run.reload_record().record
    with pytest.raises(core.InputError, match=message):
        core.resume(run.id, **changes)
    assert (run.read_state(), run.reload_record().record) == before


def test_changed_data_is_detected(tmp_path):
    table = write_sample_table(tmp_path / "rows.csv")
    run, original = core.train(table, epochs=5, record=True).run, table.read_text()
    table.write_text(original.replace("r1,-2.49", "r1,-2.48"))
    with pytest.raises(core.InputError, match="has changed since"):
        core.resume(run, epochs=10)
    assert len(core.open_run(run).explain("r1")) > 0
    table.write_text(original)
    assert core.resume(run, epochs=10).status == "finished"
    table.unlink()
    assert core.resume(run, epochs=15).status == "finished"


def test_data_from_memory_is_kept_with_the_run(tmp_path):
    frame = pd.read_csv(write_sample_table(tmp_path / "rows.csv"))
    run = core.train(frame, label="class", epochs=5, record=True).run
    assert_results_equal(core.resume(run, epochs=12), core.train(frame, label="class", epochs=12))


def test_of_two_resumes_at_once_one_is_refused(forked_workers):
    run = core.train("karate", epochs=5, record=True).run_directory

    def try_resume(_):
        try:
            return call_worker(ResumeTraining(run.id, changes={"epochs": ENDLESS_EPOCH_COUNT})).id
        except core.InputError as error:
            return str(error)

    with ThreadPoolExecutor(2) as pool:
        accepted, error_message = sorted(pool.map(try_resume, range(2)))
    assert accepted == run.id and "is already" in error_message
    wait_for_epoch(run, 10)
    run.request_stop()
    assert wait_until_ended(run).status == "stopped"
    assert (run.get_seed_directory() / LOG_FILENAME).read_text().count('"start"') == 2


def test_of_many_claims_in_the_same_instant_one_succeeds():
    run, barrier = core.train("karate", epochs=1, record=True).run_directory, Barrier(8)

    def try_claim(owner):
        barrier.wait()
        with suppress(DirectoryInUseError):
            RunDirectory(run.path).claim_ownership(owner.token)
            return owner.token
        return None

    for _ in range(10):
        owners = [WorkerLock() for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            assert list(filter(None, pool.map(try_claim, owners))) == [run.read_state().worker]
        for owner in owners:
            owner.release_lock()


def test_a_resume_that_times_out_before_starting_keeps_its_scores(forked_workers, monkeypatch):
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    wait_for_epoch(run, 3)
    run.request_stop()
    (before,) = wait_until_ended(run).seeds
    monkeypatch.setattr(
        Job, "get_cancelled_outcome", lambda job: job.make_empty_outcome(Status.STOPPED, TIMEOUT_MESSAGE)
    )
    (after,) = core.resume(run.id, budget=1e-9).per_seed
    assert (after.error, after.metrics, after.epochs) == (TIMEOUT_MESSAGE, before.metrics, before.epochs)


def test_a_sweep_resumes_without_redoing_finished_trials(forked_workers):
    forked_workers.prelude = """
import os
from core.execution import job
train = job._train_trial
job._train_trial = lambda job, *rest: os._exit(1) if (job.settings.lr, job.seed) == (0.02, 1) else train(job, *rest)
"""
    settings = {"vary": {"lr": [0.01, 0.02, 0.03, 0.04]}, "epochs": 10, "seeds": 2}
    sweep = start_run("karate", "sweep", **settings)
    assert wait_until_ended(sweep).status == "interrupted"
    assert [run.read_state().status for run in sweep.runs] == ["finished", *["interrupted"] * 3]
    modification_times = {path: path.stat().st_mtime_ns for run in sweep.runs for path in run.path.glob("seed-*/*.*")}
    (sweep.runs[3].path / "state.json").write_text("{")  # a corrupt run must not block the others

    forked_workers.prelude = ""
    assert wait_until_ended(call_worker(ResumeTraining(sweep.id))).status == "finished"
    assert len(modification_times) >= 15 and modification_times == {
        path: path.stat().st_mtime_ns for path in modification_times
    }
    expected = core.sweep("karate", **settings).results
    assert len(read_leaderboard(sweep)) == 3
    for entry in read_leaderboard(sweep):
        assert_results_equal(core.open_run(entry.run), expected[entry.name])


def test_every_run_of_a_sweep_is_extended(forked_workers):
    sweep = lookup.find_run_or_study(core.sweep("karate", {"model": "gcn,majority"}, epochs=5, record=True).batch)
    assert wait_until_ended(call_worker(ResumeTraining(sweep.id, changes={"epochs": 12}))).status == "finished"
    assert [run.read_state().seeds[0].epochs for run in sweep.runs] == [12, 1]
    for run in sweep.runs:
        shutil.rmtree(run.path)
    with pytest.raises(core.InputError, match="have been deleted"):
        call_worker(ResumeTraining(sweep.id))


@pytest.mark.parametrize("worker_count", [1, 2])
def test_every_resume_makes_progress_however_small_its_budget(forked_workers, tmp_path, worker_count):
    predictions = tmp_path / "predictions.csv"
    options = {"budget": 1e-9, "workers": worker_count}
    run = start_run("karate", epochs=2, seeds=2, predictions=predictions, **options)
    wait_until_ended(run)
    for expected_epoch_count in range(1, 5):
        state = wait_until_ended(call_worker(ResumeTraining(run.id, options)))
        assert sum(seed.epochs for seed in state.seeds) == expected_epoch_count
    assert state.status == "finished" and predictions.exists()
