"""Migrate storage format 1 to format 2 by making implicit values explicit. Only this module handles format 1.

Files are migrated in memory as they are read, and are not modified on disk.
"""

import ast
import re
from collections.abc import Callable
from typing import Any

from core.config.resolution import list_applicable_settings
from core.data import name_matching
from core.data.schema import AS_SET, FEATURE_ROLES, ColumnRole, Decision, Schema
from core.settings.training import Settings

StoredDict = dict[str, Any]
QUOTED_STRING_PATTERN = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
FORMAT_1_SCHEMA_DEFAULTS: StoredDict = {  # inferred in format 2, but constant in format 1
    "directed": False,
    "edge_features": False,
    "time": None,
    "edge_type": None,
    "target": "classes",
    "unlabelled": [],
    "skip_lines": 0,
    "comments": False,
    "node_key": "id",
    "whole_ids": False,
    "triples": False,
}


def _add_implicit_settings(settings: StoredDict) -> StoredDict:
    """Complete `settings` that were stored before a setting existed with the value that was constant then."""
    implicit_settings: StoredDict = {"leakage": "columns", "vocabulary": "train"} if "input" in settings else {}
    if settings["task"] == "regress":
        implicit_settings["label_outliers"] = "keep"
    if settings["task"] == "links":
        implicit_settings |= {"min_rating": "none", "recommend_to": "first"}
    if settings["model"] == "rerank":
        implicit_settings["cold_start"] = False
    return settings | {name: value for name, value in implicit_settings.items() if name not in settings}


def migrate_record(stored: StoredDict) -> StoredDict:
    """Migrate the `stored` record of a run or a study."""
    if "settings" in stored:
        stored = stored | {"settings": _add_implicit_settings(stored["settings"])}
    if stored["format"] > 1:
        return stored
    if "settings" in stored:
        implicit_settings: StoredDict = {
            "edge_weights": "raw",
            "calibrate": False,
            "threshold": 0.5,
            "class_order": "names",
        }
        implicit_settings["neighbours"] = [0]
        if stored["data"]["outline"]["classes"] == 2:
            implicit_settings["positive"] = "#2"
        if stored["settings"].get("scaling") == "auto":
            implicit_settings["scaling"] = "linear"
        applicable_names = list_applicable_settings(Settings(**stored["settings"]))
        stored = stored | {
            "settings": stored["settings"]
            | {name: value for name, value in implicit_settings.items() if name in applicable_names}
        }
    return stored | {"format": 2}


def migrate_outcome(stored: StoredDict, get_classes: Callable[[], tuple[str, ...]]) -> StoredDict:
    """Migrate a `stored` outcome. `get_classes` returns the class names of the run's data.

    The objective's other fields get placeholders: only training uses them, and it fits them again.
    """
    if "probabilities" not in stored:
        return stored
    predictions = stored.pop("probabilities")
    class_names = get_classes() if len(get_classes()) == predictions.shape[1] else ("no link", "link")
    objective_json = {"classes": class_names, "counts": [1] * len(class_names), "ranks": list(range(len(class_names)))}
    return stored | {"predictions": predictions, "task": objective_json}


def migrate_frame(stored: StoredDict) -> StoredDict:
    """Rename the `logits` key of a `stored` frame to `outputs`."""
    return {"outputs" if name == "logits" else name: value for name, value in stored.items()}


def migrate_dataset(metadata: StoredDict) -> StoredDict:
    """Add the schema to the `metadata` of a run's stored dataset, if it is missing."""
    return metadata if "reading" in metadata else metadata | {"reading": _infer_schema(metadata).to_json()}


def _infer_schema(metadata: StoredDict) -> Schema:
    """Reconstruct the schema from the column roles and notes in `metadata`."""
    notes, source = "\n".join(metadata["notes"]), metadata["source"] or {}
    values = FORMAT_1_SCHEMA_DEFAULTS | {"label": metadata["label"], "joined_on": "id"}
    if not re.search(r"^(Edges are weighted|Dropped .* of weight 0)", notes, re.MULTILINE):
        values["weight"] = None
    if match := re.search(
        rf"^Read (.*) as an edge list, from {QUOTED_STRING_PATTERN} to {QUOTED_STRING_PATTERN}\.$", notes, re.MULTILINE
    ):
        values |= {"form": "edges", "ends": [ast.literal_eval(match[group_index]) for group_index in (2, 3)]}
        values["header"] = f"{match[1]} has no header" not in notes
    elif metadata["columns"] and "Joined" not in notes and not source.get("nodes") and _is_table(source):
        values["form"] = "rows"
    if match := re.search(rf"^Joined .* on the nodes' {QUOTED_STRING_PATTERN}\.$", notes, re.MULTILINE):
        values["joined_on"] = ast.literal_eval(match[1])
    id_columns = [column["name"] for column in metadata["columns"] if column["role"] == "id"]
    values |= {"id_column": id_columns[0]} if id_columns else {}
    keep_setting = source.get("keep", [])
    columns = tuple(
        # Format 1 excluded columns with target leakage at load time, so the remaining feature columns are retained.
        ColumnRole(
            **column,
            kept=column["role"] in FEATURE_ROLES or name_matching.find_column(column["name"], keep_setting) is not None,
        )
        for column in metadata["columns"]
    )
    decisions = {name: Decision(value, "as format 1 read it") for name, value in values.items()}
    # AS_SET also disables bipartite detection for links.
    return Schema(decisions | {"two_mode": Decision(False, AS_SET)}, columns)


def _is_table(source: StoredDict) -> bool:
    """Return whether format 1 read the main file of `source` as a table, its default for unrecognised suffixes."""
    return not re.search(r"(?i)\.(gml|graphml|gexf|npz|zip)(\.gz)?$", source.get("dataset", ".zip"))
