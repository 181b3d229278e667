"""Builds snapshots from NumPy arrays, so that query tests do not depend on training."""

import numpy as np

from tests.shared_data import import_gensim_models
from wordgraft.core import Settings, Vectors
from wordgraft.core.state import array_names
from wordgraft.core.state.delta import Patch, StateDelta
from wordgraft.core.state.metadata import Metadata


def build_arrays(words, vectors, counts=None, rare_tokens=()):
    """Return state arrays by name. `rare_tokens` lists (token, count) pairs that have no row."""
    tokens = [word.encode() for word in [*words, *(token for token, _ in rare_tokens)]]
    counts = np.arange(len(words), 0, -1) + 10 if counts is None else np.asarray(counts)
    return {
        array_names.TOKEN_BYTES: np.frombuffer(b"".join(tokens), np.uint8),
        array_names.TOKEN_ENDS: np.cumsum([len(token) for token in tokens], dtype=np.int64),
        array_names.TOKEN_COUNTS: np.array(
            [*counts, *(count for _, count in rare_tokens)], np.int64
        ),
        array_names.TOKEN_ROWS: np.array(
            [*range(len(words)), *(-1 for _ in rare_tokens)], np.int32
        ),
        array_names.WORD_TOKENS: np.arange(len(words), dtype=np.int32),
        array_names.WORD_COUNTS: counts.astype(np.int64),
        array_names.SERVED_VECTORS: np.asarray(vectors, np.float32),
    }


def build_checkpoint(arrays, tree_root=None, **settings):
    vector_size = arrays[array_names.SERVED_VECTORS].shape[1]
    metadata = Metadata(
        settings=Settings(vector_size=vector_size, **settings).model_dump(), tree_root=tree_root
    )
    return StateDelta(
        metadata, {name: Patch(len(array), None, array) for name, array in arrays.items()}, True
    )


def build_snapshot(words, vectors, counts=None, rare_tokens=(), extra_arrays=None, **settings):
    arrays = build_arrays(words, vectors, counts, rare_tokens) | (extra_arrays or {})
    return Vectors.from_checkpoint(build_checkpoint(arrays, **settings))


def compute_delta(metadata, old_arrays, new_arrays):
    """Return the `StateDelta` that transforms `old_arrays` into `new_arrays`."""
    patches = {}
    for name, array in new_arrays.items():
        is_changed = np.ones(len(array), bool)
        is_changed[: len(old_arrays[name])] = [
            not np.array_equal(old_row, new_row)
            for old_row, new_row in zip(old_arrays[name], array, strict=False)
        ]
        if is_changed.any():
            patches[name] = Patch(len(array), np.flatnonzero(is_changed), array[is_changed])
    return StateDelta(metadata, patches, False)


def make_words(count):
    return [f"w{i}" for i in range(count)]


def make_clustered_vectors(count, vector_size, seed=0):
    """Simulate trained vectors: 20 clusters with a nonzero mean and varying norms."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(20, vector_size)) + rng.normal(size=vector_size)
    noise = rng.normal(size=(count, vector_size)) * rng.uniform(0.02, 1, (count, 1))
    norms = rng.uniform(0.1, 10, (count, 1))
    return ((centers[rng.integers(20, size=count)] + noise) * norms).astype(np.float32)


def build_keyed_vectors(words, vectors):
    keyed_vectors = import_gensim_models().KeyedVectors(vectors.shape[1])
    keyed_vectors.add_vectors(words, vectors)
    return keyed_vectors


def assert_results_close(actual, expected, tolerance=1e-5):
    assert [word for word, _ in actual] == [word for word, _ in expected]
    np.testing.assert_allclose(
        [score for _, score in actual], [score for _, score in expected], tolerance, tolerance
    )
