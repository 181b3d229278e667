"""Generated clients name their methods after the OpenAPI operation ids, so these never change."""

from fastapi.routing import APIRoute

from tests.api.helpers import read_json
from wordgraft.service.api.routes import ROUTERS

RELEASE_0_1_OPERATION_IDS = {
    "GET /backup": "backup",
    "GET /health": "health",
    "GET /metrics": "metrics",
    "GET /models": "list_models",
    "DELETE /models/{name}": "delete_model",
    "GET /models/{name}": "get_model",
    "PUT /models/{name}": "create_model",
    "GET /models/{name}/analogy": "analogy",
    "GET /models/{name}/attention": "attention",
    "DELETE /models/{name}/documents": "delete_documents",
    "GET /models/{name}/documents": "list_documents",
    "POST /models/{name}/documents": "post_documents",
    "POST /models/{name}/documents/nearest": "nearest_documents",
    "GET /models/{name}/drift": "drift",
    "GET /models/{name}/export": "export",
    "POST /models/{name}/import": "import_vectors",
    "GET /models/{name}/map": "word_map",
    "GET /models/{name}/neighbors": "neighbors",
    "POST /models/{name}/odd-one-out": "odd_one_out",
    "GET /models/{name}/predict": "predict",
    "POST /models/{name}/predict": "predict_from_body",
    "POST /models/{name}/rehearse": "rehearse",
    "POST /models/{name}/retrain": "retrain",
    "POST /models/{name}/rollback": "rollback",
    "POST /models/{name}/search": "search",
    "POST /models/{name}/sentences": "sentence_vectors",
    "GET /models/{name}/similarity": "similarity",
    "POST /models/{name}/text-similarity": "text_similarity",
    "GET /models/{name}/tree": "tree",
    "GET /models/{name}/versions": "list_versions",
    "GET /models/{name}/versions/{number}": "get_version",
    "PATCH /models/{name}/versions/{number}": "keep_version",
    "GET /models/{name}/vocabulary": "vocabulary",
    "GET /models/{name}/word": "get_word",
    "GET /ready": "ready",
    "GET /tasks": "list_tasks",
    "GET /tasks/{id}": "get_task",
    "POST /v1/embeddings": "embeddings",
}
LATER_OPERATION_IDS = {
    "POST /tasks/{id}/cancel": "cancel_task",
    "POST /tasks/{id}/retry": "retry_task",
}


def test_operation_ids_match_published_list(make_api):
    operation_ids = {
        f"{method.upper()} {path}": operation["operationId"]
        for path, operations in read_json(make_api().get("/openapi.json"))["paths"].items()
        for method, operation in operations.items()
    }
    assert operation_ids == RELEASE_0_1_OPERATION_IDS | LATER_OPERATION_IDS


def test_every_documented_route_declares_its_operation_id():
    for router in ROUTERS:
        for route in router.routes:
            assert isinstance(route, APIRoute)
            assert route.operation_id or not route.include_in_schema, route.path
