import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.numpy

import core
from core.storage import history, lookup
from core.storage.frames import MAX_FRAME_COUNT, FrameStore
from core.storage.history import MAX_POINT_COUNT, LogReader, LogWriter
from core.storage.run import RunDirectory, list_runs
from core.storage.stored_directory import CorruptDirectoryError
from tests.support.runs import ENDLESS_EPOCH_COUNT, read_history, start_run, to_comparable_results, wait_until_ended


def test_scripts_write_nothing_unless_asked(storage_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = core.train("karate", epochs=3, seeds=2)
    assert len(result.predictions) == len(result.embeddings) == 34
    list(core.stream("karate", epochs=3))
    assert len(core.sweep("karate", {"lr": [0.1, 0.2]}, epochs=3).predictions) == 34
    assert not list(tmp_path.iterdir())
    core.train("karate", epochs=3, record=True)
    assert len(list_runs()) == 1 and storage_root.stat().st_mode & 0o077 == 0


def test_a_run_holds_only_json_and_safetensors_and_few_frames():
    run = core.train("circles", epochs=1500, record=True).run_directory
    for path in filter(Path.is_file, run.path.rglob("*")):
        if path.suffix == ".safetensors":
            safetensors.numpy.load_file(path)
        else:
            assert all(map(json.loads, [path.read_text()] if path.suffix == ".json" else path.read_text().splitlines()))
    frames = FrameStore(run.get_seed_directory()).list_epochs()
    assert 20 <= len(frames) <= MAX_FRAME_COUNT + 1
    assert {0, run.read_state().seeds[0].best_epoch, 1500} <= set(frames)
    assert run.record.format == 2 and {"torch", "python"} <= run.record.versions.keys()


def test_twenty_runs_started_together(forked_workers):
    with ThreadPoolExecutor(20) as pool:
        runs = list(pool.map(lambda seed: start_run("karate", model="logistic", epochs=2, seed=seed), range(20)))
    states = [wait_until_ended(run) for run in runs]
    assert len({run.id for run in runs}) == len(list_runs()) == 20
    expected = core.train("karate", model="logistic", epochs=2, seeds=20)
    assert to_comparable_results(state.seeds[0] for state in states) == to_comparable_results(expected.per_seed)


def make_json_rewriter(transform):
    return lambda path: path.write_text(json.dumps(transform(json.loads(path.read_text()))))


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("run.json", Path.unlink),
        ("run.json", lambda path: path.write_bytes(b"\xff\x00")),
        ("run.json", make_json_rewriter(lambda record: [record])),
        ("run.json", make_json_rewriter(lambda record: record | {"settings": None})),
        ("run.json", make_json_rewriter(lambda record: record | {"format": 3})),
        ("state.json", lambda path: path.write_text("")),
        (
            "state.json",
            make_json_rewriter(lambda state: state | {"seeds": [{"seed": 0, "status": "finished", "metrics": 1}]}),
        ),
        (".", lambda path: (shutil.rmtree(path), path.write_text("a stray file"))),
    ],
)
def test_a_corrupt_run_directory_affects_no_other_run(name, corrupt):
    valid_run = core.train("karate", model="majority", name="sound", record=True).run_directory
    corrupt_run = RunDirectory(shutil.copytree(valid_run.path, valid_run.path.with_name("9-newer")))
    corrupt_run.update_record(name="")
    corrupt(corrupt_run.path / name)
    entries = list_runs()
    assert [(entry.is_corrupt, entry.state.status) for entry in entries] == [(True, "failed"), (False, "finished")]
    assert "9-newer" in entries[0].state.error
    assert lookup.find_run_or_study("sound").id == lookup.find_newest_readable().id == valid_run.id
    with pytest.raises(CorruptDirectoryError):
        core.resume("9-newer")
    entries[0].run.delete_directory()
    assert list(valid_run.path.parent.iterdir()) == [valid_run.path]


def test_an_active_run_cannot_be_deleted(forked_workers):
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    with pytest.raises(core.InputError, match="stop it first"):
        run.delete_directory()


def test_listing_two_thousand_runs_reads_two_small_files_of_each(monkeypatch):
    first = core.train("karate", epochs=3, record=True).run_directory
    for index in range(1999):
        (copy_path := first.path.with_name(f"1{index:04}")).mkdir()
        for name in ("run.json", "state.json"):
            (copy_path / name).hardlink_to(first.path / name)
    opened_names, original_open = [], Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, *args, **kwargs: opened_names.append(path.name) or original_open(path, *args, **kwargs),
    )
    entries = list_runs()
    assert [(entry.state.status, entry.epoch) for entry in entries] == [("finished", 3)] * 2000
    assert [entry.run.id for entry in entries[:2]] == [first.id, "11998"]
    assert sorted(opened_names) == ["run.json"] * 2000 + ["state.json"] * 2000


def test_a_hundred_thousand_epochs_stay_small_on_disk_and_in_a_viewer(tmp_path):
    event = list(core.stream("moons", epochs=3, score="auc"))[-1]
    writer, viewer, viewer_sizes = LogWriter(tmp_path), LogReader(tmp_path, 0), []
    for epoch in range(1, 100_001):
        writer.log_epoch(replace(event, epoch=epoch, best_epoch=min(epoch, 77_777), seconds=epoch / 997))
        if epoch % 10_000 == 0:
            writer.flush_lines()
            viewer.read_new_entries()
            viewer_sizes.append(len(viewer.points) and len(pickle.dumps(viewer)))  # the viewer's total size in bytes
    assert (tmp_path / history.LOG_FILENAME).stat().st_size < 34e6  # frames may add up to 16 MB
    assert MAX_POINT_COUNT / 2 <= len(viewer.points) <= MAX_POINT_COUNT + 1 and max(viewer_sizes) < 2 * viewer_sizes[0]
    assert (viewer.points[0].epoch, viewer.latest.epoch, viewer.best.epoch) == (1, 100_000, 77_777)
    writer.log_event("start", 100_000)
    writer.flush_lines()
    viewer.read_new_entries()
    assert viewer.latest.epoch == history.read_last_epoch(tmp_path) == 100_000


def test_runs_are_found_by_id_part_of_it_or_name():
    first, second = (core.train("karate", model="majority", name=name, record=True).run for name in ("one", "two"))
    assert [lookup.find_run_or_study(key).id for key in (first, second[-7:], "two")] == [first, second, second]
    errors_by_key = {"20": "matches 2 runs", "twoo": "Did you mean 'two'", "": "Unknown run", "..": "Unknown run"}
    for key, message in errors_by_key.items():
        with pytest.raises(core.InputError, match=message):
            lookup.find_run_or_study(key)


def test_only_runs_scored_on_the_same_rows_share_a_split_key():
    def get_split_key(dataset="karate", **values):
        return core.train(dataset, record=True, **{"model": "majority"} | values).run_directory.split_key

    assert get_split_key() == get_split_key(model="logistic")
    assert get_split_key(seed=1, split_seed=0) == get_split_key(seed=2, split_seed=0)
    split_keys = [get_split_key(**values) for values in ({}, {"seed": 1}, {"seeds": 2}, {"split": "50/25/25"})]
    split_keys += [get_split_key("moons"), get_split_key("moons", noise=1)]
    assert len(set(split_keys)) == 6


def test_a_diverged_run_keeps_its_last_good_frame():
    with pytest.warns(RuntimeWarning, match="Diverged at epoch"):
        run = core.train("circles", optimizer="sgd", lr=0.1, lr_changes="6:1e9", record=True).run_directory
    assert (run.read_state().status, read_history(run).latest.epoch) == ("diverged", 5)
    frame_store = FrameStore(run.get_seed_directory())
    assert all(abs(frame_store.read_frame(epoch).outputs).max() < 100 for epoch in frame_store.list_epochs())


def test_a_study_is_deleted_with_its_last_run():
    study = lookup.find_run_or_study(core.sweep("moons", {"lr": [0.01, 0.1]}, epochs=2, record=True).batch)
    first, last = study.runs
    lookup.delete_run(first)
    assert lookup.find_newest_readable().id == study.id
    lookup.delete_run(last)
    assert lookup.find_newest_readable() is None
