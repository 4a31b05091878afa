"""The models, one family per module, and their registry."""
