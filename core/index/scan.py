"""Exact nearest neighbors by cosine: scan the quantized copy, then rescore the candidates.

A quantized vector is its unit vector plus an orthogonal error of known norm. Only the component of
a query that is orthogonal to both that vector and the mean axis contributes to the error of the
estimate. If the cosine is at least t >= 0, that component's norm is at most sqrt(1 - t * t), and at
most the norm of the query's residual. A vector is skipped if its estimate plus this bound is < t.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline_kernel, kernel
from ..runtime.memory import get_address, prefetch_address
from ..runtime.numba_compat import trailing_zeros
from .array_utils import contains_value
from .quantization import quantize_queries
from .tiles import ERROR_NORM_SCALE, TILE_SIZE, score_tile
from .versioned_array import Arena, find_row, find_slot, get_slot_values

NO_ROW = 2**31 - 1
_ROUNDING_MARGIN = 2e-4  # Covers float32 error, the 16-bit projection and a dropped residual.
_MIN_DEFERRED_CAPACITY = 1024
_PREFETCH_DISTANCE = 6  # In candidates.
_TILE_BLOCK_BYTES = 1 << 17  # A block stays in the CPU cache while every query scans it.


class RowFilter(NamedTuple):
    """Selects the rows that may be results."""

    hidden_rows: np.ndarray  # Ascending int64 rows that are not served.
    allowed_mask: np.ndarray  # bool[row_count], or empty to allow every row.
    excluded_rows: np.ndarray  # int64[query_count, n], padded with -1.


class _QueryState(NamedTuple):
    """One query and the min-heap of its best results so far."""

    query_index: int
    unit_query: np.ndarray
    scores: np.ndarray
    rows: np.ndarray


@inline_kernel
def _is_allowed(row_filter: RowFilter, query_index: int, row: int) -> bool:
    if row < 0 or (len(row_filter.allowed_mask) > 0 and not row_filter.allowed_mask[row]):
        return False
    for i in range(row_filter.excluded_rows.shape[1]):
        if row_filter.excluded_rows[query_index, i] == row:
            return False
    return not contains_value(row_filter.hidden_rows, row)


@inline_kernel
def _compute_cosine(arena: Arena, slot: int, unit_query: np.ndarray) -> float:
    """Accumulate in float64, which prevents overflow and makes summation order negligible."""
    vector = get_slot_values(arena, slot)
    dot_product = squared_norm = 0.0
    for j in range(len(unit_query)):
        value = np.float64(vector[j])
        dot_product += value * unit_query[j]
        squared_norm += value * value
    return np.float32(dot_product / np.sqrt(squared_norm) if squared_norm > 0 else 0.0)  # type: ignore[return-value]


@inline_kernel
def _prefetch_slot(arena: Arena, slot: int) -> None:
    row_bytes, base_length = 4 * arena.base.shape[1], len(arena.base)
    tail_origin = get_address(arena.tail) - base_length * row_bytes
    origin = get_address(arena.base) if slot < base_length else tail_origin
    for offset in range(0, min(row_bytes, 1024) + 63, 64):
        prefetch_address(origin + slot * row_bytes + offset)


@inline_kernel
def _is_worse(score: float, row: int, other_score: float, other_row: int) -> bool:
    """Break ties in favor of the lower row, so that results do not depend on slot order."""
    return score < other_score or (score == other_score and row > other_row)


@inline_kernel
def _sift_down(scores: np.ndarray, rows: np.ndarray, size: int, score: float, row: int) -> None:
    """Replace the root of the min-heap of `size` entries with (`score`, `row`)."""
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and _is_worse(
            scores[child + 1], rows[child + 1], scores[child], rows[child]
        ):
            child += 1
        if not _is_worse(scores[child], rows[child], score, row):
            break
        scores[parent], rows[parent] = scores[child], rows[child]
        parent = child
    scores[parent], rows[parent] = score, row


@inline_kernel
def _compute_threshold(
    worst_score: float, residual_norm: float, error_norm: float
) -> tuple[np.float32, np.float32]:
    """Return the `error_weight` and `threshold` of `score_tile` for matching `worst_score`."""
    sine = np.sqrt(max(1 - worst_score * worst_score, 0.0)) if worst_score > 0 else 1.0
    margin = error_norm + _ROUNDING_MARGIN
    return np.float32(min(sine, residual_norm) + margin), np.float32(worst_score - margin)


@inline_kernel
def _rescore_candidates(
    arena: Arena, slot_count: int, row_filter: RowFilter, state: _QueryState, slots: np.ndarray
) -> None:
    """Compute the exact cosine of each of `slots` and update the heap of `state`."""
    for i in range(min(_PREFETCH_DISTANCE, len(slots))):
        _prefetch_slot(arena, slots[i])
    for i in range(len(slots)):
        if i + _PREFETCH_DISTANCE < len(slots):
            _prefetch_slot(arena, slots[i + _PREFETCH_DISTANCE])
        score = _compute_cosine(arena, slots[i], state.unit_query)
        if score >= state.scores[0]:
            row = find_row(arena, slot_count, slots[i])
            is_better = _is_worse(state.scores[0], state.rows[0], score, row)
            if is_better and _is_allowed(row_filter, state.query_index, row):
                _sift_down(state.scores, state.rows, len(state.scores), score, row)


@kernel
def scan_tiles(
    arena: Arena,
    slot_count: int,
    tiles: np.ndarray,
    axis: np.ndarray,
    tile_span: tuple[int, int],
    row_filter: RowFilter,
    queries: np.ndarray,
    k: int,
    min_score: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Search the tiles in `tile_span` for the float64[query_count, size] `queries`.

    Return int64 rows, padded with NO_ROW, and descending float32 scores, both [query_count, k].
    """
    group_count, tile_bytes = tiles.shape[1] - 2, 4 * tiles.shape[1] * TILE_SIZE
    unit_queries, codes, parameters = quantize_queries(queries, axis, group_count)
    scores = np.full((len(queries), k), min_score, np.float32)
    rows = np.full((len(queries), k), NO_ROW, np.int64)
    estimates = np.empty(TILE_SIZE, np.float32)
    # Candidates whose estimate reaches the threshold are rescored eagerly, which raises it. The
    # others are deferred, and most are then rejected without being rescored.
    eager_slots = np.empty(2 * TILE_SIZE, np.int32)
    max_deferred = max(_MIN_DEFERRED_CAPACITY, (tile_span[1] - tile_span[0]) * TILE_SIZE // 4)
    deferred_slots = np.empty(max_deferred + TILE_SIZE, np.int32)
    bounds = np.empty((max_deferred + TILE_SIZE, 2), np.float32)  # (estimate, error norm)
    has_mask = len(row_filter.allowed_mask) > 0
    block_length = max(1, _TILE_BLOCK_BYTES // tile_bytes if len(queries) > 1 else tile_span[1])

    for first_tile in range(tile_span[0], tile_span[1], block_length):
        last_tile = min(first_tile + block_length, tile_span[1]) - 1
        for query in range(len(queries)):
            scaling = (parameters[query, 0], parameters[query, 1], parameters[query, 2])
            residual_norm, error_norm = parameters[query, 3], parameters[query, 4]
            if scaling[1] == 0:
                continue
            state = _QueryState(query, unit_queries[query], scores[query], rows[query])
            codes_address = get_address(codes) + query * codes.shape[1]
            error_weight, threshold = _compute_threshold(state.scores[0], residual_norm, error_norm)
            eager_count = deferred_count = 0
            for tile in range(first_tile, last_tile + 1):
                mask = score_tile(
                    get_address(tiles) + tile * tile_bytes,
                    group_count,
                    codes_address,
                    scaling,
                    (error_weight, threshold),
                    get_address(estimates),
                )
                while mask:
                    column = int(np.int64(trailing_zeros(mask)))
                    mask &= mask - np.uint64(1)
                    slot, estimate = tile * TILE_SIZE + column, estimates[column]
                    if has_mask and not _is_allowed(
                        row_filter, query, find_row(arena, slot_count, slot)
                    ):
                        continue
                    if estimate < threshold:
                        scaled_error_norm = tiles[tile, group_count + 1, column] & 0xFFFF
                        deferred_slots[deferred_count] = slot
                        bounds[deferred_count, 0] = estimate
                        bounds[deferred_count, 1] = scaled_error_norm / ERROR_NORM_SCALE
                        deferred_count += slot < slot_count
                    elif _is_allowed(row_filter, query, find_row(arena, slot_count, slot)):
                        eager_slots[eager_count] = slot
                        eager_count += 1
                if eager_count >= 2 * _PREFETCH_DISTANCE or (tile == last_tile and eager_count):
                    candidates = eager_slots[:eager_count]
                    _rescore_candidates(arena, slot_count, row_filter, state, candidates)
                    error_weight, threshold = _compute_threshold(
                        state.scores[0], residual_norm, error_norm
                    )
                    eager_count = 0
                if deferred_count >= max_deferred or (tile == last_tile and deferred_count):
                    candidate_count = 0
                    for i in range(deferred_count):
                        deferred_slots[candidate_count] = deferred_slots[i]
                        candidate_count += bounds[i, 0] + bounds[i, 1] * error_weight >= threshold
                    candidates = deferred_slots[:candidate_count]
                    _rescore_candidates(arena, slot_count, row_filter, state, candidates)
                    error_weight, threshold = _compute_threshold(
                        state.scores[0], residual_norm, error_norm
                    )
                    deferred_count = 0

    for query in range(len(queries)):  # Heapsort on a min-heap yields descending order.
        for size in range(k - 1, 0, -1):
            score, row = scores[query, size], rows[query, size]
            scores[query, size], rows[query, size] = scores[query, 0], rows[query, 0]
            _sift_down(scores[query], rows[query], size, score, row)
    return rows, scores


@kernel
def compute_cosines(
    arena: Arena, slot_count: int, rows: np.ndarray, unit_queries: np.ndarray
) -> np.ndarray:
    """Return float32[len(unit_queries), len(rows)], identical to the scores of `scan_tiles`."""
    cosines = np.empty((len(unit_queries), len(rows)), np.float32)
    for i, row in enumerate(rows):
        slot = find_slot(arena, slot_count, row)
        for j in range(len(unit_queries)):
            cosines[j, i] = _compute_cosine(arena, slot, unit_queries[j])
    return cosines
