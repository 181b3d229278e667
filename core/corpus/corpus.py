"""A model's training documents, as logs of token ids, times and document records on disk."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..documents import Content
from ..runtime.jit import kernel
from ..runtime.sparse_set import SparseSet, add_item
from ..runtime.threads import map_prefetched
from ..settings import Settings
from ..state.state import State
from ..text.encoder import BOUNDARY, UNKNOWN, encode_batches
from .array_file import ChecksummedArrayFile
from .key_index import BLOCK_SIZE, KeyIndex
from .postings import Postings, sample_occurrence
from .tokenization import TokenizedDocuments, tokenize_documents
from .vocabulary import Vocabulary

# Keys and contents. If the keys are None, they are assigned consecutively from `next_key`.
DocumentBatch = tuple[Sequence[int] | None, Sequence[Content]]

_RECORD_DTYPE = np.dtype([("key", "<i8"), ("start", "<i8"), ("end", "<i8")])
_WITHDRAWN_KEY = -1
_COMPACTION_BATCH_SIZE = 4096  # documents
_MAX_TOKENIZER_THREADS = 4  # beyond this, the single counting thread is the bottleneck


class DocumentLocations(NamedTuple):
    """Documents in log order: their keys, record indices, and ranges in the token log."""

    keys: np.ndarray
    record_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class _EncodedDocuments(NamedTuple):
    keys: np.ndarray  # int64[document_count]
    ids: np.ndarray  # int32 token ids, with BOUNDARY after each document
    times: np.ndarray  # int32, parallel to `ids`; empty unless the model is time-aware


class Corpus:
    """Adds and withdraws documents, and keeps the token counts of `vocabulary` consistent.

    A withdrawn document is overwritten with BOUNDARY, so readers need no special case for it.
    The files are in `directory`, and tokenizing uses up to `thread_count` threads.

    Attributes:
        token_log: int32 token ids, with BOUNDARY after each document. `token_log.read(start, end)`
            returns any range as an array.
        time_log: int32 times, parallel to `token_log`. Empty unless the model is time-aware.
        postings: A sample of each token's offsets in `token_log`.
    """

    def __init__(
        self, state: State, settings: Settings, vocabulary: Vocabulary, directory: Path,
        thread_count: int,
    ) -> None:  # fmt: skip
        self._settings, self._vocabulary = settings, vocabulary
        self._metadata = metadata = state.metadata
        self._thread_count = min(thread_count, _MAX_TOKENIZER_THREADS)
        # These file names are also the member names of a saved archive.
        self.token_log = ChecksummedArrayFile(directory / "tokens", np.int32, metadata.token_log)
        self.time_log = ChecksummedArrayFile(directory / "times", np.int32, metadata.time_log)
        self._document_log = ChecksummedArrayFile(
            directory / "documents", _RECORD_DTYPE, metadata.document_log
        )
        self.postings = Postings(directory / "postings")
        self._key_index = KeyIndex()

    @property
    def logs(self) -> tuple[ChecksummedArrayFile, ChecksummedArrayFile, ChecksummedArrayFile]:
        """The token, time and document logs."""
        return self.token_log, self.time_log, self._document_log

    @property
    def active_entry_count(self) -> int:
        """The number of tokens and boundaries of the active documents."""
        return self._metadata.token_count + self._metadata.document_count

    def close(self) -> None:
        for log in self.logs:
            log.close()

    def recover(self) -> bool:
        """Load the existing files. Return False if they do not match the state: call `rebuild`."""
        if not all(log.recover() for log in self.logs):
            return False
        lexicon_size = len(self._vocabulary.lexicon)
        if self.postings.has_stored_rows(lexicon_size):
            self.postings.grow(lexicon_size)
            for offset, records in self._document_log.read_chunks():
                active_indices = np.flatnonzero(records["key"] != _WITHDRAWN_KEY)
                self._key_index.add_keys(offset + active_indices, records["key"][active_indices])
        else:
            self.compact()
        return True

    def rebuild(self, batches: Iterable[DocumentBatch]) -> None:
        """Rewrite the files from `batches`, the active documents. The vocabulary is unchanged."""
        tokenized = self.tokenize_batches(batches)
        self._rewrite_logs(self._encode_documents(batch, add_missing=False) for batch in tokenized)

    def compact(self, id_map: np.ndarray | None = None) -> None:
        """Rewrite the files without withdrawn documents.

        `id_map`, if given, holds the new id of each token, or -1 for a pruned token.
        """
        batches = _read_active_documents(*self.logs)
        if id_map is not None:
            # UNKNOWN is -2 and BOUNDARY is -1, so they index the two appended elements.
            new_ids = np.append(np.where(id_map < 0, UNKNOWN, id_map), [UNKNOWN, BOUNDARY])
            new_ids = new_ids.astype(np.int32)
            batches = (batch._replace(ids=new_ids[batch.ids]) for batch in batches)
        self._rewrite_logs(batches)

    def tokenize_batches(self, batches: Iterable[DocumentBatch]) -> Iterator[TokenizedDocuments]:
        """Tokenize the non-empty `batches` in background threads, and yield them in order."""
        return map_prefetched(
            lambda batch: tokenize_documents(batch[0], batch[1], self._settings),
            ((keys, contents) for keys, contents in batches if contents),
            self._thread_count,
        )

    def add_documents(self, documents: TokenizedDocuments) -> None:
        """Append `documents` to the logs, and count their tokens."""
        encoded, vocabulary = self._encode_documents(documents, add_missing=True), self._vocabulary
        vocabulary.grow_token_arrays()
        self._append_documents(encoded, vocabulary.token_count.array, vocabulary.dirty_tokens)
        max_key = int(encoded.keys.max(initial=-1))
        self._metadata.next_key = max(self._metadata.next_key, max_key + 1)

    def find_documents(self, keys: Sequence[int]) -> DocumentLocations:
        """Return the locations of the active documents that have one of `keys`."""
        sorted_keys, length = np.sort(np.asarray(keys, np.int64)), self._document_log.length
        indices, matches = [np.empty(0, np.int64)], [np.empty(0, _RECORD_DTYPE)]
        for start, candidates in self._key_index.find_blocks(sorted_keys):
            records = self._document_log.read(min(start, length), min(start + BLOCK_SIZE, length))
            nearest = candidates.take(np.searchsorted(candidates, records["key"]), mode="clip")
            offsets = np.flatnonzero(nearest == records["key"])
            indices.append(start + offsets)
            matches.append(records[offsets])
        records = np.concatenate(matches)
        return DocumentLocations(
            records["key"], np.concatenate(indices), records["start"], records["end"]
        )

    def withdraw_documents(self, documents: DocumentLocations) -> Iterator[np.ndarray]:
        """Withdraw `documents` and subtract their counts, yielding their token ids in batches.

        The withdrawal is complete only when the iterator is exhausted.
        """
        indices = documents.record_indices
        for offset, records, mask in self._document_log.read_ranges(indices, indices + 1):
            records["key"][mask] = _WITHDRAWN_KEY
            self._document_log.write(offset, records)
        for offset, ids, mask in self.token_log.read_ranges(documents.starts, documents.ends):
            withdrawn_ids, ids[mask] = ids[mask], BOUNDARY
            self._subtract_counts(withdrawn_ids)
            self.token_log.write(offset, ids)
            yield withdrawn_ids

    def discard_last_documents(self, document_count: int) -> None:
        """Undo the addition of the last `document_count` documents."""
        record_index = self._document_log.length - document_count
        start = int(self._document_log.read(record_index, record_index + 1)["start"][0])
        for _, ids in self.token_log.read_chunks(start):
            self._subtract_counts(ids)
        self.token_log.truncate(start)
        self.time_log.truncate(min(start, self.time_log.length))
        self._document_log.truncate(record_index)

    def _subtract_counts(self, ids: np.ndarray) -> None:
        tokens, counts = np.unique(ids[ids >= 0], return_counts=True)
        self._vocabulary.add_counts(tokens, -counts)
        document_count = int(np.count_nonzero(ids == BOUNDARY))
        self._metadata.document_count -= document_count
        self._metadata.token_count -= len(ids) - document_count

    def _encode_documents(
        self, documents: TokenizedDocuments, add_missing: bool
    ) -> _EncodedDocuments:
        keys, next_key = documents.keys, self._metadata.next_key
        if keys is None:
            keys = range(next_key, next_key + documents.document_count)
        ids = encode_batches(documents.batches, self._vocabulary.lexicon, add_missing)
        return _EncodedDocuments(np.asarray(keys, np.int64), ids, documents.times)

    def _append_documents(
        self, documents: _EncodedDocuments, token_counts: np.ndarray, dirty_tokens: SparseSet
    ) -> None:
        keys, ids, times = documents
        start, records = self.token_log.length, np.empty(len(keys), _RECORD_DTYPE)
        records["key"] = keys
        records["end"] = start + 1 + np.flatnonzero(ids == BOUNDARY)
        records["start"] = np.append(start, records["end"])[:-1]
        self.postings.grow(len(token_counts))
        self._key_index.add_keys(self._document_log.length + np.arange(len(records)), keys)
        for log, values in zip(self.logs, (ids, times, records), strict=True):
            log.append(values)
        _count_tokens(ids, start, token_counts, dirty_tokens, self.postings.token_offsets)
        self._metadata.document_count += len(records)
        self._metadata.token_count += len(ids) - len(records)

    def _rewrite_logs(self, batches: Iterable[_EncodedDocuments]) -> None:
        old_logs, lexicon_size = self.logs, len(self._vocabulary.lexicon)
        new_logs = [log.create_replacement() for log in old_logs]
        self.token_log, self.time_log, self._document_log = new_logs
        self._metadata.token_count = self._metadata.document_count = 0
        self._key_index = KeyIndex()
        self.postings.clear()
        self.postings.grow(lexicon_size)
        # The vocabulary already counts these documents. Only the postings need running counts.
        token_counts = np.zeros(lexicon_size, np.int64)
        dirty_tokens = SparseSet.create_empty(lexicon_size)
        try:
            for batch in batches:
                self._append_documents(batch, token_counts, dirty_tokens)
        finally:
            for log in old_logs:
                log.close()


def _read_active_documents(
    token_log: ChecksummedArrayFile,
    time_log: ChecksummedArrayFile,
    document_log: ChecksummedArrayFile,
) -> Iterator[_EncodedDocuments]:
    for _, records in document_log.read_chunks(chunk_size=_COMPACTION_BATCH_SIZE):
        start, end = records["start"][0], records["end"][-1]
        is_active = records["key"] != _WITHDRAWN_KEY
        mask = np.repeat(is_active, records["end"] - records["start"])
        times = time_log.read(start, end)[mask] if time_log.length else np.empty(0, np.int32)
        yield _EncodedDocuments(records["key"][is_active], token_log.read(start, end)[mask], times)


@kernel
def _count_tokens(
    ids: np.ndarray, start: int, token_counts: np.ndarray, dirty_tokens: SparseSet,
    token_offsets: np.ndarray,
) -> None:  # fmt: skip
    """Add `ids` (int32[n], at log offset `start`) to `token_counts` (int64) and the postings."""
    for i in range(len(ids)):
        if ids[i] >= 0:
            token = np.uint64(ids[i])
            sample_occurrence(token_offsets, token, token_counts[token], start + i)
            token_counts[token] += 1
            add_item(dirty_tokens, token)
