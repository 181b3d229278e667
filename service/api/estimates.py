"""Estimates of the peak memory of requests, in bytes, for their reservations."""

from ..schemas.queries import SearchQuery
from ..schemas.records import ModelInfo
from ..serving.snapshot import Snapshot
from .limits import MIB

STREAM_BYTES = 32 * MIB  # the batches or chunks that an upload or a download has in flight
SEARCH_BATCH_BYTES = 8 * MIB  # the queries of a search that run together

_PARSED_JSON_FACTOR = 40  # short strings, as Python objects and then validated or tokenized
_DOCUMENT_FACTOR = 16  # parsed, packed and copied by the database driver
_RESULT_BYTES = 400  # a word and its score, as a tuple, a dict and JSON
_ENCODED_RESULT_BYTES = 128  # the same as JSON only, in parts and then joined
_VECTOR_VALUE_BYTES = 64  # float64 intermediates, and the number as JSON
_STORED_DOCUMENT_BYTES = 2000
_STORED_TOKEN_BYTES = 100
_SCORED_ROW_BYTES = 40  # masks, scores and sort keys, for each word of a model
_COSMUL_BLOCK_ROWS = 1 << 14
_LISTED_WORD_BYTES = 100


def estimate_json_body(body_size: int) -> int:
    return body_size * _PARSED_JSON_FACTOR


def estimate_upload(body_size: int, buffered_bytes: int = 0) -> int:
    """`buffered_bytes` is the size of the longest document, which is parsed in one call."""
    return min(body_size * _DOCUMENT_FACTOR, STREAM_BYTES + buffered_bytes * _DOCUMENT_FACTOR)


def estimate_results(result_count: int) -> int:
    return result_count * _RESULT_BYTES


def estimate_vectors(snapshot: Snapshot, vector_count: int) -> int:
    return vector_count * snapshot.vectors.vector_size * _VECTOR_VALUE_BYTES


def estimate_scoring(snapshot: Snapshot, cosmul_term_count: int = 0) -> int:
    """Applies to a query that stores a score for every word, unlike the quantized scan."""
    word_count = len(snapshot.vectors)
    block_bytes = 16 * cosmul_term_count * min(word_count, _COSMUL_BLOCK_ROWS)
    return word_count * _SCORED_ROW_BYTES + block_bytes


def estimate_query(snapshot: Snapshot, query: SearchQuery) -> int:
    result_count = min(query.k, len(snapshot.vectors))
    return estimate_results(result_count) + estimate_vectors(snapshot, query.term_count)


def estimate_search(snapshot: Snapshot, queries: list[SearchQuery]) -> int:
    query_bytes = [estimate_query(snapshot, query) for query in queries]
    memory_bytes = min(sum(query_bytes), SEARCH_BATCH_BYTES + max(query_bytes, default=0))
    if term_counts := [query.term_count for query in queries if query.method == "3cosmul"]:
        memory_bytes += estimate_scoring(snapshot, max(term_counts))
    result_count = sum(min(query.k, len(snapshot.vectors)) for query in queries)
    return memory_bytes + result_count * _ENCODED_RESULT_BYTES


def estimate_documents(model: ModelInfo, document_count: int) -> int:
    """Assumes that the documents have the model's mean length."""
    mean_token_count = model.tokens // max(1, model.documents)
    document_bytes = _STORED_DOCUMENT_BYTES + mean_token_count * _STORED_TOKEN_BYTES
    return min(document_count, model.documents) * document_bytes


def estimate_document_search(snapshot: Snapshot, model: ModelInfo, result_count: int) -> int:
    document_count = model.documents
    scan_bytes = estimate_documents(model, document_count) + estimate_vectors(
        snapshot, document_count
    )
    return min(scan_bytes, 2 * STREAM_BYTES) + estimate_documents(model, result_count)


def estimate_export(snapshot: Snapshot) -> int:
    word_count = len(snapshot.vectors)
    chunk_bytes = min(STREAM_BYTES, estimate_vectors(snapshot, word_count))
    return chunk_bytes + word_count * _LISTED_WORD_BYTES
