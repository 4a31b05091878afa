"""Behaviour that needs a real process: imports, signals and terminal handling."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

import core
from core.storage.run import RunDirectory
from tests.support.runs import ENDLESS_EPOCH_COUNT, start_run, wait_for_epoch, wait_until_ended
from tui.cli import main

PROGRAM = [sys.executable, "-P", "-m", "tui"]


def test_help_and_runs_import_nothing_heavy():
    run = core.train("karate", epochs=2, record=True).run
    commands = [["--help"], ["--version"], ["runs"], ["runs", "--json"], *([name, "--help"] for name in main.commands)]
    script = f"""
import sys
from tui.cli import main
for command in {commands!r}:
    main(command, standalone_mode=False)
assert not (heavy := {{"numpy", "pandas", "torch", "scipy", "textual"}} & set(sys.modules)), heavy
from core.storage import lookup
from core.inference.export import catalog
run_directory = lookup.find_run({run!r})
assert catalog.list_available_exports(run_directory) and catalog.export_artifact(run_directory, "command")
assert not (heavy := {{"pandas", "torch", "scipy", "matplotlib"}} & set(sys.modules)), heavy
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert run in process.stdout and "--weight-decay" in process.stdout


@pytest.fixture
def stop_runs_on_teardown():
    yield
    for run in RunDirectory.list_all():
        run.request_stop()


def test_ctrl_c_stops_the_run_and_keeps_it(tmp_path, stop_runs_on_teardown):
    """Uses a normally spawned worker, a directory with an unrelated `core`, and a terminal for the progress bar."""
    (tmp_path / "core").mkdir()
    (tmp_path / "core" / "__init__.py").write_text("raise ImportError('the wrong core')")
    terminal, stderr = pty.openpty()
    command = [*PROGRAM, "run", "karate", "--epochs", str(ENDLESS_EPOCH_COUNT), "--json"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIGINT as ignored
    ) as process:
        os.close(stderr)
        output = b""
        while b"epoch " not in output:
            output += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # Linux raises this when the other end of the pty has closed
            while chunk := os.read(terminal, 4096):
                output += chunk
        report = json.loads(process.stdout.read())
    os.close(terminal)
    assert (process.returncode, report["status"]) == (130, "stopped")
    assert "━".encode() in output and b"graphlearn-tui resume" in output and b"Traceback" not in output
    assert core.resume(report["run"], epochs=report["per_seed"][0]["epochs"] + 1).status == "finished"


def test_killing_a_viewer_leaves_the_run_active(forked_workers):
    run = start_run("karate", epochs=ENDLESS_EPOCH_COUNT)
    with subprocess.Popen([*PROGRAM, "attach"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as viewer:
        assert b"%" in viewer.stderr.readline()
        viewer.kill()
    wait_for_epoch(run, run.read_current_epoch(run.read_state()) + 10)
    run.request_stop()
    assert wait_until_ended(run).status == "stopped"


@pytest.mark.parametrize(
    ("command_template", "status", "message"),
    [
        ("{} runs --help > /dev/full", 1, "No space left"),
        ("PYTHONIOENCODING=ascii {} run karate --seeds 2 --epochs 2", 0, ""),
        ("PYTHONIOENCODING=latin-1 {} run hills --epochs 2 --name 東京", 0, ""),
    ],
)
def test_a_full_stdout_or_a_terminal_without_utf8_gives_no_traceback(command_template, status, message):
    process = subprocess.run(command_template.format(f"{sys.executable} -m tui"), shell=True, capture_output=True)
    assert process.returncode == status and message.encode() in process.stderr
    assert b"Traceback" not in process.stderr and b"Exception" not in process.stderr


def test_ctrl_c_during_start_up_gives_no_traceback():
    script = """
import signal, sys
from tui.launch import main
sys.addaudithook(lambda event, args: event == "import" and args[0] == "click" and signal.raise_signal(signal.SIGINT))
main()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (process.returncode, process.stderr) == (130, b"")


def test_omp_wait_policy_defaults_to_passive(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY")
    script = "import core, os; print(os.environ['OMP_WAIT_POLICY'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "PASSIVE\n"
