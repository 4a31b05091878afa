"""Read Pajek .net and .paj files. NetworkX's parser lacks arc lists and partitions, and drops unnamed vertices."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from core.data import limits
from core.errors import InputError
from core.io.file_access import read_first_bytes, read_text, wrap_parser_errors
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting
from core.io.readers.records import GraphRecords
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import NUMBER_PATTERN

MEMORY_FACTOR = 12
_TOKEN_PATTERN = re.compile(r'"([^"]*)"|(\S+)')
OBJECT_KEYWORDS = ("*network", "*partition", "*vector", "*permutation", "*cluster", "*hierarchy")
EDGE_KEYWORDS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
PARAMETER_REASON = "shapes, colours, captions and further times are not read"
Section = tuple[str, list[str], list[list[str]]]  # (keyword, arguments, rows)


def can_read(path: Path) -> bool:
    """Return whether `path` starts with a Pajek section, or is a .net or .paj file with vertices."""
    prefix = read_first_bytes(path)
    has_suffix_and_vertices = path.suffix.lower() in (".net", ".paj") and re.search(rb"(?im)^\*vertices\b", prefix)
    return bool(has_suffix_and_vertices or re.match(rb"(?i)(\s*%.*\n)*\s*\*(network|vertices|partition)\b", prefix))


def _parse_sections(text: str) -> list[Section]:
    sections: list[Section] = []
    for line in text.splitlines():
        tokens = [quoted or bare for quoted, bare in _TOKEN_PATTERN.findall(line)] if '"' in line else line.split()
        if line.lstrip().startswith("*"):
            sections.append((tokens[0].lower(), tokens[1:], []))
        elif tokens and sections and not line.lstrip().startswith(("%", "\x1a")):
            sections[-1][2].append(tokens)
    return sections


def _group_sections(sections: list[Section]) -> list[list[Section]]:
    """Group `sections` into the objects of a project: networks, partitions, vectors and so on."""
    groups: list[list[Section]] = []
    for section in sections:
        if not groups or section[0] in OBJECT_KEYWORDS or not _is_in_group(section, groups[-1]):
            groups.append([])
        groups[-1].append(section)
    return groups


def _is_in_group(section: Section, group: list[Section]) -> bool:
    """Return whether `section` continues `group`. Only a network has sections other than *Vertices."""
    return section[0] == "*vertices" or group[0][0] in ("*network", "*vertices")


def _add_vertices(records: GraphRecords, vertex_count: int, rows: list[list[str]]) -> None:
    limits.check_bytes(400 * vertex_count, f"A network of {vertex_count:,} vertices")
    records.nodes |= {str(vertex_id): {} for vertex_id in range(1, vertex_count + 1)}
    for vertex_id, *fields in rows:
        attributes = records.nodes.setdefault(vertex_id, {})
        attributes["label"] = fields[0] if fields else None
        if len(fields) > 2 and all(map(NUMBER_PATTERN.fullmatch, fields[1:3])):
            attributes["pos"] = f"({fields[1]} {fields[2]})"
        if len(fields) > 4 or not all(map(NUMBER_PATTERN.fullmatch, fields[1:])):
            records.unused["vertex parameters"] = PARAMETER_REASON


def _add_edges(records: GraphRecords, section: Section, first_side_size: int) -> None:
    keyword, arguments, rows = section
    relation = {"relation": arguments[-1].lstrip(":")} if arguments and arguments[0].startswith(":") else {}
    directed = not keyword.startswith("*edges")
    if keyword == "*matrix":
        height, width = first_side_size or len(records.nodes), len(records.nodes) - first_side_size
        cells = [cell for row in rows for cell in (row[:width] if len(rows) == height else row)]  # rows may wrap
        matrix = np.array(cells, np.float64).reshape(height, width)
        for source, target in zip(*matrix.nonzero(), strict=True):
            records.add_edge(
                str(source + 1), str(first_side_size + target + 1), relation | {"weight": matrix[source, target]}, True
            )
        return
    for row in rows:
        row_relation = {"relation": row.pop(0).rstrip(":")} if row[0].endswith(":") else relation
        if keyword.endswith("list"):
            for target in row[1:]:
                records.add_edge(row[0].lstrip("-"), target.lstrip("-"), row_relation, directed)
        else:
            weight = {"weight": float(row[2])} if len(row) > 2 and NUMBER_PATTERN.fullmatch(row[2]) else {}
            attributes = row_relation | weight
            if parameters := " ".join(row[2 + len(weight) :]):
                if time_match := re.search(r"\[(\d+)\]?", parameters):
                    attributes["time"] = int(time_match[1])
                if not time_match or time_match[0] != parameters:
                    records.unused["edge parameters"] = PARAMETER_REASON
            records.add_edge(row[0], row[1] if len(row) > 1 else None, attributes, directed)


def _format_header(section: Section) -> str:
    return " ".join([section[0], *section[1]])


def _add_node_attribute(records: GraphRecords, sections: list[Section]) -> None:
    """Add a partition, a vector or a cluster (a list of vertices) as a node attribute, or record it as unused."""
    (keyword, arguments, _), header = sections[0], _format_header(sections[0])
    values: list[Any] = [cell for _, _, rows in sections for row in rows for cell in row]
    name = re.sub(r"\.(clu|vec|cls)\b.*", "", " ".join(arguments), flags=re.IGNORECASE) or keyword[1:]
    if keyword == "*cluster" and (members := set(values)) <= records.nodes.keys():
        values = [int(node in members) for node in records.nodes]
    elif keyword not in ("*partition", "*vector"):
        records.unused[header] = accounting.FURTHER_GRAPH if keyword == "*network" else "not a value per vertex"
        return
    if len(values) != len(records.nodes):
        records.unused[header] = f"{len(values):,} values for {len(records.nodes):,} vertices"
        return
    for attributes, value in zip(records.nodes.values(), values, strict=True):
        attributes |= records.merge_attributes(attributes, {name: value})


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the first network in `path`. Partitions, vectors and clusters become node attributes."""
    objects = _group_sections(_parse_sections(read_text(path, schema_builder.get_value("encoding"), MEMORY_FACTOR)))
    network = next((sections for sections in objects if sections[0][0] in ("*network", "*vertices")), None)
    if network is None:
        raise InputError(f"{path} is a Pajek file without a network.")
    records, first_side_size = GraphRecords(path.name), 0
    with wrap_parser_errors(path, "Pajek"):
        for section in network:
            keyword, arguments, rows = section
            if keyword == "*vertices":
                vertex_count, first_side_size, *_ = [*(int(token) for token in arguments if token.isdecimal()), 0, 0]
                _add_vertices(records, vertex_count, rows)
            elif keyword in EDGE_KEYWORDS:
                _add_edges(records, section, first_side_size)
            elif keyword != "*network" or rows:
                records.unused[_format_header(section)] = accounting.UNRECOGNISED
    for sections in objects:
        if sections is not network:
            _add_node_attribute(records, sections)
    raw = records.to_raw_dataset(schema_builder, records.find_id_attribute("label", records.nodes))
    if raw.edges is not None and any(keyword == "*matrix" for keyword, _, _ in network):
        raw = replace(raw, edges=replace(raw.edges, is_mirrored_undirected=True))
    if not first_side_size or raw.ids is None:
        return raw
    return replace(
        raw, sides=(np.arange(len(raw.ids)) >= first_side_size).astype(np.int8), side_names=("first", "second")
    )
