"""The live views of a multi-label run."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

import core
from tests.support.app_driver import press_keys
from tests.support.multilabel import load_multilabel_graph
from tests.tui.test_views import VIEW_PATTERNS, wait_for_pattern, watch_runs
from tui.plots.canvas import Canvas
from tui.views.classes import ClassesView
from tui.views.nodes import NodesView
from tui.views.pane import ViewPane
from tui.views.scores import ScoresView


async def test_every_view_draws_and_agrees_with_the_predictions():
    result = core.train(load_multilabel_graph(), model="sage", epochs=15, record=True)
    rows = result.predictions.query("split == 'test'")
    y_true, y_pred = (rows[column].str.contains("rock").astype(bool) for column in ("label", "predicted"))
    scores = " +".join(
        f"{100 * score:.0f}" for score in precision_recall_fscore_support(y_true, y_pred, average="binary")[:3]
    )
    patterns = VIEW_PATTERNS | {"Labels": rf"rock +{y_true.sum()} +{y_pred.sum()} +{scores}", "Nodes": r"label +pred"}
    async with watch_runs(result.run_directory) as pilot:
        pane = pilot.app.screen.query_one(ViewPane)
        assert " ".join(view.TITLE for view in pane.tabs) == "Labels Boundary Graph Neurons Curves Nodes Trust"
        labels_by_frequency = rows["label"].str.get_dummies(";").sum().sort_values(ascending=False, kind="stable").index
        await wait_for_pattern(pilot, "(?s:.*)".join(rf"{label} +\d" for label in labels_by_frequency))
        for view_number, view in enumerate(pane.tabs, 1):
            await press_keys(pilot, str(view_number))
            await wait_for_pattern(pilot, patterns[view.TITLE])
            if not isinstance(view, NodesView):
                for width, height in (12, 4), (29, 8), (20, 40), (136, 55):
                    view.draw_canvas(Canvas.create_blank(width, height))
        await press_keys(pilot, "]")
        await wait_for_pattern(pilot, rf"rock(?s:.*) {y_pred.sum()} flagged")
        await press_keys(pilot, "3", "]")
        await wait_for_pattern(pilot, "not rock")

        snapshot = pilot.app.screen.snapshot
        scene = replace(snapshot.scene, split_assignment=np.full(len(snapshot.scene.ids), -1))
        frame = replace(snapshot.frame, confusion=np.zeros((3, 4, 4), int))
        for view in pane.query_one(ClassesView), pane.query_one(ScoresView):
            view.draw_frame(canvas := Canvas.create_blank(60, 10), snapshot, scene, frame)
            assert "None of the rows" in "".join(canvas.chars.ravel())
