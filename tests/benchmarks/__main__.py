import argparse
import importlib
import os
import tempfile

DEFAULT_GROUPS = ("epochs", "eigenmaps", "small_mlp", "reading", "scale", "growth", "terminal", "reviewing", "features")
SCORE_GROUPS = ("accuracy", "defaults", "comparing", "explaining", "labelling", "generalization")
LARGE_GROUPS = ("sampling", "five_million", "links")
GPU_GROUPS = ("gpu_epochs", "gpu_sampling", "gpu_runs")

parser = argparse.ArgumentParser(
    description="Time graphlearn-tui against other libraries. Real data needs GRAPHLEARN_DATA."
)
parser.add_argument(
    "groups",
    nargs="*",
    metavar="GROUP",
    help=f"any of: {', '.join(DEFAULT_GROUPS)}; or {', '.join(LARGE_GROUPS + SCORE_GROUPS + GPU_GROUPS)}",
)
parser.add_argument("--device", default="cpu")
arguments = parser.parse_args()
if not os.environ.get("GRAPHLEARN_DATA"):
    parser.error("set GRAPHLEARN_DATA to the directory of real datasets")
for group in arguments.groups or (DEFAULT_GROUPS if arguments.device == "cpu" else GPU_GROUPS):
    with tempfile.TemporaryDirectory() as storage_root:
        os.environ["GRAPHLEARN_HOME"] = storage_root
        importlib.import_module(f"tests.benchmarks.{group}").run_benchmark(arguments.device)
