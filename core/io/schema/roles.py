"""Infer the role of a feature column: numeric, category, text, date, vector, list, or excluded.

Every rule tolerates a few invalid cells, which are later read as missing values.
"""

import re

import numpy as np
import pyarrow.compute as pc

from core.data.name_matching import normalize_name, tokenize_name
from core.data.schema import LEFT_OUT
from core.io.schema import column_names
from core.io.schema.formats import detect_number_format
from core.io.tables import dates, lists
from core.io.tables.cells import MISSING_MARKERS, Cells, is_rare
from core.io.tables.numbers import (
    AMBIGUOUS_DECIMAL_PATTERN,
    DECIMAL_COMMA_PATTERN,
    DECIMAL_POINT_PATTERN,
    parse_numbers,
)

_SINGLE_NUMBER_PATTERN = (
    rf"[-+]?[\d.]+|{DECIMAL_POINT_PATTERN}|{DECIMAL_COMMA_PATTERN}|{AMBIGUOUS_DECIMAL_PATTERN}|"
    rf"\d{{1,3}}([, ]\d{{2,3}})*[, ]\d{{3}}(\.\d+)?"
)
_PERSONAL_NAMES = "firstname", "lastname", "fullname", "surname", "username", "givenname", "familyname", "email"
_UNSPACED_SCRIPT_PATTERN = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def infer_role(name: str, column: Cells, force_include: bool = False) -> tuple[str, str]:
    """Return the role of `column` and the reason for it. With `force_include`, the column is never excluded."""
    if not column.non_null_count:
        return ("numeric", "") if force_include else (LEFT_OUT, "empty")
    if column_names.is_coordinate(name) and column.float_values is not None:
        return "numeric", ""
    if not force_include and column_names.is_id(name):
        return LEFT_OUT, "an id"
    if not force_include and _is_name_column(name, column):
        return LEFT_OUT, "a name"
    value_type = _infer_value_type(name, column)
    if force_include:
        return value_type or "category", ""
    if not value_type:
        return LEFT_OUT, "text that differs on most rows"
    if value_type == "numeric" and (reason := _get_identifier_reason(name, column)):
        return LEFT_OUT, reason
    return (LEFT_OUT, "the same on every row") if _is_constant(column, value_type) else (value_type, "")


def _infer_value_type(name: str, column: Cells) -> str | None:
    if column.float_values is not None:
        return "numeric"
    if is_date_column(column):
        return "date"
    if sequence_type := _infer_sequence_type(name, column):
        return sequence_type
    if is_numeric_column(column):
        return "numeric"
    cells = column.sample.mask_values(MISSING_MARKERS).sample
    if _has_word_lists(cells):
        return "list"
    is_prose = _is_prose(name, cells)
    if has_repeats(cells) and not (is_prose and cells.unique_count > 50):
        return "category"
    return "text" if is_prose else None


def has_repeats(cells: Cells) -> bool:
    """Return whether `cells`, which have no nulls, have few enough distinct values to be a category."""
    return cells.unique_count <= max(10, len(cells) / 2) and not cells.unique_count == len(cells) > 2


def _is_name_column(name: str, column: Cells) -> bool:
    """Return whether `column` names its rows. The repeated values of department_name are categories instead."""
    name_words = tokenize_name(name)
    if not is_caption(name, column) or name_words[-1] == "title":
        return False
    is_category = has_repeats(column.sample) and 4 * column.sample.unique_count <= 3 * len(column.sample)
    return not is_category or "".join(name_words).endswith(_PERSONAL_NAMES)


def _get_identifier_reason(name: str, column: Cells) -> str:
    """Return why the numeric `column` is an identifier (sequential, or unique and long or zero-padded), or ""."""
    head = column.float_values
    if head is None:
        cells = Cells(column.values[:1000])
        head = cells.take_rows(np.where(cells.match_pattern("[0-9]+"), np.arange(len(cells)), -1)).float_values
    assert head is not None
    head = head[:1000]
    row_indices = np.flatnonzero(np.isfinite(head))
    if len(head) < 20 or not is_rare(len(head) - len(row_indices), len(head)):
        return ""
    values = head[row_indices]
    if values[0] % 1 == 0 and (values - values[0] == row_indices - row_indices[0]).all():
        return "numbers the rows"
    if (values != values.round()).any() or len(np.unique(values)) < len(values) or column_names.is_time(name):
        return ""
    if values.min() >= 1e8:
        return "a long number that differs on every row"
    is_zero_padded = column.is_text and not is_rare(
        column.take_first(200).match_pattern(r"0\d+").sum(), min(len(head), 200)
    )
    return "a zero-padded number that differs on every row" if is_zero_padded else ""


def is_caption(name: str, column: Cells) -> bool:
    """Return whether `name` is a display name such as title, or is label (as in graph files) and mostly unique."""
    return column_names.is_display_name(name) or (
        normalize_name(name) == "label" and 2 * column.unique_count > column.non_null_count
    )


def is_date_column(column: Cells) -> bool:
    """Return whether `column` holds timestamps, or at least two thirds of its cells are dates."""
    if not column.is_text:
        return dates.is_timestamp_column(column)
    return (
        bool(column.take_first(200).match_pattern(dates.DATE_PATTERN).any())
        and column.take_evenly(500).compute_match_fraction(dates.DATE_PATTERN) >= 2 / 3
    )


def is_numeric_column(column: Cells) -> bool:
    """Return whether the cells that are not numbers are errors or markers, rather than categories.

    They are if they are rare and none recurs often, or distinct numbers outnumber them over four to one.
    """
    sample = column.sample
    if sample.float_values is not None:
        return True
    if not sample.match_pattern(r".{0,3}\d.{0,40}").any():
        return False
    values, is_invalid = parse_numbers(sample, *detect_number_format(sample))
    numbers = values[~np.isnan(values)]
    invalid_counts = pc.value_counts(sample.text.filter(is_invalid)).field("counts").to_numpy()
    return len(np.unique(numbers)) > 4 * len(invalid_counts) or (
        is_rare(invalid_counts.sum(), invalid_counts.sum() + len(numbers))
        and invalid_counts.max(initial=0) <= max(5, len(sample) / 50)
    )


def _infer_sequence_type(name: str, column: Cells) -> str | None:
    """Return "vector" or "list" if cells hold several numbers, such as 1,0,2 or [3, 7]; else None.

    12,305 qualifies only under a `name` such as features. Equal lengths are a vector, unless they are indices.
    """
    sample, has_list_name = column.take_evenly(500), normalize_name(name) in column_names.LIST_NAMES
    is_number_list = sample.match_pattern(lists.NUMBER_LIST_PATTERN)
    if not len(sample) or not is_rare((~is_number_list).sum(), len(sample)):
        return None
    number_lists = Cells(sample.text.filter(is_number_list))
    if number_lists.compute_match_fraction(_SINGLE_NUMBER_PATTERN) > 0.8 and not (
        has_list_name and number_lists.match_pattern(r".*[,;| ].*").any()
    ):
        return None
    vectors = lists.parse_vectors(sample)
    if vectors is None or (has_list_name and lists.is_index_matrix(vectors[0][~np.isnan(vectors[0]).any(axis=1)])):
        return "list"
    return None if number_lists.compute_match_fraction(r"\d+( \d+){1,3}") > 0.9 else "vector"  # telephone numbers


def _has_word_lists(cells: Cells) -> bool:
    """Return whether `cells` hold several items each, such as Action|Comedy, that recur in other combinations.

    Commas also occur in single values such as "Lima, Peru", so with commas the number of items must vary.
    """
    is_list = cells.match_pattern(r".*[;|].*|\[.*\]")
    if is_rare(is_list.sum(), len(cells)):
        comma_counts = pc.count_substring(cells.text, ",").to_numpy()
        if not is_rare(len(cells) - np.bincount(comma_counts, minlength=1).max(), len(cells)):
            is_list |= comma_counts > 0
    if not is_list.any():
        return False
    unique_cells, list_cells = (Cells.from_strings(text.unique()) for text in (cells.text, cells.text.filter(is_list)))
    if is_rare(is_list.sum(), len(cells)) and len(list_cells) < max(10, len(unique_cells) / 3):
        return False
    item_counts = lists.split_items(unique_cells)[0].to_series().value_counts()
    items = lists.split_items(list_cells)[0].to_series()
    return bool(items.isin(item_counts.index[item_counts > 1]).mean() > 2 / 3)


def has_sentences(column: Cells) -> bool:
    """Return whether most cells of `column` have at least five words."""
    return column.is_text and column.take_first(200).compute_match_fraction(r"(?s)\S+(\s+\S+){4,}") > 0.5


def has_shared_words(column: Cells) -> bool:
    """Return whether a word occurs in two cells of `column`. In a script without spaces, any character is a word."""
    seen_words: set[str] = set()
    for cell in column.text.drop_null():
        words = set(re.findall(r"[\u0e00-\ud7af]|[^\W_\u0e00-\ud7af]{2,}", cell.as_py().lower()))
        if not seen_words.isdisjoint(words):
            return True
        seen_words |= words
    return False


def _is_prose(name: str, cells: Cells) -> bool:
    """Return whether `cells` average at least four words, or more than one under a `name` such as description."""
    if not cells.non_null_count:
        return False
    mean_space_count, mean_unspaced_count = (
        pc.mean(pc.count_substring_regex(cells.text, pattern)).as_py() for pattern in (r"\s+", _UNSPACED_SCRIPT_PATTERN)
    )
    mean_word_count = 1 + mean_space_count + mean_unspaced_count / 2
    return mean_word_count >= 4 or (mean_word_count > 1 and not column_names.TEXT_NAMES.isdisjoint(tokenize_name(name)))


def _is_constant(column: Cells, value_type: str) -> bool:
    if (values := column.float_values) is not None:
        can_be_constant = values[0] == values[-1] or column.null_count > 0
        return bool(can_be_constant and not np.fmin.reduce(values) < np.fmax.reduce(values))
    return (
        column.sample.unique_count == 1
        and column.unique_count == 1
        and (value_type != "category" or not column.null_count)
    )
