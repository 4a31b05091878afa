"""The Lessons screen. Each lesson has a question, what to watch for, and what to try next."""

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.config import presets
from core.config.request import Request
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.widgets.chrome import Breadcrumbs, format_settings, to_content
from tui.widgets.table import Column, Row, Table, make_heading_row


class LessonsScreen(BaseScreen):
    """Lists the lessons and any unreadable preset files, and starts the selected lesson."""

    AUTO_FOCUS = "Table"
    BINDINGS = [make_enter_binding("start", "start", "Start this lesson"), BACK_BINDING]

    def __init__(self) -> None:
        super().__init__()
        lesson_presets, self.load_errors = presets.load_lessons()
        self.lessons = {preset.name: preset for preset in lesson_presets}
        self.table, self.description = Table(id="names", classes="box"), Static()
        self.table.border_title = "Lessons"

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(["Lessons"])
        with Horizontal():
            yield self.table
            with VerticalScroll(id="description", classes="box"):
                yield self.description
                yield Static(id="preset")
        yield CachedFooter()

    def on_mount(self) -> None:
        titles = [(name, str(preset.lesson.title)) for name, preset in self.lessons.items() if preset.lesson]
        rows = [Row(name, [(str(number), "muted"), title]) for number, (name, title) in enumerate(titles, 1)]
        if self.load_errors:
            rows.append(make_heading_row("Files that cannot be read"))
        rows += [Row(index, ["", (error, "bad")]) for index, error in enumerate(self.load_errors)]
        self.table.show_rows([Column(align_right=True), Column(min_width=10)], rows)

    def on_table_moved(self) -> None:
        preset, box = self.lessons.get(self.table.cursor_key), self.query_one("#description")
        self.query_one("#preset", Static).update(
            to_content(f"Preset {preset.name}\n{format_settings(preset.values)}" if preset else "")
        )
        if preset and (lesson := preset.lesson):
            paragraphs = [
                to_content(lesson.question, "bold"),
                to_content("Watch\n", "bold $primary") + to_content(lesson.watch),
                to_content("Try next\n", "bold $primary") + to_content(lesson.next),
            ]
            box.border_title = to_content(lesson.title)
            self.description.update(Content("\n\n").join(paragraphs))
        else:
            box.border_title = "Not a lesson"
            self.description.update(to_content(self.load_errors[self.table.cursor_key], "$error"))

    def action_start(self) -> None:
        if self.table.cursor_key in self.lessons:
            self.app.start_training(Request.from_values({}, preset=self.table.cursor_key))
