"""Per-node aggregates of edge columns: the edge count, the total amount, the latest time, and so on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.edges import EdgeColumn, Edges
from core.errors import InputError

MAX_CATEGORY_COUNT = 12  # only the most frequent values of a categorical column are counted
MAX_EDGE_TYPE_COUNT = 4  # numeric columns are aggregated separately only for the most frequent edge types
type EdgeDirection = Literal["in", "out", "all"]
STATISTICS = {
    "total": "sum",
    "mean": "mean",
    "spread of": "std",
    "largest": "max",
    "smallest": "min",
    "first": "min",
    "last": "max",
}
DIRECTION_SUFFIXES = {"in": " received", "out": " sent", "all": ""}


@dataclass(frozen=True)
class EdgeAggregate:
    """One statistic over the incoming, outgoing or all edges of a node."""

    way: EdgeDirection
    statistic: str  # "count", or one of STATISTICS
    column: str | None = None
    where: tuple[str, str] | None = None  # (column, value): aggregate only the edges that have this value

    @property
    def name(self) -> str:
        prefix = "edges" if self.statistic == "count" else f"{self.statistic} {self.column}"
        return prefix + DIRECTION_SUFFIXES[self.way] + (f" ({'='.join(self.where)})" if self.where else "")

    @property
    def source_column(self) -> str:
        """The name of the input column that the aggregate is derived from."""
        return self.column or (self.where[0] if self.where else "edges")

    @property
    def is_time(self) -> bool:
        return self.statistic in ("first", "last")


def get_edge_columns(edges: Edges) -> dict[str, EdgeColumn]:
    """Return every column of `edges` by the user's name, including the weights, times and types."""
    values_by_role = {"weight": edges.weights, "time": edges.times, "type": edges.types}
    columns = {edges.get_column_name(role): values for role, values in values_by_role.items() if values is not None}
    return {**columns, **edges.columns}


def _find_top_categories(values: pd.Categorical, max_count: int) -> list[str]:
    counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)[1:]
    return values.categories[np.sort(np.argsort(-counts, kind="stable")[:max_count])].tolist()


def select_aggregates(edges: Edges | None) -> list[EdgeAggregate]:
    """Return the aggregates that apply to the columns of `edges`."""
    if edges is None or not edges.provides_features:
        return []
    columns = get_edge_columns(edges)
    time_column = edges.get_column_name("time")
    type_column = edges.get_column_name("type")
    numeric_statistics: list[tuple[str, str]] = []
    category_filters: list[tuple[str, str]] = []
    for name, values in columns.items():
        if isinstance(values, pd.Categorical):
            category_filters += [(name, value) for value in _find_top_categories(values, MAX_CATEGORY_COUNT)]
        elif values is not edges.times:
            signed_statistics = ["smallest"] if (values < 0).any() else []
            numeric_statistics += [
                (statistic, name) for statistic in ("total", "mean", "spread of", "largest", *signed_statistics)
            ]
    type_filters = (
        []
        if edges.types is None
        else [(type_column, value) for value in _find_top_categories(edges.types, MAX_EDGE_TYPE_COUNT)]
    )
    directions: tuple[EdgeDirection, ...] = ("in", "out") if edges.directed else ("all",)
    aggregates = []
    for direction in directions:
        for edge_filter in (None, *category_filters):
            aggregates.append(EdgeAggregate(direction, "count", where=edge_filter))
            if edge_filter is None or edge_filter in type_filters:
                aggregates += [
                    EdgeAggregate(direction, statistic, name, edge_filter) for statistic, name in numeric_statistics
                ]
            if edge_filter is None and edges.times is not None:
                aggregates += [
                    EdgeAggregate(direction, "first", time_column),
                    EdgeAggregate(direction, "last", time_column),
                ]
    return aggregates


def compute_aggregates(aggregates: Sequence[EdgeAggregate], edges: Edges, node_count: int) -> list[np.ndarray]:
    """Compute an array of shape (node_count,) for each of `aggregates`.

    For a node without a matching edge, counts and totals are 0 and the other statistics are NaN.
    """
    columns, results = get_edge_columns(edges), []

    def get_column(name: str) -> EdgeColumn:
        if not (match := name_matching.find_column(name, columns)):
            raise InputError(f"The model needs the edge column {name!r}, which this data lacks. Add it.")
        return columns[match]

    for (direction, edge_filter), aggregate_group in groupby(
        aggregates, lambda aggregate: (aggregate.way, aggregate.where)
    ):
        node_indices, edge_indices = _find_incident_edges(edges, direction)
        if edge_filter:
            mask = np.asarray(get_column(edge_filter[0]) == edge_filter[1])[edge_indices]
            node_indices, edge_indices = node_indices[mask], edge_indices[mask]
        groups = pd.Categorical.from_codes(node_indices, pd.RangeIndex(node_count))
        for aggregate in aggregate_group:
            if aggregate.column is None:
                results.append(np.bincount(node_indices, minlength=node_count).astype(np.float64))
                continue
            grouped = pd.Series(get_column(aggregate.column)[edge_indices], dtype=np.float64).groupby(
                groups, observed=False
            )
            method = STATISTICS[aggregate.statistic]
            results.append((grouped.std(ddof=0) if method == "std" else grouped.agg(method)).to_numpy())
    return results


def _find_incident_edges(edges: Edges, direction: EdgeDirection) -> tuple[np.ndarray, np.ndarray]:
    """Return the node and edge index of each incidence. An undirected edge listed in both directions counts once."""
    edge_indices = np.arange(len(edges))
    if direction != "all":
        return edges.targets if direction == "in" else edges.sources, edge_indices
    sorted_endpoints = {
        "low": np.minimum(edges.sources, edges.targets),
        "high": np.maximum(edges.sources, edges.targets),
    }
    edge_table = pd.DataFrame(
        sorted_endpoints | {f"column {name}": values for name, values in get_edge_columns(edges).items()}
    )
    group_ids = edge_table.groupby(list(edge_table), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    is_descending = edges.sources > edges.targets
    edge_indices = edge_indices[~(is_descending & np.isin(group_ids, group_ids[~is_descending]))]
    return np.concatenate([edges.sources[edge_indices], edges.targets[edge_indices]]), np.tile(edge_indices, 2)
