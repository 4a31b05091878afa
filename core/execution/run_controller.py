"""Apply a run's commands between epochs: pause, step, stop, pacing and learning rate changes."""

import math
import os
import time

from core.execution.recorder import Recorder
from core.progress import Cancelled
from core.settings.declarations import format_value
from core.storage.run import RunDirectory

POLL_INTERVAL_SECONDS = 0.01
MIN_PACED_SECONDS = 5.0  # minimum duration of a paced run
IDLE_TIMEOUT_SECONDS = 600.0  # a paused run with no viewer releases its device after this
IDLE_TIMEOUT_MESSAGE = "Paused with nobody watching, so it saved itself and freed the device. Resume to go on."


class RunController:
    """Polls the control file of a run and delays or stops one of its trials accordingly."""

    def __init__(self, run: RunDirectory, recorder: Recorder) -> None:
        self.run, self.recorder, self.trial = run, recorder, recorder.trial
        self.control = run.read_control()
        self.consumed_step_count = self.control.steps
        self.lr: float | None = None
        self.last_poll_time, self.last_release_time = -math.inf, time.monotonic()
        settings = self.trial.settings
        # Pacing is based on the minimum number of epochs the run can last. Only the seed that records frames is paced.
        min_epoch_count = min(settings.epochs, settings.patience or settings.epochs)
        self.paced_epoch_count = min(min_epoch_count, 10) if self.trial.estimator.uses_last_epoch else min_epoch_count
        self.last_paced_epoch = (
            self.trial.epoch + self.paced_epoch_count if recorder.observer and min_epoch_count > 1 else 0
        )

    def wait_for_next_epoch(self) -> None:
        """Block until the next epoch may start. Raises `Cancelled` on a stop request or an idle timeout."""
        pause_time = None
        while True:
            now = time.monotonic()
            if now - self.last_poll_time >= POLL_INTERVAL_SECONDS:
                self.control, self.last_poll_time = self.run.read_control(), now
                self._apply_lr_change()
            control = self.control
            if control.stop:
                raise Cancelled
            if control.paused:
                if control.steps > self.consumed_step_count:
                    self.consumed_step_count += 1
                    return
                if pause_time is None:
                    pause_time = time.time()
                    self.recorder.publish_current_epoch()
                    self.recorder.save_checkpoint()
                self._check_idle_timeout(pause_time)
                time.sleep(2 * POLL_INTERVAL_SECONDS)
                continue
            self.consumed_step_count, release_time = control.steps, now
            if control.paced and self.trial.epoch < self.last_paced_epoch:
                # Compensates for oversleeping by up to one poll interval.
                release_time = max(
                    self.last_release_time + MIN_PACED_SECONDS / self.paced_epoch_count, now - POLL_INTERVAL_SECONDS
                )
            if release_time <= now:
                self.last_release_time = release_time
                return
            if release_time - now > 0.05:
                self.recorder.publish_current_epoch()
            time.sleep(min(release_time - now, POLL_INTERVAL_SECONDS))

    def _check_idle_timeout(self, pause_time: float) -> None:
        timeout_seconds = float(os.environ.get("GRAPHLEARN_UNWATCHED_SECONDS", IDLE_TIMEOUT_SECONDS))
        if time.time() - max(pause_time, self.run.read_last_watched_time()) > timeout_seconds:
            raise Cancelled(IDLE_TIMEOUT_MESSAGE)

    def _apply_lr_change(self) -> None:
        if (lr := self.control.lr) in (None, self.lr):
            return
        self.lr, settings, epoch = lr, self.trial.settings, self.trial.epoch + 1
        lr_changes = [
            f"{start_epoch}:{format_value(rate)}"
            for start_epoch, rate in sorted((settings.lr_schedule | {epoch: lr}).items())
        ]
        # Record the change before applying it, so that resuming from any checkpoint reproduces it.
        self.run.update_record(settings={"lr_changes": lr_changes})
        self.trial.update_settings(settings.model_copy(update={"lr_changes": tuple(lr_changes)}))
        self.recorder.log_writer.log_event("lr", self.trial.epoch, lr=lr)
