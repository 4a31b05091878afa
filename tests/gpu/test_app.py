"""The app, on a pseudo-terminal, against a run on a real GPU."""

import subprocess
import sys
from contextlib import closing

from tests.support.pseudo_terminal import Terminal
from tests.support.runs import ENDLESS_EPOCH_COUNT, read_history, start_run, wait_for_epoch, wait_until_ended


def test_a_run_is_paused_steered_killed_and_resumed_on_the_cpu(forked_workers, tmp_path):
    run = start_run("block-model", model="gcn", lr=0.01, epochs=ENDLESS_EPOCH_COUNT, patience=0, device="cuda")

    def read_epoch():
        return run.read_current_epoch(run.read_state())

    wait_for_epoch(run, 20)
    with closing(Terminal(tmp_path, "attach", run.id, size=(140, 40))) as terminal:
        terminal.wait_until("cuda:")
        terminal.send_keys(b" +")
        terminal.wait_until("paused")
        terminal.wait_until(lambda: run.reload_record().settings.lr_changes)
        [(steered_epoch, lr)] = run.settings.lr_schedule.items()
        assert lr == 0.02
        terminal.send_keys(b" ")
        terminal.wait_until(lambda: read_epoch() > steered_epoch + 20)
        forked_workers.started[0].kill()
        terminal.wait_until("interrupted")
    killed_epoch = read_epoch()
    subprocess.run([sys.executable, "-m", "tui", "resume", run.id, "--device", "cpu", "--detach"], check=True)
    try:
        wait_for_epoch(run, killed_epoch + 20)
    finally:
        run.request_stop()
    [result] = wait_until_ended(run).seeds
    assert read_history(run).start_event["device"] == "cpu" and run.settings.get_lr(result.epochs) == 0.02
    assert result.metrics["test"]["accuracy"] > 0.8
