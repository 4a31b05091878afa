"""The scenes that capture the Training screen and each of its views."""

import asyncio
from pathlib import Path

import networkx as nx
from textual.pilot import Pilot

from core.config.request import Request
from core.worker.client import WorkerPool
from screenshots.images import OUTPUT_DIRECTORY, render_screen, save_screenshot
from tests.support.app_driver import press_keys, run_app, run_to_completion, wait_until
from tui.screens.overlay import OverlayScreen

TERMINAL_SIZE = 132, 40


async def capture_view(pilot: Pilot, name: str, expected_text: str, *key_names: str) -> None:
    """Press `key_names`, wait until the screen contains `expected_text`, and save it as `name`.png."""
    for key in key_names:
        await press_keys(pilot, key)
    await wait_until(pilot, expected_text)
    await asyncio.sleep(0.3)
    save_screenshot(pilot.app, name)


async def capture_training(worker_pool: WorkerPool) -> None:
    """Capture a GCN in training on Cora."""
    async with run_app(worker_pool, TERMINAL_SIZE) as (app, pilot):
        app.start_training(Request.from_values({}, preset="cora-gcn"))
        await wait_until(pilot, "projection")
        await wait_until(pilot, lambda: app.screen.snapshot.epoch >= 170)
        # 255 colours would merge some of the shades.
        render_screen(app).save(OUTPUT_DIRECTORY / "training.png", optimize=True)
        await wait_until(pilot, "finished")
        await press_keys(pilot, *["right"] * 60)
        await capture_view(pilot, "view-classes", "test rows", "5")
        await capture_view(pilot, "view-nodes", "effect", "6", "down", "down", "enter")
        await pilot.resize_terminal(180, 52)
        await capture_view(pilot, "view-graph-cora", "edges", "enter", "2")


async def capture_views(worker_pool: WorkerPool) -> None:
    """Capture each view on a dataset that suits it."""
    async with run_app(worker_pool, TERMINAL_SIZE) as (app, pilot):

        async def train_and_show(dataset: str, **settings: object) -> None:
            run = await asyncio.to_thread(run_to_completion, worker_pool, dataset, **{"epochs": 200} | settings)
            app.open_directory(run)
            await wait_until(pilot, f"{dataset} ›")

        await train_and_show("moons", hidden=[8], lr=0.05)
        await capture_view(pilot, "view-boundary", "exact boundary")
        await capture_view(pilot, "view-neurons", "#8", "2")
        first_run = app.screen.run
        app.restart_run(first_run, hidden=[1])
        await wait_until(pilot, "before: ")
        await wait_until(pilot, "finished")
        await capture_view(pilot, "view-beside", "exact boundary")
        app.push_screen(OverlayScreen([first_run, app.screen.run]))
        await capture_view(pilot, "overlay", "validation loss")
        await press_keys(pilot, "escape")
        await train_and_show("block-model", model="mlp", seeds=5, epochs=80)
        await capture_view(pilot, "view-curves", "5 seeds: mean", "4")
        await train_and_show("hills", lr=0.03)
        await capture_view(pilot, "view-surface", "finished", "1")
        await capture_view(pilot, "view-fit", "finished", "4")
        await train_and_show("payments")
        await capture_view(pilot, "view-trust", "recall", "7")
        await train_and_show("circles-graph", task="links", epochs=60)
        await capture_view(pilot, "view-scores", "non-edges")
        await train_and_show("karate")
        await capture_view(pilot, "view-graph", "77 edges", "2")
        await pilot.resize_terminal(80, 24)
        await capture_view(pilot, "training-80x24", "projection", "1")


async def capture_reviewing(worker_pool: WorkerPool) -> None:
    """Capture an explanation and the labelling screen."""
    run = await asyncio.to_thread(run_to_completion, worker_pool, "payments", epochs=200)
    async with run_app(worker_pool, (132, 32), attach=run) as (_, pilot):
        await wait_until(pilot, "finished")
        await press_keys(pilot, "6", "v", "o", "end", "enter", "enter")
        await capture_view(pilot, "explaining", "value (typical)")
        await pilot.resize_terminal(80, 24)
        await press_keys(pilot, "l", "enter", "s")
        await capture_view(pilot, "labelling", "fair labels")


async def capture_recommendations(worker_pool: WorkerPool) -> None:
    """Capture the link recommendations screen."""
    nx.to_pandas_edgelist(nx.les_miserables_graph()).to_csv("scenes.csv", index=False)
    source = {"dataset": str(Path("scenes.csv").absolute()), "directed": False}
    run = await asyncio.to_thread(run_to_completion, worker_pool, source, task="links", epochs=20)
    async with run_app(worker_pool, attach=run) as (_, pilot):
        await wait_until(pilot, "non-edges")
        await capture_view(pilot, "recommendations", "partners of Cosette", "o", *"cos", "enter")


SCENES = {
    scene.__name__.removeprefix("capture_"): scene
    for scene in (capture_training, capture_views, capture_reviewing, capture_recommendations)
}
