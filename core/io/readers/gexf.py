"""Read GEXF. NetworkX's reader rejects some of Gephi's namespaces, list values and mixed edge directions."""

import re
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element

from core.io.file_access import wrap_parser_errors
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers import accounting, xml_common
from core.io.readers.records import Attributes, GraphRecords
from core.io.schema_builder import SchemaBuilder

USED_PARTS = {
    "graph": "defaultedgetype mode type idtype name timeformat timerepresentation timezone attributes nodes edges",
    "node": "id label attvalues position nodes edges",
    "edge": "id source target type weight kind label attvalues start startopen timestamp timestamps intervals spells "
    "slices",
    "spell": "start startopen timestamp",
    "slice": "start",
}
UNUSED_REASONS = {
    **accounting.assign_reason(("color", "size", "shape", "thickness"), accounting.FOR_DRAWING),
    **accounting.assign_reason(
        ("start", "startopen", "end", "endopen", "spells", "slices", "timestamp", "timestamps", "intervals"),
        "only the start times of edges are read",
    ),
    **accounting.assign_reason(("pid", "parents"), "hierarchies are flattened"),
}
_INTERVAL_START_PATTERN = re.compile(r"[\[(]\s*([^,\s]+)\s*,")  # in <[2000.0, 2004.0]; [2008.0, 2015.0]>


def can_read(path: Path) -> bool:
    """Return whether `path` is a GEXF file."""
    return xml_common.has_format(path, "gexf")


class _AttributeParser:
    """Parses node or edge attributes according to their declared types and defaults."""

    def __init__(self, graph: Element, element_kind: str) -> None:
        elements = graph.findall(f"attributes[@class='{element_kind}']/attribute")
        self.declarations = {
            element.get("id"): (element.get("title") or element.get("id"), element.get("type", ""))
            for element in elements
        }
        self.defaults: Attributes = {}
        self.dynamic_names: set[str] = set()
        for element in elements:
            if default := element.findtext("default"):
                attribute_name, type_name = self.declarations[element.get("id")]
                self.defaults[attribute_name] = xml_common.parse_typed_value(default, type_name)

    def parse_attributes(self, element: Element) -> Attributes:
        """Return the attributes of `element`. A time-varying attribute takes its last value."""
        attributes: Attributes = {}
        for value_element in chain.from_iterable(element.findall("attvalues")):
            attribute_id = value_element.get("for", value_element.get("id"))
            attribute_name, type_name = self.declarations.get(attribute_id, (attribute_id, ""))
            value = xml_common.parse_typed_value(value_element.get("value", ""), type_name)
            if attribute_name in attributes and attributes[attribute_name] != value:
                self.dynamic_names.add(str(attribute_name))
            attributes[attribute_name] = value
        return attributes | {name: value for name, value in self.defaults.items() if name not in attributes}


def _get_start_times(edge: Element, read_intervals: bool) -> list[str]:
    """Return the start time of each spell (time interval) of `edge`, in any notation of GEXF 1.1 to 1.3."""
    spells = [*chain.from_iterable(edge.findall("spells") or edge.findall("slices"))] or [edge]
    if start_times := [time for spell in spells if (time := spell.get("start") or spell.get("timestamp"))]:
        return start_times
    if timestamps := edge.get("timestamps"):
        return [time.strip() for time in timestamps.strip("<[]>").split(",") if time.strip()]
    if not read_intervals:
        return []
    start_times = _INTERVAL_START_PATTERN.findall(edge.get("intervals", "")) or [
        spell.get("startopen", "") for spell in spells
    ]
    return [time for time in start_times if time.lower() not in ("", "-inf", "-infinity")]


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the first graph in `path`. An edge with several start times becomes one edge per time."""
    with wrap_parser_errors(path, "GEXF"):
        document = xml_common.parse_document(path, "gexf", schema_builder.get_value("encoding"))
    graph = document.findall("graph")[0]
    records = GraphRecords(path.name, unused=xml_common.find_unused_parts(document, USED_PARTS, UNUSED_REASONS))
    node_parser, edge_parser = (_AttributeParser(graph, kind) for kind in ("node", "edge"))
    for node in graph.iter("node"):
        attributes = node_parser.parse_attributes(node)
        if attributes.setdefault("label", caption := node.get("label")) != caption and caption is not None:
            records.unused["node label"] = accounting.DUPLICATE_NAME
        if (position := node.find("position")) is not None:
            attributes["viz"] = f"({position.get('x')} {position.get('y')})"
        records.add_node(node.get("id"), attributes)
    read_intervals = schema_builder.is_part_enabled("intervals")
    for edge in graph.iter("edge"):
        xml_attributes = {name: value for name in ("weight", "kind", "label") if (value := edge.get(name))}
        attributes = records.merge_attributes(edge_parser.parse_attributes(edge), xml_attributes)
        directed = edge.get("type", graph.get("defaultedgetype")) == "directed"
        timed_attributes = [
            records.merge_attributes({"time": time}, attributes) for time in _get_start_times(edge, read_intervals)
        ]
        for edge_attributes in timed_attributes or [attributes]:
            records.add_edge(edge.get("source"), edge.get("target"), edge_attributes, directed)
    if any(edge.get("intervals") for edge in graph.iter("edge")):
        records.unused["ends of edge intervals"] = UNUSED_REASONS["end"]
    records.mark_unused(
        sorted(node_parser.dynamic_names | edge_parser.dynamic_names), "time-varying: all but the last value"
    )
    return records.to_raw_dataset(schema_builder)
