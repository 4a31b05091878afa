"""Select the settings to show first, and those of a run that are worth reporting."""

from collections.abc import Collection
from contextlib import suppress

from core.config.resolution import list_applicable_settings, resolve_settings
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.settings.training import Settings

# The most frequently changed settings, in descending order. No model has all of them.
SETTINGS_BY_PRIORITY = (
    *("model", "parameters", "split", "seeds", "heuristic", "hidden", "epochs", "lr"),
    *("hops", "order", "heads", "direction", "leaves", "dimensions", "penalty", "teleport", "dropout"),
)
MAIN_FLAGS = ("model", "task", "hidden", "epochs", "lr", "split", "seeds", "budget")  # for any model and dataset
MAX_MAIN_SETTING_COUNT = 7


def select_main_settings(names: Collection[str], data_summary: DatasetSummary) -> list[str]:
    """Return the highest-priority settings among `names`. Without features, the input settings come first."""
    order = SETTINGS_BY_PRIORITY if data_summary.features else ("input", "dimensions", *SETTINGS_BY_PRIORITY)
    return [name for name in dict.fromkeys(order) if name in names][:MAX_MAIN_SETTING_COUNT]


def find_default_settings(settings: Settings, data_summary: DatasetSummary) -> set[str]:
    """Return the names of the `settings` that equal the defaults for their model and task on this data."""
    defaults = Settings()
    with suppress(InputError):  # the defaults may be invalid for this data
        defaults = resolve_settings({"model": settings.model, "task": settings.task}, data_summary)
    return {name for name in list_applicable_settings(settings) if getattr(settings, name) == getattr(defaults, name)}
