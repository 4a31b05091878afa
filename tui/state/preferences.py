"""Preferences that persist between launches. They are optional, so read and write errors are ignored."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from core import files
from core.errors import InputError
from core.settings.source import Source
from core.storage.stored_directory import write_json

FILE_NAME = "app.json"
MAX_RECENT_COUNT = 8


class Preferences(BaseModel):
    """The stored preferences: the theme and the recently opened sources."""

    light: bool = False
    recent: list[Source] = []  # newest first


def load_preferences() -> Preferences:
    """Return the stored preferences, or the defaults if they cannot be read."""
    try:
        return Preferences.model_validate_json((files.get_storage_root() / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return Preferences()


def update_preferences(**changes: Any) -> None:
    """Apply `changes` to the stored preferences."""
    preferences = load_preferences().model_copy(update=changes)
    with suppress(OSError, InputError):
        path = files.create_private_directory(files.get_storage_root()) / FILE_NAME
        write_json(path, preferences.model_dump(mode="json", exclude_defaults=True))


def add_recent_source(source_values: dict[str, Any]) -> None:
    """Put `source_values` first among the recent sources, replacing any entry for the same dataset."""
    source = Source.from_values(source_values)
    other_sources = [other for other in load_preferences().recent if other.dataset != source.dataset]
    update_preferences(recent=[source, *other_sources][:MAX_RECENT_COUNT])
