"""The Curves view: loss and score by epoch, with one line per split for one run, or per run for several."""

import math
from dataclasses import dataclass

import numpy as np

from core.data.metadata import SPLIT_NAMES
from core.tasks.metrics import METRICS
from core.training.events import Epoch
from tui.plots.axes import Axes, Ticks, compute_ticks
from tui.plots.canvas import Canvas
from tui.plots.markers import LegendEntry, draw_legend
from tui.plots.palette import TRUECOLOR
from tui.plots.shading import compute_heat_color
from tui.state.run_watcher import RunSnapshot
from tui.views.view import View, make_binding, select_option

MONOCHROME_MARKERS = ("braille", *"+*o#=%&")  # distinguish the lines on terminals without colour
MIN_LOSS = 1e-6  # the epoch log rounds losses to this precision


def get_metric_series(history: list[Epoch], split: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the epochs in `history` and the values of `metric` on `split`, with NaN where missing."""
    values = [record.metrics.get(split, {}).get(metric, math.nan) for record in history]
    return np.array([record.epoch for record in history], float), np.array(values, float)


@dataclass(frozen=True)
class Band:
    """The mean, minimum and maximum of a metric over the seeds that reached each epoch."""

    epochs: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def from_snapshot(cls, snapshot: RunSnapshot, split: str, metric: str, log_scale: bool) -> "Band":
        """Aggregate `metric` on `split` over the seeds of `snapshot`, as log10 values if `log_scale` is true."""
        seed_curves = [get_metric_series(history, split, metric) for history in snapshot.curves.values()]
        epochs = max((seed_epochs for seed_epochs, _ in seed_curves), key=lambda seed_epochs: seed_epochs[-1])
        values = np.array([np.interp(epochs, *curve, right=math.nan) for curve in seed_curves])
        has_value = np.isfinite(values).any(axis=0)
        values = np.ma.masked_invalid(values[:, has_value])
        statistics = [
            np.asarray(reducer(values, axis=0)) if values.size else np.empty(0) for reducer in (np.mean, np.min, np.max)
        ]
        return cls(
            epochs[has_value],
            *(np.log10(statistic.clip(MIN_LOSS)) if log_scale else statistic for statistic in statistics),
        )


def _compute_log_ticks(low: float, high: float, max_tick_count: int) -> Ticks:
    if high - low < 1:
        return tuple(
            (math.log10(value), label) for value, label in compute_ticks(10**low, 10**high, max_tick_count) if value > 0
        )
    powers = [power for power, _ in compute_ticks(low, high, max_tick_count, integers_only=True)]
    powers += [
        power + math.log10(3) for power in range(math.floor(low), math.ceil(high)) if high - low < max_tick_count / 2
    ]
    return tuple((power, f"{10**power:.3g}") for power in sorted(powers))


class CurvesView(View):
    """Plots learning curves."""

    TITLE = "Curves"
    BINDINGS = [
        make_binding("l", "turn('log_scale')", "l log", "The loss on a logarithmic scale"),
        make_binding("m", "turn('metric_index')", "m metric", "Loss and score together, or one of them"),
        make_binding("v", "turn('split')", "v split", "Show all splits, or one"),
    ]
    log_scale = metric_index = split = 0

    def draw_canvas(self, canvas: Canvas) -> None:
        snapshots = [snapshot for snapshot in self.snapshots if snapshot.curves]
        if not snapshots:
            self.draw_message(canvas, "No epoch has been completed.")
            return
        palette, current = self.palette, snapshots[-1]
        splits = [
            split for split in SPLIT_NAMES if all(split in next(iter(s.curves.values()))[0].metrics for s in snapshots)
        ]
        if len(self.snapshots) > 1:
            split = select_option([*splits[1:], splits[0]], self.split)
            titled_snapshots = zip(self.snapshots, self.headings, strict=True)
            lines = [(index, s, split, heading) for index, (s, heading) in enumerate(titled_snapshots) if s.curves]
            prefix, epoch_markers = f"{split} ", []
        else:
            visible_splits = select_option([splits, *([split] for split in splits)], self.split)
            lines = [(SPLIT_NAMES.index(split), current, split, split) for split in visible_splits]
            prefix, epoch_markers = "", self._get_epoch_markers(current)
        legend_entries = [
            (self._get_line_style(index)[1], palette.get_color(index), name) for index, _, _, name in lines
        ]
        canvas = draw_legend(
            canvas,
            palette,
            legend_entries + list(dict.fromkeys(mark for _, mark in epoch_markers if mark[2])),
            max_name_width=60,
        )
        metrics = select_option(
            [("loss", current.headline_metric.name), ("loss",), (current.headline_metric.name,)], self.metric_index
        )
        max_epoch = max(max(history[-1].epoch for history in s.curves.values()) for s in snapshots)
        # Extend the x-axis in powers of two, so that the curves are not rescaled on every epoch.
        max_epoch = (
            min(current.settings.epochs, 2 ** math.ceil(math.log2(max_epoch + 8)))
            if current.state.is_active
            else max_epoch
        )
        max_epoch = max(max_epoch, *(history[-1].epoch for s in snapshots for history in s.curves.values()), 2)
        height = canvas.height // len(metrics)
        for metric_position, metric in enumerate(metrics):
            log_scale = metric == "loss" and bool(self.log_scale % 2)
            is_bottom = metric_position == len(metrics) - 1
            panel = canvas[metric_position * height : None if is_bottom else height]
            title = prefix + ", ".join(
                filter(None, [METRICS[metric].title, "log scale" if log_scale else METRICS[metric].unit])
            )
            seed_count = max(len(snapshot.curves) for snapshot in snapshots)
            if seed_count > 1:
                title += f" · {seed_count} seeds: mean, range"
            bands = {
                index: Band.from_snapshot(snapshot, split, metric, log_scale) for index, snapshot, split, _ in lines
            }
            axes = self._make_axes(panel, list(bands.values()), metric, log_scale, max_epoch, is_bottom)
            self._draw_lines(axes, bands, epoch_markers)
            panel.write_text(panel.width - axes.area.width, 0, f" {title} ", max_width=axes.area.width - 1)

    def _get_line_style(self, index: int) -> tuple[str, str]:
        """Return the plotext marker and the legend glyph of line `index`."""
        marker = "braille" if self.palette.depth else select_option(MONOCHROME_MARKERS, index)
        return marker, "━" if self.palette.depth else marker.replace("braille", "⠒")

    def _get_epoch_markers(self, snapshot: RunSnapshot) -> list[tuple[int, LegendEntry]]:
        palette, schedule = self.palette, snapshot.settings.lr_schedule
        markers = [(epoch, ("╎", palette.get_color(3), "lr changed")) for epoch in schedule]
        if len(schedule) == 1:
            markers = [(epoch, ("╎", palette.get_color(3), f"lr to {lr:g}")) for epoch, lr in schedule.items()]
        if snapshot.best_epoch and "validation" in snapshot.split_sizes and snapshot.settings.seeds == 1:
            markers.append((snapshot.best_epoch, ("┊", palette.muted, f"kept {snapshot.best_epoch}")))
        if snapshot.frame_mode == "rewound" and snapshot.frame:
            markers.append((snapshot.frame.epoch, ("│", palette.accent, "")))
        return markers

    def _make_axes(
        self, panel: Canvas, bands: list[Band], metric: str, log_scale: bool, max_epoch: int, is_bottom: bool
    ) -> Axes:
        values = np.concatenate([line for band in bands for line in (band.low, band.high)])
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        low = 0.0 if metric == "loss" and not log_scale else low
        # R² can be far below zero in early epochs.
        low = max(low, min(high - 1, -0.1)) if METRICS[metric].greater_is_better else low
        margin, max_tick_count = 0.04 * (high - low) or 0.05, min(panel.height // 2, 7)
        axes = Axes(panel, (0, max_epoch, low - margin, high + margin))
        if log_scale:
            ticks = _compute_log_ticks(axes.bottom, axes.top, max_tick_count)
        elif not METRICS[metric].unit:
            ticks = tuple((value, f"{value:.3g}") for value, _ in compute_ticks(axes.bottom, axes.top, max_tick_count))
        else:
            ticks = tuple(
                (value / 100, label)
                for value, label in compute_ticks(100 * axes.bottom, 100 * axes.top, max_tick_count)
            )
        epoch_ticks = compute_ticks(0, max_epoch, panel.width // 8, integers_only=True) if is_bottom else ()
        return axes.draw_frame(self.palette, epoch_ticks, ticks, margin=6 if self.log_scale % 2 else 4)

    def _draw_lines(self, axes: Axes, bands: dict[int, Band], epoch_markers: list[tuple[int, LegendEntry]]) -> None:
        palette, (xs, ys) = self.palette, axes.compute_pixel_centers()
        for index, band in bands.items():
            if (band.high > band.low).any():
                low, high = (np.interp(xs, band.epochs, bound, math.nan, math.nan) for bound in (band.low, band.high))
                is_inside = (ys[:, None] >= low) & (ys[:, None] <= high)
                if palette.depth == TRUECOLOR:
                    axes.area.background[is_inside] = compute_heat_color(palette, palette.get_color(index), 0.15)
                else:
                    axes.area.draw_chars(np.where(is_inside, "░", " "), palette.get_color(index))
        for epoch, (glyph, color, _) in epoch_markers:
            for column in axes.locate_cells(np.array([[epoch, axes.top]]))[2]:
                axes.area.chars[:, column], axes.area.foreground[:, column] = glyph, color
        # Draw the line with index 1 last, on top: it is the validation split or the current run.
        for index, band in sorted(bands.items(), key=lambda line: line[0] == 1):
            axes.draw_line(band.epochs, band.mean, palette.get_color(index), self._get_line_style(index)[0])
