"""A live stream of frames: several at once across the replicas, answered in order."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Any

from suturescope.v1.segmentation_pb2 import (
    FRAME_STATE_DROPPED,
    SegmentedFrame,
    SegmentStreamRequest,
    SegmentStreamResponse,
)

IN_FLIGHT = 6
LIVE_IN_FLIGHT = 2
"""For frames that may be dropped. Fewer, since a frame that has been sent on is no longer the freshest."""
MOST_UNSENT = 64


async def in_order(
    requests: AsyncIterator[SegmentStreamRequest], segment: Callable[[SegmentStreamRequest], Awaitable[SegmentedFrame]]
) -> AsyncGenerator[SegmentStreamResponse, None]:
    """Reading stops while the replicas are busy or the caller is not taking its answers, which slows the caller."""
    answers: asyncio.Queue[asyncio.Task[SegmentStreamResponse] | None] = asyncio.Queue(MOST_UNSENT)
    slots, live_slots = asyncio.Semaphore(IN_FLIGHT), asyncio.Semaphore(LIVE_IN_FLIGHT)
    tasks: set[asyncio.Task[SegmentStreamResponse]] = set()

    async def answer(request: SegmentStreamRequest, superseded: asyncio.Future[None]) -> SegmentStreamResponse:
        own_slots = live_slots if request.drop_if_stale else slots
        if request.drop_if_stale:
            turn: asyncio.Future[Any] = asyncio.create_task(live_slots.acquire())
            await asyncio.wait([turn, superseded], return_when=asyncio.FIRST_COMPLETED)
            if turn.cancel():
                return SegmentStreamResponse(sequence=request.sequence, frame=SegmentedFrame(state=FRAME_STATE_DROPPED))
        try:
            return SegmentStreamResponse(sequence=request.sequence, frame=await segment(request))
        finally:
            own_slots.release()

    async def read() -> None:
        superseded = asyncio.get_running_loop().create_future()
        try:
            async for request in requests:
                superseded.set_result(None)
                superseded = asyncio.get_running_loop().create_future()
                if not request.drop_if_stale:
                    await slots.acquire()
                tasks.add(task := asyncio.create_task(answer(request, superseded)))
                await answers.put(task)
        except Exception:
            await answers.put(None)
            raise
        await answers.put(None)

    reader = asyncio.create_task(read())
    try:
        while task := await answers.get():
            yield await task
            tasks.discard(task)
        await reader
    finally:
        for unfinished in (reader, *tasks):
            unfinished.cancel()
        await asyncio.gather(reader, *tasks, return_exceptions=True)
