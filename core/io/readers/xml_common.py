"""XML helpers for GraphML and GEXF: namespace-independent parsing and typed values."""

from collections.abc import Mapping
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from core.errors import InputError
from core.io.file_access import get_format_suffix, read_bytes, read_first_bytes
from core.io.readers import accounting

MEMORY_FACTOR = 12
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def has_format(path: Path, root_tag: str) -> bool:
    """Return whether `path` has the suffix `root_tag`, or is an .xml file with that root element."""
    has_root_tag = get_format_suffix(path) == ".xml" and f"<{root_tag}".encode() in read_first_bytes(path)
    return has_root_tag or (get_format_suffix(path) == f".{root_tag}" and path.is_file())


def parse_document(path: Path, root_tag: str, encoding: str | None) -> Element:
    """Parse `path` and strip the namespaces. `encoding`, if set, overrides the document's declaration."""
    content = read_bytes(path, MEMORY_FACTOR)
    document = ElementTree.fromstring(content.decode(encoding).lstrip() if encoding else content.lstrip())
    local_names = {tag: tag.rpartition("}")[2] for tag in set(map(attrgetter("tag"), document.iter()))}
    for element in document.iter():
        element.tag = local_names[element.tag]
    if document.find("graph") is None:
        raise InputError(f"{path} holds no <graph> inside <{root_tag}>.")
    return document


def find_unused_parts(document: Element, used_parts: Mapping[str, str], reasons: Mapping[str, str]) -> dict[str, str]:
    """Return the reason for each further graph, and for each XML attribute or child element that is not read.

    `used_parts` maps a tag to the space-separated attributes and children that the reader uses. `reasons` maps the
    name of an unused part to its reason, if that is more specific than UNRECOGNISED.
    """
    graph, *other_graphs = document.findall("graph")
    unused = {f"graph {number}": accounting.FURTHER_GRAPH for number, _ in enumerate(other_graphs, 2)}
    for tag, used_names in used_parts.items():
        elements = list(graph.iter(tag))
        names = {*chain.from_iterable(map(Element.keys, elements))}
        names.update(map(attrgetter("tag"), chain.from_iterable(elements)))
        for name in sorted({name.rpartition("}")[2] for name in names}.difference(used_names.split())):
            unused[f"{tag} {name}"] = reasons.get(name, accounting.UNRECOGNISED)
    return unused


def parse_typed_value(text: str, type_name: str) -> Any:
    """Convert `text` to the declared `type_name`, or return it unchanged if it is not of that type."""
    try:
        if type_name in ("int", "integer", "long", "short", "byte"):
            return int(text)
        if type_name == "boolean":
            return BOOLEANS[text.strip().lower()]
        return float(text) if type_name in ("float", "double") else text
    except (ValueError, KeyError):
        return text
