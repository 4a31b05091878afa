"""The Open screen: load the user's files, inspect the inferred schema, and correct it."""

from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input

from core.data import schema
from core.datasets import catalog
from core.errors import GraphlearnError
from core.settings.declarations import Declaration, format_value
from core.settings.source import Source
from core.worker.calls import DatasetDescription
from tui.screens import data_selection
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.dialogs import ChoiceDialog
from tui.state import column_roles
from tui.state.goals import Goal
from tui.widgets.chrome import Breadcrumbs, to_content
from tui.widgets.dataset_report import DatasetReportPanel
from tui.widgets.form import Field, Form
from tui.widgets.inputs import LineInput, PathInput, ValueInput
from tui.widgets.preview import Preview
from tui.widgets.table import Column, Row, Table, make_heading_row

PATH_PLACEHOLDERS = {"dataset": "edge list, table or graph", "nodes": "optional", "features": "optional"}
MAIN_SETTINGS = (*PATH_PLACEHOLDERS, "label")  # other settings are shown if set, invalid or requested
KEY_ROLES = ("id", "split", "side", "source", "target")
ROLE_TONES = {"left out": "warn", "name": "muted"} | dict.fromkeys(KEY_ROLES, "accent")
COLUMNS = [
    Column("column", min_width=8),
    Column("used as"),
    Column("note", min_width=14, drop_priority=1),
    Column("values", min_width=10),
]


def _make_field(declaration: Declaration) -> Field:
    if declaration.name in PATH_PLACEHOLDERS:
        return Field(declaration, PathInput, PATH_PLACEHOLDERS[declaration.name])
    return Field(declaration, ValueInput if declaration.choices else LineInput, "automatic")


def _drop_blank_values(source: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in source.items() if format_value(value)}


class FileScreen(BaseScreen):
    """A form of source settings, with the column roles, report and preview of the loaded files."""

    AUTO_FOCUS = "PathInput"
    BINDINGS = [
        make_enter_binding("continue", "go on", "Read the files; once they are read, go on"),
        Binding("r", "choose_role", "role", tooltip="Give this column any role"),
        Binding("l", "assign_role('label')", "label", tooltip="Make this column the label"),
        Binding("i", "assign_role('id')", "id", show=False, tooltip="Make this column the node id"),
        Binding("x", "toggle_role('left out')", "leave out", tooltip="Leave this column out, or undo that"),
        Binding(
            "k", "toggle_role('keep')", "keep", show=False, tooltip="Use this column although it was left out, or not"
        ),
        Binding(
            "ctrl+o", "toggle_all_settings", "settings", tooltip="Show or hide every setting of how the files are read"
        ),
        BACK_BINDING,
    ]

    def __init__(self, source: dict[str, Any], goal: Goal = Goal.PREDICT) -> None:
        super().__init__()
        self.source, self.goal = dict(source), goal
        self.data: DatasetDescription | None = None  # None while there are edits that have not been loaded
        self.has_asked_label = self.shows_all_settings = False
        names = {"dataset", *catalog.get_applicable_settings("a file")}
        fields = [_make_field(declaration) for name, declaration in Source.get_declarations().items() if name in names]
        self.form = Form(
            sorted(fields, key=lambda field: field.declaration.name not in MAIN_SETTINGS),
            value_fraction=0.38,
            classes="box",
        )
        self.table, self.report_panel, self.preview = Table(classes="box"), DatasetReportPanel(), Preview()
        self.form.border_title, self.table.border_title = "Files", "Columns"

    def compose(self) -> ComposeResult:
        yield Breadcrumbs([self.goal.title.rstrip("…"), "Open a file"])
        yield self.form
        with Horizontal(id="loaded-data"):
            yield self.table
            yield self.report_panel
            yield self.preview
        yield CachedFooter()

    def on_mount(self) -> None:
        self._update_form()
        self.report_panel.show_message(
            to_content("Type a path; Tab completes it.\nEnter reads the files.", "$text-muted")
        )
        if self.source:
            self._load_source(self.source)

    def _update_form(self, *invalid_names: str) -> None:
        """Update the form. The placeholder of an automatic setting shows its inferred value."""
        decisions = self.data.report.decisions if self.data else {}
        for name, field in self.form.fields.items():
            inferred_value = format_value(decisions[name].value) if name in decisions else ""
            placeholder = f"automatic: {inferred_value}" if inferred_value else "automatic"
            field.placeholder = PATH_PLACEHOLDERS.get(name) or to_content(placeholder).plain
        required_names = {*MAIN_SETTINGS, *_drop_blank_values(self.source), *invalid_names}
        visible_names = [name for name in self.form.fields if self.shows_all_settings or name in required_names]
        self.form.show_values(
            {name: to_content(format_value(self.source.get(name))).plain for name in visible_names}, {}
        )

    def action_toggle_all_settings(self) -> None:
        self.shows_all_settings = not self.shows_all_settings
        self.form.set_class(self.shows_all_settings, "all")
        self._update_form()
        name = self.form.visible_names[len(MAIN_SETTINGS)] if self.shows_all_settings else self.form.current_name
        self.form.focus_field(name)

    def on_form_edited(self, event: Form.Edited) -> None:
        self.source[event.name], self.data, self.has_asked_label = event.text, None, False

    def _load_source(self, source: dict[str, Any]) -> None:
        """Load `source`. If that fails, the previously loaded data is unchanged."""
        if source.get("dataset"):
            data_selection.load_source(
                self.app, _drop_blank_values(source), self._show_description, self._show_error, self.goal
            )
        else:
            self._show_error(GraphlearnError("Enter a file path.", "dataset"))

    def _show_description(self, data: DatasetDescription) -> None:
        self.source, self.data, self.shows_all_settings = dict(data.source), data, False
        self.form.remove_class("all")
        self._update_form()
        rows: list[Row] = []
        for table_name in (schema.NODES, schema.EDGES):
            columns = [column for column in data.report.columns if column.part == table_name]
            if columns and data.report.outline.edges is not None:
                rows.append(make_heading_row(f"Of the {table_name}"))
            for column_role in columns:
                cells = (
                    (column_role.role, ROLE_TONES.get(column_role.role, "good")),
                    (column_role.detail, "muted"),
                    ", ".join(column_role.examples),
                )
                rows.append(Row((table_name, column_role.name), [column_role.name, *cells]))
        self.table.empty_message = "No columns."
        self.table.show_rows(COLUMNS, rows)
        self.on_table_moved()
        self.report_panel.show_report(data.report, show_columns=False)
        self.preview.show_data(data)
        if rows:
            self.set_focus(self.table)
        if self.goal is Goal.PREDICT and data_selection.needs_label(data) and not self.has_asked_label:
            self.has_asked_label = True
            data_selection.ask_label(self.app, data, self._show_description)

    def _show_error(self, error: GraphlearnError) -> None:
        if self.data:
            self.app.show_error(error)
        elif error.field and error.field in self.form.fields:
            self._update_form(error.field)
            self.form.focus_field(error.field, str(error))
        else:
            self.report_panel.show_message(to_content(error, "$error"))

    @property
    def _selected_column(self) -> schema.ColumnRole | None:
        """The column under the cursor, or None."""
        columns = self.data.report.columns if self.data else []
        return next((column for column in columns if (column.part, column.name) == self.table.cursor_key), None)

    def on_table_moved(self) -> None:
        self.table.border_subtitle = to_content(self._selected_column.detail if self._selected_column else "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_column_action = action in ("assign_role", "toggle_role", "choose_role")
        return not is_column_action or (self._selected_column is not None and not isinstance(self.focused, Input))

    def action_assign_role(self, role: str | None) -> None:
        if not (role and self.data and (column := self._selected_column)):
            return
        if role in (*column_roles.list_allowed_roles(column, self.data.report), column_roles.KEEP):
            self._load_source(column_roles.assign_role(self.source, self.data.report, column, role))
        else:
            self.app.show_error(
                GraphlearnError(f"Column {column.name!r} cannot have the role {role!r}. Press r to list its roles.")
            )

    def action_toggle_role(self, role: str) -> None:
        if self.data and (column := self._selected_column):
            is_listed = column_roles.is_listed(self.source, self.data.report, column, role)
            self.action_assign_role(column_roles.AUTOMATIC if is_listed else role)

    def action_choose_role(self) -> None:
        if self.data and (column := self._selected_column):
            rows = [
                Row(role, [role, (column_roles.ROLE_DESCRIPTIONS[role], "muted")])
                for role in column_roles.list_allowed_roles(column, self.data.report)
            ]
            self.app.push_screen(ChoiceDialog(f"What is {column.name}?", rows), self.action_assign_role)

    def action_continue(self) -> None:
        if not self.data:
            self._load_source(self.source)
        elif self.data.report.outline.edges or self.goal is Goal.LABEL:
            data_selection.open_model_screen(self.app, self.data, self.goal)
        else:
            data_selection.confirm_dataset(self.app, self.data)
