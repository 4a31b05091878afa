"""The app's state, independent of its presentation."""
