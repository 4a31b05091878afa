"""The trials of one run, one per seed, held in memory or in the run directory."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from core import files
from core.data.dataset import Dataset
from core.errors import InputError
from core.model_selection.ranking import Candidate
from core.settings.training import Settings
from core.storage import outcomes, stored_data
from core.storage.run import RunDirectory
from core.training.events import SeedResult, Status, aggregate_status
from core.training.outcome import Outcome


class RunTrials:
    """The settings of one run and the outcome of each of its seeds."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        data: Dataset | None = None,
        run_directory: RunDirectory | None = None,
        fingerprint: str | None = None,
    ) -> None:
        """`fingerprint` is that of the training data, if `data` is only a part of it."""
        self._fingerprint = run_directory.record.data.fingerprint if run_directory else fingerprint
        self.name, self.settings, self.run_directory, self._data = name, settings, run_directory, data
        # Explains automatic choices, such as the model.
        self.reason = run_directory.record.reason if run_directory else ""
        self.notes = run_directory.read_state().notes if run_directory else []  # about the execution
        self.outcomes = (
            {result.seed: Outcome(result) for result in run_directory.read_state().seeds} if run_directory else {}
        )

    @classmethod
    def from_directory(cls, run_directory: RunDirectory, data: Dataset | None = None) -> "RunTrials":
        """Load the trials stored in `run_directory`. Passing `data` avoids reloading the dataset."""
        return cls(run_directory.record.name, run_directory.settings, data, run_directory)

    def add_outcome(self, outcome: Outcome) -> None:
        """Record `outcome`.

        If it has no metrics, as when a resumed seed is stopped at once, retain the previous ones.
        """
        new_summary, previous_outcome = outcome.summary, self.outcomes.get(outcome.summary.seed)
        if previous_outcome and not new_summary.metrics:
            outcome = replace(
                previous_outcome,
                summary=replace(previous_outcome.summary, status=new_summary.status, error=new_summary.error),
            )
        self.outcomes[new_summary.seed] = outcome

    @property
    def per_seed(self) -> list[SeedResult]:
        return [self.outcomes[seed].summary for seed in sorted(self.outcomes)]

    @property
    def finished_seeds(self) -> list[int]:
        return [result.seed for result in self.per_seed if result.status == Status.FINISHED]

    @property
    def unfinished_seeds(self) -> list[int]:
        ended = {seed.seed for seed in self.per_seed if seed.status.is_final}
        return [seed for seed in self.settings.all_seeds if seed not in ended]

    @property
    def status(self) -> Status:
        return (
            self.run_directory.read_state().status
            if self.run_directory
            else aggregate_status(self.per_seed, self.settings.seeds)
        )

    @property
    def error(self) -> str | None:
        return next((result.error for result in self.per_seed if result.error), None)

    @property
    def candidate(self) -> Candidate:
        status = aggregate_status(self.per_seed, self.settings.seeds)
        return Candidate(
            self.name, self.settings, status, self.per_seed, self.run_directory.id if self.run_directory else None
        )

    @property
    def data(self) -> Dataset:
        if self._data is None:
            assert self.run_directory
            self._data = stored_data.complete_dataset(self.run_directory, self.label_data)
        return self._data

    @cached_property
    def label_data(self) -> Dataset:
        """A dataset with at least the ids and labels. Unlike `data`, it never requires the source files."""
        return (
            stored_data.read_stored_dataset(self.run_directory)
            if self.run_directory and self._data is None
            else self.data
        )

    @property
    def fingerprint(self) -> str:
        return self._fingerprint or self.data.fingerprint

    def check_output_path(self, path: str | Path) -> Path:
        """Return `path` as an absolute path. Raises InputError if it is an input file or in the run storage."""
        if self.run_directory:
            return self.run_directory.check_output_path(path)
        return files.check_output_path(path, self.data.provenance.files)

    def load_outcome(self, seed: int | None = None) -> Outcome:
        """Return the outcome of `seed`, by default the first, with its weights. Raises InputError if it has none."""
        seed = self.settings.seed if seed is None else seed
        outcome = (self.run_directory and outcomes.read_outcome(self.run_directory, seed)) or self.outcomes.get(seed)
        if outcome is None or not outcome.has_model:
            raise InputError(f"The run is {self.status} and has no model yet. Let it finish, or resume it, first.")
        return outcome
