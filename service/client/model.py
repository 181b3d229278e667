"""Operations on one model: settings, documents, training, versions and vector files."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import IO, Any

from wordgraft.core.documents import Events
from wordgraft.core.format_names import ExportFormat

from ..schemas.records import ModelInfo, Task
from ..schemas.resources import DocumentResponse, PageResponse, VersionResponse
from .connection import PathOrFile, TransferCallback, encode_json
from .queries import RemoteQueries
from .waiting import wait_for_task

# Text, tokens, events, or `{id?, text}` or `{id?, tokens, times?}` with `date` and `labels`.
DocumentInput = str | Sequence[str] | Events | Mapping[str, Any]
StringFilter = str | Sequence[str] | None  # matches any of the values; None matches everything

_CHUNK_BYTES = 1 << 20
_FLUSH_INTERVAL_SECONDS = 1.0  # so that a slow iterator does not cause the upload timeout


class RemoteModel(RemoteQueries):
    """A handle to one model.

    A method with `wait` returns its task once the new version is served, and raises TaskFailed
    if the task fails. With `wait=False` it returns once the task is stored.
    """

    def create(self, **settings: Any) -> ModelInfo:
        """Create and return the model. Raises Refused if it exists with different `settings`."""
        return self._connection.request(ModelInfo, "PUT", self._path, settings)

    def info(self) -> ModelInfo:
        """Return the model's size and settings. Raises NotFound."""
        return self._connection.get(ModelInfo, self._path)

    def drop(self) -> None:
        """Delete the model with its documents and versions. Raises NotFound."""
        self._connection.request_bytes("DELETE", self._path)

    def add(self, documents: Iterable[DocumentInput], *, wait: bool = True) -> Task:
        """Stream `documents` as one task. If iterating them raises, none is stored."""
        if isinstance(documents, str | Mapping | Events):
            documents = [documents]
        path, chunks = f"{self._path}/documents", _encode_ndjson(documents)
        task = self._connection.upload(path, chunks, "application/x-ndjson")
        return wait_for_task(self._connection, task) if wait else task

    def documents(
        self,
        *,
        id: StringFilter = None,
        label: StringFilter = None,
        task: int | None = None,
        before: date | str | None = None,
        offset: int = 0,
        limit: int = 20,
    ) -> PageResponse[DocumentResponse]:
        """Return a page of the documents that match `id`, `label`, `task` and `before`."""
        params = _build_selection(id, label, task, before) | {"offset": offset, "limit": limit}
        return self._get_resource(PageResponse[DocumentResponse], "documents", **params)

    def delete_documents(
        self,
        *,
        id: StringFilter = None,
        label: StringFilter = None,
        task: int | None = None,
        before: date | str | None = None,
        purge: bool = False,
        wait: bool = True,
    ) -> Task:
        """Delete the matching documents. `purge` also erases their text and the old versions."""
        selection = _build_selection(id, label, task, before)
        return self._submit_task("DELETE", "documents", wait, **selection, purge=purge)

    def rehearse(self, *, wait: bool = True) -> Task:
        """Train the model's entire rehearsal backlog."""
        return self._submit_task("POST", "rehearse", wait)

    def retrain(self, *, wait: bool = True, **settings: Any) -> Task:
        """Train new weights on the stored documents, with `settings` overriding the model's."""
        return self._submit_task("POST", "retrain", wait, settings)

    def rollback(self, version: int, *, wait: bool = True) -> Task:
        """Restore the weights and documents of `version` as a new version. Raises NotFound."""
        return self._submit_task("POST", "rollback", wait, {"version": version})

    def import_vectors(
        self,
        file: PathOrFile,
        format: str | None = None,
        *,
        wait: bool = True,
        progress: TransferCallback | None = None,
    ) -> Task:
        """Initialize an empty model from the vectors in `file`. `format` is detected if None."""
        if isinstance(file, str | os.PathLike):
            with Path(file).open("rb") as binary_file:
                return self.import_vectors(binary_file, format, wait=wait, progress=progress)
        path, chunks = f"{self._path}/import", _read_chunks(file, progress)
        task = self._connection.upload(path, chunks, "application/octet-stream", format=format)
        return wait_for_task(self._connection, task) if wait else task

    def export(
        self,
        to: PathOrFile,
        format: ExportFormat = "word2vec",
        *,
        limit: int | None = None,
        k: int | None = None,
        min_score: float | None = None,
        progress: TransferCallback | None = None,
    ) -> int:
        """Write the vectors to `to`, gzipped if it ends in .gz. Return the bytes received.

        `limit` exports only the most frequent words. `k` and `min_score` select synonyms.
        """
        use_gzip = isinstance(to, str | os.PathLike) and Path(to).suffix == ".gz"
        params = {"format": format, "limit": limit, "k": k, "min_score": min_score}
        params["version"] = self.pinned_version
        return self._connection.download(f"{self._path}/export", to, progress, use_gzip, **params)

    def versions(self, offset: int = 0, limit: int = 100) -> PageResponse[VersionResponse]:
        """Return a page of the retained versions, newest first."""
        params = {"offset": offset, "limit": limit}
        return self._get_resource(PageResponse[VersionResponse], "versions", **params)

    def version(self, number: int) -> VersionResponse:
        """Return the metadata and training report of version `number`. Raises NotFound."""
        return self._get_resource(VersionResponse, f"versions/{number}")

    def keep(self, number: int, keep: bool = True) -> VersionResponse:
        """Set whether version `number` is exempt from retention, and return it."""
        path = f"{self._path}/versions/{number}"
        return self._connection.request(VersionResponse, "PATCH", path, {"keep": keep})

    def _submit_task(
        self, method: str, route: str, wait: bool, body: Any = None, **params: Any
    ) -> Task:
        task = self._connection.request(Task, method, f"{self._path}/{route}", body, **params)
        return wait_for_task(self._connection, task) if wait else task


def _build_selection(
    id: StringFilter, label: StringFilter, task: int | None, before: date | str | None
) -> dict[str, Any]:
    # The query string would omit an empty list, which would widen a deletion.
    for name, values in ("id", id), ("label", label):
        if values is not None and len(values) == 0:
            raise ValueError(f"`{name}` must not be empty; omit it to match any {name}.")
    before = before.isoformat() if isinstance(before, date) else before
    return {"id": id, "label": label, "task": task, "before": before}


def _read_chunks(file: IO[bytes], progress: TransferCallback | None) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk
        if progress:
            progress(len(chunk))


def _encode_ndjson(documents: Iterable[DocumentInput]) -> Iterator[bytes]:
    chunk, flush_time = bytearray(), time.monotonic() + _FLUSH_INTERVAL_SECONDS
    for document in documents:
        if isinstance(document, bytes):  # msgspec would encode them as base64
            document = document.decode()
        elif not isinstance(document, dict | str | Events | Mapping):
            document = {"tokens": document}
        chunk += encode_json(document)
        chunk += b"\n"
        if len(chunk) >= _CHUNK_BYTES or time.monotonic() > flush_time:
            yield bytes(chunk)
            chunk, flush_time = bytearray(), time.monotonic() + _FLUSH_INTERVAL_SECONDS
    yield bytes(chunk)
