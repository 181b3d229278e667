"""Small models and synthetic corpora for the core tests."""

import itertools

import numpy as np

from wordgraft.core import Events, Model, Settings
from wordgraft.core.settings import OBJECTIVES
from wordgraft.core.state import array_names

TOPIC_COUNT, TOPIC_SIZE = 8, 12


def create_small_model(**settings):
    return Model(Settings(**{"min_count": 1, "vector_size": 20} | settings), threads=1)


def generate_documents(count, seed=0, topics=range(TOPIC_COUNT), length=12, topic_size=TOPIC_SIZE):
    """Return `count` token lists of one topic each. A topic's words share their first letter."""
    generator = np.random.default_rng(seed)
    return [
        [f"{chr(ord('a') + topic)}{word}" for word in generator.integers(topic_size, size=length)]
        for topic in generator.choice(list(topics), count)
    ]


def adapt_documents(documents, settings):
    """Return `documents` in a form from which the architecture in `settings` can learn topics."""
    if settings.get("architecture") == "glove":  # It needs cross-topic pairs with nonzero counts.
        return [
            [*words, f"{'abcdefg'[i % 7]}{i % TOPIC_SIZE}"] for i, words in enumerate(documents)
        ]
    return add_event_times(documents, settings)


def add_event_times(documents, settings):
    """Convert `documents` to `Events` if the architecture in `settings` is time-aware."""
    if settings.get("architecture") != "time-aware":
        return documents
    return [Events(tokens, [30.0 * i for i in range(len(tokens))]) for tokens in documents]


def compute_purity(vectors, words):
    """Return the fraction of the five nearest neighbors of `words` that have the same topic."""
    pairs = [
        (word, neighbor) for word in words for neighbor, _ in vectors.most_similar(word, topn=5)
    ]
    return np.mean([word[0] == neighbor[0] for word, neighbor in pairs])


def copy_arrays(model):
    """Return a copy of each array of `model`, by stored name."""
    return {name: patch.values.copy() for name, patch in model.create_checkpoint().arrays.items()}


def compute_tree_codes(model):
    """Return each word row's code, and the word rows under each of a node's two children."""
    children, codes, splits = copy_arrays(model)[array_names.TREE_CHILDREN], {}, {}

    def visit_subtree(child, code):
        if child < 0:
            codes[~child] = code
            return frozenset([~child])
        splits[child] = [visit_subtree(int(children[child, i]), code + str(i)) for i in (0, 1)]
        return splits[child][0] | splits[child][1]

    visit_subtree(model.create_checkpoint().metadata.tree_root, "")
    return codes, splits


def format_settings_id(settings):
    """Return the pytest id of a dictionary of settings."""
    return "-".join(
        value if isinstance(value, str) else f"{name}={value}" for name, value in settings.items()
    )


def _list_valid_settings():
    options = [{}, {"subwords": True}, {"phrases": True}, {"window": "document"}]
    options += [{"position_weights": False}, {"subwords": True, "phrases": True}]
    options += [{"subwords": True, "window": "document"}]
    distinct_settings = {}
    for architecture, objectives in OBJECTIVES.items():
        for objective, option in itertools.product(objectives, options):
            settings = {"architecture": architecture, "objective": objective} | option
            try:
                distinct_settings.setdefault(Settings(**settings), settings)
            except ValueError:
                continue
    return list(distinct_settings.values())


ALL_SETTINGS = _list_valid_settings()
