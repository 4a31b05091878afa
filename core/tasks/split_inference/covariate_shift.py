"""Compare the rows to be predicted with the labelled rows, by a classifier that tells them apart."""

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import split_columns
from core.data.dataset import Dataset
from core.features.cache import get_cached
from core.features.encoders import FeatureEncoder
from core.features.ks_distance import compute_ks_distance
from core.tasks.split_inference.groups import build_groups

MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 30, 3000  # of the labelled rows, and of the unlabelled ones
MIN_UNLABELLED_FRACTION = 0.05  # of the labelled rows
MAX_CATEGORY_COUNT, MAX_MATRIX_WIDTH = 50, 64
MIN_KS_STATISTIC, SIGNIFICANCE_LEVEL = 0.25, 1e-3  # Kolmogorov-Smirnov test of each covariate
FOLD_COUNT, TREE_COUNT = 3, 40
CLASSIFIER_PARAMETERS = {
    "objective": "binary",
    "num_leaves": 4,
    "learning_rate": 0.2,
    "min_data_in_leaf": 10,
    "num_threads": 1,
    "verbosity": -1,
}
MAX_SUPPORTED_RATIO = 30  # a row with a larger density ratio has almost no labelled counterpart
MAX_UNSUPPORTED_FRACTION = 0.25
MIN_SIMILAR_COUNT = 20  # labelled rows that resemble the unsupported ones


def _build_covariates(data: Dataset) -> dict[tuple[str | None, int], np.ndarray]:
    """Return numeric covariates, keyed by their table column, if they have one, and an index. Dates are omitted."""
    covariates: list[tuple[str | None, np.ndarray]] = []
    for name, column in () if data.table is None else data.table.items():
        if column.dtype.kind == "f":
            covariates.append((str(name), column.to_numpy()))
        elif column.dtype == "category" and len(column.cat.categories) <= MAX_CATEGORY_COUNT:
            codes = column.cat.codes.to_numpy()
            covariates.append((str(name), np.where(codes >= 0, codes, np.nan)))
    if (matrix := data.features) is not None:
        if sparse.issparse(matrix) or matrix.shape[1] > MAX_MATRIX_WIDTH:
            matrix = matrix @ np.random.default_rng(0).standard_normal((matrix.shape[1], 16), np.float32)
        covariates += [(None, values) for values in matrix.T]
    if data.adjacency is not None:
        covariates.append((None, np.diff(data.adjacency.indptr)))
        labelled_weights = data.adjacency @ data.target.is_labelled.astype(np.float32)
        covariates.append((None, labelled_weights / np.maximum(data.adjacency.sum(axis=1), 1e-30)))
    return {(name, index): values for index, (name, values) in enumerate(covariates)}


def _is_shifted(first: np.ndarray, second: np.ndarray, test_count: int) -> bool:
    """Return whether the samples differ materially, and significantly after correcting for `test_count` tests."""
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    if min(len(first), len(second)) < MIN_SAMPLE_COUNT:
        return False
    critical_value = np.sqrt(np.log(2 * test_count / SIGNIFICANCE_LEVEL) / 2 * (1 / len(first) + 1 / len(second)))
    return bool(compute_ks_distance(first, second) > max(MIN_KS_STATISTIC, critical_value))


def _predict_ratios(x: np.ndarray, samples: list[np.ndarray], folds: np.ndarray) -> np.ndarray:
    """Return the out-of-fold odds that each row of `x` is from the second of the equally weighted `samples`."""
    import lightgbm  # slow to import

    log_ratios = np.zeros(len(x))
    for fold in range(FOLD_COUNT):
        training_samples = [rows[folds[rows] != fold] for rows in samples]
        sizes = np.array([len(rows) for rows in training_samples])
        training_set = lightgbm.Dataset(
            x[np.concatenate(training_samples)], np.repeat([0, 1], sizes), weight=np.repeat(sizes.mean() / sizes, sizes)
        )
        classifier = lightgbm.train(CLASSIFIER_PARAMETERS, training_set, TREE_COUNT)
        log_ratios[folds == fold] = classifier.predict(x[folds == fold], raw_score=True, num_threads=1)
    return np.exp(log_ratios)


def _estimate_ratios(data: Dataset, group_column: str | None) -> np.ndarray | None:
    is_labelled, is_unlabelled = data.target.is_labelled, split_columns.mask_rows_to_predict(data)
    if is_unlabelled.sum() < max(MIN_SAMPLE_COUNT, MIN_UNLABELLED_FRACTION * is_labelled.sum()):
        return None
    groups, rng = build_groups(data, group_column), np.random.default_rng(0)
    groups = np.arange(len(data)) if groups is None else groups
    # The rows of a group are not independent, so one represents it.
    samples = [rng.permutation(np.flatnonzero(mask)) for mask in (is_labelled, is_unlabelled)]
    samples = [rows[~pd.Index(groups[rows]).duplicated()][:MAX_SAMPLE_COUNT] for rows in samples]
    covariates = {
        key: values for key, values in _build_covariates(data).items() if key[0] != group_column or not key[0]
    }
    shifted = {
        key: values
        for key, values in covariates.items()
        if _is_shifted(values[samples[0]], values[samples[1]], len(covariates))
    }
    if any(name for name, _ in shifted):  # a column that is excluded for target leakage does not affect the model
        used_columns = {None, *FeatureEncoder.fit(data, np.flatnonzero(is_labelled)).source_columns}
        shifted = {key: values for key, values in shifted.items() if key[0] in used_columns}
    if not shifted:
        return None
    folds = (rng.permutation(groups.max() + 1) % FOLD_COUNT)[groups]
    return _predict_ratios(np.column_stack(list(shifted.values())), samples, folds)


def estimate_density_ratios(data: Dataset, group_column: str | None) -> np.ndarray | None:
    """Return each row's density among the unlabelled rows over that among the labelled; None if they do not differ."""
    return get_cached(data, ("density ratios", group_column), lambda: _estimate_ratios(data, group_column))


def has_labelled_support(data: Dataset, density_ratios: np.ndarray) -> bool:
    """Return whether most rows to be predicted resemble enough labelled rows to estimate a score."""
    unlabelled_ratios = density_ratios[split_columns.mask_rows_to_predict(data)]
    high_ratio = np.quantile(unlabelled_ratios, 1 - MAX_UNSUPPORTED_FRACTION)
    similar_count = np.minimum(density_ratios[data.target.is_labelled] / high_ratio, 1).sum()
    return bool(high_ratio <= MAX_SUPPORTED_RATIO or similar_count >= MIN_SIMILAR_COUNT)
