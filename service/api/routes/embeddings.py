"""Sentence vectors, and the queries that use them."""

import asyncio
import base64
from typing import Any

from fastapi import Request, Response

from wordgraft.core.errors import InvalidInput

from ...schemas import queries as schemas
from ...schemas.embeddings import EmbeddingsRequest, EmbeddingsResponse
from ..access import Role
from ..estimates import estimate_document_search, estimate_vectors
from ..parameters import ModelName, VersionQuery
from ..querying import resolve_snapshot, run_query
from ..responses import encode_items, format_document
from ..routing import create_router
from ..state import get_node

reader_router = create_router(Role.READER, "texts")
admin_router = create_router(Role.ADMIN, "texts")


@reader_router.post("/v1/embeddings", operation_id="embeddings", response_model=EmbeddingsResponse)
async def compute_embeddings(
    request: Request, body: EmbeddingsRequest, version: VersionQuery = None
) -> Response:
    """Returns sentence vectors in the format of OpenAI's API."""
    snapshot = await resolve_snapshot(request, body.model, version, body.version)
    if body.dimensions not in (None, size := snapshot.vectors.vector_size):
        raise InvalidInput(
            f"`dimensions` is {body.dimensions}, but vectors have {size} dimensions."
        )
    texts = [body.input] if isinstance(body.input, str) else body.input

    def compute_result() -> dict[str, Any]:
        vectors, token_count = snapshot.vectors.sentences.embed_texts(texts)
        if body.encoding_format == "base64":
            encoded: list[Any] = [base64.b64encode(vector.tobytes()).decode() for vector in vectors]
        else:
            encoded = encode_items(vector.tolist() for vector in vectors)
        data = [{"object": "embedding", "index": i, "embedding": e} for i, e in enumerate(encoded)]
        usage = {"prompt_tokens": token_count, "total_tokens": token_count}
        return {"object": "list", "model": body.model, "data": data, "usage": usage}

    return await run_query(
        request, snapshot, compute_result, estimate_vectors(snapshot, len(texts))
    )


@reader_router.post(
    "/models/{name}/sentences",
    operation_id="sentence_vectors",
    response_model=schemas.SentencesResponse,
)
async def compute_sentence_vectors(
    request: Request, name: ModelName, body: schemas.SentencesRequest, version: VersionQuery = None
) -> Response:
    """Returns a unit vector for each text or list of tokens."""
    snapshot = await resolve_snapshot(request, name, version, body.version)

    def compute_result() -> dict[str, Any]:
        vectors = snapshot.vectors.sentence_vectors(body.texts)
        return {"vectors": encode_items(vector.tolist() for vector in vectors)}

    memory_bytes = estimate_vectors(snapshot, len(body.texts))
    return await run_query(request, snapshot, compute_result, memory_bytes)


@reader_router.post(
    "/models/{name}/text-similarity",
    operation_id="text_similarity",
    response_model=schemas.ScoreResponse,
)
async def compute_text_similarity(
    request: Request, name: ModelName, body: schemas.TextPairRequest, version: VersionQuery = None
) -> Response:
    """Returns the cosine similarity of the sentence vectors of `a` and `b`."""
    snapshot = await resolve_snapshot(request, name, version, body.version)

    def compute_result() -> dict[str, Any]:
        return {"score": snapshot.vectors.text_similarity(body.a, body.b)}

    return await run_query(request, snapshot, compute_result, estimate_vectors(snapshot, 2))


@admin_router.post(
    "/models/{name}/documents/nearest",
    operation_id="nearest_documents",
    response_model=schemas.NearestDocumentsResponse,
)
async def find_nearest_documents(
    request: Request, name: ModelName, body: schemas.TextRequest, version: VersionQuery = None
) -> Response:
    """Returns the stored documents most similar to a text. Scans every active document."""
    node, snapshot = get_node(request), await resolve_snapshot(request, name, version, body.version)

    def compute_result() -> dict[str, Any]:
        contents = node.documents.iterate_contents(name)
        scores = dict(snapshot.vectors.nearest_documents(body.content, contents, body.k))
        documents = node.documents.get_documents(name, list(scores))
        results = [{"score": scores[d.key], "document": format_document(d)} for d in documents]
        return {"results": results}

    model = await asyncio.to_thread(node.models.get_model, name)
    memory_bytes = estimate_document_search(snapshot, model, body.k)
    return await run_query(request, snapshot, compute_result, memory_bytes)
