"""The `inspect` command, which reports in about one screen how a dataset was read."""

from dataclasses import asdict
from itertools import accumulate
from typing import Any

import click

from core.data.metadata import DatasetReport
from core.data.schema import AS_SET, EDGES, NODES, ColumnRole
from core.settings.declarations import format_value
from core.settings.source import Source
from core.tasks.registry import LINKS, infer_task
from tui.cli import options
from tui.cli.output import print_json, print_message, print_table
from tui.cli.progress_display import show_progress

MAX_LISTED_COLUMN_COUNT = 12
GRAPH_DECISIONS = ("directed", "two_mode")  # the schema decisions that no column role shows


def _build_json_document(report: DatasetReport) -> dict[str, Any]:
    summary = report.outline
    details = {name: value for name, value in asdict(report).items() if name != "outline"}
    return details | {
        "nodes": summary.nodes,
        "edges": summary.edges or 0,
        "features": summary.features,
        "edge_features": summary.edge_features,
        "unlabelled": summary.nodes - summary.labelled,
        "components": report.components or summary.nodes,
        "label_candidates": summary.label_candidates,
        "directed": summary.directed,
        "timed": summary.timed,
        "sides": report.sides or None,
        "quantity": report.quantity or None,
        "task": infer_task(summary).name if summary.labelled else LINKS.name if summary.edges else None,
    }


def _join_truncated(items: list[str], max_length: int) -> str:
    """Join as many `items` as fit in about `max_length` characters, and count the remainder."""
    item_count = max(1, sum(end <= max_length for end in accumulate(len(item) + 2 for item in items)))
    return ", ".join(items[:item_count]) + (f" and {len(items) - item_count:,} more" if len(items) > item_count else "")


def _build_summary_rows(report: DatasetReport) -> list[list[str]]:
    summary = report.outline
    counts = {"rows": summary.nodes} if summary.edges is None else {"nodes": summary.nodes, "edges": summary.edges}
    counts |= {"features": summary.features, "unlabelled": summary.nodes - summary.labelled}
    counts |= {} if report.components is None else {"components": report.components}
    rows = [[name, f"{count:,}"] for name, count in counts.items()]
    if report.homophily is not None:
        rows.append(["homophily", f"{report.homophily:.3f}"])
    if report.classes:
        class_texts = [f"{name[:40]} ({size:,})" for name, size in report.classes.items()]
        rows.append(["classes", _join_truncated(class_texts, 130)])
    if report.quantity:
        rows.append(["label", "from {least:,.6g} to {most:,.6g}, median {median:,.6g}".format(**report.quantity)])
    for name in GRAPH_DECISIONS:
        if (decision := report.decisions.get(name)) and decision.reason not in ("", AS_SET):
            rows.append([name, f"{format_value(decision.value)}: {decision.reason}"])
    return rows


def _build_column_rows(columns: list[ColumnRole]) -> list[list[str]]:
    """Return one row per column, or one per role if there are more than MAX_LISTED_COLUMN_COUNT `columns`."""
    if len(columns) <= MAX_LISTED_COLUMN_COUNT:
        return [[column.name, column.role, column.detail] for column in columns]
    groups: dict[tuple[str, str], list[str]] = {}
    for column in columns:
        groups.setdefault((column.role, column.reason if column.role == "left out" else ""), []).append(column.name)
    return [[_join_truncated(names, 40), role, reason] for (role, reason), names in groups.items()]


@options.add_setting_options(Source)
@click.command(cls=options.GroupedCommand)
@click.argument("dataset")
@options.as_json
def inspect(as_json: bool, **values: Any) -> None:
    """Say what was read from a dataset, and what was done to it."""
    from core.datasets.loader import load_source
    from core.inspection.dataset_report import build_dataset_report

    with show_progress() as on_progress:
        report = build_dataset_report(load_source(Source.from_values(values), on_progress))
    if as_json:
        return print_json(_build_json_document(report))
    print_message(f"Read {report.summary}\n")
    print_table([report.name, ""], _build_summary_rows(report), left_aligned=(0, 1))
    for part, title in (EDGES, "edge column"), (NODES, "column"):
        if columns := [column for column in report.columns if column.part == part]:
            print_message()
            print_table([title, "used as", ""], _build_column_rows(columns), left_aligned=(0, 1, 2))
    return print_message("".join(f"\n{note}" for note in report.notes))
