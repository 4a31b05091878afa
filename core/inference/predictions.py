"""Load the model of a recorded run, a study or a model file, and save its predictions."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from core import custom_code, files, progress
from core.data.dataset import Dataset
from core.inference.best_model import load_best_model
from core.inference.fitted_model import FittedModel
from core.io.writers import check_table_path, write_table
from core.model_selection.trials import RunTrials
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory

type ModelSource = RunDirectory | StudyDirectory | Path  # a Path is a model file


def load_fitted_model(
    model_source: ModelSource, data: Dataset | None = None, deadline: float = math.inf
) -> FittedModel:
    """Return the model of a run or a file, or the best model of a study. Passing `data` avoids reloading the dataset.

    A study's model that is not refitted by `deadline`, a Unix time, is used without the refit.
    """
    if isinstance(model_source, Path):
        return FittedModel.from_file(model_source, sorted(custom_code.get_allowed_references()))
    if isinstance(model_source, RunDirectory):
        return FittedModel.from_trials(RunTrials.from_directory(model_source, data))
    return load_best_model(model_source, data, deadline)


def check_table_output(model_source: ModelSource, path: str, input_paths: Sequence[str] = ()) -> Path:
    """Return `path` as an absolute path for a table. Reject `input_paths` and the files of `model_source`."""
    if isinstance(model_source, Path):
        return check_table_path(path, [model_source, *input_paths])
    files.check_output_path(path, [*model_source.input_files, *input_paths])
    return check_table_path(model_source.check_output_path(path))


def save_predictions(
    directory: RunDirectory | StudyDirectory, path: str, data: Dataset | None = None, deadline: float = math.inf
) -> list[str]:
    """Write the predictions of `directory` for its training data to `path`. Return notes for the user."""
    output_path = check_table_output(directory, path)
    model = load_fitted_model(directory, data, deadline)
    progress.report_progress("Writing the predictions")
    model.save_predictions(output_path)
    return [*filter(None, [model.note]), f"Predictions written to {path}."]


def save_new_predictions(
    model_source: ModelSource, source: dict[str, Any], path: str, allow_drift: bool = False
) -> list[str]:
    """Write predictions for the data that the settings in `source` load to `path`. Return notes for the user."""
    input_paths = [source[name] for name in ("dataset", "nodes", "features", "answers") if name in source]
    output_path, model = check_table_output(model_source, path, input_paths), load_fitted_model(model_source)
    load_options = {name: value for name, value in source.items() if name != "dataset"}
    data = model.load_new_data(source["dataset"], **load_options)
    check_table_path(output_path, data.provenance.files)
    table, notes = model.predict_dataset(data, allow_drift)
    write_table(table, output_path)
    return [*data.notes, *notes, f"Predictions for {len(table):,} rows written to {path}."]
