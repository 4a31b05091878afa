"""The default split follows the evidence in the data, and its score holds on new data."""

import numpy as np
import pandas as pd
import pytest

import core
from core.config.label_statistics import prepare_and_summarize
from core.config.request import Request
from core.config.resolution import resolve_settings, serialize_settings
from core.data.metadata import TEST
from core.tasks.links.holdout import EdgeHoldout
from tests.benchmarks.generalization import measure_scores
from tests.support import dependent_data as scenarios


def resolve_split(data, source=None, **settings):
    """Return the resolved `split`, `split_time` and `split_group`, after checking that they are a fixed point."""
    request = Request.from_values({"model": "logistic"} | settings)
    summary = prepare_and_summarize(core.load(data, label="label", **(source or {})), request)[1]
    resolved = request.resolve_settings(summary)
    assert resolve_settings(serialize_settings(resolved), summary) == resolved
    return resolved.split, resolved.split_time, resolved.split_group


@pytest.mark.parametrize(
    ("make_scenario", "with_new_rows", "expected"),
    [
        (scenarios.make_independent, True, ("60/20/20", None)),
        (scenarios.make_rotation, False, ("time 75/10/15", "date")),
        (scenarios.make_rotation, True, ("time 75/10/15", "date")),
        (scenarios.make_spread_drift, True, ("random 60/20/20", None)),
        (scenarios.make_duplicates, True, ("group 60/20/20", None)),
        (scenarios.make_near_duplicates, False, ("group 60/20/20", None)),
        (scenarios.make_trust_network, True, ("time 75/10/15", "joined")),
        (scenarios.make_mostly_hubs, True, ("matched 60/20/20", None)),
        (scenarios.make_hubs, True, ("matched 80/20/0", None)),
    ],
)
def test_the_default_split_follows_the_evidence(make_scenario, with_new_rows, expected):
    assert resolve_split(*make_scenario(500, 0).get_source(with_new_rows))[:2] == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"split": "60/20/20"}, ("60/20/20", None, None)),
        ({"split": "random"}, ("random 60/20/20", None, None)),
        ({"split": "time 80/20"}, ("time 80/20", "date", None)),
        ({"split_time": "measure_0"}, ("time 75/10/15", "measure_0", None)),
        ({"split": "80/20", "split_group": "campaign"}, ("group 80/20", None, "campaign")),
    ],
)
def test_given_settings_override_the_evidence(given, expected):
    assert resolve_split(scenarios.make_drift(500, 0).rows, **given) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"split_time": "dat"}, "date"),
        ({"split_time": "campaign"}, "dates or numbers"),
        ({"split": "random", "split_group": "campaign"}, "split_group does not apply"),
        ({"split": "group"}, "Name the column with split_group"),
    ],
)
def test_unusable_split_settings_are_rejected(given, message):
    rows = scenarios.make_rotation(200, 0).rows
    with pytest.raises(core.InputError, match=message):
        resolve_split(rows.assign(campaign=np.resize(["a", "b"], len(rows))), **given)


@pytest.mark.parametrize("cell", ["", "2021-13-45", "soon", "2999-01-01"])
def test_one_malformed_time_keeps_the_time_split(tmp_path, cell):
    rows = scenarios.make_rotation(200, 0).rows
    rows = rows.assign(date=rows["date"].dt.strftime("%Y-%m-%d"))
    rows.loc[7, "date"] = cell
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert resolve_split(tmp_path / "rows.csv")[:2] == ("time 75/10/15", "date")


def test_chance_duplicates_and_attribute_dates_leave_the_split_stratified():
    rng, rows = np.random.default_rng(0), scenarios.make_rotation(600, 0).rows
    discrete_rows = pd.DataFrame(rng.integers(4, size=(600, 4)), columns=list("pqrs")).assign(label=rows["label"][:600])
    placeholder_dates = rows["date"].where(rows["label"] == "yes", pd.Timestamp("2099-12-31"))
    for table in (discrete_rows, rows.rename(columns={"date": "birth_date"}), rows.assign(date=placeholder_dates)):
        assert resolve_split(table)[0] == "60/20/20"


@pytest.mark.parametrize("make_scenario", [scenarios.make_duplicates, scenarios.make_drift])
def test_the_reported_score_holds_where_a_random_split_inflates_it(make_scenario):
    scenario, settings = make_scenario(2500, 0), {"model": "trees", "epochs": 60, "lr": 0.2}
    _, reported, true = measure_scores(scenario, False, **settings)
    _, random_reported, random_true = measure_scores(scenario, False, split="60/20/20", **settings)
    assert abs(reported - true) < 0.1 < random_reported - random_true


def test_copies_share_a_split_and_the_report_says_so():
    rows = scenarios.make_duplicates(300, 0).rows
    result = core.train(rows, label="label", model="logistic", folds=3)
    assert result.predictions["split"].groupby(rows["measure_0"]).nunique().max() == 1
    assert "by group, 60/20/20, 3 folds" in repr(result) and "240 rows duplicate others" in " ".join(result.notes)


def test_confidence_is_withheld_if_no_labelled_row_resembles_the_unlabelled():
    edges, source = scenarios.make_hubs(200, 0).get_source(True)
    result = core.train(edges, label="label", model="logistic", **source)
    table = result.predictions
    assert "test" not in result.metrics and "confidence is withheld" in " ".join(result.notes)
    assert table["confidence"].isna().equals(table["label"].isna()) and table["predicted"].notna().all()


@pytest.mark.parametrize(
    ("make_scenario", "expected_split"),
    [(scenarios.make_rotation, "time 75/10/15"), (scenarios.make_duplicates, "group 60/20/20")],
)
def test_the_runs_of_a_sweep_share_the_default_split(make_scenario, expected_split):
    ranking = core.sweep(make_scenario(200, 0).rows, {"penalty": [1, 10]}, label="label", model="logistic", folds=2)
    assert ranking.predictions["predicted"].notna().all()
    assert {result.settings.split for result in ranking.results.values()} == {expected_split}


def test_a_group_split_of_links_holds_out_all_edges_of_some_users():
    rng = np.random.default_rng(0)
    pairs = [(f"u{user}", f"i{item}") for user in range(60) for item in rng.choice(40, 6, replace=False)]
    result = core.train(pd.DataFrame(pairs, columns=["user", "item"]), task="links", model="popularity", split="group")
    holdout = EdgeHoldout.from_dataset(result.data, result.settings, 0)
    test_nodes = result.data.ids[holdout.split.held_out_edges[TEST].ravel()]
    test_users = set(test_nodes[test_nodes.str.startswith("u")])
    assert len(test_users) == 6 and test_users.isdisjoint(result.data.ids[holdout.training_graph.edges.sources])
    assert "edges by group, 85/5/10" in repr(result)
