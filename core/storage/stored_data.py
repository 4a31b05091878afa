"""A run's copy of its data: the full dataset, or for a built-in dataset only the ids and labels."""

import filecmp
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any

from core import files
from core.data.dataset import Dataset
from core.data.metadata import DatasetSummary, ProgressCallback
from core.datasets.catalog import BUILT_IN_DATASETS
from core.datasets.loader import load_source
from core.errors import InputError
from core.inspection.dataset_report import format_summary_line
from core.settings.source import Source
from core.storage import dataset_codec
from core.storage.record import DataRecord
from core.storage.run import RunDirectory
from core.storage.stored_directory import StoredDirectory
from core.tasks.registry import get_task

DATA_FILENAME = "data.safetensors"
MAX_DEDUPLICATION_RUN_COUNT = 200  # how many of the newest runs are searched for an identical copy
RECORDED_LIBRARIES = ("graphlearn-tui", "torch", "numpy", "scipy", "pandas")


def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed RECORDED_LIBRARIES."""
    versions = {"python": python_version()}
    for library in RECORDED_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def get_source_settings(data: Dataset) -> dict[str, Any] | None:
    """Return the settings that reload `data`, or None for in-memory data."""
    source = data.provenance.source
    return {"dataset": source.dataset, **source.get_non_default_values()} if source else None


def build_data_record(data: Dataset, data_summary: DatasetSummary) -> DataRecord:
    """Describe `data` for the record of a run or study."""
    return DataRecord(
        name=data.name,
        fingerprint=data.fingerprint,
        outline=data_summary,
        label=data.target.name,
        files=list(data.provenance.files),
        summary=format_summary_line(data, data_summary),
        notes=list(data.notes),
    )


def _link_to_identical_copy(path: Path) -> None:
    """Replace `path` with a hard link to a recent run's identical copy, so that reruns take no more disk space."""
    for run in RunDirectory.list_all()[:MAX_DEDUPLICATION_RUN_COUNT]:
        with suppress(OSError):
            other_path = run.path / DATA_FILENAME
            if not other_path.samefile(path) and filecmp.cmp(other_path, path, shallow=False):
                with files.replace_atomically(path) as temporary_path:
                    os.link(other_path, temporary_path)
                return


def store_dataset(data: Dataset, directories: Sequence[StoredDirectory]) -> None:
    """Write `data` to each of `directories`, as hard links to one copy where the file system supports them."""
    if (source := data.provenance.source) and source.dataset in BUILT_IN_DATASETS:
        data = replace(data, adjacency=None, features=None, table=None, splits=None, names=None, positions=None)
    for directory in directories:
        if (path := directory.path / DATA_FILENAME).exists():
            continue
        try:
            os.link(directories[0].path / DATA_FILENAME, path)
        except OSError:
            with files.replace_atomically(path) as temporary_path:
                temporary_path.write_bytes(dataset_codec.serialize_dataset(data))
            _link_to_identical_copy(path)


def read_stored_dataset(directory: StoredDirectory) -> Dataset:
    """Read the copy in `directory`. It has at least the ids, labels and classes, even if the source files moved."""
    with directory.wrap_read_errors():
        return dataset_codec.deserialize_dataset((directory.path / DATA_FILENAME).read_bytes())


def _convert_target(run: RunDirectory, data: Dataset) -> Dataset:
    return data.replace_target(get_task(run.settings).load_objective_class().convert_target(data.target))


def _reload_dataset(run: RunDirectory, stored_dataset: Dataset, progress: ProgressCallback | None) -> Dataset:
    """Load the source of `run` again. Raises InputError if its fingerprint has changed."""
    source, data = run.record.source, stored_dataset
    if source:
        data = load_source(Source.from_values(source | {"answers": None}), progress, stored_dataset.reading)
    if source and source.get("answers") and len(stored_dataset) == len(data):  # the answers file may have grown
        data = replace(data, target=stored_dataset.target, provenance=stored_dataset.provenance)
    data = _convert_target(run, data)
    if data.fingerprint != run.record.data.fingerprint:
        raise InputError(
            f"{data.name} has changed since run {run.id} began, or an older release misread it. "
            "Restore it, or start a new run."
        )
    return data


def complete_dataset(run: RunDirectory, stored_dataset: Dataset, progress: ProgressCallback | None = None) -> Dataset:
    """Return the dataset that `run` trained on: its `stored_dataset` if that is complete, or else its source."""
    data = _convert_target(run, stored_dataset)
    return data if data.fingerprint == run.record.data.fingerprint else _reload_dataset(run, stored_dataset, progress)


def load_training_dataset(run: RunDirectory, progress: ProgressCallback | None = None) -> Dataset:
    """Return the dataset on which to continue training `run`.

    If its source files still exist and have changed, raise InputError: the user may expect their new content.
    """
    source_files, stored_dataset = run.record.data.files, read_stored_dataset(run)
    if source_files and all(Path(file).exists() for file in source_files):
        return _reload_dataset(run, stored_dataset, progress)
    return complete_dataset(run, stored_dataset, progress)
