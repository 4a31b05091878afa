"""One module per file format.

Each defines `can_read(path) -> bool` and `read_dataset(path, extra_inputs, schema_builder) -> RawDataset`.
"""
