"""Probes, metrics and backups."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...schemas.resources import StatusResponse
from ..access import Role
from ..downloads import DownloadResponse
from ..errors import ApiError
from ..estimates import STREAM_BYTES
from ..responses import build_json_response
from ..routing import create_router
from ..state import get_app_state, get_node

public_router = create_router(Role.ANONYMOUS, "operations")
reader_router = create_router(Role.READER, "operations")
admin_router = create_router(Role.ADMIN, "operations")


@public_router.get("/health", operation_id="health", response_model=StatusResponse)
async def check_health(request: Request) -> Response:
    """Returns 200 while the process is running."""
    return build_json_response({"status": "available"})


@public_router.get("/ready", operation_id="ready", response_model=StatusResponse)
async def check_readiness(request: Request) -> Response:
    """Returns 200 once the kernels are compiled and every model is loaded."""
    if not get_node(request).is_ready:
        raise ApiError(503, "not_ready", "The service is loading kernels and models. Retry later.")
    return build_json_response({"status": "ready"})


@reader_router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Returns the metrics in Prometheus's text format."""
    body = generate_latest(get_app_state(request).metrics.registry)
    return Response(body, media_type=CONTENT_TYPE_LATEST)


@admin_router.get(
    "/backup",
    operation_id="backup",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def download_backup(request: Request) -> Response:
    """Streams a consistent snapshot of every model as a zip file, for `wordgraft restore`."""
    open_chunks = get_node(request).stream_backup
    headers = {"Content-Disposition": 'attachment; filename="wordgraft-backup.zip"'}
    return DownloadResponse(open_chunks, STREAM_BYTES, "application/zip", headers)
