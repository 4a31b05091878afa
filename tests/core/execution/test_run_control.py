import os
import time

import pytest

import core
from core.execution.run_controller import IDLE_TIMEOUT_MESSAGE
from core.storage.frames import FrameStore
from core.storage.run import CHECKPOINT_FILENAME, RunDirectory
from core.worker.calls import ResumeTraining
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    assert_results_equal,
    call_worker,
    read_history,
    start_run,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
)

# A paced run then waits until pacing is disabled.
SLOW_PACE_PRELUDE = "from core.execution import run_controller; run_controller.MIN_PACED_SECONDS = 1e9"


def pause_run(run):
    """Pause `run`, wait for its checkpoint and return the epoch at which it paused."""
    (checkpoint := run.get_seed_directory() / CHECKPOINT_FILENAME).unlink(missing_ok=True)
    run.update_control(paused=True)
    wait_until(checkpoint.exists)
    return run.read_current_epoch(run.read_state())


def test_pace_pause_step_and_stop_change_no_result(forked_workers):
    forked_workers.prelude = SLOW_PACE_PRELUDE
    run = start_run("moons", epochs=80, dropout=0.3, batch_size=50, paced=True)
    wait_for_epoch(run, 0)
    wait_until(FrameStore(run.get_seed_directory()).list_epochs)
    assert pause_run(run) == 0
    assert run.read_state().status == "paused"
    for epoch in (1, 2, 3):
        run.request_step()
        wait_until(lambda epoch=epoch: FrameStore(run.get_seed_directory()).read_frame(epoch))
    run.request_stop()
    assert wait_until_ended(run).seeds[0].epochs == 3

    forked_workers.prelude = "from core.execution import run_controller; run_controller.MIN_PACED_SECONDS = 0.2"
    assert wait_until_ended(call_worker(ResumeTraining(run.id, paced=True))).status == "finished"
    assert_results_equal(core.open_run(run.id), core.train("moons", epochs=80, dropout=0.3, batch_size=50))


def test_two_viewers_can_both_control_one_run(forked_workers):
    forked_workers.prelude = SLOW_PACE_PRELUDE
    first_viewer = start_run("karate", epochs=30, paced=True)
    second_viewer = RunDirectory(first_viewer.path)
    wait_until(FrameStore(first_viewer.get_seed_directory()).list_epochs)
    pause_run(first_viewer)
    early_history = read_history(first_viewer)
    assert second_viewer.read_state().status == "paused"
    first_viewer.request_step()
    second_viewer.request_step()
    wait_for_epoch(first_viewer, 2)
    early_history.read_new_entries()
    assert early_history.latest.epoch == 2
    second_viewer.update_control(paused=False, paced=False)
    assert wait_until_ended(first_viewer) == wait_until_ended(second_viewer)
    early_history.read_new_entries()
    assert early_history.points == read_history(second_viewer).points and len(early_history.points) == 30


def test_a_paused_unwatched_run_checkpoints_and_exits(forked_workers, monkeypatch):
    monkeypatch.setenv("GRAPHLEARN_UNWATCHED_SECONDS", "0.05")
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT, seeds=3, workers=1)
    wait_for_epoch(run, 3)
    run.update_control(paused=True)
    state = wait_until_ended(run)
    assert (state.status, state.error) == ("stopped", IDLE_TIMEOUT_MESSAGE)
    forked_workers.started[-1].wait()
    assert [directory.name for directory in run.path.glob("seed-*")] == ["seed-0"]
    assert (run.get_seed_directory() / CHECKPOINT_FILENAME).exists() and state.seeds[0].epochs == read_history(
        run
    ).latest.epoch


def test_a_viewer_keeps_a_paused_run_alive(forked_workers, monkeypatch):
    monkeypatch.setenv("GRAPHLEARN_UNWATCHED_SECONDS", "0")
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    run.mark_watched()
    os.utime(run.path / ".watched", (time.time() + 3600,) * 2)
    epoch = pause_run(run)
    run.request_step()
    wait_for_epoch(run, epoch + 1)
    assert run.read_state().status == "paused"
    (run.path / ".watched").unlink()
    assert wait_until_ended(run).error == IDLE_TIMEOUT_MESSAGE


@pytest.mark.parametrize(
    ("settings", "lr", "message"),
    [({"model": "logistic"}, 0.1, "no learning rate"), ({"seeds": 2}, 0.1, "one seed"), ({}, -1, "lr must be")],
)
def test_invalid_lr_changes_are_rejected(settings, lr, message):
    with pytest.raises(core.InputError, match=message):
        core.train("karate", epochs=2, record=True, **settings).run_directory.request_lr_change(lr)
