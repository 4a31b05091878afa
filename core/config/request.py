"""The user's request, merged from flags or keyword arguments, a config file and a preset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core.config import presets
from core.config.resolution import (
    compute_sampled_schedule,
    is_sampled,
    resolve_settings,
    select_suggestion,
    select_task,
)
from core.config.suggestion import Suggestion
from core.data.metadata import DatasetSummary
from core.errors import InputError, make_unknown_name_error
from core.models import registry
from core.settings.source import Source
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.tasks.registry import has_only_links

# Changing one of these changes which other settings apply.
CONTROLLING_SETTINGS = ("task", "model", "input", "consistency", "batch_size")
NO_LABELS_MESSAGE = (
    "There are no labels, so this predicts links. To predict node labels, name a column (--label), "
    "or label some in the app or with suggest."
)


@dataclass(frozen=True)
class Request:
    """The given settings, grouped by settings class and not yet resolved against a dataset."""

    source: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # values of StudySettings
    inherited: list[str] = field(default_factory=list)  # given for another model, so ignored where they do not apply
    preset: str | None = None
    # Custom modules from a script, keyed by their value of `model`.
    modules: dict[str, Any] = field(default_factory=dict)
    # The result of the race. It supplies defaults while `model` is auto or the suggested model.
    suggestion: Suggestion | None = None

    @classmethod
    def from_values(
        cls,
        values: Mapping[str, Any],
        preset: str | None = None,
        config: str | Path | None = None,
        base_values: Mapping[str, Any] | None = None,
    ) -> "Request":
        """Merge and validate the settings. Precedence, highest first: `values`, `config`, `preset`, `base_values`."""
        layers = [base_values or {}]
        layers += [presets.find_preset(preset).values] if preset else []
        layers += [presets.read_preset(config).values] if config else []
        merged: dict[str, Any] = {}
        inherited: set[str] = set()
        for layer in [*layers, {name: value for name, value in values.items() if value is not None}]:
            if "dataset" in merged and layer.get("dataset", merged["dataset"]) != merged["dataset"]:
                merged = {name: value for name, value in merged.items() if name not in Source.model_fields}
            if any(name in layer and layer[name] != merged.get(name) for name in CONTROLLING_SETTINGS):
                inherited = set(merged)
            inherited -= set(layer)
            merged |= layer
        field_groups = Source.model_fields, Settings.model_fields, StudySettings.model_fields
        valid_names = [name for fields in field_groups for name in fields]
        for name in merged.keys() - set(valid_names):
            raise make_unknown_name_error("setting", name, valid_names, name)
        source, settings, options = (
            {name: merged[name] for name in fields if name in merged} for fields in field_groups
        )
        parsed = Settings.from_values(settings)
        if parsed.model != "auto":
            registry.find_models_by_name(parsed.model) if parsed.task == "auto" else registry.find_model(
                parsed.model, parsed.task
            )
        StudySettings.from_values(options)
        return cls(source, settings, options, sorted(inherited), preset)

    def resolve_settings(self, data_summary: DatasetSummary) -> Settings:
        """Return the complete settings for the dataset that `data_summary` describes."""
        request = self.merge_suggestion(data_summary)
        return self.attach_custom_module(resolve_settings(request.settings, data_summary, request.inherited))

    def merge_suggestion(self, data_summary: DatasetSummary) -> "Request":
        """Return the request with the model and the defaults of `suggestion` in `settings`, below the given ones."""
        if not self.suggestion or not (self.is_model_auto or self.settings["model"] == self.suggestion.model):
            return self
        given_values = {name: value for name, value in self.settings.items() if value != "auto"}
        given_values["model"] = self.suggestion.model
        defaults = {name: value for name, value in self.suggestion.settings.items() if name not in given_values}
        inherited = [*self.inherited, *defaults]
        try:
            draft = resolve_settings(defaults | given_values, data_summary, inherited)
        except InputError as error:  # a given setting excludes a default, as a split without validation does patience
            if error.field not in defaults:
                raise
            del defaults[error.field]
            return replace(self, suggestion=replace(self.suggestion, settings=defaults)).merge_suggestion(data_summary)
        if is_sampled(draft):
            schedule = compute_sampled_schedule(draft, data_summary)
            defaults |= {name: count for name, count in schedule.items() if name in defaults}
        return replace(self, settings=defaults | given_values, inherited=inherited, suggestion=None)

    @property
    def is_model_auto(self) -> bool:
        return self.settings.get("model", "auto") == "auto"

    def explain_model_choice(self, data_summary: DatasetSummary) -> str:
        """Return a one-line reason for the model that `auto` selects, or "" if there is none."""
        explicit_values = {name: value for name, value in self.settings.items() if value != "auto"}
        task = select_task(explicit_values, data_summary)
        suggestion = self.suggestion or select_suggestion(task, data_summary, explicit_values)
        if has_only_links(data_summary) and self.is_model_auto and self.settings.get("task", "auto") == "auto":
            return NO_LABELS_MESSAGE
        return f"Chose {suggestion.model}: {suggestion.reason}." if self.is_model_auto and suggestion.reason else ""

    def attach_custom_module(self, settings: Settings) -> Settings:
        """Return `settings` with the custom module of its model attached, if the request has one."""
        return settings.attach_module(self.modules[settings.model]) if settings.model in self.modules else settings
