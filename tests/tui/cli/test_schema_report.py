"""How the command line reports the inferred schema."""

import numpy as np
import pandas as pd
import pytest

import core


@pytest.fixture
def source_arguments(tmp_path, monkeypatch):
    """Payments between random people. Those who receive large amounts have the class "rich"."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    payers, payees = rng.integers(200, size=(2, 2000))
    amounts = rng.lognormal(3 + (payees % 2), 0.5).round(2)
    pd.DataFrame({"id": range(2000), "amount": amounts, "payer": payers, "payee": payees}).to_csv("e.csv", index=False)
    people = {"id": range(200), "class": ["poor", "rich"] * 100, "code": ["P", "R"] * 100, "secret": rng.random(200)}
    doses = [f"{dose} mg" for dose in rng.integers(100, 900, 200)]
    pd.DataFrame(people | {"dose": doses}).to_csv("n.csv", index=False)
    return ["e.csv", "--nodes", "n.csv", "--ignore", "secret"]


def test_inspect_gives_the_graphs_kind_and_fits_a_screen(run_cli, source_arguments):
    report = run_cli(["inspect", *source_arguments, "--json"])
    assert (report["directed"], report["sides"], report["task"]) == (True, None, "classify")
    assert [column["reason"] for column in report["columns"] if column["name"] == "code"] == ["target leakage"]
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 300))).add_prefix("gene")
    wide.assign(target=wide["gene0"] ** 2).to_csv("wide.csv", index=False)
    assert len(run_cli("inspect wide.csv").stdout.splitlines()) <= 24
    assert run_cli("inspect wide.csv --json")["task"] == "regress"


def test_a_run_reports_its_schema_and_predict_applies_it_to_new_files(run_cli, source_arguments):
    stdout = run_cli(["run", *source_arguments, "--model", "mlp", "--epochs", "60", "--name", "paid"]).stdout
    assert "2,000 directed edges from 'payer' to 'payee'" in stdout and "'code': it determines the label" in stdout
    result = core.open_run("paid")
    assert result.metrics["test"]["accuracy"] > 0.9
    people = pd.read_csv("n.csv").drop(columns=["class", "code"])
    people["dose"] = [f"{int(dose.removesuffix(' mg')) / 1000} g" for dose in people["dose"]]
    people.to_csv("new.csv", sep=";", index=False)
    run_cli("predict paid e.csv --nodes new.csv -o out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["rich"], result.predictions["rich"], atol=1e-5)


def test_the_json_report_has_the_data_summary_and_notes(run_cli, source_arguments):
    report = run_cli(["run", *source_arguments, "--epochs", "1", "--json"])
    assert report["read"].startswith("200 nodes")
    assert any("Took 'class' as the label" in note for note in report["notes"])


def test_bipartite_predictions_include_the_side():
    likes = pd.DataFrame({"user_id": np.arange(60) % 20, "item_id": np.arange(60) % 7})
    result = core.train(likes, nodes=pd.DataFrame({"user_id": range(20), "class": ["x", "y"] * 10}), epochs=2)
    table = result.predictions
    assert table.groupby("side")["label"].agg(["size", "count"]).to_numpy().tolist() == [[7, 0], [20, 20]]
    assert table["id"].tolist().count("3") == 2


def test_a_graph_with_only_timestamps_is_classified_by_its_structure():
    blocks = core.load("block-model", size=300)
    edges = pd.DataFrame({"source": blocks.edges.sources, "target": blocks.edges.targets})
    result = core.train(
        edges.assign(time=np.arange(len(edges))), label=dict(enumerate(blocks.target.values)), model="gcn"
    )
    assert result.data.summary.edge_features > 0 and result.metrics["test"]["accuracy"] > 0.85
