import re
from dataclasses import replace

import pytest

from core import InputError
from core.config import presets
from core.config.request import Request
from core.config.resolution import resolve_settings, serialize_settings
from core.data.metadata import DatasetSummary
from core.models.registry import MODELS
from core.settings.declarations import format_value
from core.settings.training import Settings

GRAPH_SUMMARY = DatasetSummary(nodes=100, edges=300, features=5, classes=3, labelled=100)
FEATURELESS_SUMMARY = DatasetSummary(nodes=100, edges=300, features=0, classes=2, labelled=100)
TABLE_SUMMARY = DatasetSummary(nodes=100, edges=None, features=5, classes=2, labelled=100)


@pytest.mark.parametrize(
    ("values", "summary", "field", "message"),
    [
        ({"lr": -1}, GRAPH_SUMMARY, "lr", "lr must be a number, above 0"),
        ({"lr": "nan"}, GRAPH_SUMMARY, "lr", "lr must be a number"),
        ({"dropout": 1}, GRAPH_SUMMARY, "dropout", "at least 0 and below 1"),
        ({"hidden": "64,x"}, GRAPH_SUMMARY, "hidden", "a list with commas, each a whole number"),
        ({"epoch": 5}, GRAPH_SUMMARY, "epoch", "Did you mean 'epochs'"),
        ({"model": "gnc"}, GRAPH_SUMMARY, "model", "Did you mean 'gcn'"),
        ({"activation": "rleu"}, GRAPH_SUMMARY, "activation", "Did you mean 'relu'"),
        ({"split": "60/30/20"}, GRAPH_SUMMARY, "split", "add up to 100"),
        ({"split": "own"}, GRAPH_SUMMARY, "split", "the data has none"),
        ({"device": "gpu"}, GRAPH_SUMMARY, "device", "auto, cpu, cuda or cuda:N"),
        ({"lr_changes": "5:0"}, GRAPH_SUMMARY, "lr_changes", "EPOCH:RATE"),
        ({"model": "gcn", "heads": 2}, GRAPH_SUMMARY, "heads", "it is for gat"),
        ({"model": "perceptron", "hidden": 4}, GRAPH_SUMMARY, "hidden", "it is for mlp, gcn"),
        ({"dimensions": 4}, GRAPH_SUMMARY, "dimensions", "input eigenmap, both"),
        ({"model": "gcn"}, TABLE_SUMMARY, "model", "needs a graph"),
        ({"model": "gcn", "task": "links"}, GRAPH_SUMMARY, "model", "Choose from: rerank"),
        ({"input": "features"}, FEATURELESS_SUMMARY, "input", "has none"),
        ({"score": "auc"}, GRAPH_SUMMARY, "score", "needs two classes"),
        ({"patience": 5, "split": "80/20"}, GRAPH_SUMMARY, "patience", "needs validation rows"),
    ],
)
def test_a_bad_setting_names_the_field_and_what_is_allowed(values, summary, field, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        Request.from_values(values).resolve_settings(summary)
    assert raised.value.field == field


def test_defaults_suit_the_data():
    cases = [
        ({}, GRAPH_SUMMARY),
        ({}, TABLE_SUMMARY),
        ({}, FEATURELESS_SUMMARY),
        ({"model": "mlp"}, FEATURELESS_SUMMARY),
        ({"task": "links"}, FEATURELESS_SUMMARY),
    ]
    assert [(resolved.model, resolved.input) for resolved in (resolve_settings(*case) for case in cases)] == [
        ("gcn", "features"),
        ("mlp", "features"),
        ("gcn", "identity"),
        ("mlp", "eigenmap"),
        ("rerank", "identity"),
    ]


@pytest.mark.parametrize("entry", MODELS, ids=lambda entry: entry.name)
def test_resolved_settings_round_trip_through_storage_and_text(entry):
    summary = replace(GRAPH_SUMMARY, numbered_classes=True, multilabel=entry.tasks[0] == "multilabel")
    settings = resolve_settings({"model": entry.name, "task": entry.tasks[0]}, summary)
    assert (
        resolve_settings(serialize_settings(settings), summary) == Settings(**serialize_settings(settings)) == settings
    )
    assert (
        resolve_settings({name: format_value(value) for name, value in serialize_settings(settings).items()}, summary)
        == settings
    )


@pytest.mark.parametrize("split", ["60/20/20", "0.6,0.2,0.2", (0.6, 0.2, 0.2), [60, 20, 20]])
def test_split_notations(split):
    assert Settings.from_values({"split": split}).split_fractions == (0.6, 0.2, 0.2)


def test_flags_override_the_config_which_overrides_the_preset(tmp_path):
    (config := tmp_path / "config.toml").write_text("lr = 0.5\nepochs = 7\n")
    settings = Request.from_values({"epochs": "9"}, "cora-gcn", config).resolve_settings(GRAPH_SUMMARY)
    assert (settings.hidden, settings.lr, settings.epochs) == ((16,), 0.5, 9)


def test_another_model_or_dataset_drops_inapplicable_preset_settings():
    assert Request.from_values({"model": "sgc"}, "cora-gcn").resolve_settings(GRAPH_SUMMARY).dropout == 0
    assert Request.from_values({"dataset": "karate"}, "circles-graph-mlp").source == {"dataset": "karate"}
    with pytest.raises(InputError, match="hidden does not apply"):
        Request.from_values({"model": "sgc", "hidden": 4}, "cora-gcn").resolve_settings(GRAPH_SUMMARY)


def test_one_file_adds_a_lesson_and_an_invalid_one_affects_no_other(storage_root):
    (storage_root / "presets").mkdir(parents=True)
    lesson = '[lesson]\ntitle = "T"\nquestion = "Q"\nwatch = "W"\nnext = "N"\n'
    (storage_root / "presets" / "mine.toml").write_text(f'dataset = "xor"\n{lesson}')
    (storage_root / "presets" / "broken.toml").write_text('[lesson]\ntitle = "T"\n')
    lessons, problems = presets.load_lessons()
    assert (lessons[0].name, lessons[-1].name) == ("gaussians-shallow", "mine")
    assert len(problems) == 1
    assert "broken.toml" in problems[0]
    assert Request.from_values({}, "mine").source == {"dataset": "xor"}
