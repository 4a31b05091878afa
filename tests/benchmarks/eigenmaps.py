"""An 8-dimensional eigenmap, against the fastest scikit-learn solver with eigenvalues accurate to 0.1%."""

import importlib.util
import pickle
import signal
import subprocess
import warnings

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tests.benchmarks import datasets
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row

DIMENSIONS = 8
TIMEOUT_SECONDS = 40  # for three calls


def load_graph(name):
    if name == "pubmed":
        with datasets.get_data_path("planetoid", "ind.pubmed.graph").open("rb") as file:
            neighbours = pickle.load(file, encoding="latin1")
        edges = np.array(
            [(source, target) for source, targets in neighbours.items() for target in targets if source != target]
        )
    elif name == "planar":
        from scipy.spatial import Delaunay

        triangles = Delaunay(np.random.default_rng(0).random((50_000, 2))).simplices
        edges = np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    else:
        edges = datasets.generate_community_edges(50_000, 500_000, 10)
    matrix = datasets.build_adjacency(edges.max() + 1, edges)
    component_labels = csgraph.connected_components(matrix)[1]
    largest_component = np.flatnonzero(component_labels == np.bincount(component_labels).argmax())
    return matrix[largest_component][:, largest_component]


def compute_eigenvalues(matrix, vectors):
    degree = matrix.sum(axis=1)[:, None].astype(float)
    return np.sort(1 - (vectors * (matrix @ vectors)).sum(0) / (degree * vectors**2).sum(0))


def time_graphlearn(name):
    from core.graph.eigenmap import compute_eigenmap

    matrix = load_graph(name)
    return measure_median_time(lambda: compute_eigenmap(matrix, DIMENSIONS))


def time_scikit_learn(name, solver):
    from sklearn.manifold import spectral_embedding

    from core.graph.eigenmap import compute_eigenmap

    warnings.simplefilter("ignore")
    matrix, embeddings = sparse.csr_matrix(load_graph(name), dtype=float), []
    signal.alarm(TIMEOUT_SECONDS)
    seconds = measure_median_time(
        lambda: embeddings.append(
            spectral_embedding(matrix, n_components=DIMENSIONS, eigen_solver=solver, random_state=0)
        )
    )
    signal.alarm(0)
    matrix = sparse.csr_array(matrix)
    # Rayleigh quotients are upper bounds on the eigenvalues, so a negative error means that graphlearn's are wrong.
    errors = compute_eigenvalues(matrix, embeddings[0]) / compute_eigenmap(matrix, DIMENSIONS).eigenvalues - 1
    assert errors.sum() > -1e-4, errors
    return seconds, "" if np.abs(errors).max() < 1e-3 else "wrong"


def run_benchmark(device):
    solvers = ["arpack", "lobpcg", *(["amg"] if importlib.util.find_spec("pyamg") else [])]
    for name in ("pubmed", "planar", "communities"):
        accurate_results = {}
        for solver in solvers:
            try:
                reference = measure_in_subprocess(time_scikit_learn, name, solver)
            except subprocess.CalledProcessError as error:
                if error.returncode != -signal.SIGALRM:
                    raise
            else:
                accurate_results |= {} if reference.note else {solver: reference}
        solver = min(accurate_results, key=lambda solver: accurate_results[solver].value)
        print_row(
            f"Eigenmap, {name}",
            measure_in_subprocess(time_graphlearn, name),
            accurate_results[solver],
            f"scikit-learn {solver}",
            "2x",
        )
