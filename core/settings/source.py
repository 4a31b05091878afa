"""The settings that select the data and how it is read. Unset values are inferred from the data."""

import re
from typing import Annotated, Any, Literal

from pydantic import field_validator

from core.settings.declarations import CommaSeparated, DeclaredSettings, declare_setting

Names = Annotated[tuple[str, ...], CommaSeparated]
ROLES = ("numeric", "category", "text", "date", "vector", "list", "name", "split", "side")
DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _declare_file_setting(default: Any, help: str, group: str, **constraints: Any) -> Any:
    return declare_setting(default, help, group, "files", **constraints)


class Source(DeclaredSettings):
    """The dataset or files to load, and the options for reading or generating them."""

    dataset: str = declare_setting("circles", "A built-in name, a file or directory, or netzschleuder:NAME.", "Data")

    nodes: str | None = _declare_file_setting(None, "A table with a row per node: id, label, features.", "Files")
    features: str | None = _declare_file_setting(None, "A table or JSON file of features per node.", "Files")
    answers: str | None = _declare_file_setting(
        None, "A table of further labels, id and label, as the app writes it.", "Files"
    )
    form: Literal["edges", "rows", "matrix", "adjacency-list"] | None = _declare_file_setting(
        None, "What the lines of the main file are.", "Files"
    )
    sheet: str | None = _declare_file_setting(
        None, "The workbook sheet of edges or rows (default: by content).", "Files"
    )
    node_sheet: str | None = _declare_file_setting(None, "The workbook sheet with a row per node, or none.", "Files")

    label: str | None = _declare_file_setting(None, "The column to predict.", "Columns")
    unlabelled: Names = _declare_file_setting((), "Values that mean no label, besides blanks and NA.", "Columns")
    id_column: str | None = _declare_file_setting(
        None, "The column of node ids (default: the one that matches).", "Columns"
    )
    node_key: str | None = _declare_file_setting(None, "The attribute that holds the ids in a graph file.", "Columns")
    ignore: Names = _declare_file_setting((), "Columns to leave out.", "Columns")
    keep: Names = _declare_file_setting((), "Columns to use that would be left out.", "Columns")
    text: Names = _declare_file_setting((), "Columns to read as text.", "Columns")
    roles: Names = _declare_file_setting((), "Roles for columns, such as zip=category,born=date.", "Columns")

    ends: Names = _declare_file_setting((), "The two columns that an edge joins, such as payer,payee.", "Edges")
    weight: str | None = _declare_file_setting(None, "The edge column of weights, or none.", "Edges")
    time: str | None = _declare_file_setting(None, "The edge column of times, or none.", "Edges")
    edge_type: str | None = _declare_file_setting(None, "The edge column of types, or none.", "Edges")
    directed: bool | None = _declare_file_setting(None, "Whether the edges' direction means something.", "Edges")
    two_mode: bool | None = _declare_file_setting(
        None, "The ends are two kinds of thing, with ids of their own.", "Edges"
    )
    side: Literal["source", "target"] | None = _declare_file_setting(
        None, "The end of a two-mode graph that the node table describes.", "Edges"
    )
    edge_features: bool | None = _declare_file_setting(
        None, "Sum up the edges' columns as features of the nodes.", "Edges"
    )

    encoding: str | None = _declare_file_setting(
        None, "The encoding of text files, such as cp1252 (default: UTF-8).", "Text files"
    )
    delimiter: str | None = _declare_file_setting(
        None, "The cell separator: a character, ::, tab or space.", "Text files"
    )
    header: bool | None = _declare_file_setting(None, "Whether the first row names the columns.", "Text files")
    skip_lines: int | None = _declare_file_setting(
        None, "Lines to skip at the top of the main file.", "Text files", ge=0
    )
    comments: bool | None = _declare_file_setting(
        None, "Skip lines such as #note, with no space after # or %.", "Text files"
    )
    multiline_cells: bool | None = _declare_file_setting(
        None, "Whether a quoted cell may span lines; if not, an unclosed quote is text.", "Text files"
    )
    node_delimiter: str | None = _declare_file_setting(None, "As delimiter, for the node table.", "Text files")
    node_header: bool | None = _declare_file_setting(None, "As header, for the node table.", "Text files")
    decimal: Literal["point", "comma"] | None = _declare_file_setting(
        None, "The decimal mark: 3.5 or 3,5.", "Text files"
    )
    day_first: bool | None = _declare_file_setting(None, "Whether 01/02/2024 is the first of February.", "Text files")
    latest_year: int | None = _declare_file_setting(
        None, "The latest year that a two-digit year can mean.", "Text files", ge=1800, le=2200
    )

    size: int | None = declare_setting(
        None, "How many points or nodes to generate.", "Generator", "size", ge=10, le=2_000_000
    )
    noise: float | None = declare_setting(
        None, "How much the classes blur together.", "Generator", "noise", ge=0, le=100
    )
    beta: float | None = declare_setting(
        None, "How readily close points are linked.", "Generator", "beta", gt=0, le=10_000
    )
    classes: int | None = declare_setting(None, "How many classes to generate.", "Generator", "classes", ge=2, le=100)
    data_seed: int | None = declare_setting(
        None, "The seed of the generator.", "Generator", "data_seed", ge=0, le=2**31 - 1
    )

    @field_validator("ends")
    @classmethod
    def _validate_ends(cls, ends: tuple[str, ...]) -> tuple[str, ...]:
        if ends and not len(ends) == len(set(ends)) == 2:
            raise ValueError("two columns, such as payer,payee")
        return ends

    @field_validator("roles")
    @classmethod
    def _validate_roles(cls, roles: tuple[str, ...]) -> tuple[str, ...]:
        for column, _, role in (item.rpartition("=") for item in roles):
            if not column or role not in ROLES:
                raise ValueError(f"a list of COLUMN=ROLE, where a role is one of {', '.join(ROLES)}")
        return roles

    @field_validator("delimiter", "node_delimiter")
    @classmethod
    def _validate_delimiter(cls, delimiter: str) -> str:
        character = DELIMITERS.get(delimiter, delimiter)
        if not re.fullmatch(r'(?![\r\n\0"])[\0-\x7f]|[!#-/:-@\[-`{-~]{2,4}', character):
            raise ValueError("one ASCII character, up to four punctuation marks such as ::, tab or space")
        return {"\t": "tab", " ": "space"}.get(character, character)

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("the name of an encoding, such as utf-8, utf-16, cp1252 or shift_jis") from None
        return encoding
