"""The public Python API. Training writes nothing to disk unless `record=True`."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core import custom_code
from core.config.request import Request
from core.data.dataset import Dataset
from core.datasets.loader import load
from core.errors import InputError, RunError
from core.inference.fitted_model import FittedModel
from core.inference.leaderboard import Ranking
from core.inference.predictions import save_predictions
from core.inference.result import Result
from core.inference.stored_ranking import open_ranking
from core.model_selection import plan_builder, sweeps
from core.model_selection.plan import Plan
from core.model_selection.resumption import build_resume_plan
from core.model_selection.trials import RunTrials
from core.models import registry
from core.storage import lookup
from core.storage.locks import WorkerLock
from core.storage.record import PlanKind
from core.storage.study import StudyDirectory
from core.training.events import Epoch, Status
from core.training.loop import Trial

ConfigPath = str | Path | None


def _prepare_request(
    data: Any, preset: str | None, config: ConfigPath, values: dict[str, Any], vary: Mapping[str, Any] | None = None
) -> tuple[Dataset, Request]:
    """Load the dataset and build the request from `values`, `config` and `preset`."""
    custom_code.register_trusted_references([values.get("model"), *sweeps.list_varied_models(vary or {})])
    modules = {}
    if not isinstance(values.get("model") or "", str):
        modules[registry.CUSTOM], values["model"] = values["model"], registry.CUSTOM
    if data is not None:
        values["dataset"] = data if isinstance(data, str) else "the data that was passed"
    request = Request.from_values(values, preset, config, sweeps.get_shared_preset_settings(vary or {}))
    source = dict(request.source)
    dataset_name = source.pop("dataset", None)
    if data is None and dataset_name is None:
        raise InputError("Give the data to train on, or a preset or config that names it.", "dataset")
    return load(dataset_name if data is None else data, **source), replace(request, source={}, modules=modules)


@contextmanager
def _acquire_worker_lock() -> Iterator[WorkerLock]:
    worker_lock = WorkerLock()
    try:
        yield worker_lock
    finally:
        worker_lock.release_lock()


def _build_and_execute_plan(
    kind: PlanKind,
    data: Any,
    preset: str | None,
    config: ConfigPath,
    record: bool,
    settings: dict[str, Any],
    **plan_options: Any,
) -> Plan:
    dataset, request = _prepare_request(data, preset, config, settings, plan_options.get("vary"))
    plan, data_summary = plan_builder.build_plan(dataset, request, kind, **plan_options)
    if not record:
        plan.execute_plan()
        return plan
    with _acquire_worker_lock() as worker_lock:
        config_file = str(Path(config).expanduser().absolute()) if config else None
        plan_builder.create_plan_directories(plan, data_summary, worker_lock, preset=preset, config_path=config_file)
        plan.execute_plan()
    return plan


def _check_result(result: Result) -> Result:
    """Return `result`; raise RunError if the run failed, and warn if it diverged."""
    if result.status == Status.FAILED:
        raise RunError(str(result.error))
    if result.status == Status.DIVERGED:
        warnings.warn(str(result.error), RuntimeWarning, stacklevel=3)
    return result


def train(
    data: Any = None,
    *,
    preset: str | None = None,
    config: ConfigPath = None,
    record: bool = False,
    name: str = "",
    **settings: Any,
) -> Result:
    """Train one model on one or more seeds. `data` is a Dataset or anything that `load` accepts.

    `model` may also be a torch module, a factory that takes the input and output sizes, or "FILE.py:NAME".
    A run that diverges is returned with that status, and a RuntimeWarning is issued.
    """
    plan = _build_and_execute_plan(PlanKind.RUN, data, preset, config, record, settings, name=name)
    return _check_result(Result(plan.runs[0]))


def stream(
    data: Any = None, *, preset: str | None = None, config: ConfigPath = None, **settings: Any
) -> Iterator[Epoch]:
    """Train on `data` lazily, yielding one event per epoch for each seed in turn. Raises RunError on divergence."""
    dataset, request = _prepare_request(data, preset, config, settings)
    for name in request.options:
        raise InputError(f"{name} does not apply to stream, which trains here and for as long as you iterate.", name)
    dataset, run_settings = plan_builder.resolve_single_run(dataset, request)
    return (event for seed in run_settings.all_seeds for event in Trial(dataset, run_settings, seed).train_epochs())


def compare(
    data: Any = None, *, preset: str | None = None, config: ConfigPath = None, record: bool = False, **settings: Any
) -> Ranking:
    """Compare candidate models on `data` within `budget` seconds and return their ranking."""
    return Ranking(_build_and_execute_plan(PlanKind.COMPARE, data, preset, config, record, settings))


def sweep(
    data: Any = None,
    vary: Mapping[str, Any] | None = None,
    *,
    preset: str | None = None,
    config: ConfigPath = None,
    record: bool = False,
    **settings: Any,
) -> Ranking:
    """Train every combination of the values in `vary`, such as {"lr": [0.01, 0.1]}, and return the ranking.

    With `draws`, sample that many combinations instead; a range is then written as "0.001..0.1".
    """
    return Ranking(_build_and_execute_plan(PlanKind.SWEEP, data, preset, config, record, settings, vary=vary))


def suggest(data: Any, count: int = 20, seed: int = 0, **source: Any) -> pd.DataFrame:
    """Return the `count` most informative nodes to label (active learning), best first.

    Fill in the `label` column, save the table and pass its path as `answers`.
    """
    from core.active_learning.active_learner import ActiveLearner

    return ActiveLearner(load(data, **source), seed).suggest_nodes(count)


def _register_trusted_model(model: str | None) -> None:
    if model is not None:
        custom_code.register_trusted_references([custom_code.validate_reference(model)])


def open_run(run: str, model: str | None = None) -> Result | Ranking:
    """Open a recorded run by its id or name, or the Ranking of a comparison or a sweep by its batch id.

    For a custom model, `model` must repeat its reference to allow it.
    """
    _register_trusted_model(model)
    directory = lookup.find_run_or_study(run)
    if isinstance(directory, StudyDirectory):
        return open_ranking(directory)
    return Result(RunTrials.from_directory(directory))


def load_model(path: str | Path, model: Any = None) -> FittedModel:
    """Load the file that `save_model` wrote. The result has `predict`, `explain`, `recommend` and `score_pairs`.

    The file holds no code. For a custom model, `model` supplies it: "FILE.py:NAME", a torch module or its factory,
    or a list of references if a blend has several.
    """
    named_models = model if isinstance(model, list | tuple) else [] if model is None else [model]
    for named_model in named_models:
        if isinstance(named_model, str):
            _register_trusted_model(named_model)
    return FittedModel.from_file(path, named_models)


def resume(run: str, model: str | None = None, **changes: Any) -> Result:
    """Resume a stopped or interrupted run. Larger `epochs` (and `patience`) in `changes` extend a finished run."""
    _register_trusted_model(model)
    with _acquire_worker_lock() as worker_lock:
        plan = build_resume_plan(lookup.find_run(run), worker_lock, changes)
        plan.execute_plan(save_predictions)
    return _check_result(Result(plan.runs[0]))


def eigenmap(data: Any, dimensions: int = 2, laplacian: str = "normalized") -> np.ndarray:
    """Compute the Laplacian eigenmap of `data`, with shape (nodes, dimensions).

    The columns are the eigenvectors of the smallest non-zero eigenvalues, each divided by its eigenvalue.
    """
    from core.graph.eigenmap import compute_eigenmap

    dataset = load(data)
    if dataset.adjacency is None:
        raise InputError(f"An eigenmap needs a graph, and {dataset.name} has no edges.")
    embedding = compute_eigenmap(dataset.adjacency, dimensions, laplacian)
    for note in embedding.notes:
        warnings.warn(note, stacklevel=2)
    return embedding.coordinates
