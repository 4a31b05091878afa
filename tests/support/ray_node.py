"""One node of a Ray cluster on loopback: `ray_node.py DIRECTORY [HEAD_ADDRESS]`. It exits when stdin closes."""

import os
import sys
from contextlib import suppress

import psutil

# Without the first variable, Ray listens on every interface and finds its own IP address by routing to a public one.
LOOPBACK_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
LOOPBACK = "127.0.0.1"


def kill_process_tree(root):
    for process in [*root.children(recursive=True), root]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main(directory, head_address=None):
    os.environ.update(LOOPBACK_ENVIRONMENT)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # Even with the dashboard and usage statistics off, this server queries cloud metadata addresses to detect its host.
    assert Node.start_api_server
    Node.start_api_server = lambda *_, **__: None
    options = {"gcs_address": head_address} if head_address else {"temp_dir": directory, "no_monitor": True}
    if not head_address:
        options["_system_config"] = {
            "health_check_period_ms": 500,
            "enable_metrics_collection": False,
            "kill_idle_workers_interval_ms": 0,  # each new worker would import torch again
        }
    parameters = RayParams(
        node_ip_address=LOOPBACK,
        num_cpus=1,
        num_gpus=0,
        resources={"TPU": 0},  # TPU autodetection also queries a metadata address
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        include_log_monitor=False,
        dashboard_agent_listen_port=0,
        min_worker_port=0,
        max_worker_port=0,
        **options,
    )
    try:
        node = Node(parameters, head=not head_address, shutdown_at_exit=False, spawn_reaper=False)
        print(node.gcs_address, flush=True)
        sys.stdin.read()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        kill_process_tree(psutil.Process())


if __name__ == "__main__":
    main(*sys.argv[1:])
