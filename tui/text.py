"""Sanitises user-supplied text for terminal output."""

import re


def sanitize_text(text: str) -> str:
    """Replace the control characters in `text`, except newlines, so that a terminal cannot interpret them."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", text)
