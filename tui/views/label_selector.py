"""The base class of the views that can show one label of a multi-label run, as a problem of two classes."""

from typing import ClassVar

import numpy as np

from core.inspection.frames import Frame, Scene
from core.inspection.label_selection import select_label
from core.settings.traits import Trait
from tui.views.view import View, make_binding, select_option

LABEL_BINDINGS = [
    make_binding("right_square_bracket", "step_label(1)", "[/] label", "The next label"),
    make_binding("left_square_bracket", "step_label(-1)", "", "The previous label"),
]


class LabelSelectorView(View):
    """Steps through the labels, most frequent first. Subclasses include LABEL_BINDINGS in their bindings."""

    SHOWS_ALL_LABELS: ClassVar[bool] = True  # whether the first step shows the labels together
    label_step = 0

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_multilabel = bool(self.snapshots) and self.snapshots[-1].task.has_trait(Trait.MULTILABEL)
        return is_multilabel or not action.startswith("step_label")

    def action_step_label(self, step: int) -> None:
        self.action_turn("label_step", step)

    def apply_label_selection(self, scene: Scene, frame: Frame, run_scene: Scene | None = None) -> tuple[Scene, Frame]:
        """Reduce `scene` and `frame` to the selected label, if any. `run_scene` orders the labels if it differs."""
        if (indicators := (run_scene or scene).indicators) is None:
            return scene, frame
        order = np.argsort(-(indicators > 0).sum(axis=0), kind="stable").tolist()
        label_index = select_option([None, *order] if self.SHOWS_ALL_LABELS else order, self.label_step)
        return (scene, frame) if label_index is None else select_label(scene, frame, label_index)
