"""The light and dark themes. Their colours are close to the 256-colour table, so they look the same over SSH."""

from textual.theme import Theme


def _build_theme_variables(
    line_color: str, muted: str, primary: str, on_primary: str, blurred_cursor: str
) -> dict[str, str]:
    return {
        "border": primary,
        "border-blurred": line_color,
        "text-muted": muted,
        "block-cursor-background": primary,
        "block-cursor-foreground": on_primary,
        "block-cursor-blurred-background": blurred_cursor,
        "input-selection-background": f"{primary} 40%",
        "footer-key-foreground": primary,
        "scrollbar": line_color,
    }


DARK = Theme(
    "graphlearn-dark",
    primary="#5fafff",
    secondary="#af87ff",
    accent="#ffaf5f",
    success="#5fd787",
    warning="#ffd75f",
    error="#ff5f5f",
    foreground="#e4e4e4",
    background="#121212",
    surface="#1c1c1c",
    panel="#262626",
    variables=_build_theme_variables("#585858", "#9e9e9e", "#5fafff", "#121212", "#3a3a3a"),
)
LIGHT = Theme(
    "graphlearn-light",
    primary="#005faf",
    secondary="#5f00af",
    accent="#af5f00",
    success="#00875f",
    warning="#af5f00",
    error="#d70000",
    foreground="#1c1c1c",
    background="#ffffff",
    surface="#eeeeee",
    panel="#e4e4e4",
    dark=False,
    variables=_build_theme_variables("#a8a8a8", "#626262", "#005faf", "#ffffff", "#d0d0d0"),
)
