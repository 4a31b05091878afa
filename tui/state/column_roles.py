"""Changes a column's role by editing the source settings."""

from typing import Any

from core.data.metadata import DatasetReport
from core.data.schema import EDGES, LEFT_OUT, ColumnRole
from core.settings.source import ROLES, Source

AUTOMATIC, KEEP, ENDPOINT_ROLES = "automatic", "keep", ("source", "target")
SINGLE_COLUMN_SETTINGS = {"label": "label", "id": "id_column", "weight": "weight", "time": "time", "type": "edge_type"}
COLUMN_LIST_SETTINGS = {LEFT_OUT: "ignore", KEEP: "keep", "text": "text"}
ROLE_DESCRIPTIONS = {
    AUTOMATIC: "as the evidence has it",
    "label": "what to predict",
    "id": "what the edges call the node",
    "source": "where an edge starts",
    "target": "where an edge ends",
    "weight": "how strong an edge is",
    "time": "when an edge happened",
    "type": "what kind of edge it is",
    "numeric": "a feature: a number",
    "category": "a feature: one of a few values",
    "text": "features: its words",
    "date": "a feature: a date",
    "vector": "features: 0.5,1,0 in each cell",
    "list": "features: jazz;pop in each cell",
    "name": "shown, but no feature",
    "split": "train, validation or test",
    "side": "of a two-mode graph",
    LEFT_OUT: "not used",
}


def list_allowed_roles(column: ColumnRole, report: DatasetReport) -> list[str]:
    """Return the roles that can be assigned to `column` of the dataset in `report`."""
    if column.role in ENDPOINT_ROLES:  # an endpoint loses its role only when another column takes it
        return [AUTOMATIC, *ENDPOINT_ROLES]
    if column.part == EDGES:
        return [AUTOMATIC, *ENDPOINT_ROLES, "weight", "time", "type", "numeric", "category", "date", "vector", LEFT_OUT]
    is_table = report.outline.edges is None
    return [
        AUTOMATIC,
        "label",
        "id",
        *(role for role in ROLES if role != "side"),
        *(ENDPOINT_ROLES if is_table else ["side"]),
        LEFT_OUT,
    ]


def _get_qualified_name(column: ColumnRole, report: DatasetReport) -> str:
    """Return the name of `column`, prefixed with its table if an edge column and a node column share the name."""
    is_shared = any(other.name == column.name and other.part != column.part for other in report.columns)
    return f"{column.part}:{column.name}" if is_shared else column.name


def is_listed(source_values: dict[str, Any], report: DatasetReport, column: ColumnRole, role: str) -> bool:
    """Return whether `column` is in the list setting of `source_values` that corresponds to `role`."""
    return _get_qualified_name(column, report) in getattr(Source.from_values(source_values), COLUMN_LIST_SETTINGS[role])


def assign_role(source_values: dict[str, Any], report: DatasetReport, column: ColumnRole, role: str) -> dict[str, Any]:
    """Return `source_values` with `role` assigned to `column`, replacing any other setting for that column."""
    source, name = Source.from_values(source_values), _get_qualified_name(column, report)
    changes: dict[str, Any] = {
        setting: [other for other in getattr(source, setting) if other not in (name, column.name)]
        for setting in COLUMN_LIST_SETTINGS.values()
    }
    changes["roles"] = [item for item in source.roles if item.rpartition("=")[0] not in (name, column.name)]
    if role != KEEP and column.role in SINGLE_COLUMN_SETTINGS:  # keeping the label column uses its values unmodified
        changes[SINGLE_COLUMN_SETTINGS[column.role]] = None
    if role in ENDPOINT_ROLES:
        changes |= {"ends": _resolve_endpoints(report, column, role), "form": None}
    elif column.role in ENDPOINT_ROLES:
        changes["ends"] = None
    elif role in SINGLE_COLUMN_SETTINGS:
        changes[SINGLE_COLUMN_SETTINGS[role]] = column.name
    elif role in COLUMN_LIST_SETTINGS:
        changes[COLUMN_LIST_SETTINGS[role]].append(name)
        changes |= {"label": column.name} if (role, column.role) == (KEEP, "label") else {}
    elif role != AUTOMATIC:
        changes["roles"].append(f"{name}={role}")
    return source_values | changes


def _resolve_endpoints(report: DatasetReport, column: ColumnRole, role: str) -> list[str]:
    """Return the endpoint columns with `column` as `role`. The other endpoint is kept, or the two are swapped.

    A plain table has no endpoints yet, so an adjacent column becomes the other one.
    """
    endpoint_index, names = ENDPOINT_ROLES.index(role), [candidate.name for candidate in report.columns]
    current_endpoints = report.decisions["ends"].value if "ends" in report.decisions else None
    if not current_endpoints:
        other_endpoint = names[(names.index(column.name) + (1, -1)[endpoint_index]) % len(names)]
    elif current_endpoints[1 - endpoint_index] == column.name:
        other_endpoint = current_endpoints[endpoint_index]
    else:
        other_endpoint = current_endpoints[1 - endpoint_index]
    return [other_endpoint, column.name] if endpoint_index else [column.name, other_endpoint]
