"""The event loop that links run on."""

import asyncio
import signal
from collections.abc import Coroutine
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from threading import current_thread, main_thread
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_loop(work: Coroutine[Any, Any, Result]) -> Result:
    """As `asyncio.run`, on a selector loop: Windows' default one cannot watch a socket.

    Where a loop is running already, as in a notebook, the work gets a thread of its own.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: run_loop(work)).result()
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)


async def beside(work: Coroutine[Any, Any, None], *chores: Coroutine[Any, Any, None]) -> None:
    """Do the work, and the chores meanwhile. The first to end, or to fail, ends them all."""
    tasks = [asyncio.create_task(each) for each in (work, *chores)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def run_service(work: Coroutine[Any, Any, None]) -> None:
    """Run until the work is done, or until SIGTERM or Ctrl-C cancels it, which is no error."""
    stop: Future[None] = Future()

    async def stopped() -> None:
        await asyncio.wrap_future(stop)

    def on_signal(*_: object) -> None:
        with suppress(InvalidStateError):
            stop.set_result(None)

    signals = (signal.SIGTERM, signal.SIGINT) if current_thread() is main_thread() else ()
    usual = {number: signal.signal(number, on_signal) for number in signals}
    try:
        run_loop(beside(work, stopped()))
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
