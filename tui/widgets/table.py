"""The app's table widget. It renders only the visible rows, so its cost is independent of the row count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.text import sanitize_text

Cell = str | tuple[str, str]  # text, or (text, style), where the style is one of TONES or a colour such as "#56b4e9"
TONES = ("muted", "good", "warn", "bad", "accent", "heading", "header", "cursor")
STATUS_TONES = {"queued": "muted", "running": "good", "paused": "warn", "stopped": "warn", "finished": "muted"}
COLUMN_GAP = 2
MIN_COLUMN_WIDTH = 6
PAGE_SIZE = 64


@dataclass(frozen=True)
class Column:
    """The title and layout rules of a table column."""

    title: str = ""
    align_right: bool = False
    min_width: int | None = None  # it may shrink to this width, and further once all droppable columns are hidden
    drop_priority: int = 0  # if the table is too narrow, columns with a nonzero priority are hidden, highest first


@dataclass(frozen=True)
class Row:
    """A table row: the key that identifies it, and its cells."""

    key: Any  # None makes the row a heading, which the cursor skips
    cells: Sequence[Cell]


class LazyRows(Sequence[Row]):
    """A sequence of `row_count` rows, built a page at a time by `build_rows(slice)` on first access."""

    def __init__(self, row_count: int, build_rows: Callable[[slice], list[Row]]) -> None:
        self._row_count = row_count
        self._get_page = lru_cache(8)(lambda page: build_rows(slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)))

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row_index] for row_index in range(self._row_count)[index]]
        page, offset = divmod(range(self._row_count)[index], PAGE_SIZE)
        return self._get_page(page)[offset]


def make_heading_row(text: str) -> Row:
    """Make a non-selectable row that shows `text`."""
    return Row(None, [text])


def make_status_cell(status: str) -> Cell:
    """Make a cell that shows a run's `status` in the matching tone."""
    return status, STATUS_TONES.get(status, "bad")


def _get_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell[0]


def _fit_text(text: str, width: int, align_right: bool = False) -> str:
    text = sanitize_text(text).replace("\n", " ")
    if (padding := width - cell_len(text)) < 0:
        return set_cell_size(text, max(width - 1, 0)) + "…"
    return " " * padding + text if align_right else text + " " * padding


class Table(ScrollView, can_focus=True):
    """A scrollable table with a row cursor and columns that adapt to the available width."""

    COMPONENT_CLASSES = {f"table--{tone}" for tone in TONES}
    BINDINGS = [
        Binding("up", "cursor(-1)", "previous row", show=False),
        Binding("down", "cursor(1)", "next row", show=False),
        Binding("pageup", "cursor_page(-1)", show=False),
        Binding("pagedown", "cursor_page(1)", show=False),
        Binding("home", "cursor(-100000000)", show=False),
        Binding("end", "cursor(100000000)", show=False),
    ]

    has_cursor = True

    class Moved(Message):
        """Posted when the cursor moves to a row with a different key."""

    def __init__(self, empty_message: str = "", id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.empty_message = empty_message
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Row] = ()
        self._cursor_index = -1
        self._content_widths: list[int] = []
        self._column_widths: dict[int, int] = {}

    @property
    def cursor_key(self) -> Any:
        """The key of the row under the cursor, or None."""
        return self.rows[self._cursor_index].key if self._cursor_index >= 0 else None

    @property
    def _header_height(self) -> int:
        return int(any(column.title for column in self.columns))

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Row], key: Any = None) -> None:
        """Show `rows`. The cursor moves to `key` if given, else follows its row, else keeps its index."""
        previous_key = self.cursor_key
        key = previous_key if key is None else key
        if (columns, rows, key) == (self.columns, self.rows, previous_key) and rows:
            return
        self.columns, self.rows = columns, rows
        self._content_widths = self._measure_columns(rows)
        self.virtual_size = Size(0, len(rows) + self._header_height)
        matching_indices = (index for index, row in enumerate(rows) if key is not None and row.key == key)
        self._move_cursor(next(matching_indices, self._cursor_index), 1, previous_key)
        self._fit_columns()

    def show_lazy_rows(self, columns: Sequence[Column], rows: LazyRows, reset_cursor: bool) -> None:
        """Show `rows`, keeping the cursor index unless `reset_cursor`. Columns widen as wider rows become visible."""
        previous_key = self.cursor_key
        self._content_widths = self._content_widths if columns == self.columns and not reset_cursor else []
        self.columns, self.rows, self.virtual_size = columns, rows, Size(0, len(rows) + 1)
        self._move_cursor(0 if reset_cursor else self._cursor_index, 1, previous_key)
        self._scroll_to_cursor()
        self._expand_columns()

    def _measure_columns(self, rows: Sequence[Row]) -> list[int]:
        texts = [[column.title for column in self.columns], *(row.cells for row in rows if row.key is not None)]
        return [max(map(cell_len, set(map(_get_text, cells)))) for cells in zip(*texts, strict=True)]

    def _expand_columns(self) -> None:
        widths = self._measure_columns(self.rows[self.scroll_offset.y : self.scroll_offset.y + PAGE_SIZE])
        self._content_widths = list(map(max, widths, self._content_widths or widths))
        self._fit_columns()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if isinstance(self.rows, LazyRows):
            self._expand_columns()

    def _fit_columns(self) -> None:
        available_width = self.scrollable_content_region.width - COLUMN_GAP
        widths = {index: width for index, width in enumerate(self._content_widths) if width}
        min_widths = {index: min(width, self.columns[index].min_width or width) for index, width in widths.items()}
        for index in sorted(widths, key=lambda index: -self.columns[index].drop_priority):
            required_width = sum(min_widths[visible_index] + COLUMN_GAP for visible_index in widths) - COLUMN_GAP
            if self.columns[index].drop_priority and required_width > available_width:
                del widths[index]
        hard_min_widths = {
            index: min(min_widths[index], MIN_COLUMN_WIDTH) if self.columns[index].min_width else min_widths[index]
            for index in widths
        }
        for lower_bounds in (min_widths, hard_min_widths):
            while (overflow := sum(widths.values()) + COLUMN_GAP * (len(widths) - 1) - available_width) > 0:
                if not (shrinkable_indices := [index for index in widths if widths[index] > lower_bounds[index]]):
                    break
                widest_index = max(shrinkable_indices, key=widths.__getitem__)
                widths[widest_index] = max(lower_bounds[widest_index], widths[widest_index] - max(1, overflow // 4))
        self._column_widths = widths
        self.refresh()

    def _move_cursor(self, target_index: int, direction: int, previous_key: Any) -> None:
        target_index, previous_index = min(max(target_index, 0), len(self.rows) - 1), self._cursor_index
        indices_below, indices_above = range(max(target_index, 0), len(self.rows)), range(target_index, -1, -1)
        search_order = chain(indices_below, indices_above) if direction > 0 else chain(indices_above, indices_below)
        self._cursor_index = next((index for index in search_order if self.rows[index].key is not None), -1)
        if self._cursor_index != previous_index:
            self._scroll_to_cursor()
            self.refresh()
        if self.cursor_key != previous_key:
            self.post_message(self.Moved())

    def _scroll_to_cursor(self) -> None:
        """Scroll the cursor row into view, with the row above it, which may be its heading."""
        if self.size.height:
            top_margin = int(self._cursor_index > 0 and self.size.height > 1 + self._header_height)
            region = Region(0, self._cursor_index - top_margin, 1, 1 + top_margin + self._header_height)
            self.scroll_to_region(region, animate=False, immediate=True, force=True)

    def action_cursor(self, step: int) -> None:
        self._move_cursor(self._cursor_index + step, step, self.cursor_key)

    def action_cursor_page(self, direction: int) -> None:
        self.action_cursor(direction * max(self.size.height - 2, 1))

    def on_resize(self) -> None:
        self._fit_columns()
        self._scroll_to_cursor()

    def watch_show_vertical_scrollbar(self) -> None:
        self._fit_columns()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and offset.y >= self._header_height:
            self._move_cursor(offset.y - self._header_height + self.scroll_offset.y, 1, self.cursor_key)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def render_line(self, y: int) -> Strip:
        width, base_style = self.scrollable_content_region.width, self.rich_style
        row_index = y - self._header_height + self.scroll_offset.y

        def render_text(text: str, tone: str) -> Strip:
            style = base_style + self.get_component_rich_style(f"table--{tone}")
            return Strip([Segment(_fit_text(f" {text}", width), style)])

        if not self.rows:
            return render_text(self.empty_message if y == 0 else "", "muted")
        if y < self._header_height:
            cells: Sequence[Cell] = [(column.title, "header") for column in self.columns]
        elif row_index >= len(self.rows):
            return Strip.blank(width, base_style)
        elif self.rows[row_index].key is None:
            return render_text(_get_text(self.rows[row_index].cells[0]), "heading")
        else:
            cells = self.rows[row_index].cells
        if is_cursor_row := row_index == self._cursor_index and y >= self._header_height and self.has_cursor:
            base_style += self.get_component_rich_style("table--cursor")
        segments: list[Segment] = []
        for column_index, column_width in self._column_widths.items():
            cell, style = cells[column_index], base_style
            if not is_cursor_row and not isinstance(cell, str):
                tone = cell[1]
                style += Style(color=tone) if tone.startswith("#") else self.get_component_rich_style(f"table--{tone}")
            # The pointer marks the cursor on terminals without colour.
            prefix = "▸" if is_cursor_row and not segments else " "
            text = _fit_text(_get_text(cell), column_width, self.columns[column_index].align_right)
            segments.append(Segment(f"{prefix}{text} ", style))
        return Strip(segments).adjust_cell_length(width, base_style)
