"""Model-level tasks: rehearsal, retraining, rollback and import."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Query, Request, Response
from starlette.concurrency import iterate_in_threadpool

from wordgraft.core.format_names import ImportFormat

from ...schemas.resources import RollbackRequest
from ..access import Role
from ..bodies import receive_body
from ..errors import UnsupportedMediaType
from ..estimates import estimate_upload
from ..limits import MIB
from ..parameters import ModelName, WaitQuery
from ..responses import TASK_ROUTE, respond_with_task
from ..routing import create_router
from ..state import get_node, get_reservation

router = create_router(Role.ADMIN, "training", "/models/{name}")

_IMPORT_CHUNK_BYTES = 4 * MIB
_IMPORT_BODY = {
    "required": True,
    "description": "The vector file, optionally gzipped.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.post("/rehearse", operation_id="rehearse", **TASK_ROUTE)
async def rehearse_model(request: Request, name: ModelName, options: WaitQuery) -> Response:
    """Queues a task that trains the entire rehearsal backlog."""
    task = await asyncio.to_thread(get_node(request).training.queue_rehearsal, name)
    return await respond_with_task(request, task, options)


@router.post("/retrain", operation_id="retrain", **TASK_ROUTE)
async def retrain_model(
    request: Request,
    name: ModelName,
    options: WaitQuery,
    settings: Annotated[dict[str, Any] | None, Body(examples=[{"window": 8}])] = None,
) -> Response:
    """Trains new weights on the stored documents, with the body's settings. Queries continue."""
    task = await asyncio.to_thread(get_node(request).training.queue_retrain, name, settings)
    return await respond_with_task(request, task, options)


@router.post("/rollback", operation_id="rollback", **TASK_ROUTE)
async def roll_back_model(
    request: Request, name: ModelName, body: RollbackRequest, options: WaitQuery
) -> Response:
    """Restores the weights and the documents of a retained version, as a new version."""
    task = await asyncio.to_thread(get_node(request).training.queue_rollback, name, body.version)
    return await respond_with_task(request, task, options)


@router.post(
    "/import",
    operation_id="import_vectors",
    openapi_extra={"requestBody": _IMPORT_BODY},
    **TASK_ROUTE,
)
async def import_vectors(
    request: Request,
    name: ModelName,
    options: WaitQuery,
    format: Annotated[ImportFormat | None, Query(description="Detected if unset.")] = None,
) -> Response:
    """Initializes an empty model from a vector file."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise UnsupportedMediaType(
            "Send the file as the body, not as multipart: --data-binary @FILE."
        )
    node = get_node(request)
    async with receive_body(request, node.config.max_body_bytes) as (body, size):
        await get_reservation(request).ensure_size(estimate_upload(size), has_timeout=False)
        chunks = iterate_in_threadpool(iter(partial(body.read, _IMPORT_CHUNK_BYTES), b""))
        task = await node.training.queue_import(name, chunks, format)
    return await respond_with_task(request, task, options)
