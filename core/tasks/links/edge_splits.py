"""Split a graph's distinct node pairs randomly or by time, and sample as many non-edges as negatives."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from core.data.edges import Edges
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.errors import InputError
from core.graph.links.pair_space import PairSpace, deduplicate_codes, match_codes
from core.tasks.splitters.base import SplitFractions
from core.tasks.splitters.group import GroupSplitter

# Edges are never subsampled below this count, even if a nearly complete graph has fewer non-edges.
MIN_HOLDOUT_EDGE_COUNT = 10_000


@dataclass(frozen=True)
class EdgeSplit:
    """Positive and negative node pairs, with their assignment to the train, validation and test splits."""

    pairs: np.ndarray  # (rows, 2): edges and non-edges
    labels: np.ndarray  # 1 for an edge
    split_assignment: np.ndarray
    # All edges of each held-out split, even if `split_assignment` uses only a sample.
    held_out_edges: dict[int, np.ndarray]
    start_times: dict[int, float] = field(default_factory=dict)  # start time of each split that was cut by time


def encode_unique_pairs(endpoints: np.ndarray, pair_space: PairSpace) -> np.ndarray:
    """Return the sorted unique pair codes of `endpoints`, of shape (edges, 2), ignoring self-loops."""
    return deduplicate_codes(pair_space.encode_pairs(endpoints[endpoints[:, 0] != endpoints[:, 1]]))


def _sample_non_edges(
    pair_space: PairSpace, sources: np.ndarray, edge_codes: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample the codes of up to `count` distinct valid pairs that start at `sources` and are not in `edge_codes`."""

    def encode_non_edges(pairs: np.ndarray) -> np.ndarray:
        codes = encode_unique_pairs(pairs, pair_space)
        return codes[~match_codes(codes, edge_codes)]

    target_counts = pair_space.target_counts[sources]
    if (
        16 * len(edge_codes) > target_counts.sum()
    ):  # dense graph: enumerating all pairs is cheap, and rejection sampling may not terminate
        return rng.permutation(encode_non_edges(pair_space.take_first_targets(sources, target_counts)))[:count]
    non_edge_codes = np.empty(0, np.int64)
    while len(non_edge_codes) < count:
        non_edge_codes = deduplicate_codes(
            np.append(non_edge_codes, encode_non_edges(pair_space.sample_pairs(rng.choice(sources, 2 * count), rng)))
        )
    return rng.permutation(non_edge_codes)[:count]


def _assign_splits(count: int, fractions: SplitFractions, item_name: str) -> np.ndarray:
    validation_count, test_count = (max(round(fraction * count), int(fraction > 0)) for fraction in fractions[1:])
    if validation_count + test_count >= count:
        raise InputError(f"Cannot predict links: the graph has {count or 'no'} {item_name}, too few to split.", "task")
    return np.repeat(
        np.array([TEST, VALIDATION, TRAIN], np.int8),
        [test_count, validation_count, count - validation_count - test_count],
    )


def _assign_by_group(
    pairs: np.ndarray, pair_space: PairSpace, node_groups: np.ndarray, fractions: SplitFractions, seed: int
) -> np.ndarray:
    """Split the groups of the source nodes of `pairs`. A pair with two source nodes takes the later of their splits."""
    is_source = np.zeros(len(pair_space), bool)
    is_source[pair_space.to_positive_pairs(pairs)[:, 0]] = True
    node_assignment = GroupSplitter(node_groups, fractions, seed).assign_splits(np.where(is_source, 0, -1))
    endpoint_assignment = node_assignment[pairs]
    pair_assignment = endpoint_assignment[:, 0] if pair_space.directed else endpoint_assignment.max(axis=1)
    if TRAIN not in pair_assignment:
        raise InputError("Every edge touches a held-out group, so none is left to train on. Use split random.", "split")
    return pair_assignment


def split_randomly(
    edges: Edges, pair_space: PairSpace, fractions: SplitFractions, seed: int, node_groups: np.ndarray | None = None
) -> EdgeSplit:
    """Split `edges` and as many sampled non-edges randomly by the train, validation and test `fractions`.

    With `node_groups`, a group index per node, whole groups of source nodes are held out with all their edges.
    """
    rng = np.random.default_rng(seed)
    codes = rng.permutation(encode_unique_pairs(edges.endpoints, pair_space))
    non_edge_codes = _sample_non_edges(pair_space, pair_space.sources, codes, len(codes), rng)
    non_edge_assignment = _assign_splits(len(non_edge_codes), fractions, "non-edges")
    edge_assignment = (
        _assign_splits(len(codes), fractions, "edges")
        if node_groups is None
        else _assign_by_group(pair_space.decode_pairs(codes), pair_space, node_groups, fractions, seed)
    )
    held_out_edges = {
        split_index: pair_space.decode_pairs(codes[edge_assignment == split_index])
        for split_index in (VALIDATION, TEST)
        if split_index in edge_assignment
    }
    if len(codes) > (max_edge_count := max(MIN_HOLDOUT_EDGE_COUNT, len(non_edge_codes))):
        edge_assignment[rng.permutation(len(codes))[max_edge_count:]] = UNUSED
    pairs = pair_space.decode_pairs(np.concatenate([codes, non_edge_codes]))
    labels = np.repeat([1, 0], [len(codes), len(non_edge_codes)])
    return EdgeSplit(pairs, labels, np.concatenate([edge_assignment, non_edge_assignment]), held_out_edges)


def compute_first_times(edges: Edges, pair_space: PairSpace) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes of the distinct pairs in order of first occurrence, and the times of those occurrences."""
    edges = edges.select_edges(edges.sources != edges.targets)
    first_times = (
        pd.Series(edges.times).groupby(pair_space.encode_pairs(edges.endpoints)).min().sort_values(kind="stable")
    )
    return first_times.index.to_numpy(), first_times.to_numpy()


def find_time_cutoff(times: np.ndarray, count: float) -> int:
    """Return the index into the sorted `times` that leaves about `count` items after it.

    Equal times are never separated; the index is 0 if all times are equal.
    """
    change_indices = np.flatnonzero(np.diff(times)) + 1
    return int(change_indices[np.abs(len(times) - change_indices - count).argmin()]) if len(change_indices) else 0


def split_by_time(edges: Edges, pair_space: PairSpace, fractions: SplitFractions, seed: int) -> EdgeSplit:
    """Split `edges` chronologically by `fractions`, assigning each pair to the split of its first occurrence.

    A held-out pair is evaluated only if its target node appeared before that split.
    """
    if edges.times is None:
        raise InputError(
            "A split by time needs edges with times. Name their column with --time or split_time.", "split"
        )
    codes, times = compute_first_times(edges, pair_space)
    spans, start_times, end = {}, {}, len(codes)
    for split_index in (split_index for split_index in (TEST, VALIDATION) if fractions[split_index]):
        start = find_time_cutoff(times[:end], fractions[split_index] * len(codes))
        if start or split_index == TEST:
            start_times[split_index] = float(times[start])
        else:  # all earlier edges have the same time, so validation takes a random fraction of them
            codes = np.append(codes[np.random.default_rng(seed).permutation(end)], codes[end:])
            start = int(end * fractions[TRAIN] / (fractions[TRAIN] + fractions[VALIDATION]))
        spans[split_index], end = slice(start, end), start
    pairs, labels, assignments, held_out_edges = [], [], [], {}
    for split_index, span in ({TRAIN: slice(0, end)} | spans).items():
        rng, is_seen = np.random.default_rng([seed, split_index]), np.zeros(len(pair_space), bool)
        is_seen[pair_space.decode_pairs(codes[: span.stop if split_index == TRAIN else span.start])] = True
        positive_pairs = pair_space.mask_targets(is_seen).to_positive_pairs(pair_space.decode_pairs(codes[span]))
        positive_codes = rng.permutation(encode_unique_pairs(positive_pairs, pair_space))
        non_edge_codes = _sample_non_edges(
            pair_space.mask_targets(is_seen),
            np.unique(positive_pairs[:, 0]),
            codes[: span.stop],
            len(positive_codes),
            rng,
        )
        if not (len(positive_codes) and len(non_edge_codes)):
            raise InputError("The edges have too few different times to be split by them. Use split random.", "split")
        if split_index != TRAIN:
            held_out_edges[split_index] = pair_space.decode_pairs(positive_codes)
        positive_codes = positive_codes[: max(MIN_HOLDOUT_EDGE_COUNT, len(non_edge_codes))]
        pairs.append(pair_space.decode_pairs(np.concatenate([positive_codes, non_edge_codes])))
        labels.append(np.repeat([1, 0], [len(positive_codes), len(non_edge_codes)]))
        assignments.append(np.full(len(labels[-1]), split_index, np.int8))
    return EdgeSplit(
        np.concatenate(pairs), np.concatenate(labels), np.concatenate(assignments), held_out_edges, start_times
    )
