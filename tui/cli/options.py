"""Command-line options, generated from the settings' declarations."""

import sys
from collections.abc import Callable, Collection
from typing import Any

import click

from core import custom_code
from core.config.setting_visibility import MAIN_FLAGS
from core.settings.declarations import Declaration, DeclaredSettings
from tui.text import sanitize_text

Decorator = Callable[[Any], Any]
MAIN_GROUP = "Main settings"
INPUT_FILE_SETTINGS = ("nodes", "features", "answers")
COLUMN_LIST_SETTINGS = ("ignore", "keep", "text", "roles", "unlabelled")
METAVARS = {"integer": "N", "number": "X", "string": "TEXT", "array": "A,B", "boolean": "[true|false]"}

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else, on stdout.")
detach = click.option("--detach", is_flag=True, help="Print the id and leave it running.")
slow_link = click.option("--slow-link", is_flag=True, help="Redraw less, for a slow connection.")
custom_model = click.option(
    "--model",
    multiple=True,
    expose_value=False,
    callback=lambda context, option, models: custom_code.register_trusted_references(
        map(custom_code.validate_reference, models)
    ),
    metavar="FILE.py:NAME",
    help="If the model is your own, name it again so that its code may run.",
)


def _merge_repeated_values(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Join the `values` of a repeated list option. A second input file is an error, because it would be dropped."""
    if option.name in INPUT_FILE_SETTINGS and len(files := list(dict.fromkeys(values))) > 1:
        remedy = "Merge them"
        if option.name == "nodes":
            remedy = "Pass the table with the label as --nodes and the other as --features"
        raise click.UsageError(
            f"{option.opts[0]} takes one file, but got {files[0]} and {files[1]}. {remedy}.", context
        )
    return (values[0] if option.name in INPUT_FILE_SETTINGS else ",".join(values)) if values else None


class SettingOption(click.Option):
    """An option parsed as a string. Its declaration validates it, so a flag and the form give the same errors."""

    def __init__(self, declaration: Declaration) -> None:
        is_boolean = declaration.value_type == "boolean"
        flag_arguments: dict[str, Any] = {"is_flag": False, "flag_value": "true"} if is_boolean else {}
        if declaration.name in (*INPUT_FILE_SETTINGS, *COLUMN_LIST_SETTINGS):
            flag_arguments = {"multiple": True, "callback": _merge_repeated_values}
        choices = f" [{'|'.join(declaration.choices)}]" if declaration.choices and not is_boolean else ""
        metavar = METAVARS[declaration.value_type]
        super().__init__(
            [declaration.flag], metavar=metavar, help=declaration.help + choices, type=str, **flag_arguments
        )
        self.group = MAIN_GROUP if declaration.name in MAIN_FLAGS else declaration.group


class GroupedCommand(click.Command):
    """A command that groups its options in the help, and asks for confirmation before running custom code."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except custom_code.UntrustedCodeError as error:
            if not (sys.stdin.isatty() and click.confirm(sanitize_text(error.question), err=True)):
                raise
            custom_code.register_trusted_references(error.references)
            return self.invoke(context)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": [], MAIN_GROUP: []}
        for parameter in self.get_params(context):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def add_setting_options(
    *settings_classes: type[DeclaredSettings], include: Collection[str] = (), exclude: Collection[str] = ()
) -> Decorator:
    """Return a decorator that adds an option for each setting of `settings_classes`.

    `include`, if not empty, and `exclude` filter the settings by name.
    """

    def add_options(command: click.Command) -> click.Command:
        for settings_class in settings_classes:
            for name, declaration in settings_class.get_declarations().items():
                if name != "dataset" and name not in exclude and (not include or name in include):
                    command.params.append(SettingOption(declaration))
        return command

    return add_options


def drop_unset(values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` without the options that are None."""
    return {name: value for name, value in values.items() if value is not None}
