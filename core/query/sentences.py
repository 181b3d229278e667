"""Text embeddings by smooth inverse frequency (Arora, Liang and Ma, 2017).

An embedding is the weighted mean of the text's word vectors, minus its projection on a common
component. That component is computed from the model's counts rather than from the batch, so an
embedding depends only on the text and the model version.
"""

import copy
from collections.abc import Iterable, Sequence

import numpy as np

from ..documents import Content
from ..errors import InvalidInput
from ..index.array_utils import normalize_vectors, select_top_k
from ..runtime.jit import kernel
from ..text.encoder import BOUNDARY
from ..text.lexicon import Lexicon
from ..text.strings import select_strings
from .tokenization import encode_contents, preserve_known_words
from .view import ModelView

_SMOOTHING = 1e-3  # The relative frequency at which a word has weight 0.5.
_BLOCK_ELEMENTS = 1 << 21  # Bounds the size of each temporary matrix.


@kernel
def _accumulate_vectors(
    ids: np.ndarray, first_id: int, vectors: np.ndarray, sums: np.ndarray
) -> None:
    """Add float32 `vectors[id - first_id]` to float64 `sums[document]`, for the ids in range."""
    document = 0
    for token_id in ids:
        if token_id == BOUNDARY:
            document += 1
        elif first_id <= token_id < first_id + len(vectors):
            vector = vectors[token_id - first_id]
            for j in range(len(vector)):
                sums[document, j] += vector[j]


class SentenceEncoder:
    """Embeds texts with the word vectors of `view`."""

    def __init__(self, view: ModelView) -> None:
        # The snapshot owns this encoder, so a shallow copy avoids a reference cycle.
        self._view = copy.copy(view)
        counts = view.vocabulary.all_counts
        self._block_length = _BLOCK_ELEMENTS // view.vector_size
        self._smoothing_count = _SMOOTHING * max(1, int(counts.sum()))
        weighted_sum = view.index.vectors.sum_rows(counts * self._compute_weights(counts))
        self._common_component = normalize_vectors(weighted_sum)

    def embed_texts(self, texts: Sequence[Content]) -> tuple[np.ndarray, int]:
        """Return a float32 unit vector for each of `texts`, and their total token count.

        Raises:
            InvalidInput: `texts` is a string, or one of them has no known word.
        """
        if isinstance(texts, str | bytes):
            raise InvalidInput(f"texts must be a list of texts, got {type(texts).__name__}.")
        contents = [preserve_known_words(self._view, text) for text in texts]
        vectors, token_counts = self._embed_contents(contents)
        if len(zero_indices := np.flatnonzero(~vectors.any(axis=1))):
            subject = "The text" if len(texts) == 1 else f"The text at index {zero_indices[0]}"
            raise InvalidInput(f"{subject} has no known word, so it cannot be embedded.")
        return vectors, int(token_counts.sum())

    def find_nearest_documents(
        self, text: Content, batches: Iterable[tuple[Sequence[int], Sequence[Content]]], topn: int
    ) -> list[tuple[int, float]]:
        """Return (key, cosine) for the `topn` documents in `batches` that are nearest to `text`."""
        query = normalize_vectors(self.embed_texts([text])[0][0])
        keys, scores = np.empty(0, np.int64), np.empty(0, np.float32)
        for batch_keys, contents in batches:
            for start in range(0, len(contents), self._block_length):
                block = slice(start, start + self._block_length)
                vectors, _ = self._embed_contents(contents[block])
                is_nonzero = vectors.any(axis=1)
                cosines = np.vecdot(vectors[is_nonzero], query).astype(np.float32).clip(-1, 1)
                keys = np.append(keys, np.asarray(batch_keys[block], np.int64)[is_nonzero])
                keys, scores = select_top_k(keys, np.append(scores, cosines), topn)
        return list(zip(keys.tolist(), scores.tolist(), strict=True))

    def _compute_weights(self, counts: np.ndarray) -> np.ndarray:
        return self._smoothing_count / (self._smoothing_count + counts)

    def _weight_token_vectors(
        self, lexicon: Lexicon, first_id: int, rows: np.ndarray
    ) -> np.ndarray:
        """Return weighted vectors for the ids from `first_id`, whose vocabulary rows are `rows`."""
        view, served_rows = self._view, rows[rows >= 0]
        vectors = np.zeros((len(rows), view.vector_size), np.float32)
        weights = self._compute_weights(view.get_counts(served_rows))
        vectors[rows >= 0] = view.take_rows(served_rows) * weights[:, None]
        if view.ngrams and len(served_rows) < len(rows):
            unknown_ids = first_id + np.flatnonzero(rows < 0)
            unknown_words, _ = select_strings(lexicon.data, lexicon.ends, unknown_ids)
            vectors[rows < 0] = view.ngrams.compose_vectors(unknown_words.data, unknown_words.ends)
        return vectors

    def _embed_contents(self, contents: Sequence[Content]) -> tuple[np.ndarray, np.ndarray]:
        """Return each document's unit vector (zero if no word is known) and token count."""
        view, component = self._view, self._common_component
        lexicon, ids = encode_contents(view, contents)
        rows = view.vocabulary.find_packed_rows(lexicon.data, lexicon.ends)
        sums = np.zeros((len(contents), view.vector_size))
        for first_id in range(0, len(rows), self._block_length):
            block_rows = rows[first_id : first_id + self._block_length]
            vectors = self._weight_token_vectors(lexicon, first_id, block_rows)
            _accumulate_vectors(ids, first_id, vectors, sums)
        sums = normalize_vectors(sums)
        residuals = sums - np.outer(sums @ component, component)
        # A vector parallel to the component, as in a one-word model, is left unprojected.
        residuals = np.where(np.vecdot(residuals, residuals)[:, None] < 1e-10, sums, residuals)
        token_counts = np.diff(np.flatnonzero(ids == BOUNDARY), prepend=-1) - 1
        return normalize_vectors(residuals).astype(np.float32), token_counts
