import os
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress

import psutil
import pytest

from core.storage.run import RunDirectory
from tests.support.pseudo_terminal import Terminal

HEAVY_LIBRARIES = ("torch", "sklearn", "pandas", "scipy")


@pytest.fixture
def open_terminal(tmp_path):
    """Factory that opens terminals in a directory containing an unrelated `core` package."""
    (tmp_path / "core").mkdir()
    (tmp_path / "core" / "__init__.py").write_text("raise SystemExit('the wrong core')")
    terminals = []
    yield lambda *arguments, **options: terminals.append(Terminal(tmp_path, *arguments, **options)) or terminals[-1]
    for run in RunDirectory.list_all():
        run.request_stop()
    for opened_terminal in terminals:
        opened_terminal.close()


def wait_for_exit(process):
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, f"{process} is still running"
            time.sleep(0.05)


def test_training_survives_a_closed_terminal_and_every_kind_of_exit(open_terminal):
    first_terminal = open_terminal(typed=b"\r\r\r ")  # all typed before the app has started
    first_terminal.wait_until("paused")
    [run], [worker] = RunDirectory.list_all(), psutil.Process(first_terminal.process.pid).children()
    if sys.platform == "linux":  # no heavy library has been imported up to this point either
        mapped_paths = " ".join(
            memory_map.path for memory_map in psutil.Process(first_terminal.process.pid).memory_maps()
        )
        assert [name for name in ("numpy", *HEAVY_LIBRARIES) if f"/{name}/" in mapped_paths] == ["numpy"]
    os.close(first_terminal.master)
    first_terminal.master = None
    assert first_terminal.process.wait(60) == 0
    assert run.read_state().status == "paused"

    for exit_signal in (signal.SIGTERM, signal.SIGHUP, None):
        next_terminal = open_terminal("attach") if exit_signal else open_terminal()
        if not exit_signal:
            next_terminal.wait_until("a attaches")
            next_terminal.send_keys(b"a")
        next_terminal.wait_until("Boundary")
        idle_workers = psutil.Process(next_terminal.process.pid).children()
        next_terminal.process.send_signal(exit_signal) if exit_signal else next_terminal.send_keys(b"q")
        next_terminal.wait_until(lambda: f"graphlearn-tui attach {run.id}".encode() in next_terminal.output)  # noqa: B023
        assert next_terminal.process.wait(60) == 0
        assert termios.tcgetattr(next_terminal.slave) == next_terminal.initial_attributes
        assert next_terminal.output.rindex(b"\x1b[?1049l") > next_terminal.output.rindex(b"\x1b[?1049h")
        assert not any(process.is_running() for process in idle_workers)

    run.update_control(paused=False, paced=False)
    wait_for_exit(worker)
    assert (run.read_state().status, run.read_current_epoch(run.read_state())) == ("finished", run.settings.epochs)


def test_no_part_of_the_app_imports_a_heavy_library():
    script = """
import importlib, pkgutil, sys, tui.app
assert not {"numpy", "plotext"} & set(sys.modules), "these delay the first paint"
for module in pkgutil.walk_packages(tui.__path__, "tui."):
    if module.name != "tui.__main__":
        importlib.import_module(module.name)
print(*sys.modules)
"""
    loaded_modules = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True
    ).stdout.split()
    assert "tui.screens.training" in loaded_modules
    assert not set(HEAVY_LIBRARIES) & set(loaded_modules)


def test_tables_fit_a_narrow_terminal(open_terminal):
    for arguments, final_text in (
        (["run", "karate", "--seeds", "2", "--epochs", "2"], "Training took"),
        (["runs"], "gcn"),
    ):
        command_terminal = open_terminal(*arguments)
        command_terminal.wait_until(final_text)
        [header] = [line for line in command_terminal.text.splitlines() if "accuracy  " in line or "status" in line][:1]
        assert header.split()[-1] in ("loss", "name")
    assert f"\n{RunDirectory.list_all()[0].id[-7:]}  finished" in command_terminal.text
