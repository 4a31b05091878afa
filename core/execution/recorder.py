"""Write a trial's log, frames, checkpoints and result to its seed directory during training."""

import time
from pathlib import Path

from core.inspection.observer import TrialObserver
from core.storage import arrays, outcomes
from core.storage.frames import MAX_FRAME_COUNT, FrameStore, select_epoch_to_evict
from core.storage.history import LogWriter
from core.storage.run import CHECKPOINT_FILENAME, RESULT_FILENAME
from core.training import devices
from core.training.events import Epoch
from core.training.loop import Trial
from core.training.outcome import Outcome

CHECKPOINT_INTERVAL_SECONDS = 3.0


class Throttle:
    """Schedules a periodic operation, which it times as a context manager.

    The operation is due after `interval_seconds`, or later if it would exceed `max_time_fraction` of the time.
    """

    def __init__(self, interval_seconds: float, max_time_fraction: float = 0.05) -> None:
        self.interval_seconds, self.max_time_fraction = interval_seconds, max_time_fraction
        self.next_due_time = time.monotonic() + interval_seconds

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.next_due_time

    def __enter__(self) -> None:
        self.start_time = time.monotonic()

    def __exit__(self, *_: object) -> None:
        now = time.monotonic()
        self.next_due_time = now + max(self.interval_seconds, (now - self.start_time) / self.max_time_fraction)


class Recorder:
    """Records one trial on disk."""

    def __init__(self, trial: Trial, seed_directory: Path, record_frames: bool) -> None:
        """Restore `trial` from the checkpoint in `seed_directory`, if there is one, and log a start event."""
        self.trial, self.seed_directory = trial, seed_directory
        for partial_file in seed_directory.rglob(".*.safetensors"):
            partial_file.unlink()
        try:
            checkpoint = arrays.read_arrays(seed_directory / CHECKPOINT_FILENAME)
        except (FileNotFoundError, ValueError):
            pass  # training from the start reproduces the same results
        else:
            trial.restore_checkpoint(checkpoint["arrays"], checkpoint["progress"])
        self.log_writer = LogWriter(seed_directory)
        self.log_writer.log_event(
            "start", trial.epoch, device=str(trial.device), threads=trial.thread_count, sizes=trial.scorer.split_sizes
        )
        self.flush_throttle = Throttle(0.05)
        self.checkpoint_throttle = Throttle(CHECKPOINT_INTERVAL_SECONDS)
        self.memory_throttle = Throttle(1)
        self.frame_throttle = Throttle(0.08)
        self._log_memory_usage()
        self.log_writer.flush_lines()
        self.frame_store, self.observer = FrameStore(seed_directory), TrialObserver(trial) if record_frames else None
        self.max_frame_count, self.frame_epochs = MAX_FRAME_COUNT, self.frame_store.list_epochs()
        if self.observer:
            self.frame_store.write_scene(self.observer.capture_scene())
            while self.frame_epochs and self.frame_epochs[-1] >= trial.epoch:
                self.frame_store.remove_frame(self.frame_epochs.pop())
            self.capture_frame()

    def record_epoch(self, event: Epoch) -> None:
        """Log `event`, then capture a frame, measure memory, save a checkpoint or flush the log if due."""
        self.log_writer.log_epoch(event)
        if self.observer and (self.frame_throttle.is_due or self._needs_rewind_frame()):
            with self.frame_throttle:
                self.capture_frame()
        if self.memory_throttle.is_due:
            with self.memory_throttle:
                self._log_memory_usage()
        if self.checkpoint_throttle.is_due:
            with self.checkpoint_throttle:
                self.save_checkpoint()
        elif self.flush_throttle.is_due:
            with self.flush_throttle:
                self.log_writer.flush_lines()

    def _needs_rewind_frame(self) -> bool:
        """Return whether a frame is needed so that even a fast run can be rewound. Large trials capture fewer."""
        trial = self.trial
        target_frame_count = self.max_frame_count // 2 if trial.thread_count == 1 else 8
        return (
            trial.epoch**0.5 - self.frame_epochs[-1] ** 0.5
            >= min(trial.settings.epochs, 10 * trial.epoch) ** 0.5 / target_frame_count
        )

    def _log_memory_usage(self) -> None:
        self.log_writer.log_event("memory", self.trial.epoch, bytes=devices.get_used_bytes(self.trial.device))

    def capture_frame(self) -> None:
        """Store a frame of the current epoch, evicting others above `max_frame_count`."""
        if self.observer and self.trial.epoch not in self.frame_epochs[-1:]:
            self.max_frame_count = self.frame_store.write_frame(
                self.observer.capture_frame(self.trial.epoch, self.trial.metrics)
            )
            self.frame_epochs.append(self.trial.epoch)
            while len(self.frame_epochs) > self.max_frame_count:
                self.frame_epochs.remove(epoch := select_epoch_to_evict(self.frame_epochs))
                self.frame_store.remove_frame(epoch)

    def publish_current_epoch(self) -> None:
        """Capture a frame and flush the log, so that viewers see the current epoch."""
        self.capture_frame()
        self.log_writer.flush_lines()

    def save_checkpoint(self) -> None:
        """Flush the log and write a checkpoint, synced to disk."""
        self.log_writer.flush_lines()  # first, so that the log never lags behind the checkpoint
        state, progress = self.trial.create_checkpoint()
        arrays.write_arrays(
            self.seed_directory / CHECKPOINT_FILENAME, {"arrays": state, "progress": progress}, durable=True
        )

    def finish_recording(self, outcome: Outcome) -> None:
        """Write the final checkpoint, the frame of the best epoch and `outcome`."""
        trial = self.trial
        if not trial.is_between_epochs:  # interrupted mid-epoch, so the weights must not be checkpointed
            self.log_writer.flush_lines()
        else:
            self.capture_frame()
            self.save_checkpoint()
        if self.observer and trial.best_epoch not in self.frame_epochs:
            with trial.use_best_weights():
                self.frame_store.write_frame(self.observer.capture_frame(trial.best_epoch, trial.best_metrics))
        arrays.write_arrays(self.seed_directory / RESULT_FILENAME, outcomes.serialize_outcome(outcome), durable=True)
