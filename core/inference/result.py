"""The result of a run for scripts, whether just trained or read from a run directory."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.errors import InputError
from core.inference import artifacts
from core.inference.export.catalog import export_artifact
from core.inference.fitted_model import FittedModel
from core.inspection.explanations.explainer import DEFAULT_REASON_COUNT
from core.model_selection.trials import RunTrials
from core.storage.history import flatten_epoch
from core.tasks.metrics import Metrics
from core.tasks.registry import describe_split, get_primary_metric
from core.training.baseline import get_baseline_warnings
from core.training.events import average_baseline, average_named_baselines, summarize_seeds


class Result:
    """The result of a run. `metrics` and `std` cover all seeds; the model and its outputs are the first seed's."""

    def __init__(self, trials: RunTrials) -> None:
        self.trials = trials
        self.name = trials.name
        self.settings = trials.settings
        self.run_directory = trials.run_directory
        self.run = trials.run_directory.id if trials.run_directory else None
        self.status, self.error, self.per_seed = trials.status, trials.error, trials.per_seed
        self.metrics, self.std = summarize_seeds(self.per_seed)

    def __repr__(self) -> str:
        parts, metric = [f"{self.settings.model}: {self.status}"], get_primary_metric(self.settings)
        for split in list(self.metrics)[-1:]:
            model_score, baseline_score = (
                metric.format_score(metrics.get(split, {}).get(metric.name))
                for metrics in (self.metrics, self.baseline)
            )
            parts.append(f"{split} {metric.title} {model_score}{metric.unit}, baseline {baseline_score}")
        if list(self.metrics) == ["train"]:
            parts.append("no honest score")
        return f"<Result {', '.join(parts)} ({describe_split(self.settings)})>"

    @property
    def baseline(self) -> Metrics:
        """The metrics of the trivial baseline on the same rows."""
        return average_baseline(self.per_seed)

    @property
    def baselines(self) -> dict[str, Metrics]:
        """For links: the metrics of popularity and resource allocation. `baseline` has the best of them."""
        return average_named_baselines(self.per_seed)

    @property
    def notes(self) -> list[str]:
        """Explanations of automatic choices, and any warnings."""
        seed_notes = self.per_seed[0].notes if self.per_seed else []
        return [
            *filter(None, [self.trials.reason]),
            *seed_notes,
            *get_baseline_warnings(self.per_seed, self.settings),
            *self.trials.notes,
        ]

    @property
    def data(self) -> Dataset:
        return self.trials.data

    @cached_property
    def fitted_model(self) -> FittedModel:
        return FittedModel.from_trials(self.trials)

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return self.fitted_model.members[0].outcome.weights

    @cached_property
    def model(self) -> Any:
        """The torch module with the best weights, on the CPU. For a module passed by a script, its trained copy."""
        with self.fitted_model.members[0].rebuild_estimator(self.data) as (_, estimator):
            return estimator.trained_model

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per node; for links, the most probable missing links as `source`, `target` and `score`."""
        return self.fitted_model.predictions

    @property
    def embeddings(self) -> pd.DataFrame:
        """Each node's last hidden representation, or its outputs if the model has no hidden layer."""
        return artifacts.build_embedding_table(self.fitted_model)

    @property
    def history(self) -> pd.DataFrame:
        """A row per seed and epoch, with columns such as `train_loss` and `validation_accuracy`."""
        epochs = [epoch for _, outcome in sorted(self.trials.outcomes.items()) for epoch in outcome.history]
        return pd.DataFrame(map(flatten_epoch, self.run_directory.iter_all_epochs() if self.run_directory else epochs))

    def save_predictions(self, path: str | Path) -> None:
        """Write the predictions to `path` as CSV or Parquet, depending on its suffix."""
        self.fitted_model.save_predictions(path)

    def export(self, what: str, path: str | Path | None = None) -> str:
        """Export `what`, as `graphlearn-tui export` does. Return the text, or a message if a file was written."""
        if self.run_directory is None:
            raise InputError("Exports require a run directory. Train with record=True.")
        return export_artifact(self.run_directory, what, path)

    def save_model(self, path: str | Path) -> None:
        """Write the model to the file `path`, which `core.load_model` reads without the run or the training files."""
        self.fitted_model.save_model(path)

    def predict(self, data: Any, *, allow_drift: bool = False, **source: Any) -> pd.DataFrame:
        """Predict for new rows or an extended graph. `data` and `source` are the arguments of `core.load`.

        Unless `allow_drift`, raise InputError if a column that the model relies on is far outside its training range.
        """
        return self.fitted_model.predict(data, allow_drift=allow_drift, **source)

    def explain(
        self, node: Any = None, about: str | None = None, top: int | None = DEFAULT_REASON_COUNT
    ) -> pd.DataFrame:
        """Return the `top` influences on the prediction for `node`, or on its probability of class `about`.

        The strongest come first. If `node` is None, return the global feature importance.
        """
        return self.fitted_model.explain(node, about, top)

    def recommend(self, top: int = 10, nodes: Any = None, reasons: bool = False) -> pd.DataFrame:
        """Return the `top` most probable new links of each of `nodes`, as `source`, `target`, `rank` and `score`."""
        return self.fitted_model.recommend(top, nodes, reasons)

    def score_pairs(self, pairs: Any, reasons: bool = False) -> pd.DataFrame:
        """For links: return `source`, `target` and `score` for the id `pairs` in a list, a DataFrame or a file."""
        return self.fitted_model.score_pairs(pairs, reasons)

    def to_pathpyg(self) -> Any:
        """Return the graph as a pathpyG graph, with the predictions as node attributes."""
        return artifacts.to_pathpyg(self.fitted_model)

    def plot_pathpyg(self, path: str | Path) -> None:
        """Plot the graph to `path` as interactive HTML or TikZ, depending on its suffix."""
        artifacts.plot_pathpyg(self.fitted_model, path)
