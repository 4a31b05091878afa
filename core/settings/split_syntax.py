"""The syntax of the setting `split`: an optional method, then percentages."""

import re
from typing import Any

from core.settings.declarations import format_value

# The methods that may precede the percentages in `split`, and their default percentages.
TIME_SPLIT, GROUP_SPLIT, MATCHED_SPLIT, RANDOM_SPLIT = "time", "group", "matched", "random"
DEFAULT_ROW_SPLIT, DEFAULT_EDGE_SPLIT = "60/20/20", "85/5/10"
DEFAULT_PERCENTAGES = {TIME_SPLIT: "75/10/15"} | dict.fromkeys(
    (GROUP_SPLIT, MATCHED_SPLIT, RANDOM_SPLIT), DEFAULT_ROW_SPLIT
)


def normalize_split(split: Any) -> str:
    """Return `split` in canonical form, such as "time 80/10/10". Raise ValueError with the accepted forms."""
    if (text := format_value(split).strip().lower()) in ("auto", "own", "each", *DEFAULT_PERCENTAGES):
        return text
    method, _, remainder = text.partition(" ")
    if method in DEFAULT_PERCENTAGES and (percentages := normalize_split(remainder))[0].isdigit():
        return f"{method} {percentages}"
    parts = re.split(r"\s*[/,:]\s*", text)
    if len(parts) <= 3 and all(re.fullmatch(r"\d+\.?\d*|\.\d+", part) for part in parts):
        proportions = [float(part) for part in parts]
        for total in (100, 1):
            if proportions[0] > 0 and abs(sum(proportions) - total) < total * 1e-6:
                return "/".join(f"{proportion * 100 / total:.10g}" for proportion in proportions)
    raise ValueError(
        "auto, own, each, time, group, matched, random, or shares that add up to 100, such as 60/20/20 or 80/20"
    )
