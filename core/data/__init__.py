"""The Dataset type and its components: edges, schema, summary and size limits."""
