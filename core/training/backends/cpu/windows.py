"""Selects the context window of each position."""

import numpy as np

from ....corpus.reader import SpanBuffer
from ....runtime.jit import inline_kernel, to_int64
from ....runtime.random import draw_int, draw_uniform
from ..layout import WINDOW_BASKET, WINDOW_DYNAMIC, WINDOW_HARMONIC, WINDOW_TIMED, Layout
from .worker import Positions


@inline_kernel
def _shuffle_rows(rows: np.ndarray, start: int, end: int, seed: int) -> None:
    for i in range(start + 1, end):
        j = start + draw_int(seed + i, i - start + 1)
        rows[i], rows[j] = rows[j], rows[i]


@inline_kernel
def _select_window(
    layout: Layout, times: np.ndarray, start: int, end: int, center: int, seed: int
) -> tuple[int, int]:
    """Return the inclusive window of `center` in the document at [`start`, `end`)."""
    radius = layout.radius
    if layout.window == WINDOW_DYNAMIC:
        # Cycling through the radii is as uniform as sampling them, and aids branch prediction.
        radius = 1 + to_int64(np.uint32(draw_int(seed, radius) + center) % np.uint32(radius))
    elif layout.window == WINDOW_HARMONIC:
        radius = to_int64(1 / max(draw_uniform(seed + center), 1 / (radius + 0.5)))
    first, last = max(start, center - radius), min(end - 1, center + radius)
    if layout.window == WINDOW_BASKET:  # A fixed size keeps the cost linear in the basket's length.
        first = max(start, min(first, end - 1 - 2 * radius))
        last = min(end - 1, first + 2 * radius)
    elif layout.window == WINDOW_TIMED:
        while times[center] - times[first] > layout.time_scope:
            first += 1
        while times[last] - times[center] > layout.time_scope:
            last -= 1
    return first, last


@inline_kernel
def select_windows(
    layout: Layout, span: SpanBuffer, document_count: int, seed: int, positions: Positions
) -> int:
    """Write the windows of `span` to `positions`, and return the position count.

    The rows of a basket are shuffled in place.
    """
    start = 0
    for document in range(document_count):
        end = to_int64(span.document_ends[document])
        if layout.window == WINDOW_BASKET:
            _shuffle_rows(span.rows, start, end, seed)
        for center in range(start, end):
            first, last = _select_window(layout, span.times, start, end, center, seed)
            positions.window_first[np.uint64(center)] = first
            positions.window_last[np.uint64(center)] = last
        start = end
    return start
