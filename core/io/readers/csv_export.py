"""Read a directory or zip file with edges.csv and nodes.csv, as exported by Netzschleuder."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from core.data.key_matching import locate_ids
from core.errors import InputError
from core.io import id_matching
from core.io.edge_list import convert_edge_list
from core.io.file_access import open_zip_archive, read_bytes
from core.io.parsing.delimited import MEMORY_FACTOR, DelimitedText
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting
from core.io.readers.containers import list_members
from core.io.schema_builder import SchemaBuilder
from core.io.tables.table import RawTable

# The table kind prefixes the file's dialect settings in the schema.
TABLE_KIND_BY_FILE = {"edges.csv": "edges", "nodes.csv": "exported_nodes"}
PROPERTIES_FILE = "gprops.csv"
_DIRECTED_PATTERN = re.compile(rb"(?im)^directed, *(?:(1|true)|0|false)(?:\.0)?\s*$")


def can_read(path: Path) -> bool:
    """Return whether `path` is a directory or a zip file with edges.csv."""
    return "edges.csv" in (PurePosixPath(name).name for name in list_members(path))


def _read_members(path: Path, schema_builder: SchemaBuilder) -> dict[str, bytes]:
    """Return the content of the export's files by name, and report the other files in `path`."""
    members = list_members(path)
    directory, *other_directories = (
        member.parent for member in map(PurePosixPath, members) if member.name == "edges.csv"
    )
    if other_directories:
        raise InputError(
            f"{path} should hold one edges.csv, as a Netzschleuder export does. Unpack it and name a file."
        )
    used_members = {
        name: member for name in (*TABLE_KIND_BY_FILE, PROPERTIES_FILE) if (member := str(directory / name)) in members
    }
    unused_members = (member for member in members if member not in used_members.values())
    accounting.report_unused(
        schema_builder, path.name, accounting.assign_reason(unused_members, "only edges.csv and nodes.csv are read")
    )
    if path.is_dir():
        return {name: read_bytes(path / member, MEMORY_FACTOR) for name, member in used_members.items()}
    with open_zip_archive(path, "a zip file", MEMORY_FACTOR) as zip_file:
        return {name: zip_file.read(member) for name, member in used_members.items()}


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read edges.csv from `path`, and if present nodes.csv and the direction that gprops.csv declares."""
    contents = _read_members(path, schema_builder)
    direction_match = _DIRECTED_PATTERN.search(contents.pop(PROPERTIES_FILE, b""))
    tables = {
        name: DelimitedText(name, content, schema_builder, TABLE_KIND_BY_FILE[name]).read_table()
        for name, content in contents.items()
    }
    node_table = tables.get("nodes.csv")
    schema_builder.notes += tables["edges.csv"].notes
    directed = bool(direction_match[1]) if direction_match else None
    nodes = extra_inputs.nodes if node_table is None else node_table
    raw = convert_edge_list(tables["edges.csv"], nodes, schema_builder, directed)
    raw = replace(raw, name=path.name, files=[str(file) for file in path.glob("*.csv")])
    if node_table is None or node_table.names[0] != "index" or raw.sides is not None:
        return replace(raw, node_table=node_table)
    return _reindex_by_node_table(path, raw, node_table, schema_builder)


def _reindex_by_node_table(
    path: Path, raw: RawDataset, node_table: RawTable, schema_builder: SchemaBuilder
) -> RawDataset:
    """Use the node order of `node_table`. Netzschleuder lists every node, so a missing endpoint implies truncation."""
    ids, attributes, notes = id_matching.index_by_column(node_table, "index")
    assert raw.ids is not None and raw.edges is not None
    node_indices = locate_ids(raw.ids, ids)
    if len(missing_ids := raw.ids[node_indices < 0]):
        raise InputError(f"In {path}, an edge ends at {missing_ids[0]!r}, which nodes.csv lacks. It may be truncated.")
    schema_builder.notes += notes
    edges = raw.edges.renumber_nodes(node_indices)
    return replace(raw, ids=ids, edges=edges, attributes=attributes, has_node_order=True)
