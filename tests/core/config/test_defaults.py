"""Default behaviour: rare classes, calibration, and unit invariance."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import core
from core.data.target import Target
from core.datasets.payments import payments_truth
from core.tasks.curves import compute_calibration_error
from core.tasks.splitters import split_stratified

BLOCK_GRAPH = core.load("block-model", size=1200, classes=3, noise=0.3)


def make_imbalanced_table(class_names=("fraud", "honest"), row_count=4000):
    rng = np.random.default_rng(0)
    is_rare = rng.random(row_count) < 0.04
    table = pd.DataFrame(rng.normal(size=(row_count, 2)) + 1.3 * is_rare[:, None], columns=["a", "b"])
    return table.assign(label=np.where(is_rare, *class_names))


def test_the_default_run_finds_hidden_mules_and_scores_the_rare_class():
    result = core.train("payments")
    table, is_mule = result.predictions, payments_truth() == result.data.classes.index("mule")
    is_hidden, test_rows = table["label"].isna().to_numpy(), table.query("split == 'test'")
    assert (result.settings.score, result.settings.positive) == ("average_precision", "mule")
    assert metrics.roc_auc_score(is_mule[is_hidden], table["mule"][is_hidden]) > 0.9
    assert metrics.f1_score(is_mule[is_hidden], table["predicted"][is_hidden] == "mule") > 0.4
    y_true, is_flagged = test_rows["label"] == "mule", test_rows["predicted"] == "mule"
    expected = {
        "average_precision": metrics.average_precision_score(y_true, test_rows["mule"]),
        "precision": metrics.precision_score(y_true, is_flagged),
        "recall": metrics.recall_score(y_true, is_flagged),
        "precision_at_50": y_true[test_rows["mule"].nlargest(50).index].mean(),
    }
    assert {name: result.metrics["test"][name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert result.baseline["test"]["average_precision"] == pytest.approx(y_true.mean())


def test_the_threshold_is_the_one_with_the_best_validation_f1_unless_given():
    rows = core.train(make_imbalanced_table(), epochs=60).predictions.query("split == 'validation'")
    precision, recall, _ = metrics.precision_recall_curve(rows["label"] == "fraud", rows["fraud"])
    best_f1 = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    assert metrics.f1_score(rows["label"], rows["predicted"], pos_label="fraud") == pytest.approx(best_f1)
    predictions = core.train(make_imbalanced_table(), epochs=60, threshold=0.1).predictions
    assert ((predictions["fraud"] > 0.1) == (predictions["predicted"] == "fraud")).all()


def test_positive_names_the_class_and_balanced_data_keeps_accuracy():
    result = core.train(make_imbalanced_table(), epochs=20, positive="HONEST")
    assert result.metrics["test"]["average_precision"] > 0.97
    assert core.train("moons", epochs=1).settings.score == "accuracy"
    with pytest.raises(core.InputError, match="Unknown class 'frod'"):
        core.train(make_imbalanced_table(), positive="frod")


def test_a_rare_class_among_several_is_predicted():
    table = make_imbalanced_table().assign(
        label=lambda frame: frame["label"].where((frame["label"] == "fraud") | (frame["a"] < frame["b"]), "other")
    )
    result = core.train(table, epochs=80)
    assert result.settings.score == "macro_f1" and (result.predictions["predicted"] == "fraud").sum() > 50


def test_a_model_that_does_not_beat_the_baseline_gets_a_note():
    noise = make_imbalanced_table().assign(
        label=lambda table: np.random.default_rng(1).permutation(table["label"].tolist())
    )
    assert any("beat always guessing" in note for note in core.train(noise, epochs=30).notes)
    assert not any("beat always guessing" in note for note in core.train(make_imbalanced_table(), epochs=60).notes)


@pytest.mark.parametrize("model", ["gcn", "trees", "logistic", "label-propagation"])
@pytest.mark.parametrize("class_count", [2, 3])
def test_renaming_the_classes_changes_no_metric(model, class_count):
    data = core.load("block-model", size=450, classes=class_count, noise=0.3)
    renamed = replace(data, target=Target(class_count - 1 - data.target.values, ("x", "y", "z")[:class_count]))
    first, second = (core.train(dataset, model=model, epochs=25).metrics["test"] for dataset in (data, renamed))
    assert first == pytest.approx(second, abs=1e-4)


def make_weighted_edges(seed):
    """Return block-model edges whose intra-class edges have larger weights."""
    upper = sparse.triu(core.load("block-model", size=900, classes=3, noise=0.6, data_seed=seed).adjacency).tocoo()
    weights = np.where(upper.row % 3 == upper.col % 3, 8, 1) * np.random.default_rng(seed).lognormal(0, 0.3, upper.nnz)
    return pd.DataFrame({"source": upper.row, "target": upper.col, "weight": weights})


def compute_test_accuracy(edges, order=slice(None), name=str, **settings):
    data = core.load("block-model", size=900, classes=3)
    split_assignment = np.array(["train", "validation", "test"])[
        split_stratified(data.target.values, (0.3, 0.2, 0.5), 0)
    ]
    nodes = pd.DataFrame(data.features).add_prefix("x").assign(label=data.target.values, split=split_assignment)
    nodes = nodes.assign(id=[name(node) for node in range(900)]).iloc[order].reset_index(drop=True)
    edges = edges.assign(source=edges["source"].map(name), target=edges["target"].map(name))
    return core.train(edges, nodes=nodes, model="gcn", epochs=80, **settings).metrics["test"]["accuracy"]


@pytest.mark.parametrize("seed", [0, 1])
def test_the_score_is_invariant_to_units_outliers_ids_and_row_order(seed):
    edges, rng = make_weighted_edges(seed), np.random.default_rng(seed)
    baseline_accuracy = compute_test_accuracy(edges)
    assert baseline_accuracy > compute_test_accuracy(edges, edge_weights="none") + 0.15
    for unit in (1e-3, 1e7):
        assert compute_test_accuracy(edges.assign(weight=edges["weight"] * unit)) == pytest.approx(
            baseline_accuracy, abs=0.005
        )
    with_outliers = edges.assign(weight=np.where(rng.random(len(edges)) < 0.002, 999999999, edges["weight"]))
    assert compute_test_accuracy(with_outliers) == pytest.approx(baseline_accuracy, abs=0.03)
    assert compute_test_accuracy(edges, name=lambda node: f"n{node * 7919 % 900}") == pytest.approx(
        baseline_accuracy, abs=0.005
    )
    assert compute_test_accuracy(edges.sample(frac=1, random_state=seed), rng.permutation(900)) == pytest.approx(
        baseline_accuracy, abs=0.03
    )


def test_confidence_is_calibrated(data_directory):
    def compute_test_calibration_error(**settings):
        test_rows = core.train(preset="cora-gcn", **settings).predictions.query("split == 'test'")
        return compute_calibration_error(
            test_rows["confidence"].to_numpy(), (test_rows["label"] == test_rows["predicted"]).to_numpy()
        )

    assert compute_test_calibration_error() < 0.06 < 0.4 < compute_test_calibration_error(calibrate=False)


def test_too_few_validation_rows_disable_calibration():
    calibrated, uncalibrated = (
        core.train("karate", epochs=20, calibrate=calibrate).predictions for calibrate in (True, False)
    )
    pd.testing.assert_frame_equal(calibrated, uncalibrated)


def test_the_calibration_is_saved_with_the_model():
    result = core.train(BLOCK_GRAPH, model="gcn", epochs=10, record=True)
    reloaded = core.open_run(result.run).predict(BLOCK_GRAPH.adjacency, features=BLOCK_GRAPH.features)
    np.testing.assert_allclose(reloaded["confidence"], result.predictions["confidence"], atol=1e-5)
    assert (
        reloaded["confidence"].mean()
        > core.train(BLOCK_GRAPH, model="gcn", epochs=10, calibrate=False).predictions["confidence"].mean() + 0.1
    )


@pytest.mark.parametrize(
    "name", ["circles", "hills", "karate", "circles-graph", "block-model", "payments", "cora", "pubmed"]
)
def test_built_in_data_gets_a_network(name, request):
    if name in ("cora", "pubmed"):
        request.getfixturevalue("data_directory")
    assert core.train(name, epochs=1).settings.model in ("mlp", "gcn", "sage")
