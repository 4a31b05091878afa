"""Facts about a dataset's source that the app can determine without loading it."""

import os
import re
from pathlib import Path
from typing import Any

from core import files
from core.datasets.catalog import BUILT_IN_DATASETS, NETZSCHLEUDER_PREFIX
from core.datasets.planetoid_files import PLANETOID_SUFFIXES
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory

MAX_AUTOLOAD_BYTES = 5_000_000


def get_short_name(dataset: str) -> str:
    """Return `dataset` without its directory or its Netzschleuder prefix."""
    if dataset.startswith(NETZSCHLEUDER_PREFIX):
        return dataset.removeprefix(NETZSCHLEUDER_PREFIX)
    return Path(dataset).name or dataset


def make_file_stem(dataset: str) -> str:
    """Return a safe stem for the names of files derived from `dataset`."""
    return re.sub(r"[^\w-]+", "-", get_short_name(dataset).partition(".")[0]).strip("-") or "data"


def needs_download(dataset: str) -> bool:
    """Return whether `dataset` is a built-in citation graph whose files are not all on disk."""
    if dataset not in BUILT_IN_DATASETS or BUILT_IN_DATASETS[dataset].kind != "citation":
        return False
    directories = filter(None, [os.environ.get("GRAPHLEARN_DATA"), files.get_cache_directory()])
    file_names = {
        path.name
        for directory in directories
        for path in Path(directory).expanduser().glob(f"planetoid/ind.{dataset}.*")
    }
    return not file_names >= {f"ind.{dataset}.{suffix}" for suffix in PLANETOID_SUFFIXES}


def can_autoload(source: dict[str, Any]) -> bool:
    """Return whether to load `source` when the cursor is on it: not if that needs a download or a long wait."""
    dataset = source["dataset"]
    if dataset in BUILT_IN_DATASETS or dataset.startswith(NETZSCHLEUDER_PREFIX):
        return dataset in BUILT_IN_DATASETS and not needs_download(dataset)
    try:
        paths = [Path(source[name]) for name in ("dataset", "nodes", "features") if source.get(name)]
        return sum(path.stat().st_size for path in paths) < MAX_AUTOLOAD_BYTES
    except OSError:
        return True  # the worker will report the error


def get_source_values(directory: RunDirectory | StudyDirectory) -> dict[str, Any]:
    """Return the source settings of `directory`: empty for in-memory data, or for a study with no runs left."""
    runs = [directory] if isinstance(directory, RunDirectory) else directory.runs
    return (runs[0].record.source if runs else None) or {}
