"""The answers file: labels stored separately from the data, so that the input files are never modified.

It has the columns `id` and `label`, and optionally `picked`, which records how the node was selected. A row
without a label is a skipped node. For a multi-label target a label is a list, such as jazz;pop, and [] is none.
Any other columns are preserved unchanged.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from core.data import limits, name_matching
from core.data.dataset import Dataset
from core.data.key_matching import match_keys, restore_escaped_formulas
from core.data.metadata import RANDOMLY_SAMPLED, UNLABELLED
from core.data.target import Target
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.multilabel import split_labels
from core.io.parsing.table_files import read_table
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import normalize_text
from core.io.writers import write_table
from core.settings.source import Source

COLUMNS = ["id", "label", "picked"]


def get_encoding(data: Dataset) -> str | None:
    """The setting `encoding` of `data`, in which its answers file is both read and written. None means UTF-8."""
    return data.provenance.source.encoding if data.provenance.source else None


def read_answers(path: Path, encoding: str | None = None, *, for_update: bool = False) -> pd.DataFrame:
    """Read the answers file at `path` as strings, with blank cells missing. A missing file gives an empty table."""
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS, dtype="str")
    table = read_table(path, SchemaBuilder(Source(node_header=True).model_copy(update={"encoding": encoding})), "nodes")
    if for_update and table.notes:
        raise InputError(f"{' '.join(table.notes)} Saving an answer would drop them. Remove them first.", "answers")
    standard_names = {name_matching.find_column(name, table.names): name for name in COLUMNS}
    columns = {
        standard_names.get(name, name): restore_escaped_formulas(cells.to_series())
        for name, cells in table.columns.items()
    }
    if not {"id", "label"} <= columns.keys():
        raise InputError(
            f"{path.name} is not an answers file: it needs the columns id and label, and has "
            f"{format_list(table.names)}.",
            "answers",
        )
    return pd.DataFrame(columns).reindex(columns=list(dict.fromkeys([*columns, *COLUMNS]))).astype("str")


def _write_node_rows(path: Path, answers: pd.DataFrame, node_id: str, rows: pd.DataFrame, encoding: str | None) -> None:
    """Replace the rows of `node_id` with `rows`. The file is replaced atomically."""
    updated = pd.concat([answers[answers["id"] != node_id], rows]).astype("str")
    write_table(updated, path, encoding=encoding, updates_answers=True)


def record_answer(
    path: Path, node_id: str, label: str | None, selection_method: str, encoding: str | None = None
) -> pd.DataFrame:
    """Write `label` for `node_id` (None marks it skipped). Returns its previous rows, for `restore_answer`."""
    answers = read_answers(path, encoding, for_update=True)
    previous_rows = answers[answers["id"] == node_id]
    row = (previous_rows.to_dict("records") or [{"id": node_id}])[-1] | {"label": label, "picked": selection_method}
    _write_node_rows(path, answers, node_id, pd.DataFrame([row], dtype="str"), encoding)
    return previous_rows


def restore_answer(path: Path, node_id: str, rows: pd.DataFrame, encoding: str | None = None) -> None:
    """Undo `record_answer` by writing back the previous `rows` of `node_id`."""
    _write_node_rows(path, read_answers(path, encoding, for_update=True), node_id, rows, encoding)


def locate_answer_rows(answers: pd.DataFrame, data: Dataset) -> np.ndarray:
    """Return the row index in `data` of each answer, or -1 for an unknown id."""
    return match_keys(pd.Index(answers["id"]), data.unique_ids).indices


def _apply_class_labels(target: Target, rows: np.ndarray, label_values: pd.Series, separator: str) -> Target:
    """Assign `label_values` to `rows`. Spelling variants map to the existing class; new classes are appended."""
    if target.is_multilabel:
        lists = [split_labels(cell, separator) for cell in label_values]
        label_values = pd.Series([label for labels in lists for label in labels], dtype="str")
    canonical_names = {normalize_text(name): name for name in reversed([*target.classes, *label_values.unique()])}
    class_names = [
        label if label in target.classes else canonical_names[normalize_text(label)] for label in label_values
    ]
    classes, labels = tuple(dict.fromkeys([*target.classes, *class_names])), target.values.copy()
    limits.check_count(len(classes), limits.MAX_CLASS_COUNT, "classes")
    class_indices = pd.Index(classes).get_indexer(class_names)
    if target.is_multilabel:
        labels = np.pad(labels, ((0, 0), (0, len(classes) - len(target.classes))))
        labels[~target.is_labelled] = UNLABELLED
        labels[rows] = 0
        labels[np.repeat(rows, list(map(len, lists))), class_indices] = 1
    else:
        labels[rows] = class_indices
    descriptions = target.class_descriptions and (*target.class_descriptions, *[""] * len(classes))[: len(classes)]
    return replace(target, values=labels, classes=classes, class_descriptions=descriptions)


def _apply_regression_targets(target: Target, rows: np.ndarray, label_values: pd.Series) -> Target:
    numbers, target_values = pd.to_numeric(label_values, errors="coerce").to_numpy(np.float64), target.values.copy()
    if len(invalid_values := label_values[~np.isfinite(numbers)]):
        raise InputError(
            f"The label is a number, and the answers hold {format_list(invalid_values.tolist())}.", "answers"
        )
    target_values[rows] = numbers
    return replace(target, values=target_values)


def apply_answers(data: Dataset, path: Path, encoding: str | None = None) -> Dataset:
    """Return `data` with the labels from the answers file at `path`. The last answer for a node takes precedence."""
    answers = read_answers(path, encoding or get_encoding(data))
    answers = answers.dropna(subset="label").drop_duplicates("id", keep="last")
    rows, notes = locate_answer_rows(answers, data), []
    if len(unknown_ids := answers["id"][rows < 0].fillna("").tolist()):
        if len(unknown_ids) == len(rows):
            raise InputError(f"No id in {path.name}, such as {format_list(unknown_ids)}, is in {data.name}.", "answers")
        notes.append(
            f"{format_count(len(unknown_ids), 'id', 'ids')} of {path.name} not in the data: {format_list(unknown_ids)}."
        )
    answers, rows = answers[rows >= 0], rows[rows >= 0]
    source = data.provenance.source and data.provenance.source.model_copy(update={"answers": str(path)})
    data = data.replace_provenance(source=source, files=(*data.provenance.files, str(path)))
    if not len(rows):
        return data

    if data.target.is_numeric:
        target = _apply_regression_targets(data.target, rows, answers["label"])
    else:
        separator = data.reading.get_value("label_separator") or ";"
        target = _apply_class_labels(data.target, rows, answers["label"], separator)
    is_actively_selected = (
        np.zeros(len(data), bool) if data.target.is_selected is None else data.target.is_selected.copy()
    )
    is_actively_selected[rows] = answers["picked"].str.lower() != RANDOMLY_SAMPLED
    if data.splits is not None:  # A given split may leave a previously unlabelled node unassigned.
        is_actively_selected[rows] |= (data.splits[:, rows] < 0).any(axis=0)
    notes.append(f"Took {format_count(len(rows), 'label')} from {path.name}.")
    if is_actively_selected.any():
        notes[-1] += (
            f" Chosen nodes ({is_actively_selected.sum():,}) are not a random sample, so they are used only for "
            "training."
        )
    return data.replace_target(replace(target, is_selected=is_actively_selected)).replace_provenance(
        notes=(*data.notes, *notes)
    )
