"""Posting, listing and deleting documents."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from ...schemas.records import MAX_NAME_BYTES, MAX_NUMBER, Selection
from ...schemas.resources import DocumentResponse, PageResponse
from ...schemas.uploads import parse_date
from ..access import Role
from ..bodies import receive_body
from ..estimates import estimate_documents, estimate_upload
from ..limits import MAX_PAGE_SIZE
from ..parameters import Limit, ModelName, Offset, WaitQuery
from ..parsing import CHUNK_BYTES, DocumentBatch, parse_content_type, read_documents
from ..responses import (
    TASK_ROUTE,
    build_json_response,
    encode_items,
    format_document,
    respond_with_task,
)
from ..routing import create_router
from ..state import get_node, get_reservation

router = create_router(Role.ADMIN, "documents", "/models/{name}/documents")

_INLINE_BYTES = 64 << 10  # parsing this much is faster than switching to a thread
_REQUEST_BODY = {
    "required": True,
    "description": "Any of these may be gzipped.",
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/PostedDocuments"},
            "example": {"documents": ["Otters swim home.", {"id": "7", "text": "Ferns grow."}]},
        },
        "text/plain": {"schema": {"type": "string"}, "example": "One document\non each line"},
        "application/x-ndjson": {"schema": {"type": "string"}},
    },
}

_Identifiers = list[Annotated[str, Field(max_length=MAX_NAME_BYTES, pattern=r"^[^\x00]*$")]]


class _DocumentFilter(BaseModel):
    id: _Identifiers = Field([], max_length=MAX_PAGE_SIZE, description="Any of these ids.")
    label: _Identifiers = Field([], max_length=MAX_PAGE_SIZE, description="Any of these labels.")
    task: int | None = Field(None, ge=0, le=MAX_NUMBER, description="Posted by this task.")
    before: str | None = Field(None, description="Dated before this ISO 8601 date or time.")

    def build_selection(self) -> Selection:
        before = None if self.before is None else parse_date(self.before)
        return Selection(self.id, self.label, self.task, before)


@router.post(
    "", operation_id="post_documents", openapi_extra={"requestBody": _REQUEST_BODY}, **TASK_ROUTE
)
async def post_documents(request: Request, name: ModelName, options: WaitQuery) -> Response:
    """Stores documents and trains on them. Creates a missing model with default settings."""
    node = get_node(request)
    body_format, codec = parse_content_type(request.headers.get("content-type", ""))
    max_body_bytes, max_json_bytes = node.config.max_body_bytes, node.config.max_json_bytes
    if body_format in ("json", "unspecified") and max_json_bytes < max_body_bytes:
        upload = receive_body(request, max_json_bytes, "Send NDJSON or text/plain, which stream.")
    else:
        upload = receive_body(request, max_body_bytes)
    async with upload as (body, size):
        batches = read_documents(body, body_format, codec, max_json_bytes)
        task = await node.documents.add_documents(name, _iterate_batches(request, batches, size))
    return await respond_with_task(request, task, options)


async def _iterate_batches(
    request: Request, batches: Iterator[DocumentBatch], body_size: int
) -> AsyncIterator[DocumentBatch]:
    """Parse a small body on the event loop, and a large one in threads, within the budget."""
    if body_size <= _INLINE_BYTES:
        for batch in batches:
            yield batch
        return
    # No timeout: a client cannot always resend a stream, and the body is already on disk.
    reservation = get_reservation(request)
    await reservation.ensure_size(estimate_upload(body_size), has_timeout=False)
    buffered_bytes = 0
    async for batch in iterate_in_threadpool(batches):
        buffered_bytes = 0 if batch else buffered_bytes + CHUNK_BYTES
        await reservation.ensure_size(estimate_upload(body_size, buffered_bytes), has_timeout=False)
        yield batch


@router.get("", operation_id="list_documents", response_model=PageResponse[DocumentResponse])
async def list_documents(
    request: Request,
    name: ModelName,
    filters: Annotated[_DocumentFilter, Query()],
    offset: Offset = 0,
    limit: Limit = 20,
) -> Response:
    """Returns the active documents that match every given filter, oldest first."""
    node = get_node(request)
    model = await asyncio.to_thread(node.models.get_model, name)
    await get_reservation(request).ensure_size(estimate_documents(model, limit))

    def build_response() -> Response:
        page = node.documents.list_documents(name, filters.build_selection(), offset, limit)
        results = encode_items(map(format_document, page.results))
        return build_json_response(
            {"results": results, "offset": offset, "limit": limit, "total": page.total}
        )

    return await run_in_threadpool(build_response)


@router.delete("", operation_id="delete_documents", **TASK_ROUTE)
async def delete_documents(
    request: Request,
    name: ModelName,
    filters: Annotated[_DocumentFilter, Query()],
    options: WaitQuery,
    purge: Annotated[bool, Query(description="Also erase the text and old versions.")] = False,
) -> Response:
    """Deletes the documents that match every given filter. At least one filter is required."""
    documents, selection = get_node(request).documents, filters.build_selection()
    task = await asyncio.to_thread(documents.delete_documents, name, selection, purge)
    return await respond_with_task(request, task, options)
