import networkx as nx
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import core
from core.graph.degree import compute_degree_statistics
from core.graph.eigenmap import LAPLACIANS, compute_eigenmap

PUBLISHED_COORDINATES = {
    5: (0.689696, -0.229262),
    7: (0.120169, 0.122793),
    8: (-0.106209, 0.024655),
    10: (0.607943, -0.142230),
    20: (-0.345607, -0.056861),
    22: (-0.539151, -0.584919),
    26: (-0.385421, -0.028581),
    29: (-0.351028, -0.033174),
}


def to_adjacency(graph):
    return sparse.csr_array(nx.to_scipy_sparse_array(graph, dtype=np.float32))


def assert_matches_dense_solver(matrix, dimensions, laplacian):
    """Assert the dense solver's eigenvalues, and orthonormal eigenvectors that satisfy the eigenvalue equation."""
    embedding = compute_eigenmap(matrix, dimensions, laplacian)
    dense = matrix.toarray().astype(float)
    degree = dense.sum(1)
    mass = np.diag(np.where(degree > 0, degree, 1) if laplacian == "normalized" else np.ones(len(dense)))
    expected = scipy.linalg.eigh(np.diag(degree) - dense, mass, eigvals_only=True)
    np.testing.assert_allclose(embedding.eigenvalues, expected[expected > 1e-9][:dimensions], rtol=1e-4)
    eigenvectors = embedding.coordinates[:, : len(embedding.eigenvalues)] * embedding.eigenvalues
    np.testing.assert_allclose(
        (np.diag(degree) - dense) @ eigenvectors, mass @ eigenvectors * embedding.eigenvalues, atol=2e-3
    )
    np.testing.assert_allclose(eigenvectors.T @ mass @ eigenvectors, np.eye(eigenvectors.shape[1]), atol=1e-4)
    return embedding


def test_karate_matches_the_published_rows():
    coordinates = core.eigenmap("karate", dimensions=2, laplacian="combinatorial")[list(PUBLISHED_COORDINATES)]
    published = np.array(list(PUBLISHED_COORDINATES.values()))
    np.testing.assert_allclose(coordinates * np.sign(coordinates[0] * published[0]), published, atol=2e-5)


def test_two_triangles_get_finite_coordinates_and_a_components_warning():
    with pytest.warns(UserWarning, match="2 components"):
        coordinates = core.eigenmap(nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)))
    assert coordinates.shape == (6, 2)
    assert np.isfinite(coordinates).all()
    assert coordinates.any(axis=0).all()


def test_a_long_path_has_its_known_eigenvalues():
    embedding = compute_eigenmap(to_adjacency(nx.path_graph(5000)), 4, "combinatorial")
    np.testing.assert_allclose(embedding.eigenvalues, 2 - 2 * np.cos(np.pi * np.arange(1, 5) / 5000), rtol=1e-6)


def test_a_triangle_with_a_tail_solves_the_generalised_problem():
    assert_matches_dense_solver(to_adjacency(nx.lollipop_graph(3, 1)), 2, "normalized")


@pytest.mark.parametrize("edges", [[], [(0, 1)]])
def test_isolated_nodes_lie_at_the_origin(edges):
    graph = nx.empty_graph(3)
    graph.add_edges_from(edges)
    embedding = compute_eigenmap(to_adjacency(graph), 2)
    assert np.isfinite(embedding.coordinates).all()
    assert not embedding.coordinates[2].any()
    assert "too few edges" in embedding.notes[-1]


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize(
    "graph",
    [
        lambda: nx.cycle_graph(500),
        lambda: nx.grid_2d_graph(23, 23),
        lambda: nx.hypercube_graph(9),
        lambda: nx.star_graph(450),
        lambda: nx.complete_graph(410),
        lambda: nx.balanced_tree(3, 6),
        lambda: nx.barabasi_albert_graph(700, 3, seed=0),
        lambda: nx.gnm_random_graph(900, 1100, seed=0),
    ],
    ids=["cycle", "grid", "hypercube", "star", "complete", "tree", "hubs", "fragments"],
)
def test_sparse_solvers_find_every_eigenvalue_even_repeated_ones(graph, laplacian):
    assert_matches_dense_solver(to_adjacency(graph()), 6, laplacian)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(4, 30), st.floats(0.02, 0.6), st.integers(0, 99), st.sampled_from(LAPLACIANS))
def test_any_small_weighted_graph(node_count, density, seed, laplacian):
    upper = sparse.triu(sparse.random_array((node_count, node_count), density=density, rng=seed), 1)
    upper.data += 0.1
    assert_matches_dense_solver(sparse.csr_array(upper + upper.T), 3, laplacian)


def test_signs_do_not_depend_on_the_solver():
    matrix = to_adjacency(nx.barabasi_albert_graph(420, 2, seed=1))
    dense = compute_eigenmap(matrix, 110).coordinates  # this many dimensions select the dense solver
    np.testing.assert_allclose(compute_eigenmap(matrix, 3).coordinates, dense[:, :3], atol=1e-3)


def test_errors_name_the_cause():
    with pytest.raises(core.InputError, match="needs a graph"):
        core.eigenmap("moons")
    with pytest.raises(core.InputError, match="below the number of nodes, 34"):
        core.eigenmap("karate", dimensions=34)
    with pytest.raises(core.InputError, match="Did you mean 'normalized'"):
        core.eigenmap("karate", laplacian="normalised")


def test_degree_statistics():
    graph = nx.gnm_random_graph(30, 35, seed=0)
    for node, row in enumerate(compute_degree_statistics(to_adjacency(graph))):
        neighbor_degrees = np.log1p([graph.degree[neighbor] for neighbor in graph[node]] or [0])
        expected = [
            np.log1p(graph.degree[node]),
            neighbor_degrees.min(),
            neighbor_degrees.max(),
            neighbor_degrees.mean(),
            neighbor_degrees.std(),
        ]
        np.testing.assert_allclose(row, expected, atol=1e-5)
