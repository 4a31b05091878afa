"""Convert a review list to table rows."""

from typing import TYPE_CHECKING

import numpy as np

from core.data.metadata import LABEL_SEPARATOR, NO_LABELS_TEXT, SPLIT_NAMES
from core.inspection.explanations.attributions import format_display_value
from core.inspection.review_query import UNLABELLED, ReviewQuery, SortOrder
from tui.plots.palette import DEFAULT_COLOR, ERROR_GLYPH, SELECTED_GLYPH, Palette
from tui.widgets.table import Cell, Column, LazyRows, Row

if TYPE_CHECKING:
    from core.inspection.review_list import ReviewList

MAX_COLUMN_COUNT, MAX_CELL_LENGTH = 16, 100  # for dataset columns; a saved list is not truncated


def make_colored_cell(text: str, color: int) -> Cell:
    """Make a cell that shows `text` in the 24-bit RGB `color`."""
    return text if color == DEFAULT_COLOR else (text, f"#{color:06x}")


def make_class_cell(palette: Palette, class_index: int, name: str) -> Cell:
    """Make a cell that shows `name` with the glyph and colour of `class_index`."""
    return make_colored_cell(f"{palette.get_glyph(class_index)} {name}", palette.get_color(class_index))


def _format_number(value: float) -> str:
    return "" if np.isnan(value) else format_display_value(float(value))


def _format_label_set(indicators: np.ndarray, names: list[str]) -> Cell:
    text = LABEL_SEPARATOR.join(names[index] for index in np.flatnonzero(indicators > 0))[:MAX_CELL_LENGTH]
    return text or ("" if indicators[0] < 0 else NO_LABELS_TEXT, "muted")


def _build_classification_columns(
    review_list: "ReviewList", query: ReviewQuery, rows: np.ndarray, palette: Palette
) -> dict[Column, list[Cell]]:
    assert review_list.probabilities is not None
    classes, labels, predicted = review_list.nodes.legend, review_list.nodes.labels[rows], review_list.predicted[rows]
    class_indices = review_list.get_sort_class_indices(query, rows)
    percentages = [f"{probability:.0%}" for probability in review_list.probabilities[rows, class_indices].tolist()]
    title = "of label" if query.order == SortOrder.MISLABELLED else "sure"
    if query.order == SortOrder.CLASS:
        title = classes[query.class_index][:10]
    elif labels.ndim == 2:  # each row is ranked by one of several labels
        title = "in doubt"
        percentages = [f"{classes[index][:10]} {text}" for index, text in zip(class_indices, percentages, strict=True)]

    def make_cells(indices: np.ndarray) -> list[Cell]:
        if indices.ndim == 2:
            return [_format_label_set(indicators, classes) for indicators in indices]
        return [make_class_cell(palette, index, classes[index]) if index >= 0 else "" for index in indices.tolist()]

    return {
        Column("label", min_width=8): make_cells(labels),
        Column("predicted", min_width=9): make_cells(predicted),
        Column(title, align_right=True): list(percentages),
    }


def _build_regression_columns(review_list: "ReviewList", rows: np.ndarray) -> dict[Column, list[Cell]]:
    cells: dict[Column, list[Cell]] = {
        Column("label", align_right=True): list(map(_format_number, review_list.nodes.labels[rows])),
        Column("predicted", align_right=True): list(map(_format_number, review_list.predicted[rows])),
    }
    if review_list.interval is not None:
        intervals = (f"{_format_number(low)} to {_format_number(high)}" for low, high in review_list.interval[rows])
        cells[Column("90% interval", align_right=True, drop_priority=1)] = [
            (interval, "muted") for interval in intervals
        ]
    return cells


def _build_columns(
    review_list: "ReviewList", query: ReviewQuery, rows: np.ndarray, palette: Palette, selected_id: str | None
) -> list[tuple[Column, list[Cell]]]:
    from core.inspection.source_columns import to_display_value

    nodes = review_list.nodes
    titles = [f"{SELECTED_GLYPH} {node}" if node == selected_id else node for node in nodes.ids[rows]]
    if nodes.names is not None:
        titles = [
            f"{title} {name}"[:MAX_CELL_LENGTH]
            for title, name in zip(titles, nodes.names[rows].fillna(""), strict=True)
        ]
    columns: list[tuple[Column, list[Cell]]] = [
        (Column("id", min_width=14), list(titles)),
        (
            Column("split", drop_priority=4),
            [
                (SPLIT_NAMES[split_index] if split_index >= 0 else "", "muted")
                for split_index in nodes.split_assignment[rows]
            ],
        ),
        *(
            _build_classification_columns(review_list, query, rows, palette)
            if nodes.classes
            else _build_regression_columns(review_list, rows)
        ).items(),
        (Column(), [(ERROR_GLYPH if is_error else "", "bad") for is_error in review_list.is_mistake[rows]]),
    ]
    if query.subset == UNLABELLED:
        columns = [(column, cells) for column, cells in columns if column.title not in ("split", "label")]
    for index, (name, values) in enumerate(nodes.columns.iloc[rows, :MAX_COLUMN_COUNT].items()):
        is_numeric = values.dtype.kind == "f"
        column = Column(str(name), is_numeric, min_width=None if is_numeric else 14, drop_priority=2 + 3 * index)
        columns.append((column, [format_display_value(to_display_value(value))[:MAX_CELL_LENGTH] for value in values]))
    return columns


def build_review_table(
    review_list: "ReviewList", query: ReviewQuery, rows: np.ndarray, palette: Palette, selected_id: str | None
) -> tuple[list[Column], LazyRows]:
    """Build the columns and lazy table rows for `rows` of `review_list`. A row's key is its index in the list."""

    def build_page(page: slice) -> list[Row]:
        columns = [cells for _, cells in _build_columns(review_list, query, rows[page], palette, selected_id)]
        return list(map(Row, rows[page].tolist(), zip(*columns, strict=True)))

    return [column for column, _ in _build_columns(review_list, query, rows[:0], palette, selected_id)], LazyRows(
        len(rows), build_page
    )
