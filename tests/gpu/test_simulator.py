"""The simulator patches torch irreversibly, so the tests that use it run in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

GPU_TESTS_DIRECTORY = Path(__file__).parent


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="needs Linux, and no real GPU")
@pytest.mark.parametrize("selection", ["gpu/test_placement.py", "gpu/test_sharing.py", "core/models -k cuda"])
def test_on_the_simulated_gpu(selection):
    path = os.pathsep.join(filter(None, [str(GPU_TESTS_DIRECTORY / "simulator"), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *f"tests/{selection}".split()]
    env = os.environ | {"PYTHONPATH": path}
    process = subprocess.run(command, cwd=GPU_TESTS_DIRECTORY.parents[1], env=env, capture_output=True, text=True)
    assert process.returncode == 0 and "skipped" not in process.stdout, process.stdout + process.stderr
