"""The model that `auto` stands for before any race, or without one. See `core.model_selection.race`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from core.data.metadata import DatasetSummary
from core.settings.traits import Trait
from core.tasks.registry import TaskEntry

MIN_STACKING_LABEL_COUNT = 100  # labelled training rows


@dataclass(frozen=True)
class Suggestion:
    """A suggested model, with the reason that is shown to the user."""

    model: str
    reason: str = ""
    settings: dict[str, Any] = field(default_factory=dict)  # overrides of the model's defaults


def _suggest_multilabel_model(data_summary: DatasetSummary) -> Suggestion:
    if data_summary.training >= MIN_STACKING_LABEL_COUNT:
        return Suggestion("stacked", "a node has several labels, so one model learns from all of them")
    if data_summary.features:
        return Suggestion("gcn", "with so few labels, features averaged over neighbours predict best")
    return Suggestion("label-propagation", "there are too few labels to learn more")


def iter_suggestions(task: TaskEntry, data_summary: DatasetSummary) -> Iterator[Suggestion]:
    """Yield the suggestions for `task`, best first. The last is a neural network, so network settings apply to it."""
    if task.has_trait(Trait.PAIRS):
        yield Suggestion("rerank")
        yield Suggestion("evidence")
    elif data_summary.edges:
        if task.has_trait(Trait.MULTILABEL):
            yield _suggest_multilabel_model(data_summary)
        yield Suggestion("gcn")
    else:
        yield Suggestion("mlp")
