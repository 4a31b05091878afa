"""The base class of run and study directories: a record, a state, and at most one owning worker."""

import json
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import TypeAdapter

from core import files
from core.errors import InputError
from core.storage import locks, migration
from core.storage.record import FORMAT_VERSION, Control, Phase, Record, State
from core.training.events import Status

RESERVED_BYTES = 2**16  # preallocated while a directory is active, so that a disk-full error can still be written
_STATE_ADAPTER = TypeAdapter(State)


class CorruptDirectoryError(InputError):
    """A run or study directory cannot be read."""


class DirectoryInUseError(InputError):
    """A worker owns the run or study directory."""


def write_json(path: Path, value: Any, durable: bool = False) -> None:
    """Atomically write `value` to `path` as JSON. If `durable`, sync it to disk."""
    with files.replace_atomically(path, durable) as temporary_path:
        temporary_path.write_text(json.dumps(value, indent=1))


def generate_id(timestamp: float) -> str:
    """Return an id that sorts by the Unix time `timestamp`. A random suffix separates ids of one millisecond."""
    seconds = time.strftime("%Y%m%d-%H%M%S", time.gmtime(timestamp))
    return f"{seconds}-{int(timestamp % 1 * 1000):03}{secrets.token_hex(2)}"


class StoredDirectory[RecordT: Record]:
    """The directory of a run or a study, shared between its worker and any number of viewers."""

    KIND: ClassVar[str]  # stem of the record file, and the noun used in messages
    PARENT_NAME: ClassVar[str]
    RECORD_TYPE: type[RecordT]

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name
        self._record: RecordT | None = None

    @classmethod
    def list_all(cls) -> list[Self]:
        """List the directories of this kind, newest first. No file is read, so corrupt ones are included."""
        parent = files.get_storage_root() / cls.PARENT_NAME
        names = [path.name for path in parent.iterdir() if path.name[0] != "."] if parent.is_dir() else []
        return [cls(parent / name) for name in sorted(names, reverse=True)]

    @classmethod
    def create_queued(
        cls, record: RecordT, owner_token: str, name: str | None = None, populate: Callable[[Self], None] | None = None
    ) -> Self:
        """Atomically create a queued directory for `record`, owned by the worker lock `owner_token`."""
        parent = files.create_private_directory(files.get_storage_root() / cls.PARENT_NAME)
        now = time.time()
        name = name or generate_id(now)
        staging_directory = cls(parent / f".{name}")
        try:
            shutil.rmtree(staging_directory.path, ignore_errors=True)  # left by a process that was killed here
            staging_directory.path.mkdir()
            staging_directory.write_record(record.model_copy(update={"created": now}))
            staging_directory._mark_queued(State(Status.QUEUED), owner_token)
            if populate:
                populate(staging_directory)
            return cls(staging_directory.path.rename(parent / name))
        except OSError as error:
            shutil.rmtree(staging_directory.path, ignore_errors=True)
            raise files.make_write_error(parent, error, files.STORAGE_REMEDY) from error

    @contextmanager
    def wrap_read_errors(self) -> Iterator[None]:
        """Convert I/O and parsing errors raised in the block into CorruptDirectoryError."""
        try:
            yield
        except CorruptDirectoryError:
            raise
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            reason = " ".join(str(error).split("\n")[:2])
            raise CorruptDirectoryError(
                f"The {self.KIND} {self.id} is damaged or missing ({reason}). Delete it, or restore it."
            ) from error

    @contextmanager
    def lock_for_update(self) -> Iterator[None]:
        """Hold the exclusive lock that guards changes to the record, the state and the control file."""
        try:
            with locks.lock_exclusively(self.path / ".lock"):
                yield
        except OSError as error:
            raise files.make_write_error(self.path, error, files.STORAGE_REMEDY) from error

    @property
    def record(self) -> RecordT:
        """The requested configuration, cached until `reload_record` is called."""
        if self._record is None:
            with self.wrap_read_errors():
                record = json.loads((self.path / f"{self.KIND}.json").read_bytes())
                if record["format"] > FORMAT_VERSION:
                    raise CorruptDirectoryError(
                        f"The {self.KIND} {self.id} is from a newer graphlearn-tui. Upgrade to open it."
                    )
                self._record = self.RECORD_TYPE.model_validate(migration.migrate_record(record))
        return self._record

    def reload_record(self) -> Self:
        """Invalidate the cached record and return self."""
        self._record = None
        return self

    @property
    def input_files(self) -> list[str]:
        """Paths of the user's data files and config file."""
        return [*self.record.data.files, *filter(None, [self.record.config])]

    def check_outside_storage(self, path: Path) -> None:
        """Raise InputError if `path` is inside this directory or any run or study directory."""
        protected_directories = self.path, files.get_storage_root() / "runs", files.get_storage_root() / "batches"
        if any(path.resolve().is_relative_to(directory.resolve()) for directory in protected_directories):
            raise InputError(f"{path} is among the runs' own files, which are never overwritten. Choose another path.")

    def check_output_path(self, path: str | Path) -> Path:
        """Return `path` as an absolute path. Reject input files, run storage and non-regular files."""
        output_path = files.check_output_path(path, self.input_files)
        self.check_outside_storage(output_path)
        if output_path.exists() and not output_path.is_file():
            raise InputError(f"{output_path} is not a regular file. Choose another path.")
        return output_path

    def write_record(self, record: RecordT) -> None:
        """Replace the stored record with `record` and sync it to disk."""
        write_json(self.path / f"{self.KIND}.json", record.model_dump(mode="json"), durable=True)
        self._record = record

    def update_record(self, **changes: Any) -> None:
        """Apply `changes` to the record's fields. A dict value is merged into the existing dict."""
        with self.lock_for_update():
            record = self.reload_record().record
            for name, value in changes.items():
                changes[name] = getattr(record, name) | value if isinstance(value, dict) else value
            self.write_record(record.model_copy(update=changes))

    def _read_state_file(self) -> State:
        with self.wrap_read_errors():
            state = _STATE_ADAPTER.validate_python(json.loads((self.path / "state.json").read_bytes()))
            if not all("loss" in scores for seed_result in state.seeds for scores in seed_result.metrics.values()):
                raise KeyError("loss")
            return state

    def read_state(self) -> State:
        """Read the state. An active state whose worker lock is no longer held is reported as interrupted."""
        state = self._read_state_file()
        # A worker may write its final state and exit between the read and the lock check, so read the state again.
        while state.is_active and not locks.is_held(state.worker):
            previous_state, state = state, self._read_state_file()
            if state == previous_state:
                error = f"The worker died: {locks.read_crash_reason(state.worker)}. Resume from the last checkpoint."
                return replace(state, status=Status.INTERRUPTED, error=error)
        return state

    def set_state(self, **changes: Any) -> None:
        """Apply `changes` to the state's fields. Only the owning worker may call this."""
        state = replace(self._read_state_file(), **changes)
        if not state.is_active:
            (self.path / ".reserve").unlink(missing_ok=True)
            self.set_phase(None)
        write_json(self.path / "state.json", asdict(state), durable=not state.is_active)

    def _mark_queued(self, state: State, owner_token: str) -> None:
        (self.path / ".reserve").write_bytes(bytes(RESERVED_BYTES))
        queued_state = replace(state, status=Status.QUEUED, worker=owner_token, error=None, notes=[])
        write_json(self.path / "state.json", asdict(queued_state))

    def read_phase(self) -> Phase | None:
        """Return the worker's current phase, or None if there is none or it is unreadable."""
        try:
            return Phase(**json.loads((self.path / ".phase").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def set_phase(self, phase: Phase | None) -> None:
        """Publish `phase` to viewers, or clear it if None."""
        with suppress(OSError):  # a more important write will report a full disk
            if phase:
                write_json(self.path / ".phase", asdict(phase))
            else:
                (self.path / ".phase").unlink()

    def read_control(self) -> Control:
        """Return the viewers' commands, or the defaults if the control file is missing or unreadable."""
        try:
            return Control(**json.loads((self.path / "control.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Control()

    def update_control(self, **changes: Any) -> None:
        """Apply `changes` to the `Control` fields. `steps` is added to the stored count."""
        with self.lock_for_update():
            control = self.read_control()
            changes["steps"] = control.steps + changes.get("steps", 0)
            write_json(self.path / "control.json", asdict(replace(control, **changes)))

    def request_stop(self) -> None:
        """Ask the worker to stop and return at once. `termination.stop_and_wait` also enforces the request."""
        self.update_control(stop=True, paused=False)

    def check_idle(self) -> State:
        """Return the state. Raises DirectoryInUseError if it is active."""
        if (state := self.read_state()).is_active:
            raise DirectoryInUseError(
                f"The {self.KIND} {self.id} is already {state.status}. Attach to watch it, or stop it first."
            )
        return state

    def claim_ownership(self, owner_token: str) -> None:
        """Queue this idle directory under `owner_token`. Of two concurrent claims, one fails."""
        with self.lock_for_update():
            state = self.check_idle()
            (self.path / "control.json").unlink(missing_ok=True)
            self.set_phase(None)
            self._mark_queued(state, owner_token)

    def delete_directory(self) -> None:
        """Delete the directory, even if corrupt. Raises DirectoryInUseError if it is active."""
        with suppress(CorruptDirectoryError):
            self.check_idle()
        try:
            hidden_path = self.path.rename(self.path.with_name(f".deleted-{self.id}"))
            if hidden_path.is_dir():
                shutil.rmtree(hidden_path)
            else:
                hidden_path.unlink()
        except OSError as error:
            raise InputError(f"Cannot delete {self.path}: {error.strerror}.") from error
