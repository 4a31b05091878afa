"""Time per epoch, with dropout and evaluation on all three splits, against the same model in PyG."""

from tests.benchmarks import datasets
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row

MODELS = {
    "kipf": {"preset": "cora-gcn"},
    "gcn": {"model": "gcn", "hidden": [128]},
    "sage": {"model": "sage", "hidden": [32]},
    "gat": {"model": "gat", "hidden": [8], "heads": 8},
    "appnp": {"model": "appnp", "hidden": [64], "hops": 10},
    "chebyshev": {"model": "chebyshev", "hidden": [16], "order": 2},
    "autoencoder": {"model": "autoencoder", "hidden": [32, 16], "patience": 0},
}


def make_graphlearn_epoch(dataset_name, model, device):
    import core

    epochs = core.stream(datasets.load_by_name(dataset_name), **MODELS[model], epochs=100_000, device=device)
    return lambda: next(epochs)


def time_graphlearn(dataset_name, model, device):
    return measure_median_time(make_graphlearn_epoch(dataset_name, model, device))


def time_pyg(dataset_name, model, style, device):
    """Time a PyG epoch with all threads and, on Cora, with one thread too. Return the shorter time."""
    import torch

    from tests.benchmarks.pyg_models import make_pyg_epoch

    run_epoch, times = make_pyg_epoch(datasets.load_by_name(dataset_name), model, style, device), []
    for thread_count in {torch.get_num_threads(), *([1] if dataset_name == "cora" else [])}:
        torch.set_num_threads(thread_count)
        times.append(measure_median_time(run_epoch))
    return min(times)


def run_benchmark(device):
    measurement = measure_in_subprocess(time_graphlearn, "cora", "kipf", device)
    print_row(
        "Cora GCN epoch",
        measurement,
        measure_in_subprocess(time_pyg, "cora", "kipf", "example", device),
        "PyG's example",
        "30x",
    )
    print_row(
        "Cora GCN epoch",
        measurement,
        measure_in_subprocess(time_pyg, "cora", "kipf", "tuned", device),
        "PyG tuned",
        "4x",
    )
    measurement, title = measure_in_subprocess(time_graphlearn, "large", "gcn", device), "GCN epoch, 170,000 nodes"
    print_row(
        title, measurement, measure_in_subprocess(time_pyg, "large", "gcn", "tuned", device), "PyG with CSR", "2.5x"
    )
    print_row(
        title,
        measurement,
        measure_in_subprocess(time_pyg, "large", "gcn", "example", device),
        "PyG's defaults",
        "a third of its memory",
    )
    measurement = measure_in_subprocess(time_graphlearn, "power-law", "gcn", device)
    reference = measure_in_subprocess(time_pyg, "power-law", "gcn", "tuned", device)
    print_row("GCN epoch, power-law degrees", measurement, reference, "PyG with CSR", "5x")
    for dataset_name in ("cora", "facebook"):
        for model in ("sage", "gat", "appnp", "chebyshev"):
            reference = measure_in_subprocess(time_pyg, dataset_name, model, "tuned", device)
            print_row(
                f"{model} epoch, {dataset_name}",
                measure_in_subprocess(time_graphlearn, dataset_name, model, device),
                reference,
                "PyG tuned",
                "2x",
            )
