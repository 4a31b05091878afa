"""Parses the Hyperparameters form into one run, a sweep, or validation errors."""

from dataclasses import dataclass, field, replace
from typing import Any

from core.config import resolution
from core.config.request import Request
from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.model_selection import sweeps
from core.settings.declarations import Declaration, format_value
from core.settings.study import StudySettings
from core.settings.training import Settings

STUDY_FIELDS = ("draws", "budget", "workers")


def list_form_fields() -> list[Declaration]:
    """Return the form's declarations in order. The task is chosen with the model; a cluster only by a flag."""
    settings = [declaration for declaration in Settings.get_declarations().values() if declaration.name != "task"]
    return settings + [StudySettings.get_declarations()[name] for name in STUDY_FIELDS]


@dataclass(frozen=True)
class SettingsDraft:
    """The parsed form: its request, the varied settings, the resolved settings of each run, and any errors."""

    request: Request
    vary: dict[str, list[str]] = field(default_factory=dict)
    run_settings: list[Settings] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # error message by setting name

    @classmethod
    def from_form(
        cls, base_request: Request, form_texts: dict[str, str], data_summary: DatasetSummary
    ) -> "SettingsDraft":
        """Apply `form_texts` over `base_request`. A blank field selects the default.

        An invalid field is recorded in `errors` and dropped, so that the other fields are still validated.
        """
        values = {name: [value] for name, value in base_request.settings.items()}
        errors: dict[str, str] = {}
        for name, text in form_texts.items():
            # The fractions of a split may be separated by commas.
            is_single_value = name in STUDY_FIELDS or name == "split"
            values[name] = (
                list(filter(None, [text.strip()])) if is_single_value else sweeps.split_alternatives(name, text)
            )
        values = {name: choices for name, choices in values.items() if choices}
        while True:
            try:
                return replace(cls._build_validated(base_request, values, data_summary), errors=errors)
            except InputError as error:
                errors.setdefault(name := error.field or "model", str(error))
                if name == "model" and values.get(name) != (base_model := [base_request.settings.get(name)]):
                    values[name] = base_model  # keep the other fields while a model name is being typed
                elif values.pop(name, None) is None:
                    return cls(base_request, errors=errors)

    @classmethod
    def _build_validated(
        cls, base_request: Request, values: dict[str, list[Any]], data_summary: DatasetSummary
    ) -> "SettingsDraft":
        vary = {name: choices for name, choices in values.items() if choices[1:] or sweeps.is_range(choices[0])}
        study_options = {name: values[name][0] for name in STUDY_FIELDS if name in values}
        vary = {name: choices for name, choices in vary.items() if name not in STUDY_FIELDS}
        settings = {name: choices[0] for name, choices in values.items() if name not in (*vary, *STUDY_FIELDS)}
        StudySettings.from_values(study_options)
        request = replace(base_request, settings=settings, options=study_options, inherited=list(settings))
        if "model" in vary:
            request = replace(request, suggestion=None)
        run_settings = (
            list(sweeps.build_sweep_runs(request.merge_suggestion(data_summary), vary, data_summary).values())
            if vary
            else [request.resolve_settings(data_summary)]
        )
        if not vary and run_settings[0].seeds == 1:
            request = replace(request, options={})
        return cls(request, vary, run_settings)

    @property
    def field_texts(self) -> dict[str, str]:
        """The text of each applicable field. It is blank where the runs of a sweep have different values."""
        texts_by_name: dict[str, set[str]] = {}
        for settings in self.run_settings:
            for name in resolution.list_applicable_settings(settings):
                texts_by_name.setdefault(name, set()).add(format_value(getattr(settings, name)))
        study_fields = (
            STUDY_FIELDS
            if self.vary
            else STUDY_FIELDS[1:]
            if self.run_settings and self.run_settings[0].seeds > 1
            else ()
        )
        return {name: "" if len(texts) > 1 else min(texts) for name, texts in texts_by_name.items()} | dict.fromkeys(
            study_fields, ""
        )
