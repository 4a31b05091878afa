"""The feature encoder, which concatenates the outputs of a model's column encoders."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from scipy import sparse

from core.data import limits, name_matching
from core.data.dataset import Dataset, Matrix
from core.data.text_format import format_list
from core.errors import InputError, make_unknown_name_error
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.categorical import CategoricalEncoder
from core.features.encoders.dates import DateEncoder
from core.features.encoders.edges import EdgeAggregateEncoder
from core.features.encoders.matrix import MatrixEncoder
from core.features.encoders.numeric import NumericEncoder
from core.features.encoders.text import TextEncoder
from core.features.leakage import drop_leaks, find_target_leakage
from core.settings.training import Settings

SCALINGS = ("auto", "linear", "standard", "rows", "none")
MAX_DENSE_ONE_HOT_COUNT = 64  # with more one-hot columns, the output is sparse
ENCODER_CLASSES: dict[str, type[ColumnEncoder]] = {  # in output order, keyed as in the stored JSON
    "features": MatrixEncoder,
    "numbers": NumericEncoder,
    "categories": CategoricalEncoder,
    "dates": DateEncoder,
    "edges": EdgeAggregateEncoder,
    "texts": TextEncoder,
}


@dataclass(frozen=True)
class FeatureEncoder:
    """Applies fitted column encoders and concatenates their outputs, like scikit-learn's ColumnTransformer."""

    column_encoders: list[ColumnEncoder]
    notes: list[str] = field(default_factory=list)  # messages for the user from fitting

    @classmethod
    def fit(
        cls, data: Dataset, train_rows: np.ndarray, scaling: str = "auto", leakage: str = "all", vocabulary: str = "all"
    ) -> Self:
        """Fit the column encoders, excluding features with target leakage. The options are the settings so named.

        Only the labels of `train_rows` are read. To read no labels, pass `data.without_labels()`.
        """
        if scaling not in SCALINGS:
            raise make_unknown_name_error("scaling", scaling, SCALINGS, "scaling")
        leaks = find_target_leakage(data, train_rows, leakage)
        data, excluded_indices = drop_leaks(data, leaks)
        rows_by_class: dict[type[ColumnEncoder], np.ndarray] = {}
        if vocabulary == "all":
            rows_by_class[TextEncoder] = np.arange(len(data))
            if data.edges is not None:  # a category of no training row can reach the loss only along edges
                rows_by_class[CategoricalEncoder] = np.arange(len(data))
        encoders = [
            replace(encoder, excluded_indices=excluded_indices) if isinstance(encoder, MatrixEncoder) else encoder
            for encoder_class in ENCODER_CLASSES.values()
            for encoder in encoder_class.fit(data, rows_by_class.get(encoder_class, train_rows), scaling)
        ]
        return cls(encoders, [leak.note for leak in leaks])

    @classmethod
    def fit_with_settings(cls, data: Dataset, train_rows: np.ndarray, settings: Settings) -> Self:
        """Call `fit` with the options in `settings`. In a time split, later rows add nothing to a vocabulary."""
        vocabulary = "train" if settings.splits_by_time and data.target.is_labelled.any() else settings.vocabulary
        return cls.fit(data, train_rows, settings.scaling, settings.leakage, vocabulary)

    @property
    def required_columns(self) -> tuple[str, ...]:
        """The table columns that `transform` requires."""
        return tuple(name for encoder in self.column_encoders for name in encoder.required_columns)

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each output feature: "age", "city=Oslo", "abstract: graph", "mean amount received"."""
        return [name for encoder in self.column_encoders for name in encoder.feature_names]

    @cached_property
    def source_columns(self) -> list[str]:
        """The input column that each output feature is derived from."""
        return [name for encoder in self.column_encoders for name in encoder.source_columns]

    def get_raw_values(self, data: Dataset, output_index: int) -> pd.Series:
        """Return each node's unencoded value for the feature at `output_index`.

        The value is a number in its original unit, a category, a date or a term count. Nothing is imputed.
        """
        for encoder in self.column_encoders:
            if output_index < (width := len(encoder.feature_names)):
                return encoder.get_raw_values(data, output_index)
            output_index -= width
        raise IndexError("The output has no such column.")

    def transform(self, data: Dataset) -> Matrix:
        """Encode `data`, which need not be the fitted dataset, as a float32 matrix of shape (rows, features)."""
        table_columns = () if data.table is None else data.table.columns
        if missing := [name for name in self.required_columns if not name_matching.find_column(name, table_columns)]:
            raise InputError(f"The model needs columns that {data.name} lacks: {format_list(missing, 10)}. Add them.")
        blocks = [encoder.transform(data) for encoder in self.column_encoders]
        one_hot_count = sum(block.shape[1] for block in blocks if sparse.issparse(block))
        if one_hot_count > MAX_DENSE_ONE_HOT_COUNT or any(
            encoder.needs_sparse_output for encoder in self.column_encoders
        ):
            matrix = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
            matrix.sort_indices()
            return matrix
        limits.check_bytes(4 * len(data) * sum(block.shape[1] for block in blocks), "The model's input")
        dense_blocks = [block if isinstance(block, np.ndarray) else block.toarray() for block in blocks]
        return np.hstack([np.empty((len(data), 0), np.float32), *dense_blocks])

    def invert_transform(self, xy: np.ndarray) -> np.ndarray | None:
        """Map encoded points `xy` (..., 2) to the original units; None unless the input is two invertible numbers."""
        axes: list[tuple[NumericEncoder | MatrixEncoder, int]] = []
        for encoder in self.column_encoders:
            if not (
                type(encoder) is NumericEncoder
                or (isinstance(encoder, MatrixEncoder) and not encoder.norm and encoder.width <= 2)
            ):
                return None
            axes += [(encoder, output_index) for output_index in range(len(encoder.feature_names))]
        if len(axes) != 2:
            return None
        xy = np.asarray(xy, np.float64)
        return np.stack(
            [
                encoder.invert_transform(xy[..., axis], output_index)
                for axis, (encoder, output_index) in enumerate(axes)
            ],
            axis=-1,
        )

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"notes": self.notes}
        for key, encoder_class in ENCODER_CLASSES.items():
            if encoders := [encoder for encoder in self.column_encoders if type(encoder) is encoder_class]:
                stored[key] = TypeAdapter(list[encoder_class]).dump_python(encoders, mode="json")  # type: ignore[valid-type]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Restore the encoder from `stored`. A single column encoder may be stored without an enclosing list."""
        encoders: list[ColumnEncoder] = []
        for key, encoder_class in ENCODER_CLASSES.items():
            if entry := stored.get(key):
                entries = entry if isinstance(entry, list) else [entry]
                encoders += TypeAdapter(list[encoder_class]).validate_python(entries)  # type: ignore[valid-type]
        return cls(encoders, stored.get("notes", []))
