"""Starts and calls worker processes. Imports stay lightweight, so the UI can draw while a worker starts."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from core import custom_code
from core.errors import RunError
from core.storage import locks
from core.worker.calls import Call, ProgressUpdate, Reply

ProgressCallback = Callable[[str, float | None], None]


class _WorkerConnection:
    def __init__(self) -> None:
        self.lock = locks.WorkerLock()
        self.is_training = False
        # -P stops a `core` directory in the working directory from shadowing this package. With its own session and
        # none of the terminal's streams, the worker survives a dropped connection.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "core.worker.main", self.lock.token],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.lock.descriptor,
            bufsize=0,
            start_new_session=True,
            env={"THP_MEM_ALLOC_ENABLE": "1", **os.environ},  # huge pages avoid most page faults on large tensors
        )
        self.lock.close_descriptor()
        assert self.process.stdin and self.process.stdout
        with self.process.stdin as stdin, self.process.stdout as stdout:
            self.call_pipe = Connection(os.dup(stdin.fileno()), readable=False)
            self.reply_pipe = Connection(os.dup(stdout.fileno()), writable=False)

    def _receive_message(self) -> Reply | ProgressUpdate:
        try:
            return self.reply_pipe.recv()
        except (EOFError, OSError):
            raise RunError(f"The worker died: {locks.read_crash_reason(self.lock.token)}.") from None

    def is_idle(self, timeout_seconds: float = 0) -> bool:
        if self.is_training and self.reply_pipe.poll(timeout_seconds):
            with suppress(RunError):
                self._receive_message()
                self.is_training = False
        return not self.is_training and self.process.poll() is None

    def send_call[ResponseT](self, call: Call[ResponseT], on_progress: ProgressCallback | None) -> ResponseT:
        with suppress(BrokenPipeError):
            self.call_pipe.send((call, custom_code.get_allowed_references()))
        while isinstance(reply := self._receive_message(), ProgressUpdate):
            if on_progress:
                on_progress(reply.message, reply.fraction)
        if reply.error:
            raise reply.error
        self.is_training = reply.is_training
        return reply.response

    def close(self) -> None:
        """Disconnect. A worker that is training exits when it finishes; any other is killed now."""
        if not self.is_training:
            self.process.kill()
            self.process.wait()
            self.lock.release_lock()
        self.call_pipe.close()


class WorkerPool:
    """Starts workers on demand and reuses idle ones."""

    def __init__(self) -> None:
        self._workers: list[_WorkerConnection] = []
        self._call_lock = threading.Lock()
        self._is_closed = False

    def _get_idle_worker(self, timeout_seconds: float = 0) -> _WorkerConnection:
        if self._is_closed:
            raise RunError("The worker pool is closed.")
        self._workers = [worker for worker in self._workers if worker.process.poll() is None]
        for wait_seconds in (0, timeout_seconds):
            for worker in reversed(self._workers):
                if worker.is_idle(wait_seconds / len(self._workers)):
                    return worker
        self._workers.append(_WorkerConnection())
        return self._workers[-1]

    def warm_up(self) -> None:
        """Start a worker if none is idle, so that it imports torch in the background. Never blocks."""
        if self._call_lock.acquire(blocking=False):
            try:
                self._get_idle_worker()
            finally:
                self._call_lock.release()

    def send_call[ResponseT](self, call: Call[ResponseT], on_progress: ProgressCallback | None = None) -> ResponseT:
        """Send `call` to an idle worker and wait for the response, passing progress to `on_progress`.

        Calls from several threads are serialised. Training calls return an id immediately.
        """
        with self._call_lock:
            # A run that was just stopped frees its worker much sooner than a new worker could start.
            return self._get_idle_worker(timeout_seconds=0.3).send_call(call, on_progress)

    def interrupt_call(self) -> None:
        """Abort the call in progress, such as a long download. Workers that are training continue."""
        for worker in self._workers:
            if not worker.is_training:
                worker.process.kill()

    def close(self) -> None:
        """Disconnect from all workers. Those that are training continue until they finish."""
        self._is_closed = True
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
