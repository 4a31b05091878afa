"""Download and cache files. A file enters the cache only after it passes validation."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from core import files
from core.data import limits
from core.data.metadata import ProgressCallback
from core.errors import InputError

TIMEOUT_SECONDS = 30  # without receiving any data
MIN_BYTES_PER_SECOND = 1000  # so that a very slow but continuous transfer also times out
RETRY_COUNT, RETRY_BACKOFF_SECONDS = 3, 0.5
RETRY_STATUSES = (429, 502, 503, 504)  # the server is overloaded or briefly unavailable


class HTTPStatusError(InputError):
    """The server responded with the HTTP error code `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def find_offline_copy(relative_path: str) -> Path | None:
    """Return the file at `relative_path` under GRAPHLEARN_DATA, or None."""
    data_directory = os.environ.get("GRAPHLEARN_DATA")
    return (
        path
        if data_directory and (path := Path(data_directory).expanduser().absolute() / relative_path).is_file()
        else None
    )


def download_file(
    url: str, relative_path: str, is_valid: Callable[[Path], bool], progress: ProgressCallback | None = None
) -> Path:
    """Download `url` to `relative_path` in the cache and return the path. Raises InputError unless `is_valid`."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        RETRY_COUNT,
        connect=0,
        read=False,
        other=0,
        status_forcelist=RETRY_STATUSES,
        backoff_factor=RETRY_BACKOFF_SECONDS,
        retry_after_max=TIMEOUT_SECONDS,
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    cache_path = files.get_cache_directory() / relative_path
    files.create_private_directory(files.get_cache_directory())
    files.create_private_directory(cache_path.parent)
    offline_hint = f"To work offline, copy it to DIRECTORY/{relative_path} and set GRAPHLEARN_DATA to DIRECTORY."
    try:
        with (
            session,
            session.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response,
            files.replace_atomically(cache_path) as temporary_path,
        ):
            if not response.ok:
                status = response.status_code
                raise HTTPStatusError(
                    f"Cannot download {url}: the server answered {status} {response.reason}. {offline_hint}", status
                )
            content_length = response.headers.get("Content-Length", "")
            total_bytes = int(content_length) if content_length.isdecimal() else 0
            downloaded_bytes = 0
            start_time = time.monotonic()
            with temporary_path.open("wb") as file:
                for chunk in response.iter_content(1 << 15):
                    downloaded_bytes += file.write(chunk)
                    limits.check_bytes(max(downloaded_bytes, total_bytes), url)
                    if time.monotonic() - start_time > TIMEOUT_SECONDS + downloaded_bytes / MIN_BYTES_PER_SECOND:
                        raise requests.Timeout
                    if progress:
                        progress(
                            f"Downloading {cache_path.name}",
                            min(1, downloaded_bytes / total_bytes) if total_bytes else None,
                        )
            if not is_valid(temporary_path):
                raise InputError(f"The download from {url} is invalid: it is damaged, or a web page. {offline_hint}")
    except requests.Timeout as error:
        raise InputError(f"Cannot download {url}: the request timed out. {offline_hint}") from error
    except requests.RequestException as error:
        raise InputError(f"Cannot download {url}: the connection failed or was interrupted. {offline_hint}") from error
    except OSError as error:
        raise files.make_write_error(
            cache_path, error, "Free some space, or set GRAPHLEARN_HOME to another directory."
        ) from error
    return cache_path


def fetch_file(
    url: str, relative_path: str, is_valid: Callable[[Path], bool], progress: ProgressCallback | None = None
) -> Path:
    """Return the file at `relative_path` under GRAPHLEARN_DATA, else in the cache, else downloaded from `url`."""
    if offline_path := find_offline_copy(relative_path):
        if not is_valid(offline_path):
            raise InputError(f"{offline_path} is damaged, or not the published file. Replace it with {url}.")
        return offline_path
    cache_path = files.get_cache_directory() / relative_path
    return (
        cache_path
        if cache_path.is_file() and is_valid(cache_path)
        else download_file(url, relative_path, is_valid, progress)
    )
