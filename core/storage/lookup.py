"""Look up runs and studies under the storage root."""

import os
from contextlib import suppress
from pathlib import Path

from core.errors import InputError, make_unknown_name_error
from core.overwrite import has_model_signature
from core.storage.run import RunDirectory, RunListEntry
from core.storage.stored_directory import CorruptDirectoryError, DirectoryInUseError
from core.storage.study import StudyDirectory


def find_run_or_study(key: str) -> RunDirectory | StudyDirectory:
    """Return the one run or study whose id, run name, id prefix or id suffix is `key`, tried in that order."""
    directories: list[RunDirectory | StudyDirectory] = [*RunDirectory.list_all(), *StudyDirectory.list_all()]
    matches = [directory for directory in directories if directory.id == key]
    names = []
    if not matches:
        for run in RunDirectory.list_all():
            with suppress(CorruptDirectoryError):
                names.append(run.record.name)
                matches += [run] if key and key == names[-1] else []
    if key and not matches:
        matches = [directory for directory in directories if directory.id.startswith(key) or directory.id.endswith(key)]
    if len(matches) > 1:
        raise InputError(
            f"{key!r} matches {len(matches)} runs, such as {matches[0].id} and {matches[1].id}. Give the full id."
        )
    if not matches:
        valid_keys = [*filter(None, names), *(directory.id for directory in directories[:200])]
        error = make_unknown_name_error("run", key, valid_keys)
        raise InputError(f"{error} See them all with: graphlearn-tui runs")
    return matches[0]


def find_model_source(key: str) -> RunDirectory | StudyDirectory | Path:
    """Return the model file at the path `key`, or else the run or study that `key` identifies.

    If there is neither and `key` looks like a path, return it, so that reading it reports what is wrong.
    """
    path = Path(os.path.expanduser(key)).absolute()  # noqa: PTH111
    with suppress(OSError):
        if has_model_signature(path):
            return path
    try:
        return find_run_or_study(key)
    except InputError:
        if os.path.isfile(path) or os.sep in key or Path(key).suffix[1:].isalpha():  # noqa: PTH113
            return path
        raise


def find_run(key: str) -> RunDirectory:
    """Return the run that `key` identifies. Raises InputError if `key` identifies a study."""
    directory = find_run_or_study(key)
    if isinstance(directory, StudyDirectory):
        raise InputError(f"{directory.id} is a {directory.record.kind} of several runs. Name one of them.")
    return directory


def find_parent_study(run: RunDirectory) -> StudyDirectory | None:
    """Return the study that contains `run`, or None."""
    return next((study for study in StudyDirectory.list_all() if study.id == run.record.batch), None)


def delete_run(run: RunDirectory) -> None:
    """Delete `run`, and its study too if no other run remains in it."""
    study = None
    with suppress(CorruptDirectoryError):
        study = find_parent_study(run)
    run.delete_directory()
    with suppress(CorruptDirectoryError, DirectoryInUseError):
        if study and not study.runs:
            study.delete_directory()


def _list_newest_first() -> list[RunDirectory | StudyDirectory]:
    directories: list[RunDirectory | StudyDirectory] = [*RunDirectory.list_all(), *StudyDirectory.list_all()]
    return sorted(directories, key=lambda directory: directory.id, reverse=True)


def find_newest_active() -> RunDirectory | StudyDirectory | None:
    """Return the newest active run or study. For a run of an active study, return the study."""
    for directory in _list_newest_first():
        with suppress(CorruptDirectoryError):
            if directory.read_state().is_active:
                study = find_parent_study(directory) if isinstance(directory, RunDirectory) else None
                return study if study and study.read_state().is_active else directory
    return None


def _is_readable_standalone_run(run: RunDirectory) -> bool:
    return not run.record.batch and not RunListEntry.from_run(run).is_corrupt


def find_newest_readable() -> RunDirectory | StudyDirectory | None:
    """Return the newest readable study or standalone run, or None."""
    for directory in _list_newest_first():
        with suppress(CorruptDirectoryError):
            if isinstance(directory, RunDirectory) and not _is_readable_standalone_run(directory):
                continue
            directory.read_state()  # raises if it is corrupt
            return directory
    return None
