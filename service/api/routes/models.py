"""Creating, reading and deleting models."""

from typing import Annotated

from fastapi import Body, Request, Response

from wordgraft.core.settings import Settings

from ...schemas.records import ModelInfo
from ...schemas.resources import PageResponse
from ..access import Role
from ..limits import MAX_PAGE_SIZE
from ..parameters import Limit, ModelName, Offset
from ..routing import create_router
from ..state import get_node

reader_router = create_router(Role.READER, "models", "/models")
admin_router = create_router(Role.ADMIN, "models", "/models")


@reader_router.get("", operation_id="list_models")
def list_models(
    request: Request, offset: Offset = 0, limit: Limit = MAX_PAGE_SIZE
) -> PageResponse[ModelInfo]:
    models = get_node(request).models.list_models()
    results = models[offset : offset + limit]
    return PageResponse(results=results, offset=offset, limit=limit, total=len(models))


@reader_router.get("/{name}", operation_id="get_model")
def get_model(request: Request, name: ModelName) -> ModelInfo:
    return get_node(request).models.get_model(name)


@admin_router.put(
    "/{name}",
    operation_id="create_model",
    status_code=201,
    responses={200: {"model": ModelInfo, "description": "The model exists with these settings"}},
)
def create_model(
    request: Request,
    name: ModelName,
    response: Response,
    settings: Annotated[Settings | None, Body(examples=[{"min_count": 1}])] = None,
) -> ModelInfo:
    """Creates a model. An omitted setting has the default of the architecture."""
    model, is_new = get_node(request).models.create_model(name, settings or Settings())
    response.status_code = 201 if is_new else 200
    return model


@admin_router.delete("/{name}", operation_id="delete_model", status_code=204)
def delete_model(request: Request, name: ModelName) -> None:
    """Deletes the model with its documents and versions."""
    get_node(request).models.delete_model(name)
