"""Client for the Netzschleuder network catalogue. It avoids slow imports, so that the app can search it."""

import json
import os
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from core import files
from core.data import limits
from core.data.metadata import ProgressCallback
from core.datasets.download import HTTPStatusError, download_file, fetch_file, find_offline_copy
from core.errors import InputError, make_unknown_name_error

URI_SCHEME = "netzschleuder"  # as in netzschleuder:karate/77
CATALOG_CACHE_PATH = "netzschleuder/nets.json"
CATALOG_TTL_SECONDS = 7 * 24 * 3600


def _build_url(path: str) -> str:
    return f"{(os.environ.get('GRAPHLEARN_NETZSCHLEUDER') or 'https://networks.skewed.de').rstrip('/')}/{path}"


def _quote_segment(name: str) -> str:
    """Quote `name` as one segment of a URL or a cache path."""
    if not name.strip("."):
        raise InputError(f"Name a network, as in {URI_SCHEME}:karate/77.", "dataset")
    return quote(name, safe="")


def _make_json_validator(predicate: Callable[[Any], bool]) -> Callable[[Path], bool]:
    def is_valid(path: Path) -> bool:
        try:
            return predicate(json.loads(path.read_bytes()))
        except ValueError:
            return False

    return is_valid


def _is_name_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(name, str) for name in value)


def fetch_catalog() -> list[str]:
    """Return the sorted dataset names. An expired cached list is used if the download fails."""
    url, cache_path = _build_url("api/nets"), files.get_cache_directory() / CATALOG_CACHE_PATH
    if cache_path.is_file() and time.time() - cache_path.stat().st_mtime > CATALOG_TTL_SECONDS:
        with suppress(InputError):
            download_file(url, CATALOG_CACHE_PATH, _make_json_validator(_is_name_list))
    return sorted(json.loads(fetch_file(url, CATALOG_CACHE_PATH, _make_json_validator(_is_name_list)).read_bytes()))


def fetch_metadata(name: str) -> dict[str, Any]:
    """Return the title, description, nets, tags, citation and restricted flag of the dataset `name`."""
    is_valid = _make_json_validator(lambda record: isinstance(record, dict) and _is_name_list(record.get("nets")))
    try:
        path = fetch_file(
            _build_url(f"api/net/{_quote_segment(name)}"), f"netzschleuder/api/{_quote_segment(name)}.json", is_valid
        )
    except HTTPStatusError as error:
        if error.status != 404:
            raise
        dataset_names: list[str] = []
        with suppress(InputError):
            dataset_names = fetch_catalog()
        raise make_unknown_name_error("Netzschleuder dataset", name, dataset_names, "dataset") from error
    record = json.loads(path.read_bytes())
    defaults = {"title": name, "description": "", "nets": [], "tags": [], "citation": [], "restricted": False}
    return {key: record.get(key) or default for key, default in defaults.items()}


def _is_valid_export(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as zip_file:
            limits.check_bytes(sum(member.file_size for member in zip_file.infolist()), "Unpacking this network")
            return {"edges.csv", "nodes.csv"} <= set(zip_file.namelist()) and zip_file.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False


def _get_cache_stem(name: str, network_name: str) -> str:
    return f"netzschleuder/{_quote_segment(name)}" + (
        "" if network_name == name else f"/{_quote_segment(network_name)}"
    )


def fetch_network(network_path: str, progress: ProgressCallback | None = None) -> Path:
    """Return the path of the CSV export of `network_path` (NAME or NAME/NET). A local copy needs no request."""
    name, _, network_name = network_path.partition("/")
    cache_stem = _get_cache_stem(name, network_name or name)
    if edges_path := find_offline_copy(f"{cache_stem}/edges.csv"):
        return edges_path.parent
    if not (
        find_offline_copy(f"{cache_stem}.csv.zip") or (files.get_cache_directory() / f"{cache_stem}.csv.zip").is_file()
    ):
        metadata = fetch_metadata(name)
        network_names = metadata["nets"]
        if metadata["restricted"]:
            raise InputError(f"Netzschleuder restricts {name}. Download it with your token, and name the zip file.")
        if network_name and network_name not in network_names:
            raise make_unknown_name_error(f"network of {name}", network_name, network_names, "dataset")
        if not network_name and len(network_names) > 1:
            examples = ", ".join(f"{URI_SCHEME}:{name}/{example_name}" for example_name in network_names[:10])
            raise InputError(f"{name} holds {len(network_names):,} networks. Name one, such as: {examples}.", "dataset")
        network_name = network_name or network_names[0]
    url = _build_url(f"net/{_quote_segment(name)}/files/{_quote_segment(network_name or name)}.csv.zip")
    return fetch_file(url, f"{_get_cache_stem(name, network_name or name)}.csv.zip", _is_valid_export, progress)
