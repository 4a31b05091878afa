"""Built-in graphs that need no download."""

from dataclasses import replace

import numpy as np

from core.data import limits
from core.data.dataset import Dataset, make_default_ids
from core.data.edges import Edges
from core.data.target import Target
from core.datasets.points import make_circles
from core.errors import InputError

ALPHA = 0.05  # distance over which the edge probability falls by a factor of e, for 200 points
BLOCK_MEAN_DEGREE = 10
BLOCK_FEATURE_COUNT = 16


def load_karate() -> Dataset:
    """Load Zachary's (1977) karate club with 77 edges, omitting the one edge on which the paper is ambiguous."""
    import networkx as nx

    graph = nx.karate_club_graph()
    graph.remove_edge(22, 33)
    classes = ("Mr. Hi", "Officer")
    labels = np.array([classes.index(club) for _, club in graph.nodes(data="club")], np.int64)
    sources, targets = np.array(graph.edges).T
    return Dataset("karate", make_default_ids(len(graph)), Target(labels, classes), edges=Edges(sources, targets))


def make_circles_graph(size: int, noise: float, beta: float, data_seed: int) -> Dataset:
    """Link each ordered pair of `size` circle points with probability min(1, beta * exp(-distance / alpha)).

    Above 200 points, alpha shrinks with their spacing; otherwise the edge count would grow quadratically.
    """
    from scipy.spatial import KDTree

    data = make_circles(size, noise, data_seed)
    points = np.asarray(data.features)
    alpha = ALPHA * min(1, np.sqrt(200 / size))
    # Pairs with probability below 0.001 account for 0.2% of the edges but nearly all of the computation.
    max_distance = np.inf if size <= 1000 else alpha * np.log(max(beta, 1) * 1000)
    tree, rng = KDTree(points), np.random.default_rng(data_seed)
    mean_neighbor_count = tree.query_ball_point(points[:200], max_distance, return_length=True).mean()
    limits.check_graph_size(size, size * mean_neighbor_count / 8)
    edge_blocks = []
    for block in np.array_split(tree.indices, int(size * mean_neighbor_count / 2e6) + 1):
        pairs = KDTree(points[block]).sparse_distance_matrix(tree, max_distance, output_type="ndarray")
        pairs = pairs[block[pairs["i"]] < pairs["j"]]
        directed_probabilities = np.minimum(1, beta * np.exp(-pairs["v"] / alpha))
        pairs = pairs[rng.random(len(pairs)) < 1 - (1 - directed_probabilities) ** 2]
        edge_blocks.append(np.array([block[pairs["i"]], pairs["j"]], np.int32))
    sources, targets = np.hstack(edge_blocks)
    return replace(data, name="circles-graph", edges=Edges(sources, targets), features=None, positions=points)


def make_block_model(size: int, noise: float, classes: int, data_seed: int) -> Dataset:
    """Generate a stochastic block model with `size` nodes, `classes` equal blocks and weakly informative features.

    `noise` is the fraction of edges between blocks.
    """
    if noise > 1:
        raise InputError(f"noise is the fraction of edges between classes here, so at most 1; got {noise:g}.", "noise")
    if size < 2 * classes:
        raise InputError(f"size must be at least {2 * classes} for {classes} classes; got {size}.", "size")
    # Half is for temporary random samples.
    limits.check_graph_size(size, size * BLOCK_MEAN_DEGREE, bytes_per_node=12 * BLOCK_FEATURE_COUNT)
    rng = np.random.default_rng(data_seed)
    labels = np.arange(size, dtype=np.int64) % classes
    edge_count = size * BLOCK_MEAN_DEGREE // 2
    sources = rng.integers(size, size=edge_count)
    target_blocks = (sources + (rng.random(edge_count) < noise) * rng.integers(1, classes, edge_count)) % classes
    targets = target_blocks + classes * rng.integers(np.bincount(labels)[target_blocks])
    centers = 0.3 * rng.standard_normal((classes, BLOCK_FEATURE_COUNT), np.float32)
    features = centers[labels] + rng.standard_normal((size, BLOCK_FEATURE_COUNT), np.float32)
    class_names = tuple(f"block {block + 1}" for block in range(classes))
    return Dataset(
        "block-model",
        make_default_ids(size),
        Target(labels, class_names),
        features=features,
        edges=Edges(sources, targets),
    )
