"""The result of a comparison or a sweep for scripts."""

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import overload

import pandas as pd

from core.errors import InputError
from core.inference.best_model import NO_BEST_MODEL_MESSAGE, build_best_model, load_best_model
from core.inference.fitted_model import FittedModel
from core.inference.result import Result
from core.model_selection.plan import Plan
from core.model_selection.ranking import LeaderboardEntry, format_verdict


class Ranking(Sequence[LeaderboardEntry]):
    """A sequence of leaderboard entries, best validation score first."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.results = {run.name: Result(run) for run in plan.runs}
        self.entries, self.batch = plan.build_leaderboard(), plan.study.id if plan.study else None
        self.verdict, self.notes = format_verdict(self.entries), plan.notes

    @overload
    def __getitem__(self, index: int) -> LeaderboardEntry: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[LeaderboardEntry]: ...
    def __getitem__(self, index: int | slice) -> LeaderboardEntry | Sequence[LeaderboardEntry]:
        return self.entries[index]

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(index=False), self.verdict, *self.notes])

    @property
    def winner(self) -> LeaderboardEntry:
        """The entry that supplies the predictions: the first, or the ensemble if it is within one standard error."""
        for entry in self.entries:
            if entry.is_winner:
                return entry
        raise InputError(NO_BEST_MODEL_MESSAGE)

    @property
    def best(self) -> Result:
        """The result of the best single run. The ensemble is not a run; see `model`."""
        for entry in self.entries:
            if entry.standing and not entry.shares:
                return self.results[entry.name]
        raise InputError(NO_BEST_MODEL_MESSAGE)

    @property
    def table(self) -> pd.DataFrame:
        """A row per entry, with its validation and test scores."""
        return pd.DataFrame(
            {"name": entry.name}
            | {split: entry.metrics.get(split, {}).get(entry.headline) for split in ("validation", "test")}
            | {"seeds": entry.seeds, "seconds": entry.seconds, "standing": str(entry.standing_label)}
            for entry in self.entries
        )

    @cached_property
    def model(self) -> FittedModel:
        """The model of `winner`, refitted on all labels."""
        plan = self._plan
        deadline = time.time() + plan.prediction_budget_seconds
        if plan.study and all(run.settings.module is None for run in plan.runs):
            return load_best_model(plan.study, plan.data, deadline)
        return build_best_model(plan.runs, plan.ensemble, deadline)

    @property
    def predictions(self) -> pd.DataFrame:
        return self.model.predictions

    def save_model(self, path: str | Path) -> None:
        """Write `model` to the file `path`, which `core.load_model` reads without the runs or the training files."""
        self.model.save_model(path)
