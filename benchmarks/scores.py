"""Quality metrics for word vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wordgraft.core import Vectors
from wordgraft.core.evaluation import evaluate_analogies, evaluate_word_pairs

_NEIGHBOR_COUNT = 10
_ANALOGY_VOCABULARY_SIZE = 30_000


class Scores(NamedTuple):
    """Analogy accuracy, the Spearman correlation on three word-pair sets, and their mean."""

    mean: float
    analogies: float
    wordsim: float
    simlex: float
    men: float


def compute_spearman(vectors: Vectors, data_directory: Path, dataset_name: str) -> float:
    """Return the Spearman correlation on eval/`dataset_name`.tsv, or 0 if it is undefined."""
    path = data_directory / "eval" / f"{dataset_name}.tsv"
    return evaluate_word_pairs(vectors, path).spearman or 0.0


def compute_scores(vectors: Vectors, data_directory: Path) -> Scores:
    """Evaluate `vectors` on the evaluation sets in `data_directory`."""
    path = data_directory / "eval" / "questions-words.txt"
    accuracy = evaluate_analogies(vectors, path, _ANALOGY_VOCABULARY_SIZE).accuracy or 0.0
    correlations = [
        compute_spearman(vectors, data_directory, dataset_name)
        for dataset_name in ("wordsim353", "simlex999", "men")
    ]
    return Scores(float(np.mean([accuracy, *correlations])), accuracy, *correlations)


def find_neighbors(vectors: Vectors, word: str, restrict_vocab: int | None = None) -> set[str]:
    """Return the ten nearest neighbors of `word` among the `restrict_vocab` most frequent words."""
    results = vectors.most_similar(word, topn=_NEIGHBOR_COUNT, restrict_vocab=restrict_vocab)
    return {neighbor for neighbor, _ in results}


def compute_neighbor_overlap(
    first: Vectors, second: Vectors, words: Sequence[str], restrict_vocab: int | None = None
) -> float:
    """Return the mean fraction of each word's ten neighbors that `first` and `second` share."""
    intersections = [
        find_neighbors(first, word, restrict_vocab) & find_neighbors(second, word, restrict_vocab)
        for word in words
    ]
    return float(np.mean([len(shared) / _NEIGHBOR_COUNT for shared in intersections]))
