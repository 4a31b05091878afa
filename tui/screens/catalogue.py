"""Search Netzschleuder. The service is rate-limited, so a record is fetched on Enter, not on cursor movement."""

from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from core.datasets.catalog import NETZSCHLEUDER_PREFIX
from core.errors import GraphlearnError
from core.worker.calls import DescribeNetwork, ListNetworks
from tui.screens import data_selection
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter, make_enter_binding
from tui.screens.dialogs import ChoiceDialog
from tui.widgets.chrome import Breadcrumbs, to_content
from tui.widgets.inputs import FilterInput
from tui.widgets.table import Column, Row, Table


def _render_record(record: dict[str, Any]) -> Content:
    network_count = len(record["nets"])
    instruction = "Enter downloads it." if network_count == 1 else f"Enter lists its {network_count:,} networks."
    citations = (
        citation[0] if isinstance(citation, list) and citation else citation for citation in record["citation"]
    )
    restriction = to_content("Restricted: it needs a token.", "$warning")
    paragraphs = [
        to_content(record["title"], "bold"),
        restriction if record["restricted"] else to_content(instruction, "$primary"),
        to_content(record["description"]),
        to_content(", ".join(map(str, record["tags"])), "$accent"),
        *(to_content(citation, "$text-muted") for citation in citations),
    ]
    return Content("\n\n").join(filter(None, paragraphs))


class CatalogueScreen(BaseScreen):
    """Lists, describes and downloads Netzschleuder datasets."""

    AUTO_FOCUS = "FilterInput"
    BINDINGS = [
        make_enter_binding("choose", "choose", "Read about this dataset; again, download it"),
        Binding("slash", "focus_filter", "search", tooltip="Search the names"),
        replace(BACK_BINDING, priority=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.records: dict[str, dict[str, Any]] = {}
        self.table, self.description = Table(), Static()
        self.filter = FilterInput(self.table, "type to search")

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(["Dataset", "Netzschleuder"])
        with Horizontal():
            with Vertical(id="names", classes="box") as box:
                box.border_title = "Catalogue"
                yield self.filter
                yield self.table
            with VerticalScroll(id="description", classes="box") as box:
                box.border_title = "About"
                yield self.description
        yield CachedFooter()

    def on_mount(self) -> None:
        self.app.input_queue.run_blocking("Fetching the catalogue", self._fetch_names, self._show_error)

    async def _fetch_names(self) -> None:
        self.names = await self.app.input_queue.send_call(ListNetworks())
        self.table.empty_message = "Nothing matches."
        self.on_input_changed()

    def _show_error(self, error: GraphlearnError) -> None:
        self.description.update(to_content(error, "$error") + "\n\nEnter tries again.")

    def on_input_changed(self) -> None:
        rows = [Row(name, [name]) for name in self.names if self.filter.is_match(name)]
        exact_match = self.filter.value if self.filter.value in self.names else None
        self.table.show_rows([Column(min_width=8)], rows, exact_match)
        self.query_one("#names").border_subtitle = f"{len(rows):,} of {len(self.names):,}"

    def on_table_moved(self) -> None:
        name = self.table.cursor_key
        placeholder = to_content(name, "bold") + "\n\nEnter fetches its description." if name else Content("")
        self.description.update(_render_record(self.records[name]) if name in self.records else placeholder)

    def action_focus_filter(self) -> None:
        self.filter.focus()

    def action_choose(self) -> None:
        name = self.table.cursor_key

        async def fetch_record() -> None:
            self.records[name] = await self.app.input_queue.send_call(DescribeNetwork(name))
            self.on_table_moved()

        def download_network(network: str | None) -> None:
            if network is not None:
                source = {"dataset": NETZSCHLEUDER_PREFIX + (f"{name}/{network}" if network else name)}
                data_selection.load_source(
                    self.app, source, lambda data: data_selection.confirm_dataset(self.app, data), self._show_error
                )

        if not self.names:
            self.on_mount()
        elif name and name not in self.records:
            self.app.input_queue.run_blocking(f"Asking about {name}", fetch_record, self._show_error)
        elif name and len(networks := self.records[name]["nets"]) > 1:
            rows = [Row(network, [network, ""]) for network in networks]
            self.app.push_screen(ChoiceDialog(f"Which network of {name}?", rows), download_network)
        elif name:
            download_network("")
