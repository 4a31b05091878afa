"""The Overlay screen: several runs' curves on shared axes, and their other views side by side."""

import asyncio
from collections.abc import Sequence

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from core.errors import GraphlearnError
from core.storage.run import RunDirectory
from core.tasks.registry import describe_split
from tui.plots.canvas import BOLD, Canvas
from tui.plots.canvas_widget import CanvasWidget
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter
from tui.state.run_watcher import RunSnapshot, RunWatcher, build_run_headings
from tui.views.boundary import BoundaryView
from tui.views.curves import CurvesView
from tui.views.pane import ViewPane
from tui.views.panels.table import format_scores, get_best_scores
from tui.views.surface import SurfaceView

POLL_SECONDS, SLOW_LINK_POLL_SECONDS = 1.0, 3.0  # while any of the runs is active


class RunLegend(CanvasWidget):
    """One line per run on the page, in the order in which the runs were marked, not by rank."""

    DEFAULT_CSS = "RunLegend { padding: 0 1; height: 1; }"
    entries: Sequence[tuple[RunSnapshot, str]] = ()
    title = ""

    def draw_canvas(self, canvas: Canvas) -> None:
        palette = self.palette
        name_width = max(min(canvas.width - 55, max((len(heading) for _, heading in self.entries), default=0)), 20)
        canvas.write_text(0, 0, self.title, style_flags=BOLD, max_width=name_width + 2)
        for index, split in enumerate(("validation", "test"), 1):
            canvas.write_right_aligned(name_width + 2 + 11 * index, 0, split, palette.muted)
        for y, (snapshot, heading) in enumerate(self.entries, 1):
            mean, std, seed_count = get_best_scores(snapshot)
            canvas.write_text(0, y, "━", palette.get_color(y - 1))
            canvas.write_text(2, y, heading, max_width=name_width)
            scores = format_scores(snapshot.headline_metric, mean, std)
            for index, split in enumerate(("validation", "test"), 1):
                canvas.write_right_aligned(name_width + 2 + 11 * index, y, scores.get(split, "-"))
            details = [describe_split(snapshot.settings, seed_count), snapshot.headline_metric.title]
            details = details if snapshot.state.status == "finished" else [snapshot.state.status, *details]
            canvas[y : y + 1, name_width + 26 :].write_first_fitting(
                0, [", ".join(details), ", ".join(details[:-1])], palette.muted
            )


class OverlayScreen(BaseScreen):
    """Compares `runs`, a page at a time."""

    DEFAULT_CSS = "OverlayScreen ViewPane { height: 1fr; }"
    BINDINGS = [
        Binding("right,pagedown", "page(1)", "more runs", key_display="←→", tooltip="The next page of runs"),
        Binding("left,pageup", "page(-1)", "earlier runs", show=False, tooltip="The previous page of runs"),
        BACK_BINDING,
    ]

    def __init__(self, runs: Sequence[RunDirectory]) -> None:
        super().__init__()
        self._watchers = [RunWatcher(run) for run in runs]
        self.snapshots: list[RunSnapshot] = []
        self._page_index = 0

    def compose(self) -> ComposeResult:
        yield RunLegend()
        yield ViewPane([CurvesView, BoundaryView, SurfaceView])
        yield CachedFooter()

    def on_mount(self) -> None:
        self._poll_runs()

    def on_resize(self) -> None:
        self.action_page(0)

    def _read_snapshots(self) -> tuple[list[RunSnapshot], list[GraphlearnError]]:
        snapshots, errors = [], []
        for watcher in list(self._watchers):
            try:
                snapshots.append(watcher.read_snapshot())
            except GraphlearnError as error:
                errors.append(error)
                self._watchers.remove(watcher)
        return snapshots, errors

    @work
    async def _poll_runs(self) -> None:
        while True:
            self.snapshots, errors = await asyncio.to_thread(self._read_snapshots)
            for error in errors:
                self.app.show_error(error)
            self.action_page(0)
            if all(watcher.is_settled for watcher in self._watchers):
                return
            await asyncio.sleep(SLOW_LINK_POLL_SECONDS if self.app.slow_link else POLL_SECONDS)

    @property
    def _page_size(self) -> int:
        return max(2, min(self.size.height // 6, 9))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "page" or len(self._watchers) > self._page_size

    def action_page(self, step: int) -> None:
        if not self.snapshots or not self.app.is_running or not self.query(RunLegend):
            return
        run_count, page_size = len(self.snapshots), self._page_size
        self._page_index = (self._page_index + step) % -(-run_count // page_size)
        page = slice(self._page_index * page_size, (self._page_index + 1) * page_size)
        snapshots, headings = self.snapshots[page], build_run_headings(self.snapshots)[page]
        legend = self.query_one(RunLegend)
        legend.title = f"Runs {page.start + 1}-{page.start + len(snapshots)} of {run_count}"
        legend.entries, legend.styles.height = list(zip(snapshots, headings, strict=True)), len(snapshots) + 1
        legend.redraw_canvas()
        self.query_one(ViewPane).show_snapshots(snapshots, headings)
