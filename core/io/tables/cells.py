"""One column of a raw table, with the statistics that schema inference uses."""

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

PADDING = " \t\r\n\0\xa0\u200b\u3000\ufeff"
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
MISSING_MARKERS = {"na", "n/a", "nan", "null", "<na>", "?", "\\n", *_SPREADSHEET_ERRORS}
MISSING_NUMBER_MARKERS = MISSING_MARKERS | {"none", "missing", "unknown", "-", "--", "–", "—", "."}
NUMBER_PATTERN = re.compile(r"[-+−]?[$€£]?(\d[\d.,\s']*|[.,]\d+)(e[-+]?\d+)?\s?[%€]?|[-+]?inf(inity)?", re.IGNORECASE)
FLOAT_PATTERN = r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[iI]nf(inity)?|INF)"
STRING_TYPE = pa.large_string()
SAMPLE_SIZE = 20_000  # cells sampled to infer a column's type
_TO_FLOAT = pc.CastOptions(pa.float64(), allow_float_truncate=True)
_CAST = pc.get_function("cast")  # looked up once, which matters with thousands of short columns


def to_arrow(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Return a string `column` as an Arrow array, without a copy."""
    array = pa.array(column.array, STRING_TYPE)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def trim_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strip PADDING from `cells` and replace blank ones with null."""
    cells = pc.utf8_trim(cells, PADDING)
    return pc.if_else(pc.equal(pc.binary_length(cells), 0), None, cells)


def format_cell(value: Any) -> str:
    """Convert `value` to a string. Drops ".0", because spreadsheets and GraphML store integers as floats."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return _format_bytes(value)
    if isinstance(value, np.ndarray | set | frozenset):
        return str(value.tolist() if isinstance(value, np.ndarray) else sorted(value, key=str))
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def _format_bytes(value: bytes) -> str:
    """Return `value` as UTF-8 text, or in hexadecimal if it is binary or trimming would change it."""
    text = value.decode(errors="replace")
    is_text = text == text.strip(PADDING) and not re.search(r"[\0-\x08\x0e-\x1f\ufffd]", text)
    return text if is_text else f"0x{value.hex()}"


def is_rare(count: int | np.integer, total_count: int | np.integer) -> bool:
    """Return whether `count` of `total_count` cells are few enough to be errors: a tenth, or two in a short column."""
    return int(count) <= max(int(total_count) / 10, min(2, int(total_count) // 5))


def normalize_text(value: str) -> str:
    """Return a key for `value` that is equal for spelling variants, such as "Red" and "red", or "1" and "1.0"."""
    normalized = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", normalized).removesuffix(".")


class Cells:
    """A column of trimmed text, numbers or timestamps, with nulls for missing values. Statistics are cached."""

    def __init__(self, values: pa.ChunkedArray, decimal: str | None = None) -> None:
        self.values = values
        self.decimal = decimal  # the decimal mark used elsewhere in the file: "point" or "comma"
        self.is_text = values.type == STRING_TYPE
        self.null_count = values.null_count
        self.non_null_count = len(values) - self.null_count

    def __len__(self) -> int:
        return self.non_null_count + self.null_count

    @classmethod
    def from_values(cls, values: Any) -> "Cells":
        """Build a column from `values`: a pandas Series or Index, or a numpy vector."""
        if values.dtype == object and pd.notna(values).all():
            values = pd.Series(values).infer_objects()
        if values.dtype.kind in "iufM":
            values = values.astype(np.float32) if values.dtype == np.float16 else values
            array = pa.array(values, from_pandas=True)
            return cls(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
        if values.dtype == "str":
            return cls(trim_cells(to_arrow(values)))
        if values.dtype == object:
            return cls(trim_cells(pa.chunked_array([[format_cell(value) for value in values]], STRING_TYPE)))
        return cls(trim_cells(_format_cells(values)))

    @classmethod
    def from_strings(cls, strings: Any) -> "Cells":
        """Build a column from trimmed `strings`: a list, or an Arrow array."""
        return cls(pa.chunked_array([strings], STRING_TYPE))

    @cached_property
    def text(self) -> pa.ChunkedArray:
        if self.is_text or pa.types.is_integer(self.values.type):
            return self.values.cast(STRING_TYPE)
        return _format_cells(self.values.to_pandas())

    def to_series(self) -> pd.Series:
        """Return the cells as a Series of strings."""
        return pd.Series(pd.array(self.text, dtype="str"))

    def to_index(self) -> pd.Index:
        """Return the cells as an Index of strings."""
        return pd.Index(pd.array(self.text, dtype="str"))

    @cached_property
    def float_values(self) -> np.ndarray | None:
        """The cells as float64 with NaN for nulls, or None unless every non-null cell is a float literal."""
        if not self.is_text and pa.types.is_temporal(self.values.type):
            return None
        try:
            if len(self) > 1000:  # Fail early on a prefix: Arrow casts every cell, and failing cells are the slowest.
                _CAST.call([self.values[:50]], _TO_FLOAT)
            return _CAST.call([self.values], _TO_FLOAT).to_numpy()
        except pa.ArrowInvalid:
            return None

    @cached_property
    def is_fractional(self) -> bool:
        """Whether the first cells include non-integer numbers, which rules out ids and classes."""
        head = self if len(self) <= 1000 else self.take_first(200)
        if head.float_values is not None:
            return bool((head.float_values != head.float_values.round()).sum() > np.isnan(head.float_values).sum())
        return head.compute_match_fraction(r"[-+−]?[$€£]?[\d.,' ]+ ?[%€]?") > 0.5 and (
            head.compute_match_fraction(r".*[.,]0*[1-9]\d*.?")
            > head.compute_match_fraction(r"[-+]?\d{1,3}(,\d{3})+|\d+(\.\d+){2,}")
        )

    @cached_property
    def unique_count(self) -> int:
        return len(self.values.unique()) - (self.null_count > 0)

    @property
    def is_unique(self) -> bool:
        return not self.null_count and self.unique_count == len(self)

    @property
    def is_sequential(self) -> bool:
        """Whether the cells are over two numbers, each one more than the last, as row numbers are."""
        return len(self) > 2 and self.float_values is not None and bool((np.diff(self.float_values) == 1).all())

    def take_first(self, count: int) -> "Cells":
        """Return the first `count` non-null cells."""
        return Cells((self.values.drop_null() if self.null_count else self.values)[:count], self.decimal)

    def take_evenly(self, count: int) -> "Cells":
        """Return `count` non-null cells at most, spread over the whole column, without MISSING_NUMBER_MARKERS."""
        sample = self.sample
        indices = np.linspace(0, len(sample) - 1, min(count, len(sample))).astype(np.int64)
        return sample.take_rows(indices).mask_values(MISSING_NUMBER_MARKERS).sample

    @cached_property
    def sample(self) -> "Cells":
        """About SAMPLE_SIZE non-null cells at most, in evenly spaced slices of the column."""
        values = self.values.drop_null() if self.null_count else self.values
        if len(values) > SAMPLE_SIZE:
            slices = (values[start : start + SAMPLE_SIZE // 100] for start in range(0, len(values), len(values) // 100))
            values = pa.chunked_array([pa.concat_arrays([chunk for piece in slices for chunk in piece.chunks])])
        return Cells(values, self.decimal)

    def match_pattern(self, pattern: str) -> np.ndarray:
        """Return a mask of the cells that fully match `pattern`. Arrow's regular expressions run in linear time."""
        return pc.match_substring_regex(self.text, f"^(?:{pattern})$").fill_null(False).to_numpy()

    def compute_match_fraction(self, pattern: str) -> float:
        """Return the fraction of non-null cells that fully match `pattern`."""
        return float(self.match_pattern(pattern).sum()) / max(self.non_null_count, 1)

    def get_examples(self) -> list[str]:
        """Return up to three distinct values, truncated to 40 characters."""
        values = self.values[:3].to_pylist()
        if not self.is_text or None in values or len(set(values)) < 3:
            values = self.values[:1000].unique().drop_null()[:3].to_pylist()
        return [format_cell(value)[:40] for value in values]

    def take_rows(self, indices: np.ndarray) -> "Cells":
        """Return the cells at `indices`. A negative index gives null."""
        return Cells(self.values.take(pa.array(indices, mask=indices < 0)), self.decimal)

    def mask_values(self, markers: set[str]) -> "Cells":
        """Replace with null the cells whose normalised text is in `markers`."""
        # `normalize_text` is slow, so it gets only the cells that start like a marker, or are short and not ASCII.
        first_words = "|".join(re.escape(marker.partition(" ")[0]) for marker in markers)
        values = self.text.unique().drop_null()
        is_short = pc.less(pc.utf8_length(values), max(map(len, markers), default=0) + 10)
        is_candidate = pc.or_(
            pc.match_substring_regex(values, rf"^\s*(?i:{first_words})"),
            pc.and_not(is_short, pc.string_is_ascii(values)),
        )
        matches = [value for value in values.filter(is_candidate).to_pylist() if normalize_text(value) in markers]
        return Cells(pc.if_else(pc.is_in(self.text, pa.array(matches, STRING_TYPE)), None, self.values), self.decimal)


def _format_cells(values: Any) -> pa.ChunkedArray:
    codes, unique_values = pd.factorize(values)
    return Cells.from_strings([format_cell(value) for value in unique_values]).take_rows(codes).values


def to_categorical(column: Cells, exact: bool = False) -> tuple[pd.Categorical, list[str]]:
    """Return `column` with sorted categories, and descriptions of the values merged or treated as missing.

    If `exact`, only Unicode normalisation (NFC) is applied.
    """
    codes, unique_values = pd.factorize(column.to_series())
    values = [unicodedata.normalize("NFC", value) for value in unique_values.tolist()]
    counts = np.bincount(codes[codes >= 0], minlength=len(unique_values))
    canonical_by_key: dict[str, str] = {}
    canonical_by_value: dict[str, str | None] = {}
    for _, value in sorted(zip(-counts, values, strict=True)):  # the most frequent spelling is canonical
        # Case is significant in codes such as Aa and aa.
        is_code = re.fullmatch(r"(?!no$)[a-z]{1,2}", value, re.IGNORECASE)
        canonical = canonical_by_key.setdefault(value if exact or is_code else normalize_text(value), value)
        canonical_by_value[value] = None if not exact and value.casefold() in MISSING_MARKERS else canonical
    category_names = sorted({value for value in canonical_by_value.values() if value is not None})
    if all(re.fullmatch(FLOAT_PATTERN, value) for value in category_names):
        category_names.sort(key=float)
    code_by_value = {value: code for code, value in enumerate(category_names)}
    recoded = np.array([*(code_by_value.get(canonical_by_value[value] or "", -1) for value in values), -1])[codes]
    normalizations = [
        f"{value!r} as {'missing' if canonical is None else repr(canonical)}"
        for value, canonical in canonical_by_value.items()
        if canonical != value
    ]
    return pd.Categorical.from_codes(recoded, pd.Index(category_names, dtype="str")), normalizations
