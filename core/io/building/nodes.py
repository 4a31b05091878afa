"""Parse the node columns: label, split, display name and features."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.dataset import MIN_SPARSE_FEATURE_COUNT, make_default_ids
from core.data.metadata import UNLABELLED
from core.data.schema import FEATURE_ROLES, LEFT_OUT, NODES, ColumnRole, Decision
from core.data.target import Target
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io import labels as labelling
from core.io import multilabel
from core.io.building.columns import ColumnReader
from core.io.building.graph import Bipartition
from core.io.raw import RowData
from core.io.schema import column_names, formats, roles
from core.io.schema import label as label_rules
from core.io.schema_builder import SchemaBuilder, resolve_column
from core.io.tables import dates
from core.io.tables.cells import MISSING_MARKERS, Cells

MAX_EXACT_INTEGER = 2**53  # in a float64
_POINT_PATTERN = r"(?P<x>-?[\d.]+(?:e[-+]?\d+)?)[\s,]+(?P<y>-?[\d.]+(?:e[-+]?\d+)?)"


def _is_display_name_column(name: str, cells: Cells) -> bool:
    return roles.is_caption(name, cells) and 2 * cells.unique_count > cells.non_null_count


@dataclass(eq=False)
class NodeColumnReader:
    """Per-node data, initialised from the reader's output and completed by `read_columns`."""

    ids: pd.Index
    columns: dict[str, Cells]
    schema_builder: SchemaBuilder
    target: Target | None
    splits: np.ndarray | None
    positions: np.ndarray | None
    label_columns: list[str] = field(default_factory=list)
    label_candidates: list[str] = field(default_factory=list)
    names: pd.Index | None = None
    table: dict[str, Any] = field(default_factory=dict)
    key_table: dict[str, Any] = field(default_factory=dict)
    feature_blocks: list[RowData] = field(default_factory=list)  # columns that expand to a matrix
    column_roles: dict[str, ColumnRole] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._requested_roles = self.schema_builder.get_requested_roles(NODES, self.columns)
        ids = self.ids  # The lambda must not capture self: a reference cycle would keep a large file's text in memory.
        self._reader = ColumnReader(self.schema_builder, NODES, lambda row: f"id {ids[row]!r}")
        self._has_previous_schema = any(column.part == NODES for column in self.schema_builder.previous_schema.columns)

    def read_columns(self, is_graph: bool, feature_file_columns: Collection[str], sides: Bipartition | None) -> None:
        """Assign a role to each column and parse it. `feature_file_columns` are never inferred to be the label."""
        schema_builder = self.schema_builder
        if schema_builder.get_decision("label"):
            self._resolve_label_columns()
        if sides and sides.column:
            self._assign_role(sides.column, "side")
        self._read_layouts()
        self._read_split()
        if self.target is None and not self.label_columns:
            columns = self._get_unassigned_columns()
            columns = {name: cells for name, cells in columns.items() if name not in feature_file_columns}
            self._choose_label(columns, is_graph, sides is not None)
        self._read_label()
        if self.target and self.label_columns:
            self.target = labelling.resolve_negative_class(
                self.target, sides.node_sides if sides else None, schema_builder
            )
        for name in list(self.columns):
            cells = self.columns.pop(name)  # frees the column's text once it is parsed
            if name not in self.column_roles:
                self._read_feature(name, cells)
            schema_builder.columns.append(self.column_roles[name])

    def _get_unassigned_columns(self) -> dict[str, Cells]:
        """Return the columns that have no role yet, from a setting or a previous schema."""
        if self._has_previous_schema:
            return {}
        assigned_names = {*self.column_roles, *self._requested_roles, *self.label_columns}
        return {name: cells for name, cells in self.columns.items() if name not in assigned_names}

    def _assign_role(self, name: str, role: str, reason: str = "") -> None:
        self.column_roles[name] = ColumnRole(name, role, reason, self.columns[name].get_examples())

    def _read_layouts(self) -> None:
        for name, cells in self.columns.items():
            previous_column = self.schema_builder.get_previous_column(NODES, name)
            is_unassigned = (
                name not in self._requested_roles
                and name not in self.label_columns
                and not (previous_column and previous_column.role != LEFT_OUT)
            )
            if is_unassigned and name_matching.normalize_name(name) in column_names.LAYOUT_NAMES and cells.is_text:
                coordinates = cells.to_series().str.extract(_POINT_PATTERN)
                points = coordinates.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
                if is_layout := np.isfinite(points).all():
                    self.positions = points
                if is_layout or name.startswith("_") or cells.match_pattern(r"[\[({].*").any():
                    self._assign_role(name, LEFT_OUT, "for drawing")

    def _read_split(self) -> None:
        requested_names = [name for name, role in self._requested_roles.items() if role == "split"]
        if self._has_previous_schema and not self.schema_builder.previous_schema.of_other_files:
            requested_names += [
                column.name
                for column in self.schema_builder.previous_schema.columns
                if column.role == "split" and column.name in self.columns
            ]
        columns = {name: self.columns[name] for name in requested_names} or self._get_unassigned_columns()
        splits, split_columns = labelling.parse_split_columns(columns, bool(requested_names))
        self.splits = self.splits if splits is None else splits
        for name in split_columns:
            self._assign_role(name, "split")

    def _resolve_label_columns(self) -> None:
        schema_builder = self.schema_builder
        self.label_columns = schema_builder.find_label_columns(self.columns)
        label = schema_builder.get_value("label") or ""
        if len(self.label_columns) > 1 or ("," in label and not name_matching.find_column(label, self.columns)):
            for name in label.split(",") if "," in (schema_builder.source.label or "") else ():
                resolve_column(name.strip(), self.columns, "label")
            schema_builder.record_setting("label")
            if self.label_columns and len(self.label_columns) <= label.count(","):
                raise InputError(f"The label is the columns {label}, and this data has only some of them.", "label")
        else:
            name = schema_builder.resolve_column_setting("label", self.columns, lambda: Decision(None))
            self.label_columns = [name] if name else []
        for name in self.label_columns:
            if self._requested_roles.get(name) == LEFT_OUT:
                raise InputError(f"The column {name!r} cannot be both ignored and used.", "ignore")

    def _choose_label(self, columns: dict[str, Cells], is_graph: bool, is_bipartite: bool) -> None:
        schema_builder = self.schema_builder
        rule = partial(label_rules.infer_label_column, columns, is_graph, is_bipartite)
        if label := schema_builder.resolve_setting("label", rule):
            self.label_columns = schema_builder.find_label_columns(columns)
        if self.label_columns:
            reason = schema_builder.decisions["label"].reason
            schema_builder.notes.append(f"Took {label!r} as the label: {reason}. Set label to choose another.")
        elif candidate_names := label_rules.find_label_candidates(columns):
            self.label_candidates = candidate_names
            schema_builder.notes.append(f"No label is chosen. It could be {format_list(candidate_names, 10)}.")

    def _read_label(self) -> None:
        if len(self.label_columns) == 1:
            name = self.label_columns[0]
            self.target, self.column_roles[name] = labelling.parse_label_column(
                name, self.columns[name], self.schema_builder, self._requested_roles.get(name)
            )
        elif self.label_columns:
            columns = {name: self.columns[name] for name in self.label_columns}
            self.target = multilabel.parse_indicator_columns(columns, self.schema_builder)
            for name in columns:
                self._assign_role(name, "label")

    def build_target(self) -> Target:
        """Return the target, which is unlabelled throughout if there is no label."""
        label = self.schema_builder.get_value("label") if self.label_columns else None
        target = self.target or Target(np.full(len(self.ids), UNLABELLED))
        return replace(target, name=label, candidate_columns=tuple(self.label_candidates))

    def _read_feature(self, name: str, cells: Cells) -> None:
        column = self._reader.resolve_role(
            name, cells, self._requested_roles.get(name), exclude_unseen=self._has_previous_schema
        )
        is_displayable = column.reason != "ignored" and column.role in (LEFT_OUT, "text")
        if self.names is None and (column.role == "name" or (is_displayable and _is_display_name_column(name, cells))):
            self.names = pd.Index(cells.to_series().fillna(pd.Series(self.ids)))
            column = column if column.role == "text" else replace(column, role="name", reason="")
        if column.role in FEATURE_ROLES:
            column, values = self._reader.read_values(column, cells)
            self._store_feature(column, values)
            column = replace(column, reason=format_count(cells.null_count, "gap")) if cells.null_count else column
        elif cells.non_null_count:
            self._store_key(column, cells)
        self.column_roles[name] = column

    def _store_key(self, column: ColumnRole, cells: Cells) -> None:
        """Keep a column that is no feature if it could order or group the rows: numbers, dates or repeated values."""
        name = column.name
        if cells.float_values is not None and not (np.abs(cells.float_values) > MAX_EXACT_INTEGER).any():
            self.key_table[name] = cells.float_values
        elif roles.is_date_column(cells):
            with suppress(InputError):  # an ambiguous date format matters only in a feature
                day_first = formats.infer_day_first(name, cells, self.schema_builder.source.day_first, None)
                seconds = dates.parse_dates(cells, day_first, dates.DEFAULT_LATEST_YEAR)[0]
                self.key_table[name] = np.round(seconds).astype("datetime64[s]")
        elif 1 < cells.unique_count < cells.non_null_count:
            # Only equality matters, so identifiers and names are replaced by codes.
            codes = pd.factorize(cells.mask_values(MISSING_MARKERS).to_series())[0]
            self.key_table[name] = pd.Categorical.from_codes(codes, make_default_ids(codes.max() + 1))

    def _store_feature(self, column: ColumnRole, values: Any) -> None:
        name = column.name
        if column.role == "list":
            self.feature_blocks.append(
                RowData(name, values[0], feature_names=tuple(f"{name}={item}" for item in values[1]))
            )
        elif column.role == "vector":
            feature_names = tuple(f"{name}[{index}]" for index in range(values.shape[1]))
            if len(feature_names) < MIN_SPARSE_FEATURE_COUNT:
                self.table |= dict(zip(feature_names, values.T, strict=True))
            else:
                self.feature_blocks.append(RowData(name, np.nan_to_num(values), feature_names=feature_names))
        elif column.role == "date":
            self.table[name] = np.round(values).astype("datetime64[s]")
        else:
            self.table[name] = values
