"""Reads a run directory into snapshots. The same code reads live and finished runs."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from core.config import presets
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.inspection.frames import Frame, Scene
from core.inspection.projection import Projection, compute_projection
from core.settings.declarations import format_value
from core.settings.training import Settings
from core.storage.frames import FrameStore
from core.storage.history import LogReader
from core.storage.record import Phase, State
from core.storage.run import RunDirectory
from core.tasks.metrics import Metric
from core.tasks.registry import TaskEntry, get_primary_metric, get_task
from core.training.events import Epoch

HEARTBEAT_INTERVAL_SECONDS = 3.0
MAX_CURVE_POINT_COUNT, MAX_OTHER_SEED_POINT_COUNT = 500, 150
MAX_SEED_COUNT = 20  # curves are kept for at most this many seeds
READ_BUDGET_SECONDS = 0.2  # after this, the remaining seeds' histories are deferred to the next read


@dataclass(frozen=True, eq=False)
class RunSnapshot:
    """The state of a run at one moment. The scene and the frames belong to its first seed."""

    run_id: str
    name: str
    dataset_name: str
    setting_values: dict[str, Any]
    settings: Settings
    state: State
    data_summary: DatasetSummary
    lesson: presets.Lesson | None = None
    paced: bool = False
    phase: Phase | None = None
    notes: Sequence[str] = ()
    scene: Scene | None = None
    frame: Frame | None = None
    frame_mode: Literal["latest", "kept", "rewound"] = "latest"
    recorded_epochs: Sequence[int] = ()  # the epochs that have a frame
    curves: dict[int, list[Epoch]] = field(default_factory=dict)  # by seed; downsampled on long runs
    best_epoch: int | None = None
    progress: float = 0.0
    remaining_seconds: float | None = None
    # These describe the seed in training, or else the first seed:
    seed: int = 0
    latest: Epoch | None = None
    best: Epoch | None = None
    split_sizes: dict[str, int] = field(default_factory=dict)
    device: str = ""
    memory_bytes: int | None = None

    @property
    def epoch(self) -> int:
        return self.latest.epoch if self.latest else 0

    @property
    def task(self) -> TaskEntry:
        return get_task(self.settings)

    @property
    def headline_metric(self) -> Metric:
        return get_primary_metric(self.settings)

    @cached_property
    def projection(self) -> Projection:
        assert self.scene and self.frame
        return compute_projection(self.scene, self.frame)


class RunWatcher:
    """Polls one run's directory incrementally."""

    def __init__(self, run: RunDirectory) -> None:
        self.run = RunDirectory(run.path)  # a separate instance, because reads happen in a thread
        self.is_settled = False  # True once further reads cannot change the snapshot
        self._histories: dict[int, LogReader] = {}
        self._frame_store: FrameStore | None = None
        self._last_snapshot: RunSnapshot | None = None
        self._last_inputs: tuple[Any, ...] = ()
        self._last_heartbeat_time = -HEARTBEAT_INTERVAL_SECONDS
        self._progress_samples: deque[tuple[float, float]] = deque(maxlen=30)

    @cached_property
    def _lesson(self) -> presets.Lesson | None:
        with suppress(InputError):  # the preset may be a file that has since been deleted
            return presets.find_preset(self.run.record.preset or "").lesson
        return None

    def read_snapshot(self, requested_epoch: int | None = None) -> RunSnapshot:
        """Return the run's current snapshot, with the frame nearest to `requested_epoch` if given.

        If nothing has changed, the previous snapshot object is returned.
        """
        with self.run.wrap_read_errors():
            return self._build_snapshot(requested_epoch)

    def _build_snapshot(self, requested_epoch: int | None) -> RunSnapshot:
        # Read the state first: once it is final, everything read after it is complete.
        run, state = self.run, self.run.read_state()
        record, settings, paced = run.reload_record().record, run.settings, run.read_control().paced
        if state.is_active and time.monotonic() - self._last_heartbeat_time >= HEARTBEAT_INTERVAL_SECONDS:
            self._last_heartbeat_time = time.monotonic()
            run.mark_watched()
        ended_seeds = {seed.seed: seed for seed in state.seeds if seed.status.is_final}
        pending_seeds = [seed for seed in settings.all_seeds if seed not in ended_seeds]
        seed = pending_seeds[0] if pending_seeds and state.is_active else settings.seed
        has_new_epochs, is_up_to_date = self._update_histories(settings, seed)
        self.is_settled = is_up_to_date and not state.is_active
        frame_store = self._frame_store = self._frame_store or FrameStore(run.get_seed_directory())
        recorded_epochs = frame_store.list_epochs()
        phase = run.read_phase() if state.is_active else None
        inputs = state, record, paced, recorded_epochs, requested_epoch, phase
        if self._last_snapshot and not has_new_epochs and inputs == self._last_inputs:
            return self._last_snapshot

        first_history, current_history = self._histories[settings.seed], self._histories[seed]
        best_epoch = first_history.best.epoch if first_history.best else None
        has_first_seed_ended = not state.is_active or settings.seed in ended_seeds
        frame_mode: Literal["latest", "kept", "rewound"] = "latest"
        epoch = max(recorded_epochs, default=None)
        if requested_epoch is not None and recorded_epochs:
            frame_mode, epoch = "rewound", min(recorded_epochs, key=lambda item: abs(item - requested_epoch))
        elif has_first_seed_ended and best_epoch in recorded_epochs and state.status != "diverged":
            frame_mode, epoch = "kept", best_epoch
        frame = self._last_snapshot.frame if self._last_snapshot else None
        if epoch is not None and (frame is None or frame.epoch != epoch):
            frame = frame_store.read_frame(epoch) or frame
        latest = current_history.latest
        seed_fraction = latest.epoch / settings.epochs if latest and seed not in ended_seeds else 0
        completed_seeds = sum(
            1 if item.status == "finished" else item.epochs / settings.epochs for item in ended_seeds.values()
        )
        progress = min(1, (completed_seeds + seed_fraction) / settings.seeds)
        self._last_snapshot = RunSnapshot(
            run.id,
            record.name,
            record.data.name,
            run.config_values,
            settings,
            state,
            run.data_summary,
            self._lesson,
            paced,
            phase=phase,
            notes=run.collect_notes(state),
            scene=frame_store.read_scene(),
            frame=frame,
            frame_mode=frame_mode,
            recorded_epochs=recorded_epochs,
            best_epoch=best_epoch,
            curves={item: points for item, history in self._histories.items() if (points := history.points)},
            progress=progress,
            remaining_seconds=self._estimate_remaining_seconds(state, progress),
            seed=seed,
            latest=latest,
            best=current_history.best,
            memory_bytes=current_history.memory_bytes,
            split_sizes=first_history.start_event.get("sizes", {}),
            device=(current_history.start_event or first_history.start_event).get("device", ""),
        )
        self._last_inputs = inputs
        return self._last_snapshot

    def _update_histories(self, settings: Settings, current_seed: int) -> tuple[bool, bool]:
        """Read new history records. Return whether any were found, and whether all seeds fitted the time budget."""
        seeds = dict.fromkeys([settings.seed, current_seed, *settings.all_seeds[:MAX_SEED_COUNT]])
        self._histories = {
            seed: self._histories.get(seed)
            or LogReader(
                self.run.get_seed_directory(seed),
                seed,
                MAX_CURVE_POINT_COUNT if seed == settings.seed else MAX_OTHER_SEED_POINT_COUNT,
            )
            for seed in seeds
        }
        has_new_epochs, deadline = False, time.monotonic() + READ_BUDGET_SECONDS
        for seed, history in self._histories.items():
            if seed not in (settings.seed, current_seed) and time.monotonic() > deadline:
                return has_new_epochs, False
            has_new_epochs |= history.read_new_entries()
        return has_new_epochs, True

    def _estimate_remaining_seconds(self, state: State, progress: float) -> float | None:
        """Extrapolate from wall-clock time, because the logged training time excludes pacing delays."""
        if state.status != "running" or not progress:
            self._progress_samples.clear()
            return None
        self._progress_samples.append((time.monotonic(), progress))
        (start_time, start_progress), (now, _) = self._progress_samples[0], self._progress_samples[-1]
        return (1 - progress) * (now - start_time) / (progress - start_progress) if progress > start_progress else None


def build_run_headings(snapshots: Sequence[RunSnapshot]) -> list[str]:
    """Return a heading for each of `snapshots`: its name, and the settings in which it differs from the others."""
    values = [snapshot.setting_values | {"dataset": snapshot.dataset_name} for snapshot in snapshots]
    names = [name for name in values[0] if all(name in run_values for run_values in values)]
    differing_names = [name for name in names if any(run_values[name] != values[0][name] for run_values in values)]
    headings = []
    for snapshot, run_values in zip(snapshots, values, strict=True):
        differences = [
            f"{'' if name in ('dataset', 'model') else name} {format_value(run_values[name]) or 'none'}".strip()
            for name in differing_names
        ]
        headings.append(", ".join(dict.fromkeys(filter(None, [snapshot.name, *differences]))) or snapshot.run_id)
    return headings
