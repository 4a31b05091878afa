"""Parse a file of rows, edges, nodes or features into a RawTable."""
