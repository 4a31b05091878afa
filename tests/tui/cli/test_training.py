import pandas as pd
import pytest

import core
from core.storage import lookup
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    to_comparable_results,
    wait_for_epoch,
    wait_until_ended,
    write_sample_table,
)


def test_train_stream_and_the_command_give_the_same_metrics(run_cli):
    report = run_cli("run block-model --size 100 --hidden 8,8 --epochs 25 --seed 3 --seeds 2 --json")
    settings = {"size": 100, "hidden": [8, 8], "epochs": 25, "seed": 3, "seeds": 2}
    result = core.train("block-model", **settings)
    assert (report["status"], report["metrics"]) == ("finished", result.metrics)
    assert [seed | {"seconds": None} for seed in report["per_seed"]] == to_comparable_results(result.per_seed)
    assert report["seconds"]["train"] > 0 and report["metrics"].keys() == {"train", "validation", "test"}
    expected_metrics = {"loss", "accuracy", "balanced_accuracy", "macro_f1", "calibration_error"}
    assert report["metrics"]["test"].keys() == expected_metrics
    events = {(event.seed, event.epoch): event for event in core.stream("block-model", **settings)}
    for seed in report["per_seed"]:
        best_metrics = events[seed["seed"], seed["best_epoch"]].metrics
        assert all(best_metrics[split]["macro_f1"] == scores["macro_f1"] for split, scores in seed["metrics"].items())


def test_without_a_terminal_the_table_is_plain_and_alone_on_stdout(run_cli):
    cli_result = run_cli(["run", "karate", "--epochs", "20", "--name", "\x1b]0;mine\x07"])
    scores = core.train("karate", epochs=20).metrics["test"]
    title, header, _, _, test_line, baseline, footer, *_ = cli_result.stdout.splitlines()
    assert baseline.startswith("baseline")
    assert title.startswith("karate, gcn: finished") and header.split()[:2] == ["rows", "accuracy"]
    assert test_line.split()[0::2][:2] == ["test", f"{100 * scores['accuracy']:.1f}"]
    assert "stratified 60/20/20, 1 seed" in footer
    assert "\x1b" not in cli_result.output + run_cli("runs").output and "\r" not in cli_result.output


def test_flags_override_the_config_which_overrides_the_preset(run_cli, tmp_path):
    (tmp_path / "mine.toml").write_text("epochs = 3\nlr = 0.3\n")
    run = lookup.find_run_or_study(run_cli("run --preset circles-mlp --config mine.toml --epochs 2 --json")["run"])
    assert [run.config_values[name] for name in ("epochs", "lr", "hidden")] == [2, 0.3, [6]]


def test_detach_runs_stop_resume_and_attach(run_cli, assert_rejected):
    (run_id,) = run_cli(f"run karate --epochs {ENDLESS_EPOCH_COUNT} --name long --detach --json").values()
    wait_for_epoch(lookup.find_run_or_study(run_id), 5)
    (row,) = run_cli("runs --json")
    assert (row["run"], row["status"]) == (run_id, "running") and row["epoch"] >= 5
    assert_rejected("resume long", "is already running")
    assert run_cli("stop long").stdout == f"{run_id} is stopped.\n"
    assert f"graphlearn-tui resume {run_id}" in run_cli("attach").stderr

    epochs = run_cli("runs --json")[0]["epoch"] + 50
    assert run_cli(f"resume long --epochs {epochs} --device cpu --detach").stdout == f"{run_id}\n"
    assert f"of {epochs}." in run_cli(f"attach {run_id[-7:]}").stdout
    assert run_cli("resume long --json")["metrics"] == core.train("karate", epochs=epochs).metrics
    assert run_cli("stop long").stdout == f"{run_id} is finished.\n"


def test_a_diverged_run_exits_with_1_and_suggests_a_remedy(run_cli):
    report = run_cli("run circles --optimizer sgd --lr 1e9 --json", status=1)
    assert report["status"] == "diverged" and "Try a smaller lr" in report["error"]
    assert "Diverged at epoch" in run_cli("attach", status=1).stderr
    assert run_cli("sweep circles --optimizer sgd --vary lr=1e9,1e10 --json", status=1)["status"] == "failed"


def test_out_of_memory(run_cli, forked_workers):
    forked_workers.prelude = """
import psutil, resource
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31,) * 2)
from core import memory
memory.get_memory_limit = lambda: 2**50  # so that the memory estimate does not reject the run
"""
    if not hasattr(pytest.importorskip("resource"), "prlimit"):
        pytest.skip("only Linux enforces a limit on memory")
    cli_result = run_cli("run moons --hidden 65536,65536", status=1)
    assert cli_result.stderr.splitlines()[-1].startswith("Out of memory on cpu. Try narrower")


def test_a_worker_that_dies_exits_with_1(run_cli, forked_workers):
    forked_workers.prelude = (
        "import os; from core.execution import job; job._train_trial = lambda *_: os.kill(os.getpid(), 9)"
    )
    assert run_cli("run karate --json", status=1)["status"] == "interrupted"
    forked_workers.prelude = "raise ImportError('No module named torch')"
    assert "The worker died: ImportError: No module named torch" in run_cli("run karate", status=1).stderr


def test_sweep(run_cli):
    report = run_cli("sweep moons --vary lr=0.0001,0.1 --vary hidden=4;8,8 --epochs 10 --predictions out.csv --json")
    scores = [entry["metrics"]["validation"]["accuracy"] for entry in report["ranking"]]
    assert len(scores) == 4 and scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    assert {entry["run"] for entry in report["ranking"]} == {row["run"] for row in run_cli("runs --json")}
    assert {entry["model"] for entry in report["ranking"]} == {"mlp"} and len(pd.read_csv("out.csv")) == 200
    assert "lr=0.1 hidden=8,8" in run_cli("attach").stdout
    assert run_cli(f"export {report['batch']} markdown").stdout.count("| lr=") == 4


def test_a_sweep_and_one_run_of_it_are_stopped(run_cli):
    command = f"sweep karate --vary lr=0.1,0.2,0.3 --epochs {ENDLESS_EPOCH_COUNT} --workers 1 --detach"
    sweep = lookup.find_run_or_study(run_cli(command).stdout.strip())
    assert "The rest of its batch goes on" in run_cli("stop lr=0.3").stdout
    assert run_cli(f"stop {sweep.id}").stdout == f"{sweep.id} is stopped.\n"
    assert [wait_until_ended(run).status for run in sweep.runs] == ["stopped"] * 3


def test_compare_labels_the_unlabelled_rows(run_cli, tmp_path):
    table = write_sample_table(tmp_path / "rows.csv")
    table.write_text(table.read_text() + "new,2.5,3,\n")
    report = run_cli("compare rows.csv --label class --epochs 30 --folds 1 --seeds 1 --predictions out.csv --json")
    assert report["ranking"][0]["model"] != "majority" and all(entry["run"] for entry in report["ranking"])
    assert pd.read_csv("out.csv", index_col="id").loc["new", "predicted"] == "yes"
