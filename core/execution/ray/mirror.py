"""Synchronise a seed directory incrementally between machines that share no file system."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core import files
from core.errors import RunError
from core.storage.history import LOG_FILENAME


@dataclass
class DirectoryDelta:
    """The changes to a seed directory, with paths relative to it."""

    appended_log: bytes = b""  # complete lines only
    written_files: dict[str, bytes] = field(default_factory=dict)
    removed_files: list[str] = field(default_factory=list)

    def apply_to(self, directory: Path) -> None:
        """Apply the changes to `directory`. The log is written first, so that it never lags behind the checkpoint."""
        if any(
            not (directory / name).resolve().is_relative_to(directory.resolve())
            for name in [*self.written_files, *self.removed_files]
        ):
            raise RunError("A node of the cluster sent a file that does not belong in a run.")
        if self.appended_log:
            directory.mkdir(exist_ok=True)
            with (directory / LOG_FILENAME).open("ab") as log_file:
                log_file.write(self.appended_log)
        for name, content in self.written_files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            with files.replace_atomically(
                directory / name, durable="/" not in name
            ) as temporary_path:  # frames can be regenerated, so they are not synced to disk
                temporary_path.write_bytes(content)
        for name in self.removed_files:
            (directory / name).unlink(missing_ok=True)


class DirectoryMirror:
    """Tracks a seed directory and reports what changed between calls."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.log_offset = directory, 0
        self.file_signatures: dict[str, tuple[int, int]] = {}

    def collect_changes(self, include_log: bool = True) -> DirectoryDelta:
        """Return the changes since the last call, with new log lines if `include_log`.

        Safe while a Recorder is writing: it replaces files atomically and flushes the log first.
        """
        delta, current_signatures = DirectoryDelta(), {}
        for path in self.directory.rglob("[!.]*.safetensors"):
            with suppress(FileNotFoundError):
                name, file_stat = path.relative_to(self.directory).as_posix(), path.stat()
                if self.file_signatures.get(name) != (signature := (file_stat.st_ino, file_stat.st_mtime_ns)):
                    delta.written_files[name] = path.read_bytes()
                current_signatures[name] = signature
        delta.removed_files = [name for name in self.file_signatures if name not in current_signatures]
        self.file_signatures = current_signatures
        if include_log:
            with suppress(FileNotFoundError), (self.directory / LOG_FILENAME).open("rb") as log_file:
                log_file.seek(self.log_offset)
                appended_bytes = log_file.read()
                delta.appended_log = appended_bytes[: appended_bytes.rfind(b"\n") + 1]
                self.log_offset += len(delta.appended_log)
        return delta
