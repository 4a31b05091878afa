"""Storage locations, and atomic writes that never expose a partial file to a reader."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from core.errors import InputError
from core.overwrite import check_overwrite

APP_NAME = "graphlearn-tui"
STORAGE_REMEDY = "Free disk space there, or set GRAPHLEARN_HOME to a writable directory."


def get_storage_root() -> Path:
    """Return the directory that holds the runs and the user's presets."""
    return Path(os.environ.get("GRAPHLEARN_HOME") or platformdirs.user_data_path(APP_NAME)).expanduser().absolute()


def get_cache_directory() -> Path:
    """Return the directory for downloads."""
    if os.environ.get("GRAPHLEARN_HOME"):
        return get_storage_root() / "downloads"
    return platformdirs.user_cache_path(APP_NAME)


def create_private_directory(directory: Path) -> Path:
    """Create `directory` with mode 0700 and return it."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise make_write_error(directory, error, STORAGE_REMEDY) from error
    return directory


def make_write_error(path: Path, error: OSError, remedy: str) -> InputError:
    """Build the error for a failed write to `path`, ending with `remedy`."""
    return InputError(f"Cannot write {path}: {error.strerror or error}. {remedy}")


@contextmanager
def replace_atomically(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds.

    With `durable`, fsync first, so that a power failure leaves either the old or the new file.
    """
    temporary_path = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary_path
        if durable:
            with temporary_path.open("rb") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def check_output_path(
    path: str | Path, input_paths: Iterable[str | Path] = (), *, updates_answers: bool = False
) -> Path:
    """Return `path` as an absolute path; raise InputError if it is not writable or is one of `input_paths`.

    An existing file that could hold a user's labels is rejected too, unless `updates_answers`.
    """
    output_path = Path(path).expanduser().absolute()
    if output_path.is_dir():
        raise InputError(f"{output_path} is a directory. Name a file to write.")
    if not output_path.parent.is_dir():
        raise InputError(f"Cannot write {output_path}: the directory {output_path.parent} does not exist.")
    if output_path.exists() and any(Path(file).exists() and output_path.samefile(file) for file in input_paths):
        raise InputError(
            f"{output_path} is one of the input files, and those are never overwritten. Choose another name."
        )
    if not updates_answers:
        check_overwrite(output_path)
    try:
        tempfile.TemporaryFile(dir=output_path.parent).close()
    except OSError as error:
        raise make_write_error(output_path, error, "Choose another path.") from error
    return output_path


@contextmanager
def write_user_file(path: str | Path, *, updates_answers: bool = False) -> Iterator[Path]:
    """Like `replace_atomically`, for a `path` given by the user: validate it and report OSError as InputError."""
    output_path = check_output_path(path, updates_answers=updates_answers)
    try:
        with replace_atomically(output_path) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise make_write_error(output_path, error, "Choose another path.") from error
