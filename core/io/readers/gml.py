"""Read GML. NetworkX's parser reads igraph's 2e-06 as 2, and rejects parallel edges and other tools' output."""

import html
import re
from pathlib import Path
from typing import Any

from core.errors import InputError
from core.io.file_access import get_format_suffix, read_text, wrap_parser_errors
from core.io.parsing.unsupported_formats import reject_unsupported_format
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting
from core.io.readers.records import Attributes, GraphRecords
from core.io.schema_builder import SchemaBuilder

MEMORY_FACTOR = 12
HEADER_KEYS = ("creator", "version", "graph")
YED_STYLE_KEYS = ("LabelGraphics", "edgeAnchor")
KeyValuePairs = list[tuple[str, Any]]  # a value is a number, a string or nested pairs
_LIST_START = "_networkx_list_start"  # marks a list of one value
_TOKEN_PATTERN = re.compile(r'"[^"]*"?|[\[\]]|#[^\n]*|[^\s\[\]"]+')
_INTEGER_PATTERN = re.compile(r"[-+]?[0-9]+")
_NUMPY_FLOAT_PATTERN = re.compile(r"NP\.FLOAT\d+\((.+)\)")  # as NetworkX writes a numpy scalar


def can_read(path: Path) -> bool:
    """Return whether `path` is a .gml file."""
    return get_format_suffix(path) == ".gml" and path.is_file()


def _parse_value(token: str) -> Any:
    if token[0] == '"':
        return html.unescape(token[1:-1]) if ";" in token else token[1:-1]
    try:
        return int(token) if _INTEGER_PATTERN.fullmatch(token) else float(token)
    except ValueError:
        return float(numpy_match[1]) if (numpy_match := _NUMPY_FLOAT_PATTERN.fullmatch(token)) else token


def _parse_document(text: str) -> KeyValuePairs:
    stack: list[KeyValuePairs] = [[]]
    tokens = (token for token in _TOKEN_PATTERN.findall(text) if token[0] != "#")
    for name in tokens:
        if name == "]" and len(stack) > 1:
            stack.pop()
        elif not (name[0].isalnum() or name[0] == "_"):
            raise ValueError(f"expected the name of an attribute, and found {name[:40]!r}")
        elif (token := next(tokens, None)) == "[":
            nested_pairs: KeyValuePairs = []
            stack[-1].append((name, nested_pairs))
            stack.append(nested_pairs)
        elif token == "]":
            raise ValueError(f"{name[:40]!r} has no value")
        elif token:
            stack[-1].append((name, _parse_value(token)))
    if len(stack) > 1:
        raise EOFError("a bracket is never closed")
    return stack[0]


def _collect_attributes(pairs: KeyValuePairs, records: GraphRecords) -> Attributes:
    """Convert `pairs` to attributes. A repeated name is a list, as in NetworkX. `graphics` keeps only the position."""
    attributes: Attributes = {}
    for name, value in pairs:
        if not isinstance(value, list):
            if name in attributes or value == _LIST_START:
                _append_value(attributes, name, value)
            else:  # the usual case, without the cost of a call
                attributes[name] = value
        elif name == "graphics":
            graphics = dict(value)
            graphics = dict(center) if isinstance(center := graphics.get("center"), list) else graphics
            attributes[name] = f"({graphics.get('x')} {graphics.get('y')})"
        elif name in YED_STYLE_KEYS:
            records.unused[name] = accounting.FOR_DRAWING
        else:
            for path, field_value in records.flatten_record(name, _collect_attributes(value, records)).items():
                _append_value(attributes, path, field_value)
    return attributes


def _append_value(attributes: Attributes, name: str, value: Any) -> None:
    if name not in attributes:
        attributes[name] = [] if value == _LIST_START else value
    elif isinstance(attributes[name], list):
        attributes[name].append(value)
    else:
        attributes[name] = [attributes[name], value]


def _pop_id(attributes: Attributes, name: str) -> str | None:
    """Remove and return the first value of `name`. A further value is an ordinary attribute with the same name."""
    value = attributes.pop(name, None)
    if isinstance(value, list):
        value, *further_values = value
        attributes[name] = further_values[0] if len(further_values) == 1 else further_values
    return None if value is None else str(value)


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the first graph in `path`."""
    reject_unsupported_format(path)
    with wrap_parser_errors(path, "GML"):
        document = _parse_document(read_text(path, schema_builder.get_value("encoding"), MEMORY_FACTOR))
        graphs = [value for name, value in document if name == "graph" and isinstance(value, list)]
        if not graphs:
            raise InputError(f"{path} holds no graph [ ... ], as a GML file does.")
        records, directed = GraphRecords(path.name), ("directed", 1) in graphs[0]
        records.mark_unused((f"graph {number + 1}" for number in range(1, len(graphs))), accounting.FURTHER_GRAPH)
        records.mark_unused((name for name, _ in document if name.lower() not in HEADER_KEYS), accounting.UNRECOGNISED)
        for kind, pairs in graphs[0]:
            if kind == "node":
                attributes = _collect_attributes(pairs, records)
                records.add_node(_pop_id(attributes, "id"), attributes)
            elif kind == "edge":
                attributes = _collect_attributes(pairs, records)
                records.add_edge(_pop_id(attributes, "source"), _pop_id(attributes, "target"), attributes, directed)
            elif kind not in ("directed", "multigraph"):
                records.unused[kind] = accounting.GRAPH_ATTRIBUTE
    # NetworkX, the only writer that omits Creator, numbers the nodes from 0 and stores the user's ids as labels.
    id_attribute = (
        records.find_id_attribute("label", map(str, range(len(records.nodes)))) if len(document) == 1 else None
    )
    return records.to_raw_dataset(schema_builder, id_attribute, directed)
