"""Runs a query: resolves its version, selects its thread and encodes its result."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from wordgraft.core.errors import InvalidInput

from ..serving.snapshot import Snapshot
from .responses import build_json_response
from .state import get_node, get_reservation

QueryFunction = Callable[[], dict[str, Any]]  # returns the response's fields other than `version`

_INLINE_SCAN_BYTES = 16 << 20  # about 280,000 words of 100 dimensions


async def resolve_snapshot(
    request: Request,
    name: str,
    version: int | None,
    alias_value: int | None = None,
    alias_name: str = "the body's `version`",
) -> Snapshot:
    """Return the model's snapshot at `version`, or else at `alias_value`, or else the newest.

    Raises InvalidInput if the two differ, and NotFound for an unknown model or version.
    """
    if version is None:
        version = alias_value
    elif alias_value not in (None, version):
        raise InvalidInput(f"`version` is {version}, but {alias_name} is {alias_value}. Omit one.")
    return await get_node(request).resolver.resolve_version(name, version)


def can_scan_inline(snapshot: Snapshot) -> bool:
    """Return whether one scan of `snapshot` is short enough to run on the event loop."""
    return snapshot.vectors.index.scan_bytes <= _INLINE_SCAN_BYTES


async def run_small_query(snapshot: Snapshot, compute: QueryFunction, is_inline: bool) -> Response:
    """Run `compute`, which scans at most once. `is_inline` avoids the switch to a thread."""
    if is_inline:
        return _build_response(snapshot, compute)
    return await asyncio.to_thread(_build_response, snapshot, compute)


async def run_query(
    request: Request, snapshot: Snapshot, compute: QueryFunction, memory_bytes: int
) -> Response:
    """Add `memory_bytes` to the request's reservation, then run `compute` in the thread pool."""
    reservation = get_reservation(request)
    await reservation.ensure_size(reservation.byte_count + memory_bytes)
    return await run_in_threadpool(_build_response, snapshot, compute)


def _build_response(snapshot: Snapshot, compute: QueryFunction) -> Response:
    return build_json_response({"version": snapshot.version, **compute()})


def format_scores(results: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{"word": word, "score": score} for word, score in results]
