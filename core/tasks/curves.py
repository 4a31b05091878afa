"""Precision-recall and reliability curves. Imports only numpy, so that the views can plot them."""

import numpy as np

from core.tasks.metrics import TOP_K_VALUES, Scores

BIN_COUNT = 10


def count_positives_by_threshold(
    is_positive: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct `scores`, descending, and the predicted and true positive counts at each threshold."""
    order = np.argsort(-scores)
    sorted_scores = scores[order]
    threshold_indices = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
    return sorted_scores[threshold_indices], threshold_indices + 1, np.cumsum(is_positive[order])[threshold_indices]


def compute_ranking_metrics(is_positive: np.ndarray, scores: np.ndarray) -> Scores:
    """Compute AUC and average precision, handling ties as scikit-learn does. Empty unless both classes occur."""
    _, predicted_counts, true_positives = count_positives_by_threshold(is_positive, scores)
    false_positives = predicted_counts - true_positives
    if not true_positives[-1] or not false_positives[-1]:
        return {}
    return {
        "auc": float(
            np.trapezoid(np.append(0, true_positives), np.append(0, false_positives))
            / true_positives[-1]
            / false_positives[-1]
        ),
        "average_precision": float(
            (np.diff(true_positives, prepend=0) * true_positives / predicted_counts).sum() / true_positives[-1]
        ),
    }


def compute_top_k_metrics(is_positive: np.ndarray, scores: np.ndarray) -> Scores:
    """Compute precision and recall at each k in TOP_K_VALUES. Ties at rank k contribute their expected value."""
    _, predicted_counts, true_positives = count_positives_by_threshold(is_positive, scores)
    metrics: Scores = {}
    for k in (k for k in TOP_K_VALUES if k <= len(scores) and true_positives[-1]):
        expected_hits = float(np.interp(k, np.append(0, predicted_counts), np.append(0, true_positives)))
        metrics |= {f"precision_at_{k}": expected_hits / k, f"recall_at_{k}": expected_hits / int(true_positives[-1])}
    return metrics


def compute_reliability_curve(
    probabilities: np.ndarray, y_true: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sample count, mean of `probabilities` and mean of `y_true` for each non-empty bin."""
    bin_indices = np.minimum((np.nan_to_num(probabilities) * BIN_COUNT).astype(int), BIN_COUNT - 1)
    counts = np.bincount(bin_indices)
    mean_probabilities, frequencies = (
        np.bincount(bin_indices, values)[counts > 0] / counts[counts > 0] for values in (probabilities, y_true)
    )
    return counts[counts > 0], mean_probabilities, frequencies


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Compute the expected calibration error: the weighted mean over bins of |confidence - accuracy|."""
    counts, mean_confidences, accuracies = compute_reliability_curve(confidence, is_correct)
    return float(np.average(np.abs(mean_confidences - accuracies), weights=counts))


def compute_label_scores(counts: np.ndarray) -> np.ndarray:
    """Return precision, recall and F1 along axis 0, which in `counts` holds the correct, predicted and true counts.

    A score with a zero denominator is 0.
    """
    correct, predicted, true = counts
    return np.stack([correct, correct, 2 * correct]) / np.maximum(np.stack([predicted, true, predicted + true]), 1)
