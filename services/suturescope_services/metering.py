"""A replica's measurements. Each goes to exactly one gateway, so their sum is right however replicas come and go."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from suturescope_services.routing import handle_of

REPORT_EVERY_S = 1.0
MOST_WAITING = 100_000


class Observation(NamedTuple):
    metric: str
    labels: tuple[str, ...]
    value: float


class Meter:
    def __init__(self, service: str) -> None:
        self._service = service
        self._waiting: deque[Observation] = deque(maxlen=MOST_WAITING)
        self._reporter: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._reporter = self._reporter or asyncio.create_task(self._report())

    def record(self, metric: str, *labels: str, value: float = 1) -> None:
        self._waiting.append(Observation(metric, labels, value))

    def stage(self, stage: str, model: str, seconds: float) -> None:
        self.record("stage_seconds", self._service, model, stage, value=seconds)

    @contextmanager
    def timing(self, stage: str, model: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stage(stage, model, time.perf_counter() - start)

    async def _report(self) -> None:
        while True:
            await asyncio.sleep(REPORT_EVERY_S)
            if observations := [self._waiting.popleft() for _ in range(len(self._waiting))]:
                with suppress(Exception):  # Losing a second of figures is better than counting it twice.
                    await handle_of("gateway").observe.remote(observations)
