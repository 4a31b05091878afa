"""Infer which values in the endpoint columns are null markers, and which are spellings of one id."""

import numpy as np
import pandas as pd

from core.data.key_matching import INTEGRAL_FLOAT_PATTERN, canonicalize_keys
from core.data.schema import Decision

MIN_ID_COUNT = 10  # fewer ids do not show what an id looks like
SQL_NULL = r"\N"
# Each null marker, with the pattern of the ids among which it may be a real one, as NA is among country codes.
NULL_MARKERS = {
    **dict.fromkeys((SQL_NULL, "N/A", "n/a", "#N/A", "<NA>", "NaN", "#REF!", "#VALUE!", "(null)", "(blank)"), ""),
    **dict.fromkeys(("-", "--", "–", "—", "?", "."), "[a-z]+"),  # tokens in a word network
    **dict.fromkeys(("null", "nan", "none", "unknown", "undefined"), "[a-z]+"),
    **dict.fromkeys(("None", "Null", "Unknown"), "[A-Z][a-z]+"),
    "NULL": "[A-Z]{4}",
    "NA": "[A-Z]{2}",
}


def infer_null_markers(ids: pd.Index, sources: np.ndarray, targets: np.ndarray, marker_indices: np.ndarray) -> Decision:
    """Choose which of `ids[marker_indices]`, all in NULL_MARKERS, stand for a missing endpoint.

    A marker that resembles the other ids is a node, unless it occurs in only one of the two columns.
    """
    other_ids = ids.delete(marker_indices)[:10_000]
    markers = []
    for index, marker in zip(marker_indices, ids[marker_indices], strict=True):
        pattern, counts = NULL_MARKERS[marker], [int((endpoints == index).sum()) for endpoints in (sources, targets)]
        is_similar = bool(pattern) and len(other_ids) > 0 and other_ids.str.fullmatch(pattern).mean() > 0.5
        is_one_sided = not min(counts) and max(counts) >= max(5, 4 * len(sources) / len(ids))
        if marker == SQL_NULL or (len(other_ids) >= MIN_ID_COUNT and (not is_similar or is_one_sided)):
            markers.append(marker)
    return Decision(markers, "such values mean that the endpoint is missing")


def infer_canonical_ids(ids: pd.Index, other_id_columns: list[pd.Index]) -> Decision:
    """Decide whether to rewrite `ids` in their canonical spelling: 2.0 as 2, and 1,004 as 1004.

    They are rewritten if numbers occur in two spellings, or floats occur beside integers, in `ids` or at the top of
    `other_id_columns`.
    """
    canonical_ids = canonicalize_keys(ids)
    are_numbers = bool(canonical_ids.str.fullmatch(r"-?(?:0|[1-9][0-9]*)").all())
    if len(ids) - canonical_ids.nunique() > (0 if are_numbers and len(ids) > MIN_ID_COUNT else 1):
        return Decision(True, "some ids have two spellings")
    floats = ids[ids.str.fullmatch(INTEGRAL_FLOAT_PATTERN)]
    has_other_format = any(column[:20].str.fullmatch(r"-?\d+|.*[eE].*\d").all() for column in other_id_columns)
    return Decision(len(floats) > 1 and has_other_format, "the other ids have no decimals")
