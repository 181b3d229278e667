"""Scores vectors on analogy questions and on rated word pairs.

As in gensim, case is ignored, only the most frequent words are candidates, and a record with any
other word is skipped. `coverage` is the fraction of records that are scored.
"""

import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .errors import InvalidInput
from .formats.evaluation_files import FilePath, is_word_pair_file, read_analogies, read_word_pairs
from .index.array_utils import normalize_vectors
from .index.neighbor_index import NeighborIndex
from .index.scan import NO_ROW
from .index.versioned_array import VersionedArray
from .query.vectors import Vectors

_CASED_TOPN = 5  # Neighbors searched for one that is not a case variant of a question's word.


@dataclass
class AnalogyScore:
    """The result of `evaluate_analogies`."""

    accuracy: float | None  # correct / covered, or None if covered is 0.
    correct: int
    covered: int
    total: int
    coverage: float
    sections: dict[str, AnalogyScore] = field(default_factory=dict)


@dataclass
class PairScore:
    """The result of `evaluate_word_pairs`. A correlation is None if it is undefined."""

    spearman: float | None
    pearson: float | None
    covered: int
    total: int
    coverage: float


class _Candidates(NamedTuple):
    """The most frequent words."""

    rows: np.ndarray
    folded_words: list[str]
    word_to_index: dict[str, int]  # The first index of each folded word.


def evaluate(
    vectors: Vectors, path: FilePath, restrict_vocab: int = 300_000
) -> AnalogyScore | PairScore:
    """Score vectors on an evaluation file of either kind.

    Args:
        vectors: The snapshot to score.
        path: A file of analogies or of rated word pairs. The kind is detected from its contents.
        restrict_vocab: Use only this many of the most frequent words.

    Returns:
        The result of `evaluate_analogies` or `evaluate_word_pairs`.

    Raises:
        InvalidInput: The file is malformed or empty, or `restrict_vocab` is not positive.
    """
    evaluate_file = evaluate_word_pairs if is_word_pair_file(path) else evaluate_analogies
    return evaluate_file(vectors, path, restrict_vocab)


def evaluate_analogies(
    vectors: Vectors, path: FilePath, restrict_vocab: int = 300_000
) -> AnalogyScore:
    """Return the 3CosAdd accuracy, overall and by section. Arguments and errors as in `evaluate`.

    A line `a b c d` means that a is to b as c is to d. A line `: name` starts a section.
    """
    sections, questions = zip(*read_analogies(path), strict=True)
    rows, folded_words, word_to_index = _select_candidates(vectors, restrict_vocab)
    indices = np.array(
        [[word_to_index.get(_fold_case(word), -1) for word in words] for words in questions]
    )
    is_covered, is_correct = indices.min(axis=1) >= 0, np.zeros(len(indices), bool)
    if is_covered.any():
        canonical_indices = np.array([word_to_index[word] for word in folded_words])
        answers = _solve_analogies(
            vectors.take_rows(rows), indices[is_covered, :3], canonical_indices
        )
        is_correct[is_covered] = answers == indices[is_covered, 3]

    def compute_score(mask: np.ndarray) -> AnalogyScore:
        correct, covered, total = (int(x[mask].sum()) for x in (is_correct, is_covered, mask))
        accuracy = correct / covered if covered else None
        return AnalogyScore(accuracy, correct, covered, total, covered / total)

    score, section_names = compute_score(np.ones(len(indices), bool)), np.array(sections)
    score.sections = {
        name: compute_score(section_names == name) for name in dict.fromkeys(sections) if name
    }
    return score


def evaluate_word_pairs(
    vectors: Vectors, path: FilePath, restrict_vocab: int = 300_000
) -> PairScore:
    """Return the correlation of cosines with ratings. Arguments and errors as in `evaluate`.

    A line has two words, and the first number after them is the rating.
    """
    pairs, all_ratings = zip(*read_word_pairs(path), strict=True)
    rows, _, word_to_index = _select_candidates(vectors, restrict_vocab)
    separator = "_" if vectors.settings.phrases else " "
    keys = ([_fold_case(word).replace(" ", separator) for word in pair] for pair in pairs)
    indices = np.array([[word_to_index.get(key, -1) for key in pair] for pair in keys])
    is_covered = indices.min(axis=1) >= 0
    a, b = (normalize_vectors(vectors.take_rows(rows[column])) for column in indices[is_covered].T)
    cosines, ratings = np.vecdot(a, b).astype(np.float32), np.array(all_ratings)[is_covered]
    spearman = _compute_correlation(_compute_ranks(cosines), _compute_ranks(ratings))
    pearson = _compute_correlation(cosines, ratings)
    return PairScore(spearman, pearson, len(cosines), len(pairs), len(cosines) / len(pairs))


def _solve_analogies(
    vectors: np.ndarray, questions: np.ndarray, canonical_indices: np.ndarray
) -> np.ndarray:
    """Return the canonical index of the answer to each (a, b, c) in `questions`.

    `canonical_indices` maps each row of `vectors` to the first row with the same folded word.
    """
    a, b, c = (normalize_vectors(vectors[column]) for column in questions.T)
    topn = 1 if (canonical_indices == np.arange(len(vectors))).all() else _CASED_TOPN
    index = NeighborIndex.from_vectors(VersionedArray.from_numpy(vectors, copy=False))
    rows, _ = index.find_nearest(b - a + c, topn, np.ascontiguousarray(questions))
    neighbors = np.append(canonical_indices, -1)[np.where(rows == NO_ROW, -1, rows)]
    is_eligible = (neighbors[:, :, None] != questions[:, None, :]).all(axis=2)
    return neighbors[np.arange(len(neighbors)), is_eligible.argmax(axis=1)]


def _select_candidates(vectors: Vectors, restrict_vocab: int) -> _Candidates:
    if restrict_vocab < 1:
        raise InvalidInput(f"restrict_vocab must be at least 1, got {restrict_vocab}.")
    rows = vectors.vocabulary.ranked_rows[:restrict_vocab]
    words = [_fold_case(word) for word in vectors.get_words(rows)]
    word_to_index = dict(zip(reversed(words), reversed(range(len(words))), strict=True))
    return _Candidates(rows, words, word_to_index)


def _fold_case(word: str) -> str:
    return unicodedata.normalize("NFC", word).upper()


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return the rank of each of `values`. Tied values get their mean rank."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]


def _compute_correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) and np.ptp(a) and np.ptp(b) else None
