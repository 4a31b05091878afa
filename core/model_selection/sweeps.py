"""The runs of a sweep: grid search, or random search over lists and ranges. Does not import torch."""

import itertools
import math
import random
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from core import custom_code
from core.config import presets, resolution
from core.config.request import CONTROLLING_SETTINGS, Request
from core.data.metadata import DatasetSummary
from core.errors import InputError, make_unknown_name_error
from core.settings.declarations import format_value
from core.settings.source import Source
from core.settings.training import Settings

MAX_RUN_COUNT = 10_000
DEFAULT_DRAW_COUNT = 20
# Settings that must be equal across runs for their scores to be comparable.
SHARED_SETTING_NAMES = (
    "task",
    "split",
    "split_time",
    "split_group",
    "split_seed",
    "folds",
    "seed",
    "seeds",
    "score",
    "positive",
    "class_order",
    "device",
)
PRESET_KEY = "preset"
CUSTOM_PARAMETER_PREFIX = "parameters."  # precedes the name of a custom model's parameter


def split_alternatives(name: str, text: str) -> list[str]:
    """Split `text` into values of the setting `name`: "0.01,0.1" is two values.

    Values of list settings such as `hidden` are separated by ";", as in "16;64,64".
    """
    is_list = name in Settings.model_fields and Settings.get_declarations()[name].value_type == "array"
    return [item.strip() for item in re.split(";" if is_list else "[;,]", text) if item.strip()]


def parse_vary(options: Sequence[str]) -> dict[str, list[str]]:
    """Parse NAME=VALUES command-line `options`. "hidden=16,64" is two widths; "hidden=16,64;" is one network."""
    vary: dict[str, list[str]] = {}
    for option in options:
        name, separator, text = option.partition("=")
        if not separator:
            raise InputError(f"--vary takes NAME=VALUES, such as lr=0.01,0.1 or lr=0.001..0.1; got {option!r}.")
        name = _validate_varied_name(name.strip().replace("-", "_"))
        vary.setdefault(name, []).extend(split_alternatives(name, text if ";" in text else text.replace(",", ";")))
    return vary


def _validate_varied_name(name: str) -> str:
    if name not in (*Settings.model_fields, PRESET_KEY) and not name.startswith(CUSTOM_PARAMETER_PREFIX):
        error = make_unknown_name_error("setting", name, [*Settings.model_fields, PRESET_KEY])
        raise InputError(f"{error} A parameter of your own model is varied as {CUSTOM_PARAMETER_PREFIX}{name}.", name)
    if name in SHARED_SETTING_NAMES:
        raise InputError(f"{name} cannot be varied: ranked runs must share it. For several seeds, set seeds.", name)
    return name


def is_range(value: Any) -> bool:
    """Return whether `value` is a range of the form "low..high"."""
    return isinstance(value, str) and ".." in value and not custom_code.is_reference(value)


def _parse_value(name: str, text: str) -> Any:
    if name in Settings.model_fields:
        return getattr(Settings.from_values({name: text}), name)
    return custom_code.parse_keywords([f"{name}={text}"])[name]


def _sample_value(name: str, value: Any, rng: random.Random) -> Any:
    """Sample a range "low..high" uniformly, or log-uniformly if high >= 10 * low > 0. Return other values as is."""
    if not is_range(value):
        return value
    bounds = [_parse_value(name, bound) for bound in value.split("..", 1)]
    bounds = [bound[0] if isinstance(bound, tuple) and len(bound) == 1 else bound for bound in bounds]
    if not all(type(bound) in (int, float) for bound in bounds):
        raise InputError(f"{name} cannot be drawn from a range. List its values.", name)
    low, high = sorted(bounds)
    sample = math.exp(rng.uniform(math.log(low), math.log(high))) if 0 < 10 * low <= high else rng.uniform(low, high)
    return (
        round(sample) if isinstance(low, int) and isinstance(high, int) else min(max(float(f"{sample:.3g}"), low), high)
    )


def _to_value_list(name: str, values: Any) -> list[Any]:
    if isinstance(values, str):
        return split_alternatives(name, values)
    return list(values) if isinstance(values, Iterable) else [values]


def list_varied_models(vary: Mapping[str, Any]) -> list[Any]:
    """Return the values of `model` in `vary`."""
    return _to_value_list("model", vary.get("model", ()))


def get_shared_preset_settings(vary: Mapping[str, Any]) -> dict[str, Any]:
    """Return the data source and evaluation settings on which all the presets in `vary` agree."""
    names = _to_value_list(PRESET_KEY, vary.get(PRESET_KEY, ()))
    common = presets.find_common_values(names) if names else {}
    if (split := str(common.get("split")))[-1].isdigit() and split.count("/") < 2:
        common.pop("split", None)  # this split has no validation rows to rank on
    return {name: value for name, value in common.items() if name in (*Source.model_fields, *SHARED_SETTING_NAMES)}


def _merge_point_settings(point: Mapping[str, Any], user_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings in increasing precedence: the preset's recipe, `user_settings`, then `point`."""
    preset_values = presets.find_preset(point[PRESET_KEY]).values if PRESET_KEY in point else {}
    recipe = {
        name: value
        for name, value in preset_values.items()
        if name in Settings.model_fields and name not in SHARED_SETTING_NAMES
    }
    values = (
        recipe | dict(user_settings) | {name: value for name, value in point.items() if name in Settings.model_fields}
    )
    custom_parameters = {
        name.removeprefix(CUSTOM_PARAMETER_PREFIX): value
        for name, value in point.items()
        if name.startswith(CUSTOM_PARAMETER_PREFIX)
    }
    parameters = [
        Settings.from_values({"parameters": parameter_values}).parameters
        for parameter_values in (values.get("parameters"), custom_parameters)
    ]
    return values | {"parameters": parameters[0] + parameters[1]} if custom_parameters else values


def _format_run_name(point: Mapping[str, Any], settings: Settings) -> str:
    """Name a run after the values in `point` that apply to its `settings`."""
    applicable_names, name_parts = resolution.list_applicable_settings(settings), []
    for name, value in point.items():
        if name == PRESET_KEY:
            name_parts.append(value)
        elif name.startswith(CUSTOM_PARAMETER_PREFIX) and "parameters" in applicable_names:
            name_parts.append(f"{name.removeprefix(CUSTOM_PARAMETER_PREFIX)}={format_value(value)}")
        elif name == "model":
            name_parts.append(f"model={custom_code.strip_directory(settings.model)}")
        elif name in applicable_names:
            name_parts.append(f"{name}={format_value(getattr(settings, name))}")
    return " ".join(name_parts)


def _sample_points(search_space: Mapping[str, list[Any]], draw_count: int, seed: int) -> list[dict[str, Any]]:
    """Sample `draw_count` distinct points, or fewer if `search_space` is too small."""
    rng, unique_points = random.Random(seed), {}
    for _ in range(20 * draw_count + 200):
        point = {name: _sample_value(name, rng.choice(values), rng) for name, values in search_space.items()}
        unique_points[repr(point)] = point
        if len(unique_points) == draw_count:
            break
    return list(unique_points.values())


def reject_unused_settings(request: Request, runs: Iterable[Settings], varied_names: Collection[str] = ()) -> None:
    """Raise InputError if a setting in `request` or `varied_names` applies to none of `runs`."""
    applicable_names = {name for settings in runs for name in resolution.list_applicable_settings(settings)}
    # A preset's settings are for its own model and need not apply to the others.
    changes_model = not varied_names or not set(varied_names).isdisjoint(CONTROLLING_SETTINGS)
    preset_items = presets.find_preset(request.preset).values.items() if request.preset and changes_model else ()
    explicit_names = {name for name, value in request.settings.items() if (name, value) not in preset_items}
    for name in sorted(({*varied_names} | explicit_names - {*request.inherited}) - applicable_names):
        raise InputError(
            f"{name} applies to none of these runs: it is for {resolution.describe_applicability(name)}.", name
        )


def get_shared_split_settings(user_settings: Settings) -> dict[str, Any]:
    """Return settings that give all seeds one test split, so that no test row influences model selection."""
    return {} if user_settings.split == "each" else {"split_seed": user_settings.seed}


def build_sweep_runs(request: Request, vary: Mapping[str, Any], data_summary: DatasetSummary) -> dict[str, Settings]:
    """Return the resolved settings, by run name, of each point in the search space `vary`."""
    search_space = {_validate_varied_name(name): _to_value_list(name, values) for name, values in vary.items()}
    if not search_space or not all(search_space.values()):
        raise InputError("A sweep needs values to try, such as --vary lr=0.01,0.1.")
    user_settings = Settings.from_values(request.settings)
    has_range = any(is_range(value) for values in search_space.values() for value in values)
    draw_count = int(request.options.get("draws") or (DEFAULT_DRAW_COUNT if has_range else 0))
    if draw_count:
        points = _sample_points(search_space, draw_count, user_settings.seed)
    elif (grid_size := math.prod(map(len, search_space.values()))) > MAX_RUN_COUNT:
        raise InputError(
            f"The grid has {grid_size:,} points, and the limit is {MAX_RUN_COUNT:,}. Sample it with --draws."
        )
    else:
        points = [dict(zip(search_space, values, strict=True)) for values in itertools.product(*search_space.values())]

    runs: dict[str, Settings] = {}
    for point in points:
        values = _merge_point_settings(point, get_shared_split_settings(user_settings) | request.settings)
        settings = request.attach_custom_module(resolution.resolve_settings(values, data_summary, inherited=values))
        if runs.setdefault(name := _format_run_name(point, settings), settings).model != settings.model:
            raise InputError(f"Two models would both be called {name}. Rename one's file or function.", "model")
    reject_unused_settings(request, runs.values(), {name.partition(".")[0] for name in search_space} - {PRESET_KEY})
    if len({settings.task for settings in runs.values()}) > 1:
        raise InputError("These models are for different tasks, and cannot be ranked together.", "model")
    return runs
