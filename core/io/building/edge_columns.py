"""Parse the edge columns: time, weight, type and edge features."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.edges import EdgeColumn, Edges
from core.data.matrices import MAX_FLOAT32
from core.data.schema import EDGES, LEFT_OUT, ColumnRole, Decision
from core.data.text_format import format_count
from core.errors import InputError
from core.io.building.columns import ColumnReader
from core.io.raw import RawEdges
from core.io.schema import column_names, edge_roles, formats, roles
from core.io.schema_builder import KEEP, SchemaBuilder
from core.io.tables.cells import Cells, is_rare, to_categorical
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable

INFERENCE_RULES = {
    "time": edge_roles.infer_time_column,
    "weight": edge_roles.infer_weight_column,
    "edge_type": edge_roles.infer_edge_type_column,
}


def _describe_edge(raw: RawEdges, ids: pd.Index, edge_index: int) -> str:
    if raw.table is not None and raw.table.name:
        return raw.table.describe_row(edge_index)
    return f"The edge from {ids[raw.sources[edge_index]]!r} to {ids[raw.targets[edge_index]]!r}"


def _get_position(default_name: str) -> float:
    """Return 3 for "column 3", and infinity for a name without a number."""
    number = default_name.rpartition(" ")[2]
    return int(number) if number.isdecimal() else np.inf


def _fill_missing_times(times: np.ndarray) -> tuple[np.ndarray, str]:
    """Fill the NaNs in `times` from the adjacent row if they are sorted, else with the median. Also says which."""
    series = pd.Series(times)
    if series.dropna().is_monotonic_increasing or series.dropna().is_monotonic_decreasing:
        return series.ffill().bfill().to_numpy(copy=True), "the time of the adjacent row"
    return series.fillna(series.quantile(0.5, "lower")).to_numpy(copy=True), "the median time"


class EdgeColumnReader:
    """Assigns a role to each edge column and parses it."""

    def __init__(self, raw: RawEdges, ids: pd.Index, schema_builder: SchemaBuilder) -> None:
        self.raw, self.schema_builder = raw, schema_builder
        self.table = RawTable.from_columns("", {}, len(raw.sources)) if raw.table is None else raw.table
        self._describe_row = partial(_describe_edge, raw, ids)
        self.reader = ColumnReader(schema_builder, EDGES, self._describe_row)
        self.declared_directed = raw.directed
        self.column_roles: dict[str, ColumnRole] = {}

    def read_edges(self) -> Edges:
        """Return the edges with their parsed columns, and add the column roles to the schema."""
        table, requested_roles = self.table, self.schema_builder.get_requested_roles(EDGES, self.table.names)
        if direction_match := edge_roles.find_direction_column(table.columns):
            self._assign_role(direction_match[0], "direction")
            self.declared_directed = direction_match[1]
        self._exclude_aliases(requested_roles)
        time_column, weight_column, type_column = self._resolve_special_columns(requested_roles)
        times, is_datetime = self._read_times(time_column) if time_column else (None, False)
        weights = self._read_weights(weight_column) if weight_column else None
        feature_columns: dict[str, EdgeColumn] = {}
        sign_column = weight_column if weight_column and self.column_roles[weight_column].role == "numeric" else None
        if sign_column and weights is not None:
            feature_columns[sign_column], weights, weight_column = weights, None, None
        types = self._read_types(type_column) if type_column else None
        for name in table.names:
            if name not in self.column_roles:
                feature_columns |= self._read_feature(name, requested_roles.get(name))
        self.schema_builder.columns += [self.column_roles[name] for name in table.names]
        special_columns = {"time": time_column, "weight": weight_column, "type": type_column, "sign": sign_column}
        names_by_role = {role: name for role, name in special_columns.items() if name}
        sources, targets = self.raw.sources, self.raw.targets
        return Edges(sources, targets, weights, times, types, feature_columns, dated=is_datetime, names=names_by_role)

    def _exclude_aliases(self, requested_roles: dict[str, str]) -> None:
        """Leave out a pair of columns that repeats the endpoints as names or ids, unless a setting names them."""
        schema_builder = self.schema_builder
        if not self.table.name or len(self.table.names) < 2 or schema_builder.previous_schema.columns:
            return
        reserved_names = {*requested_roles, *map(schema_builder.get_value, INFERENCE_RULES)}
        names = [name for name in self.table.names[:50] if name not in reserved_names]
        source_aliases, target_aliases = (
            [name for name in names if edge_roles.is_alias(self.table[name], endpoints)]
            for endpoints in map(Cells.from_values, (self.raw.sources, self.raw.targets))
        )
        for name in source_aliases + target_aliases if source_aliases and target_aliases else ():
            if not edge_roles.is_time_column(name, self.table[name]):
                self._assign_role(name, LEFT_OUT, "another id of an endpoint")

    def _resolve_special_columns(self, requested_roles: dict[str, str]) -> list[str | None]:
        """Return the time, weight and type column names. Columns named by a setting are excluded from inference."""
        schema_builder, table = self.schema_builder, self.table
        for setting in INFERENCE_RULES:
            if getattr(schema_builder.source, setting):
                schema_builder.resolve_column_setting(setting, table.names, partial(Decision, None))

        def get_unassigned_columns() -> dict[str, Cells]:
            assigned_names = {*self.column_roles, *requested_roles, *map(schema_builder.get_value, INFERENCE_RULES)}
            return {name: column for name, column in table.columns.items() if name not in assigned_names}

        if table.name and not schema_builder.get_decision("weight"):  # A graph file lists no negative pairs.
            edge_roles.check_negative_pairs(get_unassigned_columns())
        names = []
        for setting, rule in INFERENCE_RULES.items():
            columns = get_unassigned_columns()
            if setting == "weight" and not table.has_header:  # A weight never precedes both endpoints.
                first_end = min(map(_get_position, schema_builder.get_value("ends") or ["column 1"]))
                columns = {name: cells for name, cells in columns.items() if _get_position(name) > first_end}
            names.append(
                schema_builder.resolve_column_setting(setting, table.names, partial(rule, columns, table.has_header))
            )
        return names

    def _assign_role(self, name: str, role: str, reason: str = "") -> ColumnRole:
        is_kept = self.schema_builder.get_requested_roles(EDGES, self.table.names).get(name) == KEEP
        self.column_roles[name] = ColumnRole(name, role, reason, self.table[name].get_examples(), EDGES, is_kept)
        return self.column_roles[name]

    def _read_times(self, name: str) -> tuple[np.ndarray, bool]:
        cells, column = self.table[name], self._assign_role(name, "time", self.schema_builder.decisions["time"].reason)
        if is_datetime := roles.is_date_column(cells):
            column, times = self.reader.read_dates(replace(column, role="date"), cells)
        else:
            column, times = self.reader.read_numbers(column, cells)
            if ticks := edge_roles.infer_ticks_per_second(times):
                (earliest, latest), seconds = edge_roles.UNIX_TIME_RANGE_SECONDS, times / ticks
                is_in_range = earliest < seconds.min() <= seconds.max() < latest
                if is_in_range or self.schema_builder.get_value("dated") is not False:
                    times, is_datetime = np.where((seconds > 0) & (seconds < latest), seconds, np.nan), True
        self.column_roles[name] = replace(column, role="time")
        if self.schema_builder.resolve_default("dated", is_datetime) != is_datetime:
            previous_format, current_format = ("plain numbers", "dates") if is_datetime else ("dates", "plain numbers")
            raise InputError(
                f"The times in {name!r} were {previous_format} in training, and here they are {current_format}.", "time"
            )
        if len(missing_rows := np.flatnonzero(np.isnan(times))):
            if len(missing_rows) == len(times):
                raise InputError(f"No edge has a time in {name!r}. Correct the column, or pass --time none.", "time")
            times, replacement = _fill_missing_times(times)
            self.schema_builder.notes.append(
                f"Gave {replacement} to {format_count(len(missing_rows), 'edge')} without a time in {name!r} "
                f"(the first: {self._describe_row(missing_rows.item(0))})."
            )
        return times, is_datetime

    def _read_weights(self, name: str) -> np.ndarray:
        """Parse the column `name`. With negative weights its role is "numeric", and the edges are signed."""
        cells, previous_column = self.table[name], self.schema_builder.get_previous_column(EDGES, name)
        unit, decimal = formats.resolve_number_format(name, cells, self.schema_builder.source.decimal, previous_column)
        column = self._assign_role(name, "weight", self.schema_builder.decisions["weight"].reason)
        self.column_roles[name] = replace(column, unit=unit, decimal=decimal)
        weights, is_invalid = parse_numbers(cells, unit, decimal)
        is_invalid |= np.abs(weights) > MAX_FLOAT32
        weights = np.where(is_invalid, np.nan, weights)
        is_signed = previous_column.role == "numeric" if previous_column else (weights < 0).any()
        missing_rows = np.flatnonzero(np.isnan(weights))
        is_tolerated = is_invalid.sum() == 1 < cells.non_null_count - 1 or is_rare(is_invalid.sum(), len(weights))
        is_invalid = (is_invalid & (not is_tolerated)) | ((weights < 0) & (not is_signed))
        if len(invalid_rows := np.flatnonzero(is_invalid)):
            raise InputError(
                f"{self._describe_row(invalid_rows.item(0))} has the weight "
                f"{cells.text[invalid_rows[0]].as_py()[:40]!r}, and a weight is a finite "
                f"number{', not below 0 in training' if previous_column and not is_signed else ''}. Correct it, or "
                f"pass --weight none to read {name!r} as an ordinary column.",
                "weight",
            )
        if is_signed:
            self.column_roles[name] = replace(self.column_roles[name], role="numeric", reason="signed weights")
            self.schema_builder.notes.append(
                f"{name!r} has negative values, so the edges are signed. Those without a positive weight "
                f"({(weights <= 0).sum():,}) count in the edge features, but do not make their ends neighbours. "
                "Pass --weight none to ignore the signs."
            )
        if len(missing_rows):
            self.schema_builder.notes.append(
                f"Gave the weight 1 to {format_count(len(missing_rows), 'edge')} without one in {name!r} "
                f"(the first: {self._describe_row(missing_rows.item(0))})."
            )
        return np.nan_to_num(weights, nan=1.0)

    def _read_types(self, name: str) -> pd.Categorical:
        self._assign_role(name, "type", self.schema_builder.decisions["edge_type"].reason)
        return to_categorical(self.table[name])[0]

    def _read_feature(self, name: str, requested_role: str | None) -> dict[str, EdgeColumn]:
        cells, schema_builder = self.table[name], self.schema_builder
        is_disabled = schema_builder.get_value("edge_features") is False
        if not requested_role and (is_disabled or name_matching.normalize_name(name) in column_names.STYLE_NAMES):
            self._assign_role(name, LEFT_OUT, "edge_features is false" if is_disabled else "for drawing")
            return {}
        column = self.reader.resolve_role(name, cells, requested_role)
        if column.role not in ("numeric", "date", "category", "vector"):
            reason = column.reason if column.role == LEFT_OUT else f"{column.role} is not used on edges"
            self.column_roles[name] = replace(column, role=LEFT_OUT, reason=reason)
            return {}
        self.column_roles[name], values = self.reader.read_values(column, cells)
        if column.role == "vector":
            return {f"{name}[{index}]": coordinate for index, coordinate in enumerate(values.T)}
        return {name: values}
