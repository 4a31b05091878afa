"""Publish the phase of work in progress to viewers, and cancel the work on request or at its deadline."""

import math
import time

from core.progress import Cancelled
from core.storage.record import Phase
from core.storage.stored_directory import StoredDirectory

TIMEOUT_MESSAGE = "The time budget ran out. Resume to finish it."
POLL_INTERVAL_SECONDS = 0.1


class Supervisor:
    """A `progress.Listener` that raises `Cancelled` `grace_seconds` after a stop request or `deadline`."""

    def __init__(self, directory: StoredDirectory | None, deadline: float = math.inf, grace_seconds: float = 0) -> None:
        self.directory, self.deadline = directory, deadline  # Unix time
        self.phase: Phase | None = None
        self.grace_seconds = grace_seconds  # lets cancelled work continue to a consistent stopping point
        self._last_poll_time = -math.inf
        self._cancel_time = math.inf

    def publish_phase(self, phase: Phase | None) -> None:
        """Write `phase` to the directory if it has changed. None clears it."""
        if self.directory and phase != self.phase:
            self.directory.set_phase(phase)
        self.phase = phase

    def __call__(self, name: str | None, fraction: float | None) -> None:
        now, is_new_phase = time.time(), name is not None and not (self.phase and self.phase.name == name)
        if not is_new_phase and now - self._last_poll_time < POLL_INTERVAL_SECONDS:
            return
        self._last_poll_time = now
        if name:
            self.publish_phase(Phase(name, fraction))
        elif self.phase and fraction is not None:
            self.publish_phase(Phase(self.phase.name, fraction))
        is_past_deadline = now > self.deadline
        if is_past_deadline or (self.directory and self.directory.read_control().stop):
            self._cancel_time = min(self._cancel_time, now + self.grace_seconds)
            if now >= self._cancel_time:
                raise Cancelled(TIMEOUT_MESSAGE if is_past_deadline else "")
