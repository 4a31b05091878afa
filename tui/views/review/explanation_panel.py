"""The panel below the list: the explanation of one prediction, or the model's global feature importance."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from core.inspection.explanations.attributions import Attribution, Explanation, GlobalExplanation, format_display_value
from tui.plots.palette import SELECTED_GLYPH
from tui.widgets.chrome import to_content
from tui.widgets.table import Cell, Column, Row, Table

if TYPE_CHECKING:
    from core.inspection.review_list import ReviewList

BAR_WIDTH = 10
TOP_CLASS_COUNT = 3


def _make_bar_cells(attributions: Sequence[Attribution]) -> list[Cell]:
    max_effect = max((abs(attribution.effect) for attribution in attributions), default=0) or 1
    return [
        ("━" * round(BAR_WIDTH * abs(attribution.effect) / max_effect), _get_tone(attribution))
        for attribution in attributions
    ]


def _get_tone(attribution: Attribution) -> str:
    return "good" if attribution.effect >= 0 else "warn"


def _format_feature_value(attribution: Attribution) -> str:
    value = format_display_value(attribution.value) or "none"
    return value if attribution.typical is None else f"{value} ({format_display_value(attribution.typical)})"


def _format_prediction(review_list: "ReviewList", row: int) -> str:
    if review_list.probabilities is None:
        interval_text = (
            ""
            if review_list.interval is None
            else ", 90% within {} to {}".format(*map(format_display_value, review_list.interval[row]))
        )
        return f"predicted {format_display_value(float(review_list.predicted[row]))}{interval_text}"
    top_classes = np.argsort(-review_list.probabilities[row], kind="stable")[:TOP_CLASS_COUNT].tolist()
    return " · ".join(
        f"{review_list.probabilities[row, class_index]:.0%} {review_list.nodes.legend[class_index]}"
        for class_index in top_classes
    )


class ExplanationPanel(Vertical):
    """A header and a table of feature attributions."""

    DEFAULT_CSS = """
    ExplanationPanel { height: 55%; max-height: 24; display: none; border-top: solid $border-blurred; }
    ExplanationPanel { border-title-color: $foreground; border-title-style: bold; }
    ExplanationPanel > Static { height: auto; max-height: 3; padding-left: 1; }
    ExplanationPanel.brief { height: 3; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.header, self.table = Static(), Table()
        self.table.can_focus = self.table.has_cursor = False

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.table

    def _update_contents(
        self, title: str, header: list[Content], columns: Sequence[Column] = (), rows: Sequence[Row] = ()
    ) -> None:
        self.display, self.border_title = True, to_content(title)
        self.header.update(Content("\n").join(filter(None, header)))
        self.table.show_rows(columns, rows, rows[0].key if rows else None)

    def show_row(self, review_list: "ReviewList", row: int, pending_message: str) -> None:
        """Show the prediction for `row` of `review_list`, with `pending_message` in place of the attributions."""
        nodes, self.table.empty_message = review_list.nodes, pending_message
        name = "" if nodes.names is None else nodes.names[row : row + 1].fillna("")[0]
        self._update_contents(
            f"{SELECTED_GLYPH} {nodes.ids[row]} {name}".rstrip(), [to_content(_format_prediction(review_list, row))]
        )
        self.set_class(not pending_message, "brief")

    def show_error(self, error: Exception) -> None:
        """Replace the contents with `error`, keeping the title."""
        self.table.empty_message = ""
        self._update_contents(str(self.border_title), [to_content(error, "$warning")])

    def show_node(self, explanation: Explanation, epoch: int | None) -> None:
        """Show `explanation`. Pass `epoch` if it was computed from other weights than those of the list."""
        attributions, self.table.empty_message = explanation.reasons, explanation.NO_EFFECT_MESSAGE
        header = to_content(explanation.summary) + to_content(
            "" if epoch is None else f" at epoch {epoch:,}", "$text-muted"
        )
        has_typical = any(attribution.typical is not None for attribution in attributions)
        columns = [Column("effect", align_right=True), Column(drop_priority=1), Column("reason", min_width=23)]
        columns.append(Column("value (typical)" if has_typical else "label", min_width=12))
        rows = [
            Row(
                index,
                [
                    (explanation.format_effect(attribution.effect), _get_tone(attribution)),
                    bar,
                    attribution.title,
                    _format_feature_value(attribution),
                ],
            )
            for index, (attribution, bar) in enumerate(zip(attributions, _make_bar_cells(attributions), strict=True))
        ]
        self._update_contents(
            f"{SELECTED_GLYPH} {explanation.title}",
            [header, to_content(explanation.neighbor_summary, "$text-muted")],
            columns,
            rows,
        )

    def show_model(self, global_explanation: GlobalExplanation) -> None:
        """Show the global feature importance in `global_explanation`."""
        self.table.empty_message = "It gives every row the same prediction."
        pairs = zip(global_explanation.reasons, _make_bar_cells(global_explanation.reasons), strict=True)
        rows = [
            Row(index, [global_explanation.format_effect(attribution.effect), bar, attribution.name])
            for index, (attribution, bar) in enumerate(pairs)
        ]
        columns = [Column("moves by", align_right=True), Column(drop_priority=1), Column("without", min_width=12)]
        self._update_contents(
            "The whole model", [to_content(global_explanation.summary or global_explanation.legend)], columns, rows
        )
        self.remove_class("brief")
