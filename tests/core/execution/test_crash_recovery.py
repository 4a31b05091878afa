"""Whenever a worker dies, its run can be opened and resumes to the results of an uninterrupted run."""

import random
import time

import pytest

import core
from core.storage.frames import FrameStore
from core.storage.history import LOG_FILENAME
from core.storage.run import CHECKPOINT_FILENAME, list_runs
from core.storage.study import StudyDirectory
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

ALWAYS_CHECKPOINT_PRELUDE = "from core.execution import recorder; recorder.CHECKPOINT_INTERVAL_SECONDS = 0"
RUN_SETTINGS = [
    {"dataset": "karate", "model": "gcn", "epochs": 150},
    {"dataset": "moons", "batch_size": 32, "dropout": 0.2, "epochs": 60, "seeds": 2, "workers": 1},
    {"dataset": "circles", "optimizer": "sgd", "lr_changes": "30:0.5,70:0.1", "epochs": 150},
    {"dataset": "block-model", "size": 100, "model": "appnp", "epochs": 100, "patience": 80},
]


def kill_last_worker(forks):
    forks.started[-1].kill()
    forks.started[-1].wait()


def test_twenty_kills_at_random_moments(forked_workers):
    rng, interrupted_count, checkpointed_count = random.Random(0), 0, 0
    for settings in RUN_SETTINGS:
        expected = core.train(**settings)
        for attempt in range(5):
            forked_workers.prelude = ALWAYS_CHECKPOINT_PRELUDE if attempt % 3 else ""
            run = start_run(**settings)
            seed = rng.choice(expected.per_seed)
            if attempt:  # the first kill happens before the worker has built a model
                wait_for_epoch(run, rng.randrange(seed.epochs // 2), seed.seed)
            time.sleep(rng.random() * 0.01)
            kill_last_worker(forked_workers)

            entry = list_runs()[0]
            assert (entry.run.id, entry.is_corrupt) == (run.id, False)
            assert entry.state.status in ("interrupted", "finished")
            frame_store = FrameStore(run.get_seed_directory())
            assert all(frame_store.read_frame(epoch) for epoch in frame_store.list_epochs())
            interrupted_count += entry.state.status == "interrupted"
            checkpointed_count += (run.get_seed_directory(seed.seed) / CHECKPOINT_FILENAME).exists()

            assert_results_equal(core.resume(run.id), expected)
            assert not [*run.path.glob("seed-*/**/.*.safetensors")]
    assert interrupted_count and checkpointed_count


def test_an_lr_change_after_the_last_checkpoint_is_reapplied(forked_workers):
    forked_workers.prelude = "from core.execution import recorder; recorder.CHECKPOINT_INTERVAL_SECONDS = 1e9"
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    wait_for_epoch(run, 5)
    run.request_lr_change(0.2)
    (change_epoch,) = wait_until(lambda: run.reload_record().settings.lr_schedule)
    wait_for_epoch(run, change_epoch + 5)
    kill_last_worker(forked_workers)
    assert not (run.get_seed_directory() / CHECKPOINT_FILENAME).exists()

    epochs = read_history(run).latest.epoch + 20
    resumed = core.resume(run.id, epochs=epochs)
    assert_results_equal(resumed, core.train("karate", epochs=epochs, lr_changes=f"{change_epoch}:0.2"))
    assert resumed.history["train_loss"].iloc[-1] != pytest.approx(
        core.train("karate", epochs=epochs).history["train_loss"].iloc[-1], abs=1e-5
    )


@pytest.mark.parametrize("corruption", ["torn line", "torn checkpoint"])
def test_a_run_resumes_after_a_truncated_write(corruption):
    run = core.train("karate", epochs=20, record=True).run_directory
    if corruption == "torn line":
        with (run.get_seed_directory() / LOG_FILENAME).open("ab") as log:
            log.write(b'{"epoch":21,"best":2')
    else:
        checkpoint = run.get_seed_directory() / CHECKPOINT_FILENAME
        checkpoint.write_bytes(checkpoint.read_bytes()[:300])
    viewer = read_history(run)
    assert viewer.latest.epoch == 20
    assert_results_equal(core.resume(run.id, epochs=30), core.train("karate", epochs=30))
    viewer.read_new_entries()
    assert [point.epoch for point in viewer.points] == list(range(1, 31))


@pytest.mark.parametrize(
    ("crash_code", "message"),
    [("os.abort()", "Fatal Python error: Aborted"), ("os.kill(os.getpid(), 9)", "it was killed")],
)
def test_a_dead_worker_shows_as_interrupted_with_its_error(forked_workers, crash_code, message):
    forked_workers.prelude = f"""
import os, resource, sys
from core.training.loop import Trial
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
print("KeyError: from an earlier call, which the worker survived", file=sys.stderr, flush=True)
Trial.build_outcome = lambda *_: {crash_code}
"""
    state = wait_until_ended(run := start_run("karate", epochs=5))
    assert state.status == "interrupted"
    assert message in state.error and "Resume" in state.error
    forked_workers.prelude = ""
    assert wait_until_ended(call_worker(ResumeTraining(run.id))).status == "finished"


@pytest.mark.parametrize("created_count", [0, 2])
def test_a_batch_killed_while_creating_its_runs_resumes_and_leaves_no_orphan(
    forked_workers, storage_root, created_count
):
    forked_workers.prelude = f"""
import os
from core.storage.run import RunDirectory
write_record = RunDirectory.write_record
RunDirectory.write_record = lambda *args: (
    os._exit(1) if len(RunDirectory.list_all()) == {created_count} else write_record(*args)
)
"""
    with pytest.raises(core.GraphlearnError):
        start_run("karate", "sweep", {"lr": [0.1, 0.2, 0.3]}, epochs=2, workers=1)
    (study,) = StudyDirectory.list_all()
    assert len(study.runs) == len(list_runs()) == created_count
    forked_workers.prelude = ""
    assert wait_until_ended(call_worker(ResumeTraining(study.id))).status == "finished"
    assert [run.read_state().status for run in study.runs] == ["finished"] * 3
    assert {path.name for path in (storage_root / "runs").iterdir()} == set(study.record.runs)
