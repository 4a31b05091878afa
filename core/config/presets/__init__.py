"""Presets, lessons and config files, which share one TOML format: settings and an optional [lesson] table."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core import custom_code, files
from core.datasets.catalog import BUILT_IN_DATASETS
from core.errors import InputError, make_unknown_name_error


@dataclass(frozen=True)
class Lesson:
    """The [lesson] table of a preset."""

    title: str
    question: str
    watch: str
    next: str  # a suggested follow-up experiment
    view: str = "boundary"  # the initial view
    order: float = 1000


@dataclass(frozen=True)
class Preset:
    """The setting values and the optional lesson of one TOML file."""

    name: str
    values: dict[str, Any]
    lesson: Lesson | None


def read_preset(path: str | Path) -> Preset:
    """Read the preset or config file at `path`. Data and model files are resolved relative to its directory."""
    path = Path(path).expanduser()
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    values = {name.lower().replace("-", "_"): value for name, value in document.items()}
    for name in ("dataset", "nodes", "features", "answers"):
        value = values.get(name)
        if not value or not isinstance(value, str) or value in BUILT_IN_DATASETS:
            continue
        if (data_path := path.parent / value).exists():
            values[name] = str(data_path.absolute())
    if isinstance(values.get("model"), str):
        values["model"] = custom_code.resolve_reference(values["model"], path.parent)
    try:
        lesson = Lesson(**values.pop("lesson")) if "lesson" in values else None
        if lesson and not isinstance(lesson.order, int | float):
            raise TypeError
    except TypeError as error:
        keys = "title, question, watch and next, and may hold view and a numeric order"
        raise InputError(f"The [lesson] table of {path} must hold {keys}.") from error
    return Preset(path.stem, values, lesson)


def list_preset_paths() -> dict[str, Path]:
    """Return the path of each preset by name. The user's `presets` directory overrides the built-in presets."""
    directories = Path(__file__).parent, files.get_storage_root() / "presets"
    return {path.stem: path for directory in directories for path in sorted(directory.glob("*.toml"))}


def find_preset(name: str) -> Preset:
    """Read the preset called `name`; raise InputError if there is none."""
    preset_paths = list_preset_paths()
    if name not in preset_paths:
        raise make_unknown_name_error("preset", name, preset_paths, "preset")
    return read_preset(preset_paths[name])


def find_common_values(names: Sequence[str]) -> dict[str, Any]:
    """Return the setting values that are equal in all the presets in `names`."""
    first, *others = (find_preset(name).values for name in names)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def load_lessons() -> tuple[list[Preset], list[str]]:
    """Return the presets that have a lesson, in teaching order, and an error message for each unreadable file."""
    entries, error_messages = [], []
    for path in list_preset_paths().values():
        try:
            preset = read_preset(path)
        except InputError as error:
            error_messages.append(str(error))
        else:
            if preset.lesson:
                entries.append((preset.lesson.order, preset.name, preset))
    return [preset for _, _, preset in sorted(entries)], error_messages
