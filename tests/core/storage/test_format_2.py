"""Run directories in format 2 open, predict and resume with the numbers of the commit that wrote them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import core
from core.inference.export.catalog import export_artifact
from core.inference.predictions import load_fitted_model
from core.model_selection.ranking import read_leaderboard
from core.storage import lookup
from core.storage.frames import FrameStore

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "format-2"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
RUN_NAMES = [name for name in EXPECTED if name != "comparison"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # that label propagation is fitted again


@pytest.fixture(autouse=True)
def input_directory(storage_root):
    """Copy the fixture into GRAPHLEARN_HOME, and point its records at the copy of their input files."""
    shutil.copytree(FIXTURE_DIRECTORY, storage_root)
    for record_path in storage_root.glob("*/*/*.json"):
        record_path.write_text(record_path.read_text().replace('"/files/', f'"{storage_root}/files/'))
    return storage_root / "files"


def assert_table_equal(actual, expected):
    rows = json.loads(actual.to_json(orient="split", index=False))
    pd.testing.assert_frame_equal(pd.DataFrame(**rows), pd.DataFrame(**expected), rtol=1e-3, atol=1e-4)


def assert_metrics_equal(actual, expected):
    for split, scores in expected.items():
        assert {metric: actual[split][metric] for metric in scores} == pytest.approx(scores, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", RUN_NAMES)
def test_run_opens_with_its_predictions_and_frames(name):
    result, expected = core.open_run(name), EXPECTED[name]
    assert result.status == ("stopped" if name == "stopped" else "finished")
    assert_metrics_equal(result.metrics, expected["metrics"])
    assert_table_equal(result.predictions.head(len(expected["predictions"]["data"])), expected["predictions"])
    frames = FrameStore(lookup.find_run(name).get_seed_directory())
    assert len(frames.read_frame(frames.list_epochs()[-1]).outputs) == len(frames.read_scene().ids) > 0


@pytest.mark.parametrize("name", [name for name in RUN_NAMES if "new predictions" in EXPECTED[name]])
def test_run_predicts_for_new_rows(name, input_directory):
    predictions = core.open_run(name).predict(input_directory / "ties.csv", nodes=input_directory / "more-people.csv")
    assert_table_equal(predictions.tail(5), EXPECTED[name]["new predictions"])


@pytest.mark.parametrize("name", RUN_NAMES)
def test_run_resumes_to_the_metrics_of_an_uninterrupted_run(name):
    result = core.resume(name, epochs=8)
    assert result.status == "finished" and result.history["epoch"].tolist() == list(range(1, 9))
    assert_metrics_equal(result.metrics, EXPECTED[name]["metrics after 8 epochs"])


def test_comparison_opens_with_its_ensemble_and_stored_best_model(input_directory):
    (study_directory,), expected = lookup.StudyDirectory.list_all(), EXPECTED["comparison"]
    assert [entry.name for entry in read_leaderboard(study_directory)] == expected["ranking"]
    assert "| blend |" in export_artifact(study_directory, "markdown")
    stored_bytes = (study_directory.path / "winner.safetensors").read_bytes()
    model = load_fitted_model(study_directory)
    assert (study_directory.path / "winner.safetensors").read_bytes() == stored_bytes
    assert {member.name: member.weight for member in model.members} == pytest.approx(expected["shares"])
    assert_table_equal(model.predictions, expected["predictions"])
    predictions = model.predict(input_directory / "ties.csv", nodes=input_directory / "more-people.csv")
    assert_table_equal(predictions.tail(5), expected["new predictions"])
