"""A run's history and a study's ranking as text tables."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from core.io.pathpyg import TEX_ESCAPES
from core.io.writers import write_table
from core.model_selection.ranking import LeaderboardEntry, read_leaderboard
from core.storage.history import flatten_epoch
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS
from core.tasks.registry import format_metric_name


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as the CSV that `write_table` writes, with spreadsheet formulas escaped."""
    with TemporaryDirectory() as temporary_directory:
        return write_table(table, Path(temporary_directory, "table.csv")).read_bytes().decode()


def export_history(run: RunDirectory) -> str:
    """Return the metrics of every seed and epoch of `run` as CSV."""
    return format_csv(pd.DataFrame(map(flatten_epoch, run.iter_all_epochs())))


def export_csv(study: StudyDirectory) -> str:
    """Return the ranking of `study`, with every metric, as CSV."""

    def build_row(entry: LeaderboardEntry) -> dict[str, object]:
        field_names = "name", "model", "run", "status", "standing", "score", "split", "seeds", "seconds"
        return {name: getattr(entry, name) for name in field_names} | {
            f"{split}_{metric}{suffix}": value
            for split, scores in entry.metrics.items()
            for metric, mean in scores.items()
            for suffix, value in (("", mean), ("_std", entry.std[split][metric]))
        }

    return format_csv(pd.DataFrame(map(build_row, read_leaderboard(study))))


def _build_ranking_table(
    study: StudyDirectory, escape: Callable[[str], str], plus_minus: str
) -> tuple[list[list[str]], str]:
    """Return the rows of the ranking of `study`, header first, and a caption."""

    def format_text(text: str) -> str:
        return escape(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip())

    def format_score(entry: LeaderboardEntry, split: str) -> str:
        return entry.format_score(split).replace("±", plus_minus)

    leaderboard = read_leaderboard(study)
    rows = [
        [format_text(entry.name), format_score(entry, "validation"), format_score(entry, "test"), entry.standing_label]
        for entry in leaderboard
    ]
    caption = study.record.data.name
    if leaderboard:
        first_entry, metric = leaderboard[0], METRICS[leaderboard[0].headline]
        unit = f" in {metric.unit}" if metric.unit else ""
        std_note = " (mean and standard deviation)" if any(entry.seeds > 1 for entry in leaderboard) else ""
        caption += (
            f": {format_metric_name(metric, first_entry.positive)}{unit}. Split: {first_entry.split}{std_note}. "
            "Ranked by validation score."
        )
    return [["Run", "Validation", "Test", "Standing"], *rows], format_text(caption)


def export_markdown(study: StudyDirectory) -> str:
    """Return the ranking of `study` as a Markdown table."""
    (header, *rows), caption = _build_ranking_table(
        study, lambda text: re.sub(r"[\\`*_~$&<>\[\]|#!]", r"\\\g<0>", text), "±"
    )
    lines = [f"| {' | '.join(cells)} |" for cells in [header, [":--", "--:", "--:", ":--"], *rows]]
    return "\n".join([*lines, "", caption, ""])


def export_latex(study: StudyDirectory) -> str:
    """Return the ranking of `study` as a LaTeX table that requires no packages."""
    rows, caption = _build_ranking_table(
        study, lambda text: "".join(TEX_ESCAPES.get(character, character) for character in text), r"\textpm{}"
    )
    # The braces prevent a leading asterisk in a name from being parsed as part of the preceding line break.
    header, *lines = (rf"    {{{name}}} & {' & '.join(cells)} \\" for name, *cells in rows)
    rule = r"    \hline"
    preamble = r"\begin{table}", r"  \centering", rf"  \caption{{{caption}}}", r"  \begin{tabular}{lrrl}"
    return "\n".join([*preamble, rule, header, rule, *lines, rule, r"  \end{tabular}", r"\end{table}", ""])
