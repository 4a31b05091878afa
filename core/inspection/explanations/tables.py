"""Explanations as DataFrames, for the Python API."""

from dataclasses import asdict, fields

import pandas as pd

from core.inspection.explanations.attributions import Attribution, Explanation, GlobalExplanation


def to_dataframe(explanation: Explanation | GlobalExplanation) -> pd.DataFrame:
    """Convert `explanation` to one row per attribution. Its other fields go into the DataFrame's `attrs`."""
    attributes = asdict(explanation)
    table = pd.DataFrame(attributes.pop("reasons"), columns=[field.name for field in fields(Attribution)], dtype=object)
    table = table.astype({"kind": "str", "name": "str", "effect": float, "called": "str"})
    table.attrs = attributes
    return table
