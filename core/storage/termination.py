"""Stop a run or a study, and kill its worker if it does not respond."""

import time

from core.storage import locks
from core.storage.record import SAVING_PHASE
from core.storage.run import RunDirectory
from core.storage.study import StudyDirectory
from core.training.events import Status

RESPONSE_TIMEOUT_SECONDS, SAVE_TIMEOUT_SECONDS = 1.8, 120.0
WORKER_KILLED_MESSAGE = "Its worker was killed. Resume to continue from the last checkpoint."


def stop_and_wait(directory: RunDirectory | StudyDirectory) -> None:
    """Request a stop and block until `directory` is inactive, or kill its worker after a timeout if possible.

    A run in a study only receives the request, because its worker also executes other runs.
    """
    directory.request_stop()
    if isinstance(directory, RunDirectory) and directory.record.batch:
        return
    request_time = response_time = time.monotonic()
    while directory.read_state().is_active:
        now, phase = time.monotonic(), directory.read_phase()
        if phase and phase.name == SAVING_PHASE and now - request_time < SAVE_TIMEOUT_SECONDS:
            response_time = now
        if now - response_time > RESPONSE_TIMEOUT_SECONDS:
            kill_owner(directory)
            return
        time.sleep(0.02)


def kill_owner(directory: RunDirectory | StudyDirectory) -> None:
    """Kill the worker that owns `directory` and mark its runs as stopped.

    Files are replaced atomically, so only the work since the last checkpoint is lost.
    """
    state = directory.read_state()
    if not (state.is_active and locks.kill_worker(state.worker)):
        return
    deadline = time.monotonic() + 10
    while locks.is_held(state.worker) and time.monotonic() < deadline:
        time.sleep(0.005)
    for owned_directory in [*(directory.runs if isinstance(directory, StudyDirectory) else []), directory]:
        with owned_directory.lock_for_update():
            current_state = owned_directory.read_state()
            if current_state.status == Status.INTERRUPTED and current_state.worker == state.worker:
                owned_directory.set_state(status=Status.STOPPED, error=WORKER_KILLED_MESSAGE)
