"""Continued training of imported vectors."""

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..errors import InvalidInput
from ..imported import ImportedVectors, estimate_counts
from ..settings import MAX_VECTOR_SIZE, Settings
from ..state import array_names
from ..state.state import State
from ..state.tracked_array import TrackedArray
from .backends.cpu.subwords import decompose_words
from .originals import OriginalRows
from .parameters import Parameters

_TYPICAL_NORM = 3.0  # of a trained vector; the learning rates are tuned for it
_MAX_NORM = 10 * _TYPICAL_NORM  # Training diverges above this, first with position weights.
_MAX_SUBWORD_NORM = 100 * _TYPICAL_NORM  # higher, since these rows have no served_scale
_MIN_SAMPLE_NORM = 1e-30  # With a smaller served_scale, served vectors underflow float32.
_SCALE_SAMPLE_SIZE = 10_000


def derive_settings(settings: Settings, imported: ImportedVectors) -> Settings:
    """Return `settings` with the vector size, casing and subword settings of `imported`.

    Raises InvalidInput if the result is not valid.
    """
    vector_size = imported.vectors.shape[1]
    if vector_size > MAX_VECTOR_SIZE:
        raise InvalidInput(
            f"The imported vectors have {vector_size} dimensions; the limit is {MAX_VECTOR_SIZE}."
        )
    lowercase = settings.lowercase and not imported.is_cased
    overrides: dict[str, object] = {"vector_size": vector_size, "lowercase": lowercase}
    if imported.subwords:
        min_n, max_n, bucket, _ = imported.subwords
        overrides |= {"subwords": True, "min_n": min_n, "max_n": max_n, "bucket": bucket}
    try:
        return settings.apply_overrides(**overrides)
    except ValueError as error:
        raise InvalidInput(
            f"The imported file is incompatible with the model's settings: {error}"
        ) from None


class ImportedWeights:
    """The counts and original values of the imported words, which are the first rows."""

    def __init__(
        self, state: State, settings: Settings, vocabulary: Vocabulary, parameters: Parameters,
        served: TrackedArray,
    ) -> None:  # fmt: skip
        self._settings, self._metadata, self._vocabulary = settings, state.metadata, vocabulary
        self._words, self._subwords, self._served = parameters.words, parameters.subwords, served
        self.counts = state.declare_array(array_names.IMPORTED_COUNTS, np.float32)
        self.original_words = OriginalRows(state, "words", settings.vector_size)
        self.original_ngrams = OriginalRows(state, "ngrams", settings.vector_size)

    @property
    def word_count(self) -> int:
        """The number of imported words; 0 if the model was not imported."""
        return len(self.counts)

    def import_vectors(self, imported: ImportedVectors) -> None:
        """Serve `imported` in an empty model. The first update sets the trained weights."""
        min_count = self._settings.min_count
        if imported.counts is None:
            counts = estimate_counts(len(imported.ends), min_count)
        else:
            counts = np.maximum(imported.counts, min_count).astype(np.int64)
        self._vocabulary.import_words(imported.data, imported.ends, counts)
        self.counts.append(self._vocabulary.count.array)
        self._served.append(imported.vectors)
        if imported.subwords:
            self._subwords.buckets.append(np.arange(len(imported.subwords.weights)))
            self._subwords.weights.append(imported.subwords.weights)

    def initialize_trained_weights(self) -> None:
        """Set the trained vectors to values that reproduce the served ones, with bounded norms."""
        served, ngram_weights = self._served.array, self._subwords.weights
        words = self._words.array[: len(served)]
        words[:] = served
        if self._settings.subwords:
            _clip_norms(words, _MAX_SUBWORD_NORM)
            ngram_weights.mark_dirty(_clip_norms(ngram_weights.array, _MAX_SUBWORD_NORM))
            decompose_words(self._words.padded, self._subwords.ngrams, np.arange(len(served)))
        else:
            scale = _estimate_scale(served[:_SCALE_SAMPLE_SIZE])
            _clip_norms(words, _MAX_NORM * scale)
            words /= scale
            self._metadata.served_scale = scale
        self._words.mark_all_dirty()

    def count_posted(self, rows: np.ndarray) -> np.ndarray:
        """Return the counts of the words in `rows`, minus their imported counts."""
        counts, is_imported = self._vocabulary.count.array[rows], rows < self.word_count
        counts[is_imported] -= self.counts.array[rows[is_imported]].astype(np.int64)
        posted_counts: np.ndarray = counts.clip(0)
        return posted_counts

    def save_originals(self, words: np.ndarray) -> None:
        """Copy the imported vectors and the n-grams of `words`, before training changes them."""
        if not self.word_count:
            return
        self.original_words.save_rows(self._served, words[words < self.word_count])
        if self._settings.subwords:
            ngrams, _ = self._subwords.sum_by_ngram(words, np.ones(len(words)))
            self.original_ngrams.save_rows(self._subwords.weights, ngrams)

    def restore_originals(self, words: np.ndarray, ngrams: np.ndarray) -> None:
        """Set `ngrams` and the imported rows in `words` to the copies from `save_originals`."""
        if not self.word_count:
            return
        words = words[words < self.word_count]
        self._words.write(
            words, self.original_words.get_values(words) / self._metadata.served_scale
        )
        if self._settings.subwords:
            self._subwords.weights.write(ngrams, self.original_ngrams.get_values(ngrams))
            decompose_words(self._words.padded, self._subwords.ngrams, words)


def _estimate_scale(sample: np.ndarray) -> float:
    """Return the median norm of `sample` relative to _TYPICAL_NORM, ignoring near-zero rows."""
    norms = np.linalg.norm(sample.astype(np.float64), axis=1)
    norms = norms[norms >= _MIN_SAMPLE_NORM]
    return float(np.median(norms)) / _TYPICAL_NORM if len(norms) else 1.0


def _clip_norms(matrix: np.ndarray, max_norm: float) -> np.ndarray:
    """Scale the rows of `matrix` down to at most `max_norm` in place, and return their indices."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    indices = np.flatnonzero(norms > max_norm)
    matrix[indices] *= max_norm / norms[indices, None]
    return indices
