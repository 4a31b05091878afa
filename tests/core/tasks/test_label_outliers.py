"""An isolated extreme label does not ruin a regression, and a heavy tail is not mistaken for one."""

import numpy as np
import pandas as pd
import pytest

import core
from core.data.target import Target
from core.settings.training import Settings
from core.tasks.objectives.regression import Regression

SPLITS = np.repeat(["train", "validation", "test"], [360, 120, 120])


def make_houses(row, price):
    rng = np.random.default_rng(0)
    area = rng.uniform(50, 200, 600)
    houses = pd.DataFrame({"area": area, "rooms": rng.integers(1, 6, 600), "split": SPLITS})
    houses["price"] = 2000 * area + rng.normal(0, 2e4, 600)
    houses.loc[row, "price"] = price
    return houses


@pytest.mark.parametrize(
    ("model", "row", "price"),
    [("auto", 5, 999_999_999), ("ridge", 5, -99_999_999), ("trees", 400, 999_999_999), ("ridge", 500, 25_000_000)],
)
def test_extreme_label_in_any_split_is_excluded_and_named(model, row, price):
    houses = make_houses(row, price)
    result = core.train(houses, label="price", model=model)
    errors = (result.predictions["predicted"].to_numpy() - houses["price"]).drop(row)
    assert np.sqrt((errors**2).mean()) < 25_000
    assert result.metrics["test"]["rmse"] == pytest.approx(np.sqrt((errors.loc[480:] ** 2).mean()), rel=1e-3)
    assert any(str(price) in note for note in result.notes) and result.predictions["label"][row] == price


def test_label_outliers_keep_scores_every_label():
    result = core.train(make_houses(500, 999_999_999), label="price", model="ridge", label_outliers="keep")
    assert result.metrics["test"]["rmse"] > 1e7


@pytest.mark.parametrize("row_count", [100, 5000])
def test_heavy_tails_and_rare_values_are_no_outliers(row_count):
    rng, affected_count = np.random.default_rng(0), 0
    for _ in range(20):
        for values in (
            rng.lognormal(0, 2, row_count),
            rng.pareto(1, row_count),
            rng.standard_t(2, row_count),
            rng.poisson(0.3, row_count).astype(float),
            rng.lognormal(5, 1, row_count) * (rng.random(row_count) < 0.15),
        ):
            objective = Regression.fit(Target(values), np.arange(row_count * 6 // 10), Settings())
            affected_count += objective.outlier_count > 0
    assert affected_count <= 3
