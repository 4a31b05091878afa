"""The directory of a study: a comparison or sweep that lists ordinary runs. On disk and in JSON it is a batch."""

from contextlib import suppress
from pathlib import Path

from core.storage.record import Phase, State, StudyRecord
from core.storage.run import RunDirectory
from core.storage.stored_directory import CorruptDirectoryError, StoredDirectory
from core.training.events import Status


class StudyDirectory(StoredDirectory[StudyRecord]):
    """The directory of a comparison or a sweep."""

    KIND, PARENT_NAME = "batch", "batches"
    RECORD_TYPE = StudyRecord

    @property
    def short_label(self) -> str:
        """The kind of study: compare or sweep."""
        return self.record.kind

    @property
    def runs(self) -> list[RunDirectory]:
        """The runs that have not been deleted. Reloads the record, because a comparison adds runs while it executes."""
        runs_directory = self.path.parents[1] / RunDirectory.PARENT_NAME
        paths = [runs_directory / Path(name).name for name in self.reload_record().record.runs]
        return [RunDirectory(path) for path in paths if path.is_dir()]

    def read_run_states(self) -> list[tuple[RunDirectory, State]]:
        """Return each readable run with its state, skipping corrupt runs."""
        run_states = []
        for run in self.runs:
            with suppress(CorruptDirectoryError):
                _ = run.settings  # raises if the record is corrupt
                run_states.append((run, run.read_state()))
        return run_states

    def request_stop(self) -> None:
        super().request_stop()
        # In reverse order, or each stopped run would let the next queued run start.
        for run, state in reversed(self.read_run_states()):
            if state.is_active:
                run.request_stop()

    def collect_notes(self, state: State) -> list[str]:
        """Return the notes on the data and those in `state`."""
        return [*self.record.data.notes, *state.notes]

    def read_phase(self) -> Phase | None:
        """Return the study's own phase, or else the first phase that one of its runs reports."""
        return super().read_phase() or next(filter(None, (run.read_phase() for run in self.runs)), None)

    def count_trials(self) -> tuple[int, int]:
        """Return the number of trials that have ended, excluding stopped ones, and the total number."""
        states = self.read_run_states()
        ended_count = sum(seed_result.status != Status.STOPPED for _, state in states for seed_result in state.seeds)
        return ended_count, sum(run.settings.seeds for run, _ in states)
