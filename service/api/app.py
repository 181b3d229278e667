"""The FastAPI application factory."""

from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from ..node import Node
from ..schemas.uploads import PostedDocuments
from .access import Authorizer
from .budget import MemoryBudget
from .errors import register_error_handlers
from .metrics import Metrics
from .middleware import MetricsMiddleware, TrailingSlashMiddleware
from .routes import ROUTERS, pages
from .state import AppState


def create_app(node: Node) -> FastAPI:
    """Return the application that serves `node`. The caller closes `node`."""
    app = FastAPIOffline(
        title="Wordgraft",
        summary="word2vec that keeps learning",
        version=version("wordgraft"),
        docs_url=None,
        redoc_url=None,
        static_url=f"/{pages.SWAGGER_STATIC_PATH}",
        servers=[{"url": "."}],  # relative to openapi.json, so it includes a proxy's path prefix
        redirect_slashes=False,
        separate_input_output_schemas=False,
        # Traces would record URLs, which contain user data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    config, metrics = node.config, Metrics(node)
    app.state = AppState(  # type: ignore[assignment]
        node,
        Authorizer(config.admin_key, config.read_key),
        metrics,
        memory_budget=MemoryBudget(config.request_memory_bytes),
        download_budget=MemoryBudget(max(1, config.request_memory_bytes // 2)),
    )
    # include_router would add a level of matching and dispatch to every request.
    app.routes.extend(route for router in ROUTERS for route in router.routes)
    register_error_handlers(app)
    app.add_middleware(TrailingSlashMiddleware)
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    _extend_openapi_schema(app)
    return app


def _extend_openapi_schema(app: FastAPI) -> None:
    """Add the bearer scheme and the document types, which are parsed outside FastAPI."""
    generate_base_schema = app.openapi

    def generate_schema() -> dict[str, Any]:
        schema, template = generate_base_schema(), "#/components/schemas/{name}"
        _, components = msgspec.json.schema_components([PostedDocuments], ref_template=template)
        schema["components"]["schemas"] |= components
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return schema

    app.openapi = generate_schema  # type: ignore[method-assign]
