"""Complete and describe the settings `split`, `split_time` and `split_group`. Imports no torch."""

from typing import Any

from core.data.metadata import DatasetSummary
from core.errors import InputError
from core.settings.split_syntax import GROUP_SPLIT, MATCHED_SPLIT, RANDOM_SPLIT, TIME_SPLIT
from core.settings.training import Settings

METHODS_BY_COLUMN_SETTING = {"split_time": (TIME_SPLIT,), "split_group": (GROUP_SPLIT, TIME_SPLIT, MATCHED_SPLIT)}


def _select_method(given: Settings, default_split: str, has_dated_pairs: bool) -> str:
    """Return the method of `given.split`, or else the one that the other settings or the data imply; "" if none."""
    if given.split_method or given.split in ("own", "each"):
        return given.split_method
    default_method = Settings(split=default_split).split_method if given.split == "auto" else ""
    if given.split_time:
        return TIME_SPLIT
    if given.split_group:
        return MATCHED_SPLIT if default_method == MATCHED_SPLIT else GROUP_SPLIT
    return TIME_SPLIT if has_dated_pairs else default_method


def complete_split_settings(
    given: Settings, default_split: str, summary: DatasetSummary, has_pairs: bool
) -> dict[str, Any]:
    """Return `split` with its percentages, and the columns that it uses.

    `given` has the user's settings, and `has_pairs` says that the samples are links. Completing
    the result again changes nothing.
    """
    method, evidence = _select_method(given, default_split, has_pairs and summary.timed), summary.split_evidence
    for name, methods in METHODS_BY_COLUMN_SETTING.items():
        if getattr(given, name) and method not in methods:
            raise InputError(f"{name} does not apply to split {given.split}. Use split {methods[0]}.", name)
    if has_pairs and (method == MATCHED_SPLIT or (method == TIME_SPLIT and given.split_group)):
        raise InputError("Links are split by time, by group or at random. Set split to one of these.", "split")
    split = given.split
    if split == "auto":
        split = default_split if method == Settings(split=default_split).split_method else method
    if has_pairs and split == method:
        split = default_split
    if method:
        split = f"{method} {given.model_copy(update={'split': split}).split_percentages}"
    time_column = given.split_time or (evidence.time_column if method == TIME_SPLIT else None)
    uses_groups = method in (GROUP_SPLIT, MATCHED_SPLIT) or (
        method == TIME_SPLIT and evidence.combines_time_and_group and time_column == evidence.time_column
    )
    group_column = given.split_group or (evidence.group_column if uses_groups else None)
    return {"split": split, "split_time": time_column, "split_group": group_column}


def describe_split_method(settings: Settings) -> str:
    """Describe the split of `settings`, which has a method: "by time, 75/10/15"."""
    if settings.lacks_matched_test:
        return f"{settings.split_percentages}, no test rows like the unlabelled ones"
    descriptions = {
        TIME_SPLIT: "by time and group" if settings.split_group else "by time",
        GROUP_SPLIT: "by group",
        MATCHED_SPLIT: "tested on rows like the unlabelled ones",
        RANDOM_SPLIT: "at random",
    }
    return f"{descriptions[settings.split_method]}, {settings.split_percentages}"
