"""Evaluates models of non-text sequences: timestamped medical codes and shopping baskets."""

import csv
import json
import lzma
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gensim.models import Word2Vec
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.corpora import split_into_batches
from benchmarks.harness import run_benchmark
from benchmarks.models import train_incrementally, train_model
from benchmarks.tables import Measurement
from benchmarks.timing import measure_seconds
from wordgraft.core import Events, Vectors

TOP_K = 10

# Maps a partial basket to ranked items, which may include those already in the basket.
type Recommender = Callable[[list[str]], Iterable[str]]


class BasketCase(NamedTuple):
    """A basket with one item held out."""

    context: list[str]
    expected_item: str


def load_sequences(data_directory: Path, name: str) -> list[dict[str, Any]]:
    """Return the records of sequences/`name`.jsonl.xz."""
    with lzma.open(data_directory / "sequences" / f"{name}.jsonl.xz") as file:
        return [json.loads(line) for line in file]


def compute_clinical_scores(vectors: Vectors, data_directory: Path) -> tuple[float, float]:
    """Return nearest-neighbor precision and k-means NMI against the codes' clinical groups."""
    with (data_directory / "sequences" / "eicu_groups.tsv").open() as file:
        records = [row[:2] for row in csv.reader(file, delimiter="\t") if row[0] in vectors]
    groups = np.array([group for _, group in records])
    unit_vectors = np.array([vectors.get_vector(code, norm=True) for code, _ in records])
    nearest = (unit_vectors @ unit_vectors.T - 2 * np.eye(len(records))).argmax(axis=1)
    clusters = KMeans(len(set(groups)), n_init=5, random_state=0).fit_predict(unit_vectors)
    return (groups[nearest] == groups).mean(), normalized_mutual_info_score(groups, clusters)


def measure_medical_codes(data_directory: Path, seeds: range) -> list[Measurement]:
    """Compare the time-aware model with CBOW and skip-gram on eICU, averaged over `seeds`."""
    stays = [
        Events(record["tokens"], record["times"])
        for record in load_sequences(data_directory, "eicu")
    ]
    scores = {}
    for architecture in ("time-aware", "cbow", "skipgram"):
        models = (train_model(stays, architecture=architecture, seed=seed) for seed in seeds)
        samples = [compute_clinical_scores(model.vectors, data_directory) for model in models]
        scores[architecture] = dict(zip(("P@1", "NMI"), np.mean(samples, axis=0), strict=True))
    return [
        Measurement(
            f"eICU, time-aware: {metric}", "score", value, scores[baseline][metric], baseline
        )
        for metric, value in scores["time-aware"].items()
        for baseline in ("cbow", "skipgram")
    ]


def create_basket_cases(baskets: list[list[str]], vocabulary: set[str]) -> list[BasketCase]:
    """Hold out a random item from each basket that has two or more items in `vocabulary`."""
    rng, cases = np.random.default_rng(0), []
    for basket in baskets:
        items = sorted(set(basket) & vocabulary)
        if len(items) > 1:
            expected_item = items.pop(rng.integers(len(items)))
            cases.append(BasketCase(items, expected_item))
    return cases


def compute_hit_rate(recommend: Recommender, cases: list[BasketCase]) -> float:
    """Return the fraction of `cases` whose held-out item is among the TOP_K new items."""
    hit_count = sum(
        expected_item in [item for item in recommend(context) if item not in context][:TOP_K]
        for context, expected_item in cases
    )
    return hit_count / len(cases)


def create_wordgraft_recommender(vectors: Vectors) -> Recommender:
    """Rank items with `Vectors.predict`."""
    return lambda context: [item for item, _ in vectors.predict(context)]


def create_popularity_recommender(baskets: list[list[str]]) -> Recommender:
    """Rank items by their frequency in `baskets`."""
    item_counts = Counter(item for basket in baskets for item in basket)
    ranking = [item for item, _ in item_counts.most_common(2000)]
    return lambda context: ranking[: len(context) + TOP_K]


def create_cooccurrence_recommender(baskets: list[list[str]], items: list[str]) -> Recommender:
    """Rank `items` by the sum of their conditional probabilities given each context item."""
    row_by_item = {item: row for row, item in enumerate(items)}
    probabilities = np.zeros((len(items), len(items)), np.float32)
    for basket in baskets:
        rows = [row_by_item[item] for item in set(basket) if item in row_by_item]
        probabilities[np.ix_(rows, rows)] += 1
    probabilities /= probabilities.diagonal()[:, None].copy()

    def recommend_items(context: list[str]) -> list[str]:
        scores = probabilities[[row_by_item[item] for item in context]].sum(axis=0)
        return [items[row] for row in np.argsort(-scores)[: len(context) + TOP_K]]

    return recommend_items


def create_gensim_recommenders(baskets: list[list[str]]) -> list[Recommender]:
    """Return recommenders that use gensim's `most_similar` and `predict_output_word`."""
    model = Word2Vec(baskets, sg=1, window=50, shrink_windows=False, sample=1e-3, workers=2)
    return [
        lambda context: [item for item, _ in model.wv.most_similar(context, topn=TOP_K)],
        lambda context: [
            item for item, _ in model.predict_output_word(context, len(context) + TOP_K)
        ],
    ]


def measure_basket_size(baskets: list[list[str]]) -> Measurement:
    """Compare the training time on the same items in large and in small baskets."""
    items = [item for basket in baskets for item in basket]
    large_seconds, small_seconds = (
        measure_seconds(
            train_model, split_into_batches(items, len(items) // size), window="document"
        )
        for size in (2000, 20)
    )
    name = "The same items in baskets of 2,000"
    return Measurement(name, "s", large_seconds, small_seconds, "baskets of 20")


def measure_basket_completion(data_directory: Path, quick: bool) -> list[Measurement]:
    """Train on the first 90% of the retail baskets and predict held-out items of the rest."""
    records = load_sequences(data_directory, "retail")[: 1500 if quick else None]
    baskets, split_index = [record["tokens"] for record in records], len(records) * 9 // 10
    training_set, test_set = baskets[:split_index], baskets[split_index:]
    vectors = train_model(training_set, window="document").vectors
    cases = create_basket_cases(test_set, set(vectors))
    hit_rate = compute_hit_rate(create_wordgraft_recommender(vectors), cases)

    baselines = {
        "popularity": [create_popularity_recommender(training_set)],
        "gensim, window 50": create_gensim_recommenders(training_set),
        "co-occurrence": [create_cooccurrence_recommender(training_set, vectors.index_to_key)],
    }
    measurements = []
    for baseline_name, recommenders in baselines.items():
        baseline = max(compute_hit_rate(recommender, cases) for recommender in recommenders)
        name = f"Baskets: hit rate at {TOP_K}"
        measurements.append(Measurement(name, "score", hit_rate, baseline, baseline_name))

    model = train_incrementally(training_set, len(training_set) // 10, 90, window="document")
    streamed_hit_rate = compute_hit_rate(create_wordgraft_recommender(model.vectors), cases)
    name = f"Baskets in 90 updates: hit rate at {TOP_K}"
    measurements.append(Measurement(name, "score", streamed_hit_rate, hit_rate, "retrain"))
    return [*measurements, measure_basket_size(training_set)]


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    return [
        *measure_medical_codes(data_directory, seeds=range(1 if quick else 3)),
        *measure_basket_completion(data_directory, quick),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
