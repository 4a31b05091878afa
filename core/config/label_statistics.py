"""Compute training label statistics, on which defaults depend. The only module here that imports torch."""

from dataclasses import replace

from core.config.request import Request
from core.config.resolution import select_task
from core.data.dataset import Dataset
from core.data.metadata import DatasetSummary
from core.settings.training import Settings

SPLIT_SETTINGS = (
    "split",
    "split_time",
    "split_group",
    "seed",
    "split_seed",
    "folds",
    "class_order",
    "label_scale",
    "label_outliers",
    "leakage",
    "min_rating",
    "positive",
)


def prepare_and_summarize(data: Dataset, request: Request) -> tuple[Dataset, DatasetSummary]:
    """Return `data` prepared for the task, and its summary with statistics of the first seed's training rows."""
    task_entry = select_task(request.settings, data.summary)
    if task_entry.find_incompatibility(data.summary):  # reported when the settings are resolved
        return data, data.summary
    level = task_entry.load_level()
    data = data.replace_target(level.objective_class.convert_target(data.target))
    given_values = {
        name: value for name, value in request.settings.items() if name in SPLIT_SETTINGS and value != "auto"
    }
    given = Settings.from_values(given_values)
    evidence = level.infer_split(data, given)
    summary = replace(data.summary, split_evidence=evidence)
    values = {"score": task_entry.get_defaults(summary)["score"], "task": task_entry.name} | given_values
    # Whether a graph's times suffice for a split is not known yet; the level finds that out.
    settings = Settings.from_values(values | task_entry.resolve_split(given_values, replace(summary, timed=False)))
    task_entry.validate_settings(settings, summary)
    return data, replace(level.summarize_samples(data, settings), split_evidence=evidence)
