import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import core
from tests.support.runs import write_sample_table


@pytest.fixture
def graph_source(tmp_path):
    """Two rings of ten nodes, with one feature that separates them."""
    edges = [f"n{node},n{node // 10 * 10 + (node + 1) % 10}" for node in range(20)]
    nodes = [f"n{node},{node // 10 * 3 + node % 10 / 7:.2f},{'ab'[node // 10]}" for node in range(20)]
    (tmp_path / "edges.csv").write_text("\n".join(["source,target", *edges, ""]))
    (tmp_path / "nodes.csv").write_text("\n".join(["id,size,team", *nodes, ""]))
    return {"data": tmp_path / "edges.csv", "nodes": tmp_path / "nodes.csv", "label": "team"}


def append_node(graph):
    with graph["data"].open("a") as edges, graph["nodes"].open("a") as nodes:
        edges.write("new,n12\nn12,new\nnew,new\n")
        nodes.write("new,3.5,\n")


def test_inspect(run_cli, graph_source):
    append_node(graph_source)
    report = run_cli("inspect edges.csv --nodes nodes.csv --label team --json")
    expected = {
        "nodes": 21,
        "edges": 21,
        "features": 1,
        "classes": {"a": 10, "b": 10},
        "unlabelled": 1,
        "components": 2,
    }
    assert expected.items() <= report.items() and report["notes"]
    assert ["edges", "77"] in [row.split() for row in run_cli("inspect karate").stdout.splitlines()]


def test_runs(run_cli, storage_root):
    assert run_cli("runs --json") == [] and "No runs yet" in run_cli("runs").stdout and not storage_root.exists()
    older, newer = (core.train("karate", epochs=epochs, record=True).run for epochs in (2, 3))
    (storage_root / "runs" / "0-broken").mkdir()
    rows = [(row["run"], row["status"], row["epoch"]) for row in run_cli("runs --json")]
    assert rows == [(newer, "finished", 3), (older, "finished", 2), ("0-broken", "failed", 0)]
    status_column = [row.split()[1] for row in run_cli("runs").stdout.splitlines()]
    assert status_column == ["status", "finished", "finished", "damaged"]


def test_export(run_cli, assert_rejected, tmp_path):
    result = core.train("karate", epochs=3, name="mine", record=True)
    assert run_cli("export mine history").stdout == result.export("history")
    assert str(tmp_path / "kept.toml") in run_cli("export mine config -o kept.toml").stdout
    assert (tmp_path / "kept.toml").read_text() == run_cli("export mine config").stdout
    assert_rejected("export mine latex", "Unknown export of a run 'latex'")
    assert_rejected("export mine -o kept.toml", "Cannot write")


def test_predict_on_new_rows(run_cli, assert_rejected, tmp_path):
    table = write_sample_table(tmp_path / "rows.csv")
    result = core.train(table, model="logistic", name="mine", record=True)
    (tmp_path / "new.csv").write_text("width,id,height\n4,r1,-2.49\n0,tall,3\n")
    predictions = pd.read_csv(io.StringIO(run_cli("predict mine new.csv").stdout), index_col="id")
    assert predictions["predicted"].tolist() == ["no", "yes"]
    assert predictions.loc["r1", "yes"] == pytest.approx(result.predictions.set_index("id").loc["r1", "yes"], abs=1e-6)
    run_cli("predict mine new.csv --predictions out.parquet")
    assert len(pd.read_parquet("out.parquet")) == 2

    for name in ("new.csv", "rows.csv"):
        assert_rejected(f"predict mine new.csv --predictions {name}", "never overwritten")
    (tmp_path / "narrow.csv").write_text("id,width\na,4\nb,5\n")
    assert_rejected("predict mine narrow.csv", "height")
    assert_rejected("predict mine karate", "columns that karate lacks")


def test_predict_on_a_grown_graph(run_cli, assert_rejected, graph_source):
    settings_by_name = {"gcn": {}, "eigenmap": {"input": "eigenmap"}, "identity": {"input": "identity"}}
    settings_by_name |= {"links": {"task": "links", "split": "60/20/20"}, "spread": {"model": "label-propagation"}}
    results = {
        name: core.train(**graph_source, **settings, epochs=60, name=name, record=True)
        for name, settings in settings_by_name.items()
    }
    source = "edges.csv --nodes nodes.csv --label team"
    assert run_cli(f"predict eigenmap {source}").stdout.count("\n") == 21  # any model can predict on its training graph
    append_node(graph_source)
    predictions = pd.read_csv(io.StringIO(run_cli(f"predict gcn {source}").stdout), index_col="id")
    assert predictions.loc["new", "predicted"] == "b"
    before = results["gcn"].predictions.set_index("id")
    assert predictions.loc["n3", "a"] == pytest.approx(before.loc["n3", "a"], abs=1e-5)  # the other ring is unchanged
    for name in ("eigenmap", "identity", "spread"):
        cli_result = run_cli(f"predict {name} {source}")
        assert "refitted on the new graph with the same settings" in cli_result.stderr
        assert pd.read_csv(io.StringIO(cli_result.stdout), index_col="id").loc["new", "predicted"] == "b"
    assert "new" in pd.read_csv(io.StringIO(run_cli(f"predict links {source}").stdout))["target"].tolist()
    assert_rejected("predict gcn nodes.csv --label team", "needs a graph")


def test_predict_needs_a_model(assert_rejected):
    assert_rejected(f"predict {core.train('karate', budget=1e-9, record=True).run} karate", "has no model yet")


def test_the_best_model_of_a_comparison_is_saved_and_reused(run_cli, tmp_path):
    def write_graph(node_count):
        data = core.load("block-model", size=600, noise=0.2)
        names = np.array(data.classes)[data.target.values]
        upper = sparse.triu(data.adjacency[:node_count][:, :node_count]).tocoo()
        pd.DataFrame({"source": upper.row, "target": upper.col}).to_csv("edges.csv", index=False)
        labels = np.where((np.arange(600) % 5 < 3) & (np.arange(600) < 500), names, "")
        nodes = pd.DataFrame(data.features[:, :4]).add_prefix("x").assign(id=range(600), team=labels)
        nodes[:node_count].to_csv("nodes.csv", index=False)
        return names

    write_graph(500)
    report = run_cli("compare edges.csv --nodes nodes.csv --label team --epochs 30 --predictions first.csv --json")
    batch = report["batch"]
    run_cli(f"predict {batch} edges.csv --nodes nodes.csv -o again.csv")
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()
    y_true = write_graph(600)
    run_cli(f"predict {batch} edges.csv --nodes nodes.csv -o grown.csv")
    assert (pd.read_csv("grown.csv")["predicted"] == y_true)[500:].mean() > 0.9
