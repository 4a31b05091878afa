"""Prediction with one estimator of a model on perturbed inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from torch import Tensor

from core.data.dataset import Dataset, Matrix
from core.data.metadata import TRAIN
from core.features.inputs import NodeInputs, build_adjacencies
from core.features.label_inputs import append_label_columns
from core.features.neighbor_aggregates import ObservedLabels
from core.graph.operators import Graph
from core.inspection.explanations.feature_groups import FeatureGroups, to_dense
from core.inspection.explanations.perturbation_graph import NO_NEIGHBOR, AsymmetricGraph, NodeCopies
from core.inspection.explanations.protocols import ExplainableMember
from core.settings.training import EIGENMAP_INPUTS
from core.tasks.levels.base import TrainingSet
from core.training.devices import CPU
from core.training.estimators.registry import create_estimator
from core.training.estimators.updates import NonparametricEstimator

# A feature group's name, and the baseline node whose values replace the explained node's.
Substitution = tuple[str, int] | None


class PerturbationPredictor:
    """Holds one member's rebuilt estimator and its inputs, for repeated prediction on perturbed copies."""

    def __init__(self, member: ExplainableMember, data: Dataset) -> None:
        self.data, self.settings, self.outcome = data, member.settings, member.outcome
        with member.rebuild_estimator(data) as (self.problem, self.estimator):
            self._full_graph_outputs = None if self.estimator.is_rowwise else self.estimator.compute_outputs()
        self.neighborhood = self.problem.inputs.neighborhood_features
        self.feature_groups = FeatureGroups(data, self.settings, self.problem.inputs)
        self.uses_neighbors = (
            bool(self.neighborhood) or not self.estimator.is_rowwise or self.settings.input in EIGENMAP_INPUTS
        )

    @cached_property
    def adjacencies(self) -> list[sparse.csr_array]:
        return self.neighborhood.adjacencies if self.neighborhood else build_adjacencies(self.data, self.settings)

    def predict_copies(
        self, copies: NodeCopies, substitutions: Sequence[Substitution], adjacencies: Sequence[sparse.csr_array]
    ) -> np.ndarray:
        """Return one prediction per group of `copies`, with that group's item of `substitutions` applied.

        The change is computed on the neighbourhood, and added to the result on the full graph.
        """
        blocks = [block[copies.source_nodes] for block in self.feature_groups.blocks]
        for block_index, deltas in enumerate(self._compute_substitution_deltas(copies, substitutions)):
            blocks[block_index] = blocks[block_index] + deltas
        if self.settings.input in EIGENMAP_INPUTS:
            blocks[-1] = blocks[-1] + self._compute_eigenmap_deltas(copies)
        matrix = self._build_input_matrix(blocks, adjacencies, copies.source_nodes)
        if self.neighborhood:
            matrix = self.problem.inputs.matrix[copies.source_nodes] + (matrix - matrix[copies.unperturbed_rows])
        if self._full_graph_outputs is None:
            return self.problem.objective.to_predictions(self._compute_outputs(matrix[copies.target_rows], None))
        outputs = self._compute_outputs(matrix, AsymmetricGraph(adjacencies), copies.source_nodes)[copies.target_rows]
        return self.problem.objective.to_predictions(self._full_graph_outputs[copies.nodes[0]] + (outputs - outputs[0]))

    def predict_permuted(self, source_column: str, rows: np.ndarray) -> np.ndarray:
        """Return the predictions for `rows` after permuting `source_column` across all nodes."""
        columns = [
            column
            for group in self.feature_groups.by_name.values()
            if group.source_column == source_column
            for column in group.column_indices
        ]
        if not columns:
            return self.outcome.predictions[rows]
        features, *other_blocks = self.feature_groups.blocks
        column_selector = sparse.diags_array(np.isin(np.arange(features.shape[1]), columns).astype(np.float32))
        selected_features = features @ column_selector
        features = (
            features - selected_features + selected_features[np.random.default_rng(0).permutation(len(self.data))]
        )
        matrix = self._build_input_matrix(
            [features, *other_blocks],
            self.neighborhood.adjacencies if self.neighborhood else [],
            np.arange(len(self.data)),
        )
        if self.estimator.is_rowwise:
            return self.problem.objective.to_predictions(self._compute_outputs(matrix[rows], None))
        return self.problem.objective.to_predictions(self._compute_outputs(matrix, self.problem.graph)[rows])

    def _compute_substitution_deltas(
        self, copies: NodeCopies, substitutions: Sequence[Substitution]
    ) -> list[sparse.csr_array]:
        """Return, per block, the matrix to add so that each copy of the node has its baseline's values."""
        deltas = []
        for block_index, block in enumerate(self.feature_groups.blocks):
            entries = [
                (row, substitution[1], column)
                for row, substitution in zip(copies.target_rows.tolist(), substitutions, strict=True)
                if substitution
                and (group := self.feature_groups.by_name.get(substitution[0]))
                and group.block_index == block_index
                for column in group.column_indices
            ]
            rows, baseline_nodes, columns = np.array(entries, int).reshape(-1, 3).T
            node_values = to_dense(block[copies.nodes[:1]])[0]
            differences = block[baseline_nodes, columns] - node_values[columns] if entries else np.empty(0, np.float32)
            deltas.append(sparse.csr_array((differences, (rows, columns)), (len(copies.source_nodes), block.shape[1])))
        return deltas

    def _compute_eigenmap_deltas(self, copies: NodeCopies) -> sparse.csr_array:
        """Shift each copy by the change in its neighbours' mean embedding, which approximates a node's eigenmap."""
        block, dimension_count = self.feature_groups.blocks[-1], self.settings.dimensions
        edges, groups = self.adjacencies[0][copies.nodes[:1]], np.flatnonzero(copies.removed_neighbors != NO_NEIGHBOR)
        weighted_embeddings = to_dense(block[edges.indices][:, -dimension_count:]) * edges.data[:, None]
        removed_indices = np.searchsorted(edges.indices, copies.removed_neighbors[groups])
        total_weight = edges.data.sum()
        remaining_means = (weighted_embeddings.sum(axis=0) - weighted_embeddings[removed_indices]) / np.maximum(
            total_weight - edges.data[removed_indices], 1e-12
        )[:, None]
        deltas = remaining_means - weighted_embeddings.sum(axis=0) / max(total_weight, 1e-12)
        rows, columns = np.meshgrid(
            copies.target_rows[groups], np.arange(block.shape[1])[-dimension_count:], indexing="ij"
        )
        return sparse.csr_array(
            (deltas.ravel(), (rows.ravel(), columns.ravel())), (len(copies.source_nodes), block.shape[1])
        )

    def _build_input_matrix(
        self, blocks: list[Matrix], adjacencies: Sequence[sparse.csr_array], source_nodes: np.ndarray
    ) -> Matrix:
        """Add the neighbourhood features and label columns to `blocks`, whose rows represent `source_nodes`."""
        inputs, matrix = self.problem.inputs, blocks[0]
        if self.neighborhood:
            folds = self.neighborhood.folds.select_nodes(source_nodes)
            neighborhood = replace(
                self.neighborhood,
                features=matrix,
                structural_features=to_dense(blocks[1]),
                adjacencies=list(adjacencies),
                folds=folds,
            )
            matrix = (neighborhood.build_matrix() - inputs.extra_state["centre"]) / inputs.extra_state["scale"]
        if inputs.label_column_count:
            rows = np.flatnonzero(self.problem.split_assignment[source_nodes] == TRAIN)
            matrix = append_label_columns(
                matrix,
                ObservedLabels(rows, self.problem.objective.encode_labels(self.problem.y_true[source_nodes[rows]])),
            )
        return matrix

    def _compute_outputs(self, matrix: Matrix, graph: Graph | None, source_nodes: np.ndarray | None = None) -> Tensor:
        x, estimator = NodeInputs(matrix).to_tensor(self.settings, CPU), self.estimator
        if (
            isinstance(estimator, NonparametricEstimator) and graph
        ):  # it has no weights, so predicting means repeating its updates
            estimator = create_estimator(replace(self.problem, x=x, graph=graph), self.settings, estimator.seed, CPU)
            rows = np.flatnonzero(self.problem.split_assignment[source_nodes] == TRAIN)
            estimator.start_training(TrainingSet(rows, self.problem.y_true[source_nodes][rows]))
            for epoch in range(self.outcome.summary.best_epoch):
                estimator.train_epoch(epoch + 1)
        return estimator.predict_outputs(x, graph)
