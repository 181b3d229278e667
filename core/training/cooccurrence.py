"""GloVe's co-occurrence counts: each pair within the window adds 1 / distance."""

import numpy as np

from ..corpus.corpus import DocumentLocations
from ..corpus.pair_counts import create_pair_table, has_capacity
from ..corpus.reader import split_range, split_ranges
from .backends.cpu.backend import CpuBackend
from .sampler import CorpusSampler

_OCCURRENCES_PER_PAIR = 5  # approximate, for any corpus that fits in the table


class CooccurrenceTable:
    """The table is not stored. It is recounted after a load and whenever it must grow."""

    def __init__(self, sampler: CorpusSampler, backend: CpuBackend) -> None:
        self._sampler, self._backend = sampler, backend
        self.table = create_pair_table(0)
        self._is_counted = False

    def add_new_entries(self, start: int) -> None:
        """Count the log from `start`, or all of it if the table is new."""
        occurrence_count = self._sampler.active_entry_count * self._backend.layout.radius
        pair_count = occurrence_count // _OCCURRENCES_PER_PAIR
        if not self._is_counted or not has_capacity(self.table, pair_count):
            self.table, self._is_counted, start = create_pair_table(pair_count), True, 0
        self._count_spans(split_range(start, self._sampler.log_length), 1.0)

    def subtract_documents(self, documents: DocumentLocations) -> None:
        """Subtract the pairs of `documents`, which must still be in the log."""
        if self._is_counted:
            self._count_spans(split_ranges(documents.starts, documents.ends), -1.0)

    def _count_spans(self, spans: np.ndarray, sign: float) -> None:
        corpus = self._sampler.create_corpus()
        if len(corpus.inverse_sqrt_weights):
            self._backend.count_cooccurrences(self.table, corpus, spans, sign)
