"""Accumulate a graph from node and edge records with attributes, as graph files and NetworkX provide them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from core.data.name_matching import find_column
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.raw import RawDataset, RawEdges, make_string_ids
from core.io.readers import accounting
from core.io.schema_builder import SchemaBuilder
from core.io.tables.table import RawTable, flatten_record

Attributes = dict[Any, Any]
STYLE_ATTRIBUTES = ("x", "y", "z", "r", "g", "b", "color", "size", "shape_type")  # added by Gephi, sigma.js and yEd
_COLOR_PATTERN = r"#[0-9a-fA-F]{3,8}|rgba?\(.*"


@dataclass
class GraphRecords:
    """Nodes by id, and edges as (source, target, attributes, directed)."""

    name: str
    nodes: dict[Any, Attributes] = field(default_factory=dict)
    edges: list[tuple[Any, Any, Attributes, bool | None]] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)  # the reason for each part of the input that is not read
    nested_names: set[str] = field(default_factory=set)  # attributes that come from nested records

    def mark_unused(self, names: Iterable[Any], reason: str) -> None:
        """Record that the parts `names` of the input are not read, because of `reason`."""
        self.unused |= accounting.assign_reason(names, reason)

    def merge_attributes(self, attributes: Attributes, overrides: Attributes) -> Attributes:
        """Return `attributes` updated with `overrides`. A value that this replaces is recorded as unused."""
        for name in attributes.keys() & overrides.keys():
            if attributes[name] not in (None, overrides[name]):
                self.unused[name] = accounting.DUPLICATE_NAME
        return attributes | overrides

    def flatten_record(self, name: str, record: Attributes) -> Attributes:
        """Return the fields of the nested attribute `name` as attributes such as "profile.tenure"."""
        attributes = flatten_record(record, f"{name}.")
        self.nested_names.update(attributes)
        return attributes

    def add_node(self, node: Any, attributes: Attributes) -> None:
        """Add `node` or merge its `attributes`. Raises InputError if it is None or an attribute conflicts."""
        stored_attributes = self.nodes.setdefault(node, attributes)
        if node is None or any(
            stored_attributes.setdefault(attribute_name, value) != value
            for attribute_name, value in attributes.items()
            if stored_attributes is not attributes
        ):
            problem = "A node has no id" if node is None else f"Two different nodes have the id {str(node)[:40]!r}"
            raise InputError(f"{problem} in {self.name}.")

    def add_edge(self, source: Any, target: Any, attributes: Attributes, directed: bool | None) -> None:
        """Add an edge. Raises InputError if `source` or `target` is None."""
        if source is None or target is None:
            raise InputError(f"Edge {len(self.edges) + 1:,} of {self.name} lacks a source or a target.")
        self.edges.append((source, target, attributes, directed))

    def find_id_attribute(self, attribute: str, sequential_ids: Iterable[Any]) -> str | None:
        """Return `attribute` if the node ids equal `sequential_ids` and its value is unique per node; else None."""
        values = {str(node_attributes.get(attribute, "")).strip() for node_attributes in self.nodes.values()} - {""}
        return attribute if 0 < len(values) == len(self.nodes) and list(self.nodes) == list(sequential_ids) else None

    def to_raw_dataset(
        self, schema_builder: SchemaBuilder, id_attribute: str | None = None, directed: bool | None = None
    ) -> RawDataset:
        """Build the RawDataset. In a mixed graph, each undirected edge is added in both directions.

        `directed` is the file's declaration, which is used only if there are no edges.
        """
        edges, directed_flags = self.edges, {edge[3] for edge in self.edges}
        if directed_flags >= {True, False}:
            edges = edges + [(edge[1], edge[0], *edge[2:]) for edge in edges if edge[3] is False]
        undeclared_nodes = list(dict.fromkeys(node for edge in edges for node in edge[:2] if node not in self.nodes))
        if undeclared_nodes and self.nodes:
            count_text = format_count(len(undeclared_nodes), "end of an edge is", "ends of edges are")
            schema_builder.notes.append(
                f"{count_text} not among the nodes of {self.name}, and was added: {format_list(undeclared_nodes)}."
            )
        nodes: dict[Any, Attributes] = self.nodes | {node: {} for node in undeclared_nodes}
        node_indices = {node: index for index, node in enumerate(nodes)}
        sources, targets = (
            np.fromiter((node_indices[edge[endpoint]] for edge in edges), np.int32, len(edges)) for endpoint in (0, 1)
        )
        declared_directed = True if True in directed_flags else next(iter(directed_flags), directed)
        edge_table = RawTable.from_records("", [edge[2] for edge in edges])
        node_table = RawTable.from_records(self.name, list(nodes.values()))
        if self.nested_names and not schema_builder.is_part_enabled("nested_attributes"):
            edge_table, node_table = map(self._drop_nested_columns, (edge_table, node_table))
        node_table = self._merge_style_columns(node_table, schema_builder)
        accounting.report_unused(schema_builder, self.name, self.unused)
        raw_edges = RawEdges(sources, targets, edge_table, declared_directed)
        id_attribute = None if undeclared_nodes else id_attribute
        return RawDataset(self.name, make_string_ids(nodes), raw_edges, node_table, id_attribute=id_attribute)

    def _drop_nested_columns(self, table: RawTable) -> RawTable:
        return table.drop_columns(*(name for name in table.names if name.partition("[")[0] in self.nested_names))

    def _merge_style_columns(self, table: RawTable, schema_builder: SchemaBuilder) -> RawTable:
        """Replace the columns that a drawing tool added with a `viz` column of positions, unless settings name them."""
        if not _has_style_columns(table):
            return table
        requested_names = {find_column(name, table.columns) for name in schema_builder.expected_column_names}
        style_names = [name for name in STYLE_ATTRIBUTES if name in table.columns and name not in requested_names]
        self.mark_unused(style_names, accounting.FOR_DRAWING)
        positions = [{"viz": f"({node.get('x')} {node.get('y')})"} for node in self.nodes.values()]
        positions += [{}] * (len(table) - len(positions))
        return replace(
            table, columns=RawTable.from_records("", positions).columns | table.drop_columns(*style_names).columns
        )


def _has_style_columns(table: RawTable) -> bool:
    """Return whether `table` has yEd's shapes, or a position or size together with a screen colour."""
    names = table.columns.keys()
    if "shape_type" in names or not (names >= {"x", "y"} or "size" in names):
        return "shape_type" in names
    if names >= set("rgb"):
        return all(table[name].compute_match_fraction(r"\d{1,3}") == 1 for name in "rgb")
    return names >= {"x", "y", "color"} and table["color"].compute_match_fraction(_COLOR_PATTERN) == 1
