"""The review list, checked against sorting and filtering the saved predictions with pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import core
from core.data.target import Target
from core.inference.prediction_review import build_review_list, predict_out_of_fold
from core.inspection.review_query import ReviewQuery, SortOrder


@pytest.fixture(scope="module")
def payments():
    result = core.train("payments", size=2000, model="trees", epochs=40)
    return result.predictions, build_review_list(result.fitted_model, result.data), result.data


def test_the_likeliest_unlabelled_mules(payments):
    predictions, review_list, data = payments
    table = review_list.to_dataframe(review_list.select_rows(ReviewQuery(SortOrder.CLASS, 1, "unlabelled")))
    expected = predictions[predictions["label"].isna()].sort_values("mule", ascending=False, kind="stable")
    assert len(table) == 1200 and table["id"][:50].tolist() == expected["id"][:50].tolist()
    assert table["predicted"][:50].tolist() == expected["predicted"][:50].tolist()
    assert table["age"].tolist() == data.table["age"][table["id"].astype(int)].tolist()


def test_mistakes_follow_the_threshold_and_a_search_puts_the_id_first(payments):
    predictions, review_list, _ = payments
    assert ((predictions["predicted"] == "mule") != (predictions["mule"] > 0.5)).any()
    misclassified = predictions.query("split == 'test' and label != predicted")
    assert sorted(review_list.select_rows(ReviewQuery(subset="test", errors_only=True))) == misclassified.index.tolist()
    matches = review_list.select_rows(ReviewQuery(search_text=" 12"))
    assert matches[0] == 12 and sorted(matches) == predictions.index[predictions["id"].str.contains("12")].tolist()


def test_regression_rows_sort_by_value_and_by_error():
    result = core.train("hills", epochs=30)
    review_list, predictions = build_review_list(result.fitted_model, result.data), result.predictions
    assert review_list.select_rows(ReviewQuery())[0] == predictions["predicted"].idxmax()
    assert (
        review_list.select_rows(ReviewQuery(SortOrder.ERROR))[0]
        == (predictions["label"] - predictions["predicted"]).abs().idxmax()
    )
    names = ["label", "predicted", "low", "high"]
    pd.testing.assert_frame_equal(review_list.to_dataframe(np.arange(500))[names], predictions[names])


def test_mislabelled_rows_are_found_even_if_the_model_memorized_them():
    data, flipped = core.load("moons", size=400), np.arange(0, 400, 40)
    labels = data.target.values.copy()
    labels[flipped] ^= 1
    data = replace(data, target=Target(labels, data.classes))
    model = core.train(data, model="trees", split="100", epochs=200, lr=0.3, leaf_rows=1).fitted_model
    assert build_review_list(model, data).is_mistake[flipped].mean() < 0.5
    rows = build_review_list(model, data, predict_out_of_fold(model)).select_rows(ReviewQuery(SortOrder.MISLABELLED))
    assert len(set(rows[:20]) & set(flipped)) >= 9
