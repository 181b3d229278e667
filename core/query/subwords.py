"""Vectors for out-of-vocabulary words, composed from their character n-grams."""

from typing import Self

import numpy as np

from ..index.versioned_array import VersionedArray
from ..settings import Settings
from ..state.delta import Patch
from ..text.ngrams import compute_ngram_buckets


class NgramView:
    """The n-gram vectors of one model version."""

    def __init__(
        self, settings: Settings, bucket_rows: VersionedArray, weights: VersionedArray
    ) -> None:
        self._settings = settings
        self._bucket_rows = bucket_rows  # Per bucket: its row in `weights`, or -1 if unused.
        self._weights = weights

    @classmethod
    def create_empty(cls, settings: Settings) -> Self:
        """Return a view in which all `settings.bucket` buckets are unused."""
        bucket_rows = VersionedArray.from_numpy(np.full(settings.bucket, -1, np.int32), copy=False)
        weights = VersionedArray.from_numpy(np.empty((0, settings.vector_size), np.float32))
        return cls(settings, bucket_rows, weights)

    def apply_patches(self, bucket_patch: Patch | None, weight_patch: Patch | None) -> NgramView:
        """Return the next version. `bucket_patch` maps rows to buckets, and is inverted here."""
        bucket_rows, weights = self._bucket_rows, self._weights
        if bucket_patch is not None:
            length, rows, buckets = bucket_patch
            rows = np.arange(length) if rows is None else rows
            inverse_patch = Patch(len(bucket_rows), buckets, rows.astype(np.int32))
            bucket_rows = bucket_rows.apply_patch(inverse_patch)
        if weight_patch is not None:
            weights = weights.apply_patch(weight_patch)
        return NgramView(self._settings, bucket_rows, weights)

    def compose_vectors(self, data: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the mean of the known n-grams of each packed word, or zeros if it has none."""
        settings = self._settings
        buckets, bucket_ends = compute_ngram_buckets(
            data, ends, settings.min_n, settings.max_n, settings.bucket
        )
        return self._weights.average_rows(self._bucket_rows.take_rows(buckets), bucket_ends)
