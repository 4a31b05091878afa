"""Read multi-label targets: a list in each cell, several 0/1 columns, or repeated id and label rows."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from core.data import limits, name_matching
from core.data.metadata import UNLABELLED
from core.data.schema import NODES, AmbiguousInputError, Answer, Decision
from core.data.target import Target
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.id_matching import find_row_number_columns
from core.io.schema import column_names
from core.io.schema_builder import KEEP, SchemaBuilder
from core.io.tables.cells import MISSING_MARKERS, Cells, format_cell, normalize_text, to_categorical
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable

MULTILABEL = "multilabel"  # the value of the "target" decision
MIN_MULTILABEL_FRACTION = 0.05  # if fewer samples have several labels, these may be errors in the data
INDICATOR_VALUES = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_BRACKETED_PATTERN = re.compile(r"\[.*\]|\{.*\}|\(.*\)", re.DOTALL)
_ITEM_PATTERN = re.compile(r""""([^"]*)"|'([^']*)'|([^,;|\s][^,;|]*)""")


def split_labels(cell: str, separator: str = ";") -> list[str]:
    """Return the labels in `cell`: a JSON or Python list, or text delimited by `separator` or semicolons."""
    if not _BRACKETED_PATTERN.fullmatch(cell):
        items = cell.replace(separator, ";").split(";")
    else:
        try:
            items = [format_cell(item) for item in json.loads(cell)]
        except ValueError:
            items = ["".join(groups) for groups in _ITEM_PATTERN.findall(cell[1:-1])]
    return [item.strip() for item in items if item.strip()]


def find_separator(cells: Cells) -> str:
    """Return the first of a semicolon and a bar that occurs in `cells`, or else a comma."""
    return next((mark for mark in ";|" if cells.match_pattern(f"(?s).*[{mark}].*").any()), ",")


def infer_label_separator(name: str, cells: Cells) -> Decision:
    """Return the separator if the column `name` holds lists of labels, else None.

    The items of a list also occur alone or at other positions; those of a class such as "Lima, Peru" do not.
    """
    sample = cells.sample
    if not sample.is_text or not sample.match_pattern(r"(?s).*[;|,].*").any() or not parse_numbers(sample)[1].any():
        return Decision(None)
    counts = sample.mask_values(MISSING_MARKERS).to_series().value_counts()
    separator = find_separator(sample)
    lists = [split_labels(value, separator) for value in counts.index]
    if all(map(_BRACKETED_PATTERN.fullmatch, counts.index)) and len(set(map(len, lists))) > 1:
        return Decision(separator, "its cells are lists")
    positions = defaultdict(set)
    for items in lists:
        for index, item in enumerate(items):
            positions[item].add((index, len(items) == 1))
    if 2 * len(positions) > counts.to_numpy() @ [len(items) for items in lists]:  # captions: the items rarely repeat
        return Decision(None)
    list_counts = counts[[len(items) > 1 and all(len(positions[item]) > 1 for item in items) for items in lists]]
    if not len(list_counts) or counts.index.str.fullmatch(r"[-+]?\d+(,\d+)?").mean() > 0.9:  # a decimal comma
        return Decision(None)
    if counts[[len(items) > 1 for items in lists]].sum() < MIN_MULTILABEL_FRACTION * counts.sum():
        raise AmbiguousInputError(
            f"A few cells of the label {name!r} are like {format_list(list_counts.index)}. What are they?",
            [
                Answer("several labels", {"label": name, "roles": [f"{name}=list"]}),
                Answer("one class", {"label": name, "keep": [name]}),
            ],
        )
    return Decision(separator, "its cells are lists")


def parse_label_lists(cells: Cells, separator: str) -> Target:
    """Parse a list of labels in each of `cells`. A blank cell is unlabelled, and "[]" has none of the labels."""
    codes, values = pd.factorize(cells.mask_values(MISSING_MARKERS).to_series())
    lists = [split_labels(value, separator) for value in values]
    if len(set(map(len, lists))) == 1 and len(lists[0]) > 2 and {"0", "1"}.issuperset(np.ravel(lists)):
        target = convert_indicators(np.array(lists, np.float64))  # multi-hot vectors, such as [0, 1, 1]
    else:
        items = to_categorical(Cells.from_values(pd.Series([item for row in lists for item in row], dtype="str")))[0]
        limits.check_count(len(items.categories), limits.MAX_CLASS_COUNT, "classes")
        limits.check_bytes(len(cells) * len(items.categories), "The label matrix")
        indicators = np.zeros((len(lists), len(items.categories) + 1), np.int8)  # the last column takes missing items
        indicators[np.repeat(np.arange(len(lists)), [len(row) for row in lists]), items.codes] = 1
        target = Target(indicators[:, :-1], tuple(items.categories))
    if not target.classes:
        return Target(np.full(len(cells), UNLABELLED))
    return replace(target, values=target.take_values(codes))


def convert_indicators(indicators: np.ndarray, class_names: Sequence[str] = ()) -> Target:
    """Convert 0/1 `indicators` of shape (samples, classes) to a multi-label target. A row with NaN is unlabelled."""
    is_unlabelled = np.isnan(indicators).any(axis=1, keepdims=True)
    classes = class_names if len(class_names) == indicators.shape[1] else map(str, range(indicators.shape[1]))
    return Target(np.where(is_unlabelled, UNLABELLED, indicators).astype(np.int8), tuple(classes))


def parse_indicator(cells: Cells) -> np.ndarray | None:
    """Return `cells` as 0, 1 or NaN, or None if they hold any other value."""
    if cells.take_first(200).unique_count > len(INDICATOR_VALUES):
        return None
    codes, values = pd.factorize(cells.to_series())
    numbers_by_text = INDICATOR_VALUES | dict.fromkeys(MISSING_MARKERS, np.nan)
    numbers = [numbers_by_text.get(normalize_text(value)) for value in values]
    return None if None in numbers else np.array([*numbers, np.nan])[codes]


def parse_indicator_columns(columns: Mapping[str, Cells], schema_builder: SchemaBuilder) -> Target:
    """Parse 0/1 `columns`, one per class. They are one class per row if no row has several."""
    parsed = {name: parse_indicator(cells) for name, cells in columns.items()}
    if invalid_names := [name for name, values in parsed.items() if values is None]:
        raise InputError(
            f"When label names several columns, each must hold 0 or 1, but {invalid_names[0]!r} holds "
            f"{format_list(columns[invalid_names[0]].get_examples())}.",
            "label",
        )
    indicators = np.array(list(parsed.values()), np.float32).T
    is_missing = np.isnan(indicators)
    is_partial = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    if not (indicators == 0).any():  # Only the positives are marked.
        indicators[is_partial] = np.nan_to_num(indicators[is_partial])
    elif is_partial.any():
        schema_builder.notes.append(
            f"Read {format_count(int(is_partial.sum()), 'row')} with a blank in some label columns as unlabelled."
        )
    target = convert_indicators(indicators, list(columns))
    is_one_hot = (target.values[target.is_labelled].sum(axis=1) == 1).all()
    if schema_builder.resolve_default("target", "classes" if is_one_hot else MULTILABEL) == "classes":
        if (target.values.sum(axis=1) > 1).any():
            raise InputError(f"Each row had one of {format_list(list(columns))} in training; here some have several.")
        return replace(target, values=np.where(target.values.max(axis=1) > 0, target.values.argmax(axis=1), UNLABELLED))
    return target


def find_indicator_groups(columns: Mapping[str, Cells]) -> tuple[list[str], list[str]]:
    """Return the 0/1 columns named like label_a and label_b, and those that are all blank on the same rows."""
    prefixes = column_names.LABEL_NAMES - {"gt"}
    named_columns = [
        name
        for name, cells in columns.items()
        if len(tokens := name_matching.tokenize_name(name)) > 1
        and tokens[0] in prefixes
        and parse_indicator(cells) is not None
    ]
    names_by_mask = defaultdict(list)
    for name, cells in columns.items():
        is_partial = cells.non_null_count and cells.null_count > MIN_MULTILABEL_FRACTION * len(cells)
        if is_partial and not column_names.is_coordinate(name) and (values := parse_indicator(cells)) is not None:
            names_by_mask[np.isnan(values).tobytes()].append(name)
    partial_columns = max(names_by_mask.values(), key=len, default=[])
    return named_columns if named_columns[1:] else [], partial_columns if partial_columns[1:] else []


def _has_equal_rows_except(table: RawTable, id_column: str, names: list[str]) -> bool:
    """Return whether the rows of `table` with one value of `id_column` are equal outside the columns `names`."""
    return len(table.find_distinct_rows(names)) == table[id_column].unique_count


def merge_label_rows(table: RawTable, id_column: str, schema_builder: SchemaBuilder) -> RawTable:
    """If the rows of each id in `id_column` differ only in the label, merge them into one with a list of labels."""
    if table[id_column].null_count or table[id_column].is_unique or schema_builder.predates_setting("target"):
        return table
    row_number_names = find_row_number_columns(table, id_column)
    other_names = [name for name in table.names if name not in (id_column, *row_number_names)]
    label_names = (name for name in other_names if name_matching.normalize_name(name) in column_names.LABEL_NAMES)
    label = schema_builder.get_value("label") or (other_names[0] if len(other_names) == 1 else next(label_names, ""))
    label = name_matching.find_column(label, other_names)
    if not label or table[label].is_fractional or schema_builder.get_value("target") not in (None, MULTILABEL):
        return table
    role = schema_builder.get_requested_roles(NODES, [label]).get(label)
    ids = table[id_column].to_series()
    sample_rows = np.flatnonzero(ids.isin(ids[ids.duplicated()][:20]))[:1000]
    if role == KEEP or not _has_equal_rows_except(table.take_rows(sample_rows), id_column, [label, *row_number_names]):
        return table  # The sample spares a large table of observations the full comparison.
    if not _has_equal_rows_except(table, id_column, [label, *row_number_names]):
        return table
    frame = pd.DataFrame({id_column: ids, label: table[label].to_series()})
    first_rows = frame.drop_duplicates(id_column)
    pairs = frame.dropna()
    label_counts = pairs.drop_duplicates()[id_column].value_counts()
    multilabel_count = int((label_counts > 1).sum())
    # A few conflicting rows are errors, and repeated (id, label) pairs are observations, such as a patient's visits.
    is_evident = multilabel_count >= max(3, MIN_MULTILABEL_FRACTION * len(label_counts)) and (
        label_counts.sum() > (1 - MIN_MULTILABEL_FRACTION) * len(pairs)
    )
    if not (is_evident or role == "list" or schema_builder.get_value("target")):
        return table
    lists = pairs.groupby(id_column, sort=False)[label].agg(list).map(json.dumps)
    schema_builder.resolve_default("label", label, "the rows of one id differ only in it")
    schema_builder.resolve_default("target", MULTILABEL, "an id has a row for each of its labels")
    schema_builder.notes.append(
        f"Merged the {len(table):,} rows of {table.name} into {len(first_rows):,}: an id has a row for each {label!r}."
    )
    table = table.take_rows(first_rows.index.to_numpy())
    cells = Cells.from_values(first_rows[id_column].map(lists).astype("str"))
    return replace(table, columns=table.columns | {label: cells})
