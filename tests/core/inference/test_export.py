import csv
import io
import runpy
import shlex
import sys
from importlib.util import find_spec
from xml.etree import ElementTree

import pandas as pd
import pytest
import safetensors.torch
import torch
from click.testing import CliRunner

import core
from core.inference.export.catalog import export_all, export_artifact, list_available_exports
from core.storage import lookup
from core.storage.run import RunDirectory
from core.worker.calls import ResumeTraining
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    call_worker,
    read_history,
    start_run,
    to_comparable_results,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
    write_sample_table,
)
from tui.cli import main


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_run_with_lr_change(tmp_path):
    run = start_run("moons", noise=0.2, data_seed=3, dropout=0.1, epochs=ENDLESS_EPOCH_COUNT)
    wait_for_epoch(run, 3)
    run.request_lr_change(0.05)
    wait_until(lambda: run.reload_record().settings.lr_changes)
    run.request_stop()
    wait_until_ended(run)
    return call_worker(ResumeTraining(run.id, changes={"epochs": read_history(run).latest.epoch + 20}))


def make_run_from_file(tmp_path):
    table = write_sample_table(tmp_path / "it's $HOME; a table.csv")
    table.write_text(table.read_text().replace("class", "-class"))
    return start_run(table.name, label="-class", ignore="width", hidden="", bias=False, seeds=2, seed=4, epochs=15)


@pytest.mark.parametrize("make_run", [make_run_with_lr_change, make_run_from_file])
def test_the_config_the_command_and_the_script_each_reproduce_the_run(make_run, forked_workers, tmp_path, monkeypatch):
    expected = to_comparable_results(wait_until_ended(run := make_run(tmp_path)).seeds)
    (tmp_path / "away").mkdir()
    monkeypatch.chdir(tmp_path / "away")
    export_artifact(run, "config", "again.toml")
    assert to_comparable_results(core.train(config="again.toml").per_seed) == expected
    export_artifact(run, "script", "again.py")
    assert to_comparable_results(runpy.run_path("again.py")["result"].per_seed) == expected
    program, *arguments = shlex.split(export_artifact(run, "command"))
    assert (program, CliRunner().invoke(main, arguments).exit_code) == ("graphlearn-tui", 0)
    assert (
        RunDirectory.list_all()[0].id != run.id
        and to_comparable_results(RunDirectory.list_all()[0].read_state().seeds) == expected
    )


def test_a_command_names_only_what_is_not_the_default():
    result = core.train("karate", epochs=3, lr=0.01, hidden=[8, 8], record=True)
    assert result.export("command") == "graphlearn-tui run karate --model gcn --hidden 8,8 --epochs 3\n"
    with pytest.raises(core.InputError, match="record=True"):
        core.train("karate", epochs=1).export("config")


def test_data_from_memory_has_a_script_and_no_command(tmp_path):
    result = core.train(pd.read_csv(write_sample_table(tmp_path / "rows.csv")), label="class", epochs=5, record=True)
    result.export("script", "again.py")
    assert runpy.run_path("again.py")["result"].metrics == result.metrics
    with pytest.raises(core.InputError, match=r"no command to export: its data came from .* memory"):
        result.export("command")


def test_history_weights_and_embeddings(tmp_path):
    result = core.train("circles", hidden=[5], scaling="none", epochs=12, seeds=2, record=True)
    history = pd.read_csv(io.StringIO(result.export("history")))
    events = list(core.stream("circles", hidden=[5], scaling="none", epochs=12, seeds=2))
    assert history[["seed", "epoch"]].to_numpy().tolist() == [[event.seed, event.epoch] for event in events]
    assert history["test_loss"].tolist() == pytest.approx(
        [epoch_event.metrics["test"]["loss"] for epoch_event in events], abs=1e-6
    )

    for export_name in ("weights", "embeddings", "predictions"):
        assert result.run in result.export(export_name)
    weights = safetensors.torch.load_file(f"{result.run}-weights.safetensors")
    assert weights.keys() == result.model.state_dict().keys()
    by_shape = {tuple(tensor.shape): tensor for tensor in weights.values()}
    first_weight = by_shape[2, 5] if (2, 5) in by_shape else by_shape[5, 2].T
    hidden = torch.relu(torch.tensor(result.data.features) @ first_weight + by_shape[5,])
    embeddings = pd.read_csv(f"{result.run}-embeddings.csv", index_col="id")
    assert embeddings.to_numpy() == pytest.approx(hidden.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("recipe", "absent"),
    [
        ({"dataset": "karate"}, "recommendations"),
        ({"dataset": "moons", "model": "logistic"}, "recommendations neurons graph html tikz"),
        ({"dataset": "karate", "model": "evidence"}, "embeddings graph html tikz"),
        (
            {"dataset": "moons", "model": torch.nn.Linear},
            "config command script recommendations embeddings neurons graph html tikz",
        ),
    ],
)
def test_only_applicable_exports_are_offered(recipe, absent):
    all_exports = "config command script history predictions recommendations model weights embeddings boundary"
    all_exports += " neurons graph curves html tikz"
    run = core.train(epochs=2, record=True, **recipe).run_directory
    assert [choice.name for choice in list_available_exports(run)] == [
        name for name in all_exports.split() if name not in absent.split()
    ]
    with pytest.raises(core.InputError, match="Did you mean 'weights'"):
        export_artifact(run, "weight")


def test_figures_escape_user_text(tmp_path):
    nodes = pd.DataFrame({"id": range(30), "kind": [r"$\nonsense{$", "_hidden <b>\x1b", "日本"] * 10})
    edges = pd.DataFrame({"source": range(27), "target": range(3, 30)})
    run = core.train(edges, nodes=nodes, label="kind", hidden=[3], epochs=30, record=True).run_directory
    texts = {}
    for export_name in ("boundary", "neurons", "graph", "curves"):
        export_artifact(run, export_name, f"{export_name}.svg")
        texts[export_name] = [text.strip() for text in ElementTree.parse(f"{export_name}.svg").getroot().itertext()]
    assert {r"$\nonsense{$", "_hidden <b>", "日本"} <= set(texts["boundary"]) & set(texts["graph"])
    assert any(text.startswith("projection") for text in texts["boundary"])
    assert "Hidden layer 1 of 1: 3 units" in texts["neurons"]
    assert f"kept epoch, {run.read_state().seeds[0].best_epoch}" in texts["curves"]
    with pytest.raises(core.InputError, match=r"\.png, \.svg"):
        export_artifact(run, "curves", "curves.csv")


def test_the_boundary_is_drawn_where_the_classes_lie():
    from matplotlib.image import imread

    core.train("gaussians", size=200, model="logistic", record=True).export("boundary", "boundary.png")
    image = imread("boundary.png")[..., :3]
    height, width, _ = image.shape
    red, _, blue = (image[int(0.8 * height), int(0.15 * width)] - image[int(0.2 * height), int(0.8 * width)]).T
    assert width >= 1800 and red < -0.1 and blue > 0.1  # the first class is blue and at the lower left


def test_export_all_skips_exports_that_need_a_missing_extra(tmp_path, monkeypatch):
    for module in ("matplotlib", "matplotlib.figure", "pathpyG"):
        monkeypatch.setitem(sys.modules, module, None)
    run = core.train("karate", epochs=2, record=True).run_directory
    messages = export_all(run)
    written = "command.sh config.toml embeddings.csv history.csv model.safetensors predictions.csv script.py"
    assert sorted(path.name for path in (tmp_path / f"run-{run.id}").iterdir()) == [
        *written.split(),
        "weights.safetensors",
    ]
    assert [sum(f'".[{extra}]"' in message for message in messages) for extra in ("figures", "pathpyg")] == [4, 2]


@pytest.mark.skipif(not find_spec("pathpyG"), reason="needs the pathpyg extra")
def test_pathpyg_exports(tmp_path):
    result = core.train("karate", epochs=2, record=True)
    for export_name, message in {"html": "Officer", "tikz": r"\Vertex"}.items():
        result.export(export_name)
        assert message in next(tmp_path.glob(f"*-{export_name}.*")).read_text()


def test_no_input_and_no_file_of_a_run_is_overwritten(tmp_path, storage_root):
    table = write_sample_table(tmp_path / "history.csv")
    (tmp_path / "link.csv").symlink_to(table)
    run = core.train(table, epochs=2, record=True).run_directory
    (tmp_path / "inside").symlink_to(run.path)
    before = {path: path.read_bytes() for path in [table, *run.path.glob("*.*")]}
    for export_name, path in [
        ("history", table),
        ("predictions", "link.csv"),
        ("embeddings", "./history.csv"),
        ("config", run.path / "run.json"),
        ("weights", "inside/data.safetensors"),
    ]:
        with pytest.raises(core.InputError, match="never overwritten"):
            export_artifact(run, export_name, path)
    with pytest.raises(core.InputError, match="never overwritten"):
        export_all(run, storage_root / "runs" / "new")
    for path, message in {tmp_path: "is a directory", "absent/config.toml": "does not exist"}.items():
        with pytest.raises(core.InputError, match=message):
            export_artifact(run, "config", path)
    assert before == {path: path.read_bytes() for path in before} and len(RunDirectory.list_all()) == 1


def test_a_ranking_as_csv_markdown_and_latex():
    ranking = core.sweep("karate", {"weight_decay": [0, 0.1]}, epochs=5, seeds=2, record=True)
    sweep = lookup.find_run_or_study(ranking.batch)
    for entry in ranking:
        lookup.find_run_or_study(entry.run).update_record(name="=1+1 | $x_1$ & 5%\n\\input{a}")
    rows = list(csv.DictReader(io.StringIO(export_artifact(sweep, "csv"))))
    assert [float(row["test_accuracy"]) for row in rows] == [entry.metrics["test"]["accuracy"] for entry in ranking]
    assert rows[0]["name"].startswith("'=1+1")

    mean, std = (100 * values["validation"]["accuracy"] for values in (ranking[0].metrics, ranking[0].std))
    markdown, latex = export_artifact(sweep, "markdown"), export_artifact(sweep, "latex")
    assert markdown.splitlines()[2].startswith(rf"| =1+1 \| \$x\_1\$ \& 5% \\input{{a}} | {mean:.1f} ± {std:.1f} |")
    assert r"{=1+1 \symbol{124} \$x\_1\$ \& 5\% \symbol{92}input\{a\}} & " + f"{mean:.1f}" in latex
    assert "stratified 60/20/20, 2 seeds" in markdown and "stratified 60/20/20, 2 seeds" in latex

    export_artifact(sweep, "predictions", "out.csv")
    assert pd.read_csv("out.csv")["confidence"].tolist() == pytest.approx(ranking.predictions["confidence"].tolist())
