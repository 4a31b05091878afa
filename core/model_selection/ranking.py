"""Rank runs that share their splits, by validation score only. Does not import torch."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from core.models import registry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.storage.record import EnsembleSummary
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS, Metrics
from core.tasks.registry import describe_split, get_primary_metric
from core.training.events import SeedResult, Status, average_baseline, compute_sample_std, summarize_seeds

BEST, TIED, WORSE = "best", "no clear difference", "worse"
ENSEMBLE_NAME = "blend"
ENSEMBLE_STANDARD_ERRORS = 2  # the maximum of a dozen equal models' scores is about 1.6 above their mean
VARIATION_SEPARATOR = ": "  # in a run's name, separates the base candidate from the changed settings


@dataclass(frozen=True)
class Candidate:
    """A run or an ensemble to be ranked."""

    name: str
    settings: Settings
    status: Status
    seed_results: Sequence[SeedResult]
    run_id: str | None = None
    ensemble_weights: dict[str, float] = field(default_factory=dict)  # by run name; empty unless this is an ensemble

    @property
    def finished_seeds(self) -> dict[int, SeedResult]:
        """The results, by seed, of the finished trials that have validation metrics."""
        return {
            result.seed: result
            for result in self.seed_results
            if result.status == Status.FINISHED and "validation" in result.metrics
        }

    @property
    def is_baseline(self) -> bool:
        return not self.ensemble_weights and registry.get_model_entry(self.settings).has_trait(Trait.BASELINE)

    def compute_fold_scores(self) -> dict[int, tuple[float, float]]:
        """Return the mean validation (score, tie-breaker) of each fold. Higher is better."""
        scores_by_fold: dict[int, list[tuple[float, float]]] = {}
        for seed, result in self.finished_seeds.items():
            score = METRICS[self.settings.score].get_sort_key(result.metrics["validation"])
            scores_by_fold.setdefault(get_fold_id(self.settings, seed), []).append(score)
        return {fold: _average_pairs(scores) for fold, scores in scores_by_fold.items()}


def _average_pairs(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return sum(pair[0] for pair in pairs) / len(pairs), sum(pair[1] for pair in pairs) / len(pairs)


def get_test_split_id(settings: Settings, seed: int) -> int:
    """Return an id that is equal for each `seed` with the same test rows under `settings`."""
    return seed if settings.split_seed is None and settings.folds == 1 else settings.seed


def get_fold_id(settings: Settings, seed: int) -> int:
    """Return an id that is equal for each `seed` with the same validation rows under `settings`."""
    return seed if settings.folds > 1 else get_test_split_id(settings, seed)


@dataclass(frozen=True)
class LeaderboardEntry:
    """One row of a ranking: a run or the ensemble, with its aggregated metrics."""

    run: str | None
    name: str
    model: str
    status: Status
    score: str  # name of the ranking metric
    headline: str  # name of the displayed metric
    positive: str | None
    split: str
    seeds: int  # number of finished seeds; `metrics` is their mean
    metrics: Metrics
    std: Metrics
    baseline: Metrics
    seconds: float  # mean per seed
    standing: str  # BEST, TIED or WORSE relative to the first entry; empty if unranked
    is_winner: bool  # whether this entry supplies the predictions
    is_baseline: bool
    was_tried: bool
    shares: dict[str, float]

    @property
    def standing_label(self) -> str:
        """The standing, or the reason that the entry is unranked."""
        if self.standing or self.status != Status.STOPPED:
            return self.standing or self.status
        return "cut short" if self.was_tried else "not tried"

    def format_score(self, split: str) -> str:
        """Format the displayed metric on `split`, with its standard deviation if there are several seeds."""
        std = self.std.get(split, {}).get(self.headline) if self.seeds > 1 else None
        return METRICS[self.headline].format_score(self.metrics.get(split, {}).get(self.headline), std)


def get_family_name(name: str) -> str:
    """Return the name of the base candidate from which the run `name` is derived."""
    return name.partition(VARIATION_SEPARATOR)[0]


def _compute_score_difference(best: Candidate, other: Candidate) -> tuple[float, float]:
    """Return the mean lead of `best` over `other` on their common folds, and the score's standard error."""
    best_scores, other_scores = best.compute_fold_scores(), other.compute_fold_scores()
    common_folds = [
        fold
        for fold in best_scores
        if fold in other_scores and math.isfinite(best_scores[fold][0] + other_scores[fold][0])
    ]
    if not common_folds:
        return 0.0, math.inf
    first_result = next(iter(best.finished_seeds.values()))
    row_count = first_result.estimate_effective_size(best.settings.score, "validation") * min(
        best.settings.folds, len(common_folds)
    )
    standard_error = METRICS[best.settings.score].estimate_standard_error(
        abs(statistics.fmean(best_scores[fold][0] for fold in common_folds)), row_count
    )
    return statistics.fmean(best_scores[fold][0] - other_scores[fold][0] for fold in common_folds), standard_error


def _select_best_candidate(sorted_candidates: Sequence[Candidate]) -> Candidate | None:
    """Select the ensemble, unless the first candidate leads it by more than ENSEMBLE_STANDARD_ERRORS.

    The maximum of many validation scores is optimistically biased; the ensemble's out-of-fold score is not.
    """
    if not (sorted_candidates and sorted_candidates[0].finished_seeds):
        return None
    for candidate in sorted_candidates:
        difference, standard_error = _compute_score_difference(sorted_candidates[0], candidate)
        is_tied = difference <= ENSEMBLE_STANDARD_ERRORS * standard_error
        if candidate.ensemble_weights and is_tied and not sorted_candidates[0].is_baseline:
            return candidate
    return sorted_candidates[0]


def is_significantly_worse(best: Candidate, other: Candidate) -> bool:
    """Return whether `other` is significantly worse than `best` on the validation rows.

    The difference must exceed both the standard error of the score and the margin of a paired t-test over
    seeds, capped at six standard errors. With fewer than two common seeds, it must exceed three.
    """
    from scipy.special import stdtrit  # imported lazily, so that the app renders before numpy loads

    metric, (mean_difference, standard_error) = METRICS[best.settings.score], _compute_score_difference(best, other)
    result_pairs = [
        (best.finished_seeds[seed], other.finished_seeds[seed])
        for seed in best.finished_seeds.keys() & other.finished_seeds.keys()
    ]
    scores = [[result.metrics["validation"].get(metric.name, math.nan) for result in pair] for pair in result_pairs]
    differences = [
        best_score - other_score for best_score, other_score in scores if not math.isnan(best_score - other_score)
    ]
    if len(differences) < 2:
        return mean_difference > 3 * standard_error
    t_test_margin = stdtrit(len(differences) - 1, 0.975) * compute_sample_std(differences) / math.sqrt(len(differences))
    return bool(mean_difference > max(standard_error, min(t_test_margin, 6 * standard_error)))


def sort_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Sort `candidates`, best first.

    Folds differ in difficulty, so scores are taken relative to the candidate that has finished the most folds.
    """
    candidate_scores = [candidate.compute_fold_scores() for candidate in candidates]
    reference_scores = max(
        filter(None, candidate_scores),
        key=lambda fold_scores: (len(fold_scores), _average_pairs(list(fold_scores.values()))),
        default={},
    )

    def compute_mean_lead(fold_scores: dict[int, tuple[float, float]]) -> tuple[float, float]:
        differences = [
            (
                score - reference_scores[fold][0] if math.isfinite(reference_scores[fold][0]) else 0,
                tie_breaker - reference_scores[fold][1],
            )
            for fold, (score, tie_breaker) in fold_scores.items()
            if fold in reference_scores
        ]
        return _average_pairs(differences) if differences else (-math.inf, -math.inf)

    order = sorted(range(len(candidates)), key=lambda index: compute_mean_lead(candidate_scores[index]), reverse=True)
    return [candidates[index] for index in order]


def rank_candidates(
    candidates: Sequence[Candidate], ensemble_summary: EnsembleSummary | None = None
) -> list[LeaderboardEntry]:
    """Build the leaderboard of `candidates` and `ensemble_summary`, best first.

    If there are candidates other than baselines, nothing is ranked until one of them has finished.
    """
    non_baselines = [candidate for candidate in candidates if not candidate.is_baseline]
    is_rankable = not non_baselines or any(candidate.finished_seeds for candidate in non_baselines)
    sorted_candidates = sort_candidates(candidates)
    if ensemble_summary and sorted_candidates:
        sorted_candidates = sort_candidates(
            [
                Candidate(
                    ENSEMBLE_NAME,
                    sorted_candidates[0].settings,
                    Status.FINISHED,
                    ensemble_summary.seeds,
                    None,
                    ensemble_summary.shares,
                ),
                *sorted_candidates,
            ]
        )
    best_candidate, leaderboard = _select_best_candidate(sorted_candidates) if is_rankable else None, []
    for candidate in sorted_candidates:
        seed_results, settings, standing = list(candidate.finished_seeds.values()), candidate.settings, ""
        if seed_results and is_rankable:
            standing = (
                BEST
                if candidate is sorted_candidates[0]
                else WORSE
                if is_significantly_worse(sorted_candidates[0], candidate)
                else TIED
            )
        mean, std = summarize_seeds(seed_results)
        leaderboard.append(
            LeaderboardEntry(
                run=candidate.run_id,
                name=candidate.name,
                model=ENSEMBLE_NAME if candidate.ensemble_weights else settings.model,
                status=candidate.status,
                score=settings.score,
                headline=get_primary_metric(settings).name,
                positive=settings.positive,
                split=describe_split(settings, len(seed_results)),
                seeds=len(seed_results),
                metrics=mean,
                std=std,
                baseline=average_baseline(seed_results),
                seconds=statistics.fmean(result.seconds for result in seed_results) if seed_results else 0.0,
                standing=standing,
                is_winner=candidate is best_candidate,
                is_baseline=candidate.is_baseline,
                was_tried=any(result.epochs for result in candidate.seed_results),
                shares=candidate.ensemble_weights,
            )
        )
    return leaderboard


def read_leaderboard(study: StudyDirectory) -> list[LeaderboardEntry]:
    """Build the leaderboard from the current stored state of `study`."""
    candidates = [
        Candidate(run.record.name, run.settings, state.status, state.seeds, run.id)
        for run, state in study.read_run_states()
    ]
    return rank_candidates(candidates, study.read_state().blend)


def _format_names(names: Sequence[str], max_count: int) -> str:
    overflow = [f"and {len(names) - max_count} more"] if len(names) > max_count else []
    return "; ".join([*names[:max_count], *overflow])  # names may hold commas


def format_verdict(leaderboard: Sequence[LeaderboardEntry]) -> str:
    """Summarise `leaderboard` in a few sentences."""
    ranked = [entry for entry in leaderboard if entry.standing]
    if not ranked:
        sentences = ["There is no verdict yet: no candidate has finished."]
    elif baseline := next((entry for entry in ranked if entry.is_baseline and entry.standing != WORSE), None):
        sentences = [f"Nothing clearly beats the baseline, {baseline.name}."]
    else:
        sentences = [f"Best validation {METRICS[ranked[0].score].title}: {ranked[0].name}."]
        if tied_names := [entry.name for entry in ranked if entry.standing == TIED]:
            sentences.append(f"No clear difference from: {_format_names(tied_names, 3)}.")
    if any(entry.is_winner and entry.shares for entry in ranked[1:]):
        sentences.append("Predictions come from the blend, which is level with the best and steadier.")
    if untried_names := [entry.name for entry in leaderboard if entry.status == Status.STOPPED and not entry.was_tried]:
        sentences.append(f"Never tried: {_format_names(untried_names, 12)}.")
    return " ".join(sentences)


def build_study_report(study: StudyDirectory) -> dict[str, Any]:
    """Return the status and ranking of `study` as one JSON document."""
    state, leaderboard = study.read_state(), read_leaderboard(study)
    return {
        "batch": study.id,
        "status": state.status,
        "error": state.error,
        "verdict": format_verdict(leaderboard),
        "read": study.record.data.summary,
        "notes": study.collect_notes(state),
        "ranking": [asdict(entry) for entry in leaderboard],
    }
