"""All view classes, in tab order."""

from tui.views.boundary import BoundaryView
from tui.views.classes import ClassesView
from tui.views.confidence import ConfidenceView
from tui.views.curves import CurvesView
from tui.views.fit import FitView
from tui.views.graph import GraphView
from tui.views.labels import LabelsView
from tui.views.neurons import NeuronsView
from tui.views.nodes import NodesView
from tui.views.scores import ScoresView
from tui.views.surface import SurfaceView
from tui.views.view import View

VIEWS: tuple[type[View], ...] = (
    ScoresView,
    LabelsView,
    BoundaryView,
    SurfaceView,
    GraphView,
    NeuronsView,
    CurvesView,
    ClassesView,
    FitView,
    NodesView,
    ConfidenceView,
)
