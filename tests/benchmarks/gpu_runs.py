"""Whole runs on the CPU and on a GPU: the crossover that device `auto` must find, and the accuracy on each."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import core
from core.training import devices
from core.training.resource_estimates import estimate_resources
from tests.benchmarks import datasets
from tests.benchmarks.harness import format_duration

# A dataset's name, or the node count of a block model; and the settings.
CROSSOVER_CASES = [
    ("cora", {"model": "gcn"}),
    ("cora", {"model": "gat"}),
    ("cora", {"model": "grand"}),
    ("cora", {"model": "autoencoder"}),
    ("pubmed", {"model": "gcn"}),
    ("pubmed", {"model": "gat"}),
    ("facebook", {"model": "sage"}),
    ("facebook", {"model": "logistic"}),
    ("facebook", {"model": "sage", "batch_size": 512}),
    (5_000, {"model": "gcn"}),
    (20_000, {"model": "gcn"}),
    (20_000, {"model": "mlp", "batch_size": 32, "epochs": 20}),
    (50_000, {"model": "gcn"}),
    (200_000, {"model": "gcn"}),
    (200_000, {"model": "label-propagation"}),
]
ACCURACY_CASES = [
    ("cora", {"preset": "cora-gcn", "seeds": 10}),
    ("pubmed", {"model": "sage", "batch_size": 512, "seeds": 5}),
    ("facebook", {"model": "sage", "batch_size": 512, "shown_labels": 0.5, "seeds": 3}),
    ("facebook", {"model": "gat", "batch_size": 512, "seeds": 3}),
]


def _load_dataset(name):
    return core.load("block-model", size=name) if isinstance(name, int) else datasets.load_by_name(name)


def time_run(name, values, device):
    """Return the seconds of a run, including the start of CUDA, and a description of its estimate."""
    data, start_time = _load_dataset(name), time.perf_counter()
    settings = core.train(data, device=device, **values).settings
    seconds, estimate = time.perf_counter() - start_time, estimate_resources(data, settings)
    choice = "GPU" if devices.is_faster_on_gpu(settings, estimate) else "CPU"
    estimate_text = f"estimated {format_duration(estimate.seconds)} on one core, {estimate.thread_count} threads"
    return seconds, f"{estimate_text}; auto takes the {choice}"


def measure_accuracy(name, values, device):
    result = core.train(_load_dataset(name), device=device, threads=2, workers=1, **values)
    return f"{device} {100 * result.metrics['test']['accuracy']:.1f} ± {100 * result.std['test']['accuracy']:.1f}"


def _create_pool(process_count):
    """Return a pool that runs each call in a new process, which has imported torch but not started CUDA."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "core.api"])
    return ProcessPoolExecutor(process_count, context, max_tasks_per_child=1)


def measure_crossover(device):
    with _create_pool(1) as pool:
        for name, values in CROSSOVER_CASES:
            (cpu_seconds, description), (gpu_seconds, _) = pool.map(time_run, [name] * 2, [values] * 2, ["cpu", device])
            times = f"CPU {format_duration(cpu_seconds)}, GPU {format_duration(gpu_seconds)}"
            print(f"{name} {values}: {times}; {description}", flush=True)


def compare_accuracy(device):
    with _create_pool(2 * len(ACCURACY_CASES)) as pool:
        futures = [[pool.submit(measure_accuracy, *case, name) for name in ("cpu", device)] for case in ACCURACY_CASES]
        for case, pair in zip(ACCURACY_CASES, futures, strict=True):
            print(*case, ", ".join(future.result() for future in pair), flush=True)


def run_benchmark(device):
    measure_crossover(device)
    compare_accuracy(device)
