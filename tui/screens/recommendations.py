"""The Recommendations screen: a node's highest-scoring predicted links, each with an explanation."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Static

from core.errors import GraphlearnError
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.worker.calls import FindNodes, NodeSummary, Recommendation, RecommendLinks
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.save_dialogs import RecommendationsDialog
from tui.state.sources import get_short_name
from tui.widgets.chrome import Breadcrumbs, to_content
from tui.widgets.inputs import FilterInput
from tui.widgets.table import Column, Row, Table

NODE_COLUMNS = [Column(min_width=8), Column(min_width=8), Column(drop_priority=1), Column(align_right=True)]
RECOMMENDATION_COLUMNS = [
    Column("#", align_right=True),
    Column("partner", min_width=16),
    Column("score", align_right=True),
    Column("why", min_width=24),
]


def _get_node_name(node: NodeSummary) -> str:
    return node.name or node.id


def _make_node_row(node: NodeSummary) -> Row:
    degree_text = "1 edge" if node.degree == 1 else f"{node.degree:,} edges"
    return Row(node, [node.id, node.name, (node.side, "muted"), (degree_text, "muted")])


def _make_recommendation_row(recommendation: Recommendation, is_tied: bool) -> Row:
    rank = f"={recommendation.rank}" if is_tied else str(recommendation.rank)
    return Row(
        recommendation,
        [
            (rank, "muted"),
            _get_node_name(recommendation.node),
            f"{recommendation.score:.4f}",
            (recommendation.reason, "muted"),
        ],
    )


class RecommendationsScreen(BaseScreen):
    """A searchable node list above the recommendations for the selected node."""

    AUTO_FOCUS = "FilterInput"
    BINDINGS = [
        make_enter_binding("show_recommendations", "go on", "To the node's partners; from a partner, to its own"),
        Binding("slash", "search", "search", tooltip="Search the ids and names"),
        Binding("p", "save", "save all", tooltip="Save every node's recommendations"),
        replace(BACK_BINDING, priority=True),
    ]

    def __init__(self, directory: RunDirectory | StudyDirectory) -> None:
        super().__init__()
        self.directory = directory
        self.node_table, self.recommendation_table = Table(), Table(id="partners", classes="box")
        self.filter = FilterInput(self.node_table, "type an id or a name; or Enter, then p, to save them all")
        self.explanation_text = Static(id="reason")
        self.selected_node: NodeSummary | None = None
        self._last_search_text: str | None = None  # the search text that the listed nodes match

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(
            [get_short_name(self.directory.record.data.name), self.directory.short_label, "Recommendations"]
        )
        with Vertical(id="nodes", classes="box") as box:
            box.border_title = "Node"
            yield self.filter
            yield self.node_table
        yield self.recommendation_table
        yield self.explanation_text
        yield CachedFooter()

    def on_mount(self) -> None:
        self.app.input_queue.run_blocking("Preparing the model", self._sync_tables, self._show_error)

    def _show_error(self, error: GraphlearnError) -> None:
        self.explanation_text.update(to_content(error, "$error"))

    def _run_in_background(self, operation: Callable[[], Awaitable[None]]) -> None:
        """Run `operation` without blocking input, cancelling any earlier one."""

        async def run_operation() -> None:
            try:
                await operation()
            except GraphlearnError as error:
                self._show_error(error)

        self.run_worker(run_operation, exclusive=True)  # type: ignore[arg-type]

    async def _sync_tables(self) -> None:
        """Update the node list for the search text, and the recommendations for the selected node."""
        if (text := self.filter.value) != self._last_search_text:
            nodes, match_count = await self.app.input_queue.send_call(FindNodes(self.directory.id, text))
            self._last_search_text, self.node_table.empty_message = text, "Nothing matches."
            self.query_one("#nodes").border_subtitle = (
                f"{len(nodes):,} of {match_count:,}" if len(nodes) < match_count else f"{match_count:,}"
            )
            self._show_nodes(nodes)
        if (node := self.node_table.cursor_key) != self.selected_node:
            top_k = 20 if self.has_class("tall") else 10
            self._show_recommendations(
                node,
                await self.app.input_queue.send_call(RecommendLinks(self.directory.id, node.index, top_k))
                if node
                else [],
            )

    def _show_nodes(self, nodes: list[NodeSummary]) -> None:
        self.node_table.show_rows(NODE_COLUMNS, list(map(_make_node_row, nodes)), next(iter(nodes), None))

    def _show_recommendations(self, node: NodeSummary | None, recommendations: list[Recommendation]) -> None:
        self.selected_node, ranks = node, [recommendation.rank for recommendation in recommendations]
        self.recommendation_table.empty_message = "It is already linked to every node that it could be." if node else ""
        self.recommendation_table.border_title = to_content(
            f"Likeliest new partners of {_get_node_name(node)}" if node else ""
        )
        rows = [
            _make_recommendation_row(recommendation, ranks.count(recommendation.rank) > 1)
            for recommendation in recommendations
        ]
        self.recommendation_table.show_rows(RECOMMENDATION_COLUMNS, rows, next(iter(recommendations), None))
        self._show_explanation()

    def _show_explanation(self) -> None:
        """Show the full explanation of the highlighted recommendation, which the table may have truncated."""
        if recommendation := self.recommendation_table.cursor_key:
            node = recommendation.node
            self.explanation_text.update(
                to_content(f"{node.name} ({node.id})" if node.name else node.id, "bold")
                + to_content(f"  {recommendation.reason}")
            )
        else:
            self.explanation_text.update("")

    def on_input_changed(self) -> None:
        self._run_in_background(self._sync_tables)

    def on_table_moved(self) -> None:
        self._show_explanation()
        if self.node_table.cursor_key != self.selected_node:
            self._run_in_background(self._sync_tables)

    def action_search(self) -> None:
        self.filter.focus()
        self.filter.select_all()

    def action_show_recommendations(self) -> None:
        async def focus_recommendations() -> None:
            await self._sync_tables()
            self.set_focus(self.recommendation_table if self.recommendation_table.rows else self.focused)

        if self.focused is self.recommendation_table and (recommendation := self.recommendation_table.cursor_key):
            self._show_nodes(
                [recommendation.node, *(row.key for row in self.node_table.rows if row.key != recommendation.node)]
            )
        self.app.input_queue.run_blocking("Ranking", focus_recommendations, self._show_error)

    def action_save(self) -> None:
        self.app.push_screen(RecommendationsDialog(self.directory))
