"""Custom models, referenced as FILE.py:NAME or package.module:NAME.

A stored run, a preset or a config may also hold a reference, and may come from an untrusted source. Code is
therefore imported only after the user has named or confirmed it in this process; that is never persisted.
"""

import importlib
import json
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from core.errors import InputError

PYG_REMEDY = (
    "PyTorch Geometric 2.8.1 and earlier need torch.jit.script, which torch 2.16 removed. "
    'Run pip install "torch<2.16", or upgrade torch-geometric to a release that supports this torch.'
)

_allowed_references: set[str] = set()


class UntrustedCodeError(InputError):
    """The code in `references` has not been named or confirmed by the user."""

    def __init__(self, references: Sequence[str]) -> None:
        flags = " ".join(f"--model {reference}" for reference in references)
        super().__init__(
            f"This would run the code in {', '.join(references)}, which you have not named. If you trust it, add "
            f"{flags} (in Python, model=...).",
            "model",
        )
        self.references = references

    @property
    def question(self) -> str:
        return f"This runs the code in {', '.join(self.references)}. Do you trust it?"


def is_reference(model: object) -> bool:
    """Return whether `model` is a string of the form FILE.py:NAME or module:NAME."""
    return isinstance(model, str) and re.fullmatch(r".+:\w+", model) is not None


def validate_reference(model: str) -> str:
    """Return `model`, the argument that allows a stored run's code; raise InputError if it is not a reference."""
    if not is_reference(model):
        raise InputError(
            "model cannot change during a run; here it only allows a custom model, as FILE.py:NAME.", "model"
        )
    return model


def _split_reference(reference: str) -> tuple[str, str]:
    location, _, name = reference.rpartition(":")
    return location, name


def resolve_reference(model: str, directory: Path = Path()) -> str:
    """Make the file path in `model` absolute, relative to `directory`. Other model names are unchanged."""
    location, name = _split_reference(model)
    return f"{(directory / Path(location).expanduser()).resolve()}:{name}" if location.endswith(".py") else model


def strip_directory(model: str) -> str:
    """Return `model` without the directory of its file."""
    return Path(model).name


def register_trusted_references(models: Iterable[object]) -> None:
    """Allow importing the references among `models`, which the user has just typed or confirmed."""
    _allowed_references.update(resolve_reference(str(model)) for model in models if is_reference(model))


def get_allowed_references() -> frozenset[str]:
    """Return the allowed references, to pass to worker processes."""
    return frozenset(_allowed_references)


def check_allowed(models: Iterable[str]) -> None:
    """Raise UntrustedCodeError if `models` contains a reference that has not been allowed."""
    if untrusted := sorted({model for model in models if is_reference(model)} - _allowed_references):
        raise UntrustedCodeError(untrusted)


@cache
def _execute_module(path: Path, source: bytes) -> ModuleType:
    """Execute `source` as a module. The cache key includes `source`, because a worker outlives edits to the file."""
    name = f"own_model_{len(sys.modules)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    return module


@dataclass
class _ImportScope:
    """Keeps one model directory on `sys.path` at a time, because sibling modules of two models may share a name."""

    directory: Path | None = None
    is_appended: bool = False  # whether this scope added `directory` to sys.path
    preloaded_names: frozenset[str] = frozenset()  # the keys of sys.modules when `directory` was activated

    def activate_directory(self, directory: Path) -> None:
        if directory != self.directory:
            self._unload_siblings()
            self.directory, self.is_appended, self.preloaded_names = directory, False, frozenset(sys.modules)
        if str(directory) not in sys.path:
            sys.path.append(str(directory))
            self.is_appended = True

    def _unload_siblings(self) -> None:
        if self.is_appended and str(self.directory) in sys.path:
            sys.path.remove(str(self.directory))
        new_names = sys.modules.keys() - self.preloaded_names
        siblings = {name for name in new_names if "." not in name and self._is_sibling(sys.modules[name])}
        for name in new_names:
            if name.partition(".")[0] in siblings:
                del sys.modules[name]

    def _is_sibling(self, module: ModuleType) -> bool:
        spec = getattr(module, "__spec__", None)
        locations = (spec.submodule_search_locations or [spec.origin]) if spec else []
        return any(location and Path(location).parent == self.directory for location in locations)


_import_scope = _ImportScope()


@contextmanager
def _prepend_import_path(directory: Path) -> Iterator[None]:
    sys.path.insert(0, str(directory))
    try:
        yield
    finally:
        sys.path.remove(str(directory))


def _format_pyg_remedy(error: BaseException) -> str:
    """Return the cause and the remedy after a space if `error` came from importing PyG, or else an empty string."""
    if isinstance(error, ModuleNotFoundError) and error.name == "torch_geometric":
        return " PyTorch Geometric is not installed. Run pip install torch-geometric."
    module_names = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_from_pyg = any(name.partition(".")[0] == "torch_geometric" for name in module_names)
    is_lookup_error = isinstance(error, AttributeError | ImportError)
    return f" {PYG_REMEDY}" if is_from_pyg and is_lookup_error and "torch.jit" in str(error) else ""


def load_reference(reference: str) -> Any:
    """Import and return the object that `reference` names.

    The file's directory, or the working directory for a module reference, is appended to `sys.path`.
    """
    check_allowed([reference])
    location, name = _split_reference(reference)
    is_file = location.endswith(".py")
    if is_file and not Path(location).is_file():
        raise InputError(f"The model's file, {location}, does not exist.", "model")
    directory = Path(location).parent if is_file else Path.cwd()
    _import_scope.activate_directory(directory)
    try:
        if is_file:
            with _prepend_import_path(directory):  # as for a script, its siblings precede all other modules
                module = _execute_module(Path(location), Path(location).read_bytes())
        else:
            module = importlib.import_module(location)
    except (Exception, SystemExit) as error:
        message = f"Cannot load {strip_directory(location)}. {format_error(error, reference)}"
        raise InputError(message, "model") from error
    if not hasattr(module, name):
        raise InputError(f"{strip_directory(location)} defines no {name}.", "model")
    return getattr(module, name)


def format_error(error: BaseException, model: str) -> str:
    """Format `error` on one line, with the innermost traceback frame that is in the file of `model`, if any."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if frame.filename == _split_reference(model)[0]), frames[-1])
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno}){_format_pyg_remedy(error)}"


def _parse_json_or_string(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def parse_keywords(parameters: Iterable[str]) -> dict[str, Any]:
    """Parse NAME=VALUE `parameters` into keyword arguments. A value is parsed as JSON, or else is a string."""
    return {name: _parse_json_or_string(text) for name, text in (parameter.split("=", 1) for parameter in parameters)}
