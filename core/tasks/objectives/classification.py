"""The classification objective: one class per sample, with calibration and a decision threshold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from torch import Tensor

from core.data import limits
from core.data.target import Target
from core.errors import InputError, make_unknown_name_error
from core.settings.training import Settings
from core.tasks.metrics import has_rare_class
from core.tasks.objectives import calibration
from core.tasks.objectives.categorical import CategoricalObjective
from core.tasks.splitters import compute_class_ranks


def _compute_imbalance_ratio(counts: np.ndarray) -> float:
    return float(counts.max() / counts[counts > 0].min())


def _find_rarest_class(counts: np.ndarray, target: Target, settings: Settings) -> int:
    """Return the index of the smallest of `counts`. Ties are broken identically for every seed."""
    return int(np.lexsort((-compute_class_ranks(target.values, len(counts), settings), counts))[0])


def _find_class_index(name: str, classes: tuple[str, ...]) -> int:
    """Return the index in `classes` of `name`: a class name in any letter case, or an ordinal such as #2."""
    ordinals = [f"#{index + 1}" for index in range(len(classes))]
    for spellings, query in (
        (classes, name),
        ([class_name.casefold() for class_name in classes], name.casefold()),
        (ordinals, name),
    ):
        if query in spellings:
            return spellings.index(query)
    raise make_unknown_name_error("class", name, classes, "positive")


@dataclass(frozen=True)
class Classification(CategoricalObjective):
    """Binary or multiclass classification, with optional calibration and thresholding."""

    CALIBRATION_FIELDS = "slope", "shift", "offsets"

    @classmethod
    def convert_target(cls, target: Target) -> Target:
        converted = target.to_classes()
        max_class_count = min(limits.MAX_CLASS_COUNT, max(20, 0.9 * target.is_labelled.sum()))
        if target.is_numeric and len(converted.classes) > max_class_count:
            raise InputError(
                f"The label has {len(converted.classes):,} distinct values, too many for classification. Use task "
                "regress.",
                "task",
            )
        return converted

    @classmethod
    def fit(cls, target: Target, train_rows: np.ndarray, settings: Settings) -> Self:
        classes, y_true = target.classes, target.values[train_rows]
        counts, ranks = np.bincount(y_true, minlength=len(classes)), compute_class_ranks(y_true, len(classes), settings)
        positive = _find_rarest_class(counts, target, settings) if len(classes) == 2 else None
        threshold = settings.threshold
        if threshold is None and not has_rare_class(len(classes), _compute_imbalance_ratio(counts)):
            threshold = 0.5
        if threshold not in (None, 0.5) and len(classes) > 2:
            raise InputError(f"threshold needs two classes, and this data has {len(classes)}.", "threshold")
        return cls(
            classes,
            tuple(counts.tolist()),
            tuple(ranks.tolist()),
            positive=_find_class_index(settings.positive, classes) if settings.positive else positive,
            loss=settings.loss,
            calibrate=settings.calibrate,
            threshold=threshold,
        )

    def summarize_labels(self, target: Target, settings: Settings) -> dict[str, Any]:
        counts = np.array(self.counts)
        rarest_class = self.classes[_find_rarest_class(counts, target, settings)]
        return {"imbalance": _compute_imbalance_ratio(counts), "rarest": rarest_class}

    def fit_calibration(self, outputs: Tensor, y_true: np.ndarray) -> Self:
        logits, slope, shift = outputs.cpu().numpy().astype(np.float64), 1.0, 0.0
        if self.calibrate and self.output_count == 1 and self.threshold is None:
            slope, shift = calibration.fit_platt_scaling(logits[:, 0], y_true)
        elif self.calibrate:
            slope = calibration.fit_inverse_temperature(logits, y_true)
        logits, offsets = slope * logits + shift, None
        if self.output_count > 1 and self.threshold is None:
            offsets = calibration.fit_logit_adjustment(logits, y_true, self.prior[0])
        elif self.output_count == 1 and self.threshold != 0.5 and (self.threshold or len(y_true)):
            assert self.positive is not None
            margins = logits[:, 0] if self.positive else -logits[:, 0]
            logit_threshold = calibration.select_logit_threshold(
                margins, y_true == self.positive, self.threshold, self.prior[0, self.positive]
            )
            offsets = (logit_threshold, 0.0) if self.positive else (0.0, logit_threshold)
        return replace(self, slope=slope, shift=shift, offsets=offsets)

    @property
    def notes(self) -> list[str]:
        if self.offsets is None:
            return []
        if self.output_count > 1 or self.positive is None:
            return [
                "Rare classes are predicted at lower probabilities (logit adjustment, tuned on the validation rows)."
            ]
        suffix = ", which was chosen on the validation rows" if self.threshold is None else ""
        threshold = 1 / (1 + np.exp(-self.offsets[1 - self.positive]))
        return [f"{self.classes[self.positive]} is predicted from a probability of {threshold:.3g}{suffix}."]
