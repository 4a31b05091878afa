"""Build the dataset report: what was loaded, how it was transformed, and potential problems for a model."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from core.data.dataset import Dataset
from core.data.metadata import SPLIT_NAMES, TRAIN, DatasetReport, DatasetSummary
from core.data.schema import LEFT_OUT
from core.data.target import Target
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.features.leakage import find_target_leakage, summarize_without_leaks
from core.settings.training import Settings
from core.tasks.splitters import split_rows


def build_dataset_report(data: Dataset) -> DatasetReport:
    """Build the report for `data`. Target leakage is detected on the training rows of the default split."""
    class_counts = dict(zip(data.classes, data.target.class_counts.tolist(), strict=True))
    leaks = []
    if data.summary.labelled:
        with suppress(InputError):  # the given split has no training rows; starting a run reports that
            split_assignment = split_rows(data, Settings(split="own" if data.summary.own_splits else "60/20/20"), 0)
            leaks = find_target_leakage(data, np.flatnonzero(split_assignment == TRAIN))
    data_summary = summarize_without_leaks(data, leaks)
    columns = [
        replace(column, role=LEFT_OUT, reason="target leakage")
        if any((column.name, column.part) == (leak.name, leak.part) for leak in leaks)
        else column
        for column in data.columns
    ]
    notes = [
        *data.notes,
        *(leak.note for leak in leaks),
        *_make_label_notes(class_counts, data.target.is_multilabel),
        *_make_split_notes(data),
    ]
    component_count = homophily = None
    if data.adjacency is not None:
        # The matrix is symmetric, so its strong components are its components, and computing them needs no transpose.
        component_count, component_labels = connected_components(data.adjacency, connection="strong")
        homophily = _compute_homophily(data.adjacency, data.target)
        notes += _make_component_notes(data, component_labels)
    return DatasetReport(
        data.name,
        data_summary,
        class_counts,
        component_count,
        homophily,
        columns,
        notes,
        summary=format_summary_line(data, data_summary),
        decisions=data.reading.decisions,
        sides=_count_side_nodes(data),
        quantity=_compute_target_statistics(data),
        label_cardinality=_compute_label_cardinality(data.target),
    )


def format_summary_line(data: Dataset, data_summary: DatasetSummary) -> str:
    """Describe the size, label and features of `data` on one line."""
    clauses = [format_count(data_summary.nodes, "row") if data.edges is None else _format_graph_summary(data)]
    label = f"label {data.target.name!r}" if data.target.name else "label"
    if target_statistics := _compute_target_statistics(data):
        clauses.append(f"{label} from {target_statistics['least']:,.6g} to {target_statistics['most']:,.6g}")
    elif (cardinality := _compute_label_cardinality(data.target)) is not None:
        clauses.append(f"{label} with {format_count(data_summary.classes, 'label')}, {cardinality:.2g} per row")
    else:
        clauses.append(
            f"{label} with {format_count(data_summary.classes, 'class', 'classes')}"
            if data_summary.classes
            else "no label"
        )
    if 0 < data_summary.labelled < data_summary.nodes:
        clauses[-1] += f", {data_summary.nodes - data_summary.labelled:,} unlabelled"
    edge_feature_note = f" ({data_summary.edge_features:,} from the edges)" if data_summary.edge_features else ""
    return "; ".join([*clauses, format_count(data_summary.features, "feature") + edge_feature_note]) + "."


def _format_graph_summary(data: Dataset) -> str:
    edges, side_sizes = data.edges, _count_side_nodes(data)
    assert edges is not None
    side_text = " + ".join(f"{size:,} {name}" for name, size in side_sizes.items())
    edge_count = len(edges) if edges.directed or edges.times is not None else data.summary.edges or 0
    text = f"{format_count(len(data), 'node')}{f' ({side_text})' if side_sizes else ''}, "
    text += format_count(edge_count, "directed edge" if edges.directed else "edge")
    if endpoint_columns := data.reading.get_value("ends"):
        text += (" from {!r} to {!r}" if edges.directed else " between {!r} and {!r}").format(*endpoint_columns)
    values_by_role = {"weight": edges.weights, "time": edges.times, "type": edges.types}
    roles = [f"{role} {edges.get_column_name(role)!r}" for role, values in values_by_role.items() if values is not None]
    return ", ".join([text, *roles])


def _count_side_nodes(data: Dataset) -> dict[str, int]:
    if data.sides is None:
        return {}
    return dict(zip(data.side_names, np.bincount(data.sides, minlength=2).tolist(), strict=True))


def _compute_target_statistics(data: Dataset) -> dict[str, float]:
    if not data.target.is_numeric or not data.summary.labelled:
        return {}
    return dict(zip(("least", "median", "most"), np.nanquantile(data.target.values, (0, 0.5, 1)).tolist(), strict=True))


def _compute_label_cardinality(target: Target) -> float | None:
    if not target.is_multilabel or not target.is_labelled.any():
        return None
    return float(target.class_counts.sum() / target.is_labelled.sum())


def _compute_homophily(adjacency: sparse.csr_array, target: Target) -> float | None:
    """Return the fraction of the edges between labelled nodes whose endpoints share a class or any label."""
    if target.is_multilabel:
        sources, targets = adjacency[target.is_labelled][:, target.is_labelled].nonzero()
        is_shared = np.zeros(len(sources), bool)
        for label_bits in np.packbits(target.values[target.is_labelled], axis=1).T:
            is_shared |= (label_bits[sources] & label_bits[targets]) > 0
        return float(is_shared.mean()) if len(sources) else None
    labels = target.class_indices.astype(np.int32)
    source_labels, target_labels = np.repeat(labels, np.diff(adjacency.indptr)), labels[adjacency.indices]
    is_labelled = (source_labels >= 0) & (target_labels >= 0)
    return (
        float(((source_labels == target_labels) & is_labelled).sum() / is_labelled.sum()) if is_labelled.any() else None
    )


def _make_label_notes(class_counts: dict[str, int], is_multilabel: bool) -> list[str]:
    notes = []
    if singleton_classes := [name for name, count in class_counts.items() if count == 1]:
        notes.append(
            f"{format_count(len(singleton_classes), 'class has', 'classes have')} only one member, which cannot "
            "be both learned from "
            f"and tested on: {format_list(singleton_classes)}."
        )
    if len(class_counts) == 1 and not is_multilabel:
        notes.append("There is only one class; classification needs at least two.")
    return notes


def _make_split_notes(data: Dataset) -> list[str]:
    if data.splits is None:
        return []
    sizes = ", ".join(
        f"{int((data.splits[0] == split_index).sum()):,} {name}" for split_index, name in enumerate(SPLIT_NAMES)
    )
    if len(data.splits) == 1:
        return [f"Comes with its own split: {sizes}."]
    return [f"Comes with {len(data.splits)} splits of its own; the first has {sizes}."]


def _make_component_notes(data: Dataset, component_labels: np.ndarray) -> list[str]:
    notes, sizes = [], np.bincount(component_labels)
    if len(sizes) > 1:
        notes.append(f"The graph has {len(sizes):,} components; the largest holds {format_count(sizes.max(), 'node')}.")
    if isolated_count := int((sizes == 1).sum()):
        notes.append(f"{format_count(isolated_count, 'node has', 'nodes have')} no edges.")
    has_label = np.zeros(len(sizes), bool)
    has_label[component_labels[data.target.is_labelled]] = True
    if has_label.any() and len(unreachable_ids := data.ids[~has_label[component_labels]]):
        notes.append(
            f"{format_count(len(unreachable_ids), 'node has', 'nodes have')} no path to any label: "
            f"{format_list(unreachable_ids)}."
        )
    return notes
