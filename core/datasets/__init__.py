"""Dataset loading, and the built-in datasets, which are generated or downloaded and cached."""
