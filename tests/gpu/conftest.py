import sys

import torch

from tests.support.runs import forked_workers  # noqa: F401

# test_simulator.py runs test_placement.py and test_sharing.py in a process with the simulator. test_placement.py also
# runs on a real GPU.
IS_SIMULATED = "simulated_cuda" in sys.modules
collect_ignore = ["test_simulator.py"] if IS_SIMULATED else ["test_sharing.py"]
if not torch.cuda.is_available():
    collect_ignore.append("test_placement.py")
if IS_SIMULATED or not torch.cuda.is_available():
    collect_ignore += ["test_app.py"]
