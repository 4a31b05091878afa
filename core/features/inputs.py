"""Build the node features that a model receives, according to the `input` setting."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse

from core.data.dataset import Dataset, Matrix
from core.features.cache import get_cached
from core.features.encoders import FeatureEncoder
from core.features.label_inputs import append_label_columns
from core.features.neighbor_aggregates import LabelFolds, ObservedLabels
from core.features.neighborhood_features import FeatureReduction, NeighborhoodFeatures
from core.features.timeline import Timeline
from core.graph.causal import CausalGraph
from core.graph.degree import compute_degree_statistics
from core.graph.operators import Graph
from core.graph.sparse import Features, to_constant_features
from core.graph.structure import StructuralFeature, compute_degree_features, compute_structural_features
from core.graph.weights import normalize_edge_weights
from core.models.registry import get_model_entry
from core.settings.training import NEIGHBORHOOD_INPUTS, Settings
from core.settings.traits import Trait

FittedState = dict[str, Any]  # the fitted preprocessing state, as JSON values and arrays


@dataclass(frozen=True)
class NodeInputs:
    """The input matrix of shape (nodes, features), with the preprocessing state that produced it."""

    matrix: Matrix
    encoder: FeatureEncoder | None = None  # None if nothing was fitted
    axis_names: list[str] = field(default_factory=lambda: ["x0", "x1"])  # the names of the first two columns
    notes: list[str] = field(default_factory=list)
    extra_state: FittedState = field(default_factory=dict)  # fitted state other than the encoder's
    label_column_count: int = 0  # number of trailing columns that hold the training labels
    neighborhood_features: NeighborhoodFeatures | None = (
        None  # the source of `matrix`, if it aggregates over neighbours
    )

    @property
    def fitted_state(self) -> FittedState | None:
        return self.encoder.to_json() | self.extra_state if self.encoder else None

    def to_tensor(self, settings: Settings, device: torch.device) -> Features:
        """Return `matrix` on `device`. It is dense for a custom model."""
        matrix = self.matrix
        if get_model_entry(settings).has_trait(Trait.PARAMETERS) and not isinstance(matrix, np.ndarray):
            matrix = matrix.toarray()  # custom modules expect dense tensors
        return to_constant_features(matrix, device)


def _build_timeline(data: Dataset, settings: Settings) -> Timeline | None:
    """Return the timeline that limits each node to its past, or None if `settings` impose no such limit."""
    is_limited = settings.splits_by_time and data.edges is not None
    return Timeline.from_dataset(data, settings.split_time) if is_limited else None


def _get_graph_key(settings: Settings) -> tuple[Any, ...]:
    return settings.edge_weights, settings.splits_by_time and (settings.split_time,)


def build_weighted_adjacency(data: Dataset, settings: Settings) -> sparse.csr_array:
    """Return the symmetric adjacency matrix of `data`, with weights normalised by `settings.edge_weights`.

    In a split by time it is asymmetric: a row lists only the node's past neighbours.
    """
    if timeline := _build_timeline(data, settings):
        return timeline.build_adjacencies(settings.edge_weights)[0]
    return normalize_edge_weights(data.adjacency, settings.edge_weights)


def _build_weighted_directed_adjacency(data: Dataset, settings: Settings) -> sparse.csr_array:
    return normalize_edge_weights(data.directed_adjacency, settings.edge_weights)


def build_adjacencies(data: Dataset, settings: Settings) -> list[sparse.csr_array]:
    """Return the symmetric adjacency matrix and, for a directed graph, the outgoing and incoming matrices."""
    if timeline := _build_timeline(data, settings):
        return timeline.build_adjacencies(settings.edge_weights)
    if not data.summary.directed:
        return [build_weighted_adjacency(data, settings)]
    return [
        build_weighted_adjacency(data, settings),
        outgoing := _build_weighted_directed_adjacency(data, settings),
        sparse.csr_array(outgoing.T),
    ]


def get_graph(data: Dataset, settings: Settings, device: torch.device) -> Graph | None:
    """Return the cached graph operators of `data` on `device`, or None if it has no graph."""
    if data.adjacency is None:
        return None

    def build_graph() -> Graph:
        if settings.splits_by_time:
            return CausalGraph(build_adjacencies(data, settings), device)
        directed_factory = (
            partial(_build_weighted_directed_adjacency, data, settings) if data.summary.directed else None
        )
        return Graph(build_weighted_adjacency(data, settings), device, directed=directed_factory)

    return get_cached(data, (device, *_get_graph_key(settings)), build_graph)


def build_node_inputs(
    data: Dataset, settings: Settings, observed_labels: ObservedLabels, fitted_state: FittedState | None = None
) -> NodeInputs:
    """Encode `data` with `fitted_state` if it is given, or else fit on the rows of `observed_labels`."""
    if not observed_labels.values.shape[1]:  # the samples are not nodes, and `data` has only their observable edges
        settings = settings.model_copy(update={"split": "100"})
    inputs = _build_base_inputs(data, settings, observed_labels, fitted_state)
    if not (settings.shown_labels or get_model_entry(settings).has_trait(Trait.READS_LABELS)):
        return inputs
    return replace(
        inputs,
        matrix=append_label_columns(inputs.matrix, observed_labels),
        label_column_count=observed_labels.values.shape[1] + 1,
    )


def _build_base_inputs(
    data: Dataset, settings: Settings, observed_labels: ObservedLabels, fitted_state: FittedState | None
) -> NodeInputs:
    if settings.input == "identity":
        return NodeInputs(sparse.eye_array(len(data), dtype=np.float32, format="csr"))
    if settings.input == "eigenmap" or (settings.input == "embedding" and not data.summary.features):
        return _build_spectral_inputs(data, settings, observed_labels.rows)
    timeline = _build_timeline(data, settings)
    adjacency = timeline.build_adjacencies("none")[0] if timeline else data.adjacency
    if settings.input == "auto":  # the model takes no input; the degree provides a second axis for plots
        degree = np.zeros(len(data)) if adjacency is None else np.diff(adjacency.indptr)
        return NodeInputs(np.log1p(degree, dtype=np.float32)[:, None])
    input_data = fit_data = data
    if settings.input == "degree":
        input_data = fit_data = data.replace_features(compute_degree_statistics(adjacency))
    elif timeline and not fitted_state:
        fit_data = timeline.select_period(observed_labels.rows)
    encoder = (
        FeatureEncoder.from_json(fitted_state)
        if fitted_state
        else FeatureEncoder.fit_with_settings(fit_data, observed_labels.rows, settings)
    )
    features = timeline.encode_features(encoder, input_data) if timeline else encoder.transform(input_data)
    if settings.input in NEIGHBORHOOD_INPUTS:
        return _build_neighborhood_inputs(
            data, settings, NodeInputs(features, encoder, notes=encoder.notes), observed_labels, fitted_state
        )
    if settings.input not in ("both", "embedding"):
        return NodeInputs(features, encoder, encoder.feature_names[:2], encoder.notes)
    eigenmap_inputs = _build_spectral_inputs(data, settings, observed_labels.rows)
    notes = [*encoder.notes, *eigenmap_inputs.notes]
    if isinstance(features, np.ndarray):
        return NodeInputs(np.hstack([features, eigenmap_inputs.matrix]), encoder, notes=notes)
    # Sparse rows have approximately unit norm, so the eigenmap rows are scaled to match.
    matrix = sparse.hstack([features, eigenmap_inputs.matrix / np.float32(settings.dimensions**0.5)], format="csr")
    return NodeInputs(matrix, encoder, notes=notes)


def _build_neighborhood_inputs(
    data: Dataset,
    settings: Settings,
    base_inputs: NodeInputs,
    observed_labels: ObservedLabels,
    fitted_state: FittedState | None,
) -> NodeInputs:
    def compute_graph_structure() -> tuple[list[sparse.csr_array], list[StructuralFeature]]:
        adjacencies = build_adjacencies(data, settings)
        if settings.splits_by_time:  # the other measures, such as PageRank, depend on later nodes
            return adjacencies, compute_degree_features(adjacencies[0])
        return adjacencies, compute_structural_features(
            adjacencies[0], adjacencies[1] if data.summary.directed else None
        )

    adjacencies, measures = get_cached(data, ("structure", *_get_graph_key(settings)), compute_graph_structure)
    structural_features = np.column_stack([measure.columns for measure in measures]).astype(np.float32)
    if fitted_state:
        reduction = FeatureReduction(**fitted_state["narrowing"]) if fitted_state["narrowing"] else None
    else:
        reduction = FeatureReduction.fit(
            base_inputs.matrix[observed_labels.rows] if settings.splits_by_time else base_inputs.matrix
        )
    if settings.input == "everything":
        eigenmap = _build_spectral_inputs(data, settings, observed_labels.rows).matrix
        structural_features = np.hstack([structural_features, eigenmap])
    neighborhood_features = NeighborhoodFeatures(
        base_inputs.matrix,
        measures,
        structural_features,
        adjacencies,
        LabelFolds.from_labels(observed_labels, len(data)),
        reduction,
    )
    matrix = neighborhood_features.build_matrix()
    reference = matrix[observed_labels.rows] if settings.splits_by_time else matrix
    extra_state = fitted_state or {
        "narrowing": reduction and vars(reduction),
        "centre": reference.mean(axis=0),
        "scale": np.where((std := reference.std(axis=0)) > 1e-6, std, 1),
    }
    matrix -= extra_state["centre"]
    matrix /= extra_state["scale"]
    return replace(base_inputs, matrix=matrix, extra_state=extra_state, neighborhood_features=neighborhood_features)


def _build_spectral_inputs(data: Dataset, settings: Settings, train_rows: np.ndarray) -> NodeInputs:
    """In a split by time, embed the graph of the period of `train_rows`, and derive each row from past neighbours."""
    if not (timeline := _build_timeline(data, settings)):
        return _build_eigenmap_inputs(data, settings)
    period_data = timeline.select_period(train_rows)
    if not period_data.summary.edges:
        return NodeInputs(np.zeros((len(data), settings.dimensions), np.float32))
    inputs = _build_eigenmap_inputs(period_data, settings.model_copy(update={"split": "100"}))
    return replace(inputs, matrix=timeline.extend_embedding(np.asarray(inputs.matrix), train_rows))


def _build_embedding_inputs(data: Dataset, settings: Settings) -> NodeInputs:
    from core.graph.embeddings import compute_prone_embedding  # scipy.special is slow to import

    embedding = get_cached(
        data,
        ("embedding", settings.dimensions, settings.edge_weights),
        lambda: compute_prone_embedding(build_weighted_adjacency(data, settings), settings.dimensions),
    )
    scale = 1 if settings.scaling == "none" else settings.dimensions**0.5  # from unit rows to a mean square of 1
    return NodeInputs(embedding * np.float32(scale), axis_names=["embedding 1", "embedding 2"])


def _build_eigenmap_inputs(data: Dataset, settings: Settings) -> NodeInputs:
    if settings.input == "embedding":
        return _build_embedding_inputs(data, settings)
    from core.graph.eigenmap import compute_eigenmap  # SciPy's eigensolvers are slow to import

    eigenmap_options = settings.dimensions, settings.laplacian
    embedding = get_cached(
        data,
        (*eigenmap_options, settings.edge_weights),
        lambda: compute_eigenmap(build_weighted_adjacency(data, settings), *eigenmap_options),
    )
    coordinates = embedding.coordinates
    if settings.scaling != "none":
        # Scale over all nodes, like the eigenmap itself: an eigenvector may be nearly zero on the training rows.
        rms = np.sqrt((coordinates**2).mean(axis=0))
        coordinates = coordinates / np.where(rms > 0, rms, 1)
    return NodeInputs(
        coordinates.astype(np.float32), axis_names=["eigenvector 1", "eigenvector 2"], notes=embedding.notes
    )
