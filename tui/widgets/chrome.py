"""Text helpers, the breadcrumb bar and the busy indicator."""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widgets import Static

from core.settings.declarations import format_value
from tui.text import sanitize_text


def to_content(text: object, style: str = "") -> Content:
    """Convert untrusted `text` to `Content` in `style`, interpreting neither markup nor escape sequences."""
    return Content.styled(sanitize_text(str(text)), style) if style else Content(sanitize_text(str(text)))


def format_settings(values: Mapping[str, object]) -> str:
    """Format `values` as name=value tokens, so that line wrapping never separates a name from its value."""
    return "  ".join(f"{name}={format_value(value)}" for name, value in values.items() if format_value(value))


def render_bar(fraction: float, width: int) -> Content:
    """Render a progress bar of `width` cells, filled to `fraction` (clamped to 0-1)."""
    filled_width = round(width * min(max(fraction, 0), 1))
    return Content.assemble(("━" * filled_width, "$primary"), ("─" * (width - filled_width), "$border-blurred"))


class Breadcrumbs(Static):
    """The navigation path: the `steps`, with the one at `current_index` highlighted."""

    def __init__(self, steps: Sequence[str], current_index: int = -1) -> None:
        super().__init__()
        current_index %= len(steps)
        styles = [""] * current_index + ["bold $primary"] + ["$text-muted"] * len(steps)
        names = (
            to_content(step if len(step) < 29 else f"…{step[-27:]}", styles[index]) for index, step in enumerate(steps)
        )
        self.update(Content.assemble(("graphlearn  ", "bold $accent"), to_content(" › ", "$text-muted").join(names)))


class BusyIndicator(Static):
    """A progress line that covers the footer while the app waits for the worker."""

    def show_progress(self, message: str, fraction: float | None) -> None:
        """Show `message`, with a progress bar unless `fraction` is None."""
        progress = Content("") if fraction is None else render_bar(fraction, 16) + f" {fraction:.0%}  "
        self.update(
            Content.assemble(to_content(f"{message[:40]}…  ", "bold"), progress, ("esc", "bold $primary"), " cancel")
        )
