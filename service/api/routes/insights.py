"""Model inspection: drift, 2D projections, attention weights and the Huffman tree."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Query, Request, Response

from wordgraft.core.vectors import insights, outline

from ...errors import NotFound
from ...schemas import queries as schemas
from ...schemas.records import MAX_NUMBER
from ..access import Role
from ..estimates import estimate_results, estimate_scoring, estimate_vectors
from ..limits import MAX_PAGE_SIZE
from ..parameters import ModelName, ResultCountQuery, VersionQuery, WordQuery
from ..querying import format_scores, resolve_snapshot, run_query
from ..routing import create_router
from ..state import get_node

router = create_router(Role.READER, "insights", "/models/{name}")

_MAX_TREE_DEPTH = 12


@router.get("/drift", operation_id="drift", response_model=schemas.DriftResponse)
async def get_drift(
    request: Request,
    name: ModelName,
    word: WordQuery,
    from_version: Annotated[int, Query(alias="from", ge=0, le=MAX_NUMBER)],
    to: VersionQuery = None,
    version: VersionQuery = None,
    k: ResultCountQuery = 10,
) -> Response:
    """Compares the neighbors of `word` in two versions. `to` is an alias of `version`."""
    snapshot = await resolve_snapshot(request, name, version, to, "`to`")
    baseline = await resolve_snapshot(request, name, from_version)

    def compute_result() -> dict[str, Any]:
        drift = insights.drift(baseline.vectors, snapshot.vectors, word, k)
        neighbors = {"before": format_scores(drift.before), "after": format_scores(drift.after)}
        return {"from_version": baseline.version, **vars(drift), **neighbors}

    return await run_query(request, snapshot, compute_result, estimate_results(2 * k))


@router.get("/map", operation_id="word_map", response_model=schemas.MapResponse)
async def get_word_map(
    request: Request,
    name: ModelName,
    word: schemas.Word | None = None,
    k: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 50,
    version: VersionQuery = None,
) -> Response:
    """Returns 2D coordinates of `word` and its neighbors, or else of the most frequent words."""
    snapshot = await resolve_snapshot(request, name, version)

    def compute_result() -> dict[str, Any]:
        return {"results": insights.word_map(snapshot.vectors, word, k)}

    return await run_query(request, snapshot, compute_result, estimate_vectors(snapshot, k))


@router.get("/attention", operation_id="attention", response_model=schemas.AttentionResponse)
async def get_attention(
    request: Request, name: ModelName, word: WordQuery, version: VersionQuery = None
) -> Response:
    """Returns the attention weight of `word` for each time gap, in a time-aware model."""
    snapshot = await resolve_snapshot(request, name, version)

    def compute_result() -> dict[str, Any]:
        gaps, weights = snapshot.vectors.attention(word)
        return {
            "word": snapshot.vectors.entry(word)[0],
            "time_unit": snapshot.vectors.settings.time_unit,
            "gaps": gaps.tolist(),
            "weights": weights.tolist(),
        }

    return await run_query(request, snapshot, compute_result, memory_bytes=0)


@router.get("/tree", operation_id="tree", response_model=schemas.TreeResponse)
async def get_tree(
    request: Request,
    name: ModelName,
    depth: Annotated[int, Query(ge=0, le=_MAX_TREE_DEPTH)] = 6,
    version: VersionQuery = None,
) -> Response:
    """Returns the Huffman tree down to `depth`, with this version's changes to it."""
    snapshot, parent_vectors = await resolve_snapshot(request, name, version), None
    record = await asyncio.to_thread(get_node(request).versions.get_version, name, snapshot.version)
    if outline.needs_parent(record.report.tree) and record.parent is not None:
        with suppress(NotFound):
            parent_vectors = (await resolve_snapshot(request, name, record.parent)).vectors

    def compute_result() -> dict[str, Any]:
        root = outline.tree_outline(snapshot.vectors, depth, record.report.tree, parent_vectors)
        return {"parent": record.parent, "root": root}

    memory_bytes = estimate_scoring(snapshot) + estimate_results(2**depth)
    return await run_query(request, snapshot, compute_result, memory_bytes)
