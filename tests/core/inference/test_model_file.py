"""Model files: round trips for every task, the data that they hold, bad files, and custom code."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

import core
from core import custom_code
from core.storage import model_archive
from core.tasks.registry import TASKS
from tests.core.tasks.test_conformance import COMBINATIONS, SETTINGS, make_dataset
from tests.support.deployment import write_graph_files

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "model-format-1"
CUSTOM_MODEL_SOURCE = """
from pathlib import Path
import torch

Path(__file__).with_name("imported").touch()

def make(inputs, outputs):
    return torch.nn.Linear(inputs, outputs)
"""


@pytest.fixture
def model_path(tmp_path):
    return tmp_path / "saved.model"


@pytest.mark.filterwarnings("ignore:Transductive")
@pytest.mark.parametrize(("task", "model"), COMBINATIONS)
def test_every_task_predicts_and_explains_from_a_file(task, model, model_path):
    data = make_dataset(task)
    result = core.train(data, task=task, model=model, epochs=5, **SETTINGS)
    result.save_model(model_path)
    loaded, new_data = core.load_model(model_path), data.select_edges(np.arange(len(data.edges)) % 10 > 0)
    pd.testing.assert_frame_equal(loaded.predict(new_data), result.predict(new_data))
    if TASKS[task].load_level().has_fixed_samples:
        pd.testing.assert_frame_equal(loaded.predict(data), result.predictions)
        pd.testing.assert_frame_equal(loaded.explain(data.ids[0]), result.explain(data.ids[0]))
    else:
        pairs = [data.ids[:2], data.ids[2:4]]
        pd.testing.assert_frame_equal(loaded.recommend(3, pairs[0], True), result.recommend(3, pairs[0], True))
        pd.testing.assert_frame_equal(loaded.score_pairs(pairs), result.score_pairs(pairs))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "gcn", "split": "time", "split_time": "drilled"},
        {"model": "gcn", "input": "degree", "split": "group", "split_group": "site"},
        {"task": "links", "model": "rerank", "split": "time", "split_time": "laid"},
    ],
)
def test_a_file_retains_the_columns_of_a_time_or_group_split(settings, tmp_path, model_path):
    edge_file, node_file = write_graph_files(tmp_path, 120)
    data = core.load(edge_file, nodes=node_file, label="water")
    data = replace(data, key_table=pd.DataFrame({"drilled": np.arange(120.0), "site": np.arange(120) // 4 * 1.0}))
    edge_times = np.random.default_rng(0).permutation(len(data.edges)) * 1.0
    data = replace(data, edges=replace(data.edges, columns={"laid": edge_times}, summarised=False))
    result = core.train(data, epochs=3, **settings)
    result.save_model(model_path)
    loaded = core.load_model(model_path)
    if "task" in settings:
        pd.testing.assert_frame_equal(loaded.recommend(3, "v7"), result.recommend(3, "v7"))
    else:
        pd.testing.assert_frame_equal(loaded.explain("v7"), result.explain("v7"))
        assert loaded.training_run.data.key_table.shape[1] == 1
        assert loaded.explain()["kind"].eq("graph").any()


def test_a_comparison_is_saved_as_its_best_model(tmp_path, model_path):
    (_, rows), (_, new_rows) = write_graph_files(tmp_path / "training", 100), write_graph_files(tmp_path / "new", 120)
    ranking = core.compare(rows, label="water", seeds=1, epochs=10, workers=1)
    ranking.save_model(model_path)
    shutil.rmtree(rows.parent)
    loaded = core.load_model(model_path)
    assert loaded.note == ranking.model.note
    pd.testing.assert_frame_equal(loaded.predict(new_rows), ranking.model.predict(new_rows))
    pd.testing.assert_frame_equal(loaded.explain(), ranking.model.explain())


@pytest.mark.parametrize("name", ["table", "graph", "blend"])
def test_a_file_of_format_1_predicts_as_when_it_was_written(name):
    expected = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())[name]
    loaded, nodes = core.load_model(FIXTURE_DIRECTORY / f"{name}.safetensors"), FIXTURE_DIRECTORY / "wells.csv"
    table = loaded.predict(FIXTURE_DIRECTORY / "pipes.csv", nodes=nodes) if name == "graph" else loaded.predict(nodes)
    pd.testing.assert_frame_equal(table[list(expected)], pd.DataFrame(expected), check_dtype=False, atol=1e-4)
    assert loaded.explain("v0")["effect"].abs().max() > 0


def test_a_link_file_of_format_1_scores_as_when_it_was_written():
    expected = pd.DataFrame(json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())["links"])
    scores = core.load_model(FIXTURE_DIRECTORY / "links.safetensors").score_pairs(expected)
    pd.testing.assert_frame_equal(scores, expected, check_dtype=False, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "has_columns", "has_edges"),
    [
        ({"model": "mlp"}, True, False),
        ({"model": "gcn"}, True, True),
        ({"model": "gcn", "input": "degree"}, False, True),
    ],
)
def test_a_file_holds_only_the_data_that_the_model_reads(settings, has_columns, has_edges, tmp_path, model_path):
    edge_file, node_file = write_graph_files(tmp_path / "SECRET", 60)
    nodes = pd.read_csv(node_file)
    nodes.assign(owner=np.where(nodes.index % 3, "SECRET a", "SECRET b")).to_csv(node_file, index=False)
    pd.read_csv(edge_file).assign(kind=["SECRET c", "SECRET d"] * 60).to_csv(edge_file, index=False)
    source = {"nodes": node_file, "label": "water", "ignore": "owner", "edge_features": False}
    core.train(edge_file, epochs=2, **source, **settings).save_model(model_path)
    assert b"SECRET" not in model_path.read_bytes()
    data = core.load_model(model_path).training_run.data
    assert (data.table is not None, data.edges is not None) == (has_columns, has_edges)


def test_saving_replaces_a_model_file_but_no_input_file(tmp_path, model_path):
    rows = write_graph_files(tmp_path, 60)[1]
    result, content = core.train(rows, label="water", model="mlp", epochs=2), rows.read_bytes()
    result.save_model(model_path)
    result.save_model(model_path)
    with pytest.raises(core.InputError, match="input files"):
        result.save_model(rows)
    core.load_model(model_path).save_model(tmp_path / "copy")
    assert rows.read_bytes() == content
    pd.testing.assert_frame_equal(core.load_model(tmp_path / "copy").predict(rows), result.predictions)


def flip_byte(content, index):
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda content: content[:-1], "is damaged"),
        (lambda content: content[:300], "is damaged"),
        (lambda content: flip_byte(content, len(content) // 2), "is damaged .*checksum"),
        (lambda content: content.replace(b'"version":"1"', b'"version":"9"'), "format 9, from a newer"),
        (lambda _: b"", "not a graphlearn-tui model file"),
        (lambda _: b"id,label\n1,a\n", "not a graphlearn-tui model file"),
        (lambda _: safetensors.numpy.save({"weight": np.ones(2)}, {"format": "pt"}), "not a graphlearn-tui model"),
    ],
)
def test_a_bad_file_is_rejected_with_its_cause(modify, message, model_path):
    model_path.write_bytes(modify((FIXTURE_DIRECTORY / "table.safetensors").read_bytes()))
    with pytest.raises(core.InputError, match=message):
        core.load_model(model_path)


@pytest.mark.parametrize("settings", [{"model": "future"}, {"task": "future"}, {"future": 1}])
def test_an_unknown_model_or_setting_asks_for_an_upgrade(settings, model_path):
    stored = model_archive.read_model_archive(FIXTURE_DIRECTORY / "table.safetensors")
    stored["members"][0]["settings"] |= settings
    model_archive.write_model_archive(model_path, stored)
    with pytest.raises(core.InputError, match="from a newer graphlearn-tui"):
        core.load_model(model_path)


def test_custom_code_runs_only_when_named_and_may_have_moved(tmp_path, model_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (code_path := tmp_path / "SECRET" / "network.py").parent.mkdir()
    code_path.write_text(CUSTOM_MODEL_SOURCE)
    result, new_data = core.train("moons", model=f"{code_path}:make", epochs=3), core.load("moons", data_seed=1)
    result.save_model(model_path)
    expected = result.predict(new_data)
    assert b"SECRET" not in model_path.read_bytes()

    with pytest.raises(core.InputError, match=r"--model DIRECTORY/network\.py:make"):
        core.load_model(model_path)

    code_path.rename(tmp_path / "network.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(custom_code, "_allowed_references", set())
    with pytest.raises(custom_code.UntrustedCodeError, match=r"network\.py:make"):
        core.load_model(model_path)
    assert not (tmp_path / "imported").exists()
    pd.testing.assert_frame_equal(core.load_model(model_path, model="network.py:make").predict(new_data), expected)


def test_the_module_of_a_script_is_passed_again(model_path):
    result, new_data = core.train("moons", model=torch.nn.Linear(2, 2), epochs=3), core.load("moons", data_seed=1)
    result.save_model(model_path)
    with pytest.raises(core.InputError, match="script's own module"):
        core.load_model(model_path)
    loaded = core.load_model(model_path, model=torch.nn.Linear(2, 2))
    pd.testing.assert_frame_equal(loaded.predict(new_data), result.predict(new_data))
