"""Presents the corpus to a back end, and selects the spans that a pass trains."""

import math

import numpy as np

from ..corpus.corpus import Corpus
from ..corpus.phrases import Phrases
from ..corpus.reader import MAX_SNAP_DISTANCE
from ..corpus.vocabulary import Vocabulary
from ..settings import Settings
from . import hyperparameters
from .backends.base import TrainingCorpus
from .backends.cpu.corpus import create_view
from .backends.cpu.statistics import compute_keep_probabilities

_TEXT_SNAP_DISTANCE = 128
_NO_SUBSAMPLING = 1e12  # a `sqrt_threshold` above the square root of every weight


class CorpusSampler:
    """Subsampling and span selection, based on the current counts."""

    def __init__(
        self, settings: Settings, vocabulary: Vocabulary, corpus: Corpus, phrases: Phrases
    ) -> None:
        self._settings, self._vocabulary = settings, vocabulary
        self._corpus, self._phrases = corpus, phrases
        self._has_times = settings.architecture == "time-aware"
        # In baskets and event records, distant entries of a document can share a window.
        self._has_wide_contexts = self._has_times or settings.window == "document"

    @property
    def log_length(self) -> int:
        """The entry count of the token log, including boundaries and withdrawn documents."""
        return self._corpus.token_log.length

    @property
    def active_entry_count(self) -> int:
        return self._corpus.active_entry_count

    def create_corpus(self, snaps_spans: bool = True, subsamples: bool = True) -> TrainingCorpus:
        """Return the corpus for one pass. `snaps_spans` aligns spans with document boundaries."""
        vocabulary, total_weight = self._vocabulary, self._vocabulary.total_weight
        sample = hyperparameters.compute_sample(self._settings, total_weight, len(vocabulary))
        snap_distance = MAX_SNAP_DISTANCE if self._has_wide_contexts else _TEXT_SNAP_DISTANCE
        return TrainingCorpus(
            token_log=self._corpus.token_log,
            time_log=self._corpus.time_log if self._has_times else None,
            snap_distance=snap_distance if snaps_spans else 0,
            token_rows=vocabulary.token_row.array,
            inverse_sqrt_weights=vocabulary.inverse_sqrt_weight.array,
            sqrt_threshold=math.sqrt(sample * total_weight * subsamples) or _NO_SUBSAMPLING,
            phrases=self._phrases.pairs.table,
            phrase_tokens=self._phrases.token.array,
        )

    def compute_keep_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return the probability that subsampling keeps each word in `rows`."""
        view = create_view(self.create_corpus())
        probabilities: np.ndarray = compute_keep_probabilities(view, rows)
        return probabilities

    def find_context_spans(self, rows: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
        """Return spans for windows of `radius` at the postings of `rows`, and each span's word."""
        positions = self._corpus.postings.token_offsets[self._vocabulary.token.array[rows]] - 1
        is_valid = (positions >= 0) & (positions < self.log_length)
        # Subsampling drops about half of the tokens, so a window covers twice as many entries.
        radius *= 4 if self._has_wide_contexts else 2
        spans = positions[is_valid][:, None] + np.array([-radius, radius + 1])
        return spans.clip(0, self.log_length), rows[np.nonzero(is_valid)[0]]


def draw_spans(
    generator: np.random.Generator, start: int, end: int, entry_count: float,
    half_life: int | None = None,
) -> np.ndarray:  # fmt: skip
    """Return int64[count, 2] spans of about `entry_count` entries from [`start`, `end`).

    Their density is uniform, or halves every `half_life` entries before `end`.
    """
    length = end - start
    span_length = min(hyperparameters.SPAN_LENGTH, length)
    if span_length <= 0 or entry_count <= 0:
        return np.empty((0, 2), np.int64)
    count = int(np.ceil(entry_count / span_length))
    # Stratified sampling covers the range more evenly than independent draws.
    quantiles = (np.arange(count) + generator.random(count)) / count
    ages = quantiles * length
    if half_life:
        decay = np.log(2) / half_life
        ages = -np.log1p(quantiles * np.expm1(-decay * length)) / decay
    ends = end - ages.astype(np.int64) // span_length * span_length
    return np.stack([np.maximum(ends - span_length, start), ends], axis=1)
