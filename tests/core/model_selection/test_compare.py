from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import core
from core.config.request import Request
from core.model_selection import ensemble_selection
from core.model_selection.plan_builder import build_plan
from core.model_selection.ranking import (
    BEST,
    TIED,
    VARIATION_SEPARATOR,
    WORSE,
    Candidate,
    format_verdict,
    rank_candidates,
)
from core.model_selection.trials import RunTrials
from core.settings.training import Settings
from core.storage.record import EnsembleSummary, PlanKind
from core.storage.run import list_runs
from core.tasks.splitters import split_rows, split_stratified
from core.training.events import SeedResult


def make_candidate(name, scores, status="finished", test_accuracy=0.5):
    def make_seed_result(index, score):
        metrics = {"validation": {"accuracy": score, "loss": 1}, "test": {"accuracy": test_accuracy, "loss": 1}}
        return SeedResult(index, "finished", metrics, sizes={"validation": 1000})

    return Candidate(
        name,
        Settings(task="classify", model=name, split="60/20/20", split_seed=0, score="accuracy"),
        status,
        [make_seed_result(*item) for item in enumerate(scores)],
    )


def test_ranks_by_validation_score_and_reports_significant_differences():
    leaderboard = rank_candidates(
        [
            make_candidate("mlp", [0.70, 0.71, 0.70], test_accuracy=0.99),
            make_candidate("gcn", [0.80, 0.82, 0.81]),
            make_candidate("sage", [0.82, 0.76, 0.79]),
            make_candidate("sgc", [0.799, 0.819, 0.809]),  # consistently lower, but by only one row in 1,000
        ]
    )
    assert [(entry.name, entry.standing) for entry in leaderboard] == [
        ("gcn", BEST),
        ("sgc", TIED),
        ("sage", TIED),
        ("mlp", WORSE),
    ]
    assert format_verdict(leaderboard).startswith("Best validation accuracy: gcn. No clear difference from: sgc")


def test_a_run_that_completed_only_an_easy_fold_is_not_ranked_higher():
    def make_two_fold_candidate(*arguments):
        candidate = make_candidate(*arguments)
        return replace(candidate, settings=candidate.settings.model_copy(update={"folds": 2}))

    leaderboard = rank_candidates(
        [
            make_two_fold_candidate("sgc", [0.85], "stopped"),
            make_two_fold_candidate("gcn", [0.9, 0.6]),
            make_two_fold_candidate("gat", [], "failed"),
        ]
    )
    assert [(entry.name, entry.seeds) for entry in leaderboard] == [("gcn", 2), ("sgc", 1), ("gat", 0)]
    assert leaderboard[0].metrics["validation"]["accuracy"] == 0.75  # the same value as in the run list


@pytest.mark.parametrize(("blend_score", "expected"), [(0.78, "blend"), (0.77, "gcn")])
def test_the_blend_wins_unless_it_is_two_standard_errors_behind(blend_score, expected):
    ensemble = EnsembleSummary({"gcn": 0.5, "mlp": 0.5}, make_candidate("gcn", [blend_score]).seed_results)
    leaderboard = rank_candidates([make_candidate("gcn", [0.8]), make_candidate("mlp", [0.7])], ensemble)
    assert [entry.name for entry in leaderboard if entry.is_winner] == [expected]  # the standard error is 0.0126


@pytest.mark.parametrize(("validation_count", "class_count", "fold_count"), [(60, 40, 5), (0, 3, 5), (300, 3, 1)])
def test_a_small_given_validation_set_is_replaced_by_folds(validation_count, class_count, fold_count):
    split_assignment = np.repeat(np.int8([0, 1, 2]), [700 - validation_count, validation_count, 300])
    data = core.load(nx.gnm_random_graph(1000, 3000, seed=0), label=[f"c{i % class_count}" for i in range(1000)])
    plan, _ = build_plan(replace(data, splits=split_assignment[None]), Request(), PlanKind.COMPARE)
    assert {(run.settings.folds, run.settings.seeds) for run in plan.runs} == {(fold_count, fold_count)}
    settings = plan.runs[0].settings
    folds = np.stack([split_rows(plan.data, settings, seed) for seed in settings.all_seeds])
    assert ((folds == 2) == (split_assignment == 2)).all()
    assert (folds == 1).any(axis=0).sum() == (700 if fold_count > 1 else validation_count)


def test_on_noise_nothing_beats_the_baseline():
    labels = np.random.default_rng(0).choice(["a", "b"], 150, p=[0.7, 0.3])
    ranking = core.compare(nx.gnm_random_graph(150, 500, seed=0), label=labels, epochs=20, workers=1)
    assert ranking.verdict == "Nothing clearly beats the baseline, majority."
    assert "5 folds" in ranking[0].split


def test_the_best_model_is_refitted_on_all_labels_and_predicts_unlabelled_rows():
    full_data = core.load("block-model", size=300, noise=0.1)
    labels = np.array(full_data.classes, object)[full_data.target.values]
    is_labelled = np.arange(300) % 3 == 0
    ranking = core.compare(
        full_data.adjacency, label=np.where(is_labelled, labels, None), epochs=30, seeds=2, workers=1
    )
    predictions = ranking.predictions
    assert ranking[0].model != "majority"
    assert (predictions["split"] == "train").tolist() == is_labelled.tolist()
    assert (predictions["predicted"] == labels)[~is_labelled].mean() > 0.85
    assert "held-out test accuracy" in ranking.model.note


def test_a_table_gets_no_graph_models_and_links_get_their_own():
    assert {entry.model for entry in core.compare("moons", epochs=5, seeds=1)} - {"blend"} == {
        "majority",
        "logistic",
        "mlp",
        "trees",
    }
    ranking = core.compare("karate", task="links", epochs=5, seeds=1)
    assert {entry.model for entry in ranking} == {
        "popularity",
        "heuristic",
        "rerank",
        "walks",
        "ease",
        "evidence",
        "autoencoder",
    }
    assert list(ranking.predictions) == ["source", "target", "score"]


def test_the_budget_cuts_a_comparison_short():
    ranking = core.compare("karate", budget=0.5, epochs=10**7, patience=0, workers=1)
    assert "stopped" in {entry.status for entry in ranking}


def test_a_split_without_validation_rows_is_refused():
    with pytest.raises(core.InputError, match="validation"):
        core.compare("gaussians", split="80/20", patience=0)


def test_weak_candidates_are_pruned_and_strong_ones_get_seeds_and_variations_deterministically():
    data = core.load("block-model", size=2100, noise=0.55)
    first, second = (core.compare(data, epochs=6, budget=30, workers=workers, record=True) for workers in (1, 2))
    assert [(row.name, row.seeds, row.metrics) for row in first] == [
        (row.name, row.seeds, row.metrics) for row in second
    ]
    seeds = {entry.name: entry.seeds for entry in first}
    assert seeds["logistic (no graph)"] == 1 and seeds[first.best.name] == 3
    assert sum(VARIATION_SEPARATOR in name for name in seeds) == 4
    assert all(result.settings.epochs == 6 for result in first.results.values())
    listed_metrics = {listed_run.run.id: listed_run.state.metrics for listed_run in list_runs()}
    assert all(listed_metrics[entry.run] == entry.metrics for entry in first if entry.run)


def generate_random_runs(run_count, row_count=300):
    """Yield `run_count` runs with independent random predictions."""
    rng = np.random.default_rng(0)
    data = core.load(rng.normal(size=(row_count, 3)), label=rng.choice(["a", "b"], row_count))
    template = core.train(data, model="logistic", split="10/45/45", split_seed=0).trials
    for index in range(run_count):
        probabilities = rng.beta(8, 8, row_count)
        run = RunTrials(f"run {index}", template.settings, data)
        run.add_outcome(
            replace(template.load_outcome(), predictions=np.column_stack([probabilities, 1 - probabilities]))
        )
        yield run


def test_the_ensemble_validation_score_has_no_selection_bias(monkeypatch):
    monkeypatch.setattr(ensemble_selection, "MAX_RUN_COUNT", 200)
    runs = list(generate_random_runs(200))
    ensemble, is_validation = (
        ensemble_selection.build_ensemble(runs, runs[0].data),
        runs[0].load_outcome().split_assignment == 1,
    )
    in_sample_accuracy = (ensemble.predictions.argmax(axis=1) == runs[0].data.target.values)[is_validation].mean()
    assert ensemble.summary.seeds[0].metrics["validation"]["accuracy"] < 0.58 < in_sample_accuracy


def test_model_selection_is_separate_for_each_given_split():
    data = core.load("block-model", size=300, noise=0.5)
    data = replace(
        data, splits=np.stack([split_stratified(data.target.values, (0.5, 0.25, 0.25), seed) for seed in range(3)])
    )
    ranking = core.compare(data, split="each", epochs=5, workers=1)
    assert {entry.seeds for entry in ranking} == {3} and "blend" in ranking.table["name"].tolist()
    for seed in range(3):
        assert (ranking.best.trials.load_outcome(seed).split_assignment == data.splits[seed]).all()
