"""Queries of one model."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from wordgraft.core.errors import InvalidInput

from ..schemas import queries as schemas
from ..schemas.embeddings import EmbeddingsResponse
from ..schemas.queries import Method, ResultsResponse
from ..schemas.records import MODEL_NAME_PATTERN
from .connection import Connection

Text = str | Sequence[str]  # text to tokenize, or tokens to use verbatim


class RemoteQueries:
    """Each response has the `version` that produced it. `k` is the maximum number of results.

    `filters` are the fields of QueryFilter. An unknown word, model or version raises NotFound.
    """

    def __init__(self, connection: Connection, name: str, version: int | None = None) -> None:
        # `name` is part of the path, where a value such as "a/documents" would match another route.
        if not re.fullmatch(MODEL_NAME_PATTERN, name):
            raise InvalidInput(
                f"Invalid model name {name!r}. Use up to 64 ASCII letters, digits, '_', '.' and "
                "'-', and start with a letter or digit."
            )
        self._connection, self._path = connection, f"/models/{name}"
        self.name, self.pinned_version = name, version

    def at(self, version: int | None) -> Self:
        """Return a handle whose queries and exports use `version`, or the newest if it is None."""
        return type(self)(self._connection, self.name, version)

    def neighbors(self, word: str, k: int = 10, **filters: Any) -> ResultsResponse:
        """Return the nearest neighbors of `word` by cosine similarity."""
        return self.most_similar([word], k=k, **filters)

    def analogy(
        self, a: str, b: str, c: str, k: int = 10, method: Method = "3cosadd", **filters: Any
    ) -> ResultsResponse:
        """Return the words that best complete "`a` is to `b` as `c` is to ..."."""
        return self.most_similar([b, c], [a], k, method, **filters)

    def most_similar(
        self,
        positive: str | Sequence[Any] = (),
        negative: str | Sequence[Any] = (),
        k: int = 10,
        method: Method = "3cosadd",
        **filters: Any,
    ) -> ResultsResponse:
        """Return the words most similar to the `positive` terms and least to the `negative` ones.

        A term is a word, a vector, or a dict with "word" or "vector", and "weight".
        """
        query = {"k": k, "method": method, **filters}
        for field, terms in ("positive", positive), ("negative", negative):
            query[field] = [terms] if isinstance(terms, str) else terms
        response = self.search([query])
        return ResultsResponse(version=response.version, results=response.results[0])

    def search(
        self, queries: Iterable[schemas.SearchQuery | Mapping[str, Any]]
    ) -> schemas.SearchResponse:
        """Run `queries`, each with the arguments of `most_similar`, in one request."""
        return self._post_query(schemas.SearchResponse, "search", queries=list(queries))

    def similarity(self, a: str, b: str) -> schemas.ScoreResponse:
        """Return the cosine similarity of the words `a` and `b`."""
        return self._get_query(schemas.ScoreResponse, "similarity", a=a, b=b)

    def word(self, word: str) -> schemas.WordResponse:
        """Return the count and the vector of `word`."""
        return self._get_query(schemas.WordResponse, "word", word=word)

    def vocabulary(
        self, prefix: str = "", offset: int = 0, limit: int = 100
    ) -> schemas.VocabularyResponse:
        """Return a page of the words that start with `prefix`, most frequent first."""
        params = {"prefix": prefix, "offset": offset, "limit": limit}
        return self._get_query(schemas.VocabularyResponse, "vocabulary", **params)

    def odd_one_out(self, words: Sequence[str]) -> schemas.OddOneOutResponse:
        """Return the one of `words` that is least similar to their mean."""
        return self._post_query(schemas.OddOneOutResponse, "odd-one-out", words=words)

    def predict(self, context: Text, k: int = 10) -> ResultsResponse:
        """Return the most probable words for the token `_` in `context`, or for its end."""
        return self._post_query(ResultsResponse, "predict", **_build_text_body(context, k))

    def sentence_vectors(self, texts: Sequence[Text]) -> schemas.SentencesResponse:
        """Return a unit vector for each of `texts`."""
        return self._post_query(schemas.SentencesResponse, "sentences", texts=texts)

    def embeddings(self, input: str | Sequence[str]) -> EmbeddingsResponse:
        """Return the sentence vectors of `input` in the format of OpenAI's API."""
        body = {"model": self.name, "input": input, "version": self.pinned_version}
        return self._connection.request(EmbeddingsResponse, "POST", "/v1/embeddings", body)

    def text_similarity(self, a: Text, b: Text) -> schemas.ScoreResponse:
        """Return the cosine similarity of the sentence vectors of `a` and `b`."""
        return self._post_query(schemas.ScoreResponse, "text-similarity", a=a, b=b)

    def nearest_documents(self, text: Text, k: int = 10) -> schemas.NearestDocumentsResponse:
        """Return the stored documents most similar to `text`."""
        body = _build_text_body(text, k)
        return self._post_query(schemas.NearestDocumentsResponse, "documents/nearest", **body)

    def drift(self, word: str, since: int, k: int = 10) -> schemas.DriftResponse:
        """Return the changes in the neighbors of `word` after version `since`."""
        return self._get_query(schemas.DriftResponse, "drift", word=word, k=k, **{"from": since})

    def map(self, word: str | None = None, k: int = 50) -> schemas.MapResponse:
        """Return 2D coordinates of `word` and its neighbors, or of the most frequent words."""
        return self._get_query(schemas.MapResponse, "map", word=word, k=k)

    def attention(self, word: str) -> schemas.AttentionResponse:
        """Return the attention weight of `word` for each time gap, in a time-aware model."""
        return self._get_query(schemas.AttentionResponse, "attention", word=word)

    def tree(self, depth: int = 6) -> schemas.TreeResponse:
        """Return the Huffman tree down to `depth`, with the version's changes to it."""
        return self._get_query(schemas.TreeResponse, "tree", depth=depth)

    def _get_resource[T](self, response_type: type[T], route: str, /, **params: Any) -> T:
        return self._connection.get(response_type, f"{self._path}/{route}", **params)

    def _get_query[T](self, response_type: type[T], route: str, /, **params: Any) -> T:
        return self._get_resource(response_type, route, **params, version=self.pinned_version)

    def _post_query[T](self, response_type: type[T], route: str, /, **body: Any) -> T:
        path, version = f"{self._path}/{route}", self.pinned_version
        return self._connection.request(response_type, "POST", path, body, version=version)


def _build_text_body(text: Text, k: int) -> dict[str, Any]:
    return {"text" if isinstance(text, str) else "tokens": text, "k": k}
