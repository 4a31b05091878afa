"""Select the sheets of a workbook: by setting, else by name, else by content. Unused sheets are reported."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path

from core.data.key_matching import match_keys
from core.data.name_matching import find_column, normalize_name
from core.data.schema import AS_SET, EDGES, LEFT_OUT, NODES, AmbiguousInputError, Answer, Decision
from core.errors import InputError, make_unknown_name_error
from core.io.parsing.cleanup import resolve_header
from core.io.parsing.workbook import Workbook
from core.io.schema import column_names
from core.io.schema.dialect import TextRows
from core.io.schema.endpoints import infer_endpoints
from core.io.schema.header import Header, find_header
from core.io.schema.table_form import infer_table_form
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import Cells
from core.io.tables.table import RawTable

SETTING_BY_TABLE_KIND = {EDGES: "sheet", NODES: "node_sheet", "features": "feature_sheet"}
STANDARD_SHEET_NAMES = {
    EDGES: ("edges", "edgelist", "connections"),
    NODES: ("nodes", "nodelist", "vertices", "elements"),
    "features": ("features",),
}


class SheetSelector:
    """Reads the main, node or feature table of `workbook`, and records the selected sheets in `schema_builder`."""

    def __init__(self, workbook: Workbook, schema_builder: SchemaBuilder) -> None:
        self.workbook, self.schema_builder = workbook, schema_builder

    def read_table(self, table_kind: str) -> RawTable:
        """Read the sheet for `table_kind`: "edges" (the main table), "nodes" or "features"."""
        setting = SETTING_BY_TABLE_KIND[table_kind]
        decision = self._get_declared_sheet(table_kind) or self._infer_sheet(table_kind)
        if decision.value is None:
            raise InputError(f"{self.workbook.path.name} is the node table, so node_sheet cannot be none.", setting)
        self.schema_builder.decisions[setting] = decision
        table = self._read_sheet(decision.value, table_kind)
        if table_kind != EDGES and self._is_input_file(self.schema_builder.source.dataset):
            return table  # `read_main_tables` reports the unused sheets
        return replace(table, notes=[*table.notes, *self._describe_sheets([table_kind])])

    def read_main_tables(self, has_node_table: bool) -> tuple[RawTable, RawTable | None]:
        """Read the main sheet and, unless `has_node_table`, the sheet that describes its nodes, if there is one."""
        decisions, source = self.schema_builder.decisions, self.schema_builder.source
        decisions["sheet"] = self._get_declared_sheet(EDGES) or self._infer_sheet(EDGES)
        table, node_table = self._read_sheet(decisions["sheet"].value, EDGES), None
        if not has_node_table:
            decisions["node_sheet"] = self._resolve_node_sheet(decisions["sheet"].value)
            if decisions["node_sheet"].value:
                node_table = self._read_sheet(decisions["node_sheet"].value, NODES)
        has_node_sheet = node_table is not None or self._is_input_file(source.nodes)
        table_kinds = compress(SETTING_BY_TABLE_KIND, (True, has_node_sheet, self._is_input_file(source.features)))
        notes = self._describe_sheets(list(table_kinds))
        return replace(table, notes=[*table.notes, *notes]), node_table

    def _is_input_file(self, path_text: str | None) -> bool:
        return bool(path_text) and Path(path_text or "").expanduser().resolve() == self.workbook.path.resolve()

    def _get_declared_sheet(self, table_kind: str) -> Decision | None:
        """Return the sheet that a setting, the previous schema or a standard sheet name selects."""
        setting, workbook = SETTING_BY_TABLE_KIND[table_kind], self.workbook
        if decision := self.schema_builder.get_decision(setting):
            if name := find_column(decision.value or "", workbook.sheet_names):
                return replace(decision, value=name)
            if table_kind == NODES and decision.reason == AS_SET and decision.value in (None, "none"):
                return Decision(None, AS_SET)
            if getattr(self.schema_builder.source, setting, None):
                raise make_unknown_name_error("sheet", decision.value, workbook.sheet_names, setting)
        # A stored schema that records no sheet was read from the sheet `table_kind`, or else the first table.
        standard_names = (table_kind,) if self.schema_builder.is_reloading else STANDARD_SHEET_NAMES[table_kind]
        for name in workbook.visible_names:
            if normalize_name(name) in standard_names and workbook.read_sheet(name).is_table:
                return Decision(name, "going by its name")
        return None

    def _infer_sheet(self, table_kind: str) -> Decision:
        workbook = self.workbook
        if len(workbook.visible_names) == 1 or not self._tables:
            non_empty_names = (name for name in workbook.visible_names if workbook.read_sheet(name).rows)
            return Decision(next(non_empty_names, workbook.sheet_names[0]))
        if self.schema_builder.is_reloading:
            return Decision(next(iter(self._tables)))
        edge_names = [name for name in self._tables if self._is_edge_sheet(name)]
        other_names = [name for name in self._tables if name not in edge_names]
        if table_kind == EDGES and self.schema_builder.get_value("form") != "rows":
            # A node table can resemble an edge list, but the true edge list refers to its key.
            node_names = {node_name for name in edge_names for node_name in self._find_node_sheets(name)}
            names = [name for name in edge_names if name not in node_names] or edge_names
        else:
            names = [name for edge_name in edge_names for name in self._find_node_sheets(edge_name)]
        if not names:  # A cover sheet or a codebook is much smaller than the data.
            names = self._filter_by_expected_columns(other_names or edge_names)
            sizes = {name: len(self._tables[name]) * len(self._tables[name].names) for name in names}
            names = [name for name in names if 4 * sizes[name] >= max(sizes.values())]
        return self._choose_sheet(list(dict.fromkeys(names)), table_kind)

    def _resolve_node_sheet(self, main_name: str) -> Decision:
        schema_builder = self.schema_builder
        is_stored = schema_builder.is_reloading and schema_builder.get_value("node_sheet")
        is_requested = schema_builder.source.node_sheet or is_stored
        is_optional = schema_builder.is_reloading or schema_builder.get_value("form") == "rows"
        if not is_requested and (is_optional or len(self.workbook.visible_names) == 1):
            return Decision(None)
        if decision := self._get_declared_sheet(NODES):
            return decision if is_requested or decision.value != main_name else Decision(None)
        is_edge_sheet = main_name in self._tables and self._is_edge_sheet(main_name)
        names = self._find_node_sheets(main_name) if is_edge_sheet else []
        return self._choose_sheet(names, NODES) if names else Decision(None)

    def _choose_sheet(self, names: list[str], table_kind: str) -> Decision:
        """Return the only one of `names` that has the expected columns, or raise AmbiguousInputError."""
        names, setting = self._filter_by_expected_columns(names), SETTING_BY_TABLE_KIND[table_kind]
        if len(names) == 1 or table_kind == "features":
            return Decision(names[0], "going by its content")
        answers = [Answer(f"columns {', '.join(self._tables[name].names[:3])}", {setting: name}) for name in names[:6]]
        content = "the nodes" if table_kind == NODES else "the data"
        raise AmbiguousInputError(f"Several sheets of {self.workbook.path.name} could hold {content}.", answers)

    def _filter_by_expected_columns(self, names: list[str]) -> list[str]:
        expected_names = self.schema_builder.expected_column_names
        counts = {
            name: sum(bool(find_column(column, self._tables[name].names)) for column in expected_names)
            for name in names
        }
        return [name for name in names if counts[name] == max(counts.values())]

    @cached_property
    def _tables(self) -> dict[str, RawTable]:
        """The visible sheets that hold a table, read without settings."""
        sheets = {name: self.workbook.read_sheet(name) for name in self.workbook.visible_names}
        return {
            name: sheet.to_table(name, self._find_header, is_ignored=lambda _: True)
            for name, sheet in sheets.items()
            if sheet.is_table
        }

    def _find_header(self, rows: TextRows) -> Header:
        return find_header(rows, len(rows[0]), self.schema_builder.expected_column_names)

    def _find_endpoint_columns(self, table: RawTable, node_table: RawTable | None = None) -> list[Cells]:
        """Return the two columns of `table` that the `ends` setting names or that are inferred; else none."""
        names = [find_column(name, table.names) for name in self.schema_builder.source.ends]
        with suppress(InputError):
            names = names or infer_endpoints(table, node_table).value
        return [table[name] for name in names if name] if all(names) else []

    def _is_edge_sheet(self, name: str) -> bool:
        """Return whether the sheet is a matrix, or has endpoint columns that are named, overlap or refer to a key."""
        table = self._tables[name]
        if self.schema_builder.source.ends:
            return bool(self._find_endpoint_columns(table))
        form = None
        with suppress(InputError):
            form = infer_table_form(table, SchemaBuilder(), False).value
        if form == "matrix" or (form == "edges" and column_names.find_endpoint_names(table.names)):
            return True
        endpoints = self._find_endpoint_columns(table)
        if form != "rows" and endpoints and _compute_coverage(*endpoints) > 0.2:
            return True
        return not table[table.names[0]].is_unique and bool(self._find_node_sheets(name, 1 + (form == "rows")))

    def _find_node_sheets(self, edge_name: str, min_endpoint_count: int = 1) -> list[str]:
        """Return the sheets whose key has most ids of at least `min_endpoint_count` endpoints of `edge_name`."""
        edge_table, names = self._tables[edge_name], []
        for name, table in self._tables.items():
            if name == edge_name or column_names.find_endpoint_names(table.names):
                continue
            keys = table.find_key_candidates(10)
            endpoints = self._find_endpoint_columns(edge_table, table) or [edge_table[edge_table.names[0]]]
            if any(sum(_compute_coverage(ids, key) > 0.5 for ids in endpoints) >= min_endpoint_count for key in keys):
                names.append(name)
        return names

    def _read_sheet(self, sheet_name: str, table_kind: str) -> RawTable:
        schema_builder, name = self.schema_builder, self.workbook.path.name

        def is_ignored(column: str) -> bool:
            previous_column = schema_builder.get_previous_column(table_kind, column)
            role = schema_builder.get_requested_roles(table_kind, [column]).get(column)
            return (role or (previous_column and previous_column.role)) == LEFT_OUT

        return self.workbook.read_sheet(sheet_name).to_table(
            name if table_kind == EDGES or len(self.workbook.visible_names) == 1 else f"{name}[{sheet_name}]",
            lambda rows: resolve_header(self._find_header(rows), rows, schema_builder, table_kind),
            is_ignored,
            (schema_builder.get_value("skip_lines") or 0) if table_kind == EDGES else 0,
        )

    def _describe_sheets(self, table_kinds: list[str]) -> list[str]:
        """Return a note that names the sheets selected for `table_kinds`, and each unused sheet with its reason."""
        workbook = self.workbook
        if len(workbook.sheet_names) == 1:
            return []
        used_names = {self.schema_builder.get_value(SETTING_BY_TABLE_KIND[kind]): kind for kind in table_kinds}
        used = [repr(name) if kind == EDGES else f"{name!r} (the {kind})" for name, kind in used_names.items()]
        note = f"Read the sheet {' and '.join(used)} of {workbook.path.name}."
        unused_names = [name for name in workbook.sheet_names if name not in used_names]
        if unused := [f"{name!r} ({self._explain_unused(name)})" for name in unused_names]:
            note += f" Not used: {', '.join(unused)}. To choose others, set sheet or node_sheet."
        return [note]

    def _explain_unused(self, name: str) -> str:
        if name not in self.workbook.visible_names:
            return "hidden"
        if "_tables" not in vars(self):  # a large sheet is not parsed only to describe it
            return "another sheet was named"
        if name not in self._tables:
            return "no table"
        return "another edge list" if self._is_edge_sheet(name) else "a separate table"


def _compute_coverage(ids: Cells, reference_ids: Cells) -> float:
    """Return the fraction of the distinct `ids` that are among `reference_ids`."""
    return match_keys(ids.to_index().dropna().unique(), reference_ids.to_index()).coverage
