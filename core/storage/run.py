"""The directory of a run, as used by viewers and workers. Imports neither torch nor numpy."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from core import custom_code
from core.config.resolution import deserialize_settings
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.settings.training import Settings
from core.storage import history
from core.storage.record import RunRecord, State
from core.storage.stored_directory import CorruptDirectoryError, StoredDirectory
from core.tasks.registry import describe_split
from core.training.baseline import get_baseline_warnings
from core.training.events import (
    Epoch,
    Status,
    average_baseline,
    average_named_baselines,
    select_scored_seeds,
    summarize_seeds,
)

CHECKPOINT_FILENAME = "checkpoint.safetensors"
RESULT_FILENAME = "result.safetensors"
REFIT_FILENAME = "refit.safetensors"  # after a time split, the model that was refitted on all labels


class RunDirectory(StoredDirectory[RunRecord]):
    """The directory of one run, with a subdirectory per seed."""

    KIND, PARENT_NAME = "run", "runs"
    RECORD_TYPE = RunRecord

    @property
    def settings(self) -> Settings:
        with self.wrap_read_errors():
            return deserialize_settings(self.record.settings)

    @property
    def short_label(self) -> str:
        """The short name of the model."""
        return custom_code.strip_directory(self.record.settings["model"])

    @property
    def data_summary(self) -> DatasetSummary:
        return self.record.data.outline

    @property
    def config_values(self) -> dict[str, Any]:
        """All values that reproduce the run: its data source, unless the data was in memory, and its settings."""
        return {**(self.record.source or {}), **self.record.settings}

    @property
    def initial_settings(self) -> dict[str, Any]:
        """The settings for a rerun, without the learning rate changes made during training."""
        planned = self.record.planned
        return self.record.settings | ({} if planned is None else {"lr_changes": planned})

    @property
    def split_key(self) -> tuple[Any, ...]:
        """A key that is equal for runs evaluated on the same rows. Only such runs may be ranked together."""
        settings = self.record.settings
        is_fixed_split = settings["split"] == "own" and self.data_summary.own_splits == 1
        split_identity = settings.get("split_seed", (settings["seed"], settings["seeds"]))
        if settings.get("folds", 1) > 1:
            is_fixed_split = False
            split_identity = (split_identity, settings["folds"], settings["seed"], settings["seeds"])
        return (
            self.record.data.fingerprint,
            settings["task"],
            *map(settings.get, ("split", "split_time", "split_group")),
            settings.get("class_order"),
            None if is_fixed_split else split_identity,
        )

    def get_seed_directory(self, seed: int | None = None) -> Path:
        """Return the directory of `seed`; by default the first seed, whose frames and predictions represent the run."""
        return self.path / f"seed-{self.record.settings['seed'] if seed is None else seed}"

    def read_state(self) -> State:
        state = super().read_state()
        return (
            replace(state, status=Status.PAUSED)
            if state.status == Status.RUNNING and self.read_control().paused
            else state
        )

    def read_current_epoch(self, state: State) -> int:
        """Return the highest epoch among the unfinished seeds in `state`, or among all seeds if all have ended."""
        if state.status.is_final or state.status == Status.STOPPED:
            return max((seed_result.epochs for seed_result in state.seeds), default=0)
        last_epochs = {
            seed_directory.name: history.read_last_epoch(seed_directory) for seed_directory in self.path.glob("seed-*")
        }
        finished_names = {
            f"seed-{seed_result.seed}" for seed_result in state.seeds if seed_result.status == Status.FINISHED
        }
        return max(
            [epoch for name, epoch in last_epochs.items() if name not in finished_names] or last_epochs.values(),
            default=0,
        )

    def iter_all_epochs(self) -> Iterator[Epoch]:
        """Yield every logged epoch of every seed, without downsampling."""
        for seed in self.settings.all_seeds:
            log_reader = history.LogReader(self.get_seed_directory(seed), seed, max_point_count=math.inf)
            log_reader.read_new_entries()
            yield from log_reader.points

    def request_step(self) -> None:
        """Pause the run and allow it one more epoch."""
        self.update_control(paused=True, steps=1)

    def request_lr_change(self, lr: float) -> None:
        """Set the learning rate to `lr` from the next epoch. The worker records the change in `lr_changes`."""
        if "lr" not in self.record.settings:
            raise InputError(f"The model {self.settings.model} has no learning rate.", "lr")
        if self.settings.seeds > 1:
            raise InputError("lr can change during training only in a run of one seed. Set lr_changes and rerun.", "lr")
        self.update_control(lr=Settings.from_values({"lr": lr}).lr)

    def mark_watched(self) -> None:
        """Record a viewer heartbeat. Viewers call this every few seconds, so that a paused run does not time out."""
        with suppress(OSError):
            (self.path / ".watched").touch()

    def read_last_watched_time(self) -> float:
        """Return the Unix time of the last viewer heartbeat, or 0 if there has been none."""
        try:
            return (self.path / ".watched").stat().st_mtime
        except OSError:
            return 0.0

    def collect_notes(self, state: State) -> list[str]:
        """Return the notes for the user on the data, the model selection, the first seed and the final `state`."""
        seed_notes = state.seeds[0].notes if state.seeds else []
        return [
            *self.record.data.notes,
            *filter(None, [self.record.reason]),
            *seed_notes,
            *get_baseline_warnings(state.seeds, self.settings),
            *state.notes,
        ]

    def build_report(self) -> dict[str, Any]:
        """Return the run's status and results as one JSON document."""
        state = self.read_state()
        mean, std = summarize_seeds(state.seeds)
        return {
            "run": self.id,
            "status": state.status,
            "error": state.error,
            "model": self.record.settings["model"],
            "task": self.settings.task,
            "score": self.settings.score,
            "positive": self.settings.positive,
            "split": describe_split(self.settings),
            "seeds_counted": len(select_scored_seeds(state.seeds)),
            "metrics": mean,
            "std": std,
            "baseline": average_baseline(state.seeds),
            "baselines": average_named_baselines(state.seeds),
            "per_seed": [asdict(seed_result) for seed_result in state.seeds],
            "seconds": {"train": sum(seed_result.seconds for seed_result in state.seeds)},
            "read": self.record.data.summary,
            "notes": self.collect_notes(state),
        }


@dataclass(frozen=True)
class RunListEntry:
    """One row of the run list. A corrupt run has the status failed and no record."""

    run: RunDirectory
    state: State
    epoch: int
    record: RunRecord | None

    @property
    def is_corrupt(self) -> bool:
        return self.record is None

    @classmethod
    def from_run(cls, run: RunDirectory) -> "RunListEntry":
        """Read the record, state and current epoch of `run`."""
        try:
            with run.wrap_read_errors():
                record, state = run.reload_record().record, run.read_state()
                _ = run.split_key, record.settings["model"]
                return cls(run, state, run.read_current_epoch(state), record)
        except CorruptDirectoryError as error:
            return cls(run, State(Status.FAILED, error=str(error)), 0, None)


def list_runs() -> list[RunListEntry]:
    """Return an entry for every run, newest first."""
    return [RunListEntry.from_run(run) for run in RunDirectory.list_all()]
