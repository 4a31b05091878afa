"""A two-dimensional preview of a dataset, for the Dataset screen."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph

from core.data.dataset import Dataset
from core.features.encoders import FeatureEncoder
from core.graph.layout import compute_force_layout
from core.inspection.frames import format_class_names

MAX_ROW_COUNT = 1200
MAX_EDGE_COUNT = 3000


def build_preview(data: Dataset) -> dict[str, Any]:
    """Sample `data` for plotting: `points`, `labels`, the `edges` between them, a `legend` and a `title`."""
    rng, adjacency = np.random.default_rng(0), data.adjacency
    rows = np.sort(rng.permutation(len(data))[:MAX_ROW_COUNT])
    edges = np.empty((0, 2), int)
    if adjacency is not None:
        if len(data) > MAX_ROW_COUNT and adjacency.nnz:
            start_node = adjacency.indices[rng.integers(adjacency.nnz)]
            rows = csgraph.breadth_first_order(adjacency, start_node, return_predecessors=False)[:MAX_ROW_COUNT]
        edges = np.column_stack(adjacency[rows][:, rows].nonzero())
        edges = edges[edges[:, 0] < edges[:, 1]]
    if data.positions is not None:
        points, title = data.positions[rows], "positions"
    elif adjacency is not None:
        points, title = compute_force_layout(len(rows), edges), "force-directed layout"
    else:
        points, title = _project_features(data, rows)
    if len(rows) < len(data):
        title += f", {len(rows):,} of {len(data):,}"
    arrays = {
        "points": points.round(4),
        "labels": data.target.primary_class_indices[rows],
        "edges": rng.permutation(edges)[:MAX_EDGE_COUNT],
    }
    return {name: array.tolist() for name, array in arrays.items()} | {
        "title": title,
        "legend": format_class_names(data.classes, data.target.class_descriptions),
    }


def _project_features(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, str]:
    encoder = FeatureEncoder.fit(data.without_labels(), rows, "auto")
    x = encoder.transform(data)[rows]
    if isinstance(x, np.ndarray) and (restored := encoder.invert_transform(x) if x.shape[1] == 2 else None) is not None:
        return restored, " against ".join(encoder.feature_names[::-1])
    components = np.random.default_rng(0).standard_normal((len(rows), 2))
    for _ in range(12):  # subspace iteration, which keeps sparse features sparse
        components = x @ (x.T @ (components - components.mean(axis=0)))
        components = np.linalg.qr(components - components.mean(axis=0)).Q
    return components * len(rows) ** 0.5, "projection: two principal components"
