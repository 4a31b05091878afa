"""Fixtures of the reading tests. Utility functions are fixtures, so they work under every pytest import mode."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pytest

import core


@pytest.fixture
def write_file(tmp_path):
    """Write bytes, a string, a list of lines or a DataFrame (as CSV, without its index) to `file_name` in tmp_path."""

    def write_file(file_name, content):
        path = tmp_path / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content.to_csv(path, index=False)
        else:
            content = content if isinstance(content, str | bytes) else "\n".join(content) + "\n"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@dataclass
class Outcome:
    """The return value of a call, and the text of its notes and warnings."""

    value: Any
    messages: list[str]

    def has_message(self, pattern):
        return any(re.search(pattern, message, re.IGNORECASE) for message in self.messages)


@pytest.fixture
def call_and_record(tmp_path):
    """Call `function` and return an Outcome. tmp_path contains the test's name, so it is removed from the messages."""

    def call_and_record(function, *arguments, **settings):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            value = function(*arguments, **settings)
        messages = [str(warning.message) for warning in caught if not issubclass(warning.category, DeprecationWarning)]
        if isinstance(value, core.Dataset):
            messages += value.notes
        elif not isinstance(value, pd.DataFrame):
            messages += [*value.notes, *value.data.notes]
        return Outcome(value, [message.replace(str(tmp_path), "") for message in messages])

    return call_and_record


@pytest.fixture
def call_or_refuse(tmp_path, call_and_record):
    """For ambiguous input: return an Outcome, or None if `function` raises an InputError that matches `cause`.

    `cause` is a case-insensitive regular expression. An InputError that does not match it fails the test.
    """

    def call_or_refuse(function, *arguments, cause, **settings):
        try:
            return call_and_record(function, *arguments, **settings)
        except core.InputError as error:
            message = str(error).replace(str(tmp_path), "")
        assert re.search(cause, message, re.IGNORECASE), f"InputError does not match cause={cause!r}: {message}"
        return None

    return call_or_refuse


@pytest.fixture
def get_edge_pairs():
    """Return the sorted (source id, target id) pairs of a Dataset; an empty list if it has no edges."""

    def get_edge_pairs(data):
        if data.edges is None:
            return []
        return sorted(zip(data.ids[data.edges.sources], data.ids[data.edges.targets], strict=True))

    return get_edge_pairs


@pytest.fixture
def get_column_roles():
    """Return a mapping from column name to role, as stored in the `reading` of a Dataset."""

    def get_column_roles(data):
        return {column.name: column.role for column in data.reading.columns}

    return get_column_roles
