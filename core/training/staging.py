"""Applies additions and withdrawals of documents to the corpus and the token counts."""

from collections.abc import Iterable

import numpy as np

from ..corpus.corpus import Corpus, DocumentBatch, DocumentLocations
from ..corpus.phrases import Phrases
from ..corpus.vocabulary import Vocabulary
from ..state.metadata import Metadata


class StagingArea:
    """Counts the documents at the end of the log that the next update will train."""

    def __init__(
        self, metadata: Metadata, vocabulary: Vocabulary, corpus: Corpus, phrases: Phrases
    ) -> None:
        self._metadata, self._vocabulary = metadata, vocabulary
        self._corpus, self._phrases = corpus, phrases
        self.document_count = self.token_count = 0

    @property
    def start(self) -> int:
        """The log position of the first staged document."""
        return max(self._corpus.token_log.length - self.document_count - self.token_count, 0)

    def add_documents(self, batches: Iterable[DocumentBatch]) -> None:
        """Tokenize, count and append the documents of `batches`."""
        for batch in self._corpus.tokenize_batches(batches):
            previous_count = self._metadata.token_count
            self._corpus.add_documents(batch)
            self.document_count += batch.document_count
            self.token_count += self._metadata.token_count - previous_count
            if self._vocabulary.needs_pruning:
                new_ids = self._vocabulary.prune_rare_tokens(self._phrases.get_referenced_tokens())
                self._phrases.remap_tokens(new_ids)
                self._corpus.compact(new_ids)

    def discard_documents(self) -> None:
        """Remove the staged documents from the corpus and the counts."""
        if self.document_count:
            self._corpus.discard_last_documents(self.document_count)
        self.reset_counts()

    def reset_counts(self) -> None:
        """Mark the staged documents as trained."""
        self.document_count = self.token_count = 0

    def withdraw_documents(self, documents: DocumentLocations) -> tuple[np.ndarray, np.ndarray]:
        """Remove `documents`. Return their distinct word rows, and the count of each."""
        corpus = self._corpus
        rows = counts = np.empty(0, np.int64)
        for ids in corpus.withdraw_documents(documents):
            tokens = np.append(ids[ids >= 0], self._phrases.subtract_pairs(ids))
            batch_rows = self._vocabulary.token_row.array[tokens]
            batch_rows, batch_counts = np.unique(batch_rows[batch_rows >= 0], return_counts=True)
            rows, inverse = np.unique(np.append(rows, batch_rows), return_inverse=True)
            counts = np.bincount(inverse, np.append(counts, batch_counts)).astype(np.int64)
        if len(documents.starts) and corpus.token_log.length > 2 * corpus.active_entry_count:
            corpus.compact()
        return rows, counts
