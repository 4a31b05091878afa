"""Labelling in the app."""

import asyncio

import networkx as nx
import pandas as pd
import pytest

from tests.support.app_driver import (
    get_screen_name,
    get_screen_text,
    press_keys,
    run_app,
    run_to_completion,
    wait_until,
)
from tests.tui.test_review_screen import open_nodes_view

TEXT_BY_GROUP = {"a": "goal match keeper", "b": "vote party [/x] election"}


@pytest.fixture
def unlabelled_source(tmp_path):
    """Two groups of 20 nodes, whose ids and texts identify the group."""
    graph = nx.relabel_nodes(nx.barbell_graph(20, 0), lambda node: f"{'ab'[node // 20]}{node}")
    nx.to_pandas_edgelist(graph).to_csv(tmp_path / "edges.csv", index=False)
    texts = [f"{TEXT_BY_GROUP[node[0]]} number {node}" for node in graph]
    pd.DataFrame({"id": list(graph), "body": texts}).to_csv(tmp_path / "nodes.csv", index=False)
    return {"dataset": str(tmp_path / "edges.csv"), "nodes": str(tmp_path / "nodes.csv"), "text": ["body"]}


def get_current_node_id(app):
    return app.screen.state.current.node.id


async def submit_true_label(pilot):
    await wait_until(pilot, lambda: pilot.app.screen.state.current)
    node, classes = get_current_node_id(pilot.app), list(pilot.app.screen.state.classes)
    name = {"a": "sport", "b": "politics"}[node[0]]
    await press_keys(pilot, *([str(classes.index(name) + 1)] if name in classes else ["n", *name, "enter"]))
    return node, name


async def test_a_graph_with_no_labels_is_labelled_scored_and_trained_on(backend, unlabelled_source, tmp_path):
    path, input_bytes = tmp_path / "edges-answers.csv", (tmp_path / "nodes.csv").read_bytes()
    async with run_app(backend, source=unlabelled_source) as (app, pilot):
        await press_keys(pilot, "enter")
        assert "▸label nodes" in get_screen_text(app) and "Predict missing links" in get_screen_text(app)
        await press_keys(pilot, "enter", "enter")
        assert TEXT_BY_GROUP[get_current_node_id(app)[0]] in get_screen_text(
            app
        ) and "No honest score yet" in get_screen_text(app)
        given_answers = [await submit_true_label(pilot) for _ in range(2)]
        assert pd.read_csv(path).values.tolist() == [[*answer, "chosen"] for answer in given_answers]
        await wait_until(pilot, "doubt ")

        before, node = path.read_bytes(), get_current_node_id(app)
        await press_keys(pilot, "n", *"slip", "enter", "s")
        assert "slip" in get_screen_text(app) and pd.read_csv(path)["picked"].iloc[-1] == "skipped"
        await press_keys(pilot, "u", "u")
        assert (path.read_bytes(), get_current_node_id(app)) == (before, node) and "slip" not in get_screen_text(app)

        await press_keys(pilot, "f")
        for _ in range(10):
            await submit_true_label(pilot)
        await wait_until(pilot, "accuracy 100% on 10")
        await press_keys(pilot, "enter", "enter", "enter")
        await wait_until(pilot, lambda: get_screen_name(app) == "TrainingScreen" and app.screen.snapshot.split_sizes)
        assert app.screen.snapshot.split_sizes == {"train": 7, "test": 5}
    assert (tmp_path / "nodes.csv").read_bytes() == input_bytes

    async with run_app(backend, source=unlabelled_source | {"answers": str(path)}) as (app, pilot):
        await press_keys(pilot, "enter", "l")
        assert "12 answers" in get_screen_text(app) and get_current_node_id(app) not in set(pd.read_csv(path)["id"])


async def test_keys_do_not_wait_for_the_model(backend, unlabelled_source, tmp_path):
    async with run_app(backend, source=unlabelled_source) as (app, pilot):
        await press_keys(pilot, "enter", "enter", "enter")
        app.input_queue.send_call = lambda call: asyncio.Event().wait()
        for _ in range(4):
            await submit_true_label(pilot)
        assert pd.read_csv(tmp_path / "edges-answers.csv")["id"].nunique() == 4


async def test_answers_never_overwrite_an_input_file(backend, unlabelled_source):
    async with run_app(backend, source=unlabelled_source) as (app, pilot):
        await press_keys(pilot, "enter", "enter", *"nodes.csv", "enter")
        assert get_screen_name(app) == "ModelScreen" and "input files" in " ".join(
            notification.message for notification in app._notifications
        )


async def test_a_label_is_corrected_from_the_nodes_view(backend, tmp_path):
    async with run_app(backend, attach=run_to_completion(backend)) as (app, pilot):
        await open_nodes_view(pilot)
        await press_keys(pilot, "slash", *"16", "enter", "l", "enter")
        assert "Labelled Mr. Hi so far" in get_screen_text(app)
        await press_keys(pilot, "2")
        await wait_until(pilot, "No node is left")
        assert (tmp_path / "karate-answers.csv").read_text().splitlines()[1] == "16,Officer,chosen"
