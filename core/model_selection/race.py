"""Resolve `auto` by a race: a few unlike models train briefly, and their validation scores select one.

The race is budgeted in epochs and rows, never in seconds, so its result depends only on the data and the settings.
It uses the first seed's split, and no label of that split's test rows.
"""

import math
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from core import memory, progress
from core.config.request import Request
from core.config.resolution import list_applicable_settings, select_task
from core.config.suggestion import Suggestion
from core.data.dataset import Dataset
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION, DatasetSummary
from core.errors import InputError
from core.features.cache import get_cached
from core.model_selection.race_candidates import SCHEDULE_SETTINGS, RaceCandidate, list_race_candidates
from core.model_selection.short_trial import ProblemCache, ShortTrial
from core.model_selection.subsampling import Holdout, subsample_holdout
from core.settings.training import Settings
from core.tasks.metrics import METRICS, Metric
from core.tasks.registry import get_task
from core.training.resource_estimates import estimate_resources
from core.training.sampling.batch_selection import adapt_to_resources

ROUND_COUNT = 3  # each round doubles the epochs
GAIN_EXTRAPOLATION_FACTOR = 2  # a candidate stays in the race if this many times its last gain would give it the lead
MARGIN_STANDARD_ERRORS = 0.3  # by which a candidate must beat those listed before it
MIN_MARGIN = 0.006  # a short run predicts the score of a full run no more precisely
MIN_MARGIN_ROW_COUNT = 1.1  # one more correct row is a tie
MIN_VALIDATION_ROW_COUNT = 100  # with fewer, the race is scored out of fold
FOLD_COUNT = 3
MIN_LABEL_COUNT = 12  # training and validation rows; fewer cannot rank models
MAX_CLASS_COUNT = 200  # with more, a subsample has too few rows per class
PROGRESS_PHASE = "Selecting a model"
# These do not affect the race, so the selected model does not depend on them.
RACE_OVERRIDES = {
    name: Settings.model_fields[name].default for name in (*SCHEDULE_SETTINGS, "device", "threads", "seeds")
}


def _is_bag_of_words(data: Dataset) -> bool:
    """Return whether the only features of `data` are a wide, sparse and non-negative matrix."""
    features, summary = data.features, data.summary
    if features is None or not summary.sparse_features or features.shape[1] < summary.features:
        return False
    return bool(features.min() >= 0)


def _resolve_candidates(
    data: Dataset, request: Request, summary: DatasetSummary, varied_names: Collection[str]
) -> list[tuple[RaceCandidate, Settings]]:
    """Return each candidate that accepts the user's settings and fits in memory, with the settings of its full run."""
    given_names = {*request.settings, *varied_names}
    estimate, resolved = cache(partial(estimate_resources, data)), []
    task = select_task(request.settings, summary)
    for candidate in list_race_candidates(task, summary, given_names, _is_bag_of_words(data)):
        with suppress(InputError):
            suggestion = Suggestion(candidate.model, settings=candidate.settings)
            settings = replace(request, suggestion=suggestion).resolve_settings(summary)
            required_bytes = estimate(adapt_to_resources(settings, estimate, summary, given_names)[0]).host_bytes
            accepts_settings = {*list_applicable_settings(settings)} >= given_names - {*request.inherited}
            if accepts_settings and required_bytes <= memory.get_memory_limit():
                resolved.append((candidate, settings))
    return resolved


def _list_split_assignments(data: Dataset, settings: Settings) -> list[np.ndarray]:
    """Return the first seed's split, or folds of its non-test rows if it has few validation rows.

    Test rows are marked UNUSED. The list is empty if there are too few labels.
    """
    level = get_task(settings).load_level()
    assignment = level.split_samples(data, settings, settings.seed)
    rows, folds = np.flatnonzero(np.isin(assignment, (TRAIN, VALIDATION))), []
    if len(rows) < MIN_LABEL_COUNT:
        return []
    if (assignment == VALIDATION).sum() < MIN_VALIDATION_ROW_COUNT:
        fold_count = min(FOLD_COUNT, math.ceil(MIN_VALIDATION_ROW_COUNT * FOLD_COUNT / len(rows)))
        if data.summary.chosen:  # the splitters never hold out actively selected rows, which may be all that there are
            rows = np.random.default_rng(settings.seed).permutation(rows)
            for fold_index in range(fold_count):
                folds.append(fold := np.full_like(assignment, UNUSED))
                fold[rows] = np.where(np.arange(len(rows)) % FOLD_COUNT == fold_index, VALIDATION, TRAIN)
        else:
            fold_settings = settings.model_copy(update={"folds": FOLD_COUNT})
            with suppress(InputError):  # this kind of split has no folds
                folds = [level.split_samples(data, fold_settings, settings.seed + index) for index in range(fold_count)]
    return [
        np.where((fold == TEST) | (assignment == TEST), UNUSED, fold).astype(np.int8)
        for fold in folds or [assignment]
        if (fold == VALIDATION).any()
    ]


def _compute_margin(metric: Metric, score: float, row_count: float) -> float:
    """Return the largest difference from `score`, measured on `row_count` rows, that counts as a tie."""
    if not math.isfinite(score):
        return 0.0
    margin = MARGIN_STANDARD_ERRORS * metric.estimate_standard_error(score, row_count)
    return max(margin, MIN_MARGIN, MIN_MARGIN_ROW_COUNT / row_count) if metric.greater_is_better else margin


def _select_leader(trials: Mapping[str, ShortTrial], metric: Metric, row_count: float) -> str:
    """Return the name of the first of `trials` whose score is within the margin of the best."""
    best_score = max(trial.best_score for trial in trials.values())
    min_score = best_score - _compute_margin(metric, best_score, row_count)
    return next(name for name, trial in trials.items() if trial.best_score >= min_score)


def _run_race(settings_by_name: Mapping[str, Settings], holdouts: Sequence[Holdout]) -> tuple[str, dict[str, float]]:
    """Race the candidates by successive elimination. Return the winner's name and each one's best signed score."""
    metric = METRICS[next(iter(settings_by_name.values())).score]
    row_count = sum(int((holdout.is_seed & (holdout.split_assignment == VALIDATION)).sum()) for holdout in holdouts)
    trials: dict[str, ShortTrial] = {}
    problem_cache: ProblemCache = {}
    for index, (name, settings) in enumerate(settings_by_name.items()):
        progress.report_progress(PROGRESS_PHASE, fraction := index / (len(settings_by_name) + 1))
        trials[name] = trial = ShortTrial(settings, holdouts, problem_cache)
        progress.report_progress(PROGRESS_PHASE, fraction)  # building the input reports phases of its own
        trial.train_until(settings.epochs // 2)
        trial.train_until(settings.epochs)
        if metric.greater_is_better and trial.best_score + _compute_margin(metric, trial.best_score, row_count) >= 1:
            break  # no later candidate can win
    for _ in range(ROUND_COUNT - 1):
        leader = trials[_select_leader(trials, metric, row_count)]
        margin = _compute_margin(metric, leader.best_score, row_count)
        improving_trials = [
            trial
            for trial in trials.values()
            if trial.last_gain > margin
            and trial.best_score + GAIN_EXTRAPOLATION_FACTOR * trial.last_gain > leader.best_score
        ]
        if all(trial is leader for trial in improving_trials):
            break
        progress.report_progress(PROGRESS_PHASE, len(trials) / (len(trials) + 1))
        for trial in improving_trials:
            trial.train_until(2 * trial.epoch)
    return _select_leader(trials, metric, row_count), {name: trial.best_score for name, trial in trials.items()}


def _format_reason(winner_name: str, scores: Mapping[str, float], metric: Metric) -> str:
    """Describe the result of a race from its signed `scores`."""
    scores = {name: score for name, score in scores.items() if math.isfinite(score)}
    if winner_name not in scores:
        return ""
    formatted_scores = ", ".join(
        f"{name} {metric.format_score(metric.to_signed_score(scores[name]))}{metric.unit}"
        for name in sorted(scores, key=lambda name: (name != winner_name, -scores[name]))[:3]
    )
    rank = "best" if scores[winner_name] == max(scores.values()) else "about the best"
    return f"{rank} validation {metric.title} in a short race ({formatted_scores})"


def select_model(
    data: Dataset, request: Request, summary: DatasetSummary, varied_names: Collection[str] = ()
) -> Suggestion | None:
    """Return the model that `auto` selects for `request`, or None if the task has no race or no candidate applies.

    `data` and `summary` come from `prepare_and_summarize`. Only models that have all the settings of `request` and
    `varied_names` take part. Reports progress and may raise `progress.Cancelled`. The result is cached.
    """
    if not (resolved := _resolve_candidates(data, request, summary, varied_names)):
        return None
    (winner, first_settings), reason = resolved[0], ""
    has_race = len(resolved) > 1 and summary.classes <= MAX_CLASS_COUNT
    if assignments := _list_split_assignments(data, first_settings) if has_race else []:
        explicit_names = request.settings.keys() - RACE_OVERRIDES.keys()
        settings_by_name = {
            candidate.name: settings.model_copy(
                update=RACE_OVERRIDES
                | ({} if "averaging" in explicit_names else {"averaging": 0.0})
                | {name: value for name, value in candidate.race_settings.items() if name not in explicit_names}
            )
            for candidate, settings in resolved
        }
        winner_name, scores = get_cached(
            data,
            ("race", *settings_by_name.values(), zlib.crc32(np.stack(assignments))),
            lambda: _run_race(
                settings_by_name, [subsample_holdout(data, fold, first_settings.seed) for fold in assignments]
            ),
        )
        winner = next(candidate for candidate, _ in resolved if candidate.name == winner_name)
        reason = _format_reason(winner_name, scores, METRICS[first_settings.score])
    defaults = dict(winner.settings)
    if "weights" in varied_names:  # a run with weights last cannot stop early
        defaults.pop("patience", None)
    return Suggestion(winner.model, reason, defaults)
