"""The Surface view for regression: predictions over the plane, with the targets as points on the same scale."""

import numpy as np

from core.inspection.frames import Frame, Scene
from core.settings.traits import Trait
from tui.plots.axes import Axes
from tui.plots.canvas import Canvas
from tui.plots.color_scale import ColorScale
from tui.plots.markers import mark_selected_point
from tui.state.run_watcher import RunSnapshot
from tui.views.view import (
    View,
    format_sample_note,
    get_node_name,
    get_split_names,
    get_split_rows,
    make_binding,
    select_option,
)


class SurfaceView(View):
    """Plots a regression model's predictions on the input plane or a 2-D projection."""

    TITLE = "Surface"
    BINDINGS = [
        make_binding("v", "turn('split')", "v split", "Show all points, or those of one split"),
        make_binding("h", "turn('hide_points')", "h hide points", "Show the surface alone"),
    ]
    split = hide_points = 0

    @classmethod
    def suits(cls, snapshot: RunSnapshot) -> bool:
        return snapshot.task.has_trait(Trait.REGRESSION)

    def draw_frame(self, canvas: Canvas, snapshot: RunSnapshot, scene: Scene, frame: Frame) -> None:
        assert scene.regression_target is not None
        palette = self.palette
        projection = snapshot.projection
        split = select_option(["all", *get_split_names(scene)], self.split)
        if not np.ptp(frame.outputs) and projection.agreement is not None:
            self.draw_message(canvas, "The model gives every row the same value, so there is no surface to draw.")
            return
        title = projection.title if projection.agreement is None else "projection along the prediction"
        caption = " · ".join(
            filter(None, [title, "" if split == "all" else f"{split} points", format_sample_note(scene)])
        )
        canvas = canvas[: canvas.width * 3 // 5 + 6]
        canvas.write_first_fitting(0, [f"{caption} · ground predicted, points true", caption, title], palette.muted)
        scale = ColorScale(palette, *scene.value_range)
        axes = Axes(scale.draw_legend(canvas[1:], scene.label or "value"), projection.extent).draw_frame(palette)
        scale.paint_background(axes.area, projection.compute_outputs(*axes.compute_pixel_centers(2))[..., 0])
        if not self.hide_points % 2:
            rows = get_split_rows(scene, split)
            marks = scale.build_markers(scene.regression_target[rows])
            axes.draw_scatter(projection.points[rows], marks.glyphs, marks.colors)
        if (row := self.find_selected_row(scene)) is not None:
            mark_selected_point(axes, projection.points[row], get_node_name(scene, row))
