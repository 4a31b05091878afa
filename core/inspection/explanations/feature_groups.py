"""The groups of input features that can be ablated for a node: columns, words and structural measures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset, Matrix
from core.data.node_lookup import get_label_side_rows
from core.data.target import Target
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.categorical import CategoricalEncoder
from core.features.encoders.matrix import MatrixEncoder
from core.features.inputs import NodeInputs
from core.graph.structure import StructuralFeature, compute_degree_features
from core.inspection.explanations.attributions import DisplayValue
from core.inspection.source_columns import MAX_LISTED_FEATURE_COUNT, to_display_value
from core.settings.training import Settings

BACKGROUND_NODE_COUNT = 1000  # size of the background sample from which baseline values are drawn
BASELINE_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
TYPICAL_VALUE_ROW_COUNT = 40  # enough rows to estimate whether a typical node has a word


@dataclass(frozen=True)
class FeatureGroup:
    """The input columns that are ablated together, such as the one-hot encoding of one category column."""

    name: str
    source_column: str | None  # None for a structural measure of the graph
    block_index: int
    column_indices: list[int]
    # Maps a node to its value and the typical value, in the source column's units.
    get_values: Callable[[int], tuple[DisplayValue, DisplayValue]]


@dataclass(frozen=True)
class Baselines:
    """The background nodes whose values replace one node's values of a feature group."""

    nodes: list[int]
    weights: list[float]
    distance: float  # weighted mean L1 distance from the baselines' values to the node's


def to_dense(matrix: Matrix) -> np.ndarray:
    """Return `matrix` as a dense array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _compute_typical_value(values: pd.Series) -> DisplayValue:
    if values.isna().all():
        return None
    return to_display_value(values.mode().iloc[0] if values.dtype == "category" else values.median())


class FeatureGroups:
    """The feature groups of one estimator. A group is ablated by substituting each of several baselines.

    One baseline is insufficient: half of all nodes are on its side of a threshold and would show no effect.
    """

    def __init__(self, data: Dataset, settings: Settings, inputs: NodeInputs) -> None:
        self.data, neighborhood = data, inputs.neighborhood_features
        node_features = inputs.matrix[:, : -inputs.label_column_count] if inputs.label_column_count else inputs.matrix
        self.blocks: list[Matrix] = (
            [neighborhood.features, neighborhood.structural_features] if neighborhood else [node_features]
        )
        self.reference_nodes = get_label_side_rows(data)  # the population that a node is compared with
        self._background_nodes = np.random.default_rng(0).permutation(self.reference_nodes)[:BACKGROUND_NODE_COUNT]
        self._background_blocks = [sparse.csc_array(block[self._background_nodes]) for block in self.blocks]
        encoders = inputs.encoder.column_encoders if inputs.encoder else []
        self._get_column_values = cache(
            lambda encoder_index, output_index: encoders[encoder_index].get_raw_values(data, output_index)
        )
        self._get_baselines = cache(self._select_baselines)
        groups = list(
            self._iter_measure_groups(compute_degree_features(data.adjacency), 0)
            if settings.input == "degree"
            else self._iter_encoded_groups(encoders)
        )
        groups += self._iter_measure_groups(neighborhood.measures, 1) if neighborhood else ()
        self.by_name = {group.name: group for group in groups}
        self._group_name_by_column = {
            (group.block_index, column): group.name for group in groups for column in group.column_indices
        }
        self._common_group_names = self._get_group_names(
            [
                np.flatnonzero(np.diff(background_block.indptr) > 0.5 * background_block.shape[0])
                for background_block in self._background_blocks
            ]
        )

    def _iter_encoded_groups(self, encoders: list[ColumnEncoder]) -> Iterator[FeatureGroup]:
        start = 0
        for encoder_index, encoder in enumerate(encoders):
            names, source_columns = encoder.feature_names, encoder.source_columns
            if isinstance(encoder, MatrixEncoder) and len(names) > MAX_LISTED_FEATURE_COUNT:
                source_columns = [f"the {len(names):,} features"] * len(names)
            if isinstance(encoder, CategoricalEncoder):
                column_indices = list(range(start, start + len(names)))
                yield FeatureGroup(
                    encoder.name, encoder.name, 0, column_indices, partial(self._get_encoded_values, encoder_index, 0)
                )
            else:
                get_values = (
                    partial(self._estimate_wide_values, encoder)
                    if encoder.needs_sparse_output
                    else partial(self._get_encoded_values, encoder_index)
                )
                for output_index, (name, source_column) in enumerate(zip(names, source_columns, strict=True)):
                    yield FeatureGroup(
                        name, source_column, 0, [start + output_index], partial(get_values, output_index)
                    )
            start += len(names)

    def _iter_measure_groups(self, measures: list[StructuralFeature], block_index: int) -> Iterator[FeatureGroup]:
        start = 0
        for measure in measures:
            end = start + measure.columns[0].size
            yield FeatureGroup(
                measure.name,
                None,
                block_index,
                list(range(start, end)),
                partial(self._get_series_values, pd.Series(measure.values)),
            )
            start = end

    def _get_series_values(self, values: pd.Series, node: int) -> tuple[DisplayValue, DisplayValue]:
        return to_display_value(values.iloc[node]), _compute_typical_value(values.iloc[self.reference_nodes])

    def _get_encoded_values(
        self, encoder_index: int, output_index: int, node: int
    ) -> tuple[DisplayValue, DisplayValue]:
        return self._get_series_values(self._get_column_values(encoder_index, output_index), node)

    def _estimate_wide_values(
        self, encoder: ColumnEncoder, output_index: int, node: int
    ) -> tuple[DisplayValue, DisplayValue]:
        """Estimate the typical value from a small sample, because counting a word in every text is slow."""
        data, rows = self.data, np.append(node, self._background_nodes[:TYPICAL_VALUE_ROW_COUNT])
        sample = replace(
            Dataset(data.name, data.ids[rows], Target(data.target.values[rows]), feature_names=data.feature_names),
            features=None if data.features is None else data.features[rows],
            table=None if data.table is None else data.table[encoder.required_columns].iloc[rows],
        )
        values = encoder.get_raw_values(sample, output_index)
        return to_display_value(values.iloc[0]), _compute_typical_value(values.iloc[1:])

    def _get_group_names(self, columns_by_block: list[np.ndarray]) -> list[str]:
        """Return the names of the groups that contain `columns_by_block`, one index array per block."""
        keys = (
            (block_index, column)
            for block_index, column_indices in enumerate(columns_by_block)
            for column in column_indices.tolist()
        )
        return list(dict.fromkeys(self._group_name_by_column[key] for key in keys if key in self._group_name_by_column))

    def _select_baselines(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        group = self.by_name[name]
        background_values = self._background_blocks[group.block_index][:, group.column_indices].toarray()
        quantile_indices = np.lexsort(background_values.T)[(BASELINE_QUANTILES * len(background_values)).astype(int)]
        values, first_indices, counts = np.unique(
            background_values[quantile_indices], axis=0, return_index=True, return_counts=True
        )
        return self._background_nodes[quantile_indices[first_indices]], counts / len(quantile_indices), values

    def find_baselines(self, node: int) -> dict[str, Baselines]:
        """Return the baselines of each group in which `node` differs from them, by group name.

        Groups that are zero both for `node` and for most other nodes, such as unused words, are skipped.
        """
        node_values, baselines = [to_dense(block[[node]])[0] for block in self.blocks], {}
        for name in (
            self._get_group_names([np.flatnonzero(values) for values in node_values]) + self._common_group_names
        ):
            group, (nodes, weights, values) = self.by_name[name], self._get_baselines(name)
            if distance := float(
                weights @ np.abs(values - node_values[group.block_index][group.column_indices]).sum(axis=1)
            ):
                baselines[name] = Baselines(nodes.tolist(), weights.tolist(), distance)
        return baselines
