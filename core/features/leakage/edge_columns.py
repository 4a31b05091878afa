"""Apply the probe to the edge columns, which are summarised per node."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset
from core.data.edge_aggregates import get_edge_columns
from core.data.edges import EdgeColumn, Edges
from core.data.schema import EDGES
from core.features.leakage import availability, dependence, probe
from core.features.leakage.dependence import SEARCH_SIGNIFICANCE
from core.features.leakage.leak import Leak, Reason, get_input_name
from core.features.leakage.markers import MAX_TERM_MARKER_COUNT
from core.features.leakage.sample import MAX_WIDE_ROW_COUNT, Sample

MAX_EDGE_COUNT = 200_000  # edges that are read in each direction
MIN_ENDPOINT_COUNT = 30  # the edges of fewer nodes are too dependent on each other for a test


def _subsample_edges(mask: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(mask)
    return indices[:: len(indices) // MAX_EDGE_COUNT + 1]


def _probe_edge_values(values: EdgeColumn, positions: np.ndarray, sample: Sample, is_time: bool) -> Reason | None:
    """Probe `values`, one for each incident edge of the node at `positions` in `sample`."""
    if isinstance(values, pd.Categorical):
        codes = values.codes.astype(np.int64) + 1
        counts = sparse.csr_array((np.ones(len(codes)), (positions, codes)))
        fractions = sparse.csr_array(counts / counts.sum(axis=1)[:, None])
        has_any_or_all = sparse.hstack([fractions > 0, fractions > 1 - 1e-9], format="csr", dtype=np.float32)
        if len(probe.find_leaking_indicators(has_any_or_all, sample, MAX_TERM_MARKER_COUNT)):
            return Reason.DETERMINES
        summaries = [pd.Series(pd.Categorical.from_codes(counts.argmax(axis=1) - 1, dtype=values.dtype))]
    else:
        groups = pd.Series(values).groupby(positions)
        summaries = [groups.min(), groups.max()]
        summaries = [pd.to_datetime(times, unit="s") for times in summaries] if is_time else summaries
    return next(filter(None, (probe.probe_column(column, sample, SEARCH_SIGNIFICANCE) for column in summaries)), None)


def _select_training_edges(edges: Edges, node_positions: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of edges between training rows, and a code for the pair of labels that each joins."""
    is_training = (node_positions >= 0) & (node_positions < sample.train_count)
    indices = _subsample_edges(is_training[edges.sources] & is_training[edges.targets])
    sources, targets = node_positions[edges.sources[indices]], node_positions[edges.targets[indices]]
    if sample.labels is None or min(len(np.unique(sources)), len(np.unique(targets))) < MIN_ENDPOINT_COUNT:
        return indices[:0], indices[:0]
    return indices, pd.factorize(sample.labels[sources] * (sample.labels.max() + 1) + sample.labels[targets])[0]


def _encode_edge_values(values: EdgeColumn) -> np.ndarray:
    """Return a non-negative code per value; with many distinct values, 1 for the most frequent and otherwise 0."""
    codes = pd.factorize(values)[0] + 1
    return codes if codes.max() <= probe.MAX_CODE_COUNT else (codes == np.bincount(codes).argmax()).astype(np.int64)


def _is_available_per_node(values: EdgeColumn, positions: np.ndarray, sample: Sample) -> bool:
    """Return whether unlabelled nodes resemble training nodes in the value that all of their edges share, if any."""
    groups = pd.Series(_encode_edge_values(values)).groupby(positions)
    return availability.is_available(np.where(groups.min() == groups.max(), groups.min() + 1, 0), sample)


def iter_edge_leaks(data: Dataset, sample: Sample, exempt_names: Collection[str]) -> Iterator[Leak]:
    """Yield the edge columns, except `exempt_names`, that leak the label of their source, their target or either.

    Each end is probed even in an undirected graph, whose aggregates mix the two.
    """
    assert data.edges is not None
    edges, sample = data.edges, sample.limit_training_rows(MAX_WIDE_ROW_COUNT)
    columns = {
        name: values
        for name, values in get_edge_columns(edges).items()
        if get_input_name(name, exempt_names) not in exempt_names
        and (edges.provides_features or values is edges.weights)
    }
    if not columns:
        return
    date_names = {column.name for column in data.columns if column.part == EDGES and column.role == "date"}
    date_names |= {edges.get_column_name("time")} if edges.dated else set()
    node_positions = np.full(len(data), -1, np.int32)
    node_positions[sample.rows] = np.arange(len(sample.rows))
    incidences = []
    for endpoints in (edges.sources, edges.targets):
        edge_indices = _subsample_edges(node_positions[endpoints] >= 0)
        incidences.append(np.stack([node_positions[endpoints[edge_indices]], edge_indices]))
    for positions, edge_indices in (*incidences, np.hstack(incidences)):
        has_edges = np.bincount(positions, minlength=len(sample.rows)) > 0
        if not (connected_sample := sample.select_rows(has_edges)).train_count:
            continue
        positions = (np.cumsum(has_edges) - 1)[positions]
        for name in list(columns):
            values = columns[name][edge_indices]
            if reason := _probe_edge_values(values, positions, connected_sample, name in date_names):
                del columns[name]
                yield Leak(name, reason, EDGES)
    # A column that follows from the labels of both ends, such as "either is a fraud", need not determine one label.
    training_edges, label_pairs = _select_training_edges(edges, node_positions, sample)
    for name, values in columns.items() if len(training_edges) else ():
        is_derived = dependence.is_label_determined(label_pairs, _encode_edge_values(values[training_edges]))
        if is_derived and not _is_available_per_node(values[edge_indices], positions, connected_sample):
            yield Leak(name, Reason.FOLLOWS_LABELS, EDGES)
