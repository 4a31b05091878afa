"""Apply a trained link model to its training graph or to another one."""

from functools import partial

import pandas as pd

from core.data.dataset import Dataset
from core.errors import InputError
from core.inference.graph_merging import merge_graphs
from core.inference.link_predictor import LinkPredictor
from core.inference.members import EnsembleMember
from core.model_selection.trials import RunTrials
from core.tasks.levels.pair import LinkProblem, can_transfer_to
from core.tasks.links.holdout import build_full_graph
from core.tasks.links.recommender import Recommender
from core.tasks.objectives.ranking import LinkRanking
from core.training import devices
from core.training.devices import CPU
from core.training.resource_estimates import select_thread_count


def build_link_predictor(member: EnsembleMember, data: Dataset) -> LinkPredictor:
    """Build the link predictor for `data`, which is the training graph or a compatible one."""
    with member.rebuild_estimator(data) as (problem, estimator):
        assert isinstance(problem, LinkProblem)
        recommender = Recommender(build_full_graph(data, member.settings), problem, estimator.predict_outputs)
    return LinkPredictor(
        data,
        recommender,
        partial(devices.use_compute_context, CPU, select_thread_count(data, member.settings), 0, 0),
    )


def extend_training_graph(training_run: RunTrials, data: Dataset) -> tuple[Dataset, list[str]]:
    """Return the training graph with the nodes and edges of `data` added, and notes for the user."""
    if data.edges is None:
        return data, []
    try:
        training_data = training_run.data
    except InputError as error:  # earlier releases stored only a run's ids and labels
        return data, [f"The edges were not added to the training graph, because it is unavailable. {error}"]
    if (merged := merge_graphs(training_data, data)) is None:
        return data, [f"{data.name} shares no node with the training graph, so it is used alone."]
    return merged, []


def predict_links(member: EnsembleMember, data: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """Return the most probable missing links of the new graph `data`, and notes for the user."""
    objective = member.objective
    assert isinstance(objective, LinkRanking)
    if not data.summary.edges:
        raise InputError(f"This model predicts links, and {data.name} has no edges.")
    if can_transfer_to(data, member.settings, objective):
        return build_link_predictor(member, data).predict_top_links(), []
    note = f"Transductive, so refitted on the new graph with the same settings: {member.settings.model}."
    return build_link_predictor(member.refit_on(data), data).predict_top_links(), [note]
