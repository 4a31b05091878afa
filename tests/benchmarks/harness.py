"""Runs each measurement in a separate process, so that peak memory is measured separately too."""

import json
import multiprocessing
import pkgutil
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass


@dataclass
class Measurement:
    value: float
    peak_bytes: float
    note: str = ""


def measure_in_subprocess(function, *args):
    """Run `function(*args)` in a subprocess. It must return a value, or a (value, note) tuple."""
    command = [sys.executable, "-m", __name__, f"{function.__module__}:{function.__name__}", json.dumps(args)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Measurement(*json.loads(output.splitlines()[-1]))


def _prepare_and_measure(barrier, lock, make_function, args):
    try:
        function = make_function(*args)
        for _ in range(5):
            function()
    finally:
        barrier.wait()
    with lock:
        return measure_median_time(function, min_seconds=0.4)


def measure_after_parallel_setup(cases):
    """Return the median seconds of `make_function(*args)()` for each `(make_function, args)` in `cases`, by key.

    Each case has its own process. All are built and warmed up at once, since compilation is slow, and then timed
    one at a time while the others are idle.
    """
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        barrier, lock = manager.Barrier(len(cases)), manager.Lock()
        futures = {key: pool.submit(_prepare_and_measure, barrier, lock, *case) for key, case in cases.items()}
    for key, future in futures.items():
        if error := future.exception():
            print(f"{key} did not run: {error!r:.300}", flush=True)
    return {key: future.result() for key, future in futures.items() if not future.exception()}


def time_call(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_median_time(function, min_seconds=2.0):
    """Return the median seconds per call, after one warm-up call, over at least two calls and `min_seconds`."""
    function()
    times = [time_call(function), time_call(function)]
    while sum(times) < min_seconds:
        times.append(time_call(function))
    return statistics.median(times)


def format_duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_row(title, measurement, reference=None, reference_name="", target=""):
    """Print one table row. The ratio is the time of `reference` divided by that of `measurement`."""
    line = f"{title:<44} ours {format_duration(measurement.value):>9} {measurement.peak_bytes / 1e9:5.2f} GB"
    if reference:
        line += (
            f" | {reference_name:<24} {format_duration(reference.value):>9} {reference.peak_bytes / 1e9:5.2f} GB "
            f"| {reference.value / measurement.value:6.2f}x"
        )
    print(
        line, f"(target {target})" if target else "", measurement.note, reference.note if reference else "", flush=True
    )


if __name__ == "__main__":
    result = pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))
    value, note = result if isinstance(result, tuple) else (result, "")
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([value, peak_bytes, note]))
