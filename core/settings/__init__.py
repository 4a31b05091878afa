"""The declarations of all settings. Imports neither torch nor numpy."""
