"""Copies a model's served words to the `vocabulary` table, in steps between tasks."""

import numpy as np

from ..storage.repositories import vocabulary
from .context import ModelContext

_WORDS_PER_STEP = 1000


class VocabularySynchronizer:
    def __init__(self, context: ModelContext) -> None:
        self._store, self._model, _, self._committer = context
        self._stored_counts: np.ndarray | None = None  # int64[word_count], if known
        self._reset_count = self._committer.vocabulary_reset_count
        snapshot, head = self._model.snapshot, self._committer.head
        if snapshot and self._committer.vocabulary_version == head == snapshot.version:
            self._stored_counts = snapshot.vectors.vocabulary.all_counts.copy()

    def run_step(self) -> bool:
        """Update some stale rows, and return whether any remain."""
        committer, model_id, snapshot = self._committer, self._model.id, self._model.snapshot
        if not snapshot or not committer.vocabulary_version != committer.head == snapshot.version:
            return False
        counts, stored = snapshot.vectors.vocabulary.all_counts, self._stored_counts
        if stored is None or self._reset_count != committer.vocabulary_reset_count:
            with self._store.database.read() as connection:
                stored = vocabulary.read_counts(connection, model_id, len(counts))
            self._reset_count = committer.vocabulary_reset_count
        if len(stored) != len(counts):
            stored = np.pad(stored, (0, len(counts) - len(stored)))
        stale_ids = np.flatnonzero(stored != counts)
        ids = stale_ids[:_WORDS_PER_STEP]
        version = committer.head if len(ids) == len(stale_ids) else 0
        words = snapshot.vectors.get_words(ids)
        with committer.write_fenced(sync=False, vocabulary_version=version) as connection:
            vocabulary.write_words(connection, model_id, ids.tolist(), words, counts[ids].tolist())
        stored[ids] = counts[ids]
        self._stored_counts, committer.vocabulary_version = stored, version
        return not version
