"""The runs under the storage root, for the Runs screen."""

from contextlib import suppress

from core.storage.run import RunDirectory, RunListEntry


class RunList:
    """A cached list of runs. Only active or modified runs are reread, so that thousands of runs stay cheap."""

    def __init__(self) -> None:
        self._cache: dict[str, tuple[int, RunListEntry]] = {}

    def read_runs(self, limit: int | None = None) -> list[RunListEntry]:
        """Return the newest `limit` runs, or all if it is None."""
        cache = {}
        for run in RunDirectory.list_all()[:limit]:
            with suppress(FileNotFoundError):
                mtime_ns, cached = run.path.lstat().st_mtime_ns, self._cache.get(run.id)
                is_current = cached and cached[0] == mtime_ns and not cached[1].state.is_active
                cache[run.id] = cached if cached and is_current else (mtime_ns, RunListEntry.from_run(run))
        self._cache = cache
        return [entry for _, entry in cache.values()]
