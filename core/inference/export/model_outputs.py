"""Exports that require the fitted model or its predictions."""

from pathlib import Path

import safetensors.numpy

from core import files
from core.errors import InputError
from core.inference import artifacts
from core.inference.predictions import load_fitted_model, save_predictions
from core.io.writers import check_table_path, write_table
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory


def export_predictions(directory: RunDirectory | StudyDirectory, path: Path) -> str:
    """Write the predictions of the run or study in `directory` to `path` and return a message."""
    return "\n".join(save_predictions(directory, str(path)))


def export_recommendations(directory: RunDirectory | StudyDirectory, path: Path) -> None:
    """Write each node's top recommended links to `path`."""
    check_table_path(path)
    write_table(load_fitted_model(directory).recommend(), path)


def export_model(directory: RunDirectory | StudyDirectory, path: Path) -> str:
    """Write the model of the run, or the best model of the study, in `directory` to `path` and return a message."""
    model = load_fitted_model(directory)
    model.save_model(path)
    summary = f"Wrote {path}. It holds the ids and the parts of the training data that the model reads."
    return "\n".join(filter(None, [model.note, summary]))


def export_weights(run: RunDirectory, path: Path) -> None:
    """Write the weights of `run` to `path` as safetensors, keyed as in the model's `state_dict`."""
    metadata = {"format": "pt", "run": run.id, "model": run.settings.model}
    content = safetensors.numpy.save(load_fitted_model(run).members[0].outcome.weights, metadata)
    with files.write_user_file(path) as temporary_path:
        temporary_path.write_bytes(content)


def export_embeddings(run: RunDirectory, path: Path) -> None:
    """Write the node embeddings of `run` to `path`."""
    check_table_path(path)
    write_table(artifacts.build_embedding_table(load_fitted_model(run)), path)


def _plot_with_pathpyg(run: RunDirectory, path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix:
        raise InputError(f"End the name of {path.name} in {suffix}.")
    artifacts.plot_pathpyg(load_fitted_model(run), path)


def export_html(run: RunDirectory, path: Path) -> None:
    """Plot the graph of `run` to `path` as interactive HTML, using pathpyG."""
    _plot_with_pathpyg(run, path, ".html")


def export_tikz(run: RunDirectory, path: Path) -> None:
    """Plot the graph of `run` to `path` as TikZ, using pathpyG."""
    _plot_with_pathpyg(run, path, ".tex")
