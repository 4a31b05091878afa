"""Convert pandas objects, which may have a MultiIndex, to tables."""

import pandas as pd

from core.io.tables.table import RawTable


def convert_frame(name: str, frame: pd.DataFrame, is_keyed_by_node: bool = False) -> RawTable:
    """Build a table from `frame`. Column levels are joined into one name, such as "weight sum".

    If `is_keyed_by_node` and no single index level is unique, the index tuples are the node ids, as in a grid graph.
    """
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, parts)).strip() for parts in frame.columns], axis=1)
    if isinstance(index := frame.index, pd.MultiIndex):
        if is_keyed_by_node and find_id_level(index) is None:
            frame = frame.set_axis(index.to_flat_index())
        else:  # set_index(drop=False) leaves a copy of each level
            copied_names = [
                key for key in index.names if key in frame and index.get_level_values(key).equals(pd.Index(frame[key]))
            ]
            frame = frame.drop(columns=copied_names)
    return RawTable.from_frame(name, frame)


def find_id_level(index: pd.Index) -> pd.Index | None:
    """Return the values of the first level of `index` that has no duplicates, or None."""
    return next((values for level in range(index.nlevels) if (values := index.get_level_values(level)).is_unique), None)
