"""Read JSON graphs: NetworkX, D3, Cytoscape, graphology, vis.js and JSON Graph Format (JGF)."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.errors import InputError
from core.io.file_access import get_format_suffix, read_text, wrap_parser_errors
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting
from core.io.readers.accounting import pop_first
from core.io.readers.line_formats import convert_adjacency_lists
from core.io.readers.records import Attributes, GraphRecords
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import format_cell

MEMORY_FACTOR = 8
ID_KEYS = ("id", "key", "name")
NODE_KEYS, EDGE_KEYS = {"id", "key"}, {"source", "from"}  # an item with one of these is not wrapped in `data`
CONTAINER_KEYS = ("data", "attributes", "metadata", "properties")  # their fields are the item's attributes
CYTOSCAPE_INTERNAL_KEYS = ("SUID", "selected", "shared_name", "shared_interaction")
DOCUMENT_FORMAT_KEYS = ("multigraph", "format_version", "generated_by", "target_cytoscapejs_version", "$schema")


@dataclass
class _Graph:
    """The node and edge items of a document, and the direction that it declares."""

    nodes: list[Attributes]
    edges: list[Attributes]
    directed: bool | None = None
    direction_key: str | None = None  # an edge's own declaration: "directed" in JGF, "undirected" in graphology


def can_read(path: Path) -> bool:
    """Return whether `path` is a .json or .cyjs file."""
    return get_format_suffix(path) in (".json", ".cyjs") and path.is_file()


def _normalize_item(item: Any, structure_keys: set[str], records: GraphRecords) -> Attributes:
    """Return a node or edge as a dictionary with its id or endpoints at the top level."""
    if not isinstance(item, dict):
        return dict(zip(("source", "target", "weight"), item, strict=False)) if isinstance(item, list) else {"id": item}
    if not structure_keys.isdisjoint(item):
        return item
    data = item.get("data")
    if not isinstance(data, dict) or structure_keys.isdisjoint(data):
        return _flatten_attributes(item, records)
    # A Cytoscape element: the keys beside `data` are only styling.
    records.unused |= dict.fromkeys(sorted(item.keys() - {"data", "position", "group"}), accounting.FOR_DRAWING)
    for name in CYTOSCAPE_INTERNAL_KEYS:
        if data.pop(name, None) is not None:
            records.unused[name] = "internal to Cytoscape"
    return data | {"position": item["position"]} if "position" in item else data


def _flatten_attributes(item: Attributes, records: GraphRecords) -> Attributes:
    """Return `item` with the fields of its nested objects as attributes."""
    if dict not in map(type, item.values()):
        return item
    attributes = {name: value for name, value in item.items() if not isinstance(value, dict)}
    for name, value in item.items():
        if not isinstance(value, dict):
            continue
        if name in CONTAINER_KEYS:
            nested_attributes = _flatten_attributes(value, records)
        elif name == "position" and value.keys() >= {"x", "y"}:
            nested_attributes = {"pos": f"({value['x']} {value['y']})"}
        else:
            nested_attributes = records.flatten_record(name, value)
        attributes = records.merge_attributes(attributes, nested_attributes)
    return attributes


def _extract_graph(document: Any, records: GraphRecords) -> _Graph | None:
    """Remove the graph from `document` and record the remaining keys as unused. Returns None if there is no graph."""
    if isinstance(document, list):  # a flat list of Cytoscape elements, or only edges
        items = [_normalize_item(item, NODE_KEYS | EDGE_KEYS, records) for item in document if isinstance(item, dict)]
        edges = [item for item in items if "source" in item and "target" in item]
        nodes = [item for item in items if "source" not in item or "target" not in item]
        return _Graph(nodes, edges) if edges else None
    if not isinstance(document, dict):
        return None
    graph: _Graph | None
    if document.keys() & {"nodes", "edges", "links"}:
        graph = _pop_nodes_and_edges(document, records)
    elif "elements" in document:
        graph = _extract_graph(document.pop("elements"), records)
    else:
        first_graph, *other_graphs = pop_first(document, "graphs") or [pop_first(document, "graph")]
        records.mark_unused((f"graph {number}" for number, _ in enumerate(other_graphs, 2)), accounting.FURTHER_GRAPH)
        is_jgf = isinstance(first_graph, dict) and "edges" in first_graph and "options" not in first_graph
        if (graph := _extract_graph(first_graph, records)) and is_jgf:
            graph.directed, graph.direction_key = graph.directed is not False, "directed"  # JGF's default is true
    if graph is None:
        return None
    if isinstance(document.get("directed"), bool):
        graph.directed = document.pop("directed")
    unused_names = (name for name, value in document.items() if value and name not in DOCUMENT_FORMAT_KEYS)
    records.mark_unused(unused_names, "neither nodes nor edges")
    return graph


def _pop_nodes_and_edges(document: dict[str, Any], records: GraphRecords) -> _Graph:
    node_items = document.pop("nodes", None) or []
    if isinstance(node_items, dict):  # keyed by id, so an `id` inside the node is an attribute
        node_items = [{"id": node_id, "attributes": node or {}} for node_id, node in node_items.items()]
    nodes = [_normalize_item(item, NODE_KEYS, records) for item in node_items]
    if "adjacency" in document:  # NetworkX's adjacency_data
        edges = [
            {"source": node["id"], "target": neighbor.pop("id"), "attributes": neighbor}
            for node, neighbors in zip(nodes, document.pop("adjacency"), strict=True)
            for neighbor in neighbors
        ]
        return _Graph(nodes, edges)
    edge_items = document.pop("links" if document.get("links") else "edges", None) or []
    graph = _Graph(nodes, [_normalize_item(item, EDGE_KEYS, records) for item in edge_items])
    graph_type = options.get("type") if isinstance(options := document.get("options"), dict) else None
    if graph_type in ("directed", "undirected", "mixed"):  # graphology
        del document["options"]
        graph.directed, graph.direction_key = graph_type != "undirected", "undirected"
    elif nodes and "key" in nodes[0] and any(edge.get("undirected") is True for edge in graph.edges):
        graph.directed, graph.direction_key = True, "undirected"  # graphology's default type is mixed
    return graph


def _format_id(value: Any) -> str | None:
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, dict):  # D3's simulation replaces each endpoint with its node
        return _format_id(value.get("id"))
    return format_cell(tuple(value) if isinstance(value, list) else value)


def _pop_endpoint(edge: Attributes, name: str, fallback_name: str) -> str | None:
    return _format_id(edge.pop(name) if name in edge else edge.pop(fallback_name, None))


def _find_id_key(nodes: list[Attributes], endpoint_ids: set[str | None]) -> str | None:
    """Return the node key that the edges refer to, or else the first of ID_KEYS that every node has."""
    keys = [key for key in ID_KEYS if nodes and all(key in node for node in nodes)]
    if keys == ["id", "name"] and all("value" in node for node in nodes):
        keys.append("value")  # NetworkX's cytoscape_data puts the id there if the nodes have an `id` attribute
    for key in keys:
        node_ids = {_format_id(node[key]) for node in nodes}
        if endpoint_ids <= node_ids and len(node_ids) == len(nodes):
            return key
    if not keys and not endpoint_ids <= set(map(str, range(len(nodes)))):
        keys = [key for key in ID_KEYS if any(key in node for node in nodes)]  # a node without it is an error
    return next(iter(keys), None)


def _add_graph(records: GraphRecords, graph: _Graph) -> None:
    """Add the nodes and edges of `graph`. Ids are removed before flattening, so no attribute can replace them."""
    pairs = [(_pop_endpoint(edge, "source", "from"), _pop_endpoint(edge, "target", "to")) for edge in graph.edges]
    endpoint_ids = {endpoint for pair in pairs for endpoint in pair}
    key = _find_id_key(graph.nodes, endpoint_ids)
    for index, node in enumerate(graph.nodes):
        records.add_node(_format_id(node.pop(key, None)) if key else str(index), _flatten_attributes(node, records))
    id_by_index: dict[str | None, str] = {str(index): node for index, node in enumerate(records.nodes)}
    if not endpoint_ids <= records.nodes.keys() and endpoint_ids <= id_by_index.keys():  # as D3's links may
        pairs = [(id_by_index[source], id_by_index[target]) for source, target in pairs]
    for (source, target), edge in zip(pairs, graph.edges, strict=True):
        directed = graph.directed
        if graph.direction_key and isinstance(edge.get(graph.direction_key), bool):
            directed = edge.pop(graph.direction_key) == (graph.direction_key == "directed")
        records.add_edge(source, target, _flatten_attributes(edge, records), directed)


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read `path` as nodes and edges or, if `form` is adjacency-list, as a mapping from node to neighbours."""
    records = GraphRecords(path.name)
    with wrap_parser_errors(path, "JSON"):
        document = json.loads(read_text(path, schema_builder.get_value("encoding"), MEMORY_FACTOR))
        if schema_builder.get_value("form") == "adjacency-list":
            schema_builder.record_setting("form")
            rows = [[name, *map(format_cell, neighbors)] for name, neighbors in document.items()]
            return convert_adjacency_lists(path.name, rows, schema_builder)
        if (graph := _extract_graph(document, records)) is None:
            raise InputError(
                f"{path.name} holds JSON, but no nodes and edges. If it lists each node's features, give it as "
                "--features; if its neighbours, pass --form adjacency-list."
            )
        if graph.direction_key and not schema_builder.is_part_enabled("edge_directions"):
            graph.direction_key = None
        _add_graph(records, graph)
    return records.to_raw_dataset(schema_builder, directed=graph.directed)
