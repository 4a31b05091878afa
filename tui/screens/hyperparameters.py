"""The Hyperparameters screen: the settings of a run, or of a sweep if any value is a list or a range."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from core import custom_code
from core.config.request import Request
from core.config.resolution import select_task
from core.config.setting_visibility import select_main_settings
from core.data.metadata import DatasetSummary
from core.data.text_format import format_count
from core.errors import GraphlearnError
from core.model_selection import sweeps
from core.models import registry
from core.storage.record import PlanKind
from core.storage.run import RunDirectory
from core.tasks.registry import describe_split
from tui.screens.base import BACK_BINDING, WORKFLOW_STEPS, BaseScreen, CachedFooter, make_enter_binding
from tui.state.settings_draft import STUDY_FIELDS, SettingsDraft, list_form_fields
from tui.state.sources import get_short_name
from tui.widgets.chrome import Breadcrumbs, to_content
from tui.widgets.form import Field, Form

SWEEP_HINT = "To sweep, type a list or a range: 0.01,0.1 or 0.001..0.1; hidden 16;64,64"


class HyperparametersScreen(BaseScreen):
    """A form that validates settings as they are typed, and starts training."""

    AUTO_FOCUS = "LineInput"
    VERTICAL_BREAKPOINTS = [(0, "short"), (50, "tall")]
    BINDINGS = [
        make_enter_binding("start", "start", "Start training"),
        Binding("ctrl+o", "toggle_all_settings", "all settings", tooltip="Show every setting, or only the main ones"),
        Binding("ctrl+r", "reset", "reset", tooltip="Undo every change to the form"),
        BACK_BINDING,
    ]

    def __init__(
        self, name: str, data_summary: DatasetSummary, request: Request, replaced_run: RunDirectory | None = None
    ) -> None:
        super().__init__(classes="editing" if replaced_run else None)
        self.data_name = get_short_name(name)
        self.data_summary = data_summary
        self.base_request = request
        self.replaced_run = replaced_run
        self.edits: dict[str, str] = {}
        self.shows_all = False
        self.draft = SettingsDraft.from_form(request, {}, data_summary)
        task = (
            self.draft.run_settings[0].task
            if self.draft.run_settings
            else select_task(request.settings, data_summary).name
        )
        models = [
            entry.name for entry in registry.list_task_models(task) if not entry.find_incompatibility(data_summary)
        ]
        fields = (
            Field(declaration, choices=models * (declaration.name == "model")) for declaration in list_form_fields()
        )
        self.form, self.plan_text = Form(fields, classes="box"), Static(classes="detail")
        self.form.border_title = "Change and run again" if replaced_run else "Hyperparameters"

    @classmethod
    def from_run(cls, run: RunDirectory) -> "HyperparametersScreen":
        """Create the screen with the settings of `run`, which the new run will replace."""
        record = run.record
        request = Request(record.source or {}, run.initial_settings, preset=record.preset)
        return cls(record.data.name, run.data_summary, request, run)

    def compose(self) -> ComposeResult:
        model_name = self.base_request.preset or custom_code.strip_directory(
            self.base_request.settings.get("model", WORKFLOW_STEPS[1])
        )
        yield Breadcrumbs([self.data_name, model_name, *WORKFLOW_STEPS[2:]], 2)
        yield self.form
        yield self.plan_text
        yield CachedFooter()

    def on_mount(self) -> None:
        self._update_form()
        if (
            self.replaced_run
            and self.replaced_run.read_state().status == "diverged"
            and "lr" in self.form.visible_names
        ):
            self.form.focus_field("lr")
        if not (
            self.replaced_run and self.replaced_run.read_control().paced
        ):  # a paced run's worker will soon be free for reuse
            self.app.start_worker()

    def _update_form(self, edited_name: str | None = None) -> None:
        draft = self.draft
        retained_names = [] if draft.run_settings else self.form.visible_names
        values: dict[str, str | None] = dict.fromkeys([*retained_names, *draft.errors, *filter(None, [edited_name])])
        visible_names = (
            draft.field_texts
            if self.shows_all
            else [*select_main_settings(draft.field_texts, self.data_summary), *self.edits, *STUDY_FIELDS]
        )
        values |= {
            name: None if name in self.edits else text
            for name, text in draft.field_texts.items()
            if name in visible_names
        }
        self.form.show_headings = self.shows_all
        self.form.show_values(values, draft.errors)
        hidden_count = len(draft.field_texts.keys() - values)
        self.form.border_subtitle = f"^o shows {hidden_count} more" if hidden_count else ""
        self.plan_text.update(Content("\n").join([self._render_plan(), to_content(SWEEP_HINT, "$text-muted")]))

    def _render_plan(self) -> Content:
        draft = self.draft
        if draft.errors:
            return to_content(f"Correct {', '.join(draft.errors)} to start.", "$error")
        description = (
            f"a sweep of {format_count(len(draft.run_settings), 'run')}"
            if draft.vary
            else custom_code.strip_directory(draft.run_settings[0].model)
        )
        return Content.assemble(
            "Enter starts ", (description, "bold $primary"), f" ({describe_split(draft.run_settings[0])})."
        )

    def on_form_edited(self, event: Form.Edited) -> None:
        self.edits[event.name] = event.text
        self.draft = SettingsDraft.from_form(self.base_request, self.edits, self.data_summary)
        self._update_form(event.name)

    def action_toggle_all_settings(self) -> None:
        self.shows_all = not self.shows_all
        self._update_form()

    def action_reset(self) -> None:
        self.edits = {}
        self.draft = SettingsDraft.from_form(self.base_request, {}, self.data_summary)
        self._update_form()

    def action_start(self) -> None:
        draft = self.draft
        if draft.errors:
            self.form.focus_field(next((name for name in self.form.visible_names if name in draft.errors), "model"))
        else:
            custom_code.register_trusted_references(sweeps.split_alternatives("model", self.edits.get("model", "")))
            kind = PlanKind.SWEEP if draft.vary else PlanKind.RUN
            self.app.start_training(draft.request, kind, draft.vary, self.replaced_run, on_error=self._show_error)

    def _show_error(self, error: GraphlearnError) -> None:
        """Show an `error` that only the worker can detect, such as a missing GPU, beside its field if it has one."""
        if error.field and error.field in self.draft.field_texts:
            self._update_form(error.field)
            self.form.focus_field(error.field, str(error))
        else:
            self.app.show_error(error)
