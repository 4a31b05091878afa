"""Epochs on a GPU, against the same models in PyG on the same card: eager, and with torch.compile."""

import os

import core
from tests.benchmarks import datasets
from tests.benchmarks.epochs import make_graphlearn_epoch
from tests.benchmarks.harness import (
    format_duration,
    measure_after_parallel_setup,
    measure_in_subprocess,
    measure_median_time,
)

# The target ratio, by dataset and model.
CASES = {
    ("cora", "kipf"): "10x",
    ("large", "gcn"): "2x",
    ("facebook", "sage"): "none",
    ("facebook", "gat"): "none",
    ("cora", "autoencoder"): "none",
}
PYG_STYLES = ("tuned", "compiled", "graphed")


def make_peer_epoch(dataset_name, model, style, device):
    from tests.benchmarks import pyg_models

    data = datasets.load_by_name(dataset_name)
    if model == "autoencoder":
        return pyg_models.make_pyg_link_epoch(data, style, device)
    return pyg_models.make_pyg_epoch(data, model, style, device)


def time_ten_seeds(device):
    """Time a whole run of ten seeds in a process that has already used the device."""
    data = core.load("cora")
    return measure_median_time(
        lambda: core.train(data, preset="cora-gcn", seeds=10, epochs=200, patience=0, device=device)
    )


def run_benchmark(device):
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the processes already fill the cores
    cases = {(*case, "ours"): (make_graphlearn_epoch, (*case, device)) for case in CASES}
    peers = [("cora", "kipf", "example"), *((*case, style) for case in CASES for style in PYG_STYLES)]
    seconds = measure_after_parallel_setup(cases | {peer: (make_peer_epoch, (*peer, device)) for peer in peers})
    for case, target in CASES.items():
        times = {key[2]: value for key, value in seconds.items() if key[:2] == case}
        ratio = min(value for style, value in times.items() if style != "ours") / times["ours"]
        columns = ", ".join(f"{style} {format_duration(value)}" for style, value in times.items())
        print(f"{case[1]} epoch, {case[0]}: {columns}; {ratio:.2f}x the fastest PyG (target {target})", flush=True)
    run_seconds = measure_in_subprocess(time_ten_seeds, device).value
    peer_seconds = 10 * 200 * min(seconds[peer] for peer in peers if peer[1] == "kipf" and peer in seconds)
    print(
        f"Ten seeds of 200 epochs, Cora: {format_duration(run_seconds)}; 2,000 of the fastest PyG epochs "
        f"{format_duration(peer_seconds)}; {peer_seconds / run_seconds:.2f}x (target 30x)"
    )
