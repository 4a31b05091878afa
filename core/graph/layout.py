"""Force-directed layout. Imports only numpy, so that a viewer can compute it. Positions are complex numbers."""

import numpy as np

PIVOT_COUNT = 24
ITERATION_COUNT = 150
# Each iteration estimates repulsion from a random sample of the nodes.
REPULSION_PAIR_BUDGET, MIN_REPELLER_COUNT = 60_000, 64
MAX_EDGE_COUNT = 30_000  # attraction uses a sample of at most this many edges
MAX_HOP_COUNT = 200


def _scatter_sum(index: np.ndarray, values: np.ndarray, node_count: int) -> np.ndarray:
    return np.bincount(index, values.real, node_count) + 1j * np.bincount(index, values.imag, node_count)


def _symmetrize_edges(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = edges.astype(np.intp).T
    return np.concatenate([first, second]), np.concatenate([second, first])


def _compute_hop_distances(node_count: int, sources: np.ndarray, targets: np.ndarray, start_node: int) -> np.ndarray:
    """Return each node's distance in edges from `start_node`, or infinity beyond MAX_HOP_COUNT."""
    distances = np.full(node_count, np.inf)
    distances[start_node] = 0
    for hop in range(MAX_HOP_COUNT):
        frontier = targets[(distances == hop)[sources]]
        if not len(frontier := frontier[np.isinf(distances[frontier])]):
            break
        distances[frontier] = hop + 1
    return distances


def _initialize_positions(
    node_count: int, sources: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return initial positions from pivot MDS (Brandes and Pich 2007), which avoids poor local minima."""
    positions = np.exp(2j * np.pi * rng.random(node_count)) * 1.5
    hub = int(np.bincount(sources, minlength=node_count).argmax())
    main_component = np.flatnonzero(np.isfinite(_compute_hop_distances(node_count, sources, targets, hub)))
    if len(main_component) > 2:
        pivots = rng.permutation(main_component)[:PIVOT_COUNT].tolist()
        distances = [_compute_hop_distances(node_count, sources, targets, pivot)[main_component] for pivot in pivots]
        squared_distances = (np.array(distances).clip(0, MAX_HOP_COUNT) ** 2).T
        squared_distances -= squared_distances.mean(axis=0)
        squared_distances -= squared_distances.mean(axis=1, keepdims=True)
        vectors, singular_values, _ = np.linalg.svd(squared_distances, full_matrices=False)
        # A path's matrix has rank 1. Its second singular vector is rounding noise, which depends on the LAPACK build.
        coordinates = vectors[:, :2] * (singular_values[:2] > 1e-9 * singular_values[0])
        positions[main_component] = coordinates @ (1, 1j) * (len(main_component) / 4) ** 0.5
    return positions + 0.02 * (rng.standard_normal(node_count) + 1j * rng.standard_normal(node_count))


def compute_force_layout(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Return deterministic positions of shape (node_count, 2) within [-1, 1], for `edges` of shape (edges, 2)."""
    rng = np.random.default_rng(0)
    sources, targets = _symmetrize_edges(rng.permutation(edges)[:MAX_EDGE_COUNT])
    stiffness = 0.6 * node_count**0.25 / (np.bincount(sources, minlength=node_count) + 1) ** 0.5
    positions = _initialize_positions(node_count, sources, targets, rng)
    for max_step in np.geomspace(0.1, 0.004, ITERATION_COUNT):
        repellers = rng.permutation(node_count)[: max(MIN_REPELLER_COUNT, REPULSION_PAIR_BUDGET // node_count)]
        dx, dy = (
            coordinate - coordinate[repellers, None]
            for coordinate in (positions.real.astype(np.float32), positions.imag.astype(np.float32))
        )
        inverse_square = 1 / (dx * dx + dy * dy + 0.003)
        repulsion = (dx * inverse_square).mean(axis=0) + 1j * (dy * inverse_square).mean(axis=0)
        # Attraction grows with the square root of edge length. A linear spring would collapse the communities.
        edge_vectors = positions[targets] - positions[sources]
        attraction = stiffness * _scatter_sum(sources, edge_vectors / (np.abs(edge_vectors) + 0.02) ** 0.5, node_count)
        force = repulsion + attraction - 0.3 * positions
        positions = positions + force * (max_step / np.maximum(np.abs(force), 0.5))
    # Compress outliers: disconnected components drift outwards, and would shrink the main one in the plot.
    positions -= positions.mean()
    radius = np.abs(positions) + 1e-9
    outlier_radius = np.quantile(radius, 0.9)
    positions *= np.minimum(radius, outlier_radius + (radius - outlier_radius) / 4) / radius
    return np.column_stack([positions.real, positions.imag]) / (np.abs(positions).max() + 1e-9)


def extract_neighborhood(
    node_count: int, edges: np.ndarray, center: int, max_node_count: int, max_hop_count: int = MAX_HOP_COUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `max_node_count` nodes within `max_hop_count` of `center`, nearest first, and their edges.

    The edges hold indices into the returned nodes.
    """
    distances = _compute_hop_distances(node_count, *_symmetrize_edges(edges), center)
    selected_count = min(max_node_count, np.count_nonzero(distances <= max_hop_count))
    selected_nodes = np.argsort(distances, kind="stable")[:selected_count]
    local_indices = np.full(node_count, -1)
    local_indices[selected_nodes] = np.arange(len(selected_nodes))
    local_edges = local_indices[edges]
    return selected_nodes, local_edges[(local_edges >= 0).all(axis=1)]
