"""Run directories written in format 1. Every later release must open them, so they are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import core
from core.inference.export.catalog import export_artifact
from core.inspection.projection import compute_projection
from core.model_selection.ranking import read_leaderboard
from core.storage import lookup
from core.storage.frames import FrameStore
from core.storage.run import list_runs
from tests.support.runs import read_history

FIXTURES_DIRECTORY = Path(__file__).parents[2] / "fixtures"
EXPECTED = json.loads((FIXTURES_DIRECTORY / "format-1-files" / "expected.json").read_text())


@pytest.fixture
def format_1_runs(storage_root):
    shutil.copytree(FIXTURES_DIRECTORY / "format-1", storage_root)


@pytest.fixture
def format_1_file_runs(storage_root):
    """Runs trained on files. Their records refer to the directory /files, which is rewritten here."""
    shutil.copytree(FIXTURES_DIRECTORY / "format-1-files", storage_root)
    for record in storage_root.glob("runs/*/run.json"):
        record.write_text(record.read_text().replace('"/files/', f'"{storage_root}/files/'))


def test_the_run_opens(format_1_runs):
    statuses = sorted((entry.state.status, entry.epoch) for entry in list_runs())
    assert statuses == [("finished", 4), ("finished", 4), ("stopped", 6)]
    run = lookup.find_run_or_study("stopped part-way")
    assert [point.epoch for point in read_history(run).points] == [1, 2, 3, 4, 5, 6]
    frame_store = FrameStore(run.get_seed_directory())
    assert compute_projection(frame_store.read_scene(), frame_store.read_frame(6)).points.shape == (40, 2)
    predictions = core.open_run(run.id).predictions.query("split == 'train'")
    accuracy = (predictions["label"] == predictions["predicted"]).mean()
    assert accuracy == pytest.approx(run.read_state().metrics["train"]["accuracy"])


def test_the_run_resumes_to_the_uninterrupted_results(format_1_runs):
    resumed = core.resume("stopped part-way")
    assert resumed.status == "finished" and resumed.history["epoch"].tolist() == list(range(1, 21))
    assert resumed.history["train_loss"].iloc[-1] == pytest.approx(0.3673, abs=1e-3)


def test_the_study_opens(format_1_runs):
    (sweep,) = lookup.StudyDirectory.list_all()
    assert sweep.read_state().status == "finished"
    assert [entry.name for entry in read_leaderboard(sweep)] == ["lr=0.1", "lr=0.001"]
    assert export_artifact(sweep, "markdown").count("| lr=") == 2


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_on_weighted_data_predicts_and_resumes_to_its_original_results(format_1_file_runs, name):
    predictions, expected = core.open_run(name).predictions, EXPECTED[name]
    actual = predictions["score"][:10] if name == "links" else predictions["confidence"]
    assert actual.tolist() == pytest.approx(expected["predictions"], abs=1e-4)
    metrics = core.resume(name, epochs=20).metrics
    for split, scores in expected["metrics after 20 epochs"].items():
        assert {metric: metrics[split][metric] for metric in scores} == pytest.approx(scores, abs=1e-4)


def test_a_stored_model_applies_to_other_files_as_it_did(format_1_file_runs, storage_root):
    people = (storage_root / "files" / "people.csv").read_text()
    (storage_root / "more.csv").write_text(f"{people}lone,,0.5,20,Oslo,2020-01-02,likes tea,100\n")
    actual = core.open_run("weighted").predict(storage_root / "files" / "ties.csv", nodes=storage_root / "more.csv")
    assert actual["confidence"][:-1].tolist() == pytest.approx(EXPECTED["weighted"]["predictions"], abs=1e-4)
