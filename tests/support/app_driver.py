"""Helpers that run the app, read its screen and create runs for it to display."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key

from core.config.request import Request
from core.storage.lookup import find_run_or_study
from core.worker.calls import StartTraining
from tui.app import GraphlearnApp


def get_screen_text(app):
    """Return the current screen contents as lines of plain text."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def wait_until(pilot, condition, timeout_seconds=60):
    """Wait until the screen contains the string `condition`, or until `condition()` is true."""
    deadline = time.monotonic() + timeout_seconds
    while not (condition() if callable(condition) else condition in get_screen_text(pilot.app)):
        assert pilot.app.is_running, "the app has exited"
        assert time.monotonic() < deadline, f"timed out waiting for {condition!r}\n{get_screen_text(pilot.app)}"
        await asyncio.sleep(0.01)


async def press_keys(pilot, *key_names):
    """Send all of `key_names` at once, then wait until the app has processed them and refreshed."""
    for name in key_names:
        pilot.app.post_message(Key(_character_to_key(name), name) if len(name) == 1 else Key(name, None))
    await asyncio.sleep(0.01)
    await pilot.pause(0)
    await wait_until(pilot, lambda: pilot.app.input_queue.is_idle)
    refreshes = []
    pilot.app.call_after_refresh(refreshes.append, True)
    await wait_until(pilot, lambda: refreshes)


def get_screen_name(app):
    return type(app.screen).__name__


@asynccontextmanager
async def run_app(worker_pool, size=(80, 24), **arguments):
    app = GraphlearnApp(worker_pool=worker_pool, **arguments)
    async with app.run_test(size=size, notifications=True) as pilot:
        yield app, pilot


def start_run(worker_pool, dataset="karate", kind="run", vary=None, batch=None, paced=False, name="", **settings):
    """Start a run or study. `dataset` is a dataset name or a dict of source settings."""
    request = Request(dataset if isinstance(dataset, dict) else {"dataset": dataset}, settings, batch or {})
    return find_run_or_study(worker_pool.send_call(StartTraining(request, kind, vary, paced=paced, name=name)))


def run_to_completion(worker_pool, dataset="karate", **arguments):
    """Start a run or study, wait until it ends and return its directory."""
    stored_directory = start_run(worker_pool, dataset, **{"epochs": 5} | arguments)
    while stored_directory.read_state().is_active:
        time.sleep(0.02)
    return stored_directory
