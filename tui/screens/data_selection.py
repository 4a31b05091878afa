"""The steps from a data source to the Model screen, shared by the three screens that select data."""

from collections.abc import Callable
from typing import Any

from core.data.schema import NODES, AmbiguousInputError
from core.datasets.catalog import BUILT_IN_DATASETS
from core.worker.calls import DatasetDescription, DescribeDataset
from tui.input_queue import ErrorCallback
from tui.screens.base_app import BaseApp
from tui.state import preferences
from tui.state.goals import Goal
from tui.state.sources import get_short_name
from tui.widgets.table import Row

MAX_NUMERIC_CANDIDATE_COUNT = 20  # other columns can be selected as the label on the Open screen


def load_source(
    app: BaseApp,
    source: dict[str, Any],
    on_success: Callable[[DatasetDescription], None],
    on_error: ErrorCallback | None = None,
    goal: Goal = Goal.PREDICT,
) -> None:
    """Load `source` in the worker and pass its description to `on_success`. Prompt if its schema is ambiguous."""

    async def describe_source() -> None:
        nonlocal source
        try:
            description = await app.input_queue.send_call(DescribeDataset(source))
            if goal is Goal.RECOMMEND and description.report.outline.edges is None and "form" not in source:
                source = source | {"form": "edges"}
                description = await app.input_queue.send_call(DescribeDataset(source))
        except AmbiguousInputError as question:
            _ask_question(
                app,
                question,
                lambda settings: load_source(app, source | settings, on_success, on_error, goal),
                on_error or app.show_error,
            )
        else:
            on_success(description)

    app.input_queue.run_blocking(f"Loading {get_short_name(source['dataset'])}", describe_source, on_error)


def _ask_question(
    app: BaseApp, question: AmbiguousInputError, on_success: Callable[[dict[str, Any]], None], on_error: ErrorCallback
) -> None:
    from tui.screens.dialogs import ChoiceDialog

    def handle_choice(flags: str | None) -> None:
        answer = next((answer for answer in question.answers if answer.flags == flags), None)
        if answer:
            on_success(answer.settings)
        else:
            on_error(question)

    rows = [Row(answer.flags, [answer.description, (answer.flags, "muted")]) for answer in question.answers]
    app.input_queue.discard_keys()
    app.push_screen(ChoiceDialog("How to read it?", rows, question.question), handle_choice)


def needs_label(data: DatasetDescription) -> bool:
    """Return whether `data` is unlabelled but has candidate label columns."""
    return bool(data.report.outline.label_candidates and not data.report.outline.labelled)


def ask_label(app: BaseApp, data: DatasetDescription, on_success: Callable[[DatasetDescription], None]) -> None:
    """Prompt for the label column. `on_success` receives `data` reloaded with it, or unchanged for "no label"."""
    from tui.screens.dialogs import ChoiceDialog

    def handle_choice(label: str | None) -> None:
        if label:
            load_source(app, data.source | {"label": label}, on_success)
        elif label is not None:
            on_success(data)

    columns = {column.name: column for column in data.report.columns if column.part == NODES}
    numeric_names = [name for name, column in columns.items() if column.role == "numeric"][:MAX_NUMERIC_CANDIDATE_COUNT]
    names = dict.fromkeys([*data.report.outline.label_candidates, *numeric_names])
    rows = [Row(name, [name, (", ".join(columns[name].examples), "muted")]) for name in names]
    no_label_hint = "label nodes here, or predict links" if data.report.outline.edges else "label rows here"
    rows.append(Row("", ["no label", (no_label_hint, "muted")]))
    app.input_queue.discard_keys()
    app.push_screen(ChoiceDialog("Which column is to be predicted?", rows), handle_choice)


def open_model_screen(app: BaseApp, data: DatasetDescription, goal: Goal = Goal.PREDICT) -> None:
    """Open the Model screen for `data`, and add its source to the recent files unless it is built in."""
    from tui.screens.model import ModelScreen

    if data.source["dataset"] not in BUILT_IN_DATASETS:
        preferences.add_recent_source(data.source)
    app.push_screen(ModelScreen(data, goal))


def confirm_dataset(app: BaseApp, data: DatasetDescription) -> None:
    """Open the Model screen for `data`, first prompting for a label column if it needs one."""
    if needs_label(data):
        ask_label(app, data, lambda labelled_data: open_model_screen(app, labelled_data))
    else:
        open_model_screen(app, data)
