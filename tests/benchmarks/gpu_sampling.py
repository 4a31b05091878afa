"""Sampled epochs on a GPU, against PyG's NeighborLoader. See `sampling` for what that needs."""

from tests.benchmarks.sampling import compare_with_pyg


def run_benchmark(device):
    compare_with_pyg(device)
