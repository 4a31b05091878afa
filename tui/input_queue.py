"""Waits for the worker without blocking the UI, and queues the keys typed in the meantime.

Textual sends a key to the widget that has focus when it arrives, so typeahead would reach the outgoing
screen. Here each key is delivered only after the previous one is fully handled, including any worker call.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.worker import Worker

from core.custom_code import UntrustedCodeError
from core.errors import GraphlearnError, RunError
from core.worker.calls import Call
from core.worker.client import WorkerPool
from tui.widgets.chrome import BusyIndicator

ErrorCallback = Callable[[GraphlearnError], None]
BUSY_DELAY_SECONDS = 0.15  # a shorter wait shows no busy indicator
SCREEN_READY_TIMEOUT_SECONDS = 5.0  # how long keys wait for a screen that may never become ready


class InputQueue:
    """Serialises key events with the worker calls and other operations that they trigger."""

    def __init__(
        self,
        app: App,
        worker_pool: WorkerPool,
        deliver_event: Callable[[events.Event], Awaitable[None]],
        report_error: ErrorCallback,
        confirm_code: Callable[[UntrustedCodeError, Callable[[], None]], None],
    ) -> None:
        self._confirm_code = confirm_code
        self._app = app
        self._worker_pool = worker_pool
        self._deliver_event = deliver_event
        self._report_error = report_error
        self._pending_events: deque[events.Event] = deque()
        self._is_delivering = False
        self._blocking_worker: Worker | None = None
        self._unblocked, self._call_lock = asyncio.Event(), asyncio.Lock()
        self._unblocked.set()
        self._is_screen_ready: Callable[[], object] = bool
        self._ready_deadline = 0.0
        self._busy_indicator: BusyIndicator | None = None
        self._progress: tuple[str, float | None] = "", None

    @property
    def is_idle(self) -> bool:
        return self._unblocked.is_set() and not self._is_delivering

    async def send_call[ResponseT](self, call: Call[ResponseT]) -> ResponseT:
        """Send `call` to the worker and return the response. A call cancelled while queued is never sent."""
        loop = asyncio.get_running_loop()

        def on_progress(message: str, fraction: float | None) -> None:
            with suppress(RuntimeError):  # the app has exited
                loop.call_soon_threadsafe(self._update_progress, message, fraction)

        def on_done(done_future: asyncio.Future) -> None:
            self._call_lock.release()
            done_future.exception()  # mark the exception as retrieved, even if the caller was cancelled

        await self._call_lock.acquire()
        future = loop.run_in_executor(None, partial(self._worker_pool.send_call, call, on_progress))
        future.add_done_callback(on_done)
        await asyncio.wait([future])  # asyncio.shield would print a traceback if a cancelled call then fails
        return future.result()

    def run_blocking(
        self, message: str, operation: Callable[[], Awaitable[None]], on_error: ErrorCallback | None = None
    ) -> None:
        """Run `operation`, showing `message` and queueing keys until it ends. Escape cancels it.

        An error goes to `on_error`, or else to the default reporter. Does nothing if another operation is running.
        """

        async def run_operation() -> None:
            timer = self._app.set_timer(BUSY_DELAY_SECONDS, self._show_busy_indicator)
            try:
                await operation()
            except UntrustedCodeError as error:
                self.discard_keys()
                self._confirm_code(error, partial(self.run_blocking, message, operation, on_error))
            except (GraphlearnError, OSError) as error:
                self.discard_keys()
                (on_error or self._report_error)(error if isinstance(error, GraphlearnError) else RunError(str(error)))
            finally:
                timer.stop()

        if self._unblocked.is_set():
            self._unblocked.clear()
            self._progress = message, None
            self._blocking_worker = self._app.run_worker(run_operation, group="blocking")
            self._app.run_worker(self._unblock_when_done(self._blocking_worker), group="blocking")

    async def _unblock_when_done(self, blocking_worker: Worker) -> None:
        with suppress(Exception):  # cancelled; the Textual worker reports any other failure itself
            await blocking_worker.wait()
        if self._busy_indicator:
            self._busy_indicator.remove()
        self._busy_indicator = self._blocking_worker = None
        self._unblocked.set()

    def _show_busy_indicator(self) -> None:
        if self._blocking_worker and not self._busy_indicator:
            self._busy_indicator = BusyIndicator()
            self._app.screen.mount(self._busy_indicator)
            self._update_progress(*self._progress)

    def _update_progress(self, message: str, fraction: float | None) -> None:
        self._progress = message, fraction
        if self._busy_indicator:
            self._busy_indicator.show_progress(message, fraction)

    def defer_keys_until(self, is_ready: Callable[[], object]) -> None:
        """Queue keys until `is_ready` returns true. A new screen cannot tell which apply until it has read its run."""
        self._is_screen_ready, self._ready_deadline = is_ready, time.monotonic() + SCREEN_READY_TIMEOUT_SECONDS

    def discard_keys(self) -> None:
        """Discard the queued keys, which were not meant for an error message or a confirmation prompt."""
        self._pending_events.clear()

    def capture_event(self, event: events.Event) -> bool:
        """Handle, queue or drop `event`. Return False if Textual should process it instead."""
        if event.is_forwarded:
            return False
        if not isinstance(event, events.Key | events.Paste):
            return bool(self._blocking_worker) and isinstance(event, events.MouseDown | events.MouseUp)
        key = event.key if isinstance(event, events.Key) else None
        is_typing = any(getattr(pending_event, "is_printable", False) for pending_event in self._pending_events)
        if self._blocking_worker and key == "escape":
            self.discard_keys()
            self._blocking_worker.cancel()
            if self._call_lock.locked():
                self._worker_pool.interrupt_call()
        elif self._blocking_worker and (key in ("ctrl+c", "ctrl+q") or (key == "q" and not is_typing)):
            self._app.exit()
        else:
            # An Enter typed before the app puts the terminal in raw mode arrives as a line feed.
            self._pending_events.append(events.Key("enter", "\r") if key == "ctrl+j" else event)
            if not self._is_delivering:
                self._is_delivering = True
                self._app.run_worker(self._deliver_keys, group="keys")  # type: ignore[arg-type]
        return True

    @property
    def _is_screen_loading(self) -> bool:
        if self._app.screen_stack and not self._app.screen.is_mounted:
            return True
        return time.monotonic() < self._ready_deadline and not self._is_screen_ready()

    async def _deliver_keys(self) -> None:
        while self._pending_events:
            if not self._unblocked.is_set():
                await self._unblocked.wait()
            elif self._is_screen_loading:
                await asyncio.sleep(0.01)
            else:
                await self._deliver_event(self._pending_events.popleft())
            await self._flush_messages()
        self._is_delivering = False

    async def _flush_messages(self) -> None:
        """Flush three times: the key bubbles up to the app, then its action's message does, then the focus may move."""
        for _ in range(3):
            if self._app.screen_stack:
                for node in (self._app.screen.focused or self._app.screen).ancestors_with_self:
                    await _wait_for_message_queue(node)


async def _wait_for_message_queue(node: DOMNode) -> None:
    processed = asyncio.Event()
    is_posted = node.call_later(processed.set)
    while is_posted and node.is_attached and not processed.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(processed.wait(), 0.05)
