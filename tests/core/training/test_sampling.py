"""Sampled mini-batches and layer-wise inference, checked against the same model on the full graph."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse

import core
from core import memory
from core.config.request import Request
from core.config.resolution import resolve_settings
from core.data.edges import Edges
from core.data.metadata import UNUSED, VALIDATION
from core.data.target import Target
from core.inspection.activations import capture_activations
from core.model_selection import candidates
from core.storage import migration
from core.storage.frames import FrameStore
from core.storage.run import CHECKPOINT_FILENAME
from core.training import resource_estimates
from core.training.loop import Trial
from core.training.sampling import batch_selection, evaluation_rows, layerwise
from core.training.sampling.neighborhood import sample_neighbors
from tests.support.runs import (  # noqa: F401
    assert_results_equal,
    forked_workers,
    start_run,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
)

GRAPH = core.load("block-model", size=400, noise=0.2)
ENDPOINTS = np.random.default_rng(0).integers(390, size=(2, 1500))  # the last nodes have no edges
WEIGHTED_GRAPH = replace(
    GRAPH, edges=Edges(*ENDPOINTS, weights=np.random.default_rng(1).uniform(0.5, 3, 1500), directed=True)
)
NETWORKS = {
    "gcn": {"model": "gcn"},
    "one layer": {"model": "gcn", "hidden": []},
    "sage": {"model": "sage", "hidden": [8, 8]},
    "gat": {"model": "gat", "heads": 3},
    "directed": {"model": "directed", "hidden": [8, 8, 4]},
    "directed in": {"model": "directed", "hidden": [8, 8], "direction": "in", "skip": True},
    "residual": {"model": "gcn", "hidden": [8] * 5, "skip": True, "norm": "layer"},
    "sparse input": {"model": "sage", "input": "identity", "skip": True},
    "regression": {"model": "sage", "task": "regress"},
}
parametrize_networks = pytest.mark.parametrize("values", NETWORKS.values(), ids=NETWORKS)


def adapt_data_to_task(values, data=GRAPH):
    return replace(data, target=Target(data.target.values * 2.0)) if values.get("task") == "regress" else data


def make_trial(data, **values):
    return Trial(data, resolve_settings(values, data.summary), seed=0)


def test_neighbor_sampling_is_without_replacement_and_unbiased():
    matrix = sparse.random_array((30, 60), density=0.2, format="csr", dtype=np.float32, rng=0)
    rows, rng = np.tile(np.arange(30), 4000), np.random.default_rng(0)
    sampled = sample_neighbors(matrix, rows, 10, rng)
    assert {*np.sign(np.diff(matrix.indptr) - 10)} == {-1, 0, 1}
    assert ((sampled.toarray() > 0).sum(1) == np.minimum(np.diff(matrix.indptr), 10)[rows]).all()
    np.testing.assert_allclose(sampled.toarray().reshape(4000, 30, 60).mean(0), matrix.toarray(), rtol=0.08)


@parametrize_networks
def test_a_batch_of_all_rows_and_neighbors_equals_full_batch_training(values, monkeypatch):
    monkeypatch.setattr(layerwise, "CHUNK_SIZE", 20_000)
    data = adapt_data_to_task(values, WEIGHTED_GRAPH)
    values = values | {"dropout": 0, "epochs": 4, "split": "5/5/90", "optimizer": "sgd", "lr": 0.1}
    full_batch, sampled = (
        core.train(data, **values, **extra_settings) for extra_settings in ({}, {"batch_size": 400, "neighbours": 400})
    )
    for name, weights in full_batch.weights.items():
        np.testing.assert_allclose(sampled.weights[name], weights, atol=1e-5)
    for table in ("predictions", "embeddings"):
        actual, expected = (getattr(result, table).select_dtypes("floating") for result in (sampled, full_batch))
        np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize(
    "values",
    [
        *(NETWORKS[name] for name in ("gcn", "sage", "gat", "regression")),
        {"model": "directed", "hidden": [32, 32]},
        {"model": "gcn", "hidden": [16] * 4, "skip": True, "norm": "batch", "dropout": 0.2},
        {"model": "sage", "shown_labels": 0.5, "input": "degree", "dropout": 0},
    ],
    ids=lambda values: "-".join(map(str, values.values())),
)
def test_sampled_training_scores_close_to_full_batch_training(values):
    data = adapt_data_to_task(values, core.load("block-model", size=1500, noise=0.2))
    full_batch, sampled = core.train(data, **values, epochs=60), core.train(data, **values, epochs=15, batch_size=128)
    score = full_batch.settings.score
    assert sampled.metrics["test"][score] > max(
        full_batch.metrics["test"][score] - 0.05, sampled.baseline["test"][score] + 0.3
    )


def test_few_rows_need_only_their_neighbourhoods_and_half_precision_changes_little(monkeypatch):
    sampled = make_trial(WEIGHTED_GRAPH, model="directed", hidden=[16, 16], batch_size=8).estimator
    rows = np.array([395, 7, 3])
    with torch.no_grad():
        expected = sampled.trained_model(sampled.x, sampled.graph)[rows]
    torch.testing.assert_close(sampled.predict_rows(rows, sampled.x, sampled.graph), expected)
    monkeypatch.setattr(layerwise, "MAX_FLOAT32_SIZE", 0)
    rounded = sampled.predict_rows(rows, sampled.x, sampled.graph)
    assert 0 < (rounded - expected).abs().max() < 0.01


def test_resuming_is_exact_and_frames_change_nothing():
    values = {"model": "sage", "batch_size": 50, "shown_labels": 0.5, "norm": "batch", "lr_changes": ["3:0.1"]}
    values |= {"averaging": 0.5, "size": 400, "classes": 2}
    initial = core.train("block-model", **values, epochs=2, record=True)
    resumed = core.resume(initial.run_directory.id, epochs=5)
    assert_results_equal(resumed, core.train("block-model", **values, epochs=5))
    frames = FrameStore(resumed.run_directory.get_seed_directory())
    last_frame = frames.read_frame(5)
    assert frames.read_scene().shape == [18, 32, 1]
    assert last_frame.responses[0].shape == (32, 400)
    assert last_frame.confusion[VALIDATION].trace() / 80 == pytest.approx(last_frame.metrics["validation"]["accuracy"])


@pytest.mark.usefixtures("forked_workers")
def test_a_sampled_run_is_paused_stepped_and_given_a_new_rate():
    values = {"size": 400, "model": "gcn", "batch_size": 50, "epochs": 30}
    run = start_run("block-model", paced=True, **values)
    wait_for_epoch(run, 2)
    run.update_control(paused=True)
    wait_until((run.get_seed_directory() / CHECKPOINT_FILENAME).exists)
    run.update_control(lr=0.1, steps=1)
    wait_until(lambda: run.reload_record().settings.lr_changes)
    run.update_control(paused=False, paced=False)
    assert wait_until_ended(run).status == "finished"
    assert_results_equal(core.open_run(run.id), core.train("block-model", lr_changes=run.settings.lr_changes, **values))


def test_epochs_are_scored_on_a_sample_and_the_result_on_all_rows(monkeypatch):
    monkeypatch.setattr(evaluation_rows, "MAX_ROW_COUNTS", {"train": 10, "validation": 30, "test": 10})
    run = make_trial(GRAPH, model="gcn", batch_size=50, epochs=2)
    *_, last_epoch = run.train_epochs()
    is_correct = capture_activations(run.estimator)[0].argmax(1).numpy() == GRAPH.target.values
    assert (run.evaluation_assignment != UNUSED).sum() == 50
    assert last_epoch.metrics["validation"]["accuracy"] == pytest.approx(
        is_correct[run.evaluation_assignment == VALIDATION].mean()
    )
    outcome = run.build_outcome("finished")
    is_correct = outcome.predictions.argmax(1) == GRAPH.target.values
    assert outcome.summary.sizes["validation"] == 80
    assert outcome.summary.metrics["validation"]["accuracy"] == pytest.approx(
        is_correct[outcome.split_assignment == VALIDATION].mean()
    )


def test_a_graph_above_the_memory_limit_is_sampled_unless_batch_size_is_zero(monkeypatch):
    data, values = core.load("block-model", size=20_000), {"model": "sage", "hidden": [128], "split": "2/2/96"}
    assert not core.train(data, **values, epochs=1).settings.batch_size
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 35 * 10**6)
    result = core.train(data, **values, epochs=20)
    assert result.settings.batch_size and result.metrics["test"]["accuracy"] > 0.8
    assert "sampled neighbourhoods" in result.notes[0] and "GB that this process may use" in result.notes[0]
    with pytest.raises(core.InputError, match="Make hidden smaller, set a batch_size"):
        core.train(data, **values, batch_size=0)


def test_a_graph_that_would_take_long_is_sampled_unless_its_epochs_are_given(monkeypatch):
    data = core.load("block-model", size=200_000)
    summary, settings = replace(data.summary, training=120_000), resolve_settings({"model": "gcn"}, data.summary)
    estimate = partial(resource_estimates.estimate_resources, data)
    assert batch_selection.adapt_to_resources(settings, estimate, summary, ()) == (settings, "")
    monkeypatch.setattr(batch_selection, "MAX_FULL_BATCH_SECONDS", 1)
    sampled, reason = batch_selection.adapt_to_resources(settings, estimate, summary, ())
    assert (sampled.batch_size, sampled.epochs) == (512, 3) and "times as long" in reason
    assert batch_selection.adapt_to_resources(settings, estimate, summary, ["epochs"]) == (settings, "")


def test_compare_samples_when_full_batch_training_would_exceed_the_budget(monkeypatch):
    data = core.load("block-model", size=200_000)
    summary = replace(data.summary, training=120_000)
    runs = candidates.build_candidates(Request(), summary, data, budget_seconds=5)
    assert runs["sage"].batch_size and resource_estimates.estimate_resources(data, runs["sage"]).seconds < 3
    assert not candidates.build_candidates(Request(), summary, data, budget_seconds=90)["sage"].batch_size


@pytest.mark.parametrize("values", [{"model": "appnp"}, {"model": "gcn", "consistency": 1}, {"model": "mlp"}])
def test_neighbours_is_refused_where_nothing_is_sampled(values):
    with pytest.raises(core.InputError, match="neighbours does not apply here: it is for gcn, sage, gat and directed"):
        core.train(GRAPH, batch_size=50, neighbours=5, **values)


def test_mini_batches_of_format_1_use_the_full_graph():
    settings = {"task": "classify", "model": "gcn", "batch_size": 8}
    stored = migration.migrate_record({"format": 1, "settings": settings, "data": {"outline": {"classes": 3}}})
    assert stored["settings"]["neighbours"] == [0]
