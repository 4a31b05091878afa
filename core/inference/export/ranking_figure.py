"""A study's ranking as a publication figure."""

from pathlib import Path

from core.inference.export.plot_utils import format_label, make_palette, open_figure, report_missing_glyphs
from core.model_selection.ranking import read_leaderboard
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS
from core.tasks.registry import format_metric_name

MAX_RUN_COUNT = 40
SPLIT_STYLES = {"validation": (-0.15, "o"), "test": (0.15, "s")}  # vertical offset from the run's row, and marker


@report_missing_glyphs
def export_figure(study: StudyDirectory, path: Path) -> None:
    """Plot the validation and test scores of the best runs of `study`, with error bars, to `path`."""
    ranked = [entry for entry in read_leaderboard(study) if entry.standing]
    entries, metric = ranked[:MAX_RUN_COUNT], METRICS[ranked[0].headline]
    scale = 100 if metric.unit else 1
    with open_figure(path, 6, 1.3 + 0.27 * len(entries)) as figure:
        axes = figure.subplots()
        for (split, (offset, marker)), color in zip(SPLIT_STYLES.items(), make_palette(len(SPLIT_STYLES)), strict=True):
            entries_by_row = {
                row: entry for row, entry in enumerate(entries) if metric.name in entry.metrics.get(split, ())
            }
            means = [scale * entry.metrics[split][metric.name] for entry in entries_by_row.values()]
            stds = [scale * entry.std[split][metric.name] for entry in entries_by_row.values()]
            style = {"fmt": marker, "color": color, "markersize": 4, "linewidth": 1, "label": split}
            if entries_by_row:
                axes.errorbar(means, [row + offset for row in entries_by_row], xerr=stds, **style)
        axes.set_yticks(range(len(entries)), [format_label(entry.name, 44) for entry in entries])
        axes.set_ylim(len(entries) - 0.5, -0.5)
        axes.grid(axis="x", color="0.9")
        metric_label = ", ".join(filter(None, [format_metric_name(metric, entries[0].positive), metric.unit]))
        std_note = " (mean and standard deviation of the seeds)" if any(entry.seeds > 1 for entry in entries) else ""
        axes.set_xlabel(format_label(metric_label, 44) + std_note)
        truncation_note = f", the best {len(entries)} of {len(ranked):,}" if len(entries) < len(ranked) else ""
        figure.suptitle(f"{format_label(study.record.data.name)}, ranked by validation score{truncation_note}")
        figure.legend(loc="outside lower center", ncols=2)
