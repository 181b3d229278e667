"""An exact cosine index: a versioned array of vectors, and a quantized copy of each slot."""

from typing import Self

import numpy as np

from ..runtime.threads import map_parallel, partition_range
from ..state.delta import Patch
from .quantization import allocate_tiles, compute_mean_axis, quantize_rows
from .scan import RowFilter, compute_cosines, scan_tiles
from .tiles import TILE_SIZE
from .versioned_array import VersionedArray

NO_ROWS = np.empty(0, np.int64)
ALLOW_ALL = np.empty(0, np.bool_)
_MIN_BYTES_PER_THREAD = 1 << 23  # Scanning less takes less time than waking a thread.


class NeighborIndex:
    """Immutable and thread-safe. `scan_bytes` is the number of bytes that one query reads."""

    def __init__(self, vectors: VersionedArray, axis: np.ndarray, tiles: np.ndarray) -> None:
        self.vectors = vectors
        self._axis = axis
        self._tiles = tiles
        self._tile_count = -(-vectors.slot_count // TILE_SIZE)
        self.scan_bytes = tiles[: self._tile_count].nbytes
        tile_bytes = 4 * TILE_SIZE * tiles.shape[1]
        self._tile_spans = partition_range(self._tile_count, _MIN_BYTES_PER_THREAD // tile_bytes)

    @classmethod
    def from_vectors(cls, vectors: VersionedArray) -> Self:
        """Quantize and index the float32 `vectors`, whose arena must have an empty tail."""
        base = vectors.arena.base
        axis, tiles = compute_mean_axis(base), allocate_tiles(vectors.capacity, base.shape[1])
        spans = partition_range(len(base), _MIN_BYTES_PER_THREAD // (4 * base.shape[1]))
        map_parallel(lambda span: quantize_rows(base[slice(*span)], axis, span[0], tiles), spans)
        return cls(vectors, axis, tiles)

    def apply_patch(self, patch: Patch) -> NeighborIndex:
        """Return an index of the vectors with `patch` applied."""
        old, new = self.vectors, self.vectors.apply_patch(patch)
        if new.arena is not old.arena:
            return NeighborIndex.from_vectors(new)
        base_length = len(new.arena.base)
        appended = new.arena.tail[old.slot_count - base_length : new.slot_count - base_length]
        quantize_rows(appended, self._axis, old.slot_count, self._tiles)
        return NeighborIndex(new, self._axis, self._tiles)

    def score_rows(self, rows: np.ndarray, unit_queries: np.ndarray) -> np.ndarray:
        """Return the float32[query_count, row_count] cosines of `unit_queries` with `rows`."""
        return compute_cosines(self.vectors.arena, self.vectors.slot_count, rows, unit_queries)

    def find_nearest(
        self,
        queries: np.ndarray,
        k: int,
        excluded_rows: np.ndarray,
        hidden_rows: np.ndarray = NO_ROWS,
        allowed_mask: np.ndarray = ALLOW_ALL,
        min_score: float = -2.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` nearest rows to each of the float64 `queries`, and their cosines.

        Results are in descending order, have at least `min_score`, and are padded with NO_ROW.
        `RowFilter` describes `excluded_rows`, `hidden_rows` and `allowed_mask`.
        """
        k = max(1, min(k, len(self.vectors)))

        def scan_span(tile_span: tuple[int, int], start: int, end: int) -> tuple:
            return scan_tiles(
                self.vectors.arena,
                self.vectors.slot_count,
                self._tiles,
                self._axis,
                tile_span,
                RowFilter(hidden_rows, allowed_mask, excluded_rows[start:end]),
                queries[start:end],
                k,
                min_score,
            )

        if len(queries) > 1:
            spans = partition_range(len(queries), _MIN_BYTES_PER_THREAD // max(1, self.scan_bytes))
            results = map_parallel(lambda span: scan_span((0, self._tile_count), *span), spans)
            rows, scores = map(np.vstack, zip(*results, strict=True))
            return rows, scores
        if len(self._tile_spans) == 1:
            return scan_span(self._tile_spans[0], 0, 1)
        results = map_parallel(lambda span: scan_span(span, 0, 1), self._tile_spans)
        rows, scores = map(np.hstack, zip(*results, strict=True))
        order = np.lexsort((rows, -scores))[0, :k]
        return rows[:, order], scores[:, order]
