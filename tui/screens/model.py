"""The Model screen: select a model or a preset, or compare all models."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Static

from core import custom_code
from core.config import presets
from core.config.request import Request
from core.config.resolution import find_incompatibility, select_suggestion
from core.errors import GraphlearnError, InputError
from core.model_selection.race_candidates import has_race
from core.models import registry
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.storage.record import PlanKind
from core.tasks.registry import LINKS, TASKS, TaskEntry, infer_task
from core.worker.calls import DatasetDescription, SelectModel
from tui.screens.base import BACK_BINDING, WORKFLOW_STEPS, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.dialogs import PromptDialog, SettingsDialog
from tui.state.goals import Goal
from tui.state.sources import get_short_name
from tui.widgets.chrome import Breadcrumbs, format_settings, to_content
from tui.widgets.dataset_report import DatasetReportPanel
from tui.widgets.inputs import PathInput
from tui.widgets.preview import Preview
from tui.widgets.table import Column, Row, Table, make_heading_row

COMPARISON_SETTINGS = ("seeds", "budget", "split", "folds", "score", "device", "workers")
RACE_MESSAGE = "Racing a few models on the validation rows…"
LABELLING_KEY = "label nodes"
LABELLING_DESCRIPTION = (
    "Shows the nodes whose labels help most, and learns as you answer. Answers get a file of their own."
)


def _find_presets(dataset: str) -> dict[str, Request]:
    requests = {}
    for name in presets.list_preset_paths():
        with suppress(InputError):  # the Lessons screen reports invalid preset files
            if presets.find_preset(name).values.get("dataset") == dataset:
                requests[name] = Request.from_values({}, preset=name)
    return requests


class ModelScreen(BaseScreen):
    """Lists the models for each task that the dataset supports."""

    AUTO_FOCUS = "Table"
    BINDINGS = [
        make_enter_binding("choose", "choose", "Go on with this model"),
        Binding("c", "compare", "compare all", tooltip="Rank the models that suit this data and task"),
        Binding("C", "compare_with", "with settings", tooltip="Compare, choosing the seeds, split and time budget"),
        Binding("l", "label", "label", show=False, tooltip="Label the nodes that would help most"),
        BACK_BINDING,
    ]

    def __init__(self, data: DatasetDescription, goal: Goal = Goal.PREDICT) -> None:
        super().__init__()
        self.data, self.data_summary, self.goal = data, data.report.outline, goal
        self.presets = _find_presets(data.source["dataset"])
        self.table, self.detail = Table(classes="box"), Static()
        self.table.border_title = "Models"
        self.implied_task = LINKS if goal is Goal.RECOMMEND else infer_task(self.data_summary)
        supported_tasks = [
            task for task in (self.implied_task, *TASKS.values()) if not task.find_incompatibility(self.data_summary)
        ]
        self.supported_tasks = supported_tasks or [self.implied_task]
        self.suggestion = select_suggestion(self.supported_tasks[0], self.data_summary)  # until the race ends
        self.is_racing = bool(supported_tasks) and has_race(supported_tasks[0])

    def compose(self) -> ComposeResult:
        yield Breadcrumbs([get_short_name(self.data.report.name), *WORKFLOW_STEPS[1:]], 1)
        with Horizontal():
            with Vertical(id="models"):
                yield self.table
                with VerticalScroll(classes="box detail", can_focus=False):
                    yield self.detail
            with Vertical(id="side"):
                yield Preview()
                yield DatasetReportPanel()
        yield CachedFooter()

    def on_mount(self) -> None:
        self._show_rows()
        self.query_one(Preview).show_data(self.data)
        self.query_one(DatasetReportPanel).show_report(self.data.report)
        if self.is_racing:
            self.run_worker(self._race_in_background())

    @property
    def suggested_key(self) -> tuple[str, str]:
        return self.suggestion.model, self.supported_tasks[0].name

    async def _race_in_background(self) -> None:
        with suppress(GraphlearnError):  # choosing the suggested model repeats the call, and reports the error
            await self._race_models()

    async def _race_models(self) -> None:
        """Suggest the winner of the worker's race. The cursor follows, unless the user has moved it."""
        request = Request(self.data.source, {"task": self.supported_tasks[0].name})
        suggestion = await self.app.input_queue.send_call(SelectModel(request))
        if self.is_racing:
            cursor_key = None if self.table.cursor_key == self.suggested_key else self.table.cursor_key
            self.suggestion, self.is_racing = suggestion or self.suggestion, False
            self._show_rows(cursor_key or self.suggested_key)
            self._show_detail()

    def _show_rows(self, cursor_key: Any = None) -> None:
        """Fill the table, with the cursor on `cursor_key`, or else on the row that suits the user's goal."""
        implied_task, supported_tasks = self.implied_task, self.supported_tasks
        can_label = not self.data_summary.quantity and self.data_summary.labelled < self.data_summary.nodes
        prefers_labelling = self.goal is Goal.LABEL or (self.goal is Goal.PREDICT and not self.data_summary.labelled)
        is_labelling_first = can_label and prefers_labelling
        labelling_rows = [
            make_heading_row("Labels"),
            Row(LABELLING_KEY, [(LABELLING_KEY, "accent"), "Answer for the nodes that help most."]),
        ]
        rows = list(labelling_rows) if is_labelling_first else []
        for task in {task.name: task for task in (implied_task, *supported_tasks)}.values():
            rows += (
                [] if is_labelling_first and task.find_incompatibility(self.data_summary) else self._build_rows(task)
            )
        rows += labelling_rows if can_label and not is_labelling_first else []
        rows += [make_heading_row("Presets for this data")] if self.presets else []
        rows += [
            Row(name, [name, (format_settings(preset.settings), "muted")]) for name, preset in self.presets.items()
        ]
        self.table.show_rows(
            [Column(min_width=20), Column(min_width=10)],
            rows,
            cursor_key or (LABELLING_KEY if is_labelling_first else self.suggested_key),
        )

    def _build_rows(self, task: TaskEntry) -> list[Row]:
        """Build the rows for `task`. Unavailable models are grouped into one row per reason."""
        rows, unavailable_by_reason = [make_heading_row(task.title)], defaultdict(list)
        for entry in registry.list_task_models(task.name):
            key = entry.name, task.name
            if reason := find_incompatibility(entry, task, self.data_summary):
                unavailable_by_reason[reason].append(entry.name)
            else:
                name, summary = entry.name, entry.summary
                if key == self.suggested_key:
                    name, summary = (
                        ("auto (suggested)", RACE_MESSAGE) if self.is_racing else (f"{name} (suggested)", summary)
                    )
                rows.append(Row(key, [(name, "accent"), summary]))
        if (
            not find_incompatibility(
                custom_entry := registry.find_models_by_name(registry.CUSTOM)[0], task, self.data_summary
            )
            and task.name in custom_entry.tasks
        ):
            rows.append(Row((custom_entry.name, task.name), [("your own…", "accent"), custom_entry.summary]))
        for reason, (first_name, *other_names) in unavailable_by_reason.items():
            name = f"{first_name} and {len(other_names)} more" if other_names else first_name
            rows.append(Row((first_name, task.name), [(name, "muted"), (f"✕ {reason}", "muted")]))
        return rows

    @property
    def request(self) -> Request:
        """The request for the row under the cursor."""
        if preset := self.presets.get(self.table.cursor_key):
            return Request(preset.source | self.data.source, preset.settings, preset=preset.preset)
        model, task = self.table.cursor_key
        suggestion = self.suggestion if self.table.cursor_key == self.suggested_key else None
        return Request(self.data.source, {"model": model, "task": task}, suggestion=suggestion)

    @property
    def _is_choice_pending(self) -> bool:
        return self.is_racing and self.table.cursor_key == self.suggested_key

    def on_table_moved(self) -> None:
        self.refresh_bindings()
        self._show_detail()

    def _show_detail(self) -> None:
        if self.table.cursor_key == LABELLING_KEY:
            name, text = LABELLING_KEY, to_content(LABELLING_DESCRIPTION)
        elif self._is_choice_pending:
            name, text = "auto", to_content(RACE_MESSAGE)
        elif self.table.cursor_key in self.presets:
            name = self.table.cursor_key
            text = to_content(format_settings(self.presets[self.table.cursor_key].settings))
        else:
            entry = registry.find_model(*self.table.cursor_key)
            name = entry.name
            text = to_content(f"{entry.summary}\n") + to_content(format_settings(entry.defaults), "$text-muted")
            if self.table.cursor_key == self.suggested_key and self.suggestion.reason:
                text = to_content(f"Suggested: {self.suggestion.reason}.\n") + to_content(
                    format_settings(entry.defaults | self.suggestion.settings), "$text-muted"
                )
            if reason := find_incompatibility(entry, TASKS[self.table.cursor_key[1]], self.data_summary):
                text = to_content(f"Unavailable: {reason}.", "$warning") + "\n" + text
        self.query_one(".detail").border_title = to_content("your own" if name == registry.CUSTOM else name)
        self.detail.update(text)

    def action_choose(self) -> None:
        def use_custom_model(reference: str | None) -> None:
            if reference and not custom_code.is_reference(reference):
                self.app.show_error(InputError(f"Name your model as FILE.py:NAME or module:NAME, not {reference!r}."))
            elif reference:
                custom_code.register_trusted_references([reference])
                self._open_hyperparameters(
                    replace(request, settings=request.settings | {"model": custom_code.resolve_reference(reference)})
                )

        async def choose_after_race() -> None:
            await self._race_models()  # queued behind the background call, whose result the worker caches
            self.action_choose()

        if self.table.cursor_key == LABELLING_KEY:
            self.action_label()
            return
        if self._is_choice_pending:
            self.app.input_queue.run_blocking("Selecting a model", choose_after_race)
            return
        request = self.request
        request.resolve_settings(self.data_summary)  # raises an error with the reason if this model cannot run
        if request.settings.get("model") == registry.CUSTOM:
            self.app.push_screen(
                PromptDialog("Your model, such as idea.py:make", "", "go on", PathInput()), use_custom_model
            )
        else:
            self._open_hyperparameters(request)

    def _open_hyperparameters(self, request: Request) -> None:
        from tui.screens.hyperparameters import HyperparametersScreen

        self.app.push_screen(HyperparametersScreen(self.data.report.name, self.data_summary, request))

    def action_label(self) -> None:
        self.app.open_labelling_screen(self.data.source)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action.startswith("compare") and self.table.cursor_key == LABELLING_KEY)

    def action_compare(self) -> None:
        self._start_comparison({})

    def action_compare_with(self) -> None:
        dialog = SettingsDialog(
            "Compare the models", "start", [Settings, StudySettings], dict.fromkeys(COMPARISON_SETTINGS)
        )
        self.app.push_screen(dialog, self._start_comparison)

    def _start_comparison(self, values: dict[str, Any] | None) -> None:
        if values is not None:
            request = Request.from_values(values | {"task": self.request.settings.get("task")})
            self.app.start_training(replace(request, source=self.data.source), PlanKind.COMPARE)
