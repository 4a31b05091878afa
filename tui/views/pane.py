"""The bordered pane that shows one view at a time, with tabs above it and the view's key hints below."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.style import Style

from tui.state.run_watcher import RunSnapshot
from tui.views.view import View


class ViewPane(Container):
    """A tabbed container of the views that apply to a run."""

    DEFAULT_CSS = """
    ViewPane { border: round $primary; border-title-color: $text-muted; border-subtitle-color: $text-muted; }
    ViewPane { border-subtitle-align: left; }
    """
    BINDINGS = [
        Binding("1", "open(0)", "View by number", show=False, key_display="1-9"),
        *(Binding(str(number + 1), f"open({number})", show=False, system=True) for number in range(1, 9)),
        Binding("tab", "turn(1)", "Next view", show=False),
        Binding("shift+tab", "turn(-1)", "Previous view", show=False),
    ]

    def __init__(self, views: Sequence[type[View]], initial_view: str = "") -> None:
        super().__init__()
        self.views = [view() for view in views]
        self.requested_view = initial_view.lower()  # a view title; that view opens as soon as it applies to the run
        self.tabs: list[View] = []
        self.current_view: View | None = None
        self._last_arguments: tuple[Sequence[RunSnapshot], Sequence[str]] = (), ()
        self._selected_id: str | None = None

    def compose(self) -> ComposeResult:
        for view in self.views:
            view.display = False
            yield view

    def show_snapshots(self, snapshots: Sequence[RunSnapshot], headings: Sequence[str] = ()) -> int:
        """Show `snapshots`; the last determines the tabs.

        Returns the estimated number of bytes sent to the terminal.
        """
        self._last_arguments = snapshots, headings
        tabs = [view for view in self.views if view.suits(snapshots[-1])]
        current_view = next((view for view in tabs if view.TITLE.lower() == self.requested_view), tabs[0])
        if has_changed := (tabs, current_view) != (self.tabs, self.current_view):
            self.tabs, self.current_view = tabs, current_view
            current_view.display = True
            self.screen.set_focus(current_view)
            for view in self.views:
                view.display = view is current_view
        byte_count = current_view.show_snapshots(snapshots, headings, self._selected_id)
        if has_changed:
            self._update_border()
        return byte_count

    def action_open(self, index: int) -> None:
        if index < len(self.tabs):
            self.requested_view = self.tabs[index].TITLE.lower()
            self.show_snapshots(*self._last_arguments)

    def action_turn(self, step: int) -> None:
        if self.current_view:
            self.action_open((self.tabs.index(self.current_view) + step) % len(self.tabs))

    def on_view_chose(self, event: View.Chose) -> None:
        self._selected_id = event.row_id
        for view in self.views:
            view.explanation = event.explanation
        self.show_snapshots(*self._last_arguments)

    def on_resize(self) -> None:
        self._update_border()

    def _render_tabs(self, current_index: int, title_count: int) -> Content:
        """Render every tab's number, with titles for the `title_count` tabs around `current_index`."""
        first_index = min(max(current_index - (title_count - 1) // 2, 0), len(self.tabs) - title_count)
        tabs = []
        for index, view in enumerate(self.tabs):
            title = (
                f"{index + 1} {view.get_tab_title(self._last_arguments[0][-1])}"
                if first_index <= index < first_index + title_count
                else str(index + 1)
            )
            tab = Content.styled(title, "bold underline $primary" if index == current_index else "")
            tabs.append(tab.stylize(Style.from_meta({"@click": f"open({index})"})))
        return Content("  " if title_count == len(self.tabs) else " ").join(tabs)

    def _update_border(self) -> None:
        if not self.current_view:
            return
        max_width = self.outer_size.width - 6
        current_index, tab_count = self.tabs.index(self.current_view), len(self.tabs)
        lines = (self._render_tabs(current_index, title_count) for title_count in range(tab_count, 0, -1))
        self.border_title = next(
            (line for line in lines if line.cell_length <= max_width), self._render_tabs(current_index, 1)
        )
        self.border_subtitle = self.current_view.render_hints(max_width)
