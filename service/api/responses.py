"""JSON responses that msgspec encodes directly, without FastAPI's response validation."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import Request, Response

from ..errors import NotFound, Unavailable
from ..schemas.records import StoredDocument, Task
from ..schemas.resources import DocumentResponse
from .parameters import WaitOptions
from .state import get_node, get_reservation

# Decorator arguments for a route that returns `respond_with_task`.
TASK_ROUTE: dict[str, Any] = {
    "status_code": 202,
    "response_model": Task,
    "response_description": "Durably stored and queued",
    "responses": {200: {"model": Task, "description": "With `wait`: the finished task"}},
}


def build_json_response(content: Any, status: int = 200) -> Response:
    """Encode built-in types and dataclasses. The route's `response_model` documents them."""
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def encode_items(items: Iterable[Any]) -> list[msgspec.Raw]:
    """Encode `items` one at a time, which limits peak memory and lets other threads run."""
    return [msgspec.Raw(msgspec.json.encode(item)) for item in items]


def format_document(document: StoredDocument) -> dict[str, Any]:
    return DocumentResponse.from_document(document).model_dump(exclude_unset=True)


async def wait_for_task(request: Request, task: Task, options: WaitOptions) -> Task:
    """Return `task` when it is done, or its current state when `options` end the wait."""
    if not options.should_wait or options.timeout == 0:
        return task
    get_reservation(request).set_size(0)  # the body is stored, and the wait may be long
    tasks = get_node(request).tasks
    with suppress(TimeoutError):
        async with asyncio.timeout(options.timeout):
            return await tasks.wait_for_task(task)
    # The write is already stored, so a failure to refresh its task must not fail the request.
    with suppress(NotFound, Unavailable):
        return await asyncio.to_thread(tasks.get_task, task.id)
    return task


async def respond_with_task(request: Request, task: Task, options: WaitOptions) -> Response:
    """Return `task` with status 200 if the request waited until it was done, and otherwise 202."""
    task = await wait_for_task(request, task, options)
    return build_json_response(task, 200 if task.done and options.should_wait else 202)
