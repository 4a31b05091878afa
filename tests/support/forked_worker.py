"""Real workers that start instantly: a fork server imports torch once and forks a worker on each request."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_server_lock = threading.Lock()


@cache
def _get_fork_server():
    client_socket, server_socket = socket.socketpair()
    command = [sys.executable, "-P", __file__, str(server_socket.fileno())]
    with server_socket:
        return client_socket, subprocess.Popen(command, pass_fds=[server_socket.fileno()], stdin=subprocess.DEVNULL)


class ForkedWorker:
    """A substitute for a worker's Popen object. `prelude` is Python source that the worker executes first."""

    def __init__(self, command, stderr, env, prelude="", **_):
        (child_stdin, parent_stdin), (parent_stdout, child_stdout) = os.pipe(), os.pipe()
        request = {"token": command[-1], "env": env, "cwd": str(Path.cwd()), "prelude": prelude}
        with _server_lock:
            channel = _get_fork_server()[0]
            socket.send_fds(channel, [b"."], [child_stdin, child_stdout, stderr])
            channel.sendall(json.dumps(request).encode() + b"\n")
            self.process = psutil.Process(int(channel.recv(32)))
        os.write(parent_stdin, b".")
        os.close(child_stdin)
        os.close(child_stdout)
        self.stdin, self.stdout = os.fdopen(parent_stdin, "wb", 0), os.fdopen(parent_stdout, "rb", 0)

    def poll(self):
        return None if self.process.is_running() else 0

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()

    def wait(self):
        while self.poll() is None:
            time.sleep(0.002)


def _serve_requests(channel):
    import gc

    import core
    from core.storage import stored_data
    from core.training.tracing import recorder  # noqa: F401
    from core.worker import handler, main  # noqa: F401

    # The first training run imports many more modules. If a GPU is visible, a backward pass or CUDA initialization here
    # would break both in the forked children, so these models use no gradients.
    for name, model in (("karate", "label-propagation"), ("circles", "majority")):
        core.train(name, model=model, device="cpu")
    stored_data.get_library_versions()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(channel, 1, 3)[1]:
        with channel.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (child_pid := os.fork()):
            try:
                channel.close()
                os.setsid()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for target_descriptor, descriptor in enumerate(descriptors):
                    os.dup2(descriptor, target_descriptor)
                    os.close(descriptor)
                os.environ.clear()
                os.environ.update(request["env"])
                os.chdir(request["cwd"])
                os.read(0, 1)  # wait until the test has a handle on this process, which may then exit at any time
                exec(request["prelude"], {})
                main.main(request["token"])
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        channel.sendall(b"%d" % child_pid)
    os._exit(0)


if __name__ == "__main__":
    _serve_requests(socket.socket(fileno=int(sys.argv[1])))
