"""Metric definitions: names, direction of improvement and number formats."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

Scores = dict[str, float]  # by metric
Metrics = dict[str, Scores]  # by split; empty splits are absent

# A class is rare if the majority class has more than this many times as many samples.
BINARY_IMBALANCE_THRESHOLD, MULTICLASS_IMBALANCE_THRESHOLD = (3, 10)
TOP_K_VALUES = (10, 50, 100)  # for precision@k and recall@k


def has_rare_class(class_count: int, imbalance_ratio: float) -> bool:
    """Return whether `imbalance_ratio` is so high that accuracy would mask the performance on a class."""
    return imbalance_ratio > (BINARY_IMBALANCE_THRESHOLD if class_count == 2 else MULTICLASS_IMBALANCE_THRESHOLD)


@dataclass(frozen=True)
class Metric:
    """How a metric is displayed and compared."""

    name: str
    title: str
    short_title: str
    greater_is_better: bool = True  # True for a score of at most 1; False for an error
    format_spec: str = ".1%"
    uses_positive_class: bool = False  # in classification, the value depends on which class is positive

    @property
    def unit(self) -> str:
        return "%" if self.format_spec.endswith("%") else ""

    def format_score(self, mean: float | None, std: float | None = None) -> str:
        """Format `mean`, followed by ± `std` if given, without the unit."""
        if mean is None:
            return "-"
        return " ± ".join(self._format_number(value) for value in (mean, std) if value is not None)

    def _format_number(self, value: float) -> str:
        format_spec = ",.0f" if 1000 <= abs(value) < 1e9 else self.format_spec
        return format(value, f"z{format_spec}").removesuffix("%")

    def to_signed_score(self, value: float) -> float:
        """Return `value`, negated for an error metric, so that greater is better."""
        return value if self.greater_is_better else -value

    def get_sort_key(self, scores: Scores) -> tuple[float, float]:
        """Return a key that orders one split's `scores`, greater being better. The loss breaks ties."""
        return self.to_signed_score(scores[self.name]) if self.name in scores else -math.inf, -scores.get("loss", 0)

    def estimate_standard_error(self, value: float, sample_count: float) -> float:
        """Estimate the sampling error of `value` measured on `sample_count` samples."""
        if not self.greater_is_better:
            return abs(value) / math.sqrt(sample_count)
        return math.sqrt(max(value * (1 - value), 1 / sample_count) / sample_count)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", "acc."),
        Metric("balanced_accuracy", "balanced accuracy", "balanced"),
        Metric("macro_f1", "macro F1", "macro"),
        Metric("micro_f1", "micro F1", "micro"),
        Metric("auc", "AUC", "AUC"),
        Metric("average_precision", "average precision", "AP", uses_positive_class=True),
        Metric("precision", "precision", "prec.", uses_positive_class=True),
        Metric("recall", "recall", "recall", uses_positive_class=True),
        *(Metric(f"precision_at_{k}", f"precision@{k}", f"P@{k}", uses_positive_class=True) for k in TOP_K_VALUES),
        *(Metric(f"recall_at_{k}", f"recall@{k}", f"R@{k}", uses_positive_class=True) for k in TOP_K_VALUES),
        Metric("ndcg_at_10", "NDCG@10", "NDCG"),
        Metric("mrr", "MRR", "MRR"),
        Metric("hits_at_100", "Hits@100", "H@100"),
        Metric("calibration_error", "calibration error", "ECE", greater_is_better=False),
        Metric("r2", "R²", "R²", format_spec=".3f"),
        Metric("rmse", "RMSE", "RMSE", greater_is_better=False, format_spec=".3g"),
        Metric("mae", "MAE", "MAE", greater_is_better=False, format_spec=".3g"),
        Metric("loss", "loss", "loss", greater_is_better=False, format_spec=".3f"),
    )
}


def select_best_metrics(all_metrics: Iterable[Metrics]) -> Metrics:
    """Return the best value in `all_metrics` for every split and metric."""
    best_metrics: Metrics = {}
    for metrics in all_metrics:
        for split, scores in metrics.items():
            best_scores = best_metrics.setdefault(split, {})
            for name, value in scores.items():
                best_scores[name] = max(value, best_scores.get(name, value), key=METRICS[name].to_signed_score)
    return best_metrics
