"""The active learning screen: label nodes while a fast model retrains in the background and selects the next."""

import asyncio
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.suggester import SuggestFromList
from textual.widgets import Static

from core.data.metadata import RANDOMLY_SAMPLED
from core.data.text_format import format_count
from core.errors import GraphlearnError, InputError
from core.worker.calls import GetLabellingRound
from tui.plots.palette import Palette
from tui.screens import data_selection
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.base_app import BaseApp
from tui.screens.dialogs import PromptDialog
from tui.state.labelling_session import LabellingSession
from tui.state.sources import get_short_name, make_file_stem
from tui.widgets import labelling as panels
from tui.widgets.chrome import Breadcrumbs, to_content
from tui.widgets.inputs import LineInput, PathInput
from tui.widgets.table import Table


class LabellingScreen(BaseScreen):
    """Shows one node at a time with its neighbours, and records the class that the user assigns."""

    AUTO_FOCUS = "#node"
    BINDINGS = [
        Binding("1", "assign_class(0)", "class", key_display="1-9", tooltip="Give the node the class of that number"),
        *(
            Binding(key, f"assign_class({index})", show=False, system=True)
            for index, key in enumerate(panels.CLASS_KEYS)
            if index
        ),
        Binding("n", "name_class", "new", tooltip="Give it a new class, or any class by its name"),
        Binding("s", "skip", "skip", tooltip="Skip this node, for good"),
        Binding("u", "undo", "undo", tooltip="Take back the last answer"),
        Binding(
            "f", "toggle_random", "fair", tooltip="Draw nodes at random, for an honest score; or go back to chosen ones"
        ),
        make_enter_binding("train", "train", "Go on to the models, with these answers"),
        BACK_BINDING,
    ]

    def __init__(self, state: LabellingSession) -> None:
        super().__init__()
        self.state, self._answers_changed, self._is_stale = state, asyncio.Event(), False
        self.node_text, self.progress = Static(), Static(id="progress", classes="box")
        self.neighbor_table = Table("None.", "neighbours", "box")
        self.class_table = Table("n adds the first.", classes="box")
        self.neighbor_table.has_cursor = self.class_table.has_cursor = False
        self.class_table.border_title = "Classes"

    def compose(self) -> ComposeResult:
        yield Breadcrumbs([get_short_name(self.state.source["dataset"]), "Label", self.state.answers_path.name], 1)
        with Horizontal():
            with Vertical():
                yield VerticalScroll(self.node_text, id="node", classes="box")
                yield self.neighbor_table
            yield Vertical(self.class_table, self.progress, id="side")
        yield CachedFooter()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._update_panels())
        self._update_panels()
        self.run_worker(self._run_rounds)  # type: ignore[arg-type]

    async def _run_rounds(self) -> None:
        """Retrain whenever the answers change. Answers given during one round are batched into the next."""
        while True:
            await self._answers_changed.wait()
            self._answers_changed.clear()
            try:
                latest_round = await self.app.input_queue.send_call(self.state.next_call)
            except GraphlearnError as error:
                self.app.show_error(error)
                continue
            self._is_stale = self._answers_changed.is_set()
            self.state.apply_round(latest_round)
            if self.app.is_running:
                self._update_panels()

    def _update_panels(self) -> None:
        state, box, palette = self.state, self.query_one("#node"), Palette.from_app(self.app)
        node, classes = state.current.node if state.current else None, list(state.classes)
        self.neighbor_table.display = node is not None and node.degree is not None
        if state.current and node:
            box.border_title = to_content(f"{node.id} {node.name or ''}".strip())
            box.border_subtitle = "drawn at random" if state.current.selection_method == RANDOMLY_SAMPLED else None
            self.node_text.update(panels.render_node(node))
            self.neighbor_table.border_title = format_count(node.degree or 0, "neighbour")
            rows = panels.build_neighbor_rows(node, classes, palette)
            self.neighbor_table.show_rows(panels.NEIGHBOR_COLUMNS, rows, rows[0].key if rows else None)
        else:
            box.border_title = box.border_subtitle = None
            self.node_text.update(
                to_content("Choosing…" if self._is_stale else "No node is left to label.", "$text-muted")
            )
        self.class_table.show_rows(panels.CLASS_COLUMNS, panels.build_class_rows(node, classes, state.round, palette))
        self.progress.border_title = format_count(state.round.answer_count, "answer")
        self.progress.update(panels.render_progress(list(state.rounds.values())))

    def _request_round(self) -> None:
        self._is_stale = True
        self._answers_changed.set()
        self.query_one("#node").scroll_home(animate=False)
        self._update_panels()

    def action_assign_class(self, class_index: int) -> None:
        if self.state.current and class_index < len(classes := list(self.state.classes)):
            self.state.record_answer(classes[class_index])
            self._request_round()

    def action_name_class(self) -> None:
        async def record_class(class_name: str) -> None:
            if class_name:
                self.state.record_answer(self.state.resolve_class_name(class_name))
                self._request_round()

        if self.state.current:
            text_input = LineInput(suggester=SuggestFromList(self.state.classes, case_sensitive=False), max_length=80)
            self.app.open_dialog(
                PromptDialog("The class of this node (→ completes)", "", text_input=text_input), "Saving", record_class
            )

    def action_skip(self) -> None:
        self.state.record_answer(None)
        self._request_round()

    def action_undo(self) -> None:
        if not self.state.can_undo:
            raise InputError(f"Nothing to undo in this session. Earlier answers are in {self.state.answers_path.name}.")
        self.state.undo_answer()
        self._request_round()

    def action_toggle_random(self) -> None:
        self.state.toggle_random_sampling()
        self._request_round()

    def action_train(self) -> None:
        if len(self.state.classes) < 2:
            raise InputError("Training needs two classes or more. Add one with n.")
        answers_path = self.state.answers_path
        source = self.state.source | ({"answers": str(answers_path)} if answers_path.exists() else {})
        data_selection.load_source(self.app, source, lambda data: data_selection.open_model_screen(self.app, data))


def open_labelling(app: BaseApp, source: dict[str, Any], first_node_id: str | None) -> None:
    """Open the labelling screen for `source`, starting at `first_node_id` if given.

    Prompts for the answers file unless `source` names one. An existing file is continued.
    """
    base_source = {name: value for name, value in source.items() if name != "answers"}

    async def start_labelling(path_text: str) -> None:
        path = Path(path_text).expanduser().absolute()
        displayed_ids = (first_node_id,) if first_node_id else ()
        first_round = await app.input_queue.send_call(GetLabellingRound(base_source, str(path), displayed_ids))
        app.push_screen(LabellingScreen(LabellingSession(base_source, path, first_round)))

    if answers_path := source.get("answers"):
        app.input_queue.run_blocking("Choosing nodes", lambda: start_labelling(answers_path))
    else:
        path_input = PathInput()
        path_input.value = f"{make_file_stem(source['dataset'])}-answers.csv"
        prompt = PromptDialog("The file for the answers: a new one, or one to carry on", "", "go on", path_input)
        app.open_dialog(prompt, "Choosing nodes", start_labelling)
