"""Link recommendations and pair scores, expressed in the user's node ids."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.errors import InputError
from core.graph.links.explanations import explain_pairs
from core.inference.node_ids import NodeIdResolver
from core.tasks.links.recommender import Recommender

TOP_LINK_COUNT = 1000
MAX_ROW_COUNT = 100_000_000


class LinkPredictor:
    """Wraps a Recommender to accept node ids and return tables."""

    def __init__(
        self, data: Dataset, recommender: Recommender, compute_context: Callable[[], AbstractContextManager]
    ) -> None:
        self.data, self.recommender, self.compute_context = data, recommender, compute_context
        self.graph = recommender.observed_graph
        self.id_resolver = NodeIdResolver(data, self.graph.pair_space.node_types % 2)

    @cached_property
    def display_names(self) -> list[str]:
        """Each node's name, or its id if it has none."""
        ids, names = self.data.ids.tolist(), self.data.names
        return ids if names is None else [name or node_id for name, node_id in zip(names.fillna(""), ids, strict=True)]

    @cached_property
    def _search_table(self) -> pd.DataFrame:
        """Lower-case ids and names, indexed by node: source nodes first, then by descending degree."""
        is_source = np.isin(np.arange(self.graph.node_count), self.graph.pair_space.sources)
        text_table = pd.DataFrame(
            {"id": self.data.ids, "with side": self.data.unique_ids, "name": self.display_names}, dtype="str"
        )
        return text_table.iloc[np.lexsort((-self.graph.degree, ~is_source))].apply(lambda column: column.str.lower())

    def search_nodes(self, text: str) -> np.ndarray:
        """Return the indices of the nodes whose id or name contains `text`, exact matches first."""
        text_table, text = self._search_table, text.strip().lower()
        matches = text_table[
            text_table["with side"].str.contains(text, regex=False) | text_table["name"].str.contains(text, regex=False)
        ]
        return matches.index.to_numpy()[np.argsort(~matches.eq(text).any(axis=1).to_numpy(), kind="stable")]

    def _build_pair_table(self, pairs: np.ndarray, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"source": self.data.ids[pairs[:, 0]], "target": self.data.ids[pairs[:, 1]], **columns})

    def explain_pairs(self, pairs: np.ndarray) -> list[str]:
        """Return a textual reason for each of `pairs`, node indices of shape (pairs, 2)."""
        with self.compute_context():
            return explain_pairs(self.graph, self.recommender.pair_encoder.profiles, pairs, self.display_names)

    def find_top_targets(self, sources: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the pairs, ranks and scores of the `top` targets of each of `sources`, in the order of `sources`."""
        if not isinstance(top, Integral) or isinstance(top, bool) or top < 1:
            raise InputError(f"top must be an integer, at least 1; got {top!r}.", "top")
        unique_sources, first_indices = np.unique(sources, return_index=True)
        if len(unique_sources) * (top := min(top, self.graph.node_count)) > MAX_ROW_COUNT:
            raise InputError(
                f"That would be over {MAX_ROW_COUNT:,} rows. Make top smaller, or name fewer nodes.", "top"
            )
        with self.compute_context():
            pairs, ranks, scores = self.recommender.recommend_targets(unique_sources, top)
        order = np.argsort(first_indices[np.searchsorted(unique_sources, pairs[:, 0])], kind="stable")
        return pairs[order], ranks[order], scores[order]

    def recommend_links(self, top: int, nodes: Any, include_reasons: bool) -> pd.DataFrame:
        """Return a table of the `top` new links of each of the ids `nodes`, or of every source node if None."""
        if nodes is None:
            sources = self.graph.pair_space.sources
        else:
            sources = self.id_resolver.resolve_ids(
                nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
            )
        pairs, ranks, scores = self.find_top_targets(sources, top)
        table = self._build_pair_table(pairs, rank=ranks, score=scores)
        return table.assign(reason=pd.array(self.explain_pairs(pairs), "str")) if include_reasons else table

    def score_pairs(self, id_pairs: Any, include_reasons: bool) -> pd.DataFrame:
        """Return a table with the score of each of `id_pairs`."""
        pairs = self.id_resolver.resolve_pairs(id_pairs)
        with self.compute_context():
            table = self._build_pair_table(pairs, score=self.recommender.score_pairs(pairs))
        if not include_reasons:
            return table
        reason_texts = pd.Series(self.explain_pairs(pairs), dtype="str")
        special_cases = [
            (table["score"] == 1, "it is an edge already"),
            ((table["score"] == 0) & self.graph.is_negative(pairs), "it has a low rating already"),
            (table["score"] == 0, "the graph has no such edges"),
        ]
        return table.assign(reason=reason_texts.case_when(special_cases))

    def predict_top_links(self) -> pd.DataFrame:
        """Return a table of the TOP_LINK_COUNT most probable missing links in the graph."""
        with self.compute_context():
            pairs, scores = self.recommender.find_top_pairs(TOP_LINK_COUNT)
        return self._build_pair_table(pairs, score=scores)
