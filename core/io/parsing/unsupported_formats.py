"""Recognised but unsupported file formats. Each is rejected by name, with a way to convert it."""

import re
from pathlib import Path

from core.errors import InputError
from core.io.file_access import get_format_suffix, read_first_bytes

GRAPH_REMEDY = "Save it as GraphML, GEXF, GML or an edge list."
TABLE_REMEDY = "Save it as CSV or Parquet."
ARCHIVE_REMEDY = "Unpack it, and name a file in it."
PICKLE_REMEDY = "Opening one can run any code, so load it in a script and pass the object to core.load."
UNSUPPORTED_FORMATS = (  # (name, suffixes, signature pattern, remedy)
    ("GUESS's GDF", ".gdf", rb"(?i)nodedef>", GRAPH_REMEDY),
    ("Graphviz's DOT", ".dot .gv", rb"(?i)(strict\s+)?(di)?graph\b[^{\[,;\t\n]{0,80}\s*\{", GRAPH_REMEDY),
    ("UCINET's DL", ".dl", rb"(?i)dl[\s,]+n[mrc]?\s*[= ]\s*\d", GRAPH_REMEDY),
    ("Netdraw's VNA", ".vna", rb"(?i)\*(node|tie) data", GRAPH_REMEDY),
    ("Tulip's TLP", ".tlp", rb"\(tlp\b", GRAPH_REMEDY),
    ("LEDA", ".gw .lgr .leda", rb"(#.*\n)*LEDA\.GRAPH", GRAPH_REMEDY),
    ("LGL", ".lgl", None, GRAPH_REMEDY),
    ("DIMACS", ".dimacs .col .clq", rb"(c\b.*\n)*p (edge|col|sp|max|min) +\d", GRAPH_REMEDY),
    ("METIS", ".metis", None, GRAPH_REMEDY),
    ("graph6 or sparse6", ".g6 .s6", rb">>(graph|sparse)6<<", GRAPH_REMEDY),
    ("Trivial Graph Format", ".tgf", None, GRAPH_REMEDY),
    ("XGMML", ".xgmml", rb"(?s)<.*www\.cs\.rpi\.edu/XGMML", GRAPH_REMEDY),
    ("Cytoscape's CX", ".cx .cx2", None, "Export it as Cytoscape.js JSON, SIF or GraphML."),
    ("a Cytoscape session", ".cys", None, "Export it as Cytoscape.js JSON, SIF or GraphML."),
    ("a Gephi project", ".gephi", None, GRAPH_REMEDY),
    ("graph-tool's gt", ".gt", rb"\xe2\x9b\xbe gt", GRAPH_REMEDY),
    ("RDF", ".ttl .nt .rdf .owl", rb"@prefix ", GRAPH_REMEDY),
    ("Weka's ARFF", ".arff", rb"(?i)(%.*\n|\s)*@relation\s", TABLE_REMEDY),
    ("Excel 97-2003", ".xls", rb"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV."),
    ("OpenDocument", ".ods", None, "Save it as xlsx or CSV."),
    ("R data", ".rds .rda .rdata", rb"RD[XAB][23]\n", TABLE_REMEDY),
    ("Stata, SPSS or SAS data", ".dta .sav .sas7bdat", None, TABLE_REMEDY),
    ("Arrow's Feather", ".feather .arrow", rb"ARROW1", TABLE_REMEDY),
    ("SQLite", ".sqlite", rb"SQLite format 3", TABLE_REMEDY),
    ("MATLAB 7.3", "", rb"MATLAB 7\.3", "Save it with the option -v7."),
    ("HDF5", ".h5 .hdf5 .h5ad", rb"\x89HDF", TABLE_REMEDY),
    ("a Python pickle", ".pkl .pickle .gpickle .pt .pth", rb"\x80[\x02-\x05]", PICKLE_REMEDY),
    ("a tar archive", ".tar .tgz", rb"(?s).{257}ustar", ARCHIVE_REMEDY),
    ("a compressed archive", ".bz2 .xz .zst .7z .rar", None, ARCHIVE_REMEDY),
    ("PDF", ".pdf", rb"%PDF-", TABLE_REMEDY),
)


def reject_unsupported_format(path: Path) -> None:
    """Raise InputError if the suffix or first bytes of `path` match one of UNSUPPORTED_FORMATS."""
    prefix = read_first_bytes(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    for name, suffixes, signature, remedy in UNSUPPORTED_FORMATS:
        if get_format_suffix(path) in suffixes.split() or (signature and re.match(signature, prefix)):
            raise InputError(f"{path.name} is in a format that is not read: {name}. {remedy}")
