"""Parse dates and times as Unix time in seconds."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.io.tables.cells import MISSING_NUMBER_MARKERS, Cells

DEFAULT_LATEST_YEAR = 2069  # also the value for stored schemas that record none
_TIME_PATTERN = r"(?:,?[ T]\d\d?:\d\d.*)?"
_MONTH_PATTERN = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
YEAR_LAST_PATTERN = (
    rf"(\d\d?)[-./](\d\d?)[-./](\d{{4}}){_TIME_PATTERN}|(\d\d?)/(\d\d?)/(\d\d){_TIME_PATTERN}|(\d\d)\.(\d\d)\.(\d\d)"
)
# C's ctime and Twitter's API: Mon Jan 09 08:00:00 +0100 2023
_CTIME_PATTERN = rf"[A-Za-z]{{3}} ({_MONTH_PATTERN}) +(\d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{{4}})"
DATE_PATTERN = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME_PATTERN}|(?:19|20)\d\d-(?:0\d|1[012])|{YEAR_LAST_PATTERN}|{_CTIME_PATTERN}"
    rf"|(?:[A-Za-z]+,? )?(?:\d\d?[ -]{_MONTH_PATTERN},?[ -]\d{{2,4}}|{_MONTH_PATTERN} \d\d?,? \d{{4}}){_TIME_PATTERN}"
)
_TWO_DIGIT_YEAR_PATTERN = (
    rf"^(?P<prefix>\d\d?[./]\d\d?[./]|(?:[A-Za-z]+,? )?\d\d?[ -]{_MONTH_PATTERN},?[ -])(?P<year>\d\d)\b"
)
_NAMED_MONTH_FORMATS = "%d %b %Y %H:%M:%S %z", "mixed"  # the first is much faster


def is_timestamp_column(column: Cells) -> bool:
    """Return whether `column` has an Arrow timestamp type."""
    return pa.types.is_timestamp(column.values.type)


def find_two_digit_years(column: Cells) -> np.ndarray:
    """Return the distinct two-digit years (0 to 99) of the dates in `column`."""
    if not column.is_text:
        return np.empty(0, np.int64)
    years = pc.struct_field(pc.extract_regex(column.text, _TWO_DIGIT_YEAR_PATTERN), "year")
    return years.unique().drop_null().cast(pa.int64()).to_numpy()


def expand_years[T: (int, np.ndarray)](years: T, latest_year: int) -> T:
    """Convert two-digit `years` to the century that ends in `latest_year`."""
    return latest_year - (latest_year - years) % 100


def parse_dates(
    column: Cells, day_first: bool | None, latest_year: int = DEFAULT_LATEST_YEAR
) -> tuple[np.ndarray, np.ndarray]:
    """Return `column` as Unix seconds (float64, NaN if missing), and a mask of the cells that are not dates.

    Time zones are converted to UTC. `day_first` applies to dates that end in the year. A two-digit year is at most
    `latest_year`.
    """
    if is_timestamp_column(column):
        return _to_unix_seconds(pd.to_datetime(column.values.to_pandas(), utc=True)), np.zeros(len(column), bool)
    codes, values = pd.factorize(column.to_series())
    text = pd.Series(values).str.replace(r"\[[\w/+-]+\]$", "", regex=True)  # a zone name after the offset (RFC 9557)
    text = text.str.replace(f"^{_CTIME_PATTERN}$", r"\2 \1 \4 \3", regex=True)
    if (has_short_year := Cells.from_values(text).match_pattern(f"{_TWO_DIGIT_YEAR_PATTERN}.*")).any():
        text[has_short_year] = [
            re.sub(_TWO_DIGIT_YEAR_PATTERN, lambda match: f"{match[1]}{expand_years(int(match[2]), latest_year)}", cell)
            for cell in text[has_short_year]
        ]
    text = text.str.replace(
        r"^(\d\d?)[-./](\d\d?)[-./](\d{4}),?", r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True
    )
    parsed = _parse_format(text, "ISO8601")
    for date_format in _NAMED_MONTH_FORMATS:
        if (is_pending := np.isnan(parsed)).any():
            is_pending &= text.str.contains("[A-Za-z]{2}").to_numpy() & values.str.fullmatch(DATE_PATTERN)
            parsed[is_pending] = _parse_format(text[is_pending], date_format)
    is_invalid = np.isnan(parsed) & ~values.str.lower().isin(MISSING_NUMBER_MARKERS)
    return np.append(parsed, np.nan)[codes], np.append(is_invalid, False)[codes]


def _parse_format(text: pd.Series, date_format: str) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # warnings about time zone names
        return _to_unix_seconds(pd.to_datetime(text, format=date_format, utc=True, errors="coerce"))


def _to_unix_seconds(timestamps: pd.Series) -> np.ndarray:
    elapsed = timestamps - pd.Timestamp(0, tz="UTC").as_unit("s")
    return elapsed.dt.total_seconds().to_numpy(np.float64, copy=True)
