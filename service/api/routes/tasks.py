"""Reading, canceling and retrying tasks. Admin only, since a task's error may quote a document."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response

from ...schemas.records import MODEL_NAME_PATTERN, Task, TaskStatus
from ...schemas.resources import PageResponse
from ..access import Role
from ..parameters import Limit, Offset, ResourceId, WaitQuery
from ..responses import TASK_ROUTE, respond_with_task, wait_for_task
from ..routing import create_router
from ..state import get_node

router = create_router(Role.ADMIN, "tasks", "/tasks")


@router.get("", operation_id="list_tasks")
def list_tasks(
    request: Request,
    model: Annotated[str | None, Query(pattern=MODEL_NAME_PATTERN)] = None,
    status: TaskStatus | None = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> PageResponse[Task]:
    """Returns the tasks that match `model` and `status`, newest first."""
    page = get_node(request).tasks.list_tasks(model, status, offset, limit)
    return PageResponse(results=page.results, offset=offset, limit=limit, total=page.total)


@router.get("/{id}", operation_id="get_task")
async def get_task(request: Request, id: ResourceId, options: WaitQuery) -> Task:
    task = await asyncio.to_thread(get_node(request).tasks.get_task, id)
    return await wait_for_task(request, task, options)


@router.post("/{id}/cancel", operation_id="cancel_task")
async def cancel_task(request: Request, id: ResourceId, options: WaitQuery) -> Task:
    """Stops a queued, running or failed task immediately, and discards its documents."""
    return await asyncio.to_thread(get_node(request).tasks.cancel_task, id)


@router.post("/{id}/retry", operation_id="retry_task", **TASK_ROUTE)
async def retry_task(request: Request, id: ResourceId, options: WaitQuery) -> Response:
    """Queues a failed task again, with its documents."""
    task = await asyncio.to_thread(get_node(request).tasks.retry_task, id)
    return await respond_with_task(request, task, options)
