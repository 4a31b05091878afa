"""Account for every part of an input: each section, variable or attribute is used, or listed with a reason.

A reader holds the parts in a dictionary, removes those that it uses, and passes the remainder to `report_unused`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from core.data.text_format import format_list
from core.io.schema_builder import SchemaBuilder

MAX_LISTED_PART_COUNT = 30  # per reason
FOR_DRAWING = "for drawing"
GRAPH_ATTRIBUTE = "describes the whole graph"
FURTHER_GRAPH = "only the first graph is read"
DUPLICATE_NAME = "another attribute has the same name"
UNRECOGNISED = "not recognised"


def pop_first(parts: dict[str, Any], *names: str) -> Any:
    """Remove and return the entry of `parts` for the first of `names` that it has, or None."""
    return next((parts.pop(name) for name in names if name in parts), None)


def report_unused(schema_builder: SchemaBuilder, input_name: str, reasons: Mapping[str, str]) -> None:
    """Add one note that lists the unused parts of `input_name`. `reasons` maps each part's name to its reason."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names_by_reason.setdefault(reason, []).append(name)
    if groups := [
        f"{format_list(names, MAX_LISTED_PART_COUNT)} ({reason})" for reason, names in names_by_reason.items()
    ]:
        schema_builder.notes.append(f"Not used from {input_name}: {'; '.join(groups)}.")


def assign_reason(names: Iterable[Any], reason: str) -> dict[str, str]:
    """Map each of `names` to `reason`, as `report_unused` expects."""
    return dict.fromkeys(map(str, names), reason)
