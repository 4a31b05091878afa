"""Contents of the panels of the labelling screen."""

import math
from collections.abc import Sequence

from textual.content import Content

from core.active_learning.rounds import LabellingRound, QueryNode
from tui.plots.palette import Palette
from tui.views.review.rows import make_class_cell
from tui.widgets.chrome import to_content
from tui.widgets.table import Cell, Column, Row

CLASS_KEYS = "1234567890"
SPARKLINE_GLYPHS = "▁▂▃▄▅▆▇█"
MAX_SPARKLINE_WIDTH = 20  # cells; each shows one labelling round
CLASS_COLUMNS = [
    Column(),
    Column("class", min_width=15),
    Column("guess", align_right=True),
    Column("has", align_right=True, drop_priority=1),
]
NEIGHBOR_COLUMNS = [Column(min_width=8), Column(min_width=12), Column(min_width=10)]


def render_node(node: QueryNode) -> Content:
    """Render the current label, columns and text fields of `node`."""
    lines = [] if node.label is None else [to_content(f"Labelled {node.label} so far.", "$warning")]
    if node.columns:
        values = (
            to_content(f"{name} ", "$text-muted") + to_content(value or "-") for name, value in node.columns.items()
        )
        lines.append(to_content(" · ", "$text-muted").join(values))
    lines += [to_content(f"{name}  ", "$text-muted") + to_content(text) for name, text in node.texts.items()]
    return Content("\n").join(lines) or to_content("It has no columns of its own.", "$text-muted")


def build_neighbor_rows(node: QueryNode, classes: Sequence[str], palette: Palette) -> list[Row]:
    """Build a table row for each neighbour of `node`: its id, its label or predicted class, and its description."""
    rows = []
    for neighbor in node.neighbors:
        label: Cell = (f"{neighbor.predicted_label}?" if neighbor.predicted_label else "", "muted")
        if neighbor.label and neighbor.label in classes:
            label = make_class_cell(palette, classes.index(neighbor.label), neighbor.label)
        rows.append(Row(neighbor.id, [neighbor.id, label, neighbor.description]))
    return rows


def build_class_rows(
    node: QueryNode | None, classes: Sequence[str], latest_round: LabellingRound, palette: Palette
) -> list[Row]:
    """Build a table row for each of `classes`: its key, its probability for `node`, and its label count."""
    probabilities = node.probabilities if node else {}
    rows = []
    for index, name in enumerate(classes):
        probability_text = f"{probabilities[name]:.0%}" if name in probabilities else ""
        tone = "accent" if probabilities.get(name) == max(probabilities.values(), default=None) else "muted"
        cells = (
            (CLASS_KEYS[index : index + 1], "heading"),
            make_class_cell(palette, index, name),
            (probability_text, tone),
        )
        rows.append(Row(name, [*cells, (f"{latest_round.class_counts.get(name, 0):,}", "muted")]))
    return rows


def _render_sparkline(values: Sequence[float]) -> Content:
    """Render `values`, subsampled to `MAX_SPARKLINE_WIDTH`, on a scale that starts at zero."""
    if len(values) < 2:
        return Content("")
    sampled_values = values[:: -math.ceil(len(values) / MAX_SPARKLINE_WIDTH)][::-1]
    max_value = max(sampled_values) or 1
    levels = (round((len(SPARKLINE_GLYPHS) - 1) * value / max_value) for value in sampled_values)
    return to_content("".join(SPARKLINE_GLYPHS[level] for level in levels), "$primary")


def render_progress(rounds: Sequence[LabellingRound]) -> Content:
    """Render the model's uncertainty and its score on randomly sampled labels, with their history over `rounds`."""
    latest_round = rounds[-1]
    lines = [to_content("The model starts at two classes.", "$text-muted")]
    if latest_round.mean_uncertainty is not None:
        uncertainties = [past.mean_uncertainty for past in rounds if past.mean_uncertainty is not None]
        lines = [to_content(f"doubt {latest_round.mean_uncertainty:.0%}"), _render_sparkline(uncertainties)]
    if score := latest_round.score:
        detail = to_content(f" on {score.row_count:,} fair labels", "$text-muted")
        scores = [past.score.value for past in rounds if past.score and past.score.name == score.name]
        lines += [to_content(f"{score.name} {score.value:.0%}") + detail, _render_sparkline(scores)]
    else:
        missing_count = latest_round.missing_random_label_count
        count_text = f"{missing_count} more" if missing_count else "more"
        detail = to_content(f" It takes {count_text} drawn at random: f", "$text-muted")
        lines.append(to_content("No honest score yet.", "$warning") + detail)
    return Content("\n").join(lines)
