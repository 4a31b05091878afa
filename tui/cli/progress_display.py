"""Reports the progress of a run or a study on stderr: a progress bar on a terminal, otherwise plain lines."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from core.model_selection.ranking import build_study_report, read_leaderboard
from core.progress import make_throttled_listener, use_listener
from core.storage.history import LogReader
from core.storage.record import State
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.tasks.registry import get_primary_metric
from core.training.events import Status
from core.worker.client import ProgressCallback
from tui.cli.output import print_json, print_message
from tui.cli.reports import print_run, print_study
from tui.text import sanitize_text

LINE_INTERVAL_SECONDS = 2.0


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback that writes to stderr."""
    if not sys.stderr.isatty():
        next_line_time, last_message = 0.0, ""

        def print_progress_line(message: str, fraction: float | None) -> None:
            nonlocal next_line_time, last_message
            is_new_phase = message != last_message and message[:1].isupper()  # only phase names are capitalised
            lead_seconds = 0.75 * LINE_INTERVAL_SECONDS if is_new_phase else 0
            if time.monotonic() >= next_line_time - lead_seconds:
                next_line_time, last_message = time.monotonic() + LINE_INTERVAL_SECONDS, message
                print_message(message if fraction is None else f"{fraction:4.0%}  {message}", err=True)

        yield print_progress_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(20), TimeRemainingColumn(compact=True), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task_id = bar.add_task("Starting", total=None)
        yield lambda message, fraction: bar.update(
            task_id, description=sanitize_text(message), completed=fraction or 0, total=None if fraction is None else 1
        )


@contextmanager
def show_local_progress() -> Iterator[ProgressCallback]:
    """Like `show_progress`, and also show what the block reports through `core.progress` in this process."""
    with show_progress() as on_progress, use_listener(make_throttled_listener(on_progress)):
        yield on_progress


def _iter_run_progress(run: RunDirectory) -> Iterator[tuple[str, float | None]]:
    settings, history, metric = run.settings, None, get_primary_metric(run.settings)
    while (state := run.read_state()).is_active:
        ended_seeds = {seed.seed for seed in state.seeds if seed.status.is_final}
        seed = next((seed for seed in settings.all_seeds if seed not in ended_seeds), settings.seed)
        if history is None or history.seed != seed:
            history = LogReader(run.get_seed_directory(seed), seed)
        history.read_new_entries()
        message, seed_fraction = str(state.status), 0.0
        if latest := history.latest:
            split = "validation" if "validation" in latest.metrics else "train"
            score = metric.format_score(latest.metrics[split].get(metric.name))
            message = f"epoch {latest.epoch}/{settings.epochs}  loss {latest.metrics['train']['loss']:.3f}"
            message += f"  {split} {metric.title} {score}"
            message += "  paused" if state.status == Status.PAUSED else ""
            seed_fraction = latest.epoch / settings.epochs
        run.mark_watched()
        if phase := run.read_phase():
            yield phase.name, phase.fraction
        else:
            fraction = min(1, (len(ended_seeds) + seed_fraction) / settings.seeds)
            yield f"seed {seed}  {message}" if settings.seeds > 1 else message, fraction
        time.sleep(0.0005 * len(ended_seeds))  # reading the state is slower with many seeds


def _iter_study_progress(study: StudyDirectory) -> Iterator[tuple[str, float | None]]:
    while study.read_state().is_active:
        done_count, trial_count = study.count_trials()
        leader_text = next((f", {entry.name} leads" for entry in read_leaderboard(study) if entry.standing), "")
        if (phase := study.read_phase()) and done_count == trial_count:
            yield phase.name, phase.fraction
        else:
            phase_text = f"; {phase.name.lower()}" if phase else ""
            yield f"{done_count}/{trial_count} trials{leader_text}{phase_text}", done_count / max(trial_count, 1)
        time.sleep(0.002 * trial_count)  # reading a large sweep is slow


def wait_for_completion(directory: RunDirectory | StudyDirectory, on_progress: ProgressCallback) -> None:
    """Poll `directory` until it is inactive, passing its progress to `on_progress`.

    After a few seconds its notes are printed too, because one may explain why it is slow.
    """
    notes_time = time.monotonic() + 2 * LINE_INTERVAL_SECONDS
    updates = _iter_run_progress(directory) if isinstance(directory, RunDirectory) else _iter_study_progress(directory)
    for message, fraction in updates:
        on_progress(message, fraction)
        if time.monotonic() > notes_time:
            notes_time = math.inf
            for note in directory.read_state().notes:
                print_message(note, err=True)
        time.sleep(0.05)


def _print_text_report(directory: RunDirectory | StudyDirectory, state: State) -> None:
    if isinstance(directory, RunDirectory):
        print_run(directory)
    else:
        print_study(directory)
    if data_description := directory.record.data.summary:
        print_message(f"Read {data_description}")
    for note in directory.collect_notes(state):
        print_message(note)


def report_outcome(directory: RunDirectory | StudyDirectory, as_json: bool) -> None:
    """Print the result in `directory`. Exit with status 1 if it failed, diverged or was interrupted."""
    state = directory.read_state()
    if not as_json:
        _print_text_report(directory, state)
    elif isinstance(directory, RunDirectory):
        print_json(directory.reload_record().build_report())
    else:
        print_json(build_study_report(directory))
    if state.error:
        print_message(state.error, err=True)
    if state.status == Status.STOPPED:
        print_message(f"To continue: graphlearn-tui resume {directory.id}", err=True)
    if state.status in (Status.FAILED, Status.DIVERGED, Status.INTERRUPTED):
        sys.exit(1)
