"""Widgets shared by the screens. They render the data passed to them and compute nothing."""
