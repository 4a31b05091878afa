"""The dataset report panel: what was loaded and how it was preprocessed."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.data.metadata import DatasetReport
from core.data.schema import LEFT_OUT
from tui.widgets.chrome import render_bar, to_content

MAX_ITEM_COUNT = 40
MUTED = "$text-muted"


def _render_count(count: int, noun: str, plural: str | None = None) -> Content:
    return Content.assemble((f"{count:,}", "bold"), f" {noun if count == 1 else plural or noun + 's'}")


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _render_label(report: DatasetReport) -> Content:
    if target_range := report.quantity:
        return Content.assemble(
            "label ",
            (_format_number(target_range["least"]), "bold"),
            " to ",
            (_format_number(target_range["most"]), "bold"),
        )
    if report.label_cardinality is not None:
        return _render_count(report.outline.classes, "label") + f" ({report.label_cardinality:.2g} per row)"
    return _render_count(report.outline.classes, "class", "classes") if report.classes else Content("no label")


def _render_statistics(report: DatasetReport) -> list[Content]:
    summary = report.outline
    details = [_render_count(summary.features, "feature"), _render_label(report)]
    if 0 < summary.labelled < summary.nodes:
        details.append(_render_count(summary.nodes - summary.labelled, "unlabelled", "unlabelled"))
    if summary.edges is None:
        return [Content(", ").join([_render_count(summary.nodes, "row"), *details])]
    if report.homophily is not None:
        details.append(Content.assemble("homophily ", (f"{report.homophily:.2f}", "bold")))
    sizes = [
        _render_count(summary.nodes, "node"),
        _render_count(summary.edges, "edge"),
        _render_count(report.components or 0, "component"),
    ]
    kinds = [Content(kind) for kind, applies in (("directed", summary.directed), ("timed", summary.timed)) if applies]
    if report.sides:
        kinds.append(to_content("two sides: " + " + ".join(f"{size:,} {name}" for name, size in report.sides.items())))
    return [Content(", ").join(line) for line in (sizes, kinds, details) if line]


def _render_classes(report: DatasetReport) -> list[Content]:
    class_counts = list(report.classes.items())[:MAX_ITEM_COUNT]
    names = [to_content(name).truncate(20, ellipsis=True) for name, _ in class_counts]
    width, max_count = max((name.cell_length for name in names), default=0), max([1, *report.classes.values()])
    return [
        Content.assemble(
            name.truncate(width, pad=True), f"  {count:>{len(f'{max_count:,}')},} ", render_bar(count / max_count, 12)
        )
        for name, (_, count) in zip(names, class_counts, strict=True)
    ]


def _render_columns(report: DatasetReport) -> list[Content]:
    names_by_role: dict[str, list[str]] = {}
    for column in report.columns:
        shows_reason = column.reason and column.role == LEFT_OUT
        names_by_role.setdefault(column.role, []).append(
            f"{column.name} ({column.reason})" if shows_reason else column.name
        )
    return [
        to_content(f"{role}: ", MUTED)
        + to_content(", ".join(names[:MAX_ITEM_COUNT]) + _format_overflow(len(names), " "))
        for role, names in names_by_role.items()
    ]


def _format_overflow(count: int, prefix: str = "") -> str:
    return f"{prefix}and {count - MAX_ITEM_COUNT:,} more" if count > MAX_ITEM_COUNT else ""


class DatasetReportPanel(VerticalScroll):
    """A scrollable panel that shows a `DatasetReport` or a message."""

    def __init__(self) -> None:
        super().__init__(classes="box")
        self.border_title = "Data"
        self._text = Static()

    def compose(self) -> ComposeResult:
        yield self._text

    def show_report(self, report: DatasetReport, header: Content | None = None, show_columns: bool = True) -> None:
        """Show `report` below an optional `header`; list the column roles if `show_columns` is true."""
        class_title = "Labels" if report.outline.multilabel else "Classes"
        sections = {
            "Notes": [to_content(f"• {note}") for note in report.notes],
            class_title: _render_classes(report)
            + [to_content(overflow, MUTED) for overflow in [_format_overflow(len(report.classes))] if overflow],
            "Columns": _render_columns(report) if show_columns else [],
        }
        lines = [*filter(None, [header]), *_render_statistics(report)]
        for title, section in sections.items():
            lines += [to_content(f"\n{title}", "bold $primary"), *section] if section else []
        self.show_message(Content("\n").join(lines))

    def show_message(self, text: Content) -> None:
        """Replace the contents with `text` and scroll to the top."""
        self._text.update(text)
        self.scroll_home(animate=False)
