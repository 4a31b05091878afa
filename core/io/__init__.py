"""Read files and Python objects into a Dataset, and write datasets and tables."""
