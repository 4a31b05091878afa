"""Drives the real app and captures it: python -m screenshots.make [SCENE...]. Downloads Cora if needed."""

import asyncio
import contextlib
import os
import random
import sys
import tempfile
from pathlib import Path

from PIL import Image
from textual.pilot import Pilot

from core.storage.run import list_runs
from core.worker.client import WorkerPool
from screenshots import views
from screenshots.images import OUTPUT_DIRECTORY, render_screen, save_animation, save_screenshot
from tests.support.app_driver import press_keys, run_app, run_to_completion, wait_until

SMALL_TERMINAL, LARGE_TERMINAL = (80, 24), (132, 36)


async def take_screenshot(pilot: Pilot, name: str, include_light: bool = False) -> None:
    """Save the screen as `name`.png and, if `include_light`, again in the light theme."""
    await asyncio.sleep(0.5)
    save_screenshot(pilot.app, name)
    if include_light:
        pilot.app.action_switch_theme()  # type: ignore[attr-defined]
        await asyncio.sleep(0.7)
        save_screenshot(pilot.app, f"{name}-light")
        pilot.app.action_switch_theme()  # type: ignore[attr-defined]


async def wait_for_runs(pilot: Pilot) -> None:
    """Wait until no run is active."""
    await wait_until(pilot, lambda: not any(entry.state.is_active for entry in list_runs()), timeout_seconds=300)


async def capture_setup(worker_pool: WorkerPool) -> None:
    """Capture the screens for choosing a dataset, a model and its settings."""
    async with run_app(worker_pool, LARGE_TERMINAL, source={"dataset": "cora"}) as (_, pilot):
        await press_keys(pilot, "enter")
        await take_screenshot(pilot, "model")
        await press_keys(pilot, "enter", "down", *"16;64,64", "down")
        await pilot.resize_terminal(100, 24)
        await take_screenshot(pilot, "hyperparameters", include_light=True)
        await pilot.resize_terminal(*LARGE_TERMINAL)
        await press_keys(pilot, "escape", "escape")
        await take_screenshot(pilot, "dataset", include_light=True)
        await pilot.resize_terminal(*SMALL_TERMINAL)
        await press_keys(pilot, "home", *["down"] * 8)
        await wait_until(pilot, "400 rows")
        await take_screenshot(pilot, "dataset-80x24")
        await press_keys(pilot, "e", "down")
        await take_screenshot(pilot, "generator")
        await press_keys(pilot, "escape", "?")
        await take_screenshot(pilot, "help")
        await press_keys(pilot, "escape", "ctrl+p")
        await take_screenshot(pilot, "palette")
        await press_keys(pilot, "escape", "l", "down", "down")
        await pilot.resize_terminal(100, 24)
        await take_screenshot(pilot, "lessons", include_light=True)


def write_company_dataset() -> None:
    """Write a synthetic email graph of three teams, with most edges within a team."""
    rng, teams = random.Random(0), ["design", "research", "sales"]
    people = ["person,team,office,years"]
    for index in range(90):
        team = teams[index % 3] if rng.random() < 0.5 else ""
        people.append(f"p{index},{team},{rng.choice(['north', 'south'])},{rng.uniform(0, 12):.1f}")
    pairs = [
        (sender, recipient)
        for sender in range(90)
        for recipient in range(sender)
        if rng.random() < (0.16 if sender % 3 == recipient % 3 else 0.006)
    ]
    Path("people.csv").write_text("\n".join(people))
    Path("emails.csv").write_text("\n".join(["from,to", *(f"p{sender},p{recipient}" for sender, recipient in pairs)]))


async def capture_open_files(worker_pool: WorkerPool) -> None:
    """Capture the screen for opening files."""
    async with run_app(worker_pool, LARGE_TERMINAL) as (app, pilot):
        await press_keys(pilot, "o", *"em", "tab", "tab", *"pe", "tab", "enter")
        await press_keys(pilot, "enter")  # the first candidate for the label column
        # The app shows absolute paths, and a screenshot must not reveal this machine's.
        form = app.screen.form
        form.show_values(dict.fromkeys(form.visible_names) | {"dataset": "emails.csv", "nodes": "people.csv"}, {})
        await take_screenshot(pilot, "open-file")


async def capture_catalogue(worker_pool: WorkerPool) -> None:
    """Capture the Netzschleuder screen from a pre-filled cache, so that no request is sent to the service."""
    cache_path = Path(os.environ["GRAPHLEARN_HOME"], "downloads", "netzschleuder", "nets.json")
    cache_path.parent.mkdir(parents=True, exist_ok=True)
    cache_path.write_text('["dolphins", "football", "internet_as", "karate", "polblogs", "polbooks"]')
    async with run_app(worker_pool, SMALL_TERMINAL) as (_, pilot):
        await press_keys(pilot, "n", *"pol")
        await take_screenshot(pilot, "netzschleuder")


async def capture_results(worker_pool: WorkerPool) -> None:
    """Capture the leaderboard, its dialogs and the Runs screen."""
    async with run_app(worker_pool, LARGE_TERMINAL, source={"dataset": "cora"}) as (app, pilot):
        await press_keys(pilot, "enter", "c")
        await wait_for_runs(pilot)
        await wait_until(pilot, lambda: not app.screen.leaderboard.state.is_active, timeout_seconds=180)
        await pilot.resize_terminal(LARGE_TERMINAL[0], 24)
        await take_screenshot(pilot, "leaderboard", include_light=True)
        await pilot.resize_terminal(*SMALL_TERMINAL)
        await press_keys(pilot, "x", "down")
        await take_screenshot(pilot, "export")
        await press_keys(pilot, "escape", "p")
        await take_screenshot(pilot, "predictions")
        for hidden in ([2], [8], [16, 16]):
            await asyncio.to_thread(run_to_completion, worker_pool, "spirals", hidden=hidden, epochs=600)
        await pilot.resize_terminal(LARGE_TERMINAL[0], 28)
        await press_keys(pilot, "escape", "r", "space", "space")
        await take_screenshot(pilot, "runs")


async def capture_demo(worker_pool: WorkerPool) -> None:
    """Record demo.gif."""
    frames: list[tuple[Image.Image, int]] = []

    async def record_step(*key_names: str, duration_ms: int = 900) -> None:
        await press_keys(pilot, *key_names)
        await asyncio.sleep(0.6)
        frames.append((render_screen(app), duration_ms))

    async def record_training() -> None:
        while any(entry.state.is_active for entry in list_runs()):
            frames.append((render_screen(app), 200))
            await asyncio.sleep(0.2)
        await record_step(duration_ms=1500)

    async with run_app(worker_pool, (100, 30)) as (app, pilot):
        await wait_until(pilot, "200 rows")
        await record_step()
        await record_step("down", "down", "down", duration_ms=500)
        await record_step("down", "down")
        await record_step("enter", duration_ms=1300)
        await record_step("enter", "down", *"32,32", duration_ms=1500)
        await press_keys(pilot, "enter")
        await record_training()
        await record_step("2", duration_ms=1800)
        await record_step("escape", "escape", "escape", "slash", *"cora", "enter", "escape", duration_ms=1500)
        await press_keys(pilot, "enter", "enter", "enter")
        await record_training()
        await record_step("2", duration_ms=2500)
    save_animation(frames, OUTPUT_DIRECTORY / "demo.gif")


SCENES = {
    scene.__name__.removeprefix("capture_"): scene
    for scene in (capture_setup, capture_open_files, capture_catalogue, capture_results, capture_demo)
} | views.SCENES


def main(scene_names: list[str]) -> None:
    """Capture `scene_names`, or all scenes if it is empty, in a temporary directory."""
    if data_directory := os.environ.get("GRAPHLEARN_DATA"):
        os.environ["GRAPHLEARN_DATA"] = str(Path(data_directory).expanduser().absolute())
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        contextlib.chdir(temporary_directory),
        WorkerPool() as worker_pool,
    ):
        os.environ["GRAPHLEARN_HOME"] = str(Path(temporary_directory, "home"))
        write_company_dataset()
        for name in scene_names or SCENES:
            print(name, flush=True)
            asyncio.run(SCENES[name](worker_pool))


if __name__ == "__main__":
    main(sys.argv[1:])
