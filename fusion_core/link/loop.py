"""The event loop that links run on."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_loop(work: Coroutine[Any, Any, Result]) -> Result:
    """As `asyncio.run`, on a selector loop: Windows' default one cannot watch a socket."""
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)


async def beside(work: Coroutine[Any, Any, None], *chores: Coroutine[Any, Any, None]) -> None:
    """Do the work, and the endless chores meanwhile. An error in any of them ends them all."""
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

    async def stoppable() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        in_main_thread = threading.current_thread() is threading.main_thread()
        usual = {
            number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
            for number in (signal.SIGTERM, signal.SIGINT)
            if in_main_thread
        }
        try:
            with suppress(asyncio.CancelledError):
                await task
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)

    run_loop(stoppable())
