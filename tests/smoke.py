"""Exercise the installed package without its extras, where torch has no upper bound. `make smoke` runs this."""

import asyncio
import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

import core
from tui.app import GraphlearnApp


def check_training():
    for settings in ({"model": "gcn"}, {"model": "gat"}, {"model": "sage", "batch_size": 64}, {"model": "trees"}):
        result = core.train("block-model", epochs=30, **settings)
        assert result.metrics["test"]["accuracy"] > result.baseline["test"]["accuracy"] + 0.2, settings
    assert len(result.explain(result.data.ids[0])) > 0
    assert core.train("block-model", task="links", epochs=5).metrics["test"]["auc"] > 0.6


def check_command_line(directory):
    output_path = directory / "predictions.csv"
    command = ["compare", "karate", "--seeds", "1", "--epochs", "10", "--workers", "1", "--predictions", output_path]
    subprocess.run([Path(sys.executable).with_name("graphlearn-tui"), *command], check=True, capture_output=True)
    assert len(pd.read_csv(output_path)) == 34


async def check_app():
    async with GraphlearnApp().run_test() as pilot:
        await pilot.pause()
        assert type(pilot.app.screen).__name__ == "DatasetScreen"


if __name__ == "__main__":
    warnings.simplefilter("error", FutureWarning)
    with TemporaryDirectory() as temporary_directory:
        os.environ["GRAPHLEARN_HOME"] = f"{temporary_directory}/home"
        check_training()
        check_command_line(Path(temporary_directory))
        asyncio.run(check_app())
    print(f"The smoke test passed on torch {torch.__version__}.")
