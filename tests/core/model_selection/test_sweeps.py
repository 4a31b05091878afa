import pytest
import torch

import core
from core.config.request import Request
from core.data.metadata import DatasetSummary
from core.execution import pool
from core.model_selection import sweeps
from core.models import layers
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    assert_results_equal,
    start_run,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
)

GRAPH_SUMMARY = DatasetSummary(nodes=100, edges=300, features=5, classes=2, labelled=100)


def expand_sweep(vary, preset=None, **values):
    return sweeps.build_sweep_runs(Request.from_values(values, preset), vary, GRAPH_SUMMARY)


def test_a_grid_has_each_distinct_run_once():
    grid = expand_sweep({"model": "gcn,gat", "heads": [2, 4]})
    assert list(grid) == ["model=gcn", "model=gat heads=2", "model=gat heads=4"]
    assert {settings.split_seed for settings in grid.values()} == {0}
    assert list(expand_sweep({"lr": 0.1})) == ["lr=0.1"]
    assert len(expand_sweep({"model": "gcn,logistic"}, "cora-gcn", split="60/20/20")) == 2


def test_vary_arguments_are_parsed():
    arguments = ["hidden=16,64", "weight-decay=0", "weight_decay=0.1"]
    assert sweeps.parse_vary(arguments) == {"hidden": ["16", "64"], "weight_decay": ["0", "0.1"]}
    assert sweeps.parse_vary(["hidden=16;64,64"]) == {"hidden": ["16", "64,64"]}


def test_draws_are_seeded_distinct_and_logarithmic_over_wide_ranges():
    rates = [settings.lr for settings in expand_sweep({"lr": "0.0001..1"}, draws=200).values()]
    assert len(rates) == 200 and min(rates) >= 0.0001 and max(rates) <= 1
    assert 70 < sum(rate < 0.01 for rate in rates) < 130
    assert (
        list(expand_sweep({"lr": "0.1..1"}))
        == list(expand_sweep({"lr": "0.1..1"}))
        != list(expand_sweep({"lr": "0.1..1"}, seed=1))
    )
    grid = {"hidden": [4, 8, 16], "lr": [0.1, 0.2]}
    assert [len(expand_sweep(grid, draws=draws)) for draws in (5, 50)] == [5, 6]


@pytest.mark.parametrize(
    ("vary", "values", "message"),
    [
        ({}, {}, "needs values to try"),
        ({"lrr": [1]}, {}, "Did you mean 'lr'"),
        ({"seed": [1, 2]}, {}, "seed cannot be varied"),
        ({"lr": [0.1, -1]}, {}, "lr must be"),
        ({"activation": "relu..tanh"}, {}, "cannot be drawn from a range"),
        ({"heads": [2, 4]}, {}, "heads applies to none"),
        ({"model": "gcn,mlp"}, {"heads": 2}, "heads applies to none"),
        ({"model": "gcn,evidence"}, {}, "different tasks"),
        ({"epochs": range(1, 200), "hidden": range(1, 200)}, {}, "Sample it with --draws"),
    ],
)
def test_invalid_sweeps_are_rejected(vary, values, message):
    with pytest.raises(core.InputError, match=message):
        expand_sweep(vary, **values)


def test_draws_are_refused_outside_a_sweep():
    with pytest.raises(core.InputError, match="draws does not apply"):
        core.train("karate", draws=3)


def test_diverged_and_out_of_memory_trials_stop_no_other_trial(monkeypatch):
    def allocate_weights(inputs, outputs, *args, original=layers.init_weights):
        return torch.empty(2**58) if outputs == 99 else original(inputs, outputs, *args)

    monkeypatch.setattr(layers, "init_weights", allocate_weights)
    ranking = core.sweep("circles", {"hidden": [99, 4], "lr": [1e9, 0.1]}, optimizer="sgd", epochs=5, record=True)
    assert [entry.status for entry in ranking] == ["finished", "failed", "failed", "diverged"]
    assert "Out of memory on cpu" in ranking.results["hidden=99 lr=0.1"].error


def test_several_workers_give_the_same_results_and_a_killed_trial_stops_no_other(forked_workers):
    sweep = start_run("karate", "sweep", {"epochs": [ENDLESS_EPOCH_COUNT, 30, 31, 32]}, workers=2)
    endless_run, *other_runs = sweep.runs
    wait_for_epoch(endless_run, 1)
    wait_until(lambda: other_runs[0].read_state().status == "finished")
    lock_path = str(endless_run.get_seed_directory() / ".lock")
    for process in forked_workers.started[-1].process.children():
        if lock_path in [file.path for file in process.open_files()]:
            process.kill()
    assert wait_until_ended(sweep).status == "finished"
    assert (endless_run.read_state().status, endless_run.read_state().error) == ("failed", pool.PROCESS_KILLED_MESSAGE)
    for run in other_runs:
        assert_results_equal(core.open_run(run.id), core.train("karate", epochs=run.settings.epochs))
