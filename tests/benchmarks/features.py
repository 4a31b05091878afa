"""The remaining features, timed through `core`, the command line and the app, on a small and a large input.

Command times include Python startup. App times run from a key press to the response, with a warm worker.
"""

import os
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import core
from core.inference.export.catalog import export_artifact, list_available_exports
from core.storage.run import RunDirectory
from tests.benchmarks import datasets, scale
from tests.benchmarks.harness import format_duration, time_call
from tests.benchmarks.terminal import VIEW_MARKERS, measure_activity, open_terminal, time_response

NODE_COUNTS = {"small": 300, "large": 10_000}  # each graph has ten edges per node
WARMUP_SECONDS = 4
DOWN_KEY = b"\x1b[B"


def time_command(*arguments):
    command = [sys.executable, "-m", "tui", *map(str, arguments)]
    return time_call(lambda: subprocess.run(command, capture_output=True, check=True))


def print_times(title, **seconds):
    print(
        f"{title:<28}",
        *(f"{interface} {format_duration(elapsed_seconds):>8}  " for interface, elapsed_seconds in seconds.items()),
        flush=True,
    )


def write_formats(directory, node_count):
    """Write the same edges in every format. Return the reference reader function for each path."""
    edges = pd.read_csv(directory / "edges.csv")
    graph = nx.from_pandas_edgelist(edges)
    with zipfile.ZipFile(directory / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(directory / "edges.csv", "edges.csv")
    np.savez(directory / "g.npz", edges=datasets.generate_community_edges(node_count, 10 * node_count, 8))
    reference_readers = {"g.zip": pd.read_csv, "g.npz": lambda path: np.load(path)["edges"]}
    for format_name, suffix in (("csv", "csv"), ("csv", "csv.gz"), ("parquet", "parquet"), ("excel", "xlsx")):
        getattr(edges, f"to_{format_name}")(directory / f"g.{suffix}", index=False)
        reference_readers[f"g.{suffix}"] = getattr(pd, f"read_{format_name}")
    for format_name in ("gml", "graphml", "gexf"):
        getattr(nx, f"write_{format_name}")(graph, directory / f"g.{format_name}")
        reference_readers[f"g.{format_name}"] = getattr(nx, f"read_{format_name}")
    return {directory / name: read for name, read in reference_readers.items()}


def time_readers(directory, node_count):
    for path, reference_reader in write_formats(directory, node_count).items():
        with open_terminal() as terminal:
            terminal.wait_until("200 rows")
            time_response(terminal, b"o", "Tab completes")
            app_seconds = time_response(terminal, bytes(path) + b"\r", " nodes, ")
        core_seconds, reference_seconds = (time_call(partial(read, path)) for read in (core.load, reference_reader))
        print_times(
            f"read {path.name[2:]}",
            core=core_seconds,
            command=time_command("inspect", path),
            app=app_seconds,
            peer=reference_seconds,
        )


def time_exports(directory, run):
    with open_terminal("attach", run.id) as terminal:
        time_response(terminal, b"", VIEW_MARKERS[b"1"])
        for key, marker in list(VIEW_MARKERS.items())[::-1]:
            measure_activity(terminal, 0.5)
            print_times(f"view {key.decode()}, first opened", app=time_response(terminal, key, marker))
        time_response(terminal, b"x", "Save as")
        measure_activity(terminal, WARMUP_SECONDS)
        for choice in list_available_exports(run):
            if choice.name not in ("html", "tikz"):  # pathpyG renders these
                path = directory / f"{choice.name}{choice.suffix}"
                completion_text = "written to" if choice.name == "predictions" else "Wrote"
                seconds = {"core": time_call(partial(export_artifact, run, choice.name, path))}
                seconds["command"] = time_command("export", run.id, choice.name, "-o", path)
                seconds["app"] = time_response(terminal, bytes(directory / f"app-{path.name}") + b"\r", completion_text)
                print_times(f"export {choice.name}", **seconds)
            terminal.send_keys(DOWN_KEY)
            measure_activity(terminal, 0.3)


def time_in_app(arguments, keys, marker):
    """Time `keys` until `marker` appears, starting from the Model screen."""
    with open_terminal(*map(str, arguments)) as terminal:
        time_response(terminal, b"\r", "suggested")
        return time_response(terminal, keys, marker)


def time_on_attached_run(run, keys, marker):
    with open_terminal("attach", run.id) as terminal:
        time_response(terminal, b"", "finished")
        measure_activity(terminal, 1)
        return time_response(terminal, keys, marker)


def time_training(directory, device):
    source = {"nodes": directory / "nodes.csv", "label": "team"}
    data = core.load(directory / "edges.csv", **source)
    source_arguments = [directory / "edges.csv", *(f"--{name}={value}" for name, value in source.items())]
    flags = [*source_arguments, f"--device={device}"]
    link_results = []
    print_times(
        "links",
        core=time_call(lambda: link_results.append(core.train(data, task="links", device=device))),
        command=time_command("run", *flags, "--task=links"),
        app=time_in_app([directory / "edges.csv"], DOWN_KEY + b"\r\rf", "finished"),
    )
    print_times(
        "recommend for one node",
        core=time_call(lambda: link_results[0].recommend(nodes="n1")),
        command=time_command("recommend", RunDirectory.list_all()[1].id, "--for=n1"),
        app=time_on_attached_run(RunDirectory.list_all()[1], b"o", "partners of"),
    )
    print_times(
        "trees",
        core=time_call(lambda: core.train(data, model="trees", device=device)),
        command=time_command("run", *flags, "--model=trees"),
    )
    print_times(
        "a number",
        core=time_call(lambda: core.train(data, label="x0", device=device)),
        command=time_command("run", *flags, "--label=x0"),
    )
    print_times(
        "suggest", core=time_call(lambda: core.suggest(data)), command=time_command("suggest", *source_arguments)
    )
    result = core.train(data, model="gcn", record=True, device=device)
    print_times(
        "explain a node",
        core=time_call(lambda: result.explain("n1")),
        command=time_command("explain", result.run, "n1"),
        app=time_on_attached_run(result.run_directory, b"6\r", "effect"),
    )
    return result.run_directory


def run_benchmark(device):
    for size, node_count in NODE_COUNTS.items():
        print(f"{size}: {node_count:,} nodes")
        (directory := Path(os.environ["GRAPHLEARN_HOME"], size)).mkdir()
        scale.write_graph(directory, node_count)
        time_readers(directory, node_count)
        time_exports(directory, time_training(directory, device))
