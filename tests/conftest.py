import os
from pathlib import Path

import pytest


def pytest_configure(config):
    """Apply the warning filters of pyproject.toml in workers and other subprocesses too."""
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


@pytest.fixture(autouse=True)
def storage_root(tmp_path, monkeypatch):
    """Give every test its own empty GRAPHLEARN_HOME."""
    monkeypatch.setenv("GRAPHLEARN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def block_network(monkeypatch):
    """Route all non-loopback HTTP requests, including those of workers, to a proxy that does not exist."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real datasets, from GRAPHLEARN_DATA."""
    directory = os.environ.get("GRAPHLEARN_DATA")
    if directory and Path(directory).is_dir():
        return Path(directory).resolve()
    reason = "needs real datasets: set GRAPHLEARN_DATA to the directory that contains them"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return request.param
