"""An edge split: the pairs on which each split is evaluated, and the edges that are observable for it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.data import name_matching, split_columns
from core.data.dataset import Dataset
from core.data.metadata import TEST, VALIDATION
from core.errors import InputError
from core.graph.links.candidates import generate_candidates
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.pair_space import PairSpace
from core.graph.links.similarity import NodeProfiles
from core.settings.split_syntax import GROUP_SPLIT
from core.settings.training import Settings
from core.tasks.links import edge_splits
from core.tasks.links.candidate_lists import CandidateLists, is_pair_in
from core.tasks.links.edge_splits import EdgeSplit
from core.tasks.links.ratings import find_low_ratings

MAX_SOURCE_COUNTS = {VALIDATION: 1500, TEST: 3000}  # by split
MIN_SOURCE_COUNT, POSITIVE_PAIR_BUDGET = 200, 50_000  # a dense graph needs fewer sources for the same precision


def _get_edge_times(data: Dataset, name: str | None) -> np.ndarray | None:
    """Return the times in the edge column `name`. For a node column, an edge has the later time of its nodes."""
    assert data.edges is not None
    edges = data.edges
    if name is None or (edges.times is not None and name == edges.get_column_name("time")):
        return edges.times
    if match := name_matching.find_column(name, edges.columns):
        times = edges.columns[match]
    else:
        node_times = split_columns.get_row_times(data, name)
        times = np.fmax(node_times[edges.sources], node_times[edges.targets])
    if not isinstance(times, np.ndarray) or np.isnan(times).any():
        raise InputError(f"split_time needs a date or a number for every edge, and {name!r} lacks some.", "split_time")
    return times


def build_full_graph(data: Dataset, settings: Settings) -> ObservedGraph:
    """Build the observed graph of all edges of `data`.

    Timestamps are used only in a temporal split. Edges are not aggregated into node features, because pairs
    have their own features.
    """
    assert data.edges is not None
    times = _get_edge_times(data, settings.split_time) if settings.splits_by_time else None
    edges = replace(data.edges, times=times, summarised=False)
    pair_space = PairSpace.from_dataset(data, settings.recommend_to)
    if low_ratings := find_low_ratings(data.edges, settings.min_rating):
        return ObservedGraph.from_rated_edges(edges, low_ratings.mask, pair_space, settings.edge_weights)
    return ObservedGraph(edges, pair_space, settings.edge_weights)


@dataclass(frozen=True)
class EdgeHoldout:
    """The full graph, and its split into training and held-out edges."""

    full_graph: ObservedGraph
    split: EdgeSplit
    seed: int

    @classmethod
    def from_dataset(cls, data: Dataset, settings: Settings, seed: int) -> Self:
        """Split the edges of `data` as `settings.split` says. `settings.split_seed`, if set, overrides `seed`."""
        graph, seed = build_full_graph(data, settings), seed if settings.split_seed is None else settings.split_seed
        arguments = graph.edges, graph.pair_space, settings.split_fractions, seed
        if settings.splits_by_time:
            return cls(graph, edge_splits.split_by_time(*arguments), seed)
        node_groups = None
        if settings.split_method == GROUP_SPLIT:
            name = settings.split_group
            node_groups = split_columns.get_row_groups(data, name) if name else np.arange(len(data))
        return cls(graph, edge_splits.split_randomly(*arguments, node_groups), seed)

    @property
    def split_indices(self) -> list[int]:
        return sorted(self.split.held_out_edges)

    @cached_property
    def training_graph(self) -> ObservedGraph:
        graph, start_times = self.full_graph, self.split.start_times
        graph = graph.select_edges_before(min(start_times.values())) if start_times else graph
        random_holdouts = [
            edges for split_index, edges in self.split.held_out_edges.items() if split_index not in start_times
        ]
        return graph.exclude_pairs(np.concatenate(random_holdouts)) if random_holdouts else graph

    def get_observed_graph(self, split_index: int) -> ObservedGraph:
        """Return the graph observable in `split_index`.

        That is the training graph, except that a temporal test split also observes the validation period.
        """
        if split_index == TEST and TEST in self.split.start_times and VALIDATION in self.split_indices:
            return self.full_graph.select_edges_before(self.split.start_times[TEST])
        return self.training_graph

    def select_evaluation_rows(self, split_index: int, max_count: int | None) -> np.ndarray:
        """Return the rows of `split` in `split_index`: up to `max_count` edges, then up to `max_count` non-edges.

        The split's rows are in random order, so these are random samples.
        """
        split = self.split
        return np.concatenate(
            [
                np.flatnonzero((split.split_assignment == split_index) & (split.labels == label))[:max_count]
                for label in (1, 0)
            ]
        )

    def mask_ignored_pairs(self, split_index: int, pairs: np.ndarray) -> np.ndarray:
        """Return a mask of the `pairs` that evaluation ignores: the validation edges, in the test split.

        Validation ignores no pairs, because it must not depend on the test edges.
        """
        if split_index != TEST or VALIDATION not in self.split_indices:
            return np.zeros(len(pairs), bool)
        return is_pair_in(pairs, self.full_graph.pair_space.to_positive_pairs(self.split.held_out_edges[VALIDATION]))

    def build_candidate_lists(
        self, split_index: int, graph: ObservedGraph, profiles: NodeProfiles | None
    ) -> CandidateLists:
        """Generate candidates for the nodes that have a held-out edge in `split_index`, or for a sample of them."""
        positive_pairs = graph.candidate_space.to_positive_pairs(self.split.held_out_edges[split_index])
        all_sources = np.unique(positive_pairs[:, 0])
        max_source_count = np.clip(
            POSITIVE_PAIR_BUDGET * len(all_sources) // len(positive_pairs),
            MIN_SOURCE_COUNT,
            MAX_SOURCE_COUNTS[split_index],
        )
        sources = np.random.default_rng([self.seed, split_index]).permutation(all_sources)[:max_source_count]
        pairs = generate_candidates(graph, profiles, np.sort(sources))
        return CandidateLists(
            pairs[~self.mask_ignored_pairs(split_index, pairs)],
            positive_pairs[np.isin(positive_pairs[:, 0], sources)],
            len(all_sources),
        )
