"""The Training and Overlay screens on recorded runs."""

import json
import re
import shutil
import warnings
from contextlib import asynccontextmanager
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

import core
from core.errors import RunError
from core.storage.frames import FrameStore
from core.storage.run import RunDirectory
from core.training.events import Status
from tests.support.app_driver import get_screen_text, press_keys, wait_until
from tui.app import GraphlearnApp
from tui.plots.canvas import Canvas
from tui.screens.overlay import OverlayScreen
from tui.state.run_watcher import RunWatcher
from tui.views.nodes import NodesView
from tui.views.pane import ViewPane

RUN_SETTINGS = {
    "circles": {"data": "circles", "model": "mlp", "hidden": [6, 4], "lr_changes": ["9:0.1"], "epochs": 30},
    "slower": {"data": "circles", "model": "mlp", "hidden": [6, 4], "lr": 0.001, "epochs": 30},
    "karate": {"data": "karate", "epochs": 30},
    "seeds": {"data": "karate", "model": "logistic", "seeds": 3},
    "spreading": {"data": "karate", "model": "label-propagation"},
    "majority": {"data": "circles", "model": "majority"},
    "links": {"data": "karate", "task": "links", "epochs": 10},
    "evidence": {"data": "karate", "model": "evidence", "epochs": 10},
    "diverged": {"data": "circles", "model": "mlp", "optimizer": "sgd", "lr": 1e6},
    "hills": {"data": "hills", "epochs": 20},
    "forty": {"data": "block-model", "model": "gcn", "classes": 40, "size": 6000, "epochs": 3},
    "cora": {"preset": "cora-gcn", "epochs": 10},
}
ALL_TABS = "Boundary Graph Neurons Curves Classes Nodes Trust"
VIEW_PATTERNS = {
    "Boundary": r"wrong|no boundary to draw",
    "Graph": r"(nodes|near \d+) · ",
    "Neurons": r"#1 ",
    "Curves": r"─ loss|No epoch",
    "Classes": r"test rows",
    "Nodes": r"label +predicted",
    "Trust": r"claim|flagged|% right",
    "Surface": r"exact surface",
    "Fit": r"test.*R²",
    "Pairs": r"\d - \d",
    "Scores": r"non-edges",
}


@pytest.fixture(scope="module")
def get_recorded_run(tmp_path_factory):
    """Factory that trains and records an entry of RUN_SETTINGS on first use, and caches the run."""
    recording_root, runs = tmp_path_factory.mktemp("recorded"), {}

    def record_run(name):
        if name not in runs:
            with pytest.MonkeyPatch.context() as monkeypatch, warnings.catch_warnings(action="ignore"):
                monkeypatch.setenv("GRAPHLEARN_HOME", str(recording_root))
                runs[name] = core.train(record=True, **RUN_SETTINGS[name]).run_directory
        return runs[name]

    return record_run


@asynccontextmanager
async def watch_runs(*runs, size=(80, 24)):
    app = GraphlearnApp(worker_pool=Mock(**{"send_call.side_effect": RunError("no worker")}))
    async with app.run_test(size=size) as pilot:
        app.open_directory(*runs)
        await wait_until(pilot, "─ Loss")
        await wait_until(pilot, lambda: app.screen.snapshot)
        await press_keys(pilot)
        yield pilot


async def wait_for_pattern(pilot, pattern):
    await wait_until(pilot, lambda: re.search(pattern, get_screen_text(pilot.app)), timeout_seconds=20)
    return re.search(pattern, get_screen_text(pilot.app))


def copy_run(run, directory):
    return RunDirectory(shutil.copytree(run.path, directory / run.id))


@pytest.mark.parametrize(
    ("name", "tabs"),
    [
        ("circles", "Boundary Neurons Curves Classes Nodes Trust"),
        ("karate", ALL_TABS),
        ("cora", ALL_TABS),
        ("forty", ALL_TABS),
        ("seeds", "Boundary Graph Curves Classes Nodes Trust"),
        ("spreading", "Boundary Graph Curves Classes Nodes Trust"),
        ("majority", "Boundary Curves Classes Nodes Trust"),
        ("diverged", "Boundary Neurons Curves Classes Nodes Trust"),
        ("hills", "Surface Neurons Curves Fit Nodes"),
        ("links", "Scores Boundary Curves Pairs"),
        ("evidence", "Scores Boundary Neurons Curves Pairs"),
    ],
)
async def test_every_applicable_view_draws_at_any_size(get_recorded_run, request, name, tabs):
    if name == "cora":
        request.getfixturevalue("data_directory")
    async with watch_runs(get_recorded_run(name)) as pilot:
        pane = pilot.app.screen.query_one(ViewPane)
        assert [view.get_tab_title(pilot.app.screen.snapshot) for view in pane.tabs] == tabs.split()
        for view_number, tab in enumerate(tabs.split(), 1):
            await press_keys(pilot, str(view_number))
            await wait_for_pattern(pilot, VIEW_PATTERNS[tab])
            assert f"{view_number} {tab}" in get_screen_text(pilot.app).splitlines()[2]
            view = pilot.app.screen.query_one(ViewPane).current_view
            if isinstance(view, NodesView):  # it consists of widgets and has no canvas
                continue
            for width, height in (1, 1), (12, 4), (29, 8), (20, 40), (136, 55):
                view.draw_canvas(canvas := Canvas.create_blank(width, height))
            assert re.search(VIEW_PATTERNS[tab], "\n".join(map("".join, canvas.chars)))


async def test_a_finished_run_shows_its_best_epoch_and_rewinds(get_recorded_run):
    run = get_recorded_run("karate")
    (result,), frame_store = run.read_state().seeds, FrameStore(run.get_seed_directory())
    async with watch_runs(run) as pilot:
        await wait_for_pattern(
            pilot, rf"karate › identity › gcn 34-32-1 .* cpu \d+ [MG]B(?s:.*)kept epoch {result.best_epoch}\b"
        )
        await wait_for_pattern(
            pilot, rf"stratified 60/20/20, 1 seed(?s:.*)test +7 +{100 * result.metrics['test']['accuracy']:.1f}"
        )
        for key, epoch in ("home", 0), ("right", frame_store.list_epochs()[1]), ("left", 0):
            await press_keys(pilot, key)
            frame = frame_store.read_frame(epoch)
            await wait_for_pattern(
                pilot, rf"rewound to epoch {epoch}\b(?s:.*)train +20 +{100 * frame.metrics['train']['accuracy']:.1f}"
            )
            await wait_for_pattern(pilot, f"✕ {frame.confusion[:, [0, 1], [1, 0]].sum()} wrong")
        await press_keys(pilot, "end")
        await wait_for_pattern(pilot, "kept epoch")


async def test_seeds_show_a_mean_a_standard_deviation_and_a_band(get_recorded_run):
    scores = [100 * seed.metrics["test"]["accuracy"] for seed in get_recorded_run("seeds").read_state().seeds]
    async with watch_runs(get_recorded_run("seeds")) as pilot:
        await wait_for_pattern(
            pilot, rf"3/3 seeds(?s:.*)3 seeds(?s:.*)test +7 +{np.mean(scores):.1f}±{np.std(scores, ddof=1):.1f}"
        )
        await press_keys(pilot, "3")
        await wait_for_pattern(pilot, "3 seeds: mean, range")


async def test_view_key_bindings(get_recorded_run):
    async with watch_runs(get_recorded_run("circles"), size=(120, 40)) as pilot:
        view = pilot.app.screen.query_one(ViewPane).current_view
        for key, background_count in ("h", 2), ("h", 8):
            await press_keys(pilot, key)
            view.draw_canvas(canvas := Canvas.create_blank(70, 30))
            assert len(np.unique(canvas.background)) == 1 + background_count
        await press_keys(pilot, "v", "v", "v")
        await wait_for_pattern(pilot, "test points")
        assert 30 <= len(re.findall("[●▲✕]", get_screen_text(pilot.app))) - 3 <= 40
        for key, pattern in ("2l", "layer 2/2 · units 4"), ("3l", r"log scale(?s:.*)lr to 0.1 +┊ kept"):
            await press_keys(pilot, *key)
            await wait_for_pattern(pilot, pattern)


async def test_the_class_scores_are_those_of_scikit_learn(get_recorded_run):
    snapshot = RunWatcher(get_recorded_run("slower")).read_snapshot()
    is_test = snapshot.scene.split_assignment == 2
    y_true, predicted = snapshot.scene.labels[is_test], snapshot.frame.probabilities.argmax(axis=1)[is_test]
    scores = np.column_stack(precision_recall_fscore_support(y_true, predicted, average=None, zero_division=np.nan)[:3])
    async with watch_runs(get_recorded_run("slower"), size=(120, 40)) as pilot:
        await press_keys(pilot, "4")
        for name, row in zip(snapshot.scene.classes, scores, strict=True):
            await wait_for_pattern(
                pilot, f"{name} .* " + " +".join(f"{100 * score:.1f}".replace("nan", "-") for score in row)
            )


async def test_many_classes_scroll_and_a_sample_is_stated(get_recorded_run):
    async with watch_runs(get_recorded_run("forty")) as pilot:
        await press_keys(pilot, "5", *["pagedown"] * 5)
        await wait_for_pattern(pilot, r"-40 of 40(?s:.*)block 40: ")
        await press_keys(pilot, "6")
        await wait_for_pattern(pilot, r"a sample of [\d,]+ of 6,000")
        await press_keys(pilot, "2")
        await wait_for_pattern(pilot, r"600 of 6,000 near")


async def test_a_node_is_found_selected_and_marked_in_the_plots(get_recorded_run):
    async with watch_runs(get_recorded_run("karate"), size=(120, 40)) as pilot:
        await press_keys(pilot, "6")
        await wait_for_pattern(pilot, "least certain first")
        confidences = [int(percentage) for percentage in re.findall(r"(\d+)% [✕ ]", get_screen_text(pilot.app))]
        assert len(confidences) > 20 and confidences == sorted(confidences)
        await pilot.press("slash", "1", "6", "enter", "enter")
        await wait_for_pattern(pilot, r"1 row with “16”(?s:.*)◉ 16 (?s:.*)no worker")
        for key, pattern in ("1", "◉"), ("2", "77 edges(?s:.*)◉"), ("a", "6 of 34 near 16"), ("az", "×1.6"):
            await press_keys(pilot, *key)
            await wait_for_pattern(pilot, pattern)
        before = get_screen_text(pilot.app)
        await press_keys(pilot, "h", "j", "l", "l", "l")
        assert get_screen_text(pilot.app) != before
        await press_keys(pilot, "0", "o", "o", "g")
        await wait_for_pattern(pilot, "coloured by error(?s:.*)◌ training")
        assert 16 < get_screen_text(pilot.app).count("◌") - 1 <= 20


async def test_user_text_is_escaped_and_a_lesson_opens_on_its_view(get_recorded_run, tmp_path, storage_root):
    run, markup_text = copy_run(get_recorded_run("karate"), tmp_path), "[/x]\x1b[2J"
    (storage_root / "presets").mkdir(parents=True)
    lesson = dict.fromkeys(["title", "question", "watch", "next"], markup_text) | {"view": "nodes"}
    (storage_root / "presets/mine.toml").write_text(
        "[lesson]\n" + "\n".join(f"{field} = {json.dumps(value)}" for field, value in lesson.items())
    )
    run.update_record(name=markup_text, preset="mine", data=run.record.data.model_copy(update={"name": markup_text}))
    frame_store = FrameStore(run.get_seed_directory())
    frame_store.write_scene(
        replace(frame_store.read_scene(), classes=[markup_text, "日本語"], names=[markup_text] * 34)
    )
    async with watch_runs(run) as pilot:
        await wait_for_pattern(pilot, r"least certain first(?s:.*)Watch: \[/x\]�\[2J")
        for key in "enter", *"12345":
            await press_keys(pilot, key)
            assert "\x1b" not in get_screen_text(pilot.app)


async def test_diverged_interrupted_and_unreadable_runs_show_the_cause(get_recorded_run, tmp_path):
    async with watch_runs(get_recorded_run("diverged")) as pilot:
        await wait_for_pattern(pilot, r"diverged (?s:.*)Diverged at epoch 1")
        run = copy_run(get_recorded_run("karate"), tmp_path)
        shutil.rmtree(run.get_seed_directory())
        run.set_state(status=Status.RUNNING, seeds=[])
        pilot.app.open_directory(run)
        await wait_for_pattern(pilot, r"interrupted (?s:.*)The worker died")
        await wait_for_pattern(pilot, "before its first frame")
        shutil.rmtree(run.path)
        await press_keys(pilot, "home")
        await wait_for_pattern(pilot, "Cannot read this run")


async def test_an_inactive_run_is_not_read_again(get_recorded_run, monkeypatch):
    async with watch_runs(get_recorded_run("karate")) as pilot:
        await pilot.pause(0.1)
        monkeypatch.setattr(RunWatcher, "read_snapshot", read := Mock())
        await pilot.pause(0.7)
        read.assert_not_called()


def test_a_long_log_is_downsampled_and_keeps_its_last_epoch(get_recorded_run, tmp_path):
    run = copy_run(get_recorded_run("karate"), tmp_path)
    line = '{"epoch":%d,"best":9,"seconds":1,"metrics":{"loss":[1,1,1],"accuracy":[1,1,1]}}\n'
    with (run.get_seed_directory() / "events.jsonl").open("a") as log:
        log.writelines(line % epoch for epoch in range(31, 100_001))
    watcher = RunWatcher(run)
    snapshot = watcher.read_snapshot()
    assert snapshot.epoch == 100_000
    assert 200 < len(snapshot.curves[0]) <= 501
    assert watcher.read_snapshot() is snapshot


async def test_overlaid_runs_are_titled_with_their_differing_settings(get_recorded_run, tmp_path):
    async with watch_runs(get_recorded_run("slower"), get_recorded_run("circles"), size=(120, 40)) as pilot:
        await wait_for_pattern(pilot, r"before: lr 0.01, .*now: lr 0.001")
        await press_keys(pilot, "b")
        assert "before" not in get_screen_text(pilot.app)
        names = ["circles", "karate", "links", "diverged", "seeds", "majority", "slower"]
        pilot.app.push_screen(OverlayScreen([*map(get_recorded_run, names), RunDirectory(tmp_path / "gone")]))
        await wait_for_pattern(pilot, r"Runs 1-6 of 7(?s:.*)edges 85/5/10, 1 seed(?s:.*)validation loss")
        await press_keys(pilot, "2")
        await wait_until(pilot, lambda: get_screen_text(pilot.app).count("wrong") == 5)
        await press_keys(pilot, "right")
        await wait_for_pattern(pilot, "Runs 7-7 of 7")
