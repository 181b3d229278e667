"""The immutable arrays of one model version, which every query reads."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from ..documents import MAX_TOKEN_BYTES
from ..errors import InvalidInput
from ..imported import ImportedVectors, estimate_counts
from ..index.neighbor_index import NeighborIndex
from ..index.versioned_array import VersionedArray
from ..settings import Settings
from ..state import array_names
from ..state.delta import Patch, StateDelta
from ..state.metadata import Metadata
from ..text.tokenizer import normalize_word
from .subwords import NgramView
from .vocabulary import VOCABULARY_DTYPES, VocabularyView

_VERSIONED_ARRAY_NAMES = {
    *VOCABULARY_DTYPES,
    array_names.OUTPUT_WEIGHTS,
    array_names.OUTPUT_BIAS,
    array_names.TREE_CHILDREN,
    array_names.POSITION_WEIGHTS,
    array_names.ATTENTION_SCORES,
    array_names.ATTENTION_BIAS,
    array_names.PHRASE_TOKENS,
}


class Scored(NamedTuple):
    """A query result."""

    word: str
    score: float


class ModelView:
    """The result of applying `changes` to `parent`, or to an empty model if `parent` is None."""

    def __init__(self, changes: StateDelta, parent: ModelView | None) -> None:
        self.metadata: Metadata = changes.metadata
        # `parent` is compared with None because a view that serves no words is falsy.
        if parent is not None and parent.metadata.settings == self.metadata.settings:
            self.settings: Settings = parent.settings
        else:
            self.settings = Settings(**self.metadata.settings)
        self.vector_size = self.settings.vector_size
        patches = changes.arrays

        if parent is None:
            arrays = {
                name: VersionedArray.from_numpy(np.empty(0, dtype))
                for name, dtype in VOCABULARY_DTYPES.items()
            }
            no_vectors = VersionedArray.from_numpy(np.empty((0, self.vector_size), np.float32))
            index, vocabulary, ngrams = NeighborIndex.from_vectors(no_vectors), None, None
        else:
            arrays, index = dict(parent.arrays), parent.index
            vocabulary, ngrams = parent.vocabulary, parent.ngrams
        for name in patches.keys() & _VERSIONED_ARRAY_NAMES:
            if name not in arrays:
                arrays[name] = VersionedArray.from_numpy(patches[name].values[:0])
            arrays[name] = arrays[name].apply_patch(patches[name])
        if array_names.SERVED_VECTORS in patches:
            index = index.apply_patch(patches[array_names.SERVED_VECTORS])
        if self.settings.subwords:
            ngrams = (ngrams or NgramView.create_empty(self.settings)).apply_patches(
                patches.get(array_names.NGRAM_BUCKETS), patches.get(array_names.NGRAM_WEIGHTS)
            )

        self.arrays: dict[str, VersionedArray] = arrays
        self.index: NeighborIndex = index
        self.ngrams: NgramView | None = ngrams
        self.vocabulary: VocabularyView = VocabularyView(self.settings, arrays, changes, vocabulary)

    @classmethod
    def from_checkpoint(cls, checkpoint: StateDelta) -> Self:
        """Return a snapshot of `checkpoint`. Writable arrays are copied, read-only ones shared.

        Raises:
            InvalidInput: `checkpoint` is a delta.
        """
        if not checkpoint.is_checkpoint:
            raise InvalidInput("checkpoint must be a complete state, got a delta.")
        return cls(checkpoint, None)

    def apply_changes(self, changes: StateDelta) -> Self:
        """Return a new snapshot with the delta or checkpoint `changes` applied."""
        return type(self)(changes, None if changes.is_checkpoint else self)

    @classmethod
    def from_imported(cls, imported: ImportedVectors, *, phrases: bool = False) -> Self:
        """Create a snapshot of a vector file.

        Args:
            imported: The result of `read_vectors`. Its arrays are shared and must not be modified
                afterwards. If it has no counts, they are estimated from rank.
            phrases: The `phrases` setting of the model that produced the file.

        Returns:
            A snapshot that answers every query except prediction, attention and the tree.
        """
        word_count, vector_size = imported.vectors.shape
        ids, counts = np.arange(word_count, dtype=np.int32), imported.counts
        if counts is None:
            counts = estimate_counts(word_count, min_count=10, rank_offset=0, exponent=1)
        arrays = {
            array_names.TOKEN_BYTES: imported.data,
            array_names.TOKEN_ENDS: imported.ends,
            array_names.TOKEN_COUNTS: counts,
            array_names.TOKEN_ROWS: ids,
            array_names.WORD_TOKENS: ids,
            array_names.WORD_COUNTS: counts,
            array_names.SERVED_VECTORS: imported.vectors,
        }
        options: dict[str, Any] = {"lowercase": not imported.is_cased, "phrases": phrases}
        if imported.subwords:
            min_n, max_n, bucket, weights = imported.subwords
            options |= {"subwords": True, "min_n": min_n, "max_n": max_n, "bucket": bucket}
            arrays[array_names.NGRAM_BUCKETS] = np.arange(bucket, dtype=np.int32)
            arrays[array_names.NGRAM_WEIGHTS] = weights
        patches = {name: Patch(len(array), None, array.view()) for name, array in arrays.items()}
        for patch in patches.values():
            patch.values.flags.writeable = False  # Prevents a copy.
        settings = Settings(vector_size=vector_size, min_count=1, **options)
        metadata = Metadata(settings=settings.model_dump(), word_count=word_count)
        return cls(StateDelta(metadata, patches, is_checkpoint=True), None)

    def __len__(self) -> int:
        return len(self.vocabulary)

    @cached_property
    def mean_vector(self) -> np.ndarray:
        """The float32 mean of the word vectors, weighted by count."""
        counts = self.vocabulary.all_counts
        return self.index.vectors.sum_rows(counts / max(1, counts.sum())).astype(np.float32)

    def find_rows(self, words: Sequence[str]) -> np.ndarray:
        """Return the row of each of `words` by exact match, or -1 if it is not served."""
        return self.vocabulary.find_rows(words)

    def get_words(self, rows: np.ndarray) -> list[str]:
        """Return the word of each of `rows`."""
        return self.vocabulary.get_words(rows)

    def get_counts(self, rows: np.ndarray) -> np.ndarray:
        """Return the occurrence count of each of `rows`."""
        return self.vocabulary.get_counts(rows)

    def take_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a float32[len(rows), vector_size] copy of the vectors of `rows`."""
        return self.index.vectors.take_rows(rows)

    def resolve_words(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and vectors of `words`. A word composed from n-grams has row -1.

        Raises:
            UnknownWord: A word is not served and cannot be composed.
        """
        rows = self.vocabulary.resolve_rows(words)
        if -1 not in rows.tolist():
            return rows, self.take_rows(rows)
        vectors = np.empty((len(words), self.vector_size), np.float32)
        vectors[rows >= 0] = self.take_rows(rows[rows >= 0])
        for i in np.flatnonzero(rows < 0).tolist():
            vectors[i] = self._compose_vector(words[i])
        return rows, vectors

    def _compose_vector(self, word: str) -> np.ndarray:
        if self.ngrams:
            encoded = normalize_word(word, self.settings).encode(errors="surrogatepass")
            if 0 < len(encoded) <= MAX_TOKEN_BYTES:
                data = np.frombuffer(encoded, np.uint8)
                vector = self.ngrams.compose_vectors(data, np.array([len(data)]))[0]
                if vector.any():
                    return vector
        raise self.vocabulary.build_unknown_word_error(word)

    def build_results(self, rows: np.ndarray, scores: np.ndarray) -> list[Scored]:
        """Pair the word of each of `rows` with its entry in `scores`."""
        pairs = zip(self.get_words(rows), scores.tolist(), strict=True)
        return list(map(tuple.__new__, repeat(Scored), pairs))  # Avoids a Python call per result.
