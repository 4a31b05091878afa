"""App latency on a 120x40 pseudo-terminal, timed from a key press to the response."""

import os
import random
import re
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil

from core.storage.run import RunDirectory
from core.worker.client import WorkerPool
from tests.benchmarks import datasets
from tests.benchmarks.harness import format_duration, measure_median_time, time_call
from tests.support.app_driver import run_to_completion, start_run
from tests.support.pseudo_terminal import Terminal

# The key of each view, and text that appears only in that view.
VIEW_MARKERS = {b"1": " wrong", b"2": "coloured by", b"3": "#1 ", b"4": "─ loss", b"5": "test rows", b"6": "predicted"}


def open_terminal(*arguments):
    """Open the app in truecolour mode, which produces the most output."""
    os.environ.pop("NO_COLOR", None)
    os.environ |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    return closing(Terminal(os.environ["GRAPHLEARN_HOME"], *arguments, size=(120, 40)))


def time_response(terminal, keys, marker):
    """Return the seconds from sending `keys` until the raw output matches `marker`. Screen emulation is slower."""
    start_offset = len(terminal.output)

    def has_marker():
        return re.search(marker.encode(), re.sub(rb"\x1b\[[\d;]*m", b"", terminal.output[start_offset:]))

    return time_call(lambda: (terminal.send_keys(keys), terminal.wait_until(has_marker)))


def measure_activity(terminal, seconds):
    """Read output for `seconds`. Return the app's output in bytes per second and its CPU use in per cent."""
    process = psutil.Process(terminal.process.pid)
    start_offset = len(terminal.output)
    deadline = time.monotonic() + seconds
    process.cpu_percent()
    terminal.wait_until(lambda: time.monotonic() > deadline)
    return (len(terminal.output) - start_offset) / seconds, process.cpu_percent()


def print_result(title, result, target=""):
    print(f"{title:<44} {result}", f"(target {target})" if target else "", flush=True)


@contextmanager
def start_endless_run(dataset, **settings):
    with WorkerPool() as workers:
        run = start_run(workers, dataset, **{"model": "gcn", "epochs": 1_000_000} | settings)
    try:
        while run.read_current_epoch(run.read_state()) < 5:
            time.sleep(0.1)
        yield run
    finally:
        run.request_stop()
        while run.read_state().is_active:
            time.sleep(0.1)


def time_startup():
    def time_python(*arguments):
        return measure_median_time(
            lambda: subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
        )

    def time_first_screen():
        start_time = time.perf_counter()
        with open_terminal() as terminal:
            time_response(terminal, b"", "circles")
            seconds = time.perf_counter() - start_time
            terminal.send_keys(b"q")
            terminal.wait_until(lambda: terminal.process.poll() is not None)
        return seconds

    reference_seconds = time_python("-c", "import textual.app")
    times = {"First screen": statistics.median(time_first_screen() for _ in range(7))}
    times |= {command: time_python("-m", "tui", command) for command in ("--help", "runs")}
    for title, seconds in times.items():
        print_result(
            title,
            f"{format_duration(seconds)}, {seconds / reference_seconds:.2f} times importing Textual "
            f"({format_duration(reference_seconds)})",
            "2.5",
        )


def time_first_frame():
    times = []
    for _ in range(5):
        with open_terminal("cora") as terminal:
            for screen, key in (("2,708", b"\r"), ("chebyshev", b"\r"), ("Enter starts", b"")):
                terminal.wait_until(screen)
                measure_activity(terminal, 1)
                terminal.send_keys(key)
            times.append(time_response(terminal, b"\r", VIEW_MARKERS[b"1"]))
            RunDirectory.list_all()[0].request_stop()
    print_result("Enter to the first frame, Cora", format_duration(statistics.median(times)), "500 ms")


def time_key_presses(terminal):
    rng, times, current_view_key = random.Random(0), {key: [] for key in [*VIEW_MARKERS, b" "]}, b"1"
    for _ in range(200):
        measure_activity(terminal, rng.uniform(0.1, 0.3))
        key = rng.choice([key for key in times if key != current_view_key])
        times[key].append(time_response(terminal, key, VIEW_MARKERS.get(key, "paused")))
        if key == b" ":
            times[key].append(time_response(terminal, key, "running"))
        else:
            current_view_key = key
    all_times = [seconds for key_times in times.values() for seconds in key_times]
    medians = ", ".join(
        f"{key.decode()!r} {1000 * statistics.median(key_times):.0f}" for key, key_times in times.items()
    )
    percentile_95 = format_duration(statistics.quantiles(all_times, n=20)[-1])
    print_result("A key to its effect, 95th percentile", f"{percentile_95}; medians by key, in ms: {medians}", "50 ms")


def measure_traffic(run):
    for flags, target in (((), "60"), (("--slow-link",), "10")):
        with open_terminal("attach", run.id, *flags) as terminal:
            time_response(terminal, b"", VIEW_MARKERS[b"1"])
            rates = []
            for key in VIEW_MARKERS:
                terminal.send_keys(key)
                measure_activity(terminal, 1)
                rates.append(measure_activity(terminal, 5)[0] / 1000)
            print_result(f"Traffic by view {' '.join(flags)}", f"{min(rates):.0f} to {max(rates):.0f} kB/s", target)
            if not flags:
                time_response(terminal, b"1", VIEW_MARKERS[b"1"])
                time_key_presses(terminal)


def measure_viewer_overhead(name, run):
    """Compare the epoch rate of `run` with and without a viewer, in alternating four-second intervals."""

    def measure_epoch_rate(wait):
        start_epoch = run.read_current_epoch(run.read_state())
        seconds = time_call(wait)
        return (run.read_current_epoch(run.read_state()) - start_epoch) / seconds

    ratios = []
    for _ in range(5):
        unwatched_rate = measure_epoch_rate(lambda: time.sleep(4))
        with open_terminal("attach", run.id) as terminal:
            time_response(terminal, b"", VIEW_MARKERS[b"1"])
            measure_activity(terminal, 3)
            ratios.append(unwatched_rate / measure_epoch_rate(lambda: measure_activity(terminal, 4)))
    print_result(f"Training while watched, {name}", f"{statistics.median(ratios) - 1:.1%} slower", "10%")


def measure_idle_app():
    with WorkerPool() as workers:
        run = run_to_completion(workers, "circles", epochs=100_000)
    start_time = time.perf_counter()
    with open_terminal("attach", run.id) as terminal:
        time_response(terminal, b"", "finished")
        megabytes = sum(path.stat().st_size for path in run.path.rglob("*")) / 1e6
        print_result(
            "Attaching to 100,000 epochs",
            f"{format_duration(time.perf_counter() - start_time)}, {megabytes:.0f} MB",
            "2 s, 50 MB",
        )
        measure_activity(terminal, 4)
        print_result(
            "At rest", "{:.0f} bytes a second, {:.1f}% of a core".format(*measure_activity(terminal, 10)), "0, 2%"
        )


def run_benchmark(device):
    time_startup()
    time_first_frame()
    with start_endless_run("cora", device=device) as cora:
        measure_traffic(cora)
        measure_viewer_overhead("Cora", cora)
    with start_endless_run(datasets.get_facebook_source(), device=device) as facebook:
        measure_viewer_overhead("Facebook", facebook)
    measure_idle_app()
