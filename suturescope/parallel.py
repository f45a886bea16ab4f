"""Overlapping the stages of a stream, with flat memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

CORES = min(cv2.getNumberOfCPUs(), 8)
"""How many threads to compute on. OpenCV's count respects a container's quota, and Python's does not."""

Input = TypeVar("Input")
Output = TypeVar("Output")


def map_ahead(work: Callable[[Input], Output], inputs: Iterable[Input], workers: int) -> Iterator[Output]:
    """Like `map`, on threads that run a few items ahead. If `inputs` fails, the earlier results still come first."""
    pending: deque[Future[Output]] = deque()
    remaining, failure = iter(inputs), None
    with ThreadPoolExecutor(workers) as pool:
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    if failure:
        raise failure
