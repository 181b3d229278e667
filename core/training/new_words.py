"""Initializes a new word's vector from the words that it co-occurs with."""

from dataclasses import dataclass

import numpy as np

from ..settings import Settings
from ..state.tracked_array import TrackedArray
from .backends.cpu.backend import CpuBackend
from .backends.cpu.subwords import move_words_halfway
from .parameters import Parameters
from .sampler import CorpusSampler

_SAMPLE_SIZE = 128  # words from which the centroid and the mean distance to it are estimated


@dataclass
class NewWordInitializer:
    """Sets a word to its mean context vector, rescaled to the mean distance from the centroid."""

    settings: Settings
    parameters: Parameters
    served: TrackedArray
    sampler: CorpusSampler
    backend: CpuBackend

    def initialize_words(
        self, spans: np.ndarray, span_words: np.ndarray, generator: np.random.Generator
    ) -> None:
        """Initialize each word in `span_words` from its `spans`, unless it is already served."""
        words, served_count = self.parameters.words, len(self.served)
        if not served_count or not len(spans):
            return
        # With subwords, a trained row is only one component of its word's vector.
        vectors = self.served if self.settings.subwords else words
        corpus = self.sampler.create_corpus(snaps_spans=False, subsamples=False)
        rows, sums, total_weights = self.backend.sum_context_vectors(
            corpus, self.sampler.create_corpus(), spans, span_words, vectors.padded, served_count
        )
        sample = vectors.array[generator.integers(served_count, size=_SAMPLE_SIZE)]
        # A word that a withdrawal dropped below min_count has a zero vector when it returns.
        is_reset = ~self.served.array[rows.clip(max=served_count - 1)].any(axis=1)
        is_new = (total_weights > 0) & ((rows >= served_count) | is_reset)
        centroid = sample.mean(axis=0)
        offsets = sums[is_new, : sample.shape[1]] / total_weights[is_new, None] - centroid
        distances = np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-9)
        mean_distance = np.linalg.norm(sample - centroid, axis=1).mean()
        rows, initial = rows[is_new], centroid + offsets * (mean_distance / distances)
        if self.settings.subwords:
            move_words_halfway(words.padded, self.parameters.subwords.ngrams, rows, initial)
            words.mark_dirty(rows)
        else:
            words.write(rows, initial)
