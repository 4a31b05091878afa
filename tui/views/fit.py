"""The Fit view for regression: predicted against true values. A perfect model lies on the diagonal."""

import numpy as np

from core.data.metadata import SPLIT_NAMES
from core.inspection.frames import Frame, Scene
from core.settings.traits import Trait
from core.tasks.metrics import METRICS
from tui.plots.axes import Axes, compute_ticks
from tui.plots.braille import draw_dots
from tui.plots.canvas import Canvas
from tui.plots.color_scale import format_scale_value
from tui.plots.markers import compute_extent, mark_selected_point
from tui.state.run_watcher import RunSnapshot
from tui.views.view import View, get_node_name, get_split_names, get_split_rows, make_binding, select_option


class FitView(View):
    """Plots the predictions of one split against its regression targets."""

    TITLE = "Fit"
    BINDINGS = [
        make_binding("v", "turn('split')", "v split", "The test, validation or training rows"),
        make_binding("l", "turn('log_scale')", "l log", "Logarithmic or plain axes"),
    ]
    split = log_scale = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.REGRESSION)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        assert scene.regression_target is not None
        if not (splits := get_split_names(scene)):
            self.draw_message(canvas, "None of the rows that are shown has a label.")
            return
        palette, split = self.palette, select_option(splits[::-1], self.split)
        points, rows = np.column_stack([scene.regression_target, frame.outputs[:, 0]]), get_split_rows(scene, split)
        if is_log := (self.log_scale + snapshot.data_summary.skewed) % 2:
            points = np.arcsinh(points)
        left, right, *_ = compute_extent(points[rows][:, [0, 0]])
        axes = Axes(canvas[1:], (left, right, left, right))

        def get_axis_ticks(max_tick_count: int) -> tuple[tuple[float, str], ...]:
            if not is_log:
                return tuple(
                    (value, format_scale_value(value))
                    for value, _ in compute_ticks(axes.left, axes.right, max_tick_count)
                )
            log_ticks = [(float(np.arcsinh(10.0**power)), format_scale_value(10.0**power)) for power in range(30)]
            visible_ticks = [tick for tick in [(0.0, "0"), *log_ticks] if axes.left <= tick[0] <= axes.right]
            return tuple(visible_ticks[:: len(visible_ticks) // max(max_tick_count, 1) + 1])

        axes.draw_frame(palette, get_axis_ticks(canvas.width // 10), get_axis_ticks(canvas.height // 3))
        axes.draw_line(np.array([left, right]), np.array([left, right]), palette.faint)
        clipped_points = points[rows].clip(left, right)
        colors = np.full(len(rows), palette.get_color(SPLIT_NAMES.index(split)))
        if len(rows) > axes.area.chars.size / 4:
            draw_dots(axes, clipped_points, colors)
        else:
            axes.draw_scatter(clipped_points, np.full(len(rows), "●"), colors)
        if (row := self.find_selected_row(scene)) is not None and np.isfinite(points[row]).all():
            mark_selected_point(axes, points[row], get_node_name(scene, row))
        scores = frame.metrics.get(split, {})
        r2, mae = (
            f"{METRICS[name].short_title} {METRICS[name].format_score(scores.get(name))}" for name in ("r2", "mae")
        )
        captions = [
            f"{len(rows):,} {split} rows · predicted {scene.label or 'value'} up, true across · {r2} · {mae}",
            f"{split} · predicted ↑ true → · {r2}",
        ]
        canvas.write_first_fitting(0, captions, palette.muted)
