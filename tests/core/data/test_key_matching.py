"""The key matcher joins spellings of one id, and never two distinct ids."""

import pandas as pd
import pytest

from core.data.key_matching import find_rounded_keys, match_keys


def make_index(text):
    return pd.Index(text.split(), dtype="str")


@pytest.mark.parametrize(
    ("keys", "reference", "expected"),
    [
        ("'@ann 'bob 007 Cy", "@ann bob 7 cy", [0, -1, -1, -1]),
        ("999 1,004 1,004", "1004 999", [1, 0, 0]),
        ("1.000 1.004", "1 1000 1004", [1, 2]),
        ("1e+05 2.0", "2 100000", [1, 0]),
        ("1.0 1.5", "1 2", [-1, -1]),
        ("1,004 1,2", "1004", [-1, -1]),
        ("7 7.0", "7 8", [0, -1]),
        ("7.0 7.00", "7", [-1, -1]),
        ("7", "7.0 7.00", [-1]),
    ],
)
def test_matches(keys, reference, expected):
    match = match_keys(make_index(keys), make_index(reference))
    assert match.indices.tolist() == expected
    assert match.respell_keys().nunique() == match.keys.nunique()


def test_coverage_and_uniqueness():
    match = match_keys(make_index("a a b x"), make_index("a b c"))
    assert (match.coverage, match.matched_count, match.is_unique) == (0.75, 2, False)


def test_only_floats_that_lost_digits_are_rounded():
    keys = make_index("1e+05 1.2e+07 12e45 1.234567000000000000e+06 1.23457E+15 1.23457e+06 1.2345678901234568e+18")
    assert list(find_rounded_keys(keys)) == list(keys[4:])
