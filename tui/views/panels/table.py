"""The score table. Columns are ordered by importance, and those that do not fit are omitted."""

import textwrap
from collections.abc import Iterator

from core.tasks.metrics import METRICS, Metric, Metrics
from core.tasks.registry import describe_split, format_metric_name
from core.training.events import average_baseline, select_scored_seeds, summarize_seeds
from tui.plots.canvas import BOLD, Canvas
from tui.plots.palette import DEFAULT_COLOR
from tui.state.run_watcher import RunSnapshot
from tui.views.panels.panel import Panel
from tui.widgets.chrome import to_content

Column = tuple[str, dict[str, str]]  # a heading, and the formatted value for each split


def get_best_scores(snapshot: RunSnapshot) -> tuple[Metrics, Metrics, int]:
    """Return the best weights' mean metrics, their standard deviations (empty for one seed), and the seed count."""
    seeds = select_scored_seeds(snapshot.state.seeds)
    if snapshot.state.is_active:
        seeds = [seed for seed in seeds if seed.status == "finished"]
    if not seeds:
        return snapshot.best.metrics if snapshot.best else {}, {}, 1
    mean, std = summarize_seeds(seeds)
    return mean, std if len(seeds) > 1 else {}, len(seeds)


def format_scores(metric: Metric, mean: Metrics, std: Metrics | None = None) -> dict[str, str]:
    """Format `metric` for each split in `mean`, with its standard deviation if `std` has one."""
    deviations = {split: scores.get(metric.name) for split, scores in (std or {}).items()}
    return {
        split_name: metric.format_score(scores.get(metric.name), deviations.get(split_name)).replace(" ", "")
        for split_name, scores in mean.items()
    }


class ScoreTable(Panel):
    """Shows a run's metrics by split, beside those of the previous run and the baseline."""

    _titles = "", ""

    def _iter_columns(self) -> Iterator[Column]:
        snapshot, metric = self.snapshot, self.snapshot.headline_metric
        mean, std, _ = get_best_scores(snapshot)
        has_validation = "validation" in snapshot.split_sizes
        yield (
            "n",
            {
                split: f"{row_count:,}" if row_count < 100_000 else f"{row_count // 1000}k"
                for split, row_count in snapshot.split_sizes.items()
            },
        )
        if snapshot.frame_mode == "rewound" and snapshot.frame:
            yield f"@{snapshot.frame.epoch}", format_scores(metric, snapshot.frame.metrics)
        elif snapshot.state.is_active and (has_validation or std):
            yield "now", format_scores(metric, snapshot.latest.metrics if snapshot.latest else {})
        heading = "kept" if has_validation else "now" if snapshot.state.is_active else "last"
        yield "mean±sd" if std else heading, format_scores(metric, mean, std)
        if self.previous_snapshot:
            yield "before", format_scores(metric, *get_best_scores(self.previous_snapshot)[:2])
        if baseline := average_baseline(snapshot.state.seeds):
            yield "base" if snapshot.state.seeds[0].baselines else "guess", format_scores(metric, baseline)
        for other_metric in map(METRICS.__getitem__, snapshot.task.reported_metrics):
            if other_metric.name not in (metric.name, "loss") and any(
                other_metric.name in scores for scores in mean.values()
            ):
                yield other_metric.short_title, format_scores(other_metric, mean, std)

    def draw_canvas(self, canvas: Canvas) -> None:
        snapshot, palette = self.snapshot, self.palette
        splits, seed_count = list(snapshot.split_sizes), get_best_scores(snapshot)[2]
        metric = snapshot.headline_metric
        name = format_metric_name(snapshot.headline_metric, snapshot.settings.positive)
        name = name if len(name) + 6 <= canvas.width else name.replace(metric.title, metric.short_title, 1)
        title = ", ".join(filter(None, [name[0].upper() + name[1:], metric.unit]))
        subtitle = ""
        if "validation" in splits and snapshot.best:
            subtitle = "at each seed's best" if seed_count > 1 else f"kept: epoch {snapshot.best.epoch:,}"
            if canvas.width > len(subtitle) + 16:
                subtitle += " by validation"
        if self._titles != (title, subtitle):
            self._titles = title, subtitle
            self.border_title, self.border_subtitle = to_content(title), subtitle
        split_lines = textwrap.wrap(describe_split(snapshot.settings, seed_count), canvas.width)
        self.set_content_height(len(split_lines) + 1 + len(splits))
        for y, line in enumerate(split_lines):
            canvas.write_text(0, y, line, palette.muted)
        table = canvas[len(split_lines) :]
        x = max(
            [table.write_text(0, y, self.format_split_name(split), palette.muted) for y, split in enumerate(splits, 1)]
            or [0]
        )
        columns = []
        available_width = table.width - x
        for heading, cells in self._iter_columns():
            width = max(len(heading), 5 * (heading != "n"), *map(len, cells.values())) + 1
            if width <= available_width:
                columns.append((heading, cells, width))
                available_width -= width
        for heading, cells, width in columns:
            x += width + min(available_width // len(columns), 3)
            table.write_right_aligned(x, 0, heading, palette.muted)
            for y, split in enumerate(splits, 1):
                color = palette.muted if heading in ("n", "before", "guess", "base") else DEFAULT_COLOR
                table.write_right_aligned(x, y, cells.get(split, "-"), color, BOLD * (heading in ("kept", "mean±sd")))
