"""Each site's share of one gateway."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from grpc import StatusCode

from suturescope_services.calls import RefusedError
from suturescope_services.sites import Site

BURST_S = 2


class Limits:
    def __init__(self) -> None:
        self._allowances: dict[str, tuple[float, float]] = {}
        self._under_way: Counter[str] = Counter()

    @contextmanager
    def admitting(self, site: Site) -> Iterator[None]:
        """A token bucket for the rate of calls, and a cap on how many are under way."""
        rate, now = site.settings.calls_per_second, time.monotonic()
        most = max(1.0, rate * BURST_S)
        allowance, then = self._allowances.get(site.id, (most, now))
        allowance = min(most, allowance + (now - then) * rate)
        if allowance < 1:
            raise RefusedError(StatusCode.RESOURCE_EXHAUSTED, f"the site's limit is {rate:g} calls a second")
        if self._under_way[site.id] >= site.settings.calls_at_once:
            raise RefusedError(
                StatusCode.RESOURCE_EXHAUSTED, f"the site's limit is {site.settings.calls_at_once} calls at once"
            )
        self._allowances[site.id] = allowance - 1, now
        self._under_way[site.id] += 1
        try:
            yield
        finally:
            self._under_way[site.id] -= 1
