"""Align the rows of several inputs by node id."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.dataset import make_default_ids
from core.data.key_matching import INTEGRAL_FLOAT_PATTERN, KeyMatch, locate_ids, match_keys
from core.data.schema import FEATURE_ROLES, LEFT_OUT, NODES, ColumnRole, Decision
from core.errors import InputError
from core.io import id_matching
from core.io.multilabel import merge_label_rows
from core.io.parsing.cleanup import resolve_uncertain_header
from core.io.raw import ExtraInputs, RawDataset, RowData
from core.io.schema import column_names
from core.io.schema import ids as rules
from core.io.schema.bipartite import infer_described_side
from core.io.schema_builder import SchemaBuilder, resolve_column
from core.io.tables.cells import Cells, to_arrow
from core.io.tables.table import RawTable, deduplicate_names

FILE_ID_KEY = "id"  # the `node_key` value for the ids that a graph file itself assigns
OTHER_SIDE_PREFIX = "\0"  # prefixes the ids of the side that no table describes, so that they match nothing


class NodeJoin:
    """An outer join of all inputs by id. The first input that defines a node order sets the Dataset's order."""

    def __init__(self, raw: RawDataset, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> None:
        self.raw, self.schema_builder = raw, schema_builder
        self.tables: list[tuple[pd.Index, RawTable, str]] = []
        self.aliases: dict[str, pd.Index] = {}  # alternative ids of a graph file's nodes, by attribute name
        table = raw.attributes
        if raw.ids is None:
            assert table is not None
            id_name = name_matching.find_column(schema_builder.get_value("id_column") or "", table.columns)
            if id_name := id_name or rules.find_id_name(table):
                table = merge_label_rows(table, id_name, schema_builder)
            column = self._resolve_id_column(
                table, NODES, lambda: rules.infer_id_column(table, self._get_reserved_columns(table))
            )
            self.primary_ids = self._register_table(table, column, make_default_ids(len(table)), "own")
        else:
            self.primary_ids = self._mask_undescribed_side(raw.ids, extra_inputs) if raw.sides is not None else raw.ids
            if table is not None:
                self._add_attributes(table)
        self.id_orders = [self.primary_ids] if raw.has_node_order else []

    def _mask_undescribed_side(self, ids: pd.Index, extra_inputs: ExtraInputs) -> pd.Index:
        """If the two sides share `ids`, prefix those of the side that the other inputs do not describe."""
        sides, keys = self.raw.sides, {}
        if ids.is_unique:
            return ids
        for node_input in (extra_inputs.labels, extra_inputs.features, self.raw.node_table, extra_inputs.nodes):
            if isinstance(node_input, RawTable):
                names = node_input.names[:1] + list(filter(column_names.is_id, node_input.names))
                keys = {name: node_input[name].to_index() for name in names}
            elif node_input is not None and node_input.ids is not None:
                keys = {"": node_input.ids}
        rule = partial(infer_described_side, self.raw.side_names, [ids[sides == side] for side in (0, 1)], keys)
        described_role = self.schema_builder.resolve_setting("side", rule) if keys else "source"
        return ids.where(sides == (described_role == "target"), OTHER_SIDE_PREFIX + ids)

    def _add_attributes(self, table: RawTable) -> None:
        schema_builder = self.schema_builder
        complete_names = [name for name in table.names[:100] if table[name].null_count == 0]
        self.aliases = {FILE_ID_KEY: self.primary_ids}
        for name in complete_names:
            if (column_names.is_display_name(name) or name == "label") and table[name].is_unique:
                self.aliases[name] = table[name].to_index()
        reason = "the file's own ids only count the nodes" if self.raw.id_attribute else ""
        key = schema_builder.resolve_default("node_key", self.raw.id_attribute or FILE_ID_KEY, reason)
        if key != FILE_ID_KEY:
            key = resolve_column(key, table.names, "node_key")
            self.primary_ids = self.aliases[key] = self._register_table(table, key, self.primary_ids, "own")
            if len(self.primary_ids) < len(table):
                raise InputError(f"Two nodes of {self.raw.name} have the same {key!r}.", "node_key")
        else:
            self._register_table(table, None, self.primary_ids, "own")
        self.aliases = {key: self.primary_ids} | ({} if schema_builder.source.node_key else self.aliases)

    def _get_reserved_columns(self, table: RawTable) -> set[str]:
        """Return the columns of `table` that are reserved for a role other than id."""
        schema_builder = self.schema_builder
        requested_names = {
            name for name, role in schema_builder.get_requested_roles(NODES, table.columns).items() if role != LEFT_OUT
        }
        previous_names = {
            name
            for name in table.names
            if (previous_column := schema_builder.get_previous_column(NODES, name))
            and previous_column.role in (*FEATURE_ROLES, "label")
        }
        label_names = schema_builder.find_label_columns(table.columns) if schema_builder.source.label else ()
        return {*requested_names, *previous_names, *label_names}

    def _resolve_id_column(self, table: RawTable, table_kind: str, rule: Callable[[], Decision]) -> str | None:
        """Return the id column of `table`. `id_column` applies to the first table, and to later ones that have it."""
        schema_builder = self.schema_builder
        configured_column = name_matching.find_column(schema_builder.get_value("id_column") or "", table.columns)
        if "id_column" in schema_builder.decisions or (table_kind == "features" and not configured_column):
            return configured_column or rule().value
        if schema_builder.source.id_column or configured_column:
            return schema_builder.resolve_column_setting("id_column", table.names, rule)
        schema_builder.decisions["id_column"] = rule()
        return schema_builder.decisions["id_column"].value

    def _register_table(self, table: RawTable, column: str | None, ids: pd.Index, table_kind: str) -> pd.Index:
        self.schema_builder.notes += table.notes
        if column:
            if not any((other.name, other.role) == (column, "id") for other in self.schema_builder.columns):
                self.schema_builder.columns.append(ColumnRole(column, "id", "", table[column].get_examples()))
            ids, table, notes = id_matching.index_by_column(table, column)
            self.schema_builder.notes += notes
        self.tables.append((ids, table, table_kind))
        return ids

    def add_table(self, table: RawTable, table_kind: str) -> None:
        """Join `table` by its id column, or else by position. `table_kind` is "nodes" or "features"."""
        schema_builder, node_ids = self.schema_builder, self.get_ids()
        table = resolve_uncertain_header(table, [Cells(to_arrow(node_ids))], schema_builder, table_kind)
        if not len(table):
            raise InputError(f"{table.name} has a header but no rows.", table_kind)
        excluded_names, alias_ids = self._get_reserved_columns(table), None
        if len(self.aliases) > 1:
            join_key = schema_builder.get_value("joined_on") if table_kind == NODES else None
            decision = Decision(join_key)
            if join_key not in self.aliases:
                decision = rules.infer_join_key(table, self.aliases, excluded_names)
            schema_builder.decisions.setdefault("joined_on", decision)
            if self.aliases[decision.value] is not self.primary_ids:
                node_ids = alias_ids = self.aliases[decision.value]
                schema_builder.notes.append(f"Joined {table.name} on the nodes' {decision.value!r}.")
        column = self._resolve_id_column(
            table, table_kind, lambda: self._infer_matching_column(table, node_ids, excluded_names, table_kind)
        )
        if column:
            keys = self._respell_keys(table, column, node_ids)
            if alias_ids is not None:
                indices = locate_ids(keys, alias_ids)
                keys = keys.where(indices < 0, self.primary_ids[indices])
            id_cells = Cells(to_arrow(keys))
            table = replace(table, columns=table.columns | {column: id_cells})
            table = merge_label_rows(table, column, schema_builder) if table_kind == NODES else table
        ids = node_ids if column else self._assign_ids_by_position(len(table), table.name, table_kind, table)
        self._register_ids(self._register_table(table, column, ids, table_kind), table.name, table_kind)

    def _respell_keys(self, table: RawTable, column: str, node_ids: pd.Index) -> pd.Index:
        """Return the ids in `column` of `table`, in the spelling that `node_ids` have."""
        keys = table[column].to_index()
        match = self._match_keys(keys, node_ids, table.name)
        if match.coverage < 1:
            unmatched_keys = keys[match.indices < 0].dropna()
            id_matching.check_precision(unmatched_keys, [table[column]], table.name, self.schema_builder)
        return match.respell_keys()

    def _match_keys(self, keys: pd.Index, node_ids: pd.Index, name: str) -> KeyMatch:
        schema_builder, match = self.schema_builder, match_keys(keys, node_ids)
        if len(match.respelled_indices):
            if schema_builder.predates_setting("respelled_ids"):  # Only a whole column of floats was respelled.
                is_float = keys.str.fullmatch(INTEGRAL_FLOAT_PATTERN).all()
                return match if is_float else match_keys(keys, node_ids, exact=True)
            schema_builder.decisions["respelled_ids"] = Decision(True, "the files spell the same ids differently")
            schema_builder.notes += match.describe_coverage(name, self.raw.name)[:1]
        return match

    @staticmethod
    def _infer_matching_column(
        table: RawTable, node_ids: pd.Index, excluded_names: set[str], table_kind: str
    ) -> Decision:
        if not len(node_ids):
            return Decision(rules.infer_id_column(table, excluded_names).value or table.names[0])
        decision = rules.infer_matching_column(table, node_ids, excluded_names)
        if (
            table_kind == "features"
            and (name := decision.value)
            and not (column_names.is_id(name) or table[name].is_unique)
        ):
            return Decision(None)  # a feature whose values coincide with ids
        return decision

    def add_rows(self, rows: RowData, setting: str) -> pd.Index:
        """Join `rows` by id, or else by position, and return their ids. Errors refer to `setting`."""
        match = None if rows.ids is None else self._match_keys(rows.ids, self.get_ids(), rows.name)
        if match and (match.coverage == 1 or not rows.has_range_index):
            ids = match.respell_keys()
        else:
            ids = self._assign_ids_by_position(rows.values.shape[0], rows.name, setting)
        self._register_ids(ids, rows.name, setting)
        return ids

    def _assign_ids_by_position(
        self, row_count: int, name: str, setting: str, table: RawTable | None = None
    ) -> pd.Index:
        """Return ids for rows without any: the node ids in order, or row indices if the edges refer to those."""
        if table is not None:
            first_column = table[table.names[0]]
            has_id_column = (
                any(map(column_names.is_id, table.names))
                or rules.infer_id_column(table, self._get_reserved_columns(table)).value
            )
            if has_id_column or (first_column.is_unique and not first_column.is_fractional):
                columns = [table[column_name].take_first(1000).to_index() for column_name in table.names[:20]]
                raise id_matching.make_no_match_error(name, self._matchable_ids, columns, setting)
        if self.id_orders and len(self.id_orders[0]) == row_count:
            ids, note = self.id_orders[0], "in the order of the nodes"
        elif not self.id_orders and (locate_ids(self.primary_ids, make_default_ids(row_count)) >= 0).all():
            ids, note = make_default_ids(row_count), "as nodes 0, 1, 2 and so on"
        else:
            raise InputError(
                f"Cannot match the {row_count:,} rows of {name} with the {len(self.get_ids()):,} nodes of "
                f"{self.raw.name}. Give each row its node's id, in a column or an index.",
                setting,
            )
        if table is not None:
            self.schema_builder.notes.append(f"{name} has no ids, so its rows were taken {note}.")
        return ids

    @property
    def _matchable_ids(self) -> pd.Index:
        ids = self.primary_ids
        return ids if self.raw.sides is None else ids[~ids.str.startswith(OTHER_SIDE_PREFIX)]

    def _register_ids(self, ids: pd.Index, name: str, setting: str) -> None:
        if len(self.primary_ids):
            match = match_keys(ids, self._matchable_ids, exact=True)
            if not match.coverage and not match_keys(ids, self.get_ids(), exact=True).coverage:
                raise id_matching.make_no_match_error(name, self._matchable_ids, [ids], setting)
            self.schema_builder.notes += match.describe_coverage(name, self.raw.name)
            if match.coverage < 1 and match.matched_count < len(match.reference):
                unmatched_ids = ids[match.indices < 0]
                self.schema_builder.notes[-1] += id_matching.describe_spelling_mismatch(unmatched_ids, match.reference)
        self.id_orders.append(ids)

    def get_ids(self) -> pd.Index:
        """Return the union of all inputs' ids, in the Dataset's order."""
        ids, *other_orders = *self.id_orders, self.primary_ids
        for other_ids in other_orders:
            if not other_ids.equals(ids):
                ids = ids.append(other_ids[locate_ids(other_ids, ids) < 0])
        return ids

    def get_sides(self, ids: pd.Index) -> np.ndarray | None:
        """Return the side of each of `ids`, or None. A node that is only in a table gets the described side."""
        if self.raw.sides is None:
            return None
        indices = locate_ids(ids, self.primary_ids)
        described_sides = self.raw.sides[indices[: len(self.id_orders[-1]) if self.id_orders else None].clip(0)]
        side_decision = self.schema_builder.decisions.get("side")
        default_side = side_decision.value == "target" if side_decision else described_sides.mean() > 0.5
        return np.where(indices >= 0, self.raw.sides[indices], default_side).astype(np.int8)

    def take_columns(self, ids: pd.Index) -> tuple[dict[str, Cells], list[str]]:
        """Remove and return all columns in the order of `ids`, with the names of those from a feature file.

        If names collide, the node table's column keeps its name.
        """
        columns: list[tuple[str, Cells, str]] = []
        while self.tables:
            table_ids, table, table_kind = self.tables.pop(1 if self.tables[0][2] == "own" and self.tables[1:] else 0)
            indices = None if table_ids.equals(ids) else locate_ids(ids, table_ids)
            columns += [
                (name, cells if indices is None else cells.take_rows(indices), table_kind)
                for name, cells in table.columns.items()
            ]
        named_columns = dict(zip(deduplicate_names(name for name, _, _ in columns), columns, strict=True))
        feature_file_names = [name for name, (_, _, table_kind) in named_columns.items() if table_kind == "features"]
        return {name: cells for name, (_, cells, _) in named_columns.items()}, feature_file_names
