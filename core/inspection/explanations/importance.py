"""Global explanations: the permutation importance of each column, and the contribution of the graph."""

from dataclasses import replace

import numpy as np

from core import progress
from core.config.label_statistics import SPLIT_SETTINGS, prepare_and_summarize
from core.config.request import Request
from core.data.dataset import Dataset
from core.inspection.explanations.attributions import Attribution, GlobalExplanation
from core.inspection.explanations.explainer import Explainer
from core.inspection.explanations.predictor import CPU
from core.models import registry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.metrics import METRICS, Metrics
from core.tasks.registry import format_metric_name, get_primary_metric, get_task
from core.training import devices
from core.training.events import Status
from core.training.loop import Trial
from core.training.outcome import Outcome
from core.training.resource_estimates import select_thread_count

MAX_ROW_COUNT = 5000  # effects are averaged over at most this many rows


def _list_tabular_settings(data: Dataset, task: str) -> list[dict[str, object]]:
    """Return the settings of fast tabular models for `task`, or only the baseline if `data` has no features."""
    entries = registry.list_task_models(task)
    if not data.summary.features:
        return [{"model": entry.name} for entry in entries if entry.has_trait(Trait.BASELINE)]
    linear_model = next(entry.name for entry in entries if entry.estimator == "solver")
    candidates: list[dict[str, object]] = [{"model": linear_model, "penalty": penalty} for penalty in (1, 0.1)]
    return candidates if data.summary.sparse_features else [*candidates, {"model": "trees"}]


def train_without_graph(data: Dataset, trial_settings: Settings) -> Outcome:
    """Train a few tabular models on the split of `trial_settings`, and return the best by validation score.

    They use neither the edges of `data` nor the features derived from edge columns.
    """
    # The split may depend on the edges, so it is computed first.
    split_assignment = get_task(trial_settings).load_level().split_samples(data, trial_settings, trial_settings.seed)
    data = replace(data, adjacency=None, edges=None, splits=split_assignment[None])
    names = {*SPLIT_SETTINGS, "task", "score", "threshold"} - {"split_time", "split_group", "folds"}
    shared_settings = trial_settings.model_dump(include=names, exclude_none=True) | {"split": "own"}
    summary, outcomes = prepare_and_summarize(data, Request(settings=shared_settings))[1], []
    for model_settings in progress.iter_with_progress(
        _list_tabular_settings(data, trial_settings.task), "Training without the graph"
    ):
        settings = Request(settings=shared_settings | model_settings, inherited=list(shared_settings)).resolve_settings(
            summary
        )
        trial = Trial(data, settings, settings.seed, "cpu")
        for _ in trial.train_epochs():
            progress.check_cancelled()
        outcomes.append(trial.build_outcome(Status.FINISHED))
    if "validation" not in outcomes[0].summary.metrics:
        return outcomes[0]
    return max(
        outcomes, key=lambda outcome: METRICS[trial_settings.score].get_sort_key(outcome.summary.metrics["validation"])
    )


def compute_global_explanation(
    explainer: Explainer, trial_settings: Settings, held_out_metrics: Metrics
) -> GlobalExplanation:
    """Compute each column's permutation importance, and compare the model with one that does not use the graph.

    `held_out_metrics` are the model's scores on the split of `trial_settings`.
    """
    data, predictors = explainer.data, explainer.predictors
    rows = np.sort(np.random.default_rng(0).permutation(predictors[0].feature_groups.reference_nodes)[:MAX_ROW_COUNT])

    def compute_mean_change(predictions: np.ndarray) -> float:
        """Average each row's largest change in `predictions`; for exclusive classes, its total variation distance."""
        changes = np.abs(predictions - explainer.predictions[rows])
        return float((changes.sum(axis=1) / 2 if data.target.is_multiclass else changes.max(axis=1)).mean())

    source_columns = dict.fromkeys(
        group.source_column for item in predictors for group in item.feature_groups.by_name.values()
    )
    reasons = []
    for source_column in progress.iter_with_progress(
        [source_column for source_column in source_columns if source_column], "Shuffling each column"
    ):
        with (
            progress.use_listener(None),
            devices.use_compute_context(CPU, select_thread_count(data, trial_settings), 0, 0),
        ):
            permuted_predictions = explainer.model.combine_predictions(
                [predictor.predict_permuted(source_column, rows) for predictor in predictors]
            )
        reasons.append(Attribution("feature", source_column, None, compute_mean_change(permuted_predictions)))

    metric = get_primary_metric(trial_settings)
    explanation = GlobalExplanation(reasons, bool(data.classes), format_metric_name(metric, trial_settings.positive))
    if data.adjacency is not None:
        tabular_outcome = train_without_graph(data, trial_settings)
        graph_score, tabular_score = (
            item.get("test", {}).get(metric.name) for item in (held_out_metrics, tabular_outcome.summary.metrics)
        )
        summary = "There are no test rows to tell what the graph adds to the score."
        if graph_score is not None and tabular_score is not None:
            has_columns = data.summary.features > data.summary.edge_features
            comparison = "from the columns alone" if has_columns else "without the graph"
            summary = f"Test {explanation.score}: {metric.format_score(graph_score)}{metric.unit}, "
            summary += f"against {metric.format_score(tabular_score)}{metric.unit} {comparison}."
        explanation = replace(explanation, with_graph=graph_score, without_graph=tabular_score, summary=summary)
        if explainer.adjacency is not None or data.summary.edge_features:
            reasons.append(
                Attribution("graph", "the graph", None, compute_mean_change(tabular_outcome.predictions[rows]))
            )
    return replace(explanation, reasons=sorted(reasons, key=lambda reason: -reason.effect))
