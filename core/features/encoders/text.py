"""The encoder for text columns, in any writing system."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset
from core.features.encoders.base import ColumnEncoder, get_table_column, select_columns_by_dtype
from core.features.tokenization import normalize_text, tokenize_text

MAX_VOCABULARY_SIZE = 50_000


def _create_vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=tokenize_text, sublinear_tf=True, dtype=np.float32, **options)


@dataclass(frozen=True)
class TextEncoder(ColumnEncoder):
    """Sublinear TF-IDF with L2-normalised rows, over the terms that occur in at least two of the fitted rows."""

    name: str
    words: list[str]
    rarities: list[float]  # inverse document frequencies

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        encoders = []
        for column in select_columns_by_dtype(data, "str"):
            try:
                vectorizer = _create_vectorizer(min_df=2, max_features=MAX_VOCABULARY_SIZE).fit(
                    normalize_text(column.iloc[rows])
                )
            except ValueError:  # no term occurs in two rows
                continue
            encoders.append(
                cls(str(column.name), vectorizer.get_feature_names_out().tolist(), vectorizer.idf_.tolist())
            )
        return encoders

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}: {word}" for word in self.words]

    @property
    def source_columns(self) -> list[str]:
        return [self.name] * len(self.words)

    @property
    def required_columns(self) -> list[str]:
        return [self.name]

    @property
    def needs_sparse_output(self) -> bool:
        return True

    def get_raw_values(self, data: Dataset, output_index: int) -> pd.Series:
        """Return the count of the term at `output_index` in each text."""
        word = self.words[output_index]
        return pd.Series(
            [tokenize_text(text).count(word) if word in text else 0 for text in self._get_normalized_texts(data)]
        )

    def transform(self, data: Dataset) -> sparse.csr_array:
        vectorizer = _create_vectorizer(vocabulary=self.words)
        vectorizer.idf_ = np.array(self.rarities, np.float32)
        return sparse.csr_array(vectorizer.transform(self._get_normalized_texts(data)))

    def _get_normalized_texts(self, data: Dataset) -> list[str]:
        return normalize_text(get_table_column(data, self.name))
