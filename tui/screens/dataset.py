"""The first screen: dataset selection."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from core.datasets.catalog import BUILT_IN_DATASETS
from core.errors import GraphlearnError
from core.settings.declarations import format_value
from core.settings.source import Source
from core.storage import lookup
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.training.events import Status
from core.worker.calls import DatasetDescription, DescribeDataset
from tui.screens import data_selection
from tui.screens.base import WORKFLOW_STEPS, BaseScreen, CachedFooter, make_enter_binding
from tui.state import preferences
from tui.state.goals import Goal
from tui.state.sources import can_autoload, get_short_name, needs_download
from tui.widgets.chrome import Breadcrumbs, format_settings, to_content
from tui.widgets.dataset_report import DatasetReportPanel
from tui.widgets.inputs import FilterInput
from tui.widgets.preview import Preview
from tui.widgets.table import Column, Row, Table, make_heading_row

KIND_TITLES = {"points": "Points", "graph": "Graphs", "citation": "Citation graphs"}
TAGLINE = "Predict classes, numbers and links on a graph or a table, and watch it learn."
FORMATS_TEXT = "It reads edge lists and tables (CSV, Parquet, xlsx), GML, GraphML, GEXF, npz and more."
# Rows that open another screen: {heading: {(action,): (title, description)}}.
NAVIGATION_ROWS = {
    "Your data": {
        (f"open_for('{goal.name}')",): (goal.title, f"{goal.description}\n\n{FORMATS_TEXT}") for goal in Goal
    },
    "More": {
        ("lessons",): ("Lessons…", "Guided runs, from a perceptron to graph networks."),
        ("catalogue",): ("Netzschleuder…", "Search a public catalogue of networks. This needs the internet."),
    },
}
NAVIGATION_DESCRIPTIONS = {
    key: description for rows in NAVIGATION_ROWS.values() for key, (_, description) in rows.items()
}


class DatasetScreen(BaseScreen):
    """Lists built-in and recent datasets, with a preview and a report of the highlighted one."""

    AUTO_FOCUS = "Table"
    BINDINGS = [
        make_enter_binding("choose", "choose", "Go on with this dataset"),
        Binding("slash", "filter", "filter", tooltip="Filter the list"),
        Binding("e", "edit", "edit", tooltip="Change the generator's settings, or a file's columns"),
        Binding("o", "open_file", "open file", tooltip="Open a file of your own"),
        Binding("n", "catalogue", "Netzschleuder", show=False, tooltip="Search the Netzschleuder catalogue"),
        Binding("l", "lessons", "lessons", tooltip="List the lessons"),
        Binding("a", "attach", "attach", show=False, tooltip="Watch the run that is offered"),
        Binding("c", "resume", "resume", show=False, tooltip="Resume the interrupted run"),
    ]

    def __init__(self, source: dict[str, Any]) -> None:
        super().__init__()
        name = source.get("dataset", next(iter(BUILT_IN_DATASETS)))
        self.initial_dataset = name.lower() if name.lower() in BUILT_IN_DATASETS else name
        self.sources: dict[str, dict[str, Any]] = {name: {"dataset": name} for name in BUILT_IN_DATASETS}
        self.sources[self.initial_dataset] = source | {"dataset": self.initial_dataset}
        self.recent_sources: list[dict[str, Any]] = []
        self.displayed: tuple[dict[str, Any], DatasetDescription] | None = None
        self.banner_directory: RunDirectory | StudyDirectory | None = None
        self.is_resumable = False
        self.table, self.report_panel, self.preview = Table("Nothing matches."), DatasetReportPanel(), Preview()
        self.filter, self.run_banner = FilterInput(self.table), Static(id="run-banner")

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(WORKFLOW_STEPS, 0)
        yield Static(TAGLINE, id="tagline")
        yield self.run_banner
        with Horizontal():
            with Vertical(id="datasets", classes="box") as box:
                box.border_title = "Datasets"
                yield self.filter
                yield self.table
            with Container(id="about"):
                yield self.preview
                yield self.report_panel
        yield CachedFooter()

    def on_mount(self) -> None:
        self._update_table(self.initial_dataset)

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._refresh_contents)

    def _refresh_contents(self) -> None:
        """Start a worker and refresh the list. Called after the first paint, since worker startup competes for CPU."""
        if self.is_active:
            self.app.start_worker()
            self._update_table()
            self._describe_selection()
            self.run_worker(self._update_run_banner, group="banner", exclusive=True)  # type: ignore[arg-type]

    def _update_table(self, key: str | None = None) -> None:
        recent_sources = [source.get_non_default_values() for source in preferences.load_preferences().recent]
        self.sources |= {
            source["dataset"]: source for source in recent_sources if self.recent_sources or source["dataset"] != key
        }
        if self.is_mounted and recent_sources and recent_sources[:1] != self.recent_sources[:1]:
            key = recent_sources[0]["dataset"]  # it was just opened on another screen
        self.recent_sources = recent_sources
        user_datasets = dict.fromkeys([*(source["dataset"] for source in recent_sources), self.initial_dataset])
        groups = {"Recent": [(name, name) for name in user_datasets if name not in BUILT_IN_DATASETS]}
        for entry in BUILT_IN_DATASETS.values():
            groups.setdefault(KIND_TITLES[entry.kind], []).append((entry.name, f"{entry.name} {entry.summary}"))
        rows = []
        for title, names in groups.items():
            matches = [name for name, search_text in names if self.filter.is_match(f"{search_text} {title}")]
            cells = [[f"{name} (to download)" if needs_download(name) else get_short_name(name)] for name in matches]
            rows += [make_heading_row(title), *map(Row, matches, cells)] if matches else []
        rows = [*self._build_navigation_rows("Your data"), *rows, *self._build_navigation_rows("More")]
        self.table.show_rows([Column(min_width=8)], rows, key)

    def _build_navigation_rows(self, title: str) -> list[Row]:
        rows = [
            Row(key, [name])
            for key, (name, description) in NAVIGATION_ROWS[title].items()
            if self.filter.is_match(name + description)
        ]
        return [make_heading_row(title), *rows] if rows else []

    def on_input_changed(self) -> None:
        self._update_table()
        if self.filter.value:
            # Prefer a match in the name to a match in the description.
            keys = (row.key for row in self.table.rows if row.key and self.filter.is_match(str(row.cells[0])))
            self._update_table(next(keys, None))

    def on_table_moved(self) -> None:
        self.call_after_refresh(self._describe_selection)

    @property
    def source(self) -> dict[str, Any] | None:
        return self.sources.get(self.table.cursor_key)

    def _render_header(self, source: dict[str, Any]) -> Content:
        entry = BUILT_IN_DATASETS.get(source["dataset"])
        values = (entry.defaults if entry else {}) | {key: value for key, value in source.items() if key != "dataset"}
        settings = format_settings({name: get_short_name(format_value(value)) for name, value in values.items()})
        header = to_content(entry.summary if entry else get_short_name(source["dataset"]), "bold")
        return header + to_content(f"\n{settings}", "$text-muted") if settings else header

    def _describe_selection(self) -> None:
        source = self.source
        if not self.is_active or (self.displayed and self.displayed[0] == source):
            return
        self.refresh_bindings()
        self.workers.cancel_group(self, "describe")
        self.displayed = None
        self.preview.show_data(None)
        if source is None:
            self.report_panel.show_message(to_content(NAVIGATION_DESCRIPTIONS.get(self.table.cursor_key, "")))
        elif can_autoload(source):
            self.report_panel.show_message(self._render_header(source) + to_content("\nLoading…", "$text-muted"))
            self.run_worker(partial(self._fetch_description, source), group="describe")  # type: ignore[arg-type]
        else:
            action_text = "downloads it, once" if needs_download(source["dataset"]) else "loads it"
            self.report_panel.show_message(self._render_header(source) + f"\nEnter {action_text}.")

    async def _fetch_description(self, source: dict[str, Any]) -> None:
        try:
            self._show_description(source, await self.app.input_queue.send_call(DescribeDataset(source)))
        except GraphlearnError as error:
            self._show_error(error)

    def _show_description(self, source: dict[str, Any], data: DatasetDescription) -> None:
        self.displayed = source, data
        self.report_panel.show_report(data.report, self._render_header(source))
        self.preview.show_data(data)

    def _show_error(self, error: GraphlearnError) -> None:
        self.report_panel.show_message(to_content(error, "$error"))

    async def _update_run_banner(self) -> None:
        self.banner_directory, text = None, Content("")
        with suppress(GraphlearnError, OSError):
            directory = await asyncio.to_thread(lambda: lookup.find_newest_active() or lookup.find_newest_readable())
            if directory and ((status := directory.read_state().status).is_active or status == Status.INTERRUPTED):
                record = directory.record
                self.banner_directory, self.is_resumable = directory, status == Status.INTERRUPTED
                description = f"{directory.short_label} on {get_short_name(record.data.name)}"
                key_hints = "[b]a[/] looks at it, [b]c[/] resumes it." if self.is_resumable else "[b]a[/] attaches."
                text = to_content(f"{description[:34]} is {status}: ") + Content.from_markup(key_hints)
        self.run_banner.update(text)
        self.run_banner.display = bool(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "edit":
            entry = BUILT_IN_DATASETS.get(self.table.cursor_key)
            return bool(entry.defaults if entry else self.source)
        return {
            "attach": bool(self.banner_directory),
            "resume": bool(self.banner_directory) and self.is_resumable,
        }.get(action, True)

    async def action_choose(self) -> None:
        def handle_loaded(data: DatasetDescription) -> None:
            self.workers.cancel_group(self, "describe")
            self._show_description(source or {}, data)
            data_selection.confirm_dataset(self.app, data)

        self.table.focus()
        if self.table.cursor_key in NAVIGATION_DESCRIPTIONS:
            await self.run_action(self.table.cursor_key[0])
        elif source := self.source:
            if self.displayed and self.displayed[0] == source and source["dataset"] in BUILT_IN_DATASETS:
                data_selection.confirm_dataset(self.app, self.displayed[1])
            else:  # reload, since a file may have changed after it was displayed
                data_selection.load_source(self.app, source, handle_loaded, self._show_error)

    def action_filter(self) -> None:
        self.filter.focus()

    def action_edit(self) -> None:
        from tui.screens.dialogs import SettingsDialog

        def apply_settings(values: dict[str, Any] | None) -> None:
            if values is not None:
                self.sources[name] = {"dataset": name} | dict(values.items() - defaults.items())

        if (name := self.table.cursor_key) in BUILT_IN_DATASETS:
            defaults = BUILT_IN_DATASETS[name].defaults
            values = {setting: self.sources[name].get(setting, default) for setting, default in defaults.items()}
            self.app.push_screen(SettingsDialog(f"Generate {name}", "apply", [Source], values), apply_settings)
        else:
            self.action_open_file(self.source)

    def action_open_for(self, goal: str) -> None:
        self.action_open_file(goal=Goal[goal])

    def action_open_file(self, source: dict[str, Any] | None = None, goal: Goal = Goal.PREDICT) -> None:
        from tui.screens.files import FileScreen

        self.app.push_screen(FileScreen(source or {}, goal))

    def action_catalogue(self) -> None:
        from tui.screens.catalogue import CatalogueScreen

        self.app.push_screen(CatalogueScreen())

    def action_lessons(self) -> None:
        from tui.screens.lessons import LessonsScreen

        self.app.push_screen(LessonsScreen())

    def action_attach(self) -> None:
        if self.banner_directory:
            self.app.open_directory(self.banner_directory)

    def action_resume(self) -> None:
        if self.banner_directory:
            self.app.resume_training(self.banner_directory)
