"""Resolve user-supplied node ids to node indices."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.data.node_lookup import find_rows, lookup_rows
from core.errors import InputError
from core.io.parsing.table_files import read_table
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import format_cell


class NodeIdResolver:
    """Maps ids and pairs of ids to the node indices of a dataset."""

    def __init__(self, data: Dataset, sides: np.ndarray) -> None:
        """`sides`, of shape (nodes,), is 0 for expected source nodes and 1 for expected target nodes."""
        self.data = data
        is_reversed = data.sides is not None and data.sides[0] != sides[0]
        self._side_names = data.side_names[::-1] if is_reversed else data.side_names  # the source side first
        self._indices_by_side = [
            np.arange(len(data)) if data.ids.is_unique else np.flatnonzero(sides == side) for side in (0, 1)
        ]

    def resolve_ids(self, ids: Iterable[Any], side: int = 0) -> np.ndarray:
        """Return the node index of each of `ids`. `side` disambiguates ids that occur on both sides."""
        return find_rows(self.data, [format_cell(node_id) for node_id in ids], self._indices_by_side[side])

    def _is_node_id(self, cells: Iterable[Any]) -> np.ndarray:
        return lookup_rows(self.data, [format_cell(cell) for cell in cells], self._indices_by_side[0]) >= 0

    def resolve_pairs(self, pairs: Any) -> np.ndarray:
        """Return node indices of shape (pairs, 2) for `pairs`: a file, a DataFrame, an array or a list of id pairs."""
        frame = self._read_pairs_file(Path(pairs)) if isinstance(pairs, str | Path) else pairs
        if not isinstance(frame, pd.DataFrame):
            rows = list(pairs)
            if any(isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2 for row in rows):
                raise InputError("Give the pairs as a table, or as a list such as [('ann', 'bob'), ('ann', 'cy')].")
            frame = pd.DataFrame(map(tuple, rows), columns=["source", "target"], dtype=object)
        if frame.shape[1] < 2:
            raise InputError("The pairs need two columns: the source and the target.")
        candidates = self._side_names, self.data.reading.get_value("ends"), ("source", "target")
        endpoint_columns = next(
            (names for names in candidates if names and set(names) <= set(frame)), frame.columns[:2]
        )
        if frame[list(endpoint_columns)].isna().any(axis=None):
            raise InputError(
                f"A pair has no id in {endpoint_columns[0]!r} or {endpoint_columns[1]!r}. Fill the missing "
                "values, or remove those rows."
            )
        return np.column_stack(
            [self.resolve_ids(frame[name].tolist(), side) for side, name in enumerate(endpoint_columns)]
        )

    def _read_pairs_file(self, path: Path) -> pd.DataFrame:
        """Read `path`. The first row is a header if its first two cells are neither integers nor node ids."""
        if not path.expanduser().is_file():
            raise InputError(f"There is no file {path}.")
        table = read_table(path.expanduser(), SchemaBuilder(), "edges")
        if table.has_header and self._is_node_id(table.names[:2]).all():
            table = table.convert_header_to_row()
        frame = pd.DataFrame({name: cells.to_series() for name, cells in table.columns.items()})
        if table.has_header or len(frame) < 2:
            return frame
        first_cells = frame.iloc[0, :2]
        is_header = not self._is_node_id(first_cells).any() and not any(
            format_cell(cell).isdigit() for cell in first_cells
        )
        return frame[1:].set_axis(frame.iloc[0], axis=1) if is_header else frame
