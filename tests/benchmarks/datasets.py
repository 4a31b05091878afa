"""Datasets shared by the benchmarks."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

import core


def get_data_path(*path_parts):
    return Path(os.environ["GRAPHLEARN_DATA"], *path_parts)


def get_facebook_source():
    names = {"dataset": "facebook_edges.csv", "nodes": "facebook_target.csv", "features": "facebook.json"}
    return {role: str(get_data_path("facebook", name)) for role, name in names.items()} | {"label": "page_type"}


def load_facebook(features=True):
    source = get_facebook_source() | ({} if features else {"features": None})
    return core.load(source.pop("dataset"), **source)


def load_counties(label):
    return core.load(get_data_path("counties", "edges.csv"), nodes=get_data_path("counties", "nodes.csv"), label=label)


def _load_musae(directory, stem, label):
    nodes, features = get_data_path(directory, f"{stem}_target.csv"), get_data_path(directory, f"{stem}.json")
    return core.load(get_data_path(directory, f"{stem}_edges.csv"), nodes=nodes, features=features, label=label)


def load_log_traffic():
    data = _load_musae("wiki-chameleon", "chameleon", "target")
    return data.replace_target(replace(data.target, values=np.log(data.target.values))).replace_provenance(source=None)


def _load_with_nodes(directory, edges, nodes, label):
    return core.load(get_data_path(directory, edges), nodes=get_data_path(directory, nodes), label=label)


def _make_npz_loader(name):
    return partial(core.load, get_data_path("npz", f"{name}.npz"))


def get_labelled_loaders():
    """Return a loader function, by name, for every labelled real graph and for `payments`."""
    return {
        **{name: partial(core.load, name) for name in ("cora", "citeseer", "pubmed", "payments")},
        **{
            name: _make_npz_loader(name)
            for name in ("chameleon_filtered", "chameleon_directed", "minesweeper", "actor", "cora_ml")
        },
        **{label: partial(load_counties, label) for label in ("income", "election")},
        **{
            name: partial(core.load, get_data_path("gml", f"{name}.gml"), label="value")
            for name in ("polbooks", "polblogs")
        },
        "facebook": partial(core.load, **_to_load_arguments(get_facebook_source()), ignore="page_name"),
        "facebook_bare": partial(
            core.load, **_to_load_arguments(get_facebook_source() | {"features": None}), ignore="page_name"
        ),
        "log_traffic": load_log_traffic,
        "twitch": partial(_load_musae, "twitch-ptbr", "PTBR", "mature"),
        "cora_text": partial(_load_with_nodes, "cora-text", "edges.csv", "nodes.csv", "field"),
        "quakers": partial(_load_with_nodes, "quakers", "quaker-edges.csv", "quaker-nodes.csv", "gender"),
        "airports": partial(
            _load_with_nodes, "airports-brazil", "brazil-airports.edgelist", "labels-brazil-airports.txt", "label"
        ),
        "les_miserables": partial(core.load, get_data_path("gexf", "LesMiserables.gexf"), label="Modularity Class"),
        "karate": partial(core.load, get_data_path("graphml", "karate.GraphML"), label="Faction"),
    }


def _to_load_arguments(source):
    return {"data" if name == "dataset" else name: value for name, value in source.items()}


def generate_community_edges(node_count, edge_count, class_count, seed=0):
    """Generate edges with skewed degrees, 80% of them within a class. Node i has class i % class_count."""
    rng = np.random.default_rng(seed)
    sources = (node_count * rng.random(edge_count) ** 1.5).astype(np.int64)
    targets = rng.integers(node_count - class_count, size=edge_count)
    is_intra_class = rng.random(edge_count) < 0.8
    targets[is_intra_class] += (sources[is_intra_class] - targets[is_intra_class]) % class_count
    return np.column_stack([sources, targets])[sources != targets]


def generate_noisy_features(node_count, feature_count, class_count):
    rng = np.random.default_rng(1)
    centers = 0.2 * rng.standard_normal((class_count, feature_count), np.float32)
    features = rng.standard_normal((node_count, feature_count), np.float32)
    for label in range(class_count):
        features[label::class_count] += centers[label]
    return features


def build_adjacency(node_count, edges):
    endpoints = np.concatenate([edges, edges[:, ::-1]]).T.astype(np.int32)
    matrix = sparse.csr_array((np.ones(endpoints.shape[1], np.float32), tuple(endpoints)), (node_count, node_count))
    matrix.data[:] = 1
    return matrix


def generate_large_graph():
    """Generate a graph the size of ogbn-arxiv: 170,000 nodes, 1.2 million edges, 128 features, 40 classes."""
    node_count, class_count = 170_000, 40
    graph = build_adjacency(node_count, generate_community_edges(node_count, 1_200_000, class_count))
    return core.load(
        graph, features=generate_noisy_features(node_count, 128, class_count), label=np.arange(node_count) % class_count
    )


def generate_power_law_graph():
    """Generate 120,000 nodes and 1.2 million edges by preferential attachment, with 64 features and 10 classes."""
    node_count, class_count = 120_000, 10
    graph = build_adjacency(node_count, np.array(nx.barabasi_albert_graph(node_count, 10, seed=0).edges))
    return core.load(
        graph, features=generate_noisy_features(node_count, 64, class_count), label=np.arange(node_count) % class_count
    )


def load_by_name(name):
    return {"facebook": load_facebook, "large": generate_large_graph, "power-law": generate_power_law_graph}.get(
        name, lambda: core.load(name)
    )()
