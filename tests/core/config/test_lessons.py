"""Each lesson's default seed demonstrates its claim, and its mean score agrees with the reference.

These tests use few seeds for speed. `make bench ONLY=accuracy` measures the means in full.
"""

import numpy as np
import pytest

import core
from core.config import presets

# Per lesson: the score range for the default seed, the number of seeds to average, and the range for their mean.
EXPECTED_SCORES = {
    "gaussians-shallow": ((0.95, 1), 0, None),
    "circles-perceptron": ((0, 0.7), 3, (0.3, 0.6)),
    "circles-mlp": ((0.95, 1), 6, (0.78, 1)),
    "blobs-mlp": ((0.95, 1), 0, None),
    "hills-mlp": ((0.9, 1), 3, (0.9, 1)),
    "karate-logistic": ((0.9, 1), 40, (0.91, 0.97)),
    "circles-graph-logistic": ((0.5, 0.89), 25, (0.85, 0.95)),
    "circles-graph-mlp": ((0.95, 1), 0, None),
    "cora-mlp": ((0.52, 0.6), 0, None),
    "cora-gcn-basic": ((0.78, 0.82), 0, None),
    "cora-gcn": ((0.8, 0.83), 10, (0.808, 0.825)),
    "citeseer-gcn": ((0.69, 0.73), 3, (0.695, 0.722)),
    "cora-chebyshev": ((0.795, 0.83), 0, None),
    "payments-accuracy": ((0.975, 0.985), 0, None),
}


def compute_test_score(lesson, **settings):
    result = core.train(preset=lesson, device="cpu", **settings)
    return result.metrics["test"][result.settings.score]


def test_every_lesson_has_a_claim():
    assert [lesson.name for lesson in presets.load_lessons()[0]] == list(EXPECTED_SCORES)


@pytest.mark.parametrize("lesson", EXPECTED_SCORES)
def test_lesson_scores_are_in_the_expected_range(lesson, request):
    (low, high), seed_count, mean_range = EXPECTED_SCORES[lesson]
    if lesson.startswith(("cora", "citeseer")):
        request.getfixturevalue("data_directory")
    assert low <= compute_test_score(lesson) <= high
    if seed_count:
        resample_data = lesson.startswith("circles")
        scores = [
            compute_test_score(lesson, seed=seed, data_seed=seed if resample_data else None)
            for seed in range(seed_count)
        ]
        assert mean_range[0] <= np.mean(scores) <= mean_range[1]


# The follow-up that each lesson suggests: the changed settings, and the expected score range.
FOLLOW_UP_CASES = [
    ("gaussians-shallow", {"seed": 2, "data_seed": 2}, (0, 0.55)),
    ("circles-perceptron", {"epochs": 1000}, (0, 0.7)),
    ("circles-perceptron", {"lr": 1}, (0, 0.7)),
    ("circles-mlp", {"hidden": 2}, (0, 0.9)),
    # Means over seeds: at a large learning rate, one seed's last epoch depends on floating-point rounding.
    ("blobs-mlp", {"lr_changes": "200:0.08", "epochs": 400, "seeds": 4, "workers": 1}, (0.9, 1)),
    ("blobs-mlp", {"lr_changes": "200:1.28", "epochs": 400, "seeds": 4, "workers": 1}, (0, 0.85)),
    ("hills-mlp", {"model": "perceptron"}, (-1, 0.3)),
    ("circles-graph-logistic", {"data_seed": 2}, (1, 1)),
    ("circles-graph-mlp", {"input": "degree"}, (0.97, 1)),
    ("cora-mlp", {"model": "gcn"}, (0.78, 1)),
    ("cora-gcn-basic", {"hidden": [16] * 5}, (0, 0.7)),
    ("cora-sgc", {"hops": 6}, (0.78, 1)),
    ("cora-chebyshev", {"order": 3}, (0.77, 0.83)),
    ("cora-chebyshev", {"order": 0}, (0.5, 0.6)),
]


@pytest.mark.parametrize(
    ("lesson", "changes", "expected_range"),
    FOLLOW_UP_CASES,
    ids=[f"{name}-{next(iter(c))}" for name, c, _ in FOLLOW_UP_CASES],
)
def test_follow_up_scores_are_in_the_expected_range(lesson, changes, expected_range, request):
    if lesson.startswith("cora"):
        request.getfixturevalue("data_directory")
    assert expected_range[0] <= compute_test_score(lesson, **changes) <= expected_range[1]


def test_the_inner_ring_has_more_links():
    data = core.load("circles-graph")
    degrees, is_inner = np.diff(data.adjacency.indptr), data.target.values == data.classes.index("inner")
    assert degrees[is_inner].mean() > 1.5 * degrees[~is_inner].mean()


def test_the_least_certain_karate_nodes_have_neighbors_in_both_classes():
    result = core.train(preset="karate-logistic")
    neighbors = result.data.adjacency[result.predictions["confidence"].nsmallest(5).index]
    assert all((neighbors @ (result.data.target.values == side)).all() for side in (0, 1))


def test_citeseers_least_certain_papers_have_few_neighbours(data_directory):
    result = core.train(preset="citeseer-gcn")
    degrees = np.diff(result.data.adjacency.indptr)
    assert degrees[result.predictions["confidence"].nsmallest(200).index].mean() < 0.7 * degrees.mean()


def test_the_accurate_model_misses_the_mules_and_the_suggested_one_finds_them():
    assert (core.train(preset="payments-accuracy").predictions["predicted"] == "mule").sum() < 20
    scores = core.train("payments", model="sage", score="average_precision").metrics["test"]
    assert scores["precision_at_10"] > 0.5 and scores["accuracy"] == pytest.approx(0.98, abs=0.01)


def test_a_linear_model_underfits_the_blobs():
    assert compute_test_score("blobs-mlp", model="logistic") < 0.85


@pytest.mark.parametrize(
    ("preset", "min_score"), [("cora-links", 0.95), ("citeseer-links", 0.965), ("cora-sgc", 0.795)]
)
def test_quick_presets_keep_their_scores(preset, min_score, data_directory):
    result = core.train(preset=preset)
    assert result.metrics["test"][result.settings.score] > min_score
