"""The Runs screen: all runs, whether started from the app, the command line or a script."""

import asyncio

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.errors import InputError
from core.storage import lookup
from core.storage.run import RunDirectory
from core.tasks.registry import describe_split
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.dialogs import ConfirmDialog, PromptDialog
from tui.state.run_list import RunList
from tui.widgets.chrome import Breadcrumbs, format_settings, to_content
from tui.widgets.inputs import FilterInput
from tui.widgets.run_table import SORT_ORDERS, RunRow, build_run_table
from tui.widgets.table import Table

INITIAL_RUN_COUNT = 60  # runs shown before the remainder are read
BORDER_HINT_KEYS = set("ncsdbx")  # keys that do not fit in the footer
ACTIVE_POLL_SECONDS, IDLE_POLL_SECONDS = 1.0, 3.0


class RunsScreen(BaseScreen):
    """A filterable, sortable table of runs, which polls the storage directory for changes."""

    AUTO_FOCUS = "Table"
    BINDINGS = [
        make_enter_binding("open", "open", "Watch this run"),
        Binding("slash", "filter", "filter", tooltip="Filter by any words, such as: cora gcn lr=0.01"),
        Binding("o", "order", "order", tooltip=f"Order by {', '.join(SORT_ORDERS)}"),
        Binding("space", "mark", "mark", tooltip="Mark this run, or unmark it"),
        Binding("v", "overlay", "overlay", tooltip="Overlay the marked runs"),
        Binding("u", "unmark", "unmark", show=False, tooltip="Unmark all"),
        Binding("e", "edit", "rerun", tooltip="Run it again with changes"),
        Binding("n", "name", "name", show=False, tooltip="Name this run"),
        Binding("c", "resume", "continue", show=False, tooltip="Continue a stopped run, or extend a finished one"),
        Binding("s", "stop", "stop", show=False, tooltip="Stop this run"),
        Binding("d,delete", "delete", "delete", show=False, tooltip="Delete the marked runs, or else this one"),
        Binding("b", "batch", "leaderboard", show=False, tooltip="Open the leaderboard that this run is part of"),
        Binding("p", "predictions", "predictions", show=False, tooltip="Save the predictions"),
        Binding("x", "export", "export", show=False, tooltip="Export the config, a script, figures and more"),
        Binding("r", "app.runs", show=False),
        BACK_BINDING,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.run_rows: dict[str, RunRow] = {}
        self.marked_ids: list[str] = []
        self.order_name = next(iter(SORT_ORDERS))
        self._run_list, self._refresh_requested = RunList(), asyncio.Event()
        self.table, self.detail = Table("Reading the runs…"), Static()
        self.filter = FilterInput(self.table)

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(["Runs"])
        with Vertical(id="list", classes="box"):
            yield self.filter
            yield self.table
        with VerticalScroll(classes="box detail"):
            yield self.detail
        yield CachedFooter()

    def on_mount(self) -> None:
        try:
            self._set_runs(self._read_runs(INITIAL_RUN_COUNT))
        except OSError as error:
            self.app.show_error(error)
        else:
            self.run_worker(self._poll_runs)  # type: ignore[arg-type]

    def on_screen_resume(self) -> None:
        self._refresh_requested.set()

    def _read_runs(self, limit: int | None = None) -> dict[str, RunRow]:
        run_rows = {}
        for entry in self._run_list.read_runs(limit):
            cached_row = self.run_rows.get(entry.run.id)
            run_rows[entry.run.id] = (
                cached_row if cached_row and cached_row.entry is entry else RunRow.from_entry(entry)
            )
        return run_rows

    async def _poll_runs(self) -> None:
        while True:
            self._refresh_requested.clear()
            has_active_run = any(run_row.entry.state.is_active for run_row in self.run_rows.values())
            poll_seconds = ACTIVE_POLL_SECONDS if has_active_run else IDLE_POLL_SECONDS
            try:
                if self.is_current and (run_rows := await asyncio.to_thread(self._read_runs)) != self.run_rows:
                    self._set_runs(run_rows)
                await asyncio.wait_for(self._refresh_requested.wait(), poll_seconds)
            except TimeoutError:
                continue
            except OSError as error:
                return self.app.show_error(error)

    def _set_runs(self, run_rows: dict[str, RunRow]) -> None:
        self.run_rows, self.marked_ids = run_rows, [key for key in self.marked_ids if key in run_rows]
        self._update_table()

    def _update_table(self) -> None:
        matching_rows = [run_row for run_row in self.run_rows.values() if self.filter.is_match(run_row.search_text)]
        self.table.empty_message = (
            "Nothing matches." if self.run_rows else "No runs yet. Escape goes back to start one."
        )
        self.table.show_rows(*build_run_table(matching_rows, self.order_name, set(self.marked_ids)))
        box, run_count = self.query_one("#list"), len(self.run_rows)
        count_text = f"{len(matching_rows):,} of {run_count:,}" if len(matching_rows) < run_count else f"{run_count:,}"
        box.border_title = f"Runs, by {self.order_name}"
        box.border_subtitle = f"{len(self.marked_ids)} marked · {count_text}" if self.marked_ids else count_text
        self.on_table_moved()

    def on_input_changed(self) -> None:
        self._update_table()

    def on_table_moved(self) -> None:
        box, run_row, paragraphs = self.query_one(".detail"), self.run_rows.get(self.table.cursor_key), []
        if run_row and run_row.entry.state.error:
            paragraphs.append(to_content(run_row.entry.state.error, "$warning"))
        if run_row and (record := run_row.entry.record):
            split = describe_split(run_row.entry.run.settings)
            paragraphs.append(
                to_content(f"{record.name}: " if record.name else "", "bold") + f"{run_row.metric_title} on {split}"
            )
            paragraphs.append(to_content(format_settings(run_row.settings), "$text-muted"))
        box.border_title = to_content(run_row.id) if run_row else None
        bindings = (binding for binding in Binding.make_bindings(self.BINDINGS) if binding.key in BORDER_HINT_KEYS)
        hints = (
            f"{binding.key} {binding.description}" for binding in bindings if self.check_action(binding.action, ())
        )
        box.border_subtitle = " · ".join(hints)
        self.detail.update(Content("\n").join(paragraphs))
        self.refresh_bindings()

    @property
    def selected_run(self) -> RunDirectory:
        return RunDirectory(self.run_rows[self.table.cursor_key].entry.run.path)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run_row = self.run_rows.get(self.table.cursor_key)
        is_readable = bool(run_row and not run_row.entry.is_corrupt)
        is_active = bool(run_row and run_row.entry.state.is_active)
        return {
            **dict.fromkeys(("open", "mark", "edit", "name", "predictions", "export"), is_readable),
            **dict.fromkeys(("overlay", "unmark"), bool(self.marked_ids)),
            "resume": bool(run_row and is_readable and not is_active and run_row.entry.state.status != "diverged"),
            "stop": is_active,
            "delete": bool(run_row or self.marked_ids),
            "batch": bool(run_row and run_row.entry.record and run_row.entry.record.batch),
        }.get(action, True)

    def action_open(self) -> None:
        if self.filter.has_focus:
            self.table.focus()
        else:
            self.app.open_directory(self.selected_run)

    def action_filter(self) -> None:
        self.filter.focus()

    def action_order(self) -> None:
        orders = list(SORT_ORDERS)
        self.order_name = orders[(orders.index(self.order_name) + 1) % len(orders)]
        self._update_table()
        self.table.action_cursor(-len(self.table.rows))

    def action_mark(self) -> None:
        key = self.table.cursor_key
        if key in self.marked_ids:
            self.marked_ids.remove(key)
        else:
            self.marked_ids.append(key)
        self._update_table()
        self.table.action_cursor(1)

    def action_unmark(self) -> None:
        self.marked_ids = []
        self._update_table()

    def action_overlay(self) -> None:
        from tui.screens.overlay import OverlayScreen

        marked_runs = [RunDirectory(self.run_rows[key].entry.run.path) for key in self.marked_ids]
        self.app.push_screen(OverlayScreen(marked_runs))

    def action_edit(self) -> None:
        self.app.edit_run(self.selected_run)

    def action_resume(self) -> None:
        self.app.resume_training(self.selected_run)

    def action_stop(self) -> None:
        self.app.stop_training(self.selected_run)
        self._refresh_requested.set()

    def action_predictions(self) -> None:
        self.app.save_predictions(self.selected_run)

    def action_export(self) -> None:
        self.app.open_export_dialog(self.selected_run)

    def action_batch(self) -> None:
        if not (study_directory := lookup.find_parent_study(self.selected_run)):
            raise InputError("The comparison or sweep that this run belonged to has been deleted.")
        self.app.open_directory(study_directory)

    def action_name(self) -> None:
        run = self.selected_run

        async def rename_run(name: str) -> None:
            await asyncio.to_thread(run.update_record, name=name)
            self._refresh_requested.set()

        self.app.open_dialog(PromptDialog("Name this run", str(run.record.name)), "Saving", rename_run)

    def action_delete(self) -> None:
        runs = [self.run_rows[key].entry.run for key in self.marked_ids or [self.table.cursor_key]]
        if any(self.run_rows[run.id].entry.state.is_active for run in runs):
            raise InputError("An active run cannot be deleted. Stop it first, with s.")

        async def delete_runs(_: bool) -> None:
            for run in runs:
                await asyncio.to_thread(lookup.delete_run, run)
            self._set_runs(await asyncio.to_thread(self._read_runs))

        description = f"the {len(runs):,} marked runs" if len(runs) > 1 else f"the run {runs[0].id}"
        dialog = ConfirmDialog("delete", f"Delete {description}, including weights? This cannot be undone.")
        self.app.open_dialog(dialog, "Deleting", delete_runs)
