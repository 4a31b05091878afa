"""Exits the app on a signal or a terminal hangup. Textual alone would busy-loop or leave the terminal raw."""

import os
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from textual.app import App

POLL_INTERVAL_SECONDS = 0.2
SHUTDOWN_TIMEOUT_SECONDS = 3.0  # a terminal that has stopped reading would block a clean shutdown indefinitely


@contextmanager
def guard_terminal(app: App, clean_up: Callable[[], None]) -> Iterator[None]:
    """Exit `app` on a signal. On a hangup or a shutdown timeout, call `clean_up` and terminate the process.

    A thread does the monitoring, because the app's event loop may be blocked writing to the terminal.
    """
    terminal_attributes, exit_event = termios.tcgetattr(0), threading.Event()
    signal_times: list[float] = []

    def watch_terminal() -> None:
        while not exit_event.wait(POLL_INTERVAL_SECONDS):
            if not os.isatty(0) or (signal_times and time.monotonic() > signal_times[0] + SHUTDOWN_TIMEOUT_SECONDS):
                try:
                    with suppress(termios.error):
                        termios.tcsetattr(0, termios.TCSANOW, terminal_attributes)
                    clean_up()
                finally:
                    os._exit(0)

    def handle_signal(*_: object) -> None:
        signal_times.append(time.monotonic())
        threading.Thread(target=request_exit, daemon=True).start()

    def request_exit() -> None:
        with suppress(RuntimeError):  # the app has not started, or has already exited
            app.call_from_thread(app.exit)

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
    }
    threading.Thread(target=watch_terminal, daemon=True).start()
    try:
        yield
    finally:
        exit_event.set()
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
