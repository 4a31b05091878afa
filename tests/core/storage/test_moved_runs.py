"""Runs and comparisons work in another storage root, without their training files."""

import shutil

import pandas as pd
import pytest

import core
from core.storage import stored_data
from core.worker import calls
from core.worker.review_service import ReviewService
from tests.support.deployment import write_graph_files


@pytest.fixture
def move_storage_root(tmp_path, storage_root, monkeypatch):
    """Function that moves GRAPHLEARN_HOME to another directory, and deletes the training files."""

    def move_and_delete():
        shutil.move(storage_root, tmp_path / "other_home")
        shutil.rmtree(tmp_path / "training")
        monkeypatch.setenv("GRAPHLEARN_HOME", str(tmp_path / "other_home"))

    return move_and_delete


def test_a_moved_link_run_predicts_on_a_copy_of_its_graph(tmp_path, move_storage_root):
    edge_file, copied_edge_file = (write_graph_files(tmp_path / name, 100)[0] for name in ("training", "copy"))
    result = core.train(edge_file, task="links", epochs=10, record=True)
    expected = result.predict(copied_edge_file)
    move_storage_root()
    pd.testing.assert_frame_equal(core.open_run(result.run).predict(copied_edge_file), expected)


def test_a_moved_run_explains_and_resumes(tmp_path, move_storage_root):
    edge_file, node_file = write_graph_files(tmp_path / "training", 100)
    settings = {"nodes": node_file, "label": "water", "model": "gcn", "patience": 0}
    result = core.train(edge_file, epochs=5, record=True, **settings)
    expected_metrics = core.train(edge_file, epochs=10, **settings).metrics
    expected_explanation = result.explain("v3")
    move_storage_root()
    pd.testing.assert_frame_equal(core.open_run(result.run).explain("v3"), expected_explanation)
    assert core.resume(result.run, epochs=10).metrics["test"] == pytest.approx(expected_metrics["test"])


def test_a_moved_comparison_opens_and_predicts(tmp_path, move_storage_root):
    (_, rows), (_, new_rows) = write_graph_files(tmp_path / "training", 100), write_graph_files(tmp_path / "new", 120)
    ranking = core.compare(rows, label="water", seeds=1, epochs=10, workers=1, record=True)
    expected = ranking.model.predict(new_rows)
    move_storage_root()
    (tmp_path / "other_home" / "batches" / ranking.batch / "winner.safetensors").unlink()  # forces the refit
    reopened = core.open_run(ranking.batch)
    pd.testing.assert_frame_equal(reopened.table, ranking.table)
    assert (reopened.verdict, reopened.best.metrics) == (ranking.verdict, ranking.best.metrics)
    pd.testing.assert_frame_equal(reopened.model.predict(new_rows), expected)


def test_runs_on_the_same_data_share_one_copy(tmp_path):
    rows = write_graph_files(tmp_path, 40)[1]
    first, second, other = (
        core.train(rows, label=label, epochs=1, record=True).run_directory.path / stored_data.DATA_FILENAME
        for label in ("water", "water", "depth")
    )
    assert first.samefile(second) and not first.samefile(other)


def test_a_review_refreshes_for_a_run_that_stores_only_its_labels(tmp_path, move_storage_root):
    rows = write_graph_files(tmp_path / "training", 40)[1]
    result = core.train(rows, label="water", epochs=2, record=True)
    (result.run_directory.path / stored_data.DATA_FILENAME).unlink()
    stored_data.store_dataset(result.data.replace_features(None), [result.run_directory])
    move_storage_root()
    service, call = ReviewService(), calls.ListNodes(result.run)
    first_version = service.list_nodes(call).model_version
    (core.open_run(result.run).run_directory.get_seed_directory() / "result.safetensors").touch()
    assert service.list_nodes(call).model_version != first_version
