"""The Model screen suggests the model that `auto` selects."""

import networkx as nx

import core
from tests.support.app_driver import get_screen_name, get_screen_text, press_keys, run_app, wait_until


def write_degree_labelled_graph(directory):
    graph = nx.barabasi_albert_graph(600, 3, seed=0)
    nx.set_node_attributes(graph, {node: "hub" if degree > 4 else "leaf" for node, degree in graph.degree}, "role")
    nx.write_graphml(graph, path := directory / "roles.graphml")
    return {"dataset": str(path), "label": "role"}


async def test_enter_waits_for_the_race_and_uses_the_settings_of_train(backend, tmp_path):
    source = write_degree_labelled_graph(tmp_path)
    expected = core.train(source["dataset"], label="role").settings
    assert expected.model != "gcn"  # the row under the cursor until the race ends
    async with run_app(backend, source=source) as (app, pilot):
        await press_keys(pilot, "enter", "enter")
        assert get_screen_name(app) == "HyperparametersScreen"
        assert app.screen.draft.run_settings == [expected]
        await press_keys(pilot, "escape")
        await wait_until(pilot, f"▸{expected.model} (suggested)")
        assert "in a short race" in get_screen_text(app)
