import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import core
from core.config.request import Request
from core.config.resolution import resolve_settings
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.errors import InputError
from core.model_selection.plan_builder import build_plan
from core.storage.record import PlanKind
from core.tasks.splitters import (
    GroupSplitter,
    KFoldSplitter,
    MatchedSplitter,
    TimeSplitter,
    split_rows,
    split_stratified,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(0, 99))
def test_every_class_trains_and_is_split_in_proportion(class_sizes, seed):
    labels = np.repeat(np.arange(-1, len(class_sizes)), [3, *class_sizes])
    split_assignment = split_stratified(labels, (0.6, 0.2, 0.2), seed)
    assert ((split_assignment == UNUSED) == (labels == -1)).all()
    assert set(labels[split_assignment == TRAIN]) == set(range(len(class_sizes)))
    for label, size in enumerate(class_sizes):
        assert np.sum(split_assignment[labels == label] == TEST) == pytest.approx(0.2 * size, abs=2)


def test_folds_share_the_test_rows_and_validate_every_other_row_once():
    data = core.load("karate")
    resolved = resolve_settings({"folds": 3, "seeds": 3}, data.summary)
    splits = np.array([split_rows(data, resolved, seed) for seed in range(3)])
    is_test = splits[0] == TEST
    assert ((splits == TEST) == is_test).all()
    assert ((splits == VALIDATION).sum(0) == ~is_test).all()


def test_a_singleton_class_is_assigned_to_training():
    result = core.train(np.arange(22.0).reshape(11, 2), label=["a"] * 5 + ["b"] * 5 + ["c"], epochs=2)
    assert result.predictions["split"].iloc[-1] == "train"


def test_every_fold_is_trained_unless_seeds_is_smaller_and_then_the_report_says_so():
    result = core.train("moons", model="logistic", folds=5)
    assert len(result.per_seed) == 5 and ", 5 folds" in repr(result)
    assert "2 of 5 folds" in repr(core.train("moons", model="logistic", folds=5, seeds=2))


@pytest.mark.parametrize("kind", [PlanKind.SWEEP, PlanKind.COMPARE])
def test_a_batch_plans_every_fold(kind):
    plan, _ = build_plan(
        core.load("moons"),
        Request.from_values({"folds": 7}),
        kind,
        vary={"lr": [0.1, 0.2]} if kind == PlanKind.SWEEP else None,
    )
    assert (plan.user_settings["seeds"] if plan.user_settings else plan.runs[0].settings.seeds) % 7 == 0


FRACTIONS = (0.6, 0.2, 0.2)
SAMPLE_KEYS = st.lists(st.integers(0, 30), min_size=20, max_size=200).filter(lambda keys: len(set(keys[2:])) > 7)


def list_assignments(splitter, strata):
    """Return the assignment of `splitter`, followed by those of its three folds."""
    return [
        splitter.assign_splits(strata),
        *(KFoldSplitter(splitter, 3, fold, 0).assign_splits(strata) for fold in range(3)),
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SAMPLE_KEYS)
def test_time_splits_and_their_folds_are_in_strict_order(times):
    times, strata = np.array(times, float), np.zeros(len(times), int)
    times[0], strata[1] = np.nan, -1
    assignments = list_assignments(TimeSplitter(times, FRACTIONS), strata)
    for assignment in assignments:
        train, validation, test = (times[assignment == index] for index in (TRAIN, VALIDATION, TEST))
        assert train.max() < validation.min() and validation.max() < test.min()
        assert (assignment[:2] == UNUSED).all() and ((assignment == TEST) == (assignments[0] == TEST)).all()
    assert (assignments[0][2:] != UNUSED).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(SAMPLE_KEYS.filter(lambda keys: np.bincount(keys).max() < 0.2 * len(keys)), st.integers(0, 99))
def test_groups_stay_in_one_split_and_one_fold(groups, seed):
    groups, strata = np.array(groups), np.arange(len(groups)) % 2
    assignments = list_assignments(GroupSplitter(groups, FRACTIONS, seed), strata)
    for assignment in assignments:
        assert set(assignment) == {TRAIN, VALIDATION, TEST}
        assert len(set(zip(groups, assignment, strict=True))) == len(set(groups))
    assert (assignments[0] == TEST).sum() == pytest.approx(0.2 * len(groups), abs=int(np.bincount(groups).max()))
    assert (sum(assignment == VALIDATION for assignment in assignments[1:]) == (assignments[0] != TEST)).all()


def test_a_time_split_drops_the_later_rows_of_a_group():
    times, strata, groups = np.arange(10.0), np.zeros(10, int), np.array([0, 1, 2, 3, 4, 5, 0, 6, 6, 7])
    assert TimeSplitter(times, FRACTIONS, groups).assign_splits(strata).tolist() == [0] * 6 + [-1, 1, -1, 2]
    with pytest.raises(InputError, match="also occurs earlier"):
        TimeSplitter(times, FRACTIONS, groups % 2).assign_splits(strata)


def test_matched_test_rows_follow_the_density_ratios():
    ratios = np.repeat([0.1, 1.0, 3.0], 1000)
    assignment = MatchedSplitter(np.arange(3000), FRACTIONS, 0, ratios).assign_splits(np.zeros(3000, int))
    assert (assignment == TEST).reshape(3, -1).sum(axis=1) == pytest.approx(600 * ratios[::1000] / 4.1, abs=25)
