"""The command line. Slow imports are deferred to the commands that need them."""

import sys
from typing import Any

import click

from core.errors import GraphlearnError
from tui.cli import (
    app_commands,
    explain_commands,
    inspect_command,
    recommend_command,
    result_commands,
    training_commands,
)
from tui.text import sanitize_text


class CommandGroup(click.Group):
    """The root command group. It defaults to `app`, and converts errors to exit statuses."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        """Pass `args` to the `app` command unless they start with a command name or a root option."""
        if not args or args[0] not in (*self.commands, "--help", "-h", "--version"):
            args = ["app", *args]
        return super().parse_args(context, args)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except GraphlearnError as error:
            click.echo(f"Error: {sanitize_text(str(error))}", err=True)
            sys.exit(error.exit_status)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(
    cls=CommandGroup,
    subcommand_metavar="[DATASET | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        app_commands.app,
        training_commands.run,
        inspect_command.inspect,
        training_commands.compare,
        training_commands.sweep,
        result_commands.runs,
        app_commands.attach,
        training_commands.stop,
        training_commands.resume,
        result_commands.export,
        result_commands.predict,
        explain_commands.explain,
        explain_commands.suggest,
        recommend_command.recommend,
    ],
)
@click.version_option(package_name="graphlearn-tui", prog_name="graphlearn-tui")
def main() -> None:
    """A terminal workbench for learning on graphs. With no command, it opens the app.

    \b
      graphlearn-tui cora
      graphlearn-tui run --preset cora-gcn --seeds 10
      graphlearn-tui compare edges.csv --nodes people.csv --label team --predictions out.csv
    """
