"""Text labels on the Graph view: the selected node, its influential neighbours, and a small graph's nodes."""

import numpy as np
from rich.cells import cell_len

from core.inspection.explanations.attributions import Explanation
from core.inspection.frames import Scene
from tui.plots.axes import Axes
from tui.plots.canvas import BOLD, REVERSE
from tui.plots.palette import SELECTED_GLYPH, Palette
from tui.views.view import get_node_name

MAX_LABELLED_NEIGHBOR_COUNT = 6
MIN_CELLS_PER_LABEL = 18  # all visible nodes are labelled if the plot has this many cells per node
MAX_NAME_LENGTH = 22


class _LabelWriter:
    """Writes labels beside nodes without overlapping earlier labels or, by default, other nodes."""

    def __init__(self, axes: Axes, points: np.ndarray) -> None:
        visible_indices, lines, columns = axes.locate_cells(points)
        self.area, self.is_occupied = axes.area, np.zeros(axes.area.chars.shape, bool)
        indices = visible_indices.tolist()
        self.cells = dict(zip(indices, zip(lines.tolist(), columns.tolist(), strict=True), strict=True))
        self._has_node = np.zeros_like(self.is_occupied)
        self._has_node[lines, columns] = True

    def write_label(self, index: int, text: str, color: int, text_style: int = 0, over_nodes: bool = False) -> None:
        """Write `text` in the first free position to the right of, left of, above or below node `index`, if any.

        With `over_nodes`, the label may cover other nodes, and its node is highlighted.
        """
        if index not in self.cells:
            return
        (y, x), width = self.cells[index], min(cell_len(text), MAX_NAME_LENGTH + 8)
        self.is_occupied[y, x] = True
        if over_nodes:
            self.area.style_flags[y, x] = REVERSE
        candidates = [
            (y, x + 1),
            (y, x - width),
            (y - 1, x),
            (y + 1, x),
            (y - 1, x - width + 1),
            (y + 1, x - width + 1),
        ]
        positions = [(y, x) for y, x in candidates if 0 <= y < self.area.height and 0 <= x <= self.area.width - width]
        for is_blocked in (
            (self.is_occupied | self._has_node, self.is_occupied)
            if over_nodes
            else (self.is_occupied | self._has_node,)
        ):
            for line, start in positions:
                if not is_blocked[line, start : start + width].any():
                    self.area.write_text(start, line, text, color, text_style, width)
                    self.is_occupied[line, max(start - 1, 0) : start + width + 1] = True
                    return


def draw_node_labels(
    axes: Axes,
    palette: Palette,
    scene: Scene,
    rows: np.ndarray,
    points: np.ndarray,
    selected_row: int | None,
    explanation: Explanation | None,
) -> None:
    """Label the nodes on `axes`. `rows` holds the scene row of each of the `points`."""
    writer, index_by_id = _LabelWriter(axes, points), {scene.ids[row]: index for index, row in enumerate(rows.tolist())}
    unlabelled_indices = dict.fromkeys(writer.cells)
    if selected_row is not None and (index := index_by_id.get(scene.ids[selected_row], -1)) in writer.cells:
        y, x = writer.cells[index]
        axes.area.write_text(x, y, SELECTED_GLYPH, style_flags=BOLD | REVERSE)
        writer.write_label(
            index, get_node_name(scene, selected_row)[:MAX_NAME_LENGTH], palette.accent, BOLD | REVERSE, over_nodes=True
        )
        del unlabelled_indices[index]
    neighbor_attributions = (
        [
            candidate
            for candidate in explanation.reasons
            if candidate.kind == "neighbour" and candidate.name in index_by_id
        ]
        if explanation
        else []
    )
    for attribution in neighbor_attributions[:MAX_LABELLED_NEIGHBOR_COUNT]:
        assert explanation
        text = (
            f"{explanation.format_effect(attribution.effect)} "
            f"{get_node_name(scene, rows[index := index_by_id[attribution.name]])}"
        )
        writer.write_label(
            index, text, palette.accent if attribution.effect > 0 else palette.error, BOLD, over_nodes=True
        )
        unlabelled_indices.pop(index, None)
    if len(writer.cells) * MIN_CELLS_PER_LABEL <= axes.area.chars.size:
        for index in unlabelled_indices:
            writer.write_label(index, get_node_name(scene, rows[index])[:MAX_NAME_LENGTH], palette.muted)
