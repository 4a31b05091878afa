"""`predict` on data whose columns have moved since training."""

import numpy as np
import pandas as pd
import pytest

import core
from core.inference.column_shift import compare_categories, compare_numbers
from tests.support.deployment import make_parcels

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
NEW_PARCELS = make_parcels(1)
DISTRIBUTIONS = {
    "normal": lambda rng, count: rng.normal(70, 12, count),
    "centred": lambda rng, count: rng.normal(0, 1, count),
    "uniform": lambda rng, count: rng.uniform(0, 100, count),
    "heavy tail": lambda rng, count: rng.lognormal(3, 1.5, count),
    "mostly zero": lambda rng, count: rng.lognormal(3, 1, count) * (rng.random(count) < 0.3),
    "counts": lambda rng, count: rng.poisson(2, count).astype(float),
}


@pytest.fixture(scope="module", params=["logistic", "trees"])
def result(request):
    return core.train(make_parcels(0), label="tariff", model=request.param)


def compute_accuracy(predictions):
    return (predictions["predicted"] == NEW_PARCELS["tariff"]).mean()


@pytest.mark.parametrize("factor", [1000, 0.001, 10, -1])
def test_another_unit_in_an_important_column_is_refused(result, factor):
    scaled = NEW_PARCELS.assign(mass=factor * NEW_PARCELS["mass"], length=1000 * NEW_PARCELS["length"])
    with pytest.raises(core.InputError, match=r"relies on 'mass' \(.*--allow-drift") as caught:
        result.predict(scaled)
    assert "length" not in str(caught.value)
    with pytest.warns(UserWarning, match="may be wrong: 'mass'"):
        assert compute_accuracy(result.predict(scaled, allow_drift=True)) < 0.5


def test_another_unit_in_an_unimportant_column_does_no_harm(result):
    assert compute_accuracy(result.predict(NEW_PARCELS)) > 0.85
    with pytest.warns(UserWarning, match="little importance.*'length'"):
        assert compute_accuracy(result.predict(NEW_PARCELS.assign(length=1000 * NEW_PARCELS["length"]))) > 0.85


def test_one_new_row_is_checked_alone_or_among_the_training_rows(result):
    new_row = NEW_PARCELS[:1].assign(mass=5000.0)
    for rows in (new_row, pd.concat([make_parcels(0), new_row], ignore_index=True)):
        with pytest.raises(core.InputError, match="'mass'"):
            result.predict(rows)


@pytest.mark.parametrize(
    "mass", [NEW_PARCELS["mass"] + 3, NEW_PARCELS["mass"].mask(NEW_PARCELS.index == 0, 5000), NEW_PARCELS["mass"][:99]]
)
def test_a_mild_shift_an_outlier_and_missing_values_are_listed(result, mass):
    with pytest.warns(UserWarning, match="Shifted since training: 'mass'"):
        assert len(result.predict(NEW_PARCELS.assign(mass=mass))) == len(NEW_PARCELS)


def test_columns_that_grow_with_time_are_not_drift():
    def add_time_columns(parcels, first_day):
        days = first_day + 5 * np.random.default_rng(0).permutation(len(parcels))
        dates = pd.Timestamp("2010-01-01") + pd.to_timedelta(days, unit="D")
        return parcels.assign(sent=dates, vintage=dates.year * 1.0, seen=days * 86400 + 1.3e9, odometer=days * 7.3)

    data = core.load(add_time_columns(make_parcels(0), 0), label="tariff", keep="vintage,seen,odometer")
    result = core.train(data, model="trees", epochs=30, split="60/20/20")
    assert compute_accuracy(result.predict(add_time_columns(NEW_PARCELS, 4000))) > 0.8


def test_new_groups_of_a_group_split_are_not_drift():
    def add_depots(parcels, prefix):
        return parcels.assign(depot=[f"{prefix}{index % 12}" for index in parcels.index])

    result = core.train(add_depots(make_parcels(0), "a"), label="tariff", model="logistic", split_group="depot")
    assert compute_accuracy(result.predict(add_depots(NEW_PARCELS, "b"))) > 0.85


def test_a_feature_matrix_and_edge_columns_are_checked():
    rng = np.random.default_rng(0)
    features = rng.normal(5, 1, (200, 3))
    result = core.train(features, label=(features[:, 1] > 5).astype(int), model="logistic")
    with pytest.raises(core.InputError, match="relies on 'x1'"):
        result.predict(features * [1, 100, 1])

    payers = np.repeat(np.arange(200), 4)
    amounts = (rng.uniform(10, 30, 800) + 15 * (payers % 2)).round(2)
    edges = pd.DataFrame({"source": payers, "target": rng.integers(200, size=800), "amount": amounts})
    nodes = pd.DataFrame({"id": np.arange(200), "kind": np.arange(200) % 2})
    result = core.train(edges, nodes=nodes, label="kind", directed=True, edge_features=True, model="trees", epochs=20)
    with pytest.raises(core.InputError, match="relies on 'amount'"):
        result.predict(edges.assign(amount=100 * amounts), nodes=nodes)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_of_one_distribution_are_not_severe_and_another_unit_is(name):
    rng, sample_values = np.random.default_rng(0), DISTRIBUTIONS[name]
    for count in (10, 30, 100, 1000) * 5:
        training_column, column = pd.Series(sample_values(rng, 500)), pd.Series(sample_values(rng, count))
        shift = compare_numbers("value", training_column, column, [])
        assert not (shift and shift.is_severe)
        for factor in (1000, 0.001) if count >= 100 else ():
            assert compare_numbers("value", training_column, factor * column, []).is_severe


@pytest.mark.parametrize("name", ["mass", "delivery_time"])
@pytest.mark.parametrize("factor", [2.2, 60, 1000])
def test_a_sorted_or_time_named_column_in_another_unit_is_severe(name, factor):
    values = pd.Series(np.linspace(50, 100, 200))
    assert compare_numbers(name, values, factor * values, []).is_severe


def test_recoded_categories_are_severe_and_new_periods_are_not():
    def compare(training_values, values):
        return compare_categories("code", pd.Series(training_values * 50), pd.Series(values * 10))

    assert compare(["male", "female"], ["M", "F"]).is_severe
    assert not compare(["male", "female"], ["male", "female", "other"]).is_severe
    assert compare(["male", "female"], ["Male"]) is None
    assert compare(["2024Q1", "2024Q2"], ["2024Q3"]) is None
