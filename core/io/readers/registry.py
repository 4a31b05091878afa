"""Select the reader module for a path, and run it."""

from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import (
    csv_export,
    gexf,
    gml,
    graphml,
    json_graph,
    line_formats,
    matrices,
    npz,
    pajek,
    planetoid,
    table,
)
from core.io.readers.containers import unpack_container
from core.io.schema_builder import SchemaBuilder

# In order of priority.
READERS = (planetoid, csv_export, npz, gml, graphml, gexf, json_graph, pajek, matrices, line_formats, table)
LINE_BASED_READERS = (pajek, matrices, line_formats)  # skipped if `form` is set, so that the file is read as a table


def find_reader(path: Path, as_table: bool = False) -> ModuleType | None:
    """Return the first of READERS that can read `path`, or None. `as_table` skips LINE_BASED_READERS."""
    readers = (reader for reader in READERS if not (as_table and reader in LINE_BASED_READERS))
    return next((reader for reader in readers if reader.can_read(path)), None)


def read_path(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the dataset at `path`. A container that no reader recognises as a whole is unpacked first."""
    is_recognised = find_reader(path) not in (None, table)
    with nullcontext(path) if is_recognised else unpack_container(path, schema_builder) as data_path:
        reader = find_reader(data_path, as_table=schema_builder.get_value("form") is not None)
        assert reader is not None
        return reader.read_dataset(data_path, extra_inputs, schema_builder)
