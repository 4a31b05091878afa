"""Controlling a live run from the Training screen, with a real worker."""

import re

from core.config.request import Request
from tests.support.app_driver import get_screen_name, get_screen_text, press_keys, wait_until
from tui.app import GraphlearnApp
from tui.views.pane import ViewPane


def get_displayed_epoch(app):
    match = re.search(r"epoch +([\d,]+)/", get_screen_text(app))
    return int(match[1].replace(",", "")) if match else 0


async def test_a_run_is_controlled_resized_stopped_resumed_and_restarted(backend):
    app = GraphlearnApp(worker_pool=backend)
    async with app.run_test(size=(80, 24)) as pilot:
        app.start_training(Request.from_values({"dataset": "karate", "epochs": 1_000_000}))
        await wait_until(pilot, lambda: get_displayed_epoch(app) > 20)
        run = app.screen.run
        await check_run_controls(pilot, run)
        await resize_all_views(pilot)
        await stop_and_resume(pilot, run)
        await restart_run(pilot, run)


async def check_run_controls(pilot, run):
    app = pilot.app
    await wait_until(pilot, " left")
    assert (run.path / ".watched").exists()
    await press_keys(pilot, "f")
    assert not run.read_control().paced
    await press_keys(pilot, "plus", "plus", "minus")
    await wait_until(pilot, "lr 0.02")
    assert list(run.reload_record().settings.lr_schedule.values())[-1] == 0.02

    await press_keys(pilot, "space")
    await wait_until(pilot, "paused")
    await pilot.pause(0.3)
    await wait_until(
        pilot,
        lambda: get_displayed_epoch(app) == run.read_current_epoch(run.read_state()) == app.screen.snapshot.frame.epoch,
    )
    paused_epoch = get_displayed_epoch(app)
    await press_keys(pilot, "full_stop")
    await wait_until(pilot, lambda: get_displayed_epoch(app) == app.screen.snapshot.frame.epoch == paused_epoch + 1)
    await press_keys(pilot, "left")
    await wait_until(pilot, "rewound to")
    await press_keys(pilot, "space")
    await wait_until(
        pilot, lambda: get_displayed_epoch(app) > paused_epoch + 1 and "rewound" not in get_screen_text(app)
    )


async def resize_all_views(pilot):
    pane = pilot.app.screen.query_one(ViewPane)
    markers = "wrong", "34 nodes", "#1 ", "─ loss", "test rows", "least certain"
    for view_number, marker in enumerate(markers, 1):
        await press_keys(pilot, str(view_number))
        await wait_until(pilot, marker)
        width, height = (200, 60) if view_number % 2 else (80, 24)
        await pilot.resize_terminal(width, height)
        await wait_until(pilot, lambda expected_height=height - 5: pane.current_view.size.height == expected_height)
        await wait_until(pilot, marker)
    assert get_screen_text(pilot.app).rstrip().endswith("q quit")


async def stop_and_resume(pilot, run):
    await press_keys(pilot, "s")
    await wait_until(pilot, "Press c to continue")
    stopped_epoch = get_displayed_epoch(pilot.app)
    assert stopped_epoch == run.read_state().seeds[0].epochs
    for key, dialog in ("x", "ExportDialog"), ("p", "PredictionsDialog"):
        await press_keys(pilot, key)
        assert get_screen_name(pilot.app) == dialog
        await press_keys(pilot, "escape")
    await press_keys(pilot, "c")
    await wait_until(pilot, lambda: get_displayed_epoch(pilot.app) > stopped_epoch)


async def restart_run(pilot, run):
    app = pilot.app
    for key, seed in ("n", 1), ("R", 1):
        await press_keys(pilot, key)
        await wait_until(pilot, lambda old_run=run: app.screen.run.id != old_run.id and get_displayed_epoch(app))
        await wait_until(pilot, lambda old_run=run: old_run.read_state().status == "stopped")
        run = app.screen.run
        assert run.settings.seed == seed
    await press_keys(pilot, "e")
    assert get_screen_name(app) == "HyperparametersScreen"
    await press_keys(pilot, "enter")
    await wait_until(pilot, "before: ")
    assert app.screen.previous_run.id == run.id
