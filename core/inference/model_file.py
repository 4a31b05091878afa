"""Encode a fitted model, with the training data that it reads, as one file. See docs/deployment.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from core import custom_code
from core.config.resolution import deserialize_settings, serialize_settings
from core.errors import InputError
from core.inference.members import EnsembleMember
from core.inference.required_data import select_required_data
from core.model_selection.trials import RunTrials
from core.models import registry
from core.settings.training import Settings
from core.storage import dataset_codec, model_archive, stored_data
from core.tasks.levels.base import Level
from core.tasks.metrics import Metrics
from core.tasks.objectives.base import Objective
from core.tasks.registry import get_task


@dataclass(frozen=True)
class ModelParts:
    """The state of a trained model or ensemble: all that a model file holds."""

    members: tuple[EnsembleMember, ...]
    training_run: RunTrials  # supplies the training data
    ensemble_objective: Objective | None = None  # calibration of the weighted mean; None for a single model
    note: str = ""  # describes how the model was selected and trained
    held_out_metrics: Metrics | None = None  # from before the refit on all labels, if there was one

    @property
    def level(self) -> Level:
        return get_task(self.members[0].settings).load_level()


def _serialize_portable_settings(settings: Settings) -> dict[str, Any]:
    return serialize_settings(settings) | {"model": custom_code.strip_directory(settings.model)}


def _serialize_member(member: EnsembleMember, level: Level) -> dict[str, Any]:
    outcome = member.outcome
    if not level.has_fixed_samples:  # inference never reads the predictions for generated samples
        outcome = replace(outcome, predictions=outcome.predictions[:0], split_assignment=outcome.split_assignment[:0])
    stored = replace(member, outcome=outcome).to_stored("weight")
    return stored | {"settings": _serialize_portable_settings(member.settings)}


def write_model_file(model: ModelParts, path: str | Path) -> None:
    """Write `model` to `path`, with the parts of its training data that `select_required_data` retains."""
    run, level = model.training_run, model.level
    output_path = run.check_output_path(path)
    content = dataset_codec.serialize_dataset(select_required_data(run.data, model.members, level, run.settings))
    values = {
        "versions": stored_data.get_library_versions(),
        "members": [_serialize_member(member, level) for member in model.members],
        "objective": model.ensemble_objective and model.ensemble_objective.to_json(),
        "note": model.note,
        "held_out": model.held_out_metrics,
        "settings": _serialize_portable_settings(run.settings),
        "fingerprint": run.fingerprint,
        "data": np.frombuffer(content, np.uint8),
    }
    model_archive.write_model_archive(output_path, values)


def _select_custom_model(stored_model: str, named_models: Sequence[Any], custom_model_count: int) -> Any:
    """Return the element of `named_models` that supplies `stored_model`, or else `stored_model` if it is allowed."""
    for model in named_models:
        if isinstance(model, str) and custom_code.strip_directory(model) == stored_model:
            return model
    if len(named_models) == custom_model_count == 1:
        return named_models[0]
    if stored_model == registry.CUSTOM:
        raise InputError(
            "This model file holds the weights of a script's own module, and not its code. Add --model FILE.py:NAME "
            "(in Python, model=... with the module or its factory).",
            "model",
        )
    reference = custom_code.resolve_reference(stored_model)
    if reference != stored_model and not Path(reference.rpartition(":")[0]).is_file():
        raise InputError(
            f"This model file holds the weights of {stored_model}, and not its code. If you trust that code, add "
            f"--model DIRECTORY/{stored_model} (in Python, model=...).",
            "model",
        )
    custom_code.check_allowed([reference])
    return stored_model


def _is_custom(model: str) -> bool:
    return model == registry.CUSTOM or custom_code.is_reference(model)


def read_model_file(path: Path, named_models: Sequence[Any] = ()) -> ModelParts:
    """Read the model file `path`. `named_models` are the references, modules or factories of its custom models."""
    stored = model_archive.read_model_archive(path)

    def restore_settings(values: dict[str, Any]) -> Settings:
        module = None
        if _is_custom(values["model"]):
            model = _select_custom_model(values["model"], named_models, len(custom_models))
            module = None if isinstance(model, str) else model
            values = values | {"model": model if module is None else registry.CUSTOM}
        try:
            settings = deserialize_settings(values)
            get_task(settings)
        except (ValueError, KeyError) as error:  # the checksum matched, so the file is not corrupt
            raise InputError(
                f"The model file {path} has a model or a setting from a newer graphlearn-tui. Upgrade to open it."
            ) from error
        return settings.attach_module(module)

    with model_archive.wrap_archive_errors(path):
        custom_models = set(filter(_is_custom, (member["settings"]["model"] for member in stored["members"])))
        members = tuple(
            EnsembleMember.from_stored(member, "weight", restore_settings(member["settings"]))
            for member in stored["members"]
        )
        data = dataset_codec.deserialize_dataset(stored["data"].tobytes()).replace_provenance(files=(str(path),))
        # The run's settings supply only the split and the metric, so its model may be any member's.
        settings = restore_settings(stored["settings"] | {"model": stored["members"][0]["settings"]["model"]})
        run = RunTrials(path.name, settings, data, fingerprint=stored["fingerprint"])
        objective = stored["objective"] and get_task(settings).load_objective_class().from_json(stored["objective"])
        return ModelParts(members, run, objective, stored["note"], stored["held_out"])
