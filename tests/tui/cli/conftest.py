import json

import pytest
from click.testing import CliRunner

from tests.support.runs import forked_workers  # noqa: F401
from tui.cli import main


@pytest.fixture
def run_cli(forked_workers, tmp_path, monkeypatch):  # noqa: F811
    """Run a command in this process, with real workers, and check its exit status. A list is passed unsplit."""
    monkeypatch.chdir(tmp_path)

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run_command(command, status=0):
        arguments = command.split() if isinstance(command, str) else command
        result = CliRunner().invoke(main, arguments, prog_name="graphlearn-tui", catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        if "--json" in arguments and status != 2:
            return json.loads(result.stdout, parse_constant=reject_constant)
        return result

    return run_command


@pytest.fixture
def assert_rejected(run_cli):
    """Assert an input error: status 2, empty stdout, and one error message, preceded only by progress output."""

    def check_rejection(command, message):
        result = run_cli(command, status=2)
        assert result.stdout == "" and result.stderr.count("Error: ") == 1
        assert message in result.stderr.splitlines()[-1]

    return check_rejection
