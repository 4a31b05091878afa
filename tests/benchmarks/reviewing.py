"""The Nodes view and the labelling screen on a pseudo-terminal, timed from a key press to the response."""

import os
import re
import statistics
from pathlib import Path

from core.worker.client import WorkerPool
from tests.benchmarks.explaining import get_facebook_source
from tests.benchmarks.harness import format_duration
from tests.benchmarks.terminal import measure_activity, open_terminal, print_result, start_endless_run, time_response
from tests.support.app_driver import run_to_completion

KEY_PRESS_COUNT = 30
REASON_PATTERN = r"[+-][\d.]+%  ━"


def _format_times(times):
    return f"median {format_duration(statistics.median(times))}, longest {format_duration(max(times))}"


def _open_nodes_view(terminal):
    """Open the Nodes view and wait for the first explanation, by which time the worker has loaded the model."""
    terminal.wait_until(" Nodes")
    measure_activity(terminal, 2)  # some tabs appear only with the first frame
    terminal.send_keys(re.search(r"(\d) Nodes", terminal.text)[1].encode())
    terminal.wait_until("least certain")
    time_response(terminal, b"\r", "effect")


def time_explanations(title, run):
    with open_terminal("attach", run.id) as terminal:
        _open_nodes_view(terminal)
        times = []
        for _ in range(KEY_PRESS_COUNT):
            terminal.send_keys(b"\x1b[6~" * 3)
            measure_activity(terminal, 0.4)
            times.append(time_response(terminal, b"\r", REASON_PATTERN))
    print_result(title, _format_times(times), "500 ms")


def time_million_node_list():
    with WorkerPool() as workers:
        run = run_to_completion(workers, {"dataset": "payments", "size": 1_000_000}, model="gcn", epochs=2)
    with open_terminal("attach", run.id) as terminal:
        _open_nodes_view(terminal)
        terminal.wait_until("1,000,000 rows")
        keys = [(b"v", "unlabelled"), (b"o", "Sort"), (b"\x1b[F\r", "likeliest mule"), (b"\x1b[6~", r"\d%")]
        keys += [(b"\r", REASON_PATTERN), (b"/", "or text"), (b"7", "“7”"), (b"7", "“77”")]
        times = [(measure_activity(terminal, 1), time_response(terminal, key, marker))[1] for key, marker in keys]
    names = "narrow", "menu", "sort", "page", "explain", "/", "first letter", "next letter"
    print_result(
        "A million nodes",
        ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in zip(names, times, strict=True)),
    )


def time_labelling():
    source = get_facebook_source(label=None, ignore="page_type")
    flags = [word for name, value in source.items() if value and name != "dataset" for word in (f"--{name}", value)]
    Path(os.environ["GRAPHLEARN_HOME"], "answers.csv").write_text("id,label\n1,a\n2,b\n")
    with open_terminal(source["dataset"], *flags, "--answers", "answers.csv") as terminal:
        terminal.send_keys(b"\rl")
        terminal.wait_until("2 answers")
        times = []
        for index in range(KEY_PRESS_COUNT):
            measure_activity(terminal, 0.3)
            times.append(time_response(terminal, b"12"[index % 2 :][:1], r"─ \d+ \S"))
    print_result("The next node to label, Facebook", _format_times(times), "100 ms")


def run_benchmark(device):
    time_labelling()
    for model in ("gcn", "trees"):
        with WorkerPool() as workers:
            finished_run = run_to_completion(workers, get_facebook_source(), model=model, epochs=100)
        time_explanations(f"An explanation, Facebook, {model}", finished_run)
        with start_endless_run(get_facebook_source(), model=model, patience=0) as active_run:
            time_explanations("The same while it trains", active_run)
    time_million_node_list()
