"""The keys under which dataclass fields are stored, where they differ from the field names.

A stored key never changes. To rename a field of a stored class, add its old name here.
`tests/core/storage/test_stored_keys.py` compares the keys of new runs with those of the fixtures.
"""

from dataclasses import fields
from typing import Any

STORED_KEYS = {  # by class name, then by field name
    "Outcome": {"split_assignment": "parts", "input_state": "encoder", "objective_state": "task"},
    "Scene": {
        "sample_count": "total",
        "split_assignment": "parts",
        "probed_rows": "probed",
        "regression_target": "quantities",
        "class_descriptions": "topics",
    },
    "Frame": {"outgoing_weights": "outgoing", "is_dead": "dead", "secondary_coordinates": "across"},
    "LinkRanking": {"graph_kind": "kind", "log_odds_offset": "odds", "evaluation_notes": "remarks"},
}


def _get_keys(dataclass_type: Any) -> dict[str, str]:
    renamed_keys = STORED_KEYS.get(dataclass_type.__name__, {})
    return {field.name: renamed_keys.get(field.name, field.name) for field in fields(dataclass_type)}


def to_stored(instance: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `instance` under their stored keys, without copying the values."""
    return {key: getattr(instance, name) for name, key in _get_keys(type(instance)).items()}


def from_stored[T](dataclass_type: type[T], stored: dict[str, Any]) -> T:
    """Build a `dataclass_type` from `stored`. Keys that it has no field for are ignored."""
    return dataclass_type(**{name: stored[key] for name, key in _get_keys(dataclass_type).items() if key in stored})
