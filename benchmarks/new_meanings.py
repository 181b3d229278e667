"""Measures how much text a model needs to learn a new word, and to track a semantic shift."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.baselines import tokenize_documents
from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.harness import run_benchmark
from benchmarks.models import stream_updates, train_model
from benchmarks.scores import compute_neighbor_overlap, compute_scores, find_neighbors
from benchmarks.tables import Measurement
from wordgraft.core import Model, Vectors

CANDIDATE_COUNT = 10_000  # neighbors of a new word are restricted to the most frequent words
PARAGRAPHS_PER_WORD = 20
SWAP_STEP_COUNT = 10
SWAPPED_PAIRS = [
    *(("church", "army"), ("river", "album"), ("king", "species"), ("film", "island")),
    *(("doctor", "bridge"), ("wine", "railway"), ("poet", "engine"), ("horse", "treaty")),
]
REPLACEMENTS = dict(SWAPPED_PAIRS) | {second: first for first, second in SWAPPED_PAIRS}


def hold_out_words(
    paragraphs: list[bytes], word_count: int
) -> tuple[list[bytes], dict[str, list[bytes]]]:
    """Hold out `word_count` random words that occur in 200 to 600 paragraphs each.

    Returns the paragraphs without those words, and PARAGRAPHS_PER_WORD paragraphs for each word.
    """
    rng = np.random.default_rng(0)
    token_sets = [
        set(tokens)
        for batch in split_into_batches(paragraphs, 20)
        for tokens in tokenize_documents(batch)
    ]
    frequencies = Counter(word for tokens in token_sets for word in tokens)
    candidates = sorted(
        word for word, count in frequencies.items() if 200 <= count <= 600 and word.isalpha()
    )
    held_out_words = set(rng.permutation(candidates)[:word_count].tolist())

    remaining, paragraphs_by_word = [], defaultdict(list)
    for paragraph, tokens in zip(paragraphs, token_sets, strict=True):
        matches = tokens & held_out_words
        if not matches:
            remaining.append(paragraph)
        elif len(matches) == 1:
            paragraphs_by_word[matches.pop()].append(paragraph)

    samples = {}
    for word, word_paragraphs in sorted(paragraphs_by_word.items()):
        indices = rng.permutation(len(word_paragraphs))[:PARAGRAPHS_PER_WORD]
        if len(indices) == PARAGRAPHS_PER_WORD:
            samples[word] = [word_paragraphs[index] for index in indices]
    return remaining, samples


def measure_new_words(paragraphs: list[bytes], seeds: range) -> list[Measurement]:
    """Compare the neighbors of held-out words with those of a model trained on all `paragraphs`."""
    remaining, samples = hold_out_words(paragraphs, 60)
    reference = train_model(paragraphs, seed=9).vectors

    def compute_recall(vectors: Vectors) -> float:
        return compute_neighbor_overlap(vectors, reference, list(samples), CANDIDATE_COUNT)

    recalls_by_count = defaultdict(list)
    for seed in seeds:
        model = train_model(remaining, seed=seed)
        for start, end in (0, 5), (5, PARAGRAPHS_PER_WORD):
            stream_updates(model, [sample[start:end] for sample in samples.values()])
            recalls_by_count[end].append(compute_recall(model.vectors))

    upper_bound = compute_recall(train_model(paragraphs, seed=8).vectors)
    measurements = [
        Measurement("A word in all its paragraphs: true neighbors found", "score", upper_bound)
    ]
    for count, recalls in recalls_by_count.items():
        added = [paragraph for sample in samples.values() for paragraph in sample[:count]]
        baseline = compute_recall(train_model(remaining + added).vectors)
        name = f"A word in {count} paragraphs: true neighbors found"
        measurements.append(Measurement(name, "score", np.mean(recalls), baseline, "retrain"))
    return measurements


def train_on_swapped_words(model: Model, paragraphs: list[bytes]) -> list[float]:
    """Train on `paragraphs` with REPLACEMENTS applied, in SWAP_STEP_COUNT steps.

    Returns, for each step, the fraction of swapped words that share more neighbors with their
    replacement's original neighbors than with their own.
    """
    original = {word: find_neighbors(model.vectors, word) for word in REPLACEMENTS}

    def has_shifted(word: str) -> bool:
        neighbors = find_neighbors(model.vectors, word)
        return len(neighbors & original[REPLACEMENTS[word]]) > len(neighbors & original[word])

    fractions = []
    for batch in split_into_batches(paragraphs, SWAP_STEP_COUNT):
        documents = [
            [REPLACEMENTS.get(token, token) for token in tokens]
            for tokens in tokenize_documents(batch)
        ]
        stream_updates(model, split_into_batches(documents, 2))
        fractions.append(sum(map(has_shifted, REPLACEMENTS)) / len(REPLACEMENTS))
    return fractions


def measure_semantic_shift(
    paragraphs: list[bytes], half_life: int | None, data_directory: Path
) -> list[Measurement]:
    """Swap word pairs in the last quarter of `paragraphs`, and measure how the model adapts."""
    split_index = len(paragraphs) * 3 // 4
    model = train_model(paragraphs[:split_index], half_life=half_life)
    initial_token_count = model.vectors.metadata.token_count
    fractions = train_on_swapped_words(model, paragraphs[split_index:])
    tokens_per_step = (model.vectors.metadata.token_count - initial_token_count) / SWAP_STEP_COUNT
    percentages = ", ".join(f"{fraction:.0%}" for fraction in fractions)
    note = f"after each {tokens_per_step / 1e6:.2f}M tokens: {percentages}"
    label = f"half_life={half_life or 'null'}"
    score = compute_scores(model.vectors, data_directory).mean
    return [
        Measurement(f"Swapped words that shifted, {label}", "score", fractions[-1], note=note),
        Measurement(f"Score after the swap, {label}", "score", score),
    ]


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "wikipedia")[: 20_000 if quick else None]
    return [
        *measure_new_words(paragraphs, seeds=range(1, 2 if quick else 4)),
        *measure_semantic_shift(paragraphs, None, data_directory),
        *measure_semantic_shift(paragraphs, 1_000_000, data_directory),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
