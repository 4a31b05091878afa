"""Task metadata for forms and tables. The computation is in the `Objective` subclass that `path` names."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.settings.split_syntax import DEFAULT_EDGE_SPLIT, DEFAULT_ROW_SPLIT
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.metrics import METRICS, Metric, has_rare_class
from core.tasks.split_settings import complete_split_settings, describe_split_method

# With fewer randomly sampled labels beside actively selected ones, a 20% validation split would select the best epoch
# by chance.
MIN_RANDOM_LABEL_COUNT = 100
NODE_LEVEL, PAIR_LEVEL = "core.tasks.levels.node:NodeLevel", "core.tasks.levels.pair:PairLevel"


@dataclass(frozen=True)
class TaskEntry:
    """A task's name, traits, metrics and defaults, available without importing torch."""

    name: str
    title: str
    level_path: str  # "module:class"
    objective_path: str
    traits: frozenset[Trait]
    # Valid for selecting epochs and ranking runs; the first is primary if the loss is used.
    metric_names: tuple[str, ...]
    baseline_description: str
    split_method: str  # how a split by percentages is sampled
    get_defaults: Callable[[DatasetSummary], dict[str, Any]]
    find_incompatibility: Callable[[DatasetSummary], str | None]  # why the task cannot use the data, or None
    unreported_metrics: tuple[str, ...] = ()  # those of `metric_names` that tables omit

    @property
    def reported_metrics(self) -> list[str]:
        return [name for name in self.metric_names if name not in self.unreported_metrics]

    def has_trait(self, trait: Trait) -> bool:
        return trait in self.traits

    def load_level(self) -> Any:
        """Import and return the `Level`, for this task's objective. This imports torch."""
        return pkgutil.resolve_name(self.level_path)(self.load_objective_class())

    def load_objective_class(self) -> Any:
        """Import and return the `Objective` subclass. This imports torch."""
        return pkgutil.resolve_name(self.objective_path)

    def resolve_split(self, given_values: Mapping[str, Any], summary: DatasetSummary) -> dict[str, Any]:
        """Return the complete values of `split`, `split_time` and `split_group`, given the user's settings."""
        default_split, has_pairs = self.get_defaults(summary)["split"], self.has_trait(Trait.PAIRS)
        return complete_split_settings(Settings.from_values(given_values), default_split, summary, has_pairs)

    def validate_settings(self, settings: Settings, summary: DatasetSummary) -> None:
        """Raise InputError if `settings.score` or `settings.split` is invalid for this task and data."""
        if settings.score not in self.metric_names:
            raise InputError(f"score must be one of {', '.join(self.metric_names)} for this task.", "score")
        if settings.split in ("own", "each") and not (summary.own_splits and self.has_trait(Trait.NODES)):
            raise InputError(
                f"split cannot be {settings.split}: the data has none for this task. Give percentages: 60/20/20.",
                "split",
            )
        ranks_one_class = self.has_trait(Trait.CLASSES) and settings.score in ("auc", "average_precision")
        if ranks_one_class and summary.classes != 2 and not settings.positive:
            raise InputError(
                f"score {settings.score} needs two classes, and this data has {summary.classes}. "
                "Use accuracy, or name the class to find as positive.",
                "score",
            )


def _get_default_node_split(summary: DatasetSummary) -> dict[str, Any]:
    if summary.chosen and (random_label_count := summary.labelled - summary.chosen) < MIN_RANDOM_LABEL_COUNT:
        return {"split": "50/50" if random_label_count else "100"}
    return {"split": "own" if summary.own_splits else summary.split_evidence.split or DEFAULT_ROW_SPLIT}


def _get_classification_defaults(summary: DatasetSummary) -> dict[str, Any]:
    score = "accuracy"
    if has_rare_class(summary.classes, summary.imbalance):
        score = "average_precision" if summary.classes == 2 else "macro_f1"
    return _get_default_node_split(summary) | {
        "score": score,
        "positive": summary.rarest if summary.classes == 2 else None,
    }


def _get_regression_defaults(summary: DatasetSummary) -> dict[str, Any]:
    # The R² of a skewed target is dominated by a few samples, so it is too noisy for model selection.
    return _get_default_node_split(summary) | {"score": "loss" if summary.skewed else "r2"}


def _format_missing_label_error(summary: DatasetSummary, requirement: str) -> str:
    if summary.label_candidates:
        return f"choose the label column first (--label): {', '.join(summary.label_candidates)}"
    remedies = "name a label column (--label), or label some nodes (suggest)"
    return (
        f"{requirement}; {remedies}, or predict links (--task links)" if summary.edges else f"{requirement}; {remedies}"
    )


def _find_classification_incompatibility(summary: DatasetSummary) -> str | None:
    if summary.multilabel:
        return "classifying needs one class per row, and these rows have several labels; use task multilabel"
    if summary.classes >= 2 or summary.quantity:
        return None
    return _format_missing_label_error(
        summary, f"classifying needs labels of two classes or more, and the data has {summary.classes}"
    )


def _find_multilabel_incompatibility(summary: DatasetSummary) -> str | None:
    if summary.multilabel and summary.classes:
        return None
    requirement = "task multilabel needs a list of labels per row, such as jazz;pop, or several 0/1 label columns"
    return requirement if summary.labelled else _format_missing_label_error(summary, requirement)


def _find_regression_incompatibility(summary: DatasetSummary) -> str | None:
    if summary.quantity or (summary.numbered_classes and summary.classes >= 2):
        return None
    requirement = "regression needs a label that is a number"
    return (
        f"{requirement}, and this one holds classes"
        if summary.classes
        else _format_missing_label_error(summary, requirement)
    )


def _find_link_incompatibility(summary: DatasetSummary) -> str | None:
    if summary.edges is None:
        return "link prediction needs a graph with edges; if each row is one, set form to edges"
    return None if summary.edges else "link prediction needs a graph with edges"


_CLASSIFICATION_METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "auc", "average_precision", "loss")
_UNREPORTED_LINK_METRICS = tuple(name for name in _CLASSIFICATION_METRICS if name != "auc")
CLASSIFY = TaskEntry(
    name="classify",
    title="Classify",
    level_path=NODE_LEVEL,
    objective_path="core.tasks.objectives.classification:Classification",
    traits=frozenset({Trait.NODES, Trait.CLASSES, Trait.PROBABILITIES}),
    metric_names=_CLASSIFICATION_METRICS,
    baseline_description="always guessing the commonest class",
    split_method="stratified",
    get_defaults=_get_classification_defaults,
    find_incompatibility=_find_classification_incompatibility,
)
MULTILABEL = TaskEntry(
    name="multilabel",
    title="Predict several labels",
    level_path=NODE_LEVEL,
    objective_path="core.tasks.objectives.multilabel:Multilabel",
    traits=frozenset({Trait.NODES, Trait.MULTILABEL, Trait.PROBABILITIES}),
    metric_names=("micro_f1", "macro_f1", "average_precision", "loss"),
    baseline_description="always guessing the commonest labels",
    split_method="random",
    get_defaults=lambda summary: _get_default_node_split(summary) | {"score": "micro_f1"},
    find_incompatibility=_find_multilabel_incompatibility,
)
REGRESS = TaskEntry(
    name="regress",
    title="Predict a number",
    level_path=NODE_LEVEL,
    objective_path="core.tasks.objectives.regression:Regression",
    traits=frozenset({Trait.NODES, Trait.REGRESSION}),
    metric_names=("r2", "rmse", "mae", "loss"),
    baseline_description="always guessing the mean",
    split_method="random",
    get_defaults=_get_regression_defaults,
    find_incompatibility=_find_regression_incompatibility,
)
LINKS = TaskEntry(
    name="links",
    title="Predict missing links",
    level_path=PAIR_LEVEL,
    objective_path="core.tasks.objectives.ranking:LinkRanking",
    traits=frozenset({Trait.PAIRS}),
    metric_names=("ndcg_at_10", "recall_at_10", "mrr", "auc", "hits_at_100", *_UNREPORTED_LINK_METRICS),
    baseline_description="the best baseline",
    split_method="edges",
    get_defaults=lambda summary: {"score": "ndcg_at_10", "split": DEFAULT_EDGE_SPLIT},
    find_incompatibility=_find_link_incompatibility,
    unreported_metrics=_UNREPORTED_LINK_METRICS,
)
TASKS = {task.name: task for task in (CLASSIFY, MULTILABEL, REGRESS, LINKS)}


def get_task(settings: Settings) -> TaskEntry:
    """Return the registry entry for `settings.task`."""
    return TASKS[settings.task]


def infer_task(summary: DatasetSummary) -> TaskEntry:
    """Return the task that matches the label's type: a number, several labels or one class."""
    return REGRESS if summary.quantity else MULTILABEL if summary.multilabel else CLASSIFY


def has_only_links(summary: DatasetSummary) -> bool:
    """Return whether link prediction is the only possible task: there are edges, but no label or label candidate."""
    return bool(summary.edges) and not summary.labelled and not summary.label_candidates


def get_primary_metric(settings: Settings) -> Metric:
    """Return the metric that summarises a run: `settings.score`, or the task's first metric if that is the loss."""
    return METRICS[get_task(settings).metric_names[0] if settings.score == "loss" else settings.score]


def format_metric_name(metric: Metric, positive: str | None) -> str:
    """Return the title of `metric`, with the `positive` class if the value depends on it."""
    return f"{metric.title} for {positive}" if metric.uses_positive_class and positive else metric.title


def describe_split(settings: Settings, seed_count: int | None = None) -> str:
    """Describe the split, for display beside a score. `seed_count` overrides `settings.seeds`."""
    descriptions = {"own": "the data's own split", "each": "the data's own splits", "100": "all labels, none held out"}
    task = get_task(settings)
    description = f"{task.split_method} {settings.split}"
    if settings.split_method:
        description = f"{'edges ' if task.has_trait(Trait.PAIRS) else ''}{describe_split_method(settings)}"
    phrases = [descriptions.get(settings.split, description)]
    count = seed_count or settings.seeds
    if settings.folds > 1:  # each seed trains one fold
        phrases.append(f"{settings.folds} folds" if count >= settings.folds else f"{count} of {settings.folds} folds")
    return ", ".join([*phrases, "1 seed" if count == 1 else f"{count} seeds"])
