"""Probability calibration, and decision thresholds for rare classes.

Everything is fitted on validation samples. Logits have shape (samples, classes), or (samples, 1) for
binary classification.
"""

import numpy as np

MIN_SAMPLE_COUNT = 30  # with fewer samples, a fit is dominated by sampling noise
MIN_POSITIVE_COUNT = 3
PRIOR_SAMPLE_COUNT = 15  # weight of the uncalibrated confidence, in samples
MAX_LOGIT_COUNT = 200_000  # enough to fit a single parameter


def _expand_binary_logits(logits: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits


def fit_inverse_temperature(logits: np.ndarray, y_true: np.ndarray) -> float:
    """Return the inverse temperature (Guo et al. 2017) at which mean confidence equals accuracy on `y_true`."""
    if len(y_true) < MIN_SAMPLE_COUNT:
        return 1.0
    stride = logits.size // MAX_LOGIT_COUNT + 1
    logits, y_true = _expand_binary_logits(logits[::stride]), y_true[::stride]
    shifted_logits = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T, np.float32)

    def compute_mean_confidence(log_slope: float) -> float:
        return float(np.mean(1 / np.exp(np.float32(np.exp(log_slope)) * shifted_logits).sum(axis=0)))

    target_confidence = (np.sum(logits.argmax(axis=1) == y_true) + PRIOR_SAMPLE_COUNT * compute_mean_confidence(0)) / (
        len(y_true) + PRIOR_SAMPLE_COUNT
    )
    low, high = -3.0, 5.0
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if compute_mean_confidence(middle) < target_confidence else (low, middle)
    return float(np.exp((low + high) / 2))


def fit_platt_scaling(logits: np.ndarray, y_true: np.ndarray) -> tuple[float, float]:
    """Fit Platt scaling to `logits` of shape (samples,) by Newton's method, and return (slope, shift).

    The logits of a rare class are far from zero, which a slope alone cannot correct. The slope is regularised
    towards 1 and constrained to be positive, so the ranking of the samples is preserved.
    """
    if len(y_true) < MIN_SAMPLE_COUNT or np.bincount(y_true, minlength=2).min() < MIN_POSITIVE_COUNT:
        return 1.0, 0.0
    center = logits.mean()
    design_matrix, penalty = np.column_stack([logits - center, np.ones(len(logits))]), np.diag([0.5, 0.1])
    coefficients = initial_coefficients = np.array([1.0, center])
    for _ in range(40):
        probabilities = (1 + np.tanh(design_matrix @ coefficients / 2)) / 2
        gradient = design_matrix.T @ (probabilities - y_true) + penalty @ (coefficients - initial_coefficients)
        step = np.linalg.solve(
            (design_matrix.T * probabilities * (1 - probabilities)) @ design_matrix + penalty, gradient
        )
        step_norm = np.sqrt(np.mean((design_matrix @ step) ** 2))
        coefficients = np.maximum(coefficients - step / max(step_norm, 1), [0.05, -np.inf])
        if step_norm < 1e-6:
            break
    return float(coefficients[0]), float(coefficients[1] - coefficients[0] * center)


def select_logit_threshold(
    margins: np.ndarray, is_positive: np.ndarray, threshold: float | None, positive_fraction: float
) -> float:
    """Return the decision threshold on `margins`: the logit of `threshold`, or if it is None, the F1 optimum.

    With too few positives to estimate F1, predict `positive_fraction` (the training prevalence) as positive.
    """
    if threshold is not None:
        return float(np.log(threshold / (1 - threshold)))
    order = np.argsort(-margins, kind="stable")
    sorted_margins = margins[order]
    # A threshold cannot separate tied samples.
    boundaries = np.flatnonzero(sorted_margins[1:] < sorted_margins[:-1] - 1e-4)
    if not len(boundaries):
        return 0.0
    if is_positive.sum() < MIN_POSITIVE_COUNT:
        boundary = boundaries[np.abs(boundaries + 1 - positive_fraction * len(margins)).argmin()]
    else:
        boundary = boundaries[
            np.argmax(np.cumsum(is_positive[order])[boundaries] / (boundaries + 1 + is_positive.sum()))
        ]
    return float(sorted_margins[boundary] + sorted_margins[boundary + 1]) / 2


def compute_macro_f1(correct_counts: np.ndarray, predicted_counts: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Compute macro F1 from per-class counts on the last axis, over the classes that occur or are predicted."""
    return (2 * correct_counts / np.maximum(predicted_counts + class_counts, 1)).sum(-1) / (
        predicted_counts + class_counts > 0
    ).sum(-1)


def fit_logit_adjustment(logits: np.ndarray, y_true: np.ndarray, class_priors: np.ndarray) -> tuple[float, ...] | None:
    """Return per-class offsets, a multiple of -log `class_priors`, that maximise macro F1 (Menon et al. 2021).

    Returns None if there are too few samples.
    """
    if len(y_true) < MIN_SAMPLE_COUNT:
        return None

    def score_strength(strength: float) -> float:
        predicted = (logits - strength * np.log(class_priors)).argmax(axis=1)
        counts = (
            np.bincount(labels, minlength=len(class_priors))
            for labels in (y_true[predicted == y_true], predicted, y_true)
        )
        return float(compute_macro_f1(*counts))

    return tuple((-max((0, 0.25, 0.5, 0.75, 1), key=score_strength) * np.log(class_priors)).tolist())
