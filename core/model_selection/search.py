"""The adaptive search of `compare`: one trial per candidate, then more seeds and variations for the best.

Each round is scheduled after the previous one ends, from validation scores only. Unless the budget runs
out, the same data and seed therefore produce the same trials.
"""

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.config.resolution import list_applicable_settings
from core.execution.pool import count_concurrent_trials
from core.model_selection import variations
from core.model_selection.candidates import DEFAULT_BUDGET_SECONDS
from core.model_selection.ensemble_selection import build_ensemble
from core.model_selection.evaluation_protocol import MIN_VALIDATION_ROW_COUNT
from core.model_selection.plan import Plan
from core.model_selection.ranking import VARIATION_SEPARATOR, get_family_name, is_significantly_worse, sort_candidates
from core.model_selection.trials import RunTrials
from core.settings.training import Settings
from core.tasks.metrics import METRICS
from core.training.events import Status

TOP_CANDIDATE_COUNT = 3  # candidates whose settings are varied
MAX_PROMOTED_RUN_COUNT = 6  # runs that receive the full seed count after a round
VARIATIONS_PER_ROUND = 6
BUDGET_PER_VARIATION_SECONDS = 7.5


@dataclass
class AdaptiveSearch:
    """Schedules the rounds of a comparison after its initial trials."""

    plan: Plan
    user_settings: Mapping[str, Any]  # never varied; `seeds` is the seed count for promoted runs

    def schedule_next_round(self) -> None:
        """Enqueue more seeds for the best runs or, if there are none to add, variations of them, as time allows."""
        plan = self.plan
        runs_by_name = {run.name: run for run in plan.runs}
        ranked_runs = [
            runs_by_name[candidate.name]
            for candidate in sort_candidates([run.candidate for run in plan.runs])
            if candidate.finished_seeds
        ]
        if not (ranked_runs := [run for run in ranked_runs if not run.candidate.is_baseline]):
            return
        available_seconds = (plan.deadline - time.time()) * count_concurrent_trials(
            ranked_runs[0].settings, plan.estimate_resources(ranked_runs[0].settings), plan.options.workers
        )
        available_seconds *= 0.8  # margin, because the processes of a round do not finish simultaneously
        run_indices = []
        for run in self._select_promoted_runs(ranked_runs):
            if self._is_within_budget(
                trial_seconds := self._estimate_trial_seconds(run, run.settings),
                self.user_settings["seeds"] - run.settings.seeds,
                available_seconds,
            ):
                available_seconds -= trial_seconds * (self.user_settings["seeds"] - run.settings.seeds)
                run_indices.append(plan.extend_seeds(run, self.user_settings["seeds"]))
        for parent, name, settings in [] if run_indices else self._generate_variations(ranked_runs):
            if self._is_within_budget(
                trial_seconds := self._estimate_trial_seconds(parent, settings), 1, available_seconds
            ):
                available_seconds -= trial_seconds
                run_indices.append(plan.add_run(name, settings))
        plan.enqueue_runs(
            sorted(run_indices, key=lambda index: -plan.estimate_resources(plan.runs[index].settings).seconds)
        )

    def _estimate_trial_seconds(self, reference_run: RunTrials, settings: Settings) -> float:
        """Estimate the duration of one trial with `settings` from the measured duration of `reference_run`."""
        estimate, reference_estimate = map(self.plan.estimate_resources, (settings, reference_run.settings))
        return 0.2 + 1.3 * reference_run.per_seed[0].seconds * estimate.seconds / reference_estimate.seconds

    def _is_within_budget(self, trial_seconds: float, trial_count: int, available_seconds: float) -> bool:
        return trial_seconds * trial_count < available_seconds and time.time() + trial_seconds < self.plan.deadline

    def _select_promoted_runs(self, ranked_runs: list[RunTrials]) -> list[RunTrials]:
        """Select the runs that get more seeds: the best, the main ensemble members, and the baseline for reference."""
        ensemble = build_ensemble(self.plan.runs, self.plan.data) if self.plan.runs[-1].settings.seeds == 1 else None
        ensemble_weights = ensemble.summary.shares if ensemble else {}
        tied_runs = [
            run
            for run in ranked_runs[:MAX_PROMOTED_RUN_COUNT]
            if not is_significantly_worse(ranked_runs[0].candidate, run.candidate)
        ]
        promoted_runs = [
            run
            for run in ranked_runs
            if run in tied_runs[:TOP_CANDIDATE_COUNT] or ensemble_weights.get(run.name, 0) >= 0.1
        ]
        promoted_runs = [*promoted_runs, *tied_runs][:MAX_PROMOTED_RUN_COUNT] + [
            run for run in self.plan.runs if run.candidate.is_baseline
        ]
        needs_seeds_mask = [
            run.candidate.status == Status.FINISHED and run.settings.seeds < self.user_settings["seeds"]
            for run in promoted_runs
        ]
        return list(
            dict.fromkeys(run for run, needs_seeds in zip(promoted_runs, needs_seeds_mask, strict=True) if needs_seeds)
        )

    def _generate_variations(self, ranked_runs: list[RunTrials]) -> list[tuple[RunTrials, str, Settings]]:
        plan, best_run = self.plan, ranked_runs[0]
        first_result, metric = best_run.per_seed[0], METRICS[best_run.settings.score]
        remaining_count = int((plan.options.budget or DEFAULT_BUDGET_SECONDS) / BUDGET_PER_VARIATION_SECONDS) - sum(
            VARIATION_SEPARATOR in run.name for run in plan.runs
        )
        is_perfect = metric.greater_is_better and first_result.metrics["validation"].get(metric.name, 0) > 0.9995
        if is_perfect or first_result.sizes["validation"] < MIN_VALIDATION_ROW_COUNT:
            return []
        top_runs = list({get_family_name(run.name): run for run in reversed(ranked_runs)}.values())
        top_runs = sorted(top_runs, key=ranked_runs.index)[:TOP_CANDIDATE_COUNT]
        settings_by_name, used_names = {run.name: run.settings for run in plan.runs}, {run.name for run in plan.runs}
        rng = random.Random(f"{best_run.settings.seed} {len(plan.runs)}")
        proposals = list[tuple[RunTrials, str, Settings]]()
        for parent in top_runs * VARIATIONS_PER_ROUND:
            changes = variations.sample_variation(parent.settings, self.user_settings, rng) | self._extend_epochs(
                parent
            )
            settings = parent.settings.model_copy(update=changes | {"seeds": 1})
            difference = variations.describe_variation(
                settings, settings_by_name.get(get_family_name(parent.name), parent.settings)
            )
            if (
                difference
                and (name := f"{get_family_name(parent.name)}{VARIATION_SEPARATOR}{difference}") not in used_names
            ):
                used_names.add(name)
                proposals.append((parent, name, settings))
        return proposals[: max(min(VARIATIONS_PER_ROUND, remaining_count), 0)]

    def _extend_epochs(self, run: RunTrials) -> dict[str, Any]:
        """Return an override that doubles `epochs` if `run` was still improving at its end, else an empty dict."""
        was_improving = run.settings.patience and run.per_seed[0].best_epoch > 0.9 * run.settings.epochs
        may_change = "epochs" not in self.user_settings and "patience" in list_applicable_settings(run.settings)
        return {"epochs": 2 * run.settings.epochs} if was_improving and may_change else {}
