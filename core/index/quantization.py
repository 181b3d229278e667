"""Quantizes stored vectors to 4 bits per value and queries to 8, and bounds each error.

Word vectors share a dominant direction, and those of rare words differ little from it. Each unit
vector is therefore split into its projection on a mean axis, stored in 16 bits, and a residual.
Only the residual is quantized.
"""

import numpy as np

from ..runtime.arrays import allocate_aligned
from ..runtime.jit import inline_kernel, kernel
from .array_utils import normalize_vectors
from .tiles import ERROR_NORM_SCALE, GROUP_SIZE, PROJECTION_SCALE, TILE_SIZE

_ZERO_POINT = 7.5  # A code c represents c - 7.5.
_AXIS_SAMPLE_SIZE = 1000
_MIN_RESIDUAL = 1e-6
_PADDING_MULTIPLE = 32  # Avoids the scalar remainder of vectorized loops.


def compute_mean_axis(vectors: np.ndarray) -> np.ndarray:
    """Return the mean direction of a sample of `vectors`. It affects speed, never results."""
    sample = vectors[:: max(1, len(vectors) // _AXIS_SAMPLE_SIZE)]
    return normalize_vectors(normalize_vectors(sample).sum(axis=0))


def allocate_tiles(slot_count: int, vector_size: int) -> np.ndarray:
    """Return zeroed uint32[tile_count, group_count + 2, TILE_SIZE] for `slot_count` vectors."""
    tile_count, group_count = -(-slot_count // TILE_SIZE), -(-vector_size // GROUP_SIZE)
    return allocate_aligned((tile_count, group_count + 2, TILE_SIZE), np.uint32)


@inline_kernel
def _project_on_axis(vector: np.ndarray, axis: np.ndarray) -> tuple[float, float]:
    """Return the inverse norm of `vector` (0 if it is zero) and its cosine with `axis`."""
    squared_norm = dot_product = 0.0
    for j in range(len(vector)):
        value = np.float64(vector[j])
        squared_norm += value * value
        dot_product += value * axis[j]
    inverse_norm = 1 / np.sqrt(squared_norm) if squared_norm > 0 else 0.0
    return inverse_norm, dot_product * inverse_norm


@kernel
def quantize_rows(
    vectors: np.ndarray, axis: np.ndarray, first_slot: int, tiles: np.ndarray
) -> None:
    """Write the float32[count, size] `vectors` into `tiles`, starting at `first_slot`.

    `axis` is a float64[size] unit vector. Each scale is chosen so that the quantization error is
    orthogonal to the residual.
    """
    size, group_count = vectors.shape[1], tiles.shape[1] - 2
    float_tiles, padding = tiles.view(np.float32), -size % _PADDING_MULTIPLE
    residual, codes = np.zeros(size + padding, np.float32), np.zeros(size + padding, np.uint8)
    residual_bits, code_words = residual.view(np.int32), codes.view(np.uint32)
    max_magnitude = np.zeros(1, np.float32)
    max_magnitude_bits = max_magnitude.view(np.int32)
    for i in range(len(vectors)):
        inverse_norm, projection = _project_on_axis(vectors[i], axis)
        for j in range(size):
            residual[j] = vectors[i, j] * inverse_norm - projection * axis[j]
        # Magnitudes are ordered like their bit patterns, and an integer maximum vectorizes.
        bits = np.int32(0)
        for j in range(len(residual)):
            bits = max(bits, np.int32(residual_bits[j] & 0x7FFFFFFF))
        max_magnitude_bits[0] = bits

        tile, column = divmod(first_slot + i, TILE_SIZE)
        scale = error_norm = 0.0
        if max_magnitude[0] > _MIN_RESIDUAL:
            inverse_step = np.float32(8) / max_magnitude[0]
            value_squares = cross_product = level_squares = np.float32(0)
            for j in range(len(residual)):
                value = residual[j] * inverse_step
                level = np.floor(value)
                level = level if level < np.float32(7) else np.float32(7)
                level = level if level > np.float32(-8) else np.float32(-8)
                codes[j] = np.int32(level) + 8
                level += np.float32(0.5)
                value_squares += value * value
                cross_product += value * level
                level_squares += level * level
            for group in range(group_count):
                tiles[tile, group, column] = code_words[2 * group] | code_words[2 * group + 1] << 4
            gain = np.float64(value_squares) / cross_product
            unpadded_squares = level_squares - 0.25 * padding
            scale = gain / inverse_step
            squared_error = max(gain * gain * unpadded_squares - value_squares, 0.0)
            error_norm = np.sqrt(squared_error + 1e-4 * value_squares) / inverse_step
        float_tiles[tile, group_count, column] = scale
        packed = int(np.rint(projection * PROJECTION_SCALE)) << 16
        packed |= int(error_norm * ERROR_NORM_SCALE) + 1
        tiles[tile, group_count + 1, column] = packed & 0xFFFFFFFF


@kernel
def quantize_queries(
    queries: np.ndarray, axis: np.ndarray, group_count: int
) -> tuple[np.ndarray, ...]:
    """Quantize the float64[count, size] `queries`.

    Returns:
        The float64 unit queries, the int8[count, group_count * GROUP_SIZE] codes of their
        residuals, and float32[count, 5] parameters: offset, step (0 for a zero query), projection
        on `axis`, residual norm and error norm.
    """
    count, size = queries.shape
    unit_queries = np.zeros((count, size))
    codes = np.zeros((count, group_count * GROUP_SIZE), np.int8)
    parameters = np.zeros((count, 5), np.float32)
    for i in range(count):
        inverse_norm, projection = _project_on_axis(queries[i], axis)
        if inverse_norm == 0:
            continue
        max_magnitude = _MIN_RESIDUAL
        for j in range(size):
            unit_queries[i, j] = queries[i, j] * inverse_norm
            max_magnitude = max(max_magnitude, abs(unit_queries[i, j] - projection * axis[j]))
        step, code_sum, squared_norm, squared_error = max_magnitude / 127, 0.0, 0.0, 0.0
        for j in range(size):
            residual = unit_queries[i, j] - projection * axis[j]
            code = np.rint(residual / step)
            codes[i, j] = code
            code_sum, squared_norm = code_sum + code, squared_norm + residual * residual
            squared_error += (residual - code * step) ** 2
        offset = -_ZERO_POINT * code_sum
        values = (offset, step, projection, np.sqrt(squared_norm), np.sqrt(squared_error))
        for j, value in enumerate(values):
            parameters[i, j] = value
    return unit_queries, codes, parameters
