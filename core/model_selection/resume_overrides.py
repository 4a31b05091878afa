"""Validate setting changes on resume: the result must equal a run started with the changed settings."""

from collections.abc import Mapping
from typing import Any

from core.config import resolution
from core.errors import InputError, make_unknown_name_error
from core.models import registry
from core.settings.training import Settings
from core.storage import history
from core.storage.run import RunDirectory
from core.training.events import Status

RUN_OVERRIDE_NAMES = ("epochs", "patience", "device")
STUDY_OVERRIDE_NAMES = ("workers", "ray", "budget")


def partition_overrides(overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split `overrides` into run settings and execution options. Raises InputError for any other name."""
    set_overrides = {name: value for name, value in overrides.items() if value is not None}
    for name in set_overrides.keys() - {*RUN_OVERRIDE_NAMES, *STUDY_OVERRIDE_NAMES}:
        if name in Settings.model_fields:
            raise InputError(f"{name} cannot change on resume. Start a new run with it.", name)
        raise make_unknown_name_error(
            "setting to resume with", name, [*RUN_OVERRIDE_NAMES, *STUDY_OVERRIDE_NAMES], name
        )
    return {name: set_overrides[name] for name in RUN_OVERRIDE_NAMES if name in set_overrides}, {
        name: set_overrides[name] for name in STUDY_OVERRIDE_NAMES if name in set_overrides
    }


def apply_overrides(run: RunDirectory, overrides: Mapping[str, Any], is_standalone: bool) -> Settings:
    """Return the settings of `run` with `overrides` applied.

    An invalid override raises InputError if `is_standalone`. For a run in a study, it is skipped.
    """
    current_settings, parsed_overrides = run.settings, Settings.from_values(overrides)
    if current_settings.model == registry.CUSTOM:
        raise InputError(
            "This run trained a script's own module, which only that script can build. Name it as FILE.py:NAME."
        )
    changed_values = {
        name: getattr(parsed_overrides, name)
        for name in overrides
        if getattr(parsed_overrides, name) != getattr(current_settings, name)
    }
    last_epoch = max((history.read_last_epoch(seed_directory) for seed_directory in run.path.glob("seed-*")), default=0)
    errors = {}
    if changed_values.get("epochs", last_epoch) < last_epoch:
        errors["epochs"] = f"epochs must be at least {last_epoch}, which the run has reached already."
    if changed_values.get("patience") and last_epoch and not 0 < current_settings.patience < changed_values["patience"]:
        requirement = f"be 0 or grow beyond {current_settings.patience}" if current_settings.patience else "stay 0"
        errors["patience"] = f"patience must {requirement}: the run might have ended already. Start a new run with it."
    state = run.read_state()
    stopped_early = state.status == Status.FINISHED and all(
        0 < current_settings.patience <= seed_result.epochs - seed_result.best_epoch for seed_result in state.seeds
    )
    if changed_values.get("epochs", 0) > current_settings.epochs and "patience" not in changed_values and stopped_early:
        errors["epochs"] = (
            "More epochs would change nothing: the run stopped early. Set --patience to 0 or higher than before."
        )
    for name, message in errors.items():
        if is_standalone:
            raise InputError(message, name)
        del changed_values[name]
    return resolution.resolve_settings(
        run.record.settings | changed_values, run.data_summary, inherited=() if is_standalone else changed_values
    )


def needs_more_training(old_settings: Settings, new_settings: Settings) -> bool:
    """Return whether seeds that finished under `old_settings` must continue under `new_settings`."""
    return (old_settings.epochs, old_settings.patience) != (new_settings.epochs, new_settings.patience)
