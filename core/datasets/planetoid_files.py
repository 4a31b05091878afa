"""Suffixes of the Planetoid files to download. The app imports this module, so it has no imports."""

PLANETOID_SUFFIXES = ("y", "tx", "ty", "allx", "ally", "graph", "test.index")  # "x" duplicates the first rows of "allx"
