"""The container of a dataset's preview plot. Plotting is imported on first use, to keep startup fast."""

from typing import TYPE_CHECKING

from textual.containers import Container

from core.worker.calls import DatasetDescription

if TYPE_CHECKING:
    from tui.plots.preview import PreviewPlot


class Preview(Container):
    """A bordered box that mounts its plot when it first receives data."""

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = "Preview"
        self._plot: PreviewPlot | None = None

    def show_data(self, data: DatasetDescription | None) -> None:
        """Plot the preview of `data`, or clear the plot if `data` is None."""
        if data and not self._plot:
            from tui.plots import preview

            self._plot = preview.PreviewPlot()
            self.mount(self._plot)
        if data and self._plot:
            self._plot.show_preview(data.preview)
        elif self._plot:
            self._plot.clear_preview()
