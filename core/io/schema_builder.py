"""Builds the Schema. Each decision comes from a setting, else a previous schema, else an inference rule."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from core.data import name_matching
from core.data.metadata import ProgressCallback
from core.data.schema import AS_SET, EDGES, LEFT_OUT, NODES, ColumnRole, Decision, Schema
from core.errors import InputError, make_unknown_name_error
from core.settings.source import Source

KEEP = "keep"  # pseudo-role: requests any role that uses the column
MUST_APPLY_SETTINGS = ("ends", "weight", "time", "edge_type", "directed", "two_mode", "node_key", "sheet", "node_sheet")
TABLE_PREFIXES = f"{EDGES}:", f"{NODES}:"  # disambiguate an edge column and a node column with the same name


def resolve_column(name: str, columns: Collection[str], setting: str) -> str:
    """Return the member of `columns` that `name` refers to, or raise an InputError for `setting`."""
    if match := name_matching.find_column(name, columns) or name_matching.find_column(f"column {name}", columns):
        return match
    if not columns:
        raise InputError(f"There is no column {name!r}: the data has no columns that {setting} could name.", setting)
    raise make_unknown_name_error("column", name, columns, setting)


@dataclass(eq=False)
class SchemaBuilder:
    """Collects the decisions, column roles and notes made while one dataset is read."""

    source: Source = field(default_factory=Source)
    previous_schema: Schema = field(default_factory=Schema)
    progress: ProgressCallback | None = None
    decisions: dict[str, Decision] = field(default_factory=dict)
    columns: list[ColumnRole] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._previous_columns = {
            (column.part, name_matching.normalize_name(column.name)): column
            for column in reversed(self.previous_schema.columns)
        }
        self._previous_columns |= {(column.part, column.name): column for column in self.previous_schema.columns}

    @property
    def schema(self) -> Schema:
        return Schema(self.decisions, tuple(self.columns))

    def get_decision(self, setting: str) -> Decision | None:
        """Return the decision for `setting`: already made, set in `source`, or from `previous_schema`; else None."""
        if setting in self.decisions:
            return self.decisions[setting]
        if (value := getattr(self.source, setting, None)) not in (None, ()):
            return Decision(list(value) if isinstance(value, tuple) else value, AS_SET)
        return self.previous_schema.decisions.get(setting)

    def get_value(self, setting: str) -> Any:
        """Return the value of `get_decision(setting)`, or None if it is undecided."""
        return decision.value if (decision := self.get_decision(setting)) else None

    def resolve_setting(self, setting: str, rule: Callable[[], Decision]) -> Any:
        """Record and return the value of `setting`. `rule` is called only if it is undecided."""
        self.decisions[setting] = self.get_decision(setting) or rule()
        return self.decisions[setting].value

    @property
    def is_reloading(self) -> bool:
        """Whether `previous_schema` is a stored reading of these same files."""
        return bool(self.previous_schema.decisions) and not self.previous_schema.of_other_files

    def resolve_default(self, setting: str, value: Any, reason: str = "") -> Any:
        """Record and return the value of `setting`, which is `value` if it is undecided."""
        return self.resolve_setting(setting, lambda: Decision(value, reason))

    def is_part_enabled(self, part: str) -> bool:
        """Return and record whether to read `part` of a file. False only for a stored reading that ignored it."""
        return self.resolve_default(f"read_{part}", not self.is_reloading)

    def predates_setting(self, setting: str) -> bool:
        """Return whether these files were read before without deciding `setting`. Its rule must then not apply."""
        return self.is_reloading and setting not in self.previous_schema.decisions

    def find_label_columns(self, columns: Collection[str]) -> list[str]:
        """Return the `columns` that `label` names: one, several separated by commas, or the coordinates of a vector."""
        label = self.get_value("label") or ""
        if match := name_matching.find_column(label, columns):
            return [match]
        if "," not in label:
            return [name for name in columns if label and name.startswith(f"{label}[")]
        matches = (name_matching.find_column(name.strip(), columns) for name in label.split(","))
        return list(dict.fromkeys(filter(None, matches)))

    def record_setting(self, setting: str) -> None:
        """Add `setting` to the schema if it has a value."""
        if decision := self.get_decision(setting):
            self.decisions[setting] = decision

    def resolve_column_setting(
        self, setting: str, column_names: Collection[str], rule: Callable[[], Decision]
    ) -> str | None:
        """Like `resolve_setting`, for a column name. Calls `rule` if the previous column is not in `column_names`."""
        decision = self.get_decision(setting)
        if decision and decision.value:
            if value := getattr(self.source, setting):
                is_disabled = value == "none" and value not in column_names
                decision = Decision(None if is_disabled else resolve_column(value, column_names, setting), AS_SET)
            else:
                match = name_matching.find_column(decision.value, column_names)
                decision = Decision(match, decision.reason) if match else None
        self.decisions[setting] = decision or rule()
        return self.decisions[setting].value

    def get_previous_column(self, table_kind: str, name: str) -> ColumnRole | None:
        """Return the role of column `name` in `previous_schema`, matching the exact name first, then its key."""
        if not (columns := self._previous_columns):
            return None
        return columns.get((table_kind, name)) or columns.get((table_kind, name_matching.normalize_name(name) or name))

    def _list_role_requests(self) -> list[tuple[str, str, str]]:
        """Return (column name, requested role, setting) for each entry of `keep`, `text`, `roles` and `ignore`."""
        source = self.source
        return [
            *((name, KEEP, "keep") for name in source.keep),
            *((name, "text", "text") for name in source.text),
            *((item.rpartition("=")[0], item.rpartition("=")[2], "roles") for item in source.roles),
            *((name, LEFT_OUT, "ignore") for name in source.ignore),
        ]

    def get_requested_roles(self, table_kind: str, columns: Collection[str]) -> dict[str, str]:
        """Map each of `columns` that a setting names to its requested role."""
        roles: dict[str, str] = {}
        for name, role, _ in self._list_role_requests():
            if column := name_matching.find_column(name.removeprefix(f"{table_kind}:"), columns):
                if role == LEFT_OUT and roles.get(column, role) != role:
                    raise InputError(f"The column {column!r} cannot be both ignored and used.", "ignore")
                roles[column] = role
        return roles

    def check_settings_used(self) -> None:
        """Raise InputError if a setting had no effect. Call this after every column has been read."""
        for setting in MUST_APPLY_SETTINGS:
            if getattr(self.source, setting) and setting not in self.decisions:
                raise InputError(f"{setting} does not apply to this data. See how it is read with inspect.", setting)
        column_names = {column.name for column in self.columns}
        for name, _, setting in self._list_role_requests():
            resolve_column(name.partition(":")[2] if name.startswith(TABLE_PREFIXES) else name, column_names, setting)

    @property
    def expected_column_names(self) -> list[str]:
        """Column names from the settings and the previous schema, which a header is likely to contain."""
        source = self.source
        single_names = [source.label, source.id_column, source.weight, source.time, source.edge_type, *source.ends]
        requested_names = (name for name, _, _ in self._list_role_requests())
        return [
            *filter(None, single_names),
            *(source.label.split(",") if source.label and "," in source.label else ()),
            *requested_names,
            *(column.name for column in self.previous_schema.columns),
        ]

    def report_progress(self, message: str) -> None:
        """Pass `message` to the progress callback, if there is one."""
        if self.progress:
            self.progress(message, None)
