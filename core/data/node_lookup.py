"""Look up nodes by the id or name that the user gives."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.data.key_matching import match_keys
from core.errors import InputError, make_unknown_name_error

MAX_SUGGESTION_CANDIDATE_COUNT = 20_000  # ids to search for a close match


def get_label_side_rows(data: Dataset) -> np.ndarray:
    """Return the rows that can have a label: all rows, or in a bipartite graph those of the labelled sides."""
    if data.sides is None or not data.target.is_labelled.any():
        return np.arange(len(data))
    return np.flatnonzero(np.isin(data.sides, data.sides[data.target.is_labelled]))


def _locate_queries(queries: pd.Index, ids: pd.Index) -> np.ndarray:
    """Return the index of each of `queries` in `ids`, or -1. Unlike a table's keys, they may mix spellings."""
    indices = ids.get_indexer(queries)  # pandas caches this hash table, which keeps repeated lookups fast
    if (indices < 0).any():
        indices[indices < 0] = match_keys(queries[indices < 0], ids).indices
    return indices


def _match_unique_keys(queries: pd.Index, keys: pd.Index, rows: np.ndarray) -> np.ndarray:
    """For each of `queries`, return the one of `rows` whose key matches it, or -1 if there is none or several."""
    is_unique = ~keys.duplicated(keep=False) & (keys != "")
    return np.append(rows[is_unique], -1)[_locate_queries(queries, keys[is_unique])]


def lookup_rows(data: Dataset, nodes: Sequence[str], default_rows: np.ndarray) -> np.ndarray:
    """Return the row index of each of `nodes`, matched by id and then by name, or -1.

    If the two sides share ids, a bare id refers to one of `default_rows`; "side:id" selects either side.
    """
    queries = pd.Index(nodes, dtype="str")
    rows = _locate_queries(queries, data.unique_ids)
    if (rows < 0).any() and not data.ids.is_unique:
        rows[rows < 0] = _match_unique_keys(queries[rows < 0], data.ids[default_rows], default_rows)
    if (rows < 0).any() and data.names is not None:
        rows[rows < 0] = _match_unique_keys(queries[rows < 0], data.names, np.arange(len(data)))
    return rows


def find_rows(data: Dataset, nodes: Sequence[str], default_rows: np.ndarray) -> np.ndarray:
    """Like `lookup_rows`, but raise InputError for an ambiguous or unknown node, suggesting the closest match."""
    rows = lookup_rows(data, nodes, default_rows)
    if (rows >= 0).all():
        return rows
    unmatched = nodes[int(rows.argmin())]
    names = data.ids if data.names is None else data.names
    if len(matches := data.unique_ids[(data.ids == unmatched) | (names == unmatched)]) > 1:
        raise InputError(f"{len(matches)} nodes are called {unmatched!r}. Give an id, such as {matches[0]!r}.")
    candidates = data.ids[default_rows].append(names[default_rows]).dropna().unique()
    if len(candidates) > MAX_SUGGESTION_CANDIDATE_COUNT:  # a single typo leaves one half of the string intact
        midpoint = len(unmatched) // 2
        candidates = candidates[
            candidates.str.startswith(unmatched[:midpoint]) | candidates.str.endswith(unmatched[midpoint + 1 :])
        ]
        candidates = candidates[
            np.argsort(abs(candidates.str.len() - len(unmatched)), kind="stable")[:MAX_SUGGESTION_CANDIDATE_COUNT]
        ]
    raise make_unknown_name_error("node", unmatched, candidates.tolist())


def find_row(data: Dataset, node: object) -> int:
    """Return the row index of `node`. An id that both sides share refers to the labelled side."""
    return int(find_rows(data, [str(node)], get_label_side_rows(data))[0])
