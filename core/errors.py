"""User-facing errors. Each message names the cause and the remedy."""

import importlib
import sys
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from types import ModuleType
from typing import Any


class GraphlearnError(Exception):
    """Base class of errors that are shown as a message, without a traceback."""

    exit_status = 1

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # name of the invalid setting, so that a form can show the message beside it

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle any subclass with its attributes, regardless of its constructor's signature."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(GraphlearnError, ValueError):
    """An invalid name, setting or file."""

    exit_status = 2


class RunError(GraphlearnError, RuntimeError):
    """A failure on valid input, such as divergence, insufficient memory or a full disk."""


class NotReadyError(InputError):
    """The requested item does not exist yet, but will soon."""


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str], field: str | None = None) -> InputError:
    """Build the error for a `name` that is not in `valid_names`, suggesting the closest match."""
    names_by_lowercase = {candidate.lower(): candidate for candidate in valid_names}
    message = f"Unknown {kind} {name!r}."
    if close_matches := get_close_matches(name.lower(), names_by_lowercase, n=5):
        # quick_ratio ignores character order, so a transposition counts as a small typo.
        best_match = max(close_matches, key=lambda match: SequenceMatcher(None, name.lower(), match).quick_ratio())
        message += f" Did you mean {names_by_lowercase[best_match]!r}?"
    if 0 < len(names_by_lowercase) <= 20:
        message += f" Choose from: {', '.join(names_by_lowercase.values())}."
    return InputError(message, field)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`; raise InputError naming the `extra` to install if it is missing."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name == "ray" and sys.version_info >= (3, 15):
            raise InputError(
                "Ray is unavailable: it has no build for Python 3.15 or later. Install graphlearn-tui with the extra "
                '"ray" under Python 3.14, or run on this machine: --ray ""',
                "ray",
            ) from error
        raise InputError(
            f'This needs {error.name}, from the extra "{extra}". '
            f'In the graphlearn-tui directory: pip install ".[{extra}]"'
        ) from error
