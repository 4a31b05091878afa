"""The commands that open the app."""

import codecs
import sys
from pathlib import Path
from typing import Any

import click

from core.datasets.catalog import BUILT_IN_DATASETS, NETZSCHLEUDER_PREFIX
from core.errors import InputError, make_unknown_name_error
from core.settings.source import Source
from core.storage import lookup
from tui.cli import options
from tui.cli.progress_display import report_outcome, show_progress, wait_for_completion


def _launch_app(**arguments: Any) -> None:
    if codecs.lookup(sys.stderr.encoding).name != "utf-8":
        raise InputError(
            f"The app draws in UTF-8, and this terminal is set to {sys.stderr.encoding}. Set LANG=C.UTF-8."
        )
    from tui.app import launch_app

    launch_app(**arguments)


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@options.add_setting_options(Source)
@click.command(cls=options.GroupedCommand)
@click.argument("dataset", required=False)
@options.slow_link
@click.pass_context
def app(context: click.Context, slow_link: bool, **values: Any) -> None:
    """Open the app, on a dataset if one is named. The word app may be left out."""
    source = options.drop_unset(values)
    name = Source.from_values(source).dataset
    if (
        name.lower() not in BUILT_IN_DATASETS
        and not name.startswith(NETZSCHLEUDER_PREFIX)
        and not Path(name).expanduser().exists()
    ):
        commands = getattr(context.find_root().command, "commands", ())
        raise make_unknown_name_error("command, dataset or file", name, [*commands, *BUILT_IN_DATASETS])
    if not _has_terminal():
        raise InputError("The app needs a terminal. Over SSH, use ssh -t; in a script, use graphlearn-tui run.")
    _launch_app(source=source, slow_link=slow_link)


@click.command()
@click.argument("run", required=False)
@options.slow_link
def attach(run: str | None, slow_link: bool) -> None:
    """Watch a run or batch, live or finished.

    By default, the newest that is still going, or else the newest of all. Without a terminal, progress is printed.
    """
    directory = lookup.find_run_or_study(run) if run else lookup.find_newest_active() or lookup.find_newest_readable()
    if directory is None:
        raise InputError("There are no runs yet. Start one in the app, or with: graphlearn-tui run karate")
    if _has_terminal():
        return _launch_app(attach=directory, slow_link=slow_link)
    with show_progress() as on_progress:
        wait_for_completion(directory, on_progress)
    return report_outcome(directory, as_json=False)
