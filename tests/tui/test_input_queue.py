import asyncio
import threading
from types import SimpleNamespace

from core.errors import RunError
from tui.input_queue import InputQueue


async def test_a_cancelled_call_that_then_fails_logs_nothing():
    logged_errors, may_fail = [], threading.Event()
    asyncio.get_running_loop().set_exception_handler(lambda _, context: logged_errors.append(context))

    def send_call(call, on_progress):
        if call == "failing":
            may_fail.wait()
            raise RunError("The worker died.")
        return call

    queue = InputQueue(None, SimpleNamespace(send_call=send_call), None, None, None)
    task = asyncio.create_task(queue.send_call("failing"))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    may_fail.set()
    assert await queue.send_call("next") == "next"
    assert task.cancelled() and not logged_errors
