"""Snapshots share memory but remain immutable when deltas are applied."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

from tests.query.snapshots import (
    build_arrays,
    build_checkpoint,
    build_snapshot,
    compute_delta,
    make_clustered_vectors,
    make_words,
)
from wordgraft.core import InvalidInput, UnknownWord, Vectors
from wordgraft.core.state import array_names
from wordgraft.core.state.delta import Patch, StateDelta


class SnapshotCase:
    """A snapshot derived from `parent` by a delta, and the expected one from a full checkpoint."""

    def __init__(self, words, values, counts, parent=None):
        self.words, self.values, self.counts = words, values, counts
        self.arrays = build_arrays(words, values, counts)
        self.expected = Vectors.from_checkpoint(build_checkpoint(self.arrays))
        self.vectors = Vectors.from_checkpoint(build_checkpoint(self.arrays))
        if parent:
            self.vectors = parent.vectors.apply_changes(
                compute_delta(self.expected.metadata, parent.arrays, self.arrays)
            )

    def create_child(self, rng):
        new_words = [f"n{rng.integers(1 << 60)}" for _ in range(rng.integers(3))]
        values = np.vstack([self.values, rng.normal(size=(len(new_words), 8))]).astype(np.float32)
        is_updated = rng.random(len(values)) < rng.choice([0, 0.05, 0.9])
        values[is_updated] += rng.normal(0, 0.1, (is_updated.sum(), 8))
        counts = np.append(self.counts, np.full(len(new_words), 7))
        counts[rng.integers(1, len(counts), 6)] = rng.integers(0, 3, 6)
        return SnapshotCase(self.words + new_words, values, counts, self)

    def assert_consistent(self, all_words=()):
        assert len(self.vectors) == np.count_nonzero(self.counts)
        assert self.vectors.index_to_key == self.expected.index_to_key
        assert np.array_equal(self.vectors.find_rows(all_words), self.expected.find_rows(all_words))
        assert np.array_equal(self.vectors.take_rows(np.arange(len(self.words))), self.values)
        for topn in (5, 1000):
            results = self.vectors.most_similar("w0", topn=topn)
            assert results == self.expected.most_similar("w0", topn=topn)
        served_words = {word for word, count in zip(self.words, self.counts, strict=True) if count}
        assert {word for word, _ in results} == served_words - {"w0"}


def build_initial_case():
    return SnapshotCase(make_words(300), make_clustered_vectors(300, 8), np.full(300, 9))


@pytest.mark.parametrize("seed", range(3))
def test_branching_deltas_match_snapshots_built_from_checkpoints(seed):
    rng, cases = np.random.default_rng(seed), [build_initial_case()]
    for _ in range(50):
        parent = cases[-1] if rng.random() < 0.8 else cases[rng.integers(len(cases))]
        cases.append(parent.create_child(rng))
    all_words = sorted({word for case in cases for word in case.words})
    for case in cases:
        case.assert_consistent(all_words)


def test_reads_are_consistent_during_concurrent_publishing():
    rng, cases = np.random.default_rng(0), [build_initial_case()]

    def publish_snapshots():
        for _ in range(60):
            cases.append(cases[-1].create_child(rng))

    writer_thread = threading.Thread(target=publish_snapshots)
    writer_thread.start()
    while writer_thread.is_alive():
        for case in cases[-2:]:
            case.assert_consistent()
    assert len(cases) == 61


def test_publishing_allocates_only_the_delta():
    vectors = build_snapshot(make_words(50_000), np.ones((50_000, 32)))
    patches = {
        array_names.SERVED_VECTORS: Patch(50_000, np.array([5]), np.zeros((1, 32), np.float32)),
        array_names.WORD_COUNTS: Patch(50_000, np.array([5]), np.array([3])),
    }
    vectors = vectors.apply_changes(StateDelta(vectors.metadata, patches, False))
    tracemalloc.start()
    vectors.apply_changes(StateDelta(vectors.metadata, patches, False))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20_000


def test_writable_arrays_are_copied_and_read_only_arrays_are_shared():
    arrays = build_arrays(["a", "b"], np.eye(2))
    copied = Vectors.from_checkpoint(build_checkpoint(arrays))
    assert not np.shares_memory(copied.index.vectors.to_numpy(), arrays[array_names.SERVED_VECTORS])
    arrays[array_names.SERVED_VECTORS].flags.writeable = False
    shared = Vectors.from_checkpoint(build_checkpoint(arrays))
    assert np.shares_memory(shared.index.vectors.to_numpy(), arrays[array_names.SERVED_VECTORS])


def test_unreferenced_snapshot_is_freed_without_cyclic_gc():
    vectors = build_snapshot(["a", "b"], np.eye(2))
    vectors.sentence_vectors(["a"])
    array_ref = weakref.ref(vectors.index.vectors)
    gc.disable()
    try:
        del vectors
        assert array_ref() is None
    finally:
        gc.enable()


def test_delta_adds_words_to_empty_snapshot():
    arrays = build_arrays(["a", "b"], np.eye(2))
    metadata = build_checkpoint(arrays).metadata
    empty = Vectors.from_checkpoint(StateDelta(metadata, {}, True))
    updated = empty.apply_changes(compute_delta(metadata, {name: [] for name in arrays}, arrays))
    assert updated.most_similar("a") == [("b", 0)]
    assert len(empty) == 0 and empty.similar_by_vector(np.ones(2)) == []
    with pytest.raises(UnknownWord):
        empty["a"]


def test_token_counts_persist_across_versions_with_empty_vocabulary():
    array_versions = [
        build_arrays([], np.empty((0, 2)), rare_tokens=[("elm", count)]) for count in (1, 2)
    ]
    array_versions.append(build_arrays(["elm"], [[1, 0]]))
    vectors = Vectors.from_checkpoint(build_checkpoint(array_versions[0]))
    vectors = vectors.apply_changes(compute_delta(vectors.metadata, *array_versions[:2]))
    with pytest.raises(UnknownWord, match="seen 2 times"):
        vectors["elm"]
    vectors = vectors.apply_changes(compute_delta(vectors.metadata, *array_versions[1:]))
    assert vectors["elm"].tolist() == [1, 0]


def test_from_checkpoint_rejects_incremental_delta():
    with pytest.raises(InvalidInput, match="checkpoint"):
        Vectors.from_checkpoint(StateDelta({}, {}, False))
