"""The Nodes view backed by a worker, and the review of a study's best model."""

import re

import pandas as pd

import core
from core.inference.predictions import load_fitted_model
from core.inspection import observer
from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    start_run,
    wait_until,
)
from tui.views.nodes import NodesView

PAYMENTS = {"dataset": "payments", "size": 1000}


async def open_nodes_view(pilot):
    await wait_until(pilot, lambda: pilot.app.screen.snapshot and pilot.app.screen.snapshot.frame)
    view = pilot.app.screen.query_one(NodesView)
    await press_keys(pilot, str(view.parent.tabs.index(view) + 1))
    await wait_until(pilot, lambda: view.provider.full_list)
    await press_keys(pilot)
    return view


async def test_the_fifty_likeliest_mules_are_saved_and_explained_from_the_leaderboard(backend, tmp_path):
    study = run_to_completion(
        backend, PAYMENTS, kind="sweep", vary={"model": ["trees", "sage"]}, batch={"workers": 1}, epochs=30
    )
    async with run_app(backend, attach=study) as (app, pilot):
        await wait_until(pilot, "2 of 2 trials")
        await press_keys(pilot, "v")
        assert get_screen_name(app) == "ReviewScreen"
        await press_keys(pilot, "v", "o", "end", "enter", "S", *"50", "enter")
        assert "600 unlabelled rows · likeliest mule first" in get_screen_text(app)
        model, saved = load_fitted_model(study), pd.read_csv(tmp_path / "payments-list.csv", dtype={"id": str})
        expected = model.predictions.query("label.isna()").sort_values("mule", ascending=False, kind="stable")[:50]
        assert saved["id"].tolist() == expected["id"].tolist() and {"age", "mule"} < set(saved)
        await press_keys(pilot, "enter")
        await wait_until(pilot, "value (typical)")
        explanation = model.explain_node(saved["id"][0], "mule")
        assert re.search(
            rf"{re.escape(explanation.format_effect(explanation.reasons[0].effect))}"
            rf" +━+ +{explanation.reasons[0].title}",
            get_screen_text(app),
        )
        await press_keys(pilot, "a")
        assert "from the columns alone" in get_screen_text(app)
        await press_keys(pilot, "escape")
        assert get_screen_name(app) == "LeaderboardScreen"


async def test_a_run_is_explained_while_it_trains_and_the_graph_marks_the_neighbours(backend):
    run = start_run(backend, epochs=10**6, weights="last")
    async with run_app(backend, (120, 40), attach=run) as (app, pilot):
        await wait_until(pilot, "epoch")
        await press_keys(pilot, "space")  # pausing saves a checkpoint immediately
        await open_nodes_view(pilot)
        await press_keys(pilot, "space", "slash", *"16", "enter", "enter")
        await wait_until(pilot, "2 neighbours: 2 Mr. Hi")
        assert run.read_state().is_active and re.search(r"neighbour [56] +Mr. Hi", get_screen_text(app))
        view, frame = app.screen.query_one(NodesView), app.screen.snapshot.frame
        review_list = view.review_list
        await wait_until(pilot, lambda: view.snapshot.frame.epoch > frame.epoch)
        assert view.review_list is review_list and "held still" in get_screen_text(app)
        await press_keys(pilot, "2")
        await wait_until(pilot, lambda: len(re.findall(r"[+-]\d\.\d+% [56]\b", get_screen_text(app))) == 2)
        assert {"11", "26"} < set(re.findall(r"\d+", get_screen_text(app)))  # a small graph shows node names


async def test_nodes_that_are_not_drawn_are_found_explained_and_shown(backend, monkeypatch):
    monkeypatch.setattr(observer, "MAX_ROW_COUNT", 60)
    monkeypatch.setattr(observer, "CONNECTED_ROW_COUNT", 30)
    run = core.train("block-model", epochs=5, record=True).run_directory
    async with run_app(backend, (120, 40), attach=run) as (app, pilot):
        await open_nodes_view(pilot)
        assert "600 rows · least" in get_screen_text(app)
        undrawn_node = max(set(map(str, range(600))) - set(app.screen.snapshot.scene.ids))
        await press_keys(pilot, "home")
        await wait_until(pilot, "a sample of ")
        await press_keys(pilot, "slash", *undrawn_node, "enter", "enter")
        await wait_until(pilot, " at epoch ")
        await press_keys(pilot, "2")
        await wait_until(pilot, f"of 600 near {undrawn_node}")


async def test_regression_rows_have_intervals_and_sort_by_error(backend):
    run = run_to_completion(backend, "hills", epochs=30)
    predictions = load_fitted_model(run).predictions
    async with run_app(backend, (120, 40), attach=run) as (app, pilot):
        await open_nodes_view(pilot)
        assert re.search(rf"90% interval(?s:.*)▸{predictions['predicted'].idxmax()} ", get_screen_text(app))
        await press_keys(pilot, "o", "down", "down", "enter", "enter")
        await wait_until(pilot, "value (typical)")
        assert f"▸◉ {(predictions['label'] - predictions['predicted']).abs().idxmax()} " in get_screen_text(app)
        await press_keys(pilot, "o", "end", "enter", *["pagedown"] * 60)
        assert (
            "probably mislabelled first" in get_screen_text(app)
            and app.screen.query_one(NodesView).table._cursor_index == 499
        )
        await press_keys(pilot, "l", "enter")
        assert "The label is a number" in " ".join(notification.message for notification in app._notifications)


async def test_a_run_whose_input_files_are_deleted_keeps_its_list_and_explanations(backend, tmp_path):
    (file := tmp_path / "rows.csv").write_text(
        "size,kind\n" + "".join(f"{index / 7},{'ab'[index > 20]}\n" for index in range(40))
    )
    run = run_to_completion(backend, str(file))
    file.unlink()
    async with run_app(backend, attach=run) as (_, pilot):
        await open_nodes_view(pilot)
        await press_keys(pilot, "enter")
        await wait_until(pilot, "typical")
        await wait_until(pilot, "40 rows")
