"""Infer whether a graph is bipartite, as with users and items, and which side a node table describes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from core.data.key_matching import match_keys
from core.data.name_matching import normalize_name
from core.data.schema import AmbiguousInputError, Answer, Decision
from core.io.schema import column_names
from core.io.tables.cells import Cells

MIN_EDGE_COUNT = 100  # below this, id ranges are not evidence


def infer_from_shared_ids(
    endpoint_names: Sequence[str],
    ids: pd.Index,
    sources: np.ndarray,
    targets: np.ndarray,
    is_in_node_table: bool,
    is_movielens: bool,
) -> Decision:
    """Decide whether an id in both endpoint columns is two nodes, such as a user and an item with one number.

    `is_in_node_table` means that a node table has a row for nearly every id. `is_movielens` means that the file has
    no header and the delimiter "::", a layout that is used for users and items.
    """
    has_bipartite_names = column_names.is_bipartite_pair(*endpoint_names)
    numeric_ids = Cells.from_values(ids).float_values
    if has_bipartite_names:
        return Decision(True, "the ends are named after two kinds of thing")
    if is_movielens and numeric_ids is not None and not _is_unipartite(sources, targets, len(ids)):
        return Decision(True, "it is laid out like MovieLens, and nothing ties equal numbers together")
    if numeric_ids is None or is_in_node_table or column_names.is_role_pair(*endpoint_names):
        return Decision(False, "both ends hold the same ids")
    has_separate_ranges = len(sources) >= MIN_EDGE_COUNT and _has_separate_id_ranges(numeric_ids, sources, targets)
    has_id_names = has_bipartite_names is None and all(map(column_names.is_id, endpoint_names))
    if not (has_separate_ranges or has_id_names) or _is_unipartite(sources, targets, len(ids)):
        return Decision(False, "both ends hold the same ids")
    if has_separate_ranges and has_bipartite_names is None and (sources == targets).any():
        return Decision(True, "each column counts its own ids, and nothing ties equal numbers together")
    example = ids[np.intersect1d(sources[:10_000], targets)[0] if np.isin(sources[:10_000], targets).any() else 0]
    raise AmbiguousInputError(
        f"Is {example} in {endpoint_names[0]!r} the same node as {example} in {endpoint_names[1]!r}?",
        [
            Answer("yes: the ends are one kind of thing", {"two_mode": False}),
            Answer("no: they are two kinds, such as users and items", {"two_mode": True}),
        ],
    )


def _has_separate_id_ranges(numeric_ids: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> bool:
    """Return whether each column holds nearly every integer from 0 or 1 up, and their maxima differ by over 10%."""
    id_ranges = [
        numeric_ids[np.bincount(endpoints, minlength=len(numeric_ids)) > 0] for endpoints in (sources, targets)
    ]
    are_contiguous = all(id_range.min() <= 2 and len(id_range) >= 0.85 * id_range.max() for id_range in id_ranges)
    smaller_max, larger_max = sorted(id_range.max() for id_range in id_ranges)
    return are_contiguous and larger_max > 1.1 * smaller_max


def _is_unipartite(sources: np.ndarray, targets: np.ndarray, node_count: int) -> bool:
    """Return whether equal source and target ids are evidently the same node.

    The evidence is sorted pairs, no self-loops where chance predicts several, or reciprocity far above chance.
    """
    out_degrees, in_degrees = (
        np.bincount(endpoints, minlength=node_count).astype(np.float64) for endpoints in (sources, targets)
    )
    expected_loop_count, is_loop = out_degrees @ in_degrees / len(sources), sources == targets
    if not is_loop.any() and (expected_loop_count >= 5 or (sources < targets).all() or (sources > targets).all()):
        return True
    first, second = sources[~is_loop].astype(np.int64), targets[~is_loop].astype(np.int64)
    reciprocal_count = np.isin(np.unique(first * node_count + second), second * node_count + first).sum()
    return bool(reciprocal_count > 3 * expected_loop_count**2 + 10)


def infer_from_disjoint_ids(endpoint_names: Sequence[str], sources: np.ndarray, targets: np.ndarray) -> Decision:
    """Decide whether a graph with disjoint `sources` and `targets` is bipartite.

    It needs two entity types or two kinds of id as names, or several edges per node: a few pairs or a star are
    disjoint by chance.
    """
    if endpoint_names and column_names.is_bipartite_pair(*endpoint_names):
        return Decision(True, "the ends are named after two kinds of thing")
    side_sizes = [int((np.bincount(endpoints) > 0).sum()) for endpoints in (sources, targets)]
    has_id_names = bool(endpoint_names) and all(map(column_names.is_id, endpoint_names))
    has_unlike_names = has_id_names and column_names.is_bipartite_pair(*endpoint_names) is None
    if len(sources) >= max(20, 0 if has_unlike_names else 1.2 * sum(side_sizes)) and min(side_sizes) > 2:
        return Decision(True, "no node is both a source and a target")
    return Decision(False)


def find_side_column(columns: Mapping[str, Cells], sources: np.ndarray, targets: np.ndarray) -> str | None:
    """Find a two-valued column with a name such as bipartite or type, whose value differs across every edge."""
    for name, column in columns.items():
        if normalize_name(name) in column_names.SIDE_NAMES and not column.null_count and column.unique_count == 2:
            codes = pd.factorize(column.to_series())[0]
            if len(sources) and (codes[sources] != codes[targets]).all():
                return name
    return None


def infer_described_side(
    side_names: Sequence[str], side_ids: Sequence[pd.Index], keys: Mapping[str, pd.Index]
) -> Decision:
    """Choose the side that a column of `keys` is named after, or else the side whose ids match clearly better."""
    endpoint_roles = "source", "target"
    for endpoint_role, side_name in zip(endpoint_roles, side_names, strict=True):
        if any(column_names.get_entity_type(name) == column_names.get_entity_type(side_name) != "" for name in keys):
            return Decision(endpoint_role, "going by the name of its id column")

    source_similarity, target_similarity = (
        max((match_keys(key_ids, ids).jaccard_similarity for key_ids in keys.values()), default=0) for ids in side_ids
    )
    if abs(source_similarity - target_similarity) > 0.1:
        return Decision(endpoint_roles[source_similarity < target_similarity], "its ids match that side's")
    answers = [
        Answer(f"those in {name!r}", {"side": endpoint_role})
        for endpoint_role, name in zip(endpoint_roles, side_names, strict=True)
    ]
    raise AmbiguousInputError(
        "The two sides of the graph share ids. Which nodes do the labels and features describe?", answers
    )


def match_isolated_nodes(columns: Mapping[str, Cells], is_target: np.ndarray, is_isolated: np.ndarray) -> np.ndarray:
    """Return whether each isolated node's filled `columns` are more like those of the targets than of the sources."""
    is_source, scores = ~is_target & ~is_isolated, np.zeros(is_isolated.sum())
    for column in columns.values():
        is_filled = column.values.is_valid().to_numpy()
        scores += is_filled[is_isolated] * (is_filled[is_target].mean() - is_filled[is_source].mean())
    return scores > 0.5
