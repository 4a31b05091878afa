"""The Scores view for link prediction: the ranking metric against baselines, and score histograms.

The histogram of edges is drawn above the axis, and that of random non-edges below it.
"""

import numpy as np

from core.inspection.frames import Frame, Scene
from core.settings.traits import Trait
from core.tasks.metrics import METRICS
from core.training.events import average_named_baselines
from tui.plots.axes import Axes
from tui.plots.canvas import Canvas
from tui.plots.markers import draw_legend, mark_selected_point
from tui.state.run_watcher import RunSnapshot
from tui.views.view import (
    NO_LABELLED_ROW_MESSAGE,
    View,
    format_sample_note,
    get_node_name,
    get_split_names,
    get_split_rows,
    make_binding,
    select_option,
)

HALF_BLOCKS = np.array(list(" ▄▀█"))


class ScoresView(View):
    """Shows how well a link predictor separates edges from non-edges."""

    TITLE = "Scores"
    BINDINGS = [make_binding("v", "turn('split')", "v split", "The test, validation or training pairs")]
    split = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.PAIRS)

    def _draw_baseline_bars(self, canvas: Canvas, snapshot: RunSnapshot, frame: Frame, split: str) -> int:
        """Draw a bar for the model and, once the first seed has finished, each baseline. Returns the height used."""
        metric, palette = snapshot.headline_metric, self.palette
        first_seed_results = [seed for seed in snapshot.state.seeds if seed.seed == snapshot.settings.seed]
        metrics_by_model = {snapshot.settings.model: frame.metrics} | average_named_baselines(first_seed_results)
        values = {
            name: metrics[split][metric.name]
            for name, metrics in metrics_by_model.items()
            if metric.name in metrics.get(split, ())
        }
        if not values or canvas.height < len(values) + 11:
            return 0
        canvas.write_text(0, 0, f"{split} {metric.title}, %", palette.muted)
        name_width = max(map(len, values)) + 1
        for y, (name, value) in enumerate(values.items(), 1):
            canvas.write_text(0, y, name)
            end = canvas.write_text(name_width, y, f"{metric.format_score(value):>5} ")
            length = round(value / (max(values.values()) or 1) * min(canvas.width - end - 1, 40))
            canvas.write_text(end, y, "━" * length, palette.accent if y == 1 else palette.muted)
        return len(values) + 2

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        if not (splits := get_split_names(scene)):
            self.draw_message(canvas, NO_LABELLED_ROW_MESSAGE)
            return
        palette, split = self.palette, select_option(splits[::-1], self.split)
        canvas = canvas[self._draw_baseline_bars(canvas, snapshot, frame, split) :]
        rows = get_split_rows(scene, split)
        scores, is_edge = frame.outputs[rows, 0].astype(float), scene.labels[rows] == 1
        legend_entries = [
            ("▲", palette.get_color(1), f"{is_edge.sum():,} edges"),
            ("▼", palette.get_color(0), f"{(~is_edge).sum():,} non-edges"),
        ]
        area = draw_legend(canvas[1:], palette, legend_entries)
        low, high = np.quantile(scores, (0.005, 0.995)).tolist()
        low, high = min(low, -0.5), max(high, 0.5)
        bin_count = max(4, min(area.width // 2 - 3, int(2.5 * len(rows) ** 0.5)))
        negative_counts, positive_counts = (
            np.histogram(scores[is_edge == pair_label].clip(low, high), bin_count, (low, high))[0]
            for pair_label in (0, 1)
        )
        max_count = max(positive_counts.max(), negative_counts.max(), 1)
        ticks = tuple((sign * count, f"{count:,}") for sign, count in ((-1, max_count), (0, 0), (1, max_count)))
        axes = Axes(area, (low, high, -max_count, max_count)).draw_frame(palette, y_ticks=ticks)

        xs, _ = axes.compute_pixel_centers()
        for column in axes.locate_cells(np.zeros((1, 2)))[2]:
            axes.area.chars[:, column], axes.area.foreground[:, column] = "┊", palette.muted
        half_height = axes.area.height // 2
        for label, counts, half_area in (
            (1, positive_counts, axes.area[:half_height][::-1]),
            (0, negative_counts, axes.area[half_height:]),
        ):
            heights = np.ceil(
                counts[((xs - low) / (high - low) * bin_count).astype(int)] / max_count * 2 * half_area.height
            )
            fills_near_half, fills_far_half = (
                heights > np.arange(offset, 2 * half_area.height, 2)[:, None] for offset in (0, 1)
            )
            half_area.draw_chars(
                HALF_BLOCKS[fills_near_half + 2 * fills_far_half if label else 2 * fills_near_half + fills_far_half],
                palette.get_color(label),
            )
        if (row := self.find_selected_row(scene)) is not None:
            mark_selected_point(
                axes, np.array([np.clip(frame.outputs[row, 0], low, high), 0], float), get_node_name(scene, row)
            )

        metrics = frame.metrics.get(split, {})
        description = f"{split} pairs by score · AUC {METRICS['auc'].format_score(metrics.get('auc'))}"
        details = [
            f"average precision {METRICS['auc'].format_score(metrics.get('average_precision'))}",
            format_sample_note(scene),
        ]
        canvas.write_first_fitting(0, [" · ".join(filter(None, [description, *details])), description], palette.muted)
