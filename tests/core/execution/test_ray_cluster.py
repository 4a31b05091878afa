"""Tests against a real two-node Ray cluster on loopback."""

import secrets
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil
import pytest

import core
from core.execution.job import TIMEOUT_MESSAGE, Job
from core.execution.ray import connection
from core.execution.ray.cluster import _RemoteFunctions
from core.execution.ray.mirror import DirectoryDelta
from core.settings.training import Settings
from core.storage import history
from core.storage.frames import MAX_FRAME_COUNT, FrameStore
from core.storage.run import CHECKPOINT_FILENAME, RunDirectory
from core.training.resource_estimates import estimate_resources
from tests.support import ray_node
from tests.support.runs import (
    ENDLESS_EPOCH_COUNT,
    assert_results_equal,
    read_history,
    start_run,
    wait_for_epoch,
    wait_until,
    wait_until_ended,
)


@pytest.fixture(autouse=True, scope="module")
def restrict_ray_to_loopback():
    with pytest.MonkeyPatch.context() as monkeypatch:
        # So that other users cannot connect.
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        for name, value in (ray_node.LOOPBACK_ENVIRONMENT | connection.TIMEOUT_ENVIRONMENT | token).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("PYTHONWARNINGS")  # as errors, Ray's own deprecations end its agents
        assert not pytest.importorskip("ray._private.ray_constants").ENABLE_RAY_CLUSTER
        yield


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        # Unix socket paths have a length limit.
        directory = stack.enter_context(TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        nodes, address = [], []
        for _ in range(2):
            command = [sys.executable, "-P", ray_node.__file__, directory, *address]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            node = stack.enter_context(
                subprocess.Popen(command, cwd=directory, text=True, start_new_session=True, **pipes)
            )
            nodes.append(psutil.Process(node.pid))
            address = [node.stdout.readline().strip()]
            assert address[0].startswith(ray_node.LOOPBACK)
        yield SimpleNamespace(address=address[0], nodes=nodes)


@pytest.fixture(scope="class")
def address(cluster):
    """Connect to the cluster as a script would, so that the nodes import torch once for all tests in the class."""
    import ray

    ray.init(cluster.address, log_to_driver=False)
    yield cluster.address
    ray.shutdown()


@contextmanager
def train_in_thread(**values):
    """Train a recorded run in a thread, and stop it when the block exits."""
    thread = threading.Thread(target=core.train, kwargs={"data": "karate", "record": True, **values})
    thread.start()
    run = wait_until(RunDirectory.list_all)[0]
    try:
        yield run
    finally:
        run.request_stop()
        thread.join()


class TestConnectedDriver:
    def test_a_scripts_sweep_equals_the_local_one_and_writes_nothing(self, address, storage_root):
        settings = {"vary": {"lr": [0.01, 0.1, 1e9]}, "optimizer": "sgd", "epochs": 20, "seeds": 2}
        remote, local = core.sweep("karate", ray=address, **settings), core.sweep("karate", **settings)
        assert [entry.status for entry in remote] == ["finished", "finished", "diverged"]
        assert_results_equal(remote.best, local.best)
        assert not storage_root.exists()

    def test_a_remote_run_is_controlled_stopped_and_resumed_like_a_local_one(self, address):
        with train_in_thread(ray=address, epochs=ENDLESS_EPOCH_COUNT) as run:
            run.update_control(paused=True)
            wait_until((run.get_seed_directory() / CHECKPOINT_FILENAME).exists)
            run.request_lr_change(0.003)
            wait_until(lambda: run.reload_record().settings.lr_changes)
            run.request_step()
            wait_for_epoch(run, min(run.settings.lr_schedule))
        state = run.read_state()
        assert state.status == "stopped"
        with (run.get_seed_directory() / history.LOG_FILENAME).open("ab") as log:
            log.write(b'{"epoch":')
        epochs = state.seeds[0].epochs + 150
        assert_results_equal(core.resume(run.id, epochs=epochs), core.train(**run.reload_record().config_values))
        frame_store = FrameStore(run.get_seed_directory())
        assert frame_store.read_scene().sample_count == 34
        assert (
            frame_store.list_epochs()[0] == 0
            and frame_store.read_frame(epochs)
            and len(frame_store.list_epochs()) <= MAX_FRAME_COUNT + 1
        )

    def test_the_budget_ends_running_and_waiting_trials(self, address):
        result = core.train("karate", ray=address, epochs=ENDLESS_EPOCH_COUNT, seeds=5, budget=0.5, record=True)
        assert [(seed.status, seed.error) for seed in result.per_seed] == [("stopped", TIMEOUT_MESSAGE)] * 5

    def test_errors_are_raised_before_any_directory_is_created(self, address, storage_root, monkeypatch):
        for device, message in {"cuda": "the cluster has no GPU", "cuda:1": "Ray picks the GPU"}.items():
            with pytest.raises(core.InputError, match=message):
                core.train("karate", ray=address, device=device, record=True)
        monkeypatch.setattr(connection, "metadata", SimpleNamespace(version=lambda _: "99.0"))
        with pytest.raises(core.InputError, match=r"Every node needs graphlearn-tui 99\.0"):
            core.train("karate", ray=address, record=True)
        assert not storage_root.exists()

    def test_nothing_listens_or_connects_beyond_loopback(self, address, cluster):
        hosts = []
        for process in [
            psutil.Process(),
            *(child for node in cluster.nodes for child in node.children(recursive=True)),
        ]:
            with suppress(psutil.NoSuchProcess):
                hosts += [
                    endpoint.ip
                    for connection in process.net_connections()
                    for endpoint in (connection.laddr, connection.raddr)
                    if endpoint
                ]
        assert {host.removeprefix("::ffff:") for host in hosts} - {"::1"} == {ray_node.LOOPBACK}


def test_a_sweep_survives_a_node_failure(cluster, forked_workers, tmp_path, monkeypatch):
    (tmp_path / "core").mkdir()
    (tmp_path / "core" / "__init__.py").write_text("raise ImportError('the user has a core of their own')")
    monkeypatch.chdir(tmp_path)
    # Two trials start paused, and so occupy both nodes for as long as the test needs.
    forked_workers.prelude = (
        "from core.storage import record; record.Control.__init__.__defaults__ = (True, 0, False, False, None)"
    )
    settings = {"vary": {"lr": [0.01, 0.02, 0.03]}, "epochs": 40}
    sweep = start_run("karate", "sweep", ray=cluster.address, **settings)

    def get_checkpointed_runs():
        return [run for run in sweep.runs if (run.get_seed_directory() / CHECKPOINT_FILENAME).exists()]

    wait_until(lambda: len(get_checkpointed_runs()) == 2)
    for run in (paused_runs := get_checkpointed_runs()):
        run.update_control(paused=True, steps=10)
        wait_until(
            lambda run=run: (
                10 in FrameStore(run.get_seed_directory()).list_epochs() and read_history(run).latest.epoch == 10
            )
        )
    ray_node.kill_process_tree(cluster.nodes[1])
    for run in sweep.runs:
        run.update_control(paused=False)

    assert wait_until_ended(sweep).status == "finished"
    for name, local in core.sweep("karate", **settings).results.items():
        assert_results_equal(core.open_run(name), local)
    start_counts = sorted(
        (run.get_seed_directory() / history.LOG_FILENAME).read_text().count('"start"') for run in paused_runs
    )
    assert start_counts == [1, 2]


@pytest.mark.parametrize("address", ["local", "auto", "127.0.0.1", "http://127.0.0.1:1", "127.0.0.1:99999"])
def test_only_the_address_of_a_running_cluster_is_taken(address):
    with pytest.raises(core.InputError, match="must be the address of a running cluster"):
        core.train("karate", ray=address)


def test_an_address_where_nothing_answers():
    with socket.socket() as unused_socket:
        unused_socket.bind((ray_node.LOOPBACK, 0))
        with pytest.raises(core.InputError, match="No Ray cluster answers"):
            core.train("karate", ray="{}:{}".format(*unused_socket.getsockname()))


def test_an_address_where_something_else_answers():
    with socket.create_server((ray_node.LOOPBACK, 0)) as server:

        def send_http_error():
            with server.accept()[0] as connection:
                connection.recv(100)
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=send_http_error, daemon=True).start()
        with pytest.raises(core.InputError, match="another service has that port"):
            core.train("karate", ray="{}:{}".format(*server.getsockname()))


def test_missing_ray_gives_installation_instructions(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(core.InputError, match=r'pip install "\.\[ray\]"'):
        core.train("karate", ray="127.0.0.1:1")


@pytest.mark.parametrize(
    ("device", "size", "expected_resources"),
    [("cuda", 100, (1, 1)), ("auto", 100, (1, 0)), ("auto", 100_000, (1, 1)), ("cpu", 300_000, (8, 0))],
)
def test_resources_requested_per_trial(device, size, expected_resources):
    node_resources = {"CPU": 8}, {"CPU": 4, "GPU": 2}
    ray = SimpleNamespace(nodes=lambda: [{"Alive": True, "Resources": resources} for resources in node_resources])
    settings = Settings(task="classify", model="mlp", input="features", hidden=(64, 64), device=device)
    estimate = estimate_resources(core.load("moons", size=size), settings)
    assert tuple(connection.compute_task_resources(ray, settings, estimate).values()) == expected_resources


def test_a_process_that_has_had_a_gpu_is_not_used_again(monkeypatch):
    import ray

    monkeypatch.setattr(
        connection, "compute_task_resources", lambda _, settings, estimate: {"num_gpus": int(settings.device == "cuda")}
    )
    monkeypatch.setattr(ray.remote_function.RemoteFunction, "options", lambda function, **_: function)
    trainers = _RemoteFunctions(ray)
    limits = [trainers.get_function(Job(Settings(device=device), 0))[0]._max_calls for device in ("cuda", "cpu")]
    assert limits == [1, 0]


def test_a_node_cannot_write_outside_the_run(tmp_path):
    with pytest.raises(core.RunError, match="does not belong"):
        DirectoryDelta(written_files={"../other.safetensors": b""}).apply_to(tmp_path / "seed-0")
    assert not (tmp_path / "other.safetensors").exists()
