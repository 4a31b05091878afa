"""After a time split, the model that predicts has been refitted on all labels."""

import numpy as np
import pandas as pd
import pytest

import core
from core.inference import members
from tests.support.dependent_data import make_trust_network


def make_sales():
    """Return dated rows. Shop "new" opens in the test period, and has the opposite label; the last 20 are blank."""
    shops = np.where(np.arange(320) >= 270, np.resize(["new", "north"], 320), np.resize(["north", "south"], 320))
    labels = pd.Series(np.select([shops == "new", shops == "north"], ["high", "low"], "medium"))
    labels[:30:3] = "high"
    return pd.DataFrame(
        {"date": pd.date_range("2024-01-01", periods=320), "shop": shops, "label": labels[:300]}, range(320)
    )


def test_the_refit_learns_the_latest_labels_and_is_stored(monkeypatch):
    result = core.train(make_sales(), label="label", model="logistic", keep="shop", record=True)
    table = result.predictions
    assert (table["predicted"][300::2] == "high").all()
    test_rows = table[table["split"] == "test"]
    assert (test_rows["predicted"] == test_rows["label"]).mean() == pytest.approx(result.metrics["test"]["accuracy"])
    assert test_rows.index.tolist() == list(range(255, 300)) and "test from 2024-09-12" in " ".join(result.notes)
    monkeypatch.delattr(members, "Trial")
    pd.testing.assert_frame_equal(core.open_run(result.run).predictions, table)


@pytest.mark.parametrize("values", [{"model": "trees"}, {"model": "sage"}, {"model": "sage", "batch_size": 32}])
def test_a_refitted_graph_model_predicts_and_explains(values):
    edges, source = make_trust_network(150, 0).get_source(True)
    result = core.train(edges, label="label", epochs=5, **source, **values)
    is_unlabelled = result.predictions["label"].isna()
    with result.fitted_model.members[0].rebuild_estimator(result.data) as (problem, estimator):
        probabilities = problem.objective.to_predictions(estimator.compute_outputs())
    assert len(problem.training_set.rows) == (~is_unlabelled).sum()
    np.testing.assert_allclose(probabilities[is_unlabelled, 1], result.predictions["yes"][is_unlabelled], atol=1e-4)
    assert len(result.explain(result.predictions["id"][is_unlabelled].iloc[0]))
