"""Limits the magnitude of imported values."""

from collections.abc import Callable

import numpy as np

from ..errors import InvalidInput

# Keeps squared norms within float32 at any vector_size, with a margin for training.
MAX_MAGNITUDE = 1e12


def enforce_value_range(
    rows: np.ndarray, first_index: int, describe_row: Callable[[int], str], rescale: bool
) -> np.ndarray:
    """Return `rows` with every value within MAX_MAGNITUDE.

    A row outside the range is scaled down if `rescale` is set and it is finite. Otherwise this
    raises InvalidInput, with `describe_row(first_index + i)` as the location of `rows[i]`.
    """
    if rows.min(initial=0) >= -MAX_MAGNITUDE and rows.max(initial=0) <= MAX_MAGNITUDE:
        return rows
    magnitudes = np.abs(rows).max(axis=1)
    is_valid = np.isfinite(magnitudes) if rescale else magnitudes <= MAX_MAGNITUDE
    if is_valid.all():
        return rows / np.maximum(magnitudes / MAX_MAGNITUDE, 1)[:, None]
    index = int(is_valid.argmin())
    location = describe_row(first_index + index)
    if not np.isfinite(magnitudes[index]):
        raise InvalidInput(f"The vector of {location} is not finite.")
    raise InvalidInput(
        f"The vector of {location} has a value of magnitude {magnitudes[index]:g}. The limit is "
        f"{MAX_MAGNITUDE:g}, which keeps float32 arithmetic from overflowing."
    )
