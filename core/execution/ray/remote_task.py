"""Execute one job on a cluster node, in a temporary copy of its run directory, exactly as it would run locally."""

import threading
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.data.dataset import Dataset
from core.errors import import_extra
from core.execution.job import Job, execute_job
from core.execution.ray.mirror import DirectoryDelta, DirectoryMirror
from core.storage.history import LOG_FILENAME
from core.storage.record import Control, RunRecord
from core.storage.run import RunDirectory
from core.storage.stored_directory import write_json
from core.training.events import Status
from core.training.outcome import Outcome

REPORT_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class TaskCommands:
    """The driver's message to a task."""

    control: Control
    last_watched_time: float = 0.0  # by the driver's clock, so only a change in the value is meaningful on the node


@dataclass(frozen=True)
class TaskReport:
    """A task's message to the driver: changed files and the learning rate schedule."""

    delta: DirectoryDelta
    lr_changes: list[str] | None = None


@dataclass(frozen=True)
class RunFiles:
    """The files that a recorded job needs on its node."""

    record: RunRecord
    initial_files: DirectoryDelta  # the checkpoint and frames to resume from
    has_log: bool

    @classmethod
    def from_run(cls, run: RunDirectory, seed: int) -> "RunFiles":
        """Collect the record of `run` and the stored files of `seed`."""
        seed_directory = run.get_seed_directory(seed)
        return cls(
            run.reload_record().record,
            DirectoryMirror(seed_directory).collect_changes(include_log=False),
            (seed_directory / LOG_FILENAME).exists(),
        )

    def unpack_into(self, run: RunDirectory, seed: int) -> DirectoryMirror:
        """Write the files of `seed` into `run`, and return a mirror that tracks later changes."""
        run.write_record(self.record)
        (seed_directory := run.get_seed_directory(seed)).mkdir()
        self.initial_files.apply_to(seed_directory)
        if self.has_log:  # so that the recorder terminates a truncated line, as it would locally
            (seed_directory / LOG_FILENAME).touch()
        (mirror := DirectoryMirror(seed_directory)).collect_changes()
        return mirror


def execute_remote_job(
    job: Job, data: Dataset, device: str | None, run_files: RunFiles | None, relay: Any, attempt_id: int
) -> Outcome:
    """Execute `job` on this node, exchanging commands and file changes with the driver through `relay`."""
    ray = import_extra("ray", "ray")
    commands, remaining_seconds = ray.get(relay.submit_report.remote(attempt_id, None))
    if commands is None:
        return job.make_empty_outcome(Status.STOPPED)
    job = replace(job, deadline=time.time() + remaining_seconds)
    if run_files is None:
        return execute_job(job, data, device)

    with TemporaryDirectory(prefix="graphlearn-") as temporary_directory:
        run, job_ended = RunDirectory(Path(temporary_directory)), threading.Event()
        mirror = run_files.unpack_into(run, job.seed)

        def apply_commands(new_commands: TaskCommands | None, previous_commands: TaskCommands | None) -> None:
            write_json(run.path / "control.json", asdict(new_commands.control if new_commands else Control(stop=True)))
            if (
                new_commands
                and previous_commands
                and new_commands.last_watched_time != previous_commands.last_watched_time
            ):
                run.mark_watched()

        def send_report() -> TaskCommands | None:
            # Read the files first: a learning rate change is recorded before any checkpoint that depends on it.
            report = TaskReport(mirror.collect_changes(), run.reload_record().record.settings.get("lr_changes"))
            return ray.get(relay.submit_report.remote(attempt_id, report))[0]

        def report_periodically(previous_commands: TaskCommands | None) -> None:
            try:
                while not job_ended.wait(REPORT_INTERVAL_SECONDS):
                    if (new_commands := send_report()) != previous_commands:
                        apply_commands(new_commands, previous_commands)
                    previous_commands = new_commands
            finally:  # stop training if the relay is lost, because no result could reach the driver
                apply_commands(None, None)

        apply_commands(commands, None)
        (reporter_thread := threading.Thread(target=report_periodically, args=[commands], daemon=True)).start()
        try:
            outcome = execute_job(replace(job, run_path=run.path), data, device)
        finally:
            job_ended.set()
            reporter_thread.join()
        send_report()
        return outcome


def execute_remote_job_once(*arguments: Any) -> Outcome:
    """`execute_remote_job` for a process that exits afterwards. Ray tracks `max_calls` per function."""
    return execute_remote_job(*arguments)
