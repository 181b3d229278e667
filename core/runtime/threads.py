"""The CPU count and parallel maps."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

lazy import joblib  # Slow to import, and unused if the caller passes a thread count.


@functools.cache
def get_cpu_count() -> int:
    """Return the number of CPUs available under the affinity mask and the container's quota."""
    return int(joblib.cpu_count())


def map_prefetched[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[Result]:
    """Yield `function(item)` for `items` in order, computing up to `thread_count` in advance."""
    iterator = iter(items)
    yield from map(function, itertools.islice(iterator, 1))  # A single item starts no thread.
    with ThreadPoolExecutor(thread_count, "wordgraft-read") as pool:
        yield from pool.map(function, iterator, buffersize=thread_count)


def partition_range(length: int, min_length: int) -> list[tuple[int, int]]:
    """Split `range(length)` into (start, end) spans: one per CPU, of `min_length` or more each."""
    max_span_count = length // max(1, min_length)
    span_count = min(get_cpu_count(), max_span_count) if max_span_count > 1 else 1
    return list(itertools.pairwise(length * i // span_count for i in range(span_count + 1)))


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return `function(item)` for `items`, computed by the caller and a shared thread pool.

    The caller runs every item that the pool has not started, so a busy pool does not block it.
    """
    futures = [_get_shared_pool().submit(function, item) for item in items[1:]]
    results = [function(item) for item in items[:1]]
    for item, future in zip(items[1:], futures, strict=True):
        results.append(function(item) if future.cancel() else future.result())
    return results


@functools.cache
def _get_shared_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, get_cpu_count() - 1), "wordgraft-vectors")
