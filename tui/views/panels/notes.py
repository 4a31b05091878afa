"""The notes panel: a run's errors, lesson, notes and non-default settings."""

from typing import Any

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.config.setting_visibility import find_default_settings
from core.settings.declarations import format_value
from tui.state.run_watcher import RunSnapshot
from tui.widgets.chrome import to_content


def _build_paragraphs(snapshot: RunSnapshot) -> list[tuple[str, str]]:
    """Return (text, style) for each paragraph about `snapshot`, the most urgent first."""
    state, lesson = snapshot.state, snapshot.lesson
    errors = dict.fromkeys(filter(None, [state.error, *(seed.error for seed in state.seeds if not state.is_active)]))
    paragraphs = [(error, "bold $text-error") for error in errors]
    if state.status in ("stopped", "interrupted"):
        paragraphs.append(("Press c to continue from the last checkpoint.", "$text-warning"))
    if lesson:
        paragraphs += [(lesson.question, "bold"), (f"Watch: {lesson.watch}", ""), (f"Next: {lesson.next}", "")]
    notes = dict.fromkeys([*snapshot.notes, *(snapshot.scene.notes if snapshot.scene else [])])
    return paragraphs + [(note, "") for note in notes]


class NotesPanel(VerticalScroll, can_focus=False):
    """A scrollable panel of text about a run."""

    _last_arguments: object = None

    def compose(self) -> ComposeResult:
        yield Static()

    def show_snapshot(self, snapshot: RunSnapshot) -> None:
        """Show the errors, lesson, notes and non-default settings of `snapshot`."""
        paragraphs = _build_paragraphs(snapshot)
        title = "Notes" if snapshot.state.error or not snapshot.lesson else snapshot.lesson.title
        hidden_names = find_default_settings(snapshot.settings, snapshot.data_summary) | {"dataset"}
        changed_settings = {name: value for name, value in snapshot.setting_values.items() if name not in hidden_names}
        paragraphs.append(
            ("Settings that are not the defaults:" if changed_settings else "Default settings.", "$text-muted")
        )
        self.show_text(title, paragraphs, changed_settings)

    def show_text(self, title: str, paragraphs: list[tuple[str, str]], values: dict[str, Any] | None = None) -> None:
        """Show `paragraphs` of (text, style), then the settings in `values`. Does nothing if they are unchanged."""
        if (title, paragraphs, values) == self._last_arguments:
            return
        self._last_arguments = title, paragraphs, values
        self.border_title = to_content(title)
        formatted_values = {name: format_value(value) for name, value in (values or {}).items() if format_value(value)}
        settings = Content("\n").join(
            to_content(f"{name:14}", "$text-muted") + to_content(text) for name, text in formatted_values.items()
        )
        separator = Content("\n\n" if self.screen.size.height >= 30 else "\n")
        self.query_one(Static).update(
            separator.join([*(to_content(text, style) for text, style in paragraphs), settings])
        )

    def watch_show_vertical_scrollbar(self, overflows: bool) -> None:
        self.border_subtitle = "i more" if overflows else ""

    def show_next_page(self) -> None:
        """Scroll down one page, wrapping from the last page to the first."""
        at_end = self.scroll_y >= self.max_scroll_y
        self.scroll_to(y=0 if at_end else self.scroll_y + max(self.size.height - 1, 1), animate=False)
