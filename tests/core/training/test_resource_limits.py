"""Memory limits, and inputs whose cost could grow superlinearly. The benchmarks measure the times."""

import networkx as nx
import numpy as np
import pytest
import torch

import core
from core import memory
from core.graph import eigenmap
from core.models.dropout import ActivationDropout
from core.tasks.objectives.classification import Classification


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"hidden": [65536, 65536]}, "hidden"),
        ({"model": "logistic", "input": "eigenmap", "dimensions": 1024}, "dimensions"),
        ({"task": "links", "hops": 256}, "hops"),
    ],
)
def test_a_run_above_the_memory_limit_is_rejected_with_its_cause(values, cause, monkeypatch):
    data = core.load("block-model", size=20_000)
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 2 * 10**8)
    with pytest.raises(core.InputError, match=f"would need about .* Make {cause} smaller"):
        core.train(data, **values)


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_cgroup_memory_limit_applies(membership, limit_file, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(f"3:cpu:/elsewhere\n{membership}\n")
    (tmp_path / limit_file).parent.mkdir(parents=True)
    (tmp_path / limit_file).write_text("1234567\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    assert memory.get_memory_limit() == 1234567


def test_a_slurm_memory_limit_applies(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert memory.get_memory_limit() == 300 * 2**20


@pytest.mark.parametrize("laplacian", eigenmap.LAPLACIANS)
def test_small_components_are_screened_together(laplacian, monkeypatch):
    graph = nx.disjoint_union_all(nx.gnm_random_graph(7, 7 + seed % 5, seed) for seed in range(300))
    solver_calls = []

    def record_solver_call(*arguments, original=eigenmap.compute_smallest_eigenpairs):
        solver_calls.append(1)
        return original(*arguments)

    monkeypatch.setattr(eigenmap, "compute_smallest_eigenpairs", record_solver_call)
    eigenvalues = eigenmap.compute_eigenmap(core.load(graph).adjacency, 3, laplacian).eigenvalues
    spectrum = nx.normalized_laplacian_spectrum if laplacian == "normalized" else nx.laplacian_spectrum
    all_eigenvalues = np.sort(
        np.concatenate([spectrum(graph.subgraph(component))[1:] for component in nx.connected_components(graph)])
    )
    np.testing.assert_allclose(eigenvalues, all_eigenvalues[:3], atol=1e-6)
    assert len(solver_calls) < 20


def test_dropout_does_not_modify_the_shared_gradient_of_a_sum():
    x, y = torch.randn(50, 8, requires_grad=True), torch.randn(50, 8, requires_grad=True)
    weights = torch.randn(50, 8)
    doubled = 2 * y
    ((ActivationDropout("relu", 0.5)(x.clone()) + doubled) * weights).sum().backward()
    torch.testing.assert_close(y.grad, 2 * weights)


def test_counts_are_exact_beyond_float32_precision():
    row_count = 2**24 + 3
    scorer = Classification(("a", "b"), (1, 1), (0, 1)).create_scorer(
        np.zeros(row_count, int), np.zeros(row_count, np.int8), torch.device("cpu")
    )
    assert (
        scorer.compute_metrics(scorer.compute_statistics(torch.full((row_count, 1), -1.0)), {"accuracy"})[0]["train"][
            "accuracy"
        ]
        == 1
    )
