"""The key matcher, which joins edges, tables, answers and ids given to commands to the nodes.

Keys match exactly or, failing that, in their canonical spelling: without the apostrophe that our CSV files put
before a formula, without thousands separators, with integers not written as floats, and in Unicode's NFC with
ASCII spaces and apostrophes. Two distinct keys never match one id.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.data.text_format import format_count, format_list

FORMULA_PATTERN = r"^(?:[\s\x00]*[=+\-@＝＋－＠]|[\t\r])"
SAFE_VALUE_PATTERN = r"^(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]+)$"  # numbers, and the classes + and -
INTEGRAL_FLOAT_PATTERN = r"-?[0-9]{1,15}\.0+|-?[0-9](?:\.[0-9]+)?[eE]\+(?:0?[0-9]|1[0-4])"
THOUSANDS_SEPARATORS = ",.' "
MAX_EXACT_FLOAT = 2**53


@dataclass(frozen=True, eq=False)
class KeyMatch:
    """The result of looking up `keys` in `reference`."""

    keys: pd.Index
    reference: pd.Index
    indices: np.ndarray  # the index in `reference` of each key, or -1
    respelled_indices: np.ndarray  # the indices of the keys that match only in their canonical spelling

    @property
    def matched_count(self) -> int:
        """Number of ids in `reference` that some key matches."""
        return int(np.count_nonzero(np.bincount(self.indices + 1)[1:]))

    @property
    def coverage(self) -> float:
        """The fraction of `keys` that have a match."""
        return float((self.indices >= 0).mean()) if len(self.indices) else 0.0

    @property
    def is_unique(self) -> bool:
        """Whether no id in `reference` is matched twice."""
        return self.matched_count == (self.indices >= 0).sum()

    @property
    def jaccard_similarity(self) -> float:
        """The matched ids as a fraction of the distinct ids on either side."""
        return self.matched_count / (len(self.reference) + self.keys.nunique() - self.matched_count)

    def respell_keys(self) -> pd.Index:
        """Return `keys` in the spelling of `reference`. Unmatched keys become canonical if the matched ones do."""
        if not len(self.respelled_indices):
            return self.keys
        canonical_keys, matched_ids = canonicalize_keys(self.keys), self.reference[self.indices]
        is_canonical = canonical_keys[self.respelled_indices].equals(matched_ids[self.respelled_indices])
        keys = matched_ids.where(self.indices >= 0, canonical_keys if is_canonical else self.keys)
        return keys if keys.nunique() == self.keys.nunique() else matched_ids.where(self.indices >= 0, self.keys)

    def describe_coverage(self, name: str, reference_name: str) -> list[str]:
        """Return notes on the respelled keys of the input `name`, and on the ids that only one side has."""
        is_matched = np.bincount(self.indices + 1, minlength=len(self.reference) + 1)[1:] > 0
        notes = [
            f"{format_count(len(ids), 'id is', 'ids are')} in {present_in} but not in {absent_from}: "
            f"{format_list(ids)}."
            for ids, present_in, absent_from in (
                (self.reference[~is_matched], reference_name, name),
                (self.keys[self.indices < 0], name, reference_name),
            )
            if len(ids)
        ]
        return [
            f"Matched {format_count(len(self.respelled_indices), 'id')} of {name} in another spelling, such as "
            f"{self.keys[index]!r} with {self.reference[self.indices[index]]!r}."
            for index in self.respelled_indices[:1]
        ] + notes


def locate_ids(keys: pd.Index, reference: pd.Index) -> np.ndarray:
    """Return the index in `reference` of each of the strings `keys`, or -1. Spellings must be equal."""
    key_array, reference_array = (pa.array(index.array, pa.large_string()) for index in (keys, reference))
    return np.array(pc.index_in(key_array, reference_array, skip_nulls=True).fill_null(-1))


def match_keys(keys: pd.Index, reference: pd.Index, exact: bool = False) -> KeyMatch:
    """Look up the strings `keys` in `reference`. With `exact`, canonical spellings are not tried."""
    indices = locate_ids(keys, reference)
    unmatched_rows = np.flatnonzero(indices < 0)
    free_rows = np.flatnonzero(np.bincount(indices + 1, minlength=len(reference) + 1)[1:] == 0)
    if exact or not (len(unmatched_rows) and len(free_rows)):
        return KeyMatch(keys, reference, indices, unmatched_rows[:0])
    canonical_keys, canonical_ids = canonicalize_keys(keys), canonicalize_keys(reference)
    if canonical_keys is keys and canonical_ids is reference:
        return KeyMatch(keys, reference, indices, unmatched_rows[:0])
    free_rows = free_rows[~canonical_ids[free_rows].duplicated(keep=False)]
    matches = np.append(free_rows, -1)[locate_ids(canonical_keys[unmatched_rows], canonical_ids[free_rows])]
    spelling_counts = pd.Series(keys[unmatched_rows]).groupby(matches).transform("nunique").to_numpy()
    indices[unmatched_rows] = np.where(spelling_counts == 1, matches, -1)
    return KeyMatch(keys, reference, indices, unmatched_rows[indices[unmatched_rows] >= 0])


def restore_escaped_formulas[Text: (pd.Index, pd.Series)](text: Text) -> Text:
    """Remove from `text` the apostrophes that a CSV writer added before values that look like formulas."""
    unprefixed = text.str.removeprefix("'")
    is_escaped = unprefixed.str.contains(FORMULA_PATTERN) & ~unprefixed.str.contains(SAFE_VALUE_PATTERN)
    return text.where(~is_escaped, unprefixed)


def normalize_unicode(keys: pd.Index) -> pd.Index:
    """Return `keys` in NFC, with ASCII spaces and apostrophes, or the same object if that changes none."""
    rows = np.flatnonzero(~keys.str.isascii() & keys.notna())
    text = keys[rows].str.normalize("NFC").str.replace("[\u00a0\u202f]", " ", regex=True).str.replace("\u2019", "'")
    return _replace_keys(keys, rows, text)


def _replace_keys(keys: pd.Index, rows: np.ndarray, text: pd.Index | pd.Series) -> pd.Index:
    """Return `keys` with `text` at `rows`, or the same object if they are equal."""
    if not len(rows) or text.array.equals(keys[rows].array):
        return keys
    replaced = keys.array.copy()
    replaced[rows] = text.array
    return pd.Index(replaced)


def canonicalize_keys(keys: pd.Index) -> pd.Index:
    """Return `keys` in their canonical spelling, or the same object if they all have it.

    A number format applies only if all numbers with its separator fit it: beside "1.5", the key "1.0" stays.
    """
    keys = normalize_unicode(keys)
    rows = np.flatnonzero(~keys.str.isalnum() & keys.notna())
    rows = rows[keys[rows].str.fullmatch(rf"(?s)'.*|-?[0-9][0-9{THOUSANDS_SEPARATORS}]*(?:[eE]\+[0-9]+)?")]
    if not len(rows):
        return keys
    text = pd.Series(restore_escaped_formulas(keys[rows]))
    is_number, is_float = ~keys[rows].str.startswith("'"), text.str.fullmatch(INTEGRAL_FLOAT_PATTERN)
    if is_float.any() and (is_float | ~is_number | ~text.str.contains(".", regex=False)).all():
        numbers = text[is_float].astype(np.float64)
        numbers = numbers[numbers % 1 == 0]
        text[numbers.index] = numbers.astype(np.int64).astype("str")
    for separator in THOUSANDS_SEPARATORS:
        grouped = text[is_number & text.str.contains(separator, regex=False)]
        if len(grouped) and grouped.str.fullmatch(rf"-?[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+").all():
            text[grouped.index] = grouped.str.replace(separator, "")
    return _replace_keys(keys, rows, text)


def find_rounded_keys(keys: pd.Index) -> pd.Index:
    """Return the `keys` that lost digits as floats: 1.23457E+15, a float beyond 2**53, or 15 digits and zeros."""
    long_keys = keys[keys.str.len() > 16]
    if (
        len(long_keys) >= 5
        and long_keys.str.fullmatch("[0-9]{15}0+").all()
        and not long_keys.str.endswith("0" * 6).all()
    ):
        return long_keys  # A spreadsheet keeps 15 significant digits.
    floats = keys[~keys.str.isalnum()]
    floats = floats[floats.str.fullmatch(r"[0-9](?:\.[0-9]+)?[eE]\+[0-9]{1,2}|[0-9]{16,}\.0")]
    if not len(floats):
        return floats
    values = floats.astype(np.float64).to_numpy()
    digit_counts = floats.str.replace(r"\.|[eE].*", "", regex=True).str.len().to_numpy()
    # R writes 100000 as 1e+05, which is exact. Spreadsheets use exponents from 1e11, and C's %g has six digits.
    lacks_digits = (values >= 10.0**digit_counts) & ((digit_counts >= 5) | (values >= 1e11))
    return floats[lacks_digits | (values > MAX_EXACT_FLOAT)]
