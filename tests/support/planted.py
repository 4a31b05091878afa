"""Synthetic graphs whose labels have one planted cause."""

import networkx as nx
import numpy as np
import pandas as pd

import core

COLUMNS = [f"c{index}" for index in range(10)]


def _generate_base_graph(node_count, seed):
    rng = np.random.default_rng(seed)
    edges = pd.DataFrame(nx.gnm_random_graph(node_count, 3 * node_count, seed=seed).edges, columns=["source", "target"])
    features = pd.DataFrame(rng.standard_normal((node_count, len(COLUMNS))), columns=COLUMNS)
    return edges, features.rename_axis("id").reset_index(), rng


def make_feature_cause_graph(node_count=2000, seed=0):
    """Label each node by whether one column is positive. Return the data and each node's cause."""
    edges, nodes, rng = _generate_base_graph(node_count, seed)
    cause = str(rng.choice(COLUMNS))
    nodes["label"] = np.where(nodes[cause] > 0, "high", "low")
    return core.load(edges, nodes=nodes), {str(node): ("feature", cause) for node in range(node_count)}


def make_neighbor_cause_graph(node_count=2000, seed=0):
    """Label each node by whether a neighbour is a carrier. Return the data and the causes that are unique."""
    edges, nodes, rng = _generate_base_graph(node_count, seed)
    nodes["carrier"] = (rng.random(node_count) < 0.08).astype(float)
    graph = nx.from_pandas_edgelist(edges)
    carriers = {node: [neighbor for neighbor in graph[node] if nodes["carrier"][neighbor]] for node in graph}
    nodes["label"] = ["exposed" if carriers.get(node) else "safe" for node in range(node_count)]
    causes = {
        str(node): ("neighbour", str(carrier_neighbors[0]))
        for node, carrier_neighbors in carriers.items()
        if len(carrier_neighbors) == 1
    }
    return core.load(edges, nodes=nodes), causes


def compute_recovery_rate(result, causes, count):
    """Return how often the planted cause ranks first, over the first `count` test nodes that have one.

    Misclassified nodes are included.
    """
    table = result.predictions
    nodes = [node for node in table["id"][table["split"] == "test"] if node in causes][:count]
    top_reasons = [result.fitted_model.explain_node(node, top=1).reasons for node in nodes]
    return np.mean(
        [
            [(reason.kind, reason.name) for reason in reasons] == [causes[node]]
            for node, reasons in zip(nodes, top_reasons, strict=True)
        ]
    )
