"""Downloads a version's vectors as a file."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from wordgraft.core import formats
from wordgraft.core.format_names import ExportFormat

from ...schemas.records import MAX_NUMBER
from ..access import Role
from ..downloads import DownloadResponse
from ..estimates import estimate_export
from ..parameters import ModelName, VersionQuery
from ..querying import resolve_snapshot
from ..routing import create_router

router = create_router(Role.READER, "files", "/models/{name}")

_MAX_SYNONYMS = 100
_TEXT, _BINARY = "text/plain; charset=utf-8", "application/octet-stream"
_SUFFIXES_AND_MEDIA_TYPES: dict[ExportFormat, tuple[str, str]] = {
    "word2vec": ("vec", _TEXT),
    "word2vec-binary": ("bin", _BINARY),
    "glove": ("glove.txt", _TEXT),
    "safetensors": ("safetensors", _BINARY),
    "embedding-layer": ("layer.safetensors", _BINARY),
    "projector": ("projector.zip", "application/zip"),
    "synonyms": ("synonyms.txt", _TEXT),
}
_CONTENT: dict[str, dict] = {media_type: {} for _, media_type in _SUFFIXES_AND_MEDIA_TYPES.values()}


@router.get(
    "/export",
    operation_id="export",
    response_class=Response,
    responses={200: {"content": _CONTENT}},
)
async def export_vectors(
    request: Request,
    name: ModelName,
    format: ExportFormat = "word2vec",
    limit: Annotated[
        int | None, Query(ge=1, le=MAX_NUMBER, description="Only the most frequent words.")
    ] = None,
    k: Annotated[int, Query(ge=1, le=_MAX_SYNONYMS, description="Maximum synonyms per word.")] = 5,
    min_score: Annotated[float, Query(ge=-1, le=1, description="Minimum synonym cosine.")] = 0.7,
    version: VersionQuery = None,
) -> Response:
    """Streams the file, most frequent word first. The Wordgraft-Version header has the version."""
    snapshot = await resolve_snapshot(request, name, version)
    open_chunks = partial(
        formats.export, snapshot.vectors, format, limit=limit, k=k, min_score=min_score
    )
    suffix, media_type = _SUFFIXES_AND_MEDIA_TYPES[format]
    headers = {
        "Wordgraft-Version": str(snapshot.version),
        "Content-Disposition": f'attachment; filename="{name}-v{snapshot.version}.{suffix}"',
    }
    return DownloadResponse(open_chunks, estimate_export(snapshot), media_type, headers)
