"""Infer the number and date formats of a column, and the layout of a feature file."""

from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.data.name_matching import tokenize_name
from core.data.schema import AmbiguousInputError, Answer, ColumnRole, Decision
from core.io.schema import column_names
from core.io.tables.cells import Cells
from core.io.tables.dates import YEAR_LAST_PATTERN, expand_years
from core.io.tables.numbers import AMBIGUOUS_DECIMAL_PATTERN, detect_decimal_mark, split_units
from core.io.tables.table import RawTable

_BIRTH_WORDS = {"born", "birth", "birthday", "birthdate", "dob"}


def detect_number_format(column: Cells) -> tuple[str, str | None]:
    """Return the most frequent unit of `column`, and the decimal mark from an unambiguous cell or else the file."""
    numerals, units = split_units(column)
    return _find_modal_unit(units.tolist()), detect_decimal_mark(numerals) or column.decimal


def _find_modal_unit(units: list[str | None]) -> str:
    return next((unit for unit, _ in Counter(units).most_common() if unit is not None), "")


def resolve_number_format(
    name: str, column: Cells, decimal_mark: str | None, previous_column: ColumnRole | None
) -> tuple[str, str | None]:
    """Return the unit and decimal mark of `column`. `decimal_mark` is the user's setting, if any.

    The unit is that of `previous_column` (from training). So is the mark for ambiguous cells such as 3,120,
    unless the rest of the file contradicts it, which raises AmbiguousInputError.
    """
    unit, previous_mark = (previous_column.unit, previous_column.decimal) if previous_column else (None, None)
    if column.float_values is not None and not (
        column.is_text and "comma" in (decimal_mark, previous_mark, column.decimal)
    ):
        return unit or "", previous_mark or column.decimal
    numerals, units = split_units(column)
    unit = _find_modal_unit(units.tolist()) if unit is None else unit
    if decimal_mark := decimal_mark or detect_decimal_mark(numerals):
        return unit, decimal_mark
    if (
        previous_mark
        and column.decimal not in (None, previous_mark)
        and (is_ambiguous := numerals.match_pattern(AMBIGUOUS_DECIMAL_PATTERN)).any()
    ):
        example = numerals.text.filter(is_ambiguous)[0].as_py()
        as_decimal, as_integer = example.replace(",", "."), example.replace(",", "").replace(".", "")
        marks = ("comma", "point") if "," in example else ("point", "comma")
        raise AmbiguousInputError(
            f"{name!r} had a decimal {previous_mark} in training, and this file has {column.decimal}s. What is "
            f"{example}?",
            [Answer(as_decimal, {"decimal": marks[0]}), Answer(as_integer, {"decimal": marks[1]})],
        )
    return unit, previous_mark or column.decimal


def infer_day_first(
    name: str, column: Cells, configured_value: bool | None, previous_column: ColumnRole | None
) -> bool | None:
    """Infer whether dates that end in the year start with the day, unless `configured_value` is set.

    A number from 13 to 31 is a day, and a small minority of dates in the other order are errors. Dots as separators
    imply day first. Raises AmbiguousInputError if nothing decides.
    """
    if configured_value is not None or not column.is_text:
        return configured_value
    date_cells = Cells.from_strings(column.text.unique())
    date_cells = Cells(date_cells.text.filter(date_cells.match_pattern(YEAR_LAST_PATTERN)))
    if not len(date_cells):
        return previous_column.day_first if previous_column else None
    groups = pc.extract_regex(date_cells.text, r"^(?P<first>\d+)\D(?P<second>\d+)")
    first, second = (pc.struct_field(groups, name).cast(pa.int64()).to_numpy() for name in ("first", "second"))
    day_first_count, month_first_count = (
        int(((day > 12) & (day <= 31) & (month <= 12)).sum()) for day, month in ((first, second), (second, first))
    )
    if max(day_first_count, month_first_count) > 4 * min(day_first_count, month_first_count):
        return day_first_count > month_first_count
    if previous_column and previous_column.day_first is not None:
        return previous_column.day_first
    if date_cells.compute_match_fraction(r"\d+\..*") == 1 or (first == second).all():
        return True
    example = date_cells.text.filter(first != second)[0].as_py()
    answers = [Answer("the day comes first", {"day_first": True}), Answer("the month does", {"day_first": False})]
    raise AmbiguousInputError(
        f"The column {name!r} has dates such as {example}, which can be read in two ways.", answers
    )


def infer_latest_year(name: str, two_digit_years: np.ndarray) -> Decision:
    """Choose the latest year that `two_digit_years` of the column `name` can mean.

    Births are not in the future. Other dates span as few years as possible, by default ending ten years from now.
    """
    current_year = date.today().year
    if not _BIRTH_WORDS.isdisjoint(tokenize_name(name)):
        return Decision(current_year, "births are not in the future")
    candidates = sorted(range(current_year, current_year + 50), key=lambda year: abs(year - current_year - 10))
    if not len(two_digit_years):
        return Decision(candidates[0])
    latest_year = min(candidates, key=lambda year: np.ptp(expand_years(two_digit_years, year)))
    return Decision(latest_year, "it gives the dates the shortest span")


def infer_triples(table: RawTable) -> Decision:
    """Decide whether a feature table has one row per (node, feature) pair.

    It must have two or three columns. The first two hold no fractions, and repeat singly but rarely as a pair.
    """
    if len(table.names) not in (2, 3) or len(table) < 3:
        return Decision(False)
    node, feature = (table[name] for name in table.names[:2])
    if node.is_unique or feature.is_unique or node.is_fractional or feature.is_fractional:
        return Decision(False)
    has_unique_pairs = pd.DataFrame({0: node.to_series(), 1: feature.to_series()}).duplicated().mean() < 0.05
    has_id_column = (
        column_names.is_id(table.names[0]) or node.float_values is None or len(table) > 2 * node.unique_count > 20
    )
    return Decision(bool(has_unique_pairs and has_id_column), "its rows are pairs of a node and a feature")
