"""The append-only event log of one seed, in JSON Lines.

A line with "metrics" is an epoch. Any other has an "event": "start" (also on each resume), "lr" or "memory".
A line truncated by a crash is skipped. After a "start", later epochs are trained and logged again.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from core.data.metadata import SPLIT_NAMES
from core.training.events import Epoch

LOG_FILENAME = "events.jsonl"
MAX_POINT_COUNT = 2000


class LogWriter:
    """Buffers log lines and appends them to the seed's log on `flush_lines`."""

    def __init__(self, seed_directory: Path) -> None:
        self.path = seed_directory / LOG_FILENAME
        self.pending_lines = [b""] if self.path.exists() else []  # terminates a truncated last line, if there is one

    def log_event(self, event: str, epoch: int, **details: Any) -> None:
        """Buffer a non-epoch `event` that occurred at `epoch`, with `details` as extra keys."""
        self.pending_lines.append(to_json({"event": event, "epoch": epoch, **details}))

    def log_epoch(self, event: Epoch) -> None:
        """Buffer the epoch `event`. Each metric is a list of train, validation and test values, null if undefined."""
        split_scores = [event.metrics.get(split, {}) for split in SPLIT_NAMES]
        metric_names = dict.fromkeys(name for scores in split_scores for name in scores)
        metrics = {
            name: [round(scores[name], 6) if name in scores else None for scores in split_scores]
            for name in metric_names
        }
        line = {"epoch": event.epoch, "best": event.best_epoch, "seconds": round(event.seconds, 4), "metrics": metrics}
        self.pending_lines.append(to_json(line))

    def flush_lines(self) -> None:
        if self.pending_lines:
            lines, self.pending_lines = self.pending_lines, []
            with self.path.open("ab") as log_file:
                log_file.write(b"\n".join(lines) + b"\n")


def _parse_line(line: bytes) -> dict[str, Any] | None:
    try:
        entry = from_json(line) if line.endswith(b"\n") else None
    except ValueError:
        return None
    return entry if isinstance(entry, dict) and isinstance(entry.get("epoch"), int) else None


def read_last_epoch(seed_directory: Path) -> int:
    """Return the epoch of the last complete log line in `seed_directory`, or 0 if there is none."""
    try:
        with (seed_directory / LOG_FILENAME).open("rb") as log_file:
            log_file.seek(max(0, os.fstat(log_file.fileno()).st_size - 4096))
            return next((entry["epoch"] for line in reversed(log_file.readlines()) if (entry := _parse_line(line))), 0)
    except OSError:
        return 0


def flatten_epoch(epoch: Epoch) -> dict[str, float]:
    """Convert `epoch` to a table row with columns such as `train_loss`."""
    scores = {
        f"{split}_{name}": value
        for split, split_scores in epoch.metrics.items()
        for name, value in split_scores.items()
    }
    return {"seed": epoch.seed, "epoch": epoch.epoch} | scores


class LogReader:
    """Reads a log incrementally. `points` is downsampled to bound memory; `latest` and `best` are exact."""

    def __init__(self, seed_directory: Path, seed: int, max_point_count: float = MAX_POINT_COUNT) -> None:
        self.path, self.seed, self.max_point_count = seed_directory / LOG_FILENAME, seed, max_point_count
        self.start_event: dict[str, Any] = {}  # the latest "start" entry: device, thread count and split sizes
        self.memory_bytes: int | None = None  # in use on the device
        self._sampled_entries: list[dict[str, Any]] = []
        self._points: list[Epoch] = []
        self._latest_entry: dict[str, Any] | None = None
        self._best_entries: list[dict[str, Any]] = []
        self._offset, self._stride = 0, 1

    def _iter_new_entries(self) -> Iterator[dict[str, Any]]:
        try:
            if self.path.stat().st_size <= self._offset:
                return
            with self.path.open("rb") as log_file:
                log_file.seek(self._offset)
                for line in log_file:
                    self._offset += len(line) if line.endswith(b"\n") else 0
                    if entry := _parse_line(line):
                        yield entry
        except OSError:
            return

    def read_new_entries(self) -> bool:
        """Consume the lines appended since the last call. Return whether there were any."""
        previous_offset = self._offset
        for entry in self._iter_new_entries():
            if entry.keys() >= {"metrics", "best", "seconds"}:
                self._add_epoch_entry(entry)
            elif entry.get("event") == "start":
                self.start_event = entry
                self._discard_epochs_after(entry["epoch"])
            elif entry.get("event") == "memory":
                self.memory_bytes = entry["bytes"]
        return self._offset != previous_offset

    def _add_epoch_entry(self, entry: dict[str, Any]) -> None:
        self._latest_entry = entry
        if entry["best"] == entry["epoch"]:
            self._best_entries.append(entry)  # earlier ones are retained, because a resume may roll back later ones
            if len(self._best_entries) > 512:
                del self._best_entries[:256]
        if (entry["epoch"] - 1) % self._stride == 0:
            self._sampled_entries.append(entry)
            if len(self._sampled_entries) > self.max_point_count:
                self._stride *= 2
                self._filter_sampled_entries(lambda epoch: (epoch - 1) % self._stride == 0)

    def _discard_epochs_after(self, start_epoch: int) -> None:
        """Discard the epochs that a resume from `start_epoch` trains and logs again."""
        self._filter_sampled_entries(lambda epoch: epoch <= start_epoch)
        self._best_entries = [entry for entry in self._best_entries if entry["epoch"] <= start_epoch]
        if self._latest_entry and self._latest_entry["epoch"] > start_epoch:
            self._latest_entry = self._sampled_entries[-1] if self._sampled_entries else None

    def _filter_sampled_entries(self, is_retained: Callable[[int], bool]) -> None:
        self._sampled_entries = [entry for entry in self._sampled_entries if is_retained(entry["epoch"])]
        self._points = []

    def _build_epoch(self, entry: dict[str, Any]) -> Epoch:
        metrics = {
            split: {name: values[index] for name, values in entry["metrics"].items() if values[index] is not None}
            for index, split in enumerate(SPLIT_NAMES)
        }
        metrics = {split: scores for split, scores in metrics.items() if scores}
        return Epoch(self.seed, entry["epoch"], metrics, entry["best"], entry["seconds"])

    @property
    def points(self) -> list[Epoch]:
        """Evenly spaced epochs starting at the first, plus the latest."""
        self._points += map(self._build_epoch, self._sampled_entries[len(self._points) :])
        if self._latest_entry and self._latest_entry not in self._sampled_entries[-1:]:
            return [*self._points, self._build_epoch(self._latest_entry)]
        return list(self._points)

    @property
    def latest(self) -> Epoch | None:
        return self._build_epoch(self._latest_entry) if self._latest_entry else None

    @property
    def best(self) -> Epoch | None:
        """The epoch of the best weights so far."""
        return self._build_epoch(self._best_entries[-1]) if self._best_entries else None
