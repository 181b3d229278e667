"""Reading a model's versions, and exempting them from retention."""

from fastapi import Request

from ...schemas.resources import KeepRequest, PageResponse, VersionResponse
from ..access import Role
from ..parameters import Limit, ModelName, Offset, ResourceId
from ..routing import create_router
from ..state import get_node

reader_router = create_router(Role.READER, "versions", "/models/{name}/versions")
admin_router = create_router(Role.ADMIN, "versions", "/models/{name}/versions")


@reader_router.get("", operation_id="list_versions")
def list_versions(
    request: Request, name: ModelName, offset: Offset = 0, limit: Limit = 100
) -> PageResponse[VersionResponse]:
    """Returns the retained versions, newest first."""
    page = get_node(request).versions.list_versions(name, offset, limit)
    results = [VersionResponse.from_version(version) for version in page.results]
    return PageResponse(results=results, offset=offset, limit=limit, total=page.total)


@reader_router.get("/{number}", operation_id="get_version")
def get_version(request: Request, name: ModelName, number: ResourceId) -> VersionResponse:
    return VersionResponse.from_version(get_node(request).versions.get_version(name, number))


@admin_router.patch("/{number}", operation_id="keep_version")
def keep_version(
    request: Request, name: ModelName, number: ResourceId, body: KeepRequest
) -> VersionResponse:
    """Sets whether the version is exempt from retention."""
    version = get_node(request).versions.set_keep(name, number, body.keep)
    return VersionResponse.from_version(version)
