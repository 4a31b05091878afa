"""Build a Dataset from reader output: join the files, and parse each column according to its role."""
