"""The figures in docs/links.md. The comparison with ALS needs `pip install implicit`."""

import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import sparse

import core
from tests.benchmarks import datasets
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row, time_call

DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def load_lastfm():
    return core.load(datasets.get_data_path("lastfm-plays", "user_artist.dat"))


GRAPHS = {  # (loader, fraction of edges to hide, target)
    "lastfm-plays": (load_lastfm, 0.2, "0.25"),
    "twitch-ptbr": (lambda: core.load(datasets.get_data_path("twitch-ptbr", "PTBR_edges.csv")), 0.1, "0.27"),
    "facebook": (lambda: datasets.load_facebook(features=False), 0.1, "1.15 times"),
    "cora": (lambda: core.load("cora"), 0.1, "1.15 times"),
    "collegemsg": (lambda: core.load(datasets.get_data_path("collegemsg", "CollegeMsg.txt")), 0.1, "1.15 times"),
}


def hide_edges(data, fraction):
    """Hide `fraction` of the pairs, the latest if timed. Return the remaining data and each node's hidden targets."""
    edges = data.edges
    is_ordered = edges.directed or data.sides is not None
    endpoints = pd.DataFrame(edges.endpoints if is_ordered else np.sort(edges.endpoints), columns=["source", "target"])
    pair_indices = endpoints.groupby(["source", "target"]).ngroup().to_numpy()
    times = (
        np.random.default_rng(1).random(pair_indices.max() + 1)[pair_indices] if edges.times is None else edges.times
    )
    first_times = pd.Series(times).groupby(pair_indices).min().to_numpy()
    cutoff_time = np.quantile(first_times, 1 - fraction)
    hidden_targets = endpoints[first_times[pair_indices] > cutoff_time].drop_duplicates()
    hidden_targets = (
        hidden_targets
        if is_ordered
        else pd.concat([hidden_targets, hidden_targets.set_axis(["target", "source"], axis=1)])
    )
    return data.select_edges(times <= cutoff_time), hidden_targets.groupby("source")["target"].agg(set)


def compute_ndcg(recommendations, hidden_targets):
    """Return the mean NDCG@10. `recommendations` maps each node to its top ten targets."""
    gains = [
        sum(
            discount
            for discount, target in zip(DISCOUNTS, recommendations.get(node, ()), strict=False)
            if target in true_targets
        )
        / DISCOUNTS[: len(true_targets)].sum()
        for node, true_targets in hidden_targets.items()
    ]
    return float(np.mean(gains))


def rank_by_scores(data, hidden_targets, score_function):
    """Return each node's top ten targets under `score_function(node)`, a score per node. Ties break randomly."""
    observed_adjacency = data.directed_adjacency if data.sides is None else data.adjacency
    jitter, recommendations = 1e-9 * np.random.default_rng(0).random(len(data)), {}
    for node in hidden_targets.index:
        values = score_function(node) + jitter
        values[[node, *observed_adjacency[[node]].indices]] = -np.inf
        if data.sides is not None:
            values[data.sides == data.sides[node]] = -np.inf
        top_indices = np.argpartition(-values, 10)[:10]
        recommendations[node] = top_indices[np.argsort(-values[top_indices])]
    return recommendations


def train_and_recommend(data, device="cpu", **settings):
    table = core.train(data, task="links", device=device, **settings).recommend()
    index_by_id = pd.Series(np.arange(len(data)), data.ids)
    sources, targets = (index_by_id if data.sides is None else index_by_id[data.sides == side] for side in (0, 1))
    return pd.Series(targets[table["target"]].to_numpy()).groupby(sources[table["source"]].to_numpy()).agg(list)


def measure_ndcg(name, device):
    """Hide edges before training, and score the recommendations independently of the library's own metrics."""
    load, fraction, target = GRAPHS[name]
    data, hidden_targets = hide_edges(load(), fraction)
    adjacency = sparse.csr_array(data.adjacency > 0, dtype=np.float64)
    transition = sparse.diags_array(1 / adjacency.sum(axis=1).clip(1)) @ adjacency
    popularity = np.diff(sparse.csc_array(data.directed_adjacency).indptr)

    def compute_resource_allocation(node):
        allocated = adjacency[[node]] @ transition
        return (allocated if data.sides is None else allocated @ transition).toarray()[0]

    baseline_scores = [
        compute_ndcg(rank_by_scores(data, hidden_targets, score_function), hidden_targets)
        for score_function in (lambda _: popularity, compute_resource_allocation)
    ]
    ease_score = compute_ndcg(train_and_recommend(data, device, model="ease"), hidden_targets)
    start_time = time.perf_counter()
    default_score = compute_ndcg(train_and_recommend(data, device), hidden_targets)
    print(
        f"{name:<13} NDCG@10 {default_score:.3f} in {time.perf_counter() - start_time:.0f} s; popularity "
        f"{baseline_scores[0]:.3f},",
        f"resource allocation {baseline_scores[1]:.3f}, ease {ease_score:.3f}; "
        f"{default_score / max(baseline_scores):.2f} times (target {target})",
        flush=True,
    )


def time_graphlearn_on_lastfm(model):
    data, hidden_targets = hide_edges(load_lastfm(), 0.2)
    start_time = time.perf_counter()
    recommendations = train_and_recommend(data, model=model)
    return time.perf_counter() - start_time, f"NDCG@10 {compute_ndcg(recommendations, hidden_targets):.3f}"


def time_als_on_lastfm():
    """Time the best of several ALS settings. It is selected on the hidden edges, which favours ALS."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    data, hidden_targets = hide_edges(load_lastfm(), 0.2)
    users, items = (np.flatnonzero(data.sides == side) for side in (0, 1))
    plays, results = sparse.csr_matrix(data.adjacency[users][:, items].log1p()), []
    for factors, alpha, penalty in ((100, 1, 0.01), (32, 0.3, 3), (64, 0.5, 10), (64, 1, 30), (128, 1, 40)):
        start_time = time.perf_counter()
        model = AlternatingLeastSquares(factors, penalty, alpha, random_state=0)
        model.fit(plays, show_progress=False)
        top_indices = model.recommend(np.arange(len(users)), plays, N=10)[0]
        results.append(
            (
                compute_ndcg(dict(zip(users, items[top_indices], strict=True)), hidden_targets),
                time.perf_counter() - start_time,
            )
        )
    return max(results)[1], f"NDCG@10 {max(results)[0]:.3f}; by its defaults {results[0][0]:.3f}"


def generate_community_graph(node_count):
    return core.load(
        datasets.build_adjacency(
            node_count, datasets.generate_community_edges(node_count, 5 * node_count, node_count // 50)
        )
    )


def time_all_recommendations(node_count, device):
    data, start_time = generate_community_graph(node_count), time.perf_counter()
    result = core.train(data, task="links", device=device)
    training_seconds = time.perf_counter() - start_time
    assert len(result.recommend()) == 10 * node_count
    return time.perf_counter() - start_time, f"of which training {training_seconds:.0f} s"


def time_single_recommendation(node_count):
    """Time one request to the worker, as the app sends it, until the response arrives."""
    from core.worker import calls
    from core.worker.client import WorkerPool

    run, rng = core.train(generate_community_graph(node_count), task="links", record=True).run, np.random.default_rng(0)
    with WorkerPool() as workers:
        first_seconds = time_call(lambda: workers.send_call(calls.RecommendLinks(run, 0)))
        return measure_median_time(
            lambda: workers.send_call(calls.RecommendLinks(run, int(rng.integers(node_count))))
        ), f"first {first_seconds:.1f} s"


def time_hub_graph(neighbor_count):
    """Time training on a star whose leaves each have two more edges on average."""
    hub_edges = np.column_stack([np.zeros(neighbor_count, int), np.arange(neighbor_count) + 1])
    neighbor_edges = np.random.default_rng(0).integers(1, neighbor_count + 1, size=(neighbor_count, 2))
    data = core.load(
        datasets.build_adjacency(
            neighbor_count + 1, np.vstack([hub_edges, neighbor_edges[neighbor_edges[:, 0] != neighbor_edges[:, 1]]])
        )
    )
    return time_call(lambda: core.train(data, task="links").predictions)


def time_nearly_complete_graph(node_count):
    adjacency = np.triu(np.random.default_rng(0).random((node_count, node_count)) < 0.999, 1)
    data = core.load(datasets.build_adjacency(node_count, np.argwhere(adjacency)))
    return time_call(lambda: core.train(data, task="links").predictions)


def run_benchmark(device):
    als = measure_in_subprocess(time_als_on_lastfm) if find_spec("implicit") else None
    for model in ("rerank", "ease"):
        print_row(
            f"lastfm-plays, {model}", measure_in_subprocess(time_graphlearn_on_lastfm, model), als, "implicit's ALS"
        )
    print_row("ten for each of 20,000 nodes", measure_in_subprocess(time_all_recommendations, 20_000, device))
    print_row(
        "ten for each of 200,000 nodes",
        measure_in_subprocess(time_all_recommendations, 200_000, device),
        target="120 s, 4 GB",
    )
    print_row(
        "ten for one of 200,000 nodes", measure_in_subprocess(time_single_recommendation, 200_000), target="0.2 s"
    )
    print_row("a hub of 20,000", measure_in_subprocess(time_hub_graph, 20_000))
    print_row("a hub of 200,000", measure_in_subprocess(time_hub_graph, 200_000), target="15 times the above")
    print_row("nearly complete, 2,000 nodes", measure_in_subprocess(time_nearly_complete_graph, 2000))
    for name in GRAPHS:  # last, because a subprocess inherits its parent's peak memory
        measure_ndcg(name, device)
