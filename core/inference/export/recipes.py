"""Exports that reproduce a run: a config file, a command line and a Python script."""

import shlex
from contextlib import suppress
from typing import Any

import tomli_w

from core.config.resolution import resolve_settings, serialize_settings
from core.errors import InputError
from core.settings.declarations import format_value
from core.storage.run import RunDirectory


def _get_minimal_values(run: RunDirectory) -> dict[str, Any]:
    """Return the values of `run` without the settings that the current defaults would reproduce."""
    minimal_values = all_values = serialize_settings(run.settings)
    for name in [name for name in minimal_values if name != "model"]:
        reduced_values = {other_name: value for other_name, value in minimal_values.items() if other_name != name}
        with suppress(InputError):
            if serialize_settings(resolve_settings(reduced_values, run.data_summary)) == all_values:
                minimal_values = reduced_values
    return (run.record.source or {}) | minimal_values


def export_config(run: RunDirectory) -> str:
    """Return every setting of `run` as TOML, so that the file is independent of future defaults."""
    dataset_placeholder = "" if run.record.source else " DATASET"
    header = f"# Run {run.id}. To run it again: graphlearn-tui run{dataset_placeholder} --config FILE"
    return f"{header}\n{tomli_w.dumps(run.config_values)}"


def export_command(run: RunDirectory) -> str:
    """Return the shell command that reproduces `run`."""
    values = _get_minimal_values(run)
    arguments = ["graphlearn-tui", "run", values.pop("dataset")]
    for name, value in values.items():
        if isinstance(value, list) and name != "parameters" and any("," in str(item) for item in value):
            raise InputError(f"A flag cannot express this {name}, which contains a comma. Export the config instead.")
        flag, text = "--" + name.replace("_", "-"), format_value(value)
        arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(arguments) + "\n"


def export_script(run: RunDirectory) -> str:
    """Return a Python script that reproduces `run`."""
    values = _get_minimal_values(run)
    data_expression = repr(values.pop("dataset")) if run.record.source else f"core.open_run({run.id!r}).data"
    arguments = "".join(f"    {name}={value!r},\n" for name, value in values.items())
    return f"import core\n\nresult = core.train(\n    {data_expression},\n{arguments})\nprint(result.metrics)\n"
