"""The dataset preview plot. Its drawing code is imported on first use, after the app's first paint."""

from typing import TYPE_CHECKING, Any

from tui.plots.canvas_widget import CanvasWidget

if TYPE_CHECKING:
    from tui.plots.canvas import Canvas


class PreviewPlot(CanvasWidget):
    """Plots a sample of a dataset's rows and edges."""

    DEFAULT_CSS = "PreviewPlot { width: 1fr; height: 1fr; }"
    _preview: dict[str, Any] = {}

    def show_preview(self, preview: dict[str, Any]) -> None:
        """Display `preview`, from the worker's `DatasetDescription`."""
        self._preview = preview
        self.redraw_canvas()

    def clear_preview(self) -> None:
        self.show_preview({})

    @property
    def is_blank(self) -> bool:
        return not self._preview.get("points")

    def draw_canvas(self, canvas: "Canvas") -> None:
        import numpy as np

        from tui.plots.axes import Axes
        from tui.plots.markers import Markers, build_class_legend, compute_extent, draw_legend, draw_network

        palette, preview = self.palette, self._preview
        points, edges = np.nan_to_num(np.array(preview["points"], float)), np.array(preview["edges"], int)
        canvas.write_text(0, 0, preview["title"], palette.muted)
        axes = Axes(
            draw_legend(canvas[1:], palette, build_class_legend(palette, preview["legend"])), compute_extent(points)
        )
        draw_network(
            axes, palette, points, edges.reshape(-1, 2), Markers.from_labels(palette, np.array(preview["labels"]))
        )
