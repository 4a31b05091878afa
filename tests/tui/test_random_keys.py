"""Seeded random keys and resizes, starting from every screen in turn."""

import os
import random
from dataclasses import replace

import psutil
import pytest
from textual.widgets import Input

from core.config.request import Request
from core.storage.run import RunDirectory, list_runs
from core.worker.calls import ResumeTraining, StartTraining
from core.worker.client import WorkerPool
from tests.support.app_driver import get_screen_name, press_keys, run_app, run_to_completion, wait_until
from tests.support.runs import ENDLESS_EPOCH_COUNT

KEYS = [
    *("enter", "escape", "tab", "shift+tab", "backspace", "space", "home", "end", "pagedown", "ctrl+p", "ctrl+r"),
    "ctrl+o",
    *("up", "down", "left", "right") * 2,
    *"abcdefghiklmnoprstuvwxyzPRS1234567?.,;+-[]/",
]
SIZES = [(80, 24), (80, 24), (132, 40), (60, 15), (12, 4)]
ROUTES = {
    "DatasetScreen": [],
    "SettingsDialog": ["slash", *"moons", "down", "e"],
    "FileScreen": ["o"],
    "CatalogueScreen": ["n"],
    "LessonsScreen": ["l"],
    "HelpScreen": ["?"],
    "ModelScreen": ["slash", *"karate", "enter"],
    "HyperparametersScreen": ["slash", *"karate", "enter", "enter"],
    "RunsScreen": ["r"],
    "TrainingScreen": ["r", "end", "enter"],
    "ExportDialog": ["r", "end", "x"],
    "OverlayScreen": ["r", "end", "space", "up", "space", "v"],
    "LeaderboardScreen": ["r", "slash", *"lr=0.07", "enter", "b"],
    "ApplyDialog": ["r", "slash", *"lr=0.07", "enter", "b", "P"],
    "PromptDialog": ["slash", *"moons", "enter", "down", "down", "down", "enter"],
    "ReviewScreen": ["r", "slash", *"lr=0.07", "enter", "b", "v"],
    "SaveListDialog": ["r", "slash", *"lr=0.07", "enter", "b", "v", "S"],
    "ChoiceDialog": ["r", "end", "enter", "6", "enter", "o"],
    "LabellingScreen": ["slash", *"payments", "down", "e", *"300", "enter", "enter", "l", "enter"],
    "RecommendationsScreen": ["r", "slash", *"whom", "enter", "enter", "o"],
}


def is_key_allowed(app, key):
    """Reject keys that could name a path outside the test directory, quit, or delete runs that ROUTES needs."""
    if isinstance(app.focused, Input):
        return key != "/" and not (key.isdigit() and sum(map(str.isdigit, app.focused.value)) > 2)
    return not (get_screen_name(app) == "ConfirmDialog" and key == "y")


@pytest.fixture
def isolated_backend(mock_downloads, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPHLEARN_DATA", raising=False)
    initial_children = set(psutil.Process().children())
    with WorkerPool() as backend:
        yield backend
        workers = set(psutil.Process().children()) - initial_children
    assert workers
    assert not psutil.wait_procs(workers, timeout=60)[1]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHLEARN_RANDOM_SEEDS", 1))))
async def test_random_keys_never_crash_the_app_or_leave_a_worker(isolated_backend, seed, monkeypatch):
    backend = isolated_backend
    run_to_completion(backend)
    run_to_completion(backend, kind="sweep", vary={"lr": ["0.07", "0.1"]}, batch={"workers": 1})
    run_to_completion(backend, task="links", name="whom")
    rng, original_call = random.Random(seed), backend.send_call

    shortened_calls = []

    def call_with_short_budget(call, progress=None):
        """Keep every run real but short, so that one worker serves the entire test."""
        limits = {"workers": 1, "budget": 0.1}
        if isinstance(call, StartTraining):
            call = replace(call, request=replace(call.request, options=call.request.options | limits), paced=False)
            shortened_calls.append(call)
        elif isinstance(call, ResumeTraining):
            call = replace(call, changes=call.changes | limits, paced=False)
        return original_call(call, progress)

    monkeypatch.setattr(backend, "send_call", call_with_short_budget)
    async with run_app(backend) as (app, pilot):
        monkeypatch.setattr(app, "action_quit", lambda: None)
        for screen, route in ROUTES.items():
            await pilot.resize_terminal(80, 24)
            while len(app.screen_stack) > 1:
                await app.pop_screen()
            app.screen.filter.action_clear()
            await press_keys(pilot, *route)
            assert get_screen_name(app) == screen
            for step in range(12):
                if step == 6:
                    await pilot.resize_terminal(*rng.choice(SIZES))
                if is_key_allowed(app, key := rng.choice(KEYS)):
                    await press_keys(pilot, key)
        await app.input_queue.send_call(
            StartTraining(Request.from_values({"dataset": "karate", "epochs": ENDLESS_EPOCH_COUNT}))
        )
        assert shortened_calls[-1].request.options["budget"] == 0.1
        for run in RunDirectory.list_all():
            run.request_stop()
        await wait_until(pilot, lambda: not any(entry.state.is_active for entry in list_runs()))
    assert not [entry.state.error for entry in list_runs() if entry.state.status in ("failed", "interrupted")]


async def test_quitting_during_worker_startup_leaves_no_process():
    initial_children = psutil.Process().children()
    async with run_app(None) as (app, pilot):
        await wait_until(pilot, lambda: len(psutil.Process().children()) > len(initial_children))
        [worker] = set(psutil.Process().children()) - set(initial_children)
        app.simulate_key("enter")
        await wait_until(pilot, "esc cancel")
        app.simulate_key("q")
        await wait_until(pilot, lambda: app.return_code == 0)
    assert not worker.is_running()
