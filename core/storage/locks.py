"""Worker liveness: each worker holds a file lock, which the kernel releases when the process dies."""

import fcntl
import os
import secrets
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core import files
from core.errors import InputError

LOG_RETENTION_SECONDS = 30 * 24 * 3600  # for the stderr log of a dead worker


def _get_lock_path(token: str) -> Path:
    return files.get_storage_root() / "workers" / f"{Path(token).name}.log"


def _get_pid_path(token: str) -> Path:
    return _get_lock_path(token).with_suffix(".pid")


def _remove_lock_files(token: str) -> None:
    for path in (_get_pid_path(token), _get_lock_path(token)):
        path.unlink(missing_ok=True)


class WorkerLock:
    """A locked file that is also the worker's stderr, so that it records the cause of a crash."""

    def __init__(self, token: str | None = None) -> None:
        """Acquire a new lock or, given `token`, represent the lock that this process inherited as its stderr."""
        self.token = token or secrets.token_hex(6)
        self.descriptor: int | None = None
        if token is None:
            files.create_private_directory(files.get_storage_root())
            directory = files.create_private_directory(_get_lock_path(self.token).parent)
            try:
                self.descriptor = os.open(_get_lock_path(self.token), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
            except OSError as error:
                raise files.make_write_error(directory, error, files.STORAGE_REMEDY) from error
            try:
                fcntl.flock(self.descriptor, fcntl.LOCK_EX)
            except OSError as error:
                self.release_lock()
                raise InputError(
                    f"Cannot lock a file in {directory}: {error.strerror}. Some network file systems have no locks. "
                    "Set GRAPHLEARN_HOME to a directory on a local disk."
                ) from error

    def write_pid_file(self) -> None:
        """Record the host and pid for `kill_worker`. Only for a dedicated worker that leads its process group."""
        with suppress(OSError):
            _get_pid_path(self.token).write_text(f"{socket.gethostname()} {os.getpid()}")

    def close_descriptor(self) -> None:
        """Close this process's descriptor. The lock stays held while a child that inherited it is alive."""
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def release_lock(self) -> None:
        """Delete the lock and pid files and close the descriptor."""
        _remove_lock_files(self.token)
        self.close_descriptor()


def is_held(token: str) -> bool:
    """Return whether a live process holds the worker lock `token`."""
    try:
        with _get_lock_path(token).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:  # the file is missing, or the file system has no locks and so no worker can have started
        pass
    return False


def kill_worker(token: str) -> bool:
    """Send SIGKILL to the process group of the worker that holds the lock `token`.

    Returns False if the worker has exited, is a user's script, or is on another host that shares the storage.
    """
    try:
        host, pid = _get_pid_path(token).read_text().split()
        if host != socket.gethostname() or not is_held(token):
            return False
        os.killpg(int(pid), signal.SIGKILL)
    except (OSError, ValueError):
        return False
    return True


def read_crash_reason(token: str) -> str:
    """Return the last error in the stderr log of the dead worker `token`, or a generic explanation."""
    lines = []
    with suppress(OSError):
        lines = [line for line in _get_lock_path(token).read_text(errors="replace").splitlines() if line[:1].strip()]
    causes = [line for line in lines if "Error" in line.partition(":")[0] or line.startswith("Fatal")]
    return causes[-1][:300] if causes else "it was killed, perhaps for lack of memory or by a restart"


def remove_stale_locks() -> None:
    """Delete unheld lock files: empty ones after a minute, the others after LOG_RETENTION_SECONDS."""
    for path in _get_lock_path("any").parent.glob("*.log"):
        with suppress(OSError):
            file_stat = path.stat()
            retention_seconds = LOG_RETENTION_SECONDS if file_stat.st_size else 60
            if time.time() - file_stat.st_mtime > retention_seconds and not is_held(path.stem):
                _remove_lock_files(path.stem)


@contextmanager
def lock_exclusively(path: Path) -> Iterator[None]:
    """Block until the exclusive lock on `path` is acquired, and hold it for the duration of the block."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
