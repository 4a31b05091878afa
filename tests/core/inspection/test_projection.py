import numpy as np
import pytest
from sklearn.metrics import silhouette_score

import core
from core.inspection.frames import Frame, Scene, compute_softmax
from core.inspection.projection import compute_projection
from core.storage.frames import FrameStore
from core.storage.run import RunDirectory


def make_scene_and_frame(logits, scene=None, **frame):
    rows = np.arange(len(logits))
    classes = [str(label) for label in range(max(2, logits.shape[1]))]
    scene = Scene("classify", len(rows), classes, [], None, rows, rows, rows, [], [], **scene or {})
    return scene, Frame(0, {}, logits.astype(np.float16), np.zeros(0), [], [], [], **frame)


def predict_regions_at_points(projection):
    return np.array(
        [compute_softmax(projection.compute_outputs(x[None], y[None])).argmax() for x, y in projection.points]
    )


def test_an_exact_boundary_interpolates_the_grid():
    xs, ys = np.meshgrid(np.linspace(0, 4, 91), np.linspace(-1, 1, 61))
    scene_fields = {"points": np.zeros((1, 2)), "extent": [0, 4, -1, 1], "axes": ["a", "b"]}
    projection = compute_projection(
        *make_scene_and_frame(np.zeros((1, 1)), scene_fields, grid=(xs - 3 * ys)[..., None])
    )
    assert projection.title == "exact boundary"
    assert projection.compute_outputs(np.array([0.3, 3.9]), np.array([0.5]))[0, :, 0] == pytest.approx(
        [-1.2, 2.4], abs=1e-4
    )


@pytest.mark.parametrize("class_count", [3, 7, 40])
def test_the_reported_agreement_matches_the_projected_regions(class_count):
    scene, frame = make_scene_and_frame(np.random.default_rng(0).standard_normal((300, class_count)))
    projection = compute_projection(scene, frame)
    agreement = np.mean(predict_regions_at_points(projection) == frame.outputs.argmax(axis=1))
    assert projection.agreement == pytest.approx(agreement, abs=0.01)
    assert projection.title.startswith("projection")
    assert np.array_equal(compute_projection(scene, frame, np.arange(9)).points, projection.points[:9])


@pytest.mark.parametrize("magnitude", [0, 6e4])
def test_equal_and_very_large_logits_get_finite_positions(magnitude):
    assert np.isfinite(compute_projection(*make_scene_and_frame(magnitude * np.eye(5))).points).all()


def test_the_classes_of_cora_separate_during_training(data_directory):
    core.train(preset="cora-gcn", record=True)
    frame_store = FrameStore(RunDirectory.list_all()[0].get_seed_directory())
    scene = frame_store.read_scene()
    first, last = (compute_projection(scene, frame_store.read_frame(epoch)) for epoch in (0, 200))
    assert silhouette_score(first.points, scene.labels) < 0 < 0.35 < silhouette_score(last.points, scene.labels)
    assert last.agreement > 0.9
    assert first.extent == last.extent
