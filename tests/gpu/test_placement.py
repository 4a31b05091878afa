"""Everything that supports a GPU runs on it and matches the CPU results."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

import core
from core.data.edges import Edges
from core.data.target import Target
from core.graph.sparse import SparseMatrix
from core.models.registry import MODELS, find_model
from core.settings.traits import Trait
from core.storage.frames import FrameStore
from tests.support.multilabel import load_multilabel_graph

GRAPH = core.load("block-model", size=120, noise=0.1)
GRAPH = replace(GRAPH, edges=Edges(GRAPH.edges.sources, GRAPH.edges.targets, directed=True))
REGRESSION_GRAPH = replace(GRAPH, target=Target(GRAPH.target.values * 2.0))
MULTILABEL_GRAPH = load_multilabel_graph(node_count=120)
MULTILABEL_GRAPH = replace(
    MULTILABEL_GRAPH, edges=Edges(MULTILABEL_GRAPH.edges.sources, MULTILABEL_GRAPH.edges.targets, directed=True)
)
CUDA = torch.device("cuda:0")


def get_deterministic_settings(entry):
    """Return settings that disable dropout, because a GPU generates different random numbers."""
    values = {"epochs": 3} | ({"dropout": 0} if entry.has_trait(Trait.LAYERS) else {})
    return values | ({"node_dropout": 0} if entry.has_trait(Trait.NODE_DROPOUT) else {})


def get_losses(result):
    return [result.metrics[split]["loss"] for split in result.metrics]


@pytest.mark.parametrize(
    ("entry", "task"),
    [pytest.param(entry, task, id=f"{entry.name}-{task}") for entry in MODELS for task in entry.tasks],
)
def test_every_model_on_every_task(entry, task):
    data = {"regress": REGRESSION_GRAPH, "multilabel": MULTILABEL_GRAPH}.get(task, GRAPH)
    values = {"model": entry.name, "task": task, **get_deterministic_settings(entry)}
    on_gpu, on_cpu = (core.train(data, device=device, record=device == "cuda", **values) for device in ("cuda", "cpu"))
    assert FrameStore(on_gpu.run_directory.get_seed_directory()).list_epochs()[-1] == on_gpu.per_seed[0].epochs
    np.testing.assert_allclose(
        get_losses(on_gpu), get_losses(on_cpu), rtol=0.05 if entry.name == "autoencoder" else 2e-3
    )
    assert on_gpu.predictions.shape == on_cpu.predictions.shape


@pytest.mark.parametrize(
    "values",
    [
        {"model": "gcn", "input": "identity", "shown_labels": 0.5},
        {"model": "gat", "input_dropout": 0.2},
        {"model": "directed", "shown_labels": 0.5, "norm": "batch", "skip": True},
        {"model": "mlp", "input": "identity", "input_dropout": 0.2, "averaging": 0.9},
        {"model": "appnp", "hops": 2, "consistency": 1},
    ],
    ids=lambda values: values["model"],
)
def test_mini_batches_with_noise_learn_and_predict(values):
    result = core.train(GRAPH, device="cuda", batch_size=40, epochs=4, lr=0.02, calibrate=False, record=True, **values)
    assert result.history["train_loss"].iloc[-1] < result.history["train_loss"].iloc[0]
    assert len(result.embeddings) == len(GRAPH)


@pytest.mark.parametrize("extra_settings", [{}, {"batch_size": 40}], ids=["whole", "sampled"])
@pytest.mark.parametrize(("first_device", "second_device"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_resumes_on_the_other_device(first_device, second_device, extra_settings):
    values = {"size": 120, "model": "sage", "dropout": 0, **extra_settings}
    initial = core.train("block-model", epochs=2, device=first_device, record=True, **values)
    resumed = core.resume(initial.run_directory.id, epochs=4, device=second_device)
    np.testing.assert_allclose(
        get_losses(resumed), get_losses(core.train("block-model", epochs=4, device="cpu", **values)), 2e-3
    )


@pytest.mark.parametrize("initial_device", ["cpu", "cuda"])
def test_a_module_predicts_from_any_initial_device(initial_device):
    layers = torch.nn.Linear(2, 6), torch.nn.BatchNorm1d(6), torch.nn.Tanh(), torch.nn.Linear(6, 2)
    module = torch.nn.Sequential(*layers).to(initial_device)
    result = core.train("moons", model=module, epochs=3, device="cuda", record=True)
    new_data = core.load("moons", data_seed=5)
    assert len(result.predict(new_data)) == len(new_data)
    assert result.model(torch.zeros(3, 2)).shape == (3, 2)
    assert module[0].weight.device.type == initial_device


@pytest.mark.parametrize(
    "values",
    [{"model": "gat"}, {"model": "directed", "batch_size": 40}, {"model": "trees", "lr": 0.5}],
    ids=lambda values: values["model"],
)
def test_a_model_from_a_gpu_predicts_and_explains_as_one_from_the_cpu(values):
    values = values | get_deterministic_settings(find_model(values["model"], "classify"))
    on_gpu, on_cpu = (core.train(GRAPH, device=device, **values) for device in ("cuda", "cpu"))
    subgraph = GRAPH.select_edges(GRAPH.edges.sources % 5 > 0)
    np.testing.assert_allclose(
        on_gpu.predict(subgraph)["confidence"], on_cpu.predict(subgraph)["confidence"], atol=2e-3
    )
    for node in ("8", None):
        gpu_effects, cpu_effects = (result.explain(node).select_dtypes("floating") for result in (on_gpu, on_cpu))
        assert len(gpu_effects)
        np.testing.assert_allclose(gpu_effects, cpu_effects, atol=0.01)


def test_sparse_rows_products_and_gradients():
    matrix, rows = sparse.random_array((40, 30), density=0.1, format="csr", dtype=np.float32, rng=0), [7, 0, 39, 7]
    dense = torch.randn(30, 5, device=CUDA, requires_grad=True)
    out = SparseMatrix.from_scipy(matrix, CUDA)[torch.tensor(rows, device=CUDA)] @ dense
    (grad,) = torch.autograd.grad(out.square().sum(), dense)
    expected = matrix[rows] @ dense.detach().cpu().numpy()
    np.testing.assert_allclose(out.detach().cpu(), expected, atol=1e-5)
    np.testing.assert_allclose(grad.cpu(), 2 * matrix[rows].T @ expected, atol=1e-5)


def test_compare_ranks_and_predicts():
    ranking = core.compare("moons", size=80, device="cuda", epochs=2, seeds=1, folds=1, workers=1)
    assert all(result.status == "finished" for result in ranking.results.values())
    assert len(ranking.predictions) == 80
