"""Progress reporting and cooperative cancellation.

Long-running loops call `report_progress` or `check_cancelled`. The caller may install a listener with
`use_listener`, and the listener may raise `Cancelled`.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str | None, float | None], None]  # takes the phase (None if unchanged) and the completed fraction

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Cancelled(BaseException):
    """Cancels the work, with a reason unless the user requested it. Not caught by `except Exception`."""


@contextmanager
def use_listener(listener: Listener | None) -> Iterator[None]:
    """Install `listener` for the duration of the block. With None, the block cannot be cancelled."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(phase: str | None, fraction: float | None = None) -> None:
    """Send `phase` (None if unchanged) and the completed `fraction` to the listener, which may raise `Cancelled`."""
    if listener := _listener.get():
        listener(phase, fraction)


def check_cancelled() -> None:
    """Let the listener raise `Cancelled`, without reporting progress."""
    report_progress(None)


def iter_with_progress[Item](items: Sequence[Item], phase: str | None = None) -> Iterator[Item]:
    """Yield `items`, reporting the completed fraction of `phase` before each one."""
    for index, item in enumerate(items):
        report_progress(phase, index / len(items))
        yield item


def make_throttled_listener(callback: Callable[[str, float | None], None], interval_seconds: float = 0.1) -> Listener:
    """Return a listener that calls `callback` on each new phase, and otherwise once per `interval_seconds`."""
    current_phase, next_update_time = "", 0.0

    def on_progress(phase: str | None, fraction: float | None) -> None:
        nonlocal current_phase, next_update_time
        if (phase or current_phase) != current_phase or (fraction is not None and time.monotonic() > next_update_time):
            current_phase, next_update_time = phase or current_phase, time.monotonic() + interval_seconds
            callback(current_phase, fraction)

    return on_progress
