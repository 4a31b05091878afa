from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.linear_model import Ridge

import core
from core.data.target import Target
from core.inference.export.catalog import export_artifact, list_available_exports
from core.models.registry import list_task_models

BLOCK_GRAPH = core.load("block-model", size=400, classes=4, noise=0.05)
PRICES = (
    100 + 40 * BLOCK_GRAPH.target.values + 10 * BLOCK_GRAPH.features[:, 0] + np.random.default_rng(0).normal(0, 3, 400)
)
GRAPH = core.load(
    BLOCK_GRAPH.adjacency,
    features=BLOCK_GRAPH.features + np.eye(16)[0] * BLOCK_GRAPH.target.values[:, None],
    label=PRICES,
)


def make_count_table(row_count=2500):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    return table.assign(visits=rng.poisson(np.exp(3 + 1.6 * table["a"] + rng.normal(0, 0.3, row_count))))


@pytest.mark.parametrize("model", [entry.name for entry in list_task_models("regress")])
def test_every_model_regresses(model):
    result = core.train(GRAPH, model=model)
    assert result.settings.task == "regress"
    assert result.metrics["test"]["r2"] > (-0.05 if model == "mean" else 0.5)
    assert any("does not" in note and "beat always guessing the mean" in note for note in result.notes) == (
        model == "mean"
    )


def test_metrics_and_baseline_match_scikit_learn_in_target_units():
    result = core.train(make_count_table(), label="visits", epochs=60)
    assert list(result.predictions) == ["id", "split", "label", "predicted", "low", "high"]
    mean = result.predictions.query("split == 'train'")["label"].mean()
    for split, rows in result.predictions.groupby("split"):
        for reported_metrics, predicted in (
            (result.metrics, rows["predicted"]),
            (result.baseline, np.full(len(rows), mean)),
        ):
            oracles = {
                "r2": metrics.r2_score,
                "rmse": metrics.root_mean_squared_error,
                "mae": metrics.mean_absolute_error,
            }
            for name, oracle in oracles.items():
                assert reported_metrics[split][name] == pytest.approx(
                    oracle(rows["label"], predicted), rel=1e-3, abs=1e-4
                )


def test_skewed_counts_train_well_and_intervals_have_90_percent_coverage():
    test_rows = core.train(make_count_table(), label="visits").predictions.query("split == 'test'")
    assert metrics.r2_score(np.log1p(test_rows["label"]), np.log1p(test_rows["predicted"])) > 0.9
    assert metrics.r2_score(test_rows["label"], test_rows["predicted"]) > 0.6
    assert 0.86 < test_rows["label"].between(test_rows["low"], test_rows["high"]).mean() < 0.94
    assert (test_rows["low"] >= 0).all()


def test_ridge_matches_scikit_learn():
    result = core.train(GRAPH, model="ridge", scaling="none", penalty=20, split="80/20")
    rows = (result.predictions["split"] == "train").to_numpy()
    oracle = Ridge(alpha=10).fit(GRAPH.features[rows], PRICES[rows])
    np.testing.assert_allclose(result.predictions["predicted"], oracle.predict(GRAPH.features), atol=0.1)
    assert result.predictions["low"].isna().all()


def test_the_unit_of_the_label_changes_no_score():
    scores = [
        core.train(replace(GRAPH, target=Target(PRICES * unit)), epochs=30).metrics["test"]["r2"]
        for unit in (1, 1e-6, 1e9)
    ]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-3)


def test_the_task_setting_overrides_the_inferred_task():
    table = pd.DataFrame({"x": np.arange(300) / 7, "stars": np.arange(300) // 60 + 1, "age": 18 + np.arange(300) // 10})
    assert core.train(table, label="stars", ignore="age", epochs=2).settings.task == "classify"
    assert core.train(table, label="stars", ignore="age", task="regress").metrics["test"]["r2"] > 0.85
    assert len(core.train(table, label="age", task="classify", epochs=2).data.classes) == 30
    with pytest.raises(core.InputError, match="needs a label that is a number"):
        core.train("moons", task="regress")


def test_a_run_resumes_predicts_and_exports(tmp_path):
    initial = core.train(GRAPH, model="sage", epochs=10, record=True)
    resumed, uninterrupted = core.resume(initial.run, epochs=20), core.train(GRAPH, model="sage", epochs=20)
    pd.testing.assert_frame_equal(resumed.predictions, uninterrupted.predictions)
    predictions = resumed.predict(GRAPH.adjacency, features=GRAPH.features)
    np.testing.assert_allclose(
        predictions[["predicted", "low"]], uninterrupted.predictions[["predicted", "low"]], rtol=1e-5
    )
    offered = [
        choice for choice in list_available_exports(resumed.run_directory) if choice.name not in ("html", "tikz")
    ]
    assert {"boundary", "graph", "neurons", "curves", "embeddings"} <= {choice.name for choice in offered}
    for choice in offered:
        export_artifact(resumed.run_directory, choice.name, path := tmp_path / f"{choice.name}{choice.suffix}")
        assert path.stat().st_size > 100


def test_a_custom_module_regresses_and_shares_a_sweep_with_built_in_models():
    ranking = core.sweep(
        GRAPH, {"model": ["custom", "gcn"]}, model=lambda inputs, outputs: torch.nn.Linear(inputs, outputs)
    )
    assert isinstance(ranking.results["model=custom"].model, torch.nn.Linear)
    assert type(ranking.results["model=gcn"].model).__name__ == "GCN"
    custom_only = core.sweep(GRAPH, {"lr": [0.05, 0.1]}, model=torch.nn.Linear(16, 1))
    assert metrics.r2_score(PRICES, custom_only.predictions["predicted"]) > 0.5


def test_sage_on_the_counties(data_directory):
    source = {"nodes": data_directory / "counties/nodes.csv", "label": "income"}
    result = core.train(data_directory / "counties/edges.csv", **source, model="sage")
    test_rows = result.predictions.query("split == 'test'")
    assert result.metrics["test"]["r2"] > 0.72
    assert 0.87 <= test_rows["label"].between(test_rows["low"], test_rows["high"]).mean() <= 0.93
