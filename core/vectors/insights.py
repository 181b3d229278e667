"""Neighbor drift between model versions, and two-dimensional word maps."""

from dataclasses import dataclass

import numpy as np

from ..index.array_utils import normalize_vectors
from ..query.vectors import Vectors
from ..query.view import Scored


@dataclass
class NeighborDrift:
    """The difference between a word's neighbors in two versions."""

    before: list[Scored]  # Empty if the old version lacks the word.
    after: list[Scored]  # Empty if the new version lacks the word.
    entered: list[str]  # Only in `after`.
    left: list[str]  # Only in `before`.
    overlap: float  # The fraction of neighbors in both.
    distance: float | None  # The cosine distance, if both vectors exist and have equal size.


@dataclass
class Point:
    """A word on a map. Coordinates are in [-1, 1]."""

    word: str
    score: float | None  # The cosine with the query word, if there is one.
    x: float
    y: float


def drift(old: Vectors, new: Vectors, word: str, topn: int = 10) -> NeighborDrift:
    """Compare the `topn` neighbors of `word` in the versions `old` and `new`.

    Raises:
        UnknownWord: Neither version has a vector for `word`.
    """
    is_in_old, is_in_new = word in old, word in new
    if not is_in_old and not is_in_new:  # The query composes it from n-grams, or raises.
        is_in_old, is_in_new = old.ngrams is not None, True
    after = new.most_similar(word, topn=topn) if is_in_new else []
    before = old.most_similar(word, topn=topn) if is_in_old else []
    old_scores, new_scores = dict(before), dict(after)
    distance = None
    if is_in_old and is_in_new and old.vector_size == new.vector_size:
        distance = max(0.0, 1 - float(normalize_vectors(old[word]) @ normalize_vectors(new[word])))
    added = [neighbor for neighbor in new_scores if neighbor not in old_scores]
    removed = [neighbor for neighbor in old_scores if neighbor not in new_scores]
    overlap = (len(new_scores) - len(added)) / max(len(old_scores), len(new_scores), 1)
    return NeighborDrift(before, after, added, removed, overlap, distance)


def word_map(vectors: Vectors, word: str | None = None, topn: int = 50) -> list[Point]:
    """Project words onto their first two principal components.

    Args:
        vectors: The snapshot to query.
        word: Map this word and its neighbors. If None, map the most frequent words.
        topn: The number of neighbors or frequent words.

    Returns:
        One point per word, starting with `word`.

    Raises:
        UnknownWord: `word` has no vector.
    """
    scores: dict[str, float | None]
    if word is None:
        scores = dict.fromkeys(vectors.get_words(vectors.vocabulary.ranked_rows[:topn]))
    else:
        scores = {vectors.entry(word)[0]: 1.0, **dict(vectors.most_similar(word, topn=topn))}
    if not scores:
        return []
    centered = normalize_vectors(vectors[list(scores)])
    centered -= centered.mean(axis=0)
    components = np.linalg.svd(centered, full_matrices=False).Vh[:2]
    points = np.zeros((len(scores), 2))
    points[:, : len(components)] = centered @ components.T
    points *= np.where(points[0] > 0, -1, 1)  # Fixes the arbitrary sign of each component.
    points /= max(np.abs(points).max(), 1e-9)
    return [Point(*item, *xy) for item, xy in zip(scores.items(), points.tolist(), strict=True)]
