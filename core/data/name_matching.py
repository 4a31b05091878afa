"""Tokenise column names, and match a name given by the user to a column."""

import re
from collections.abc import Collection
from functools import lru_cache

_NEO4J_TYPE = re.compile(r"(?<=.):(int|long|short|float|double|boolean|string|date|(local)?datetime)(\[\])?$", re.I)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


@lru_cache(1 << 16)
def tokenize_name(name: str) -> tuple[str, ...]:
    """Split `name` into lower-case tokens: "FromNodeId" and "from_node_id" both give (from, node, id).

    A Neo4j type suffix, as in "weight:double", is removed.
    """
    if not name.islower() or ":" in name:
        name = _CAMEL_CASE_BOUNDARY.sub(" ", _NEO4J_TYPE.sub("", name)).casefold()
    return tuple(_WORD.findall(name))


@lru_cache(1 << 16)
def normalize_name(name: str) -> str:
    """Return `name` without case, punctuation or the "node_" prefix that pathpyG adds to node attributes."""
    return "".join(tokenize_name(name.removeprefix("node_")))


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the one of `columns` that equals `name`, exactly or after normalisation, or None."""
    if name in columns:
        return name
    return next((column for column in columns if normalize_name(column) == normalize_name(name) != ""), None)
