"""Text formatting shared by notes and error messages."""

from collections.abc import Sequence


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1 loop" and "2,000 loops"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Sequence[object], max_item_count: int = 3) -> str:
    """Format the first `max_item_count` of `items`, each quoted and truncated to 40 characters."""
    text = ", ".join(repr(str(item)[:40]) for item in items[:max_item_count])
    return text + (" and more" if len(items) > max_item_count else "")
