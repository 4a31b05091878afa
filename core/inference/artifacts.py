"""Outputs of a fitted model other than predictions: embeddings and pathpyG graphs."""

from pathlib import Path
from typing import Any

import pandas as pd

from core.errors import InputError
from core.inference.fitted_model import FittedModel
from core.inspection.activations import extract_embeddings
from core.io import pathpyg


def build_embedding_table(model: FittedModel) -> pd.DataFrame:
    """Return a row per node with its `id` and its embedding (x0, x1, ...) from the first member of `model`."""
    member, data = model.members[0], model.training_run.data
    with member.rebuild_estimator(data) as (_, estimator):
        values = extract_embeddings(estimator)
    if values is None:
        raise InputError(f"{member.settings.model} scores pairs and has no node embeddings. Use the autoencoder.")
    table = pd.DataFrame(values.numpy()).add_prefix("x")
    table.insert(0, "id", data.ids)
    return table


def _get_node_predictions(model: FittedModel) -> pd.DataFrame:
    if not model.level.rows_are_nodes:
        raise InputError("pathpyG graphs carry predictions for nodes, and this run predicts links.")
    return model.predictions


def to_pathpyg(model: FittedModel) -> Any:
    """Return the training graph as a pathpyG graph, with the predictions of `model` as node attributes."""
    return pathpyg.to_pathpyg(model.training_run.data, _get_node_predictions(model))


def plot_pathpyg(model: FittedModel, path: str | Path) -> None:
    """Plot the training graph and the predictions of `model` as HTML or TikZ, depending on the suffix of `path`."""
    pathpyg.plot_pathpyg(model.training_run.data, _get_node_predictions(model), path)
