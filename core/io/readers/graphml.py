"""Read GraphML. NetworkX's reader drops nested graphs, and rejects mixed directions and undeclared keys."""

from pathlib import Path
from xml.etree.ElementTree import Element

from core.errors import InputError
from core.io.file_access import wrap_parser_errors
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting, xml_common
from core.io.readers.records import Attributes, GraphRecords
from core.io.schema_builder import SchemaBuilder

Keys = dict[str | None, tuple[str, str] | None]  # the name and type of each key; None for yFiles rendering data
USED_PARTS = {
    "graph": "id edgedefault node edge data parse.nodes parse.edges parse.order parse.nodeids parse.edgeids",
    "node": "id data graph",
    "edge": "id source target directed data",
}
UNUSED_REASONS = accounting.assign_reason(
    ("port", "sourceport", "targetport", "yfiles.foldertype"), accounting.FOR_DRAWING
)


def can_read(path: Path) -> bool:
    """Return whether `path` is a GraphML file."""
    return xml_common.has_format(path, "graphml")


def _parse_keys(document: Element) -> Keys:
    return {
        key.get("id"): None
        if any("yworks.com" in name for name in key.attrib)
        else (key.get("attr.name") or key.get("id", ""), key.get("attr.type", "string"))
        for key in document.iterfind("key")
    }


def _parse_defaults(document: Element, keys: Keys, element_kind: str) -> Attributes:
    return {
        declaration[0]: xml_common.parse_typed_value(text, declaration[1])
        for key in document.iterfind("key")
        if key.get("for", "all") in (element_kind, "all")
        and (declaration := keys[key.get("id")])
        and (text := key.findtext("default", "")).strip()
    }


def _parse_attributes(element: Element, keys: Keys, records: GraphRecords) -> Attributes:
    attributes: Attributes = {}
    for data in element.findall("data"):
        key_id = data.get("key", "")
        declaration = keys.get(key_id, (key_id, "string"))
        if len(data):  # yEd graphics, which also contain the caption, or another XML extension
            if caption := (data.findtext(".//NodeLabel") or data.findtext(".//EdgeLabel") or "").strip():
                attributes.setdefault("label", caption)
            if (geometry := data.find(".//Geometry")) is not None:
                attributes["graphics"] = f"({geometry.get('x')} {geometry.get('y')})"
            else:
                records.unused[declaration[0] if declaration else key_id] = "nested XML"
        elif declaration:
            attributes[declaration[0]] = xml_common.parse_typed_value(data.text or "", declaration[1])
        else:
            records.unused[key_id] = accounting.FOR_DRAWING
    return attributes


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the first graph in `path`, including its nested graphs."""
    with wrap_parser_errors(path, "GraphML"):
        document = xml_common.parse_document(path, "graphml", schema_builder.get_value("encoding"))
    graph, keys = document.findall("graph")[0], _parse_keys(document)
    if next(graph.iter("hyperedge"), None) is not None:
        raise InputError(f"{path} has hyperedges, which are not read. List each as a node, joined to its members.")
    records = GraphRecords(path.name, unused=xml_common.find_unused_parts(document, USED_PARTS, UNUSED_REASONS))
    node_defaults, edge_defaults = (_parse_defaults(document, keys, kind) for kind in ("node", "edge"))
    for node in graph.iter("node"):  # includes the nodes of nested graphs
        records.add_node(node.get("id"), node_defaults | _parse_attributes(node, keys, records))
    for subgraph in (document, *graph.iter("graph")):
        records.mark_unused(_parse_attributes(subgraph, keys, records), accounting.GRAPH_ATTRIBUTE)
        default_directed = subgraph.get("edgedefault", graph.get("edgedefault")) == "directed"
        for edge in subgraph.findall("edge"):
            attributes = edge_defaults | _parse_attributes(edge, keys, records)
            directed = xml_common.BOOLEANS.get(edge.get("directed", ""), default_directed)
            records.add_edge(edge.get("source"), edge.get("target"), attributes, directed)
    return records.to_raw_dataset(schema_builder)
