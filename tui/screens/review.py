"""The Nodes view for a study's best model, which may be an ensemble and so have no run directory."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Static

from core.storage.study import StudyDirectory
from core.worker.calls import ListNodes, NodeList
from tui.screens.base import BACK_BINDING, BaseScreen, CachedFooter
from tui.screens.base_app import BaseApp
from tui.state.sources import get_short_name
from tui.views.nodes import NodesView
from tui.views.review.list_provider import ReviewListProvider
from tui.widgets.chrome import Breadcrumbs, to_content


class ReviewScreen(BaseScreen):
    """Lists and explains the predictions of a study's best model."""

    AUTO_FOCUS = "NodesView"
    DEFAULT_CSS = """
    ReviewScreen > #note { padding: 0 1; color: $text-muted; }
    ReviewScreen.short > #note { text-wrap: nowrap; text-overflow: ellipsis; }
    ReviewScreen > .box { border-subtitle-align: left; }
    """
    BINDINGS = [Binding("P", "apply", "new data", tooltip="Predict for other files, such as next week's"), BACK_BINDING]

    def __init__(self, study_directory: StudyDirectory, node_list: NodeList) -> None:
        super().__init__()
        record = study_directory.record
        self.steps = [get_short_name(record.data.name), str(record.kind), "Leaderboard", "Winner"]
        self.study_directory = study_directory
        self.note, self.view = node_list.note, NodesView(ReviewListProvider(study_directory.id, node_list))

    def compose(self) -> ComposeResult:
        yield Breadcrumbs(self.steps)
        yield Static(to_content(self.note), id="note")
        yield Container(self.view, classes="box")
        yield CachedFooter()

    def on_resize(self) -> None:
        self.query_one(".box").border_subtitle = self.view.render_hints(self.size.width - 6)
        self.view.redraw_canvas()

    def action_apply(self) -> None:
        self.app.open_apply_dialog(self.study_directory)


def open_review(app: BaseApp, study_directory: StudyDirectory) -> None:
    """Fetch the best model's predictions for `study_directory`, and open the review screen."""

    async def fetch_and_open() -> None:
        app.push_screen(ReviewScreen(study_directory, await app.input_queue.send_call(ListNodes(study_directory.id))))

    app.input_queue.run_blocking("Preparing the winner", fetch_and_open)
