"""Custom models given as FILE.py:NAME, and sweeps over presets."""

import subprocess
import sys

import pandas as pd
import pytest

import core
from core import custom_code
from core.storage.lookup import find_run_or_study

CUSTOM_MODEL_SOURCE = """
from pathlib import Path
import torch
from parts import hidden_layer

Path(__file__).with_name("imported").touch()

def make(inputs, outputs, width=8, squash=True):
    return torch.nn.Sequential(*hidden_layer(inputs, width, squash), torch.nn.Linear(width, outputs))

def broken(inputs, outputs):
    return torch.nn.Linear(inputs, 1 // 0)
"""
HELPER_MODULE_SOURCE = """
import torch

def hidden_layer(inputs, width, squash):
    return torch.nn.Linear(inputs, width), torch.nn.Tanh() if squash else torch.nn.Identity()
"""


@pytest.fixture
def check_imported(tmp_path, monkeypatch):
    """Function that resets trust, as a new command does, and returns whether idea.py ran since the last call."""
    (tmp_path / "idea.py").write_text(CUSTOM_MODEL_SOURCE)
    (tmp_path / "parts.py").write_text(HELPER_MODULE_SOURCE)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def reset_import_state():
        monkeypatch.setattr(custom_code, "_allowed_references", set())
        marker_exists = (tmp_path / "imported").exists()
        (tmp_path / "imported").unlink(missing_ok=True)
        return marker_exists

    reset_import_state()
    return reset_import_state


def test_a_custom_model_is_ranked_with_built_in_models_and_its_parameters_are_swept(run_cli, check_imported, tmp_path):
    vary = "--vary model=idea.py:make,logistic --vary parameters.squash=true,False"
    report = run_cli(f"sweep circles {vary} --parameters width=12 --epochs 150 --workers 2 --predictions p.csv --json")
    scores = {entry["name"]: entry["metrics"]["test"]["accuracy"] for entry in report["ranking"]}
    assert scores.pop("model=idea.py:make squash=true") > 0.9 > 0.7 > max(scores.values())
    assert scores.keys() == {"model=idea.py:make squash=False", "model=logistic"}
    assert len(pd.read_csv(tmp_path / "p.csv")) == 200
    find_run_or_study(report["ranking"][0]["run"]).update_record(name="my idea")
    run_cli(f"export {report['batch']} figure -o ranking.svg")
    assert ">my idea<" in (tmp_path / "ranking.svg").read_text()
    assert "| my idea |" in run_cli(f"export {report['batch']} markdown").stdout


def test_a_custom_model_resumes_exactly_but_only_when_named_again(
    run_cli, assert_rejected, check_imported, tmp_path, monkeypatch
):
    uninterrupted = run_cli("run circles --model idea.py:make --parameters width=5 --epochs 20 --json")
    run = run_cli("run circles --model idea.py:make --parameters width=5 --epochs 8 --json")["run"]
    run_cli(f"export {run} config -o theirs.toml")
    assert check_imported()
    assert "idea.py:make" in run_cli("runs").stdout
    assert len(core.open_run(run).predictions) == 200
    for command in (f"resume {run} --epochs 20", f"predict {run} moons", "run --config theirs.toml"):
        assert_rejected(command, "which you have not named")
    assert not check_imported()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert run_cli(f"resume {run} --epochs 20 --model ../idea.py:make --json")["metrics"] == uninterrupted["metrics"]
    (tmp_path / "idea.py").write_text(CUSTOM_MODEL_SOURCE.replace("(inputs, width,", "(inputs, width := 3,"))
    assert_rejected(f"predict {run} moons --model ../idea.py:make", "whose code has changed")


def test_a_preset_that_names_code_imports_nothing(assert_rejected, check_imported, storage_root, tmp_path):
    (storage_root / "presets").mkdir(parents=True)
    (storage_root / "presets" / "theirs.toml").write_text(f'dataset = "circles"\nmodel = "{tmp_path}/idea.py:make"\n')
    assert_rejected("run --preset theirs", "which you have not named")
    assert_rejected("sweep --vary preset=theirs,circles-mlp", "which you have not named")
    with pytest.raises(core.InputError, match="which you have not named"):
        core.train(preset="theirs")
    assert not check_imported()


def test_invalid_custom_models_report_the_cause(run_cli, assert_rejected, check_imported):
    assert_rejected("run circles --model ideas.py:make", "ideas.py, does not exist")
    assert_rejected("run circles --model idea.py:maker", "idea.py defines no maker")
    assert_rejected("run circles --model idea.py:make --parameters depth=2", "unexpected keyword argument 'depth'")
    assert_rejected("run circles --model mlp --parameters depth=2", "parameters does not apply")
    assert "ZeroDivisionError" in (stderr := run_cli("run circles --model idea.py:broken", status=1).stderr)
    assert "idea.py:12" in stderr


def test_a_script_names_a_module_and_samples_its_parameters(check_imported, tmp_path):
    script = (
        "import core\n"
        "vary = {'parameters.width': '2..40'}\n"
        "for result in core.sweep('circles', vary, model='idea:make', draws=3, epochs=2).results.values():\n"
        "    print(result.settings.parameters == (f'width={result.model[0].out_features}',))"
    )
    process = subprocess.run([sys.executable, "-P", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout.split() == ["True"] * 3, process.stderr


def test_presets_are_varied_on_the_data_that_they_share(run_cli):
    ranking = run_cli("sweep --vary preset=circles-perceptron,circles-mlp --json")["ranking"]
    assert [(entry["name"], entry["model"]) for entry in ranking] == [
        ("circles-mlp", "mlp"),
        ("circles-perceptron", "perceptron"),
    ]
    assert (
        find_run_or_study(ranking[0]["run"]).settings.hidden
        == core.train(preset="circles-mlp", epochs=1).settings.hidden
    )
