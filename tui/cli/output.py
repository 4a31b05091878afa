"""Tables and JSON for the command line."""

import json
import math
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from tui.text import sanitize_text


def print_message(text: str = "", err: bool = False) -> None:
    """Print `text` with control characters replaced, to stderr if `err`."""
    click.echo(sanitize_text(text), err=err)


def print_data(text: str) -> None:
    """Write `text` unchanged to a file or a pipe, or with control characters replaced to a terminal."""
    click.echo(sanitize_text(text) if sys.stdout.isatty() else text.encode(errors="surrogateescape"), nl=False)


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(document: Any) -> None:
    """Print `document` as strict JSON, with null for NaN and infinity."""
    click.echo(json.dumps(_replace_non_finite(document), indent=2))


def format_run_id(run_id: str) -> str:
    """Return `run_id`, shortened on a terminal to its suffix, which every command accepts."""
    return run_id[-7:] if sys.stdout.isatty() else run_id


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    left_aligned: Sequence[int] = (0,),
    optional_columns: Sequence[str] = (),
) -> None:
    """Print `rows` in plain columns without truncating cells, so that grep and awk can parse them.

    `left_aligned` are column indices. On a narrow terminal, the headings in `optional_columns` are dropped in
    that order.
    """
    from rich.cells import cell_len

    lines = [[sanitize_text(str(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    visible_indices = list(range(len(header)))
    max_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    for name in optional_columns:
        if name in header and sum(widths[index] + 2 for index in visible_indices) - 2 > max_width:
            visible_indices.remove(header.index(name))
    output_lines = []
    for line in lines:
        cells = []
        for index in visible_indices:
            padding = " " * (widths[index] - cell_len(line[index]))
            cells.append(line[index] + padding if index in left_aligned else padding + line[index])
        output_lines.append("  ".join(cells).rstrip())
    click.echo("\n".join([click.style(output_lines[0], bold=True), *output_lines[1:]]))
