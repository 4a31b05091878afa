"""Execution on a Ray cluster: the connection, the remote task and file synchronisation."""
