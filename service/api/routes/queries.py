"""Word queries: neighbors, analogies, lookups and prediction."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

from fastapi import Query, Request, Response

from wordgraft.core import vectors as core

from ...schemas import queries as schemas
from ...schemas.queries import ResultsResponse
from ...serving.snapshot import Snapshot
from .. import estimates
from ..access import Role
from ..parameters import (
    FilterQuery,
    Limit,
    ModelName,
    Offset,
    ResultCountQuery,
    VersionQuery,
    WordQuery,
)
from ..querying import can_scan_inline, format_scores, resolve_snapshot, run_query, run_small_query
from ..responses import encode_items
from ..routing import create_router

router = create_router(Role.READER, "queries", "/models/{name}")

_MAX_INLINE_RESULTS = 100


def _convert_filter(filters: schemas.QueryFilter) -> core.Filter:
    return core.Filter.from_options(
        filters.restrict_vocab, filters.prefix, filters.allow, filters.deny, filters.min_score
    )


async def _run_single_search(request: Request, snapshot: Snapshot, query: core.Query) -> Response:
    def compute_result() -> dict[str, Any]:
        return {"results": format_scores(snapshot.vectors.search([query])[0])}

    if query.method == "3cosadd" and query.filter.allows_all and query.topn <= _MAX_INLINE_RESULTS:
        return await run_small_query(snapshot, compute_result, can_scan_inline(snapshot))
    memory_bytes = estimates.estimate_results(query.topn)
    if query.method == "3cosmul":
        memory_bytes += estimates.estimate_scoring(snapshot)
    return await run_query(request, snapshot, compute_result, memory_bytes)


@router.get("/neighbors", operation_id="neighbors", response_model=ResultsResponse)
async def find_neighbors(
    request: Request,
    name: ModelName,
    word: WordQuery,
    *,
    k: ResultCountQuery = 10,
    version: VersionQuery = None,
    filters: FilterQuery,
) -> Response:
    """Returns the exact nearest neighbors of `word` by cosine similarity."""
    query = core.Query(word, (), k, filter=_convert_filter(filters))
    return await _run_single_search(request, await resolve_snapshot(request, name, version), query)


@router.get("/analogy", operation_id="analogy", response_model=ResultsResponse)
async def solve_analogy(
    request: Request,
    name: ModelName,
    a: WordQuery,
    b: WordQuery,
    c: WordQuery,
    *,
    k: ResultCountQuery = 10,
    method: schemas.Method = "3cosadd",
    version: VersionQuery = None,
    filters: FilterQuery,
) -> Response:
    """Returns the words that best complete "`a` is to `b` as `c` is to ..."."""
    query = core.Query([b, c], [a], k, method, _convert_filter(filters))
    return await _run_single_search(request, await resolve_snapshot(request, name, version), query)


@router.get("/similarity", operation_id="similarity", response_model=schemas.ScoreResponse)
async def compute_similarity(
    request: Request, name: ModelName, a: WordQuery, b: WordQuery, version: VersionQuery = None
) -> Response:
    """Returns the cosine similarity of the words `a` and `b`."""
    snapshot = await resolve_snapshot(request, name, version)
    vectors = snapshot.vectors
    # The spelling suggestions for an unknown word scan the entire vocabulary.
    is_inline = can_scan_inline(snapshot) or (a in vectors and b in vectors)
    return await run_small_query(snapshot, lambda: {"score": vectors.similarity(a, b)}, is_inline)


@router.get("/word", operation_id="get_word", response_model=schemas.WordResponse)
async def get_word(
    request: Request, name: ModelName, word: WordQuery, version: VersionQuery = None
) -> Response:
    """Returns the normalized form, the count and the vector of `word`."""
    snapshot = await resolve_snapshot(request, name, version)

    def compute_result() -> dict[str, Any]:
        normalized_word, count, vector = snapshot.vectors.entry(word)
        return {"word": normalized_word, "count": count, "vector": vector.tolist()}

    is_inline = can_scan_inline(snapshot) or word in snapshot.vectors
    return await run_small_query(snapshot, compute_result, is_inline)


def _convert_terms(terms: list[schemas.Term]) -> list[Any]:
    return [
        (term.word or term.vector, term.weight) if isinstance(term, schemas.WeightedTerm) else term
        for term in terms
    ]


def _batch_queries(
    snapshot: Snapshot, queries: list[schemas.SearchQuery]
) -> Iterator[list[core.Query]]:
    """Group consecutive `queries` into batches that need about SEARCH_BATCH_BYTES each."""
    batch, batch_bytes = [], 0
    for query in queries:
        positive, negative = _convert_terms(query.positive), _convert_terms(query.negative)
        batch.append(core.Query(positive, negative, query.k, query.method, _convert_filter(query)))
        batch_bytes += estimates.estimate_query(snapshot, query)
        if batch_bytes >= estimates.SEARCH_BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


@router.post("/search", operation_id="search", response_model=schemas.SearchResponse)
async def search_words(
    request: Request, name: ModelName, body: schemas.SearchRequest, version: VersionQuery = None
) -> Response:
    """Runs a batch of queries, each with weighted words or vectors, and filters."""
    snapshot = await resolve_snapshot(request, name, version, body.version)

    def compute_result() -> dict[str, Any]:
        batches = map(snapshot.vectors.search, _batch_queries(snapshot, body.queries))
        return {"results": encode_items(map(format_scores, chain.from_iterable(batches)))}

    memory_bytes = estimates.estimate_search(snapshot, body.queries)
    return await run_query(request, snapshot, compute_result, memory_bytes)


@router.post("/odd-one-out", operation_id="odd_one_out", response_model=schemas.OddOneOutResponse)
async def find_outlier(
    request: Request, name: ModelName, body: schemas.OddOneOutRequest, version: VersionQuery = None
) -> Response:
    """Returns the one of `words` that is least similar to their mean."""
    snapshot = await resolve_snapshot(request, name, version, body.version)

    def compute_result() -> dict[str, Any]:
        ranking = snapshot.vectors.rank_by_centrality(body.words)
        return {"word": ranking[-1].word, "results": format_scores(ranking)}

    memory_bytes = estimates.estimate_vectors(snapshot, len(body.words))
    return await run_query(request, snapshot, compute_result, memory_bytes)


@router.get("/vocabulary", operation_id="vocabulary", response_model=schemas.VocabularyResponse)
async def list_vocabulary(
    request: Request,
    name: ModelName,
    prefix: schemas.BoundedString = "",
    offset: Offset = 0,
    limit: Limit = 100,
    version: VersionQuery = None,
) -> Response:
    """Returns a page of the served words that start with `prefix`, most frequent first."""
    snapshot = await resolve_snapshot(request, name, version)

    def compute_result() -> dict[str, Any]:
        words, total = snapshot.vectors.page(prefix, offset, limit)
        results = [{"word": word, "count": count} for word, count in words]
        return {"results": results, "offset": offset, "limit": limit, "total": total}

    return await run_query(request, snapshot, compute_result, estimates.estimate_results(limit))


async def _run_prediction(
    request: Request, snapshot: Snapshot, context: schemas.Text, k: int
) -> Response:
    def compute_result() -> dict[str, Any]:
        return {"results": format_scores(snapshot.vectors.predict(context, k))}

    memory_bytes = estimates.estimate_scoring(snapshot) + estimates.estimate_results(k)
    return await run_query(request, snapshot, compute_result, memory_bytes)


@router.get("/predict", operation_id="predict", response_model=ResultsResponse)
async def predict_words(
    request: Request,
    name: ModelName,
    text: Annotated[str, Query(description="The token `_` marks the position; default: the end.")],
    k: ResultCountQuery = 10,
    version: VersionQuery = None,
) -> Response:
    """Returns the most probable words at a position in `text`, by the model's output layer."""
    return await _run_prediction(request, await resolve_snapshot(request, name, version), text, k)


@router.post("/predict", operation_id="predict_from_body", response_model=ResultsResponse)
async def predict_words_from_body(
    request: Request, name: ModelName, body: schemas.TextRequest, version: VersionQuery = None
) -> Response:
    """Predicts words for `text` or `tokens`. With `window="document"`, it completes a basket."""
    snapshot = await resolve_snapshot(request, name, version, body.version)
    return await _run_prediction(request, snapshot, body.content, body.k)
