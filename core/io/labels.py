"""Parse labels, as classes or regression targets, and the split assignment given in the data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits, name_matching
from core.data.metadata import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION
from core.data.schema import NODES, ColumnRole, Decision
from core.data.target import Target
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io import multilabel
from core.io.schema import column_names, formats
from core.io.schema import label as rules
from core.io.schema_builder import KEEP, SchemaBuilder
from core.io.tables.cells import MISSING_NUMBER_MARKERS, Cells, is_rare, normalize_text, to_categorical
from core.io.tables.numbers import parse_numbers

SPLIT_INDEX_BY_NAME = {
    **dict.fromkeys(("train", "training", "tr"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "va"), VALIDATION),
    **dict.fromkeys(("test", "testing", "te"), TEST),
    **dict.fromkeys(("unused", "none", "unlabelled", "unlabeled", "predict", *MISSING_NUMBER_MARKERS), UNUSED),
}
MASK_PREFIXES = ("train",), ("val", "valid", "validation"), ("test",)  # each is followed by "_mask"


def convert_classes(labels: pd.Categorical) -> Target:
    """Convert `labels` to a target with one class per sample."""
    return Target(labels.codes.astype(np.int64), tuple(labels.categories))


def parse_label_column(
    name: str, cells: Cells, schema_builder: SchemaBuilder, requested_role: str | None = None
) -> tuple[Target, ColumnRole]:
    """Parse the column `name` as numbers, classes or lists of labels, and return the target with the column's role.

    If `requested_role` is KEEP, each cell is one class as written. If it is "list", each cell is a list.
    """
    previous_column = schema_builder.get_previous_column(NODES, name)
    is_first_load = not schema_builder.get_decision("target")
    exact = requested_role == KEEP or bool(previous_column and previous_column.kept)
    column = ColumnRole(name, "label", "", cells.get_examples(), kept=exact)
    cells = _mask_unlabelled(name, cells, schema_builder, exact)
    if separator := _resolve_separator(name, cells, schema_builder, requested_role):
        return multilabel.parse_label_lists(cells, separator), column
    head = cells.take_first(200)
    non_numeric_count = parse_numbers(head, *formats.detect_number_format(head))[1].sum()
    if schema_builder.get_value("target") != "classes" and 2 * non_numeric_count < max(len(head), 1):
        unit, decimal = formats.resolve_number_format(name, cells, schema_builder.source.decimal, previous_column)
        values, is_invalid = parse_numbers(cells, unit, decimal)
        if schema_builder.resolve_setting("target", lambda: rules.infer_target_type(name, values)) == "quantity":
            if (is_invalid := is_invalid | np.isinf(values)).any():
                invalid_text = format_list(cells.text.filter(is_invalid).unique().to_pylist())
                problem = f"The label {name!r} holds numbers, but also {invalid_text}"
                if not is_rare(is_invalid.sum(), cells.non_null_count):
                    raise InputError(f"{problem}. Correct those cells, or name them in --unlabelled.", "label")
                schema_builder.notes.append(f"{problem}: read {format_count(is_invalid.sum(), 'row')} as unlabelled.")
                values = np.where(is_invalid, np.nan, values)
            if is_first_load:
                value_range = f"from {np.nanmin(values):,.6g} to {np.nanmax(values):,.6g}"
                schema_builder.notes.append(
                    f"Took the label {name!r} as a regression target, {value_range}. For classes, set task to classify."
                )
            return Target(values), replace(column, unit=unit, decimal=decimal)
    schema_builder.resolve_default("target", "classes")
    if is_first_load and (
        cells.unique_count > limits.MAX_CLASS_COUNT or cells.unique_count > max(20, 0.9 * cells.non_null_count)
    ):
        raise InputError(
            f"The label {name!r} has {cells.unique_count:,} different values in "
            f"{format_count(cells.non_null_count, 'row')}, such as "
            f"{format_list(cells.get_examples())}: those are not classes. Choose another column.",
            "label",
        )
    labels, normalizations = to_categorical(cells, exact)
    if normalizations:
        schema_builder.notes.append(
            f"In the label {name!r}, read {', '.join(normalizations[:5])}. To take it as written, keep it."
        )
    return convert_classes(labels), column


def _resolve_separator(
    name: str, cells: Cells, schema_builder: SchemaBuilder, requested_role: str | None
) -> str | None:
    """Return the separator of the labels in `cells` if the target is multi-label, and otherwise None."""
    target_type = schema_builder.get_value("target")
    if target_type == multilabel.MULTILABEL or requested_role == "list":
        decision = Decision(multilabel.find_separator(cells))
    elif target_type or requested_role or not (decision := multilabel.infer_label_separator(name, cells)).value:
        return None
    schema_builder.resolve_default("target", multilabel.MULTILABEL, decision.reason)
    return schema_builder.resolve_setting("label_separator", lambda: decision)


def resolve_negative_class(target: Target, sides: np.ndarray | None, schema_builder: SchemaBuilder) -> Target:
    """If `target` has only positives and `unlabelled` is "none", give the blank rows a negative class.

    In a bipartite graph with `sides`, that applies only to the side of the positives.
    """
    if len(target.classes) != 1 or target.is_multilabel or target.is_labelled.all():
        return target
    positive_class = target.classes[0]
    if schema_builder.get_value("unlabelled") != ["none"] or schema_builder.predates_setting("negative_class"):
        schema_builder.notes.append(
            f"The label has positives only: {target.is_labelled.sum():,} of {positive_class!r}, and blanks. "
            "Label some negatives, or pass --unlabelled none to read the blanks as the negative class."
        )
        return target
    name = schema_builder.resolve_default("negative_class", f"not {positive_class}")
    is_negative = ~target.is_labelled & (True if sides is None else np.isin(sides, sides[target.is_labelled]))
    schema_builder.notes.append(f"Read {format_count(int(is_negative.sum()), 'blank label')} as {name!r}.")
    return Target(np.select([target.is_labelled, is_negative], [1, 0], UNLABELLED), (name, positive_class))


def _mask_unlabelled(name: str, cells: Cells, schema_builder: SchemaBuilder, exact: bool) -> Cells:
    markers = schema_builder.resolve_setting(
        "unlabelled", lambda: Decision([]) if exact else rules.infer_unlabelled_values(name, cells)
    )
    if not markers:
        return cells
    if schema_builder.source.unlabelled and not exact:  # in addition to the default markers
        markers = [*markers, *rules.find_unlabelled_markers(cells)]
    masked_cells = cells.mask_values(set(map(normalize_text, markers)))
    if masked_count := masked_cells.null_count - cells.null_count:
        remedy = "" if schema_builder.source.unlabelled else " For a class, keep the label's column."
        schema_builder.notes.append(
            f"In {name!r}, took {format_list(markers)} to mean no label, on "
            f"{format_count(masked_count, 'row')}.{remedy}"
        )
    return masked_cells


def parse_label_array(
    values: Any, row_count: int, schema_builder: SchemaBuilder, class_names: Sequence[str] = ()
) -> Target:
    """Parse `values`, of shape (row_count,) or 0/1 of shape (row_count, classes), which may be sparse.

    With classes numbered from 0, a negative is unlabelled.
    """
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if values.ndim == 2 and values.shape[1] > 1 and ((values == 0) | (values == 1) | pd.isna(values)).all():
        values = np.where(pd.isna(values), np.nan, values).astype(np.float32)
        has_several = (values == 1).sum(axis=1).max() > 1
        if len(values) == row_count and (has_several or schema_builder.get_value("target") == multilabel.MULTILABEL):
            if schema_builder.predates_setting("target"):
                return Target(np.full(row_count, UNLABELLED))
            schema_builder.resolve_default("target", multilabel.MULTILABEL, "rows have several ones")
            return multilabel.convert_indicators(values, class_names)
        values = np.where((values == 1).any(axis=1), (values == 1).argmax(axis=1), np.nan)
    if values.shape not in ((row_count,), (row_count, 1)):
        raise InputError(
            f"Expected one label for each of {row_count:,} rows, but they have the shape {values.shape}.", "label"
        )
    column = pd.Series(values.ravel())
    is_integral = values.dtype.kind in "if" and (column.dropna() % 1 == 0).all()
    if is_integral and column[column < 0].nunique() == 1 and (column == 0).any() and column.max() > 0:
        column = column.where(column >= 0)
    target = parse_label_column("label", Cells.from_values(column), schema_builder)[0]
    names_by_code = {str(code): name for code, name in enumerate(class_names)}
    if set(target.classes) <= set(names_by_code) and len(set(class_names)) == len(names_by_code):
        return replace(target, classes=tuple(names_by_code[code] for code in target.classes))
    return target


def parse_split_masks(masks: Collection[Any], row_count: int) -> np.ndarray:
    """Convert train, validation and test `masks` (or index lists) to an assignment of shape (splits, row_count).

    Each mask is a vector, or a matrix with one vector per split.
    """
    masks_by_split = {}
    for split_index, mask in enumerate(masks):
        if mask is not None:
            mask = np.asarray(mask)
            if mask.ndim == 1 and mask.dtype.kind in "iu" and (len(mask) != row_count or mask.max() > 1):
                mask = np.isin(np.arange(row_count), mask)
            if row_count not in mask.shape or mask.ndim > 2:
                raise InputError(
                    f"The {SPLIT_NAMES[split_index]} mask has the shape {mask.shape}, but there are {row_count:,} "
                    "nodes."
                )
            masks_by_split[split_index] = np.atleast_2d(mask if mask.shape[-1] == row_count else mask.T).astype(bool)
    splits = np.full((max(map(len, masks_by_split.values())), row_count), UNUSED, np.int8)
    for split_index, mask in masks_by_split.items():
        if len(mask) not in (1, len(splits)) or (mask & (splits != UNUSED)).any():
            raise InputError(
                f"The {SPLIT_NAMES[split_index]} mask overlaps or does not match the others. Put each node in one mask."
            )
        splits[np.broadcast_to(mask, splits.shape)] = split_index
    return splits


def parse_split_columns(columns: Mapping[str, Cells], is_explicit: bool = False) -> tuple[np.ndarray | None, list[str]]:
    """Return the split assignment from a `split` column or mask columns, or None, and the columns used.

    `is_explicit` means that a setting or the previous schema selected `columns` as split columns.
    """
    names_by_key = {name_matching.normalize_name(name): name for name in reversed(list(columns))}
    mask_names = [
        next((names_by_key[f"{prefix}mask"] for prefix in prefixes if f"{prefix}mask" in names_by_key), None)
        for prefixes in MASK_PREFIXES
    ]
    candidate_names = [
        name
        for name in columns
        if name_matching.normalize_name(name) in column_names.SPLIT_NAMES or (is_explicit and name not in mask_names)
    ]
    for name in sorted(candidate_names, key=lambda name: name_matching.normalize_name(name) != "split"):
        codes, values = pd.factorize(columns[name].to_series())
        invalid_values = [value for value in values if normalize_text(value) not in SPLIT_INDEX_BY_NAME]
        if len(values) and not invalid_values:
            split_indices = [SPLIT_INDEX_BY_NAME[normalize_text(value)] for value in values]
            return np.array([*split_indices, UNUSED], np.int8)[None, codes], [name]
        if invalid_values and (is_explicit or name_matching.normalize_name(name) == "split"):
            raise InputError(
                f"The column {name!r} holds {format_list(invalid_values)}. A split column holds train, "
                "validation, test or nothing. Correct it, or ignore the column."
            )
    if not mask_names[0]:
        return None, []
    masks = [columns[name].match_pattern("(?i:true|1)") if name else None for name in mask_names]
    return parse_split_masks(masks, len(columns[mask_names[0]])), list(filter(None, mask_names))
