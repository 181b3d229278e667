"""Wire types of vector queries, and their limits."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from wordgraft.core.documents import MAX_TOKEN_BYTES
from wordgraft.core.settings import MAX_VECTOR_SIZE

from .base import StrictRequest, declare_example
from .records import MAX_NUMBER
from .resources import DocumentResponse

MAX_K = 10_000
MAX_QUERIES = 10_000  # per search
MAX_TERMS = 1000  # per query
MAX_SEARCH_TERMS = 30_000
MAX_SEARCH_RESULTS = 1_000_000
MAX_SEARCH_PASSES = 3000  # each 3cosmul term and each distinct filter may scan every word
MAX_TEXTS = 2048

Word = Annotated[str, Field(min_length=1, max_length=MAX_TOKEN_BYTES)]
Vector = Annotated[list[float], Field(min_length=1, max_length=MAX_VECTOR_SIZE)]
ResultCount = Annotated[int, Field(ge=1, le=MAX_K, description="The maximum number of results.")]
BoundedString = Annotated[str, Field(max_length=MAX_TOKEN_BYTES)]
Method = Literal["3cosadd", "3cosmul"]
Text = str | list[Word]  # text to tokenize, or tokens to use verbatim
NodeStatus = Literal["kept", "added", "changed"]


class VersionedRequest(StrictRequest):
    version: int | None = Field(None, ge=0, le=MAX_NUMBER, description="The same as `?version=`.")


class WeightedTerm(StrictRequest):
    word: Word | None = None
    vector: Vector | None = None
    weight: float = 1.0

    @model_validator(mode="after")
    def _validate_exclusive_fields(self) -> Self:
        if (self.word is None) == (self.vector is None):
            raise ValueError("expected either word or vector, but not both")
        return self


Term = Word | Vector | WeightedTerm


class QueryFilter(BaseModel):
    """Conditions that every result must satisfy. In a query string, repeat a list's name."""

    restrict_vocab: int | None = Field(
        None, ge=1, le=MAX_NUMBER, description="Only this many of the most frequent words."
    )
    prefix: BoundedString | None = Field(None, description="Only words with this prefix.")
    allow: list[BoundedString] | None = Field(None, description="Only these words.")
    deny: list[BoundedString] = Field(default_factory=list, description="Exclude these words.")
    min_score: float | None = Field(None, allow_inf_nan=False)


class SearchQuery(QueryFilter, StrictRequest):
    positive: list[Term] = Field(default_factory=list, max_length=MAX_TERMS)
    negative: list[Term] = Field(default_factory=list, max_length=MAX_TERMS)
    k: ResultCount = 10
    method: Method = "3cosadd"

    @property
    def term_count(self) -> int:
        return len(self.positive) + len(self.negative)


class SearchRequest(VersionedRequest):
    model_config = declare_example(queries=[{"positive": ["otters", "grow"], "negative": ["swim"]}])

    queries: list[SearchQuery] = Field(max_length=MAX_QUERIES)

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        queries = self.queries
        pass_count = sum(query.term_count for query in queries if query.method == "3cosmul")
        pass_count += len(
            {(q.restrict_vocab, q.prefix, *(q.allow or ()), None, *q.deny) for q in queries}
        )
        for unit, count, limit in (
            ("terms", sum(query.term_count for query in queries), MAX_SEARCH_TERMS),
            ("results", sum(query.k for query in queries), MAX_SEARCH_RESULTS),
            ("3cosmul terms and distinct filters", pass_count, MAX_SEARCH_PASSES),
        ):
            if count > limit:
                raise ValueError(f"{count:,} {unit} are over the limit of {limit:,} per request")
        return self


class TextRequest(VersionedRequest):
    """Either `text` or `tokens`."""

    model_config = declare_example(text="Otters swim", k=3)

    text: str | None = None
    tokens: list[Word] | None = None
    k: ResultCount = 10

    @model_validator(mode="after")
    def _validate_exclusive_fields(self) -> Self:
        if (self.text is None) == (self.tokens is None):
            raise ValueError("expected either text or tokens, but not both")
        return self

    @property
    def content(self) -> Text:
        return self.text or self.tokens or ""


class OddOneOutRequest(VersionedRequest):
    model_config = declare_example(words=["otters", "swim", "ferns"])

    words: list[Word] = Field(min_length=2, max_length=MAX_TERMS)


class SentencesRequest(VersionedRequest):
    model_config = declare_example(texts=["Otters swim home.", ["ferns", "grow"]])

    texts: list[Text] = Field(max_length=MAX_TEXTS)


class TextPairRequest(VersionedRequest):
    model_config = declare_example(a="Otters swim home.", b="Ferns grow.")

    a: Text
    b: Text


class VersionedResponse(BaseModel):
    version: int


class ScoredWord(BaseModel):
    word: str
    score: float


class ResultsResponse(VersionedResponse):
    results: list[ScoredWord]


class SearchResponse(VersionedResponse):
    results: list[list[ScoredWord]]


class ScoreResponse(VersionedResponse):
    score: float


class WordResponse(VersionedResponse):
    word: str
    count: int = Field(description="0 for an unknown word, whose vector is built from subwords.")
    vector: list[float]


class CountedWord(BaseModel):
    word: str
    count: int


class VocabularyResponse(VersionedResponse):
    results: list[CountedWord]
    offset: int
    limit: int
    total: int


class OddOneOutResponse(ResultsResponse):
    """`results` has each word's cosine similarity to the mean vector, in descending order."""

    word: str


class SentencesResponse(VersionedResponse):
    vectors: list[list[float]]


class ScoredDocument(BaseModel):
    score: float
    document: DocumentResponse


class NearestDocumentsResponse(VersionedResponse):
    results: list[ScoredDocument]


class DriftResponse(VersionedResponse):
    """`version` is the later of the two. A version that lacks the word has no neighbors."""

    from_version: int
    before: list[ScoredWord]
    after: list[ScoredWord]
    entered: list[str]
    left: list[str]
    overlap: float = Field(description="The fraction of neighbors that both versions share.")
    distance: float | None = Field(description="The cosine distance between the two vectors.")


class MapPoint(BaseModel):
    word: str
    score: float | None = Field(description="The cosine similarity to the query word, if any.")
    x: float
    y: float


class MapResponse(VersionedResponse):
    """The query word comes first. Coordinates are in [-1, 1]."""

    results: list[MapPoint]


class AttentionResponse(VersionedResponse):
    word: str
    time_unit: float
    gaps: list[int]
    weights: list[float]


class TreeNode(BaseModel):
    node: int | None = Field(description="null for a leaf.")
    status: NodeStatus | None = Field(description="null for a leaf, or if unknown.")
    words: int = Field(description="The number of served words in its subtree.")
    count: int = Field(description="The total count of those words.")
    examples: list[str] = Field(description="The most frequent of those words.")
    added: int = Field(description="Added nodes in its subtree, itself included.")
    changed: int
    children: list[TreeNode] = Field(description="Empty for a leaf, and at the maximum depth.")


class TreeResponse(VersionedResponse):
    parent: int | None
    root: TreeNode | None = Field(description="null if the vocabulary is empty.")
