"""Threads for long work, which gives way to whatever a person is waiting for."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Value = TypeVar("Value")


class StoppedError(Exception):
    """Nobody is waiting for this work any more."""


class Background:
    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, initializer=_give_way)

    async def run(self, work: Callable[[Callable[[], None]], Value]) -> Value:
        """`work` gets a function to call now and then, which raises `StoppedError` once this has been cancelled."""
        stopped = threading.Event()

        def stop_if_cancelled() -> None:
            if stopped.is_set():
                raise StoppedError

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, stop_if_cancelled)
        finally:
            stopped.set()


def _give_way() -> None:
    # On Linux a priority belongs to a thread, and passes to the threads that it starts.
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
