"""The worker process. It serves calls on its standard streams until the client disconnects and training ends."""

import faulthandler
import gc
import os
import sys
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection

from core import custom_code, progress
from core.errors import GraphlearnError, RunError
from core.storage import locks
from core.worker.calls import ProgressUpdate, Reply


class _ClientConnection:
    def __init__(self) -> None:
        self.call_pipe, self.reply_pipe = Connection(0, writable=False), Connection(os.dup(1), readable=False)
        os.dup2(2, 1)  # redirect stdout to stderr, so that library output cannot corrupt the replies

    def send_message(self, message: Reply | ProgressUpdate) -> None:
        with suppress(BrokenPipeError):
            self.reply_pipe.send(message)

    def report_progress(self, message: str, fraction: float | None) -> None:
        self.send_message(ProgressUpdate(message, fraction))


def _to_user_error(error: Exception) -> GraphlearnError:
    if isinstance(error, GraphlearnError):
        return error
    traceback.print_exc()
    if isinstance(error, MemoryError):
        return RunError("Out of memory. The data is too large for this machine.")
    return RunError(f"{type(error).__name__}: {error}")


def main(token: str) -> None:
    """Serve calls until the client disconnects. `token` identifies this worker's lock file."""
    faulthandler.enable()
    warnings.simplefilter("ignore", append=True)  # filters from PYTHONWARNINGS take precedence
    client, worker_lock = _ClientConnection(), locks.WorkerLock(token)
    worker_lock.write_pid_file()

    gc.disable()  # garbage collection frees nothing during these imports, and takes a sixth of their time
    import torch

    from core.inference.predictions import save_predictions
    from core.model_selection.plan import Plan
    from core.worker.handler import RequestHandler

    gc.freeze()
    gc.enable()
    handler = RequestHandler(worker_lock, client.report_progress)
    locks.remove_stale_locks()
    while True:
        try:
            call, allowed_references = client.call_pipe.recv()
        except EOFError:
            break
        custom_code.register_trusted_references(allowed_references)
        try:
            with progress.use_listener(progress.make_throttled_listener(client.report_progress)):
                response = handler.handle_call(call)
        except Exception as error:
            client.send_message(Reply(error=_to_user_error(error)))
            continue
        if not isinstance(response, Plan):
            client.send_message(Reply(response))
            continue
        assert response.directory
        client.send_message(Reply(response.directory.id, is_training=True))
        with suppress(OSError):
            os.ftruncate(2, 0)  # otherwise an earlier call's traceback would be reported as the cause of a later crash
        # If this raises, the process exits, and its active runs show as interrupted, with the error.
        response.execute_plan(save_predictions)
        del response
        if torch.cuda.is_initialized():  # only process exit frees all GPU memory
            break
        client.send_message(Reply())
    worker_lock.release_lock()
    os._exit(0)  # unloading torch takes half a second, and there is nothing left to save


if __name__ == "__main__":
    main(sys.argv[1])
