"""A graph's edge list, as given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

type EdgeColumn = np.ndarray | pd.Categorical  # float64 with NaN for missing values, or categorical


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges in input order, including self-loops and duplicates. `sources` and `targets` are node indices."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None  # positive and finite
    times: np.ndarray | None = None  # float64, without missing values
    types: pd.Categorical | None = None
    columns: Mapping[str, EdgeColumn] = field(default_factory=dict)  # the remaining columns, including signed values
    directed: bool = False  # direction may carry information
    dated: bool = False  # the times are seconds since 1970
    summarised: bool | None = None  # aggregate them into node features; None: if they have columns besides weights
    names: Mapping[str, str] = field(default_factory=dict)  # the user's column for "weight", "time", "type", "sign"

    def __len__(self) -> int:
        return len(self.sources)

    @classmethod
    def from_adjacency(cls, adjacency: sparse.csr_array) -> Self:
        """Build the edge list of the symmetric matrix `adjacency`, with each edge listed once."""
        upper = sparse.triu(adjacency, 1, format="coo")
        return cls(upper.row, upper.col, upper.data.astype(np.float64) if (upper.data != 1).any() else None)

    @property
    def endpoints(self) -> np.ndarray:
        return np.column_stack([self.sources, self.targets])

    @property
    def provides_features(self) -> bool:
        if self.summarised is not None:
            return self.summarised
        return self.times is not None or self.types is not None or bool(self.columns)

    def select_positive(self) -> Self:
        """Return the edges that join their endpoints: of a signed list the positive ones, with their weights."""
        if "sign" not in self.names or self.names["sign"] not in self.columns:
            return self
        weights = np.nan_to_num(np.asarray(self.columns[self.names["sign"]]), nan=1.0)
        names = {role: name for role, name in self.names.items() if role != "sign"}
        positive = replace(self, weights=weights, names=names).select_edges(weights > 0)
        return replace(positive, weights=None) if (weights[weights > 0] == 1).all() else positive

    def get_column_name(self, role: str) -> str:
        """Return the user's name for the column with `role`: "weight", "time" or "type"."""
        return self.names.get(role, role)

    def select_edges(self, selection: np.ndarray) -> Self:
        """Return the edges in `selection`, a boolean mask or an array of indices."""
        return replace(
            self,
            sources=self.sources[selection],
            targets=self.targets[selection],
            weights=None if self.weights is None else self.weights[selection],
            times=None if self.times is None else self.times[selection],
            types=None if self.types is None else self.types[selection],
            columns={name: values[selection] for name, values in self.columns.items()},
        )

    def is_in_matrix(self, matrix: sparse.csr_array) -> np.ndarray:
        """Return a mask of the edges for which `matrix` has a non-zero entry at (source, target)."""
        is_present = np.zeros(len(self), bool)
        is_in_bounds = np.maximum(self.sources, self.targets) < matrix.shape[0]
        if is_in_bounds.any():
            is_present[is_in_bounds] = matrix[self.sources[is_in_bounds], self.targets[is_in_bounds]] != 0
        return is_present
