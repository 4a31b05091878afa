"""The active key bindings, for the help screen and the command palette."""

from dataclasses import dataclass

from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen


@dataclass(frozen=True)
class ActiveBinding:
    """One action, with the keys that trigger it."""

    keys: str
    description: str
    action: str
    owner: DOMNode

    @property
    def is_cursor_movement(self) -> bool:
        """Whether the action only moves a cursor, which excludes it from the command palette."""
        return self.action.startswith("cursor")


def _is_builtin_binding(owner: DOMNode, binding: Binding) -> bool:
    """Return whether Textual declares `binding`. Its many editing and scrolling keys would obscure the app's."""
    for owner_class in type(owner).__mro__:
        declared_bindings = Binding.make_bindings(vars(owner_class).get("BINDINGS", ()))
        if any(declared.key == binding.key for declared in declared_bindings):
            return owner_class.__module__.startswith("textual.")
    return False


def list_active_bindings(screen: Screen) -> list[ActiveBinding]:
    """Return one entry per enabled action of `screen`, starting nearest to the focus."""
    bindings_by_action: dict[tuple[DOMNode, str], list[Binding]] = {}
    for owner, binding, enabled, _ in screen.active_bindings.values():
        if enabled and (binding.tooltip or binding.description) and not _is_builtin_binding(owner, binding):
            bindings_by_action.setdefault((owner, binding.action), []).append(binding)
    active_bindings = []
    for (owner, action), bindings in bindings_by_action.items():
        key_names = dict.fromkeys(screen.app.get_key_display(binding).replace("^", "ctrl+") for binding in bindings)
        description = next((binding.tooltip for binding in bindings if binding.tooltip), bindings[0].description)
        active_bindings.append(
            ActiveBinding(" ".join(key_names), description[0].upper() + description[1:], action, owner)
        )
    return active_bindings
