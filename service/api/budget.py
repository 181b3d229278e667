"""The memory budget that large requests share. Use it from the event loop only."""

import asyncio
from collections import deque
from typing import Self

from . import limits
from .errors import ApiError


class MemoryBudget:
    """Grants a reservation, in order of arrival, while others hold less than `capacity_bytes`.

    The total is therefore below `capacity_bytes` plus one request. A request of any size can
    run, and the latest reservation granted can always grow, so growing cannot deadlock.
    """

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.reserved_bytes = 0
        self.waiters: deque[tuple[Reservation, int, asyncio.Future[None]]] = deque()

    def can_grant(self, reservation: Reservation) -> bool:
        return self.reserved_bytes - reservation.byte_count < self.capacity_bytes

    def resize_reservation(self, reservation: Reservation, byte_count: int) -> None:
        self.reserved_bytes += byte_count - reservation.byte_count
        reservation.byte_count = byte_count

    def grant_waiters(self) -> None:
        for reservation, byte_count, future in self.waiters:
            if not future.done() and self.can_grant(reservation):
                self.resize_reservation(reservation, byte_count)
                future.set_result(None)


class Reservation:
    """One request's share of a budget, as a context manager that releases it on exit."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self.byte_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.set_size(0)

    async def ensure_size(self, byte_count: int, has_timeout: bool = True) -> None:
        """Wait until at least `byte_count` bytes are reserved. Small amounts need no reservation.

        Raises a 429 if the queue is full, or after QUEUE_TIMEOUT_SECONDS if `has_timeout`.
        """
        if byte_count <= max(self.byte_count, limits.UNRESERVED_BYTES):
            return None
        budget = self._budget
        # The minimum share limits concurrency, so large requests cannot exhaust a thread pool.
        byte_count = max(byte_count, budget.capacity_bytes // limits.MAX_LARGE_REQUESTS)
        if budget.can_grant(self):
            return budget.resize_reservation(self, byte_count)
        if len(budget.waiters) >= limits.MAX_QUEUED_REQUESTS:
            raise _create_busy_error(byte_count)
        future = asyncio.get_running_loop().create_future()
        budget.waiters.append(waiter := (self, byte_count, future))
        try:
            await asyncio.wait_for(future, limits.QUEUE_TIMEOUT_SECONDS if has_timeout else None)
        except TimeoutError:
            raise _create_busy_error(byte_count) from None
        finally:
            budget.waiters.remove(waiter)

    def set_size(self, byte_count: int) -> None:
        """Record, without waiting, how much memory the request now holds."""
        if byte_count != self.byte_count:
            self._budget.resize_reservation(self, byte_count)
            self._budget.grant_waiters()


def _create_busy_error(byte_count: int) -> ApiError:
    message = (
        f"This request needs about {byte_count:,} bytes of memory, and other requests have "
        "reserved WORDGRAFT_REQUEST_MEMORY_BYTES. Retry after Retry-After seconds."
    )
    return ApiError(429, "server_busy", message)
