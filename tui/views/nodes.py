"""The Nodes view: a searchable, sortable, exportable table of predictions, with explanations."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from core.custom_code import UntrustedCodeError
from core.data.text_format import format_count
from core.errors import GraphlearnError, InputError
from core.inspection.review_query import ALL, ReviewQuery, SortOrder
from core.settings.traits import Trait
from core.storage import lookup
from core.worker import calls
from tui.plots.canvas import Canvas
from tui.screens.base_app import BaseApp
from tui.screens.dialogs import ChoiceDialog
from tui.screens.save_list_dialog import SaveListDialog
from tui.state.run_watcher import RunSnapshot
from tui.state.sources import get_source_values
from tui.views.review.explanation_panel import ExplanationPanel
from tui.views.review.list_provider import ReviewListProvider, call_with_retry
from tui.views.review.rows import build_review_table
from tui.views.view import View, make_binding
from tui.widgets.chrome import to_content
from tui.widgets.inputs import LineInput
from tui.widgets.table import Row, Table

if TYPE_CHECKING:
    from core.inspection.review_list import ReviewList

BYTES_PER_CELL = 7  # estimated terminal output when the rows change


class SearchInput(LineInput):
    """The search input, which is visible only while it has the focus."""

    DEFAULT_CSS = "SearchInput { dock: top; display: none; }"
    BINDINGS = [Binding("escape", "leave", "Clear the search"), Binding("down", "submit", "To the list", show=False)]

    async def action_leave(self) -> None:
        self.clear()
        await self.action_submit()


class NodesView(View):
    """Lists each row's prediction and explains the selected one."""

    app: BaseApp
    TITLE = "Nodes"
    DEFAULT_CSS = """
    NodesView > #caption { height: 1; color: $text-muted; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS = [
        make_binding("enter", "choose", "⏎ why", "Say why this row has its prediction, and mark it in the plots"),
        make_binding("slash", "search", "/ search", "Search the ids, names, classes and columns"),
        make_binding("o", "order", "o order", "Sort by doubt, by a class's probability, or by probably mislabelled"),
        make_binding("v", "among", "v rows", "All rows, the unlabelled ones, or those of one split"),
        make_binding("S", "save", "S save", "Save the list as it is sorted and narrowed"),
        make_binding("l", "label", "l label", "Label nodes, beginning with this one"),
        make_binding(
            "a", "about_model", "a all", "Say which columns matter to the whole model, and what the graph adds"
        ),
        make_binding("m", "mistakes", "m mistakes", "Only the mistakes"),
        make_binding("down", "cursor(1)", "", "The next row"),
        make_binding("up", "cursor(-1)", "", "The previous row"),
        make_binding("pagedown", "cursor_page(1)", "", "A page on"),
        make_binding("pageup", "cursor_page(-1)", "", "A page back"),
    ]

    def __init__(self, provider: ReviewListProvider | None = None) -> None:
        """With a `provider`, the view needs no snapshot; this is used for the best model of a study."""
        super().__init__()
        self.provider, self.list_query = provider, ReviewQuery()
        self.review_list: ReviewList | None = None
        self.rows = np.empty(0, int)
        self.table, self.explanation_panel, self._caption = Table(), ExplanationPanel(), Static(id="caption")
        self.table.can_focus = False
        self._search = SearchInput(placeholder="id, name, class or text", select_on_focus=False)
        self._drawn_state: tuple[Any, ...] = ()

    def compose(self) -> ComposeResult:
        yield from (self._search, self._caption, self.table, self.explanation_panel)

    @property
    def snapshot(self) -> RunSnapshot | None:
        return self.snapshots[-1] if self.snapshots else None

    @property
    def is_link_task(self) -> bool:
        return self.snapshot is not None and self.snapshot.task.has_trait(Trait.PAIRS)

    @property
    def _is_frozen(self) -> bool:
        """Whether the list is frozen, so that training does not reorder it while an explanation is open."""
        snapshot = self.snapshot
        return bool(self.selected_id and snapshot and snapshot.state.is_active and snapshot.frame_mode == "latest")

    def get_tab_title(self, snapshot: RunSnapshot) -> str:
        return "Pairs" if snapshot.task.has_trait(Trait.PAIRS) else self.TITLE

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (self.is_link_task and action in ("label", "about_model"))

    def draw_canvas(self, canvas: Canvas) -> None:
        """Draw nothing: the child widgets cover the canvas."""

    def redraw_canvas(self) -> int:
        snapshot = self.snapshot
        self.provider = provider = self.provider or (ReviewListProvider(snapshot.run_id) if snapshot else None)
        if provider is None or not self.display:
            return 0
        if snapshot and snapshot.frame and not self.is_link_task and provider.claim_fetch(snapshot):
            self.run_worker(partial(self._fetch_list, provider, snapshot), group="list", exclusive=True)  # type: ignore[arg-type]
        if not (self._is_frozen and self._drawn_state[1] == self.list_query):
            self.review_list = provider.get_review_list(snapshot, self.list_query)
        review_list = self.review_list
        self.table.empty_message = "Nothing matches." if review_list else self.describe_missing_frame(snapshot)
        if (
            review_list is None
            or (drawn_state := (review_list, self.list_query, self.selected_id, self.palette)) == self._drawn_state
        ):
            return 0
        if drawn_state[:2] != self._drawn_state[:2]:
            self.rows = review_list.select_rows(self.list_query)
        columns, lazy_rows = build_review_table(review_list, self.list_query, self.rows, self.palette, self.selected_id)
        self.table.show_lazy_rows(columns, lazy_rows, reset_cursor=drawn_state[1:2] != self._drawn_state[1:2])
        self._caption.update(to_content(self._format_caption(review_list)))
        self._drawn_state = drawn_state
        return BYTES_PER_CELL * self.table.size.area

    async def _fetch_list(self, provider: ReviewListProvider, snapshot: RunSnapshot) -> None:
        await provider.fetch_list(self.app.input_queue, snapshot)
        self.redraw_canvas()

    def _format_caption(self, review_list: "ReviewList") -> str:
        query, scene = self.list_query, self.snapshot.scene if self.snapshot else None
        noun = "mistake" if query.errors_only else "pair" if self.is_link_task else "row"
        noun = noun if query.subset == ALL else f"{query.subset} {noun}"
        fragments = [format_count(len(self.rows), noun), query.search_text and f"with “{query.search_text}”"]
        clauses = [" ".join(filter(None, fragments))]
        if scene and len(review_list.predicted) < scene.sample_count:
            clauses.append(f"a sample of {len(review_list.predicted):,} of {scene.sample_count:,}")
        return " · ".join([*clauses, review_list.format_order(query), *(["held still"] if self._is_frozen else [])])

    def _update_query(self, **changes: Any) -> None:
        self.list_query = replace(self.list_query, **changes)
        self.redraw_canvas()

    def action_cursor(self, step: int) -> None:
        self.table.action_cursor(step)

    def action_cursor_page(self, direction: int) -> None:
        self.table.action_cursor_page(direction)

    def action_search(self) -> None:
        self._search.display = True
        self.screen.set_focus(self._search)

    def on_input_changed(self) -> None:
        self._update_query(search_text=self._search.value)

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self)

    def on_descendant_blur(self) -> None:
        self._search.display = False

    def action_mistakes(self) -> None:
        self._update_query(errors_only=not self.list_query.errors_only)

    def action_among(self) -> None:
        if self.review_list:
            groups = self.review_list.nodes.subsets
            self._update_query(
                subset=groups[(groups.index(self.list_query.subset) + 1) % len(groups)]
                if self.list_query.subset in groups
                else ALL
            )

    def action_order(self) -> None:
        async def apply_order(query: ReviewQuery) -> None:
            if query.order == SortOrder.MISLABELLED and self.provider and not self.is_link_task:
                call = calls.PredictOutOfFold(self.provider.run_id, self.provider.version)
                self.provider.mislabelled_list = await call_with_retry(self.app.input_queue, call)
            self._update_query(order=query.order, class_index=query.class_index)

        if self.review_list:
            rows = [Row(query, [self.review_list.format_order(query), ""]) for query in self.review_list.sort_queries]
            self.app.open_dialog(ChoiceDialog("Sort the list", rows), "Sorting", apply_order)

    def action_choose(self) -> None:
        if not (self.review_list and self.provider) or (row := self.table.cursor_key) is None:
            return None
        self.workers.cancel_group(self, "why")
        node = self.review_list.nodes.ids[row]
        if node == self.selected_id:
            self.explanation_panel.display = False
            return self._select_node(None)
        self.explanation_panel.show_row(self.review_list, row, "" if self.is_link_task else "Working out why…")
        self._select_node(node)
        if not self.is_link_task:
            call = calls.ExplainNode(
                self.provider.run_id, self.provider.version, node, self.review_list.get_sort_class(self.list_query, row)
            )
            self.run_worker(partial(self._explain_node, call), group="why")  # type: ignore[arg-type]
        return None

    def _select_node(self, node: str | None, explanation: calls.NodeExplanation | None = None) -> None:
        self.selected_id = node
        self.post_message(self.Chose(node, explanation))
        self.redraw_canvas()

    async def _explain_node(self, call: calls.ExplainNode) -> None:
        """Explain without blocking input, unless the user must first approve running custom model code."""
        try:
            await self._show_explanation(call)
        except UntrustedCodeError:
            self.explanation_panel.show_error(
                InputError("Explaining this prediction requires running your custom model's code.")
            )
            self.app.input_queue.run_blocking("Working out why", partial(self._show_explanation, call))
        except GraphlearnError as error:
            self.explanation_panel.show_error(error)

    async def _show_explanation(self, call: calls.ExplainNode) -> None:
        explanation = await call_with_retry(self.app.input_queue, call)
        is_same_epoch = self.snapshot is None or (
            self.snapshot.frame and self.snapshot.frame.epoch == explanation.epoch
        )
        self.explanation_panel.show_node(explanation.explanation, None if is_same_epoch else explanation.epoch)
        self._select_node(call.node_id, explanation)

    def action_about_model(self) -> None:
        async def explain_model() -> None:
            if self.provider:
                global_explanation = await call_with_retry(
                    self.app.input_queue, calls.ExplainModel(self.provider.run_id, self.provider.version)
                )
                self.explanation_panel.show_model(global_explanation)

        self.workers.cancel_group(self, "why")
        was_visible = self.explanation_panel.display and self.selected_id is None
        self.explanation_panel.display = False
        if not was_visible:
            self._select_node(None)
            self.app.input_queue.run_blocking("Looking at the whole model", explain_model)

    def action_save(self) -> None:
        if self.review_list and self.provider:
            self.app.push_screen(
                SaveListDialog(lookup.find_run_or_study(self.provider.run_id), self.review_list, self.rows)
            )

    def action_label(self) -> None:
        if not (self.review_list and self.provider):
            return
        if not (source := get_source_values(lookup.find_run_or_study(self.provider.run_id))):
            raise InputError("This run used in-memory data from a script. Label it there with core.suggest.")
        self.app.open_labelling_screen(
            source, None if self.table.cursor_key is None else self.review_list.nodes.ids[self.table.cursor_key]
        )
