"""`Vectors`: the public query interface of a model version."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..documents import Content
from ..errors import InvalidInput
from ..index.array_utils import normalize_vectors
from .attention import compute_attention
from .embedding_layer import EmbeddingLayer
from .filters import Filter
from .neighbors import Method, Query, Terms, run_queries
from .prediction import predict_words
from .sentences import SentenceEncoder
from .view import ModelView, Scored


class Vectors(ModelView):
    """An immutable, thread-safe snapshot. Method names follow gensim's `KeyedVectors`.

    A word is matched exactly, then in normalized form, then as a phrase, and is finally composed
    from n-grams if the model has subwords. Methods that take words raise UnknownWord otherwise.
    """

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self.vocabulary.resolve_rows([word])[0] >= 0)

    def __getitem__(self, words: str | Sequence[str]) -> np.ndarray:
        return self.get_vector(words) if isinstance(words, str) else self.resolve_words(words)[1]

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __repr__(self) -> str:
        return f"<Vectors: {len(self)} words, {self.vector_size} dimensions>"

    @cached_property
    def index_to_key(self) -> list[str]:
        """The served words, by descending count."""
        return self.get_words(self.vocabulary.ranked_rows)

    @cached_property
    def sentences(self) -> SentenceEncoder:
        """The text encoder of this snapshot."""
        return SentenceEncoder(self)

    def get_vector(self, word: str, norm: bool = False) -> np.ndarray:
        """Return a float32 copy of the vector of `word`, at unit length if `norm` is set."""
        vector = self.resolve_words([word])[1][0]
        return normalize_vectors(vector).astype(np.float32) if norm else vector

    def entry(self, word: str) -> tuple[str, int, np.ndarray]:
        """Return the stored form of `word`, its count (0 if composed) and its vector."""
        rows, vectors = self.resolve_words([word])
        if rows[0] < 0:
            return word, 0, vectors[0]
        return self.get_words(rows)[0], int(self.get_counts(rows)[0]), vectors[0]

    def page(
        self, prefix: str = "", offset: int = 0, limit: int = 100
    ) -> tuple[list[tuple[str, int]], int]:
        """List the vocabulary by descending count.

        Args:
            prefix: List only words with this prefix.
            offset: The number of matching words to skip.
            limit: The maximum number of words to return.

        Returns:
            The (word, count) pairs, and the total number of matching words.
        """
        rows = self.vocabulary.ranked_rows
        if prefix:
            rows = rows[self.vocabulary.match_prefix(prefix)[rows]]
        page_rows = rows[offset : offset + limit]
        words, counts = self.get_words(page_rows), self.get_counts(page_rows).tolist()
        return list(zip(words, counts, strict=True)), len(rows)

    def most_similar(
        self,
        positive: Terms = (),
        negative: Terms = (),
        topn: int = 10,
        *,
        method: Method = "3cosadd",
        restrict_vocab: int | None = None,
        prefix: str | None = None,
        allow: Iterable[str] | None = None,
        deny: Iterable[str] = (),
        min_score: float | None = None,
    ) -> list[Scored]:
        """Find the exact nearest neighbors of a combination of terms.

        Args:
            positive: The terms to add. A term is a word or a vector, or a pair of either and a
                weight.
            negative: The terms to subtract.
            topn: The maximum number of results.
            method: The scoring function, `3cosadd` or `3cosmul`.
            restrict_vocab: Consider only this many of the most frequent words.
            prefix: Consider only words with this prefix.
            allow: Consider only these words.
            deny: Exclude these words.
            min_score: Exclude results below this score.

        Returns:
            (word, score) pairs by descending score, excluding the query's own words.

        Raises:
            InvalidInput: There are no terms, or a term or an option is invalid.
            UnknownWord: A word has no vector.
        """
        result_filter = Filter.from_options(restrict_vocab, prefix, allow, deny, min_score)
        return self.search([Query(positive, negative, topn, method, result_filter)])[0]

    def most_similar_cosmul(
        self, positive: Terms = (), negative: Terms = (), topn: int = 10, **filters: Any
    ) -> list[Scored]:
        """Call `most_similar` with the same arguments and `method="3cosmul"`."""
        return self.most_similar(positive, negative, topn, method="3cosmul", **filters)

    def similar_by_word(self, word: str, topn: int = 10, **filters: Any) -> list[Scored]:
        """Return the `topn` neighbors of `word`. `filters` are passed to `most_similar`."""
        return self.most_similar(word, topn=topn, **filters)

    def similar_by_vector(self, vector: np.ndarray, topn: int = 10, **filters: Any) -> list[Scored]:
        """Return the `topn` neighbors of `vector`. `filters` are passed to `most_similar`."""
        return self.most_similar([vector], topn=topn, **filters)

    def analogy(self, a: str, b: str, c: str, topn: int = 10, **options: Any) -> list[Scored]:
        """Return the `topn` neighbors of `b - a + c`. `options` are passed to `most_similar`."""
        return self.most_similar([b, c], [a], topn, **options)

    def search(self, queries: Sequence[Query]) -> list[list[Scored]]:
        """Return the results of each of `queries`. Batching is much faster than separate calls.

        Raises:
            InvalidInput: A query is malformed.
            UnknownWord: A query has a word without a vector.
        """
        return run_queries(self, queries)

    def similarity(self, a: str, b: str) -> float:
        """Return the cosine similarity of the words `a` and `b`."""
        return _compute_cosine(self[[a, b]])

    def distance(self, a: str, b: str) -> float:
        """Return the cosine distance of the words `a` and `b`."""
        return 1 - self.similarity(a, b)

    def n_similarity(self, a: Sequence[str], b: Sequence[str]) -> float:
        """Return the cosine of the mean vectors of the word lists `a` and `b`.

        Raises:
            InvalidInput: `a` or `b` is empty.
        """
        if not len(a) or not len(b):
            raise InvalidInput(f"a and b must be non-empty, got {len(a)} and {len(b)} words.")
        means = [self[words].mean(axis=0, dtype=np.float64) for words in (a, b)]
        return _compute_cosine(np.array(means))

    def rank_by_centrality(self, words: Sequence[str]) -> list[Scored]:
        """Return `words`, scored by the cosine with their mean, in descending order.

        Raises:
            InvalidInput: `words` has fewer than two elements.
        """
        if len(words) < 2:
            raise InvalidInput(f"words must have at least two words, got {len(words)}.")
        unit_vectors = normalize_vectors(self[words])
        centroid = normalize_vectors(unit_vectors.mean(axis=0))
        scores = (unit_vectors @ centroid).astype(np.float32).tolist()
        return sorted(map(Scored, words, scores, strict=True), key=lambda result: -result.score)

    def doesnt_match(self, words: Sequence[str]) -> str:
        """Return the last of `words` according to `rank_by_centrality`."""
        return self.rank_by_centrality(words)[-1].word

    def predict(self, context: str | Sequence[str], topn: int = 10) -> list[Scored]:
        """Predict the word at a gap.

        Args:
            context: A text or a list of tokens. A standalone `_` marks the gap, which defaults to
                the end.
            topn: The maximum number of results.

        Returns:
            (word, probability) pairs by descending probability.

        Raises:
            InvalidInput: `context` has several gaps or no known word, `topn` is not positive, or
                the model has no output layer.
        """
        return predict_words(self, context, topn)

    def attention(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """Return time offsets, in `time_unit`, and the attention weight of `word` at each.

        Raises:
            InvalidInput: The model is not a trained `time-aware` model.
        """
        return compute_attention(self, word)

    def embedding_layer(self) -> EmbeddingLayer:
        """Return the vectors as a weight matrix with stable token ids."""
        return EmbeddingLayer(self)

    def sentence_vectors(self, texts: Sequence[Content]) -> np.ndarray:
        """Return float32[len(texts), vector_size] unit vectors for `texts` or token lists.

        Raises:
            InvalidInput: `texts` is a string, or one of them has no known word.
        """
        return self.sentences.embed_texts(texts)[0]

    def text_similarity(self, a: Content, b: Content) -> float:
        """Return the cosine of the `sentence_vectors` of the texts `a` and `b`."""
        return _compute_cosine(self.sentence_vectors([a, b]))

    def nearest_documents(
        self,
        text: Content,
        batches: Iterable[tuple[Sequence[int], Sequence[Content]]],
        topn: int = 10,
    ) -> list[tuple[int, float]]:
        """Rank documents by the cosine of their sentence vectors with a query.

        Args:
            text: The query.
            batches: Pairs of document keys and contents. Documents with no known word are skipped.
            topn: The maximum number of results.

        Returns:
            (key, cosine) pairs by descending cosine.

        Raises:
            InvalidInput: `text` has no known word.
        """
        return self.sentences.find_nearest_documents(text, batches, topn)


def _compute_cosine(pair: np.ndarray) -> float:
    a, b = normalize_vectors(pair)
    return float(np.float32(a @ b))
