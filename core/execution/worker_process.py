"""A child process that holds the dataset and executes one job at a time. It can be killed and restarted."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from joblib.externals.loky.backend import get_context

from core.data.dataset import Dataset
from core.execution.job import Job, execute_job
from core.training.events import Status
from core.training.outcome import Outcome

PROCESS_KILLED_MESSAGE = "Its process was killed, probably for lack of memory. Try a smaller model, or fewer --workers."


class WorkerProcess:
    """The parent's handle on one child process, bound to one device."""

    def __init__(self, data: Dataset, device: str) -> None:
        self.data, self.device = data, device
        self.process: Any = None

    def start_process(self) -> None:
        """Start the process unless it is running. Unlike multiprocessing, loky does not reimport the user's script."""
        if self.process is None or not self.process.is_alive():
            context = get_context("loky")
            self.connection, child_connection = context.Pipe()
            self.process = context.Process(target=_serve_jobs, args=(child_connection, os.getpid()), daemon=True)
            self.process.start()
            child_connection.close()
            self.has_data = False

    def execute_job(self, job: Job) -> Outcome:
        """Send `job` to the process and block until its outcome. Another thread may call `kill_process` meanwhile."""
        try:
            if not self.has_data:
                self.connection.send(self.data)
                self.has_data = True
            self.connection.send((job, self.device))
            return self.connection.recv()
        except (EOFError, OSError):
            return job.make_empty_outcome(Status.FAILED, PROCESS_KILLED_MESSAGE)

    def kill_process(self) -> None:
        """Send SIGKILL to the process, if it is running, and wait for it to exit."""
        if self.process is not None and self.process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, signal.SIGKILL)
            self.process.join()


def _serve_jobs(connection: Connection, parent_pid: int) -> None:
    def watch_parent() -> None:  # exit with the parent, so that nothing writes to a run reported as interrupted
        while os.getppid() == parent_pid:
            time.sleep(0.05)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl+C
    threading.Thread(target=watch_parent, daemon=True).start()
    with suppress(EOFError):
        data = connection.recv()
        while True:
            job, device = connection.recv()
            connection.send(execute_job(job, data, device))
