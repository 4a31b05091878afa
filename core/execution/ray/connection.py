"""Connect to the user's Ray cluster and check that it can run the jobs. Never starts a cluster."""

import logging
import os
import re
import socket
from contextlib import chdir
from importlib import metadata
from tempfile import TemporaryDirectory
from typing import Any

from core.errors import InputError, import_extra
from core.settings.training import Settings
from core.training import devices
from core.training.resource_estimates import MAX_THREAD_COUNT, ResourceEstimate

# By default, Ray waits many minutes for an address that accepts connections but is not a cluster.
TIMEOUT_ENVIRONMENT = {
    "RAY_NUM_REDIS_GET_RETRIES": "2",
    "RAY_py_gcs_connect_timeout_s": "3",
    "RAY_gcs_server_request_timeout_seconds": "15",
}
CONNECT_TIMEOUT_SECONDS, PROBE_TIMEOUT_SECONDS = 5, 180
# Ray uses gRPC, whose servers answer the HTTP/2 connection preface with a SETTINGS frame.
HTTP2_PREFACE, HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"

_connected_addresses: list[str] = []  # holds the address while this module owns the process's single Ray connection


def _make_ray_error(message: str) -> InputError:
    return InputError(message, "ray")


def _check_reachable(address: str) -> None:
    """Raise InputError unless a gRPC server answers at `address`.

    Also rejects Ray's special addresses "local" and "auto", which start or discover a cluster.
    """
    match = re.fullmatch(r"(?:ray://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise _make_ray_error(
            f"ray must be the address of a running cluster, HOST:PORT or ray://HOST:PORT; got {address!r}."
        )
    try:
        with socket.create_connection((match[1].strip("[]"), int(match[2])), CONNECT_TIMEOUT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(HTTP2_PREFACE)
                if connection.recv(9)[3:4] != HTTP2_SETTINGS:
                    raise OSError("another service has that port (Ray's are usually 6379, and 10001 for ray://)")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise _make_ray_error(
            f'No Ray cluster answers at {address}: {cause}. Check it, or run here: --ray ""'
        ) from error


def connect_to_cluster(address: str) -> Any:
    """Connect to `address`, check that every node has this release of the package, and return the `ray` module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.update({name: os.environ.get(name, value) for name, value in TIMEOUT_ENVIRONMENT.items()})
    ray = import_extra("ray", "ray")
    if ray.is_initialized() and _connected_addresses == [address]:
        return ray
    close_connection()
    _check_reachable(address)
    if ray.is_initialized():  # the calling script owns this connection, so it is never shut down here
        if (connected_address := ray.get_runtime_context().gcs_address) != address:
            raise _make_ray_error(
                f"This script has joined the cluster at {connected_address}. Name that, or call ray.shutdown() first."
            )
        _check_nodes(ray)
        return ray
    _connected_addresses.append(address)
    try:
        # Ray prepends the working directory to the nodes' import path, where a `core` directory would shadow this
        # package.
        with TemporaryDirectory() as empty_directory, chdir(empty_directory):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        _check_nodes(ray)
    except Exception as error:
        close_connection()
        if isinstance(error, InputError):
            raise
        cause = " ".join(str(error).split())[:600].rstrip(".")
        remedy = "HOST:PORT works from a machine of the cluster; from any other, use ray://HOST:10001 with ray[client]."
        raise _make_ray_error(f"Cannot join the Ray cluster at {address}: {cause}. {remedy}") from error
    return ray


def close_connection() -> None:
    """Shut down the Ray connection if this module opened it."""
    if _connected_addresses:
        _connected_addresses.clear()
        import_extra("ray", "ray").shutdown()


def _list_compute_nodes(ray: Any) -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def make_node_affinity(node_id: str) -> Any:
    """Return a hard affinity for `node_id`. Ray often ignores a soft affinity, even if the node has capacity."""
    return import_extra("ray.util.scheduling_strategies", "ray").NodeAffinitySchedulingStrategy(node_id, soft=False)


def _check_nodes(ray: Any) -> None:
    def get_installed_version() -> str:  # nested, so that it is pickled by value and can be loaded without this package
        from importlib import import_module, metadata

        try:
            import_module("core.execution.ray.remote_task")
            return metadata.version("graphlearn-tui")
        except ImportError as error:
            return f"none that works: {error}"

    nodes, local_version = _list_compute_nodes(ray), metadata.version("graphlearn-tui")
    if not nodes:
        raise _make_ray_error("The cluster has no node with a CPU to train on. Add one.")
    version_refs = [
        ray.remote(get_installed_version)
        .options(num_cpus=0, scheduling_strategy=make_node_affinity(node["NodeID"]))
        .remote()
        for node in nodes
    ]
    ready_refs = ray.wait(version_refs, num_returns=len(version_refs), timeout=PROBE_TIMEOUT_SECONDS)[0]
    for node, version_ref in zip(nodes, version_refs, strict=True):
        try:
            node_version = ray.get(version_ref) if version_ref in ready_refs else local_version
        except ray.exceptions.RayError:  # a lost node is not fatal
            continue
        if node_version != local_version:
            hostname = node["NodeManagerHostname"]
            raise _make_ray_error(
                f"Every node needs graphlearn-tui {local_version}, and {hostname} has {node_version}. Install it there."
            )


def compute_task_resources(ray: Any, settings: Settings, estimate: ResourceEstimate) -> dict[str, int]:
    """Return the Ray resources for one trial with `settings` and `estimate`: its CPU threads, or a GPU."""
    device = settings.device
    if ":" in device:
        raise InputError(f"On a cluster, Ray picks the GPU. Use device cuda in place of {device}.", "device")
    node_resources = [node["Resources"] for node in _list_compute_nodes(ray)]
    gpu_node_resources = [resources for resources in node_resources if resources.get("GPU", 0) >= 1]
    if device == "cuda" and not gpu_node_resources:
        raise InputError("device cuda cannot be used: the cluster has no GPU. Use --device cpu or auto.", "device")
    if gpu_node_resources and devices.should_use_gpu(settings, estimate):
        return {"num_cpus": 1, "num_gpus": 1}
    max_core_count = max((int(resources["CPU"]) for resources in node_resources), default=1)
    thread_count = settings.threads or (MAX_THREAD_COUNT if estimate.is_large_dataset else 1)
    return {"num_cpus": min(max_core_count, thread_count), "num_gpus": 0}
