"""Convert runs to the table rows of the Runs screen."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from core import custom_code
from core.settings.declarations import format_value
from core.settings.training import Settings
from core.storage.run import RunListEntry
from core.tasks.metrics import METRICS, Metrics
from core.tasks.registry import describe_split, get_primary_metric
from tui.state.sources import get_short_name
from tui.widgets.table import Cell, Column, Row, make_heading_row, make_status_cell

EXCLUDED_SETTINGS = ("model", "task", "score")
MAX_SETTING_COLUMN_COUNT = 12


@dataclass(frozen=True)
class RunRow:
    """The precomputed values that the table needs for one run."""

    entry: RunListEntry = field(compare=False)
    status: str
    dataset: str
    settings: dict[str, str]
    metrics: Metrics
    ranking_group: tuple[Any, ...]  # only runs in the same group are comparable
    cells: list[Cell]
    search_text: str  # the text that the filter matches against
    metric_title: str = ""  # the metric shown in `cells`

    @classmethod
    def from_entry(cls, entry: RunListEntry) -> "RunRow":
        """Build the row for `entry`. A run whose record is unreadable gets the status "damaged"."""
        run, record = entry.run, entry.record
        if record is None:
            damaged_cells: list[Cell] = ["", run.id, "", make_status_cell("damaged"), "", "", "", ""]
            return cls(entry, "damaged", "", {}, {}, (), damaged_cells, "damaged")
        dataset, status, metrics = get_short_name(str(record.data.name)), entry.state.status, entry.state.metrics
        settings = {name: format_value(value) for name, value in record.settings.items()}
        score, name = settings["score"], record.name
        metric = get_primary_metric(run.settings)
        cells: list[Cell] = [
            (time.strftime("%d %b %H:%M", time.localtime(record.created)), "muted"),
            dataset,
            custom_code.strip_directory(settings["model"]),
            make_status_cell(status),
            f"{entry.epoch:,}",
            *(metric.format_score(metrics.get(split, {}).get(metric.name)) for split in ("validation", "test")),
            name,
        ]
        setting_texts = (f"{setting}={value}" for setting, value in settings.items())
        search_text = " ".join([run.id, name, dataset, status, *setting_texts])
        return cls(entry, status, dataset, settings, metrics, (run.split_key, score), cells, search_text, metric.title)

    @property
    def id(self) -> str:
        return self.entry.run.id


Section = tuple[str, Sequence[RunRow]]


def _sort_by_score(run_rows: Sequence[RunRow]) -> list[Section]:
    """Rank `run_rows` in one section per split, because scores on different splits are not comparable."""
    groups: dict[tuple[Any, ...], list[RunRow]] = {}
    for run_row in run_rows:
        groups.setdefault(run_row.ranking_group if "validation" in run_row.metrics else (), []).append(run_row)
    unranked = groups.pop((), [])
    sections: list[Section] = []
    for (_, score), group in groups.items():
        settings = group[0].entry.run.settings
        seed = settings.seed if settings.split_seed is None else settings.split_seed
        split = describe_split(settings).rpartition(",")[0]
        if settings.split != "own":
            split += f", drawn by seed {seed}"
        group.sort(key=lambda run_row: METRICS[score].get_sort_key(run_row.metrics["validation"]), reverse=True)
        sections.append((f"{group[0].dataset}, {split}: by validation {score}", group))
    if unranked:
        sections.append(("No validation score", unranked))
    return sections


def _make_sorter(key: Callable[[RunRow], Any]) -> Callable[[Sequence[RunRow]], list[Section]]:
    return lambda run_rows: [("", sorted(run_rows, key=key))]


SORT_ORDERS: dict[str, Callable[[Sequence[RunRow]], list[Section]]] = {
    "newest": _make_sorter(lambda row: 0),
    "score": _sort_by_score,
    "dataset": _make_sorter(lambda row: row.dataset.casefold()),
    "model": _make_sorter(lambda row: row.settings.get("model", "")),
    "status": _make_sorter(lambda row: (not row.entry.state.is_active, row.status)),
    "name": _make_sorter(lambda row: (not row.cells[-1], str(row.cells[-1]).casefold())),
}


def find_differing_settings(run_rows: Sequence[RunRow]) -> list[str]:
    """List the settings that differ among `run_rows`; those that vary within one model and dataset come first."""
    values: dict[str, dict[tuple[str, str], set[str]]] = {}
    for run_row in run_rows:
        for name, value in run_row.settings.items():
            values.setdefault(name, {}).setdefault((run_row.dataset, run_row.settings["model"]), set()).add(value)
    names = [
        setting_name
        for setting_name in Settings.model_fields
        if setting_name not in EXCLUDED_SETTINGS and len(set().union(*values.get(setting_name, {}).values())) > 1
    ]
    names.sort(key=lambda name: -sum(len(distinct_values) > 1 for distinct_values in values[name].values()))
    return names[:MAX_SETTING_COLUMN_COUNT]


def build_run_table(
    run_rows: Sequence[RunRow], order: str, marked_ids: Collection[str]
) -> tuple[list[Column], list[Row]]:
    """Build the columns and rows for `run_rows`, sorted by `order` (a key of `SORT_ORDERS`)."""
    names = find_differing_settings(run_rows)
    columns = [
        Column(),
        Column("started", drop_priority=4),
        Column("dataset", min_width=14),
        Column("model", min_width=17),
        Column("status"),
        Column("epoch", align_right=True, drop_priority=5),
        Column("valid.", align_right=True),
        Column("test", align_right=True),
        Column("name" if any(run_row.cells[-1] for run_row in run_rows) else "", min_width=18),
        *(
            Column(name, min_width=max(len(name), 8), drop_priority=index if index < 3 else index + 3)
            for index, name in enumerate(names, 1)
        ),
    ]
    rows = []
    for title, section in SORT_ORDERS[order](run_rows):
        if title:
            rows.append(make_heading_row(title))
        for run_row in section:
            mark = ("●" if run_row.id in marked_ids else "", "accent")
            rows.append(Row(run_row.id, [mark, *run_row.cells, *(run_row.settings.get(name, "") for name in names)]))
    return columns, rows
