"""The routes, one module per resource. An explicit `operation_id` keeps each id stable."""

from . import (
    documents,
    embeddings,
    export,
    insights,
    models,
    operations,
    pages,
    queries,
    tasks,
    training,
    versions,
)

# Routes are matched in this order, so the most frequently used come first.
ROUTERS = [
    queries.router,
    operations.public_router,
    documents.router,
    embeddings.reader_router,
    tasks.router,
    embeddings.admin_router,
    export.router,
    insights.router,
    models.reader_router,
    models.admin_router,
    versions.reader_router,
    versions.admin_router,
    training.router,
    operations.reader_router,
    operations.admin_router,
    pages.reference_router,
    pages.dashboard_router,
]
