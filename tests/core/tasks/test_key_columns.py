"""Columns that are no features, such as patient ids, still group and order the rows."""

import numpy as np
import pytest

import core
from tests.core.tasks.test_default_split import resolve_split
from tests.support import dependent_data as scenarios


@pytest.mark.parametrize("column", ["patient_id", "household_no", "subject", "PatientID", "batch_id"])
@pytest.mark.parametrize("is_numeric", [False, True])
def test_a_column_of_repeated_ids_groups_the_rows(column, is_numeric):
    rows = scenarios.make_groups(300, 0, noise=1, column=column).rows
    rows[column] = rows[column].str[1:].astype(int) if is_numeric else rows[column]
    assert resolve_split(rows) == ("group 60/20/20", None, column)


def test_an_id_that_says_nothing_about_the_label_is_no_group():
    rows = scenarios.make_independent(600, 0).rows.assign(batch_id=np.arange(600) % 50)
    assert resolve_split(rows) == ("60/20/20", None, None)


def test_a_stored_run_keeps_its_groups():
    rows = scenarios.make_groups(200, 0, noise=1).rows
    result = core.train(rows, label="label", model="mlp", epochs=2, patience=0, record=True)
    resumed = core.resume(result.run, epochs=4)
    assert resumed.predictions["split"].groupby(rows["patient_id"]).nunique().max() == 1
    assert "same 'patient_id' stay in one split" in " ".join(resumed.notes)


def test_an_ignored_date_can_order_the_rows():
    rows = scenarios.make_rotation(200, 0).rows
    assert resolve_split(rows, {"ignore": "date"}, split_time="date") == ("time 75/10/15", "date", None)


def test_dated_groups_are_split_by_what_new_rows_will_share():
    rows = scenarios.make_groups(600, 0, noise=1).rows
    rng, patients = np.random.default_rng(0), rows["patient_id"].str[1:].astype(int)
    recurring = rows.assign(date=scenarios.to_dates(rng.random(600)))
    successive = rows.assign(date=scenarios.to_dates(patients / 120 + 0.02 * rng.random(600)))
    assert resolve_split(successive) == ("time 75/10/15", "date", "patient_id")
    assert resolve_split(recurring) == ("group 60/20/20", None, "patient_id")
    assert resolve_split(recurring.assign(label=rng.permutation(rows["label"]))) == ("time 75/10/15", "date", None)


def test_the_comparison_without_the_graph_keeps_a_split_by_first_edge():
    edges, source = scenarios.make_trust_network(150, 0).get_source(True)
    result = core.train(edges, nodes=source["nodes"].drop(columns="joined"), label="label", model="sage", epochs=3)
    assert (result.settings.split, result.settings.split_time) == ("time 75/10/15", None) and len(result.explain())
