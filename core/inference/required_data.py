"""Select the parts of the training data that a model reads. A model file holds no others."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from core.data import name_matching
from core.data.dataset import Dataset, Provenance
from core.data.edges import Edges
from core.data.schema import Schema
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.edges import EdgeAggregateEncoder
from core.features.encoders.matrix import MatrixEncoder
from core.inference.members import EnsembleMember
from core.models import registry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import Level
from core.tasks.links.ratings import find_rating_column


def list_column_encoders(members: Sequence[EnsembleMember]) -> list[ColumnEncoder]:
    """Return the column encoders of `members` that read the dataset's own columns, features or edge columns."""
    return [
        encoder
        for member in members
        if member.encoder and member.settings.input != "degree"  # its encoder scales degree statistics
        for encoder in member.encoder.column_encoders
    ]


def _uses_graph(member: EnsembleMember) -> bool:
    entry = registry.get_model_entry(member.settings)
    is_custom = entry.has_trait(Trait.PARAMETERS)  # a custom module may take `edge_index`
    return entry.has_trait(Trait.GRAPH) or is_custom or member.settings.input not in ("auto", "features")


def _match_columns(names: set[str], columns: Collection[str]) -> list[str]:
    matches = {name_matching.find_column(name, columns) for name in names}
    return [column for column in columns if column in matches]


def _select_columns(table: pd.DataFrame | None, names: set[str]) -> pd.DataFrame | None:
    return table[columns] if table is not None and (columns := _match_columns(names, table.columns)) else None


def _select_edges(
    data: Dataset, members: Sequence[EnsembleMember], level: Level, split_columns: set[str]
) -> Edges | None:
    has_aggregates = any(isinstance(encoder, EdgeAggregateEncoder) for encoder in list_column_encoders(members))
    may_label_edges = level.has_fixed_samples and not level.rows_are_nodes
    if data.edges is None or has_aggregates or may_label_edges:
        return data.edges
    if level.rows_are_nodes and not any(map(_uses_graph, members)):
        return None
    times = data.edges.times if any(member.settings.splits_by_time for member in members) else None
    columns = {name: data.edges.columns[name] for name in _match_columns(split_columns, data.edges.columns)}
    rating_name = None if level.has_fixed_samples else find_rating_column(data.edges, members[0].settings.min_rating)
    columns |= {name: values for name, values in data.edges.columns.items() if name == rating_name}
    return replace(data.edges, times=times, types=None, columns=columns)


def _remove_examples(schema: Schema) -> Schema:
    return replace(schema, columns=tuple(replace(column, examples=[]) for column in schema.columns))


def select_required_data(
    data: Dataset, members: Sequence[EnsembleMember], level: Level, split_settings: Settings
) -> Dataset:
    """Return `data` without the columns, features, edges, paths and notes that `members` do not read.

    The columns that `split_settings` splits by are retained, as is any field of `Dataset` that is not named here.
    """
    split_columns = set(filter(None, [split_settings.split_time, split_settings.split_group]))
    encoders, edges = list_column_encoders(members), _select_edges(data, members, level, split_columns)
    input_columns = {name for encoder in encoders for name in encoder.required_columns}
    has_features = any(isinstance(encoder, MatrixEncoder) for encoder in encoders)
    return replace(
        data,
        target=data.target if level.has_fixed_samples else data.without_labels().target,
        provenance=Provenance(_remove_examples(data.reading)),
        table=_select_columns(data.table, input_columns | split_columns),
        key_table=_select_columns(data.key_table, split_columns),
        features=data.features if has_features else None,
        feature_names=data.feature_names if has_features else (),
        names=None if edges is None else data.names,  # they identify neighbours and recommended nodes
        positions=None,
        edges=edges,
        adjacency=None if edges is None else data.adjacency,
    )
