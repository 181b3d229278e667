"""The cost of finding and withdrawing documents is proportional to their size."""

from collections import Counter

import numpy as np
import pytest

from tests.core.models import create_small_model, generate_documents
from wordgraft.core import Model
from wordgraft.core.corpus import key_index
from wordgraft.core.corpus.array_file import ChecksummedArrayFile


@pytest.fixture
def read_sizes(monkeypatch):
    """The entry count of each read from a log, by file name."""
    sizes, read = {"documents": [], "tokens": [], "times": []}, ChecksummedArrayFile.read

    def record_read(log, start, end):
        sizes[log.path.name].append(end - start)
        return read(log, start, end)

    monkeypatch.setattr(ChecksummedArrayFile, "read", record_read)
    return sizes


def test_counts_match_an_oracle_with_reused_and_unordered_keys(tmp_path):
    model, generator, active = create_small_model(epochs=1), np.random.default_rng(0), {}
    for round_index in range(12):
        keys = [key for key in generator.permutation(9000)[:5000].tolist() if key not in active]
        documents = generate_documents(len(keys), round_index, length=round_index % 4)
        withdrawn = set(generator.integers(-1, 9000, 20 if round_index % 3 else 9000).tolist())
        withdrawn -= set(keys)
        model.stage_documents([(keys, documents)])
        model.withdraw_documents([*withdrawn, *withdrawn])
        assert model.run_update().documents_removed == len(withdrawn & active.keys())
        active = {key: active[key] for key in active.keys() - withdrawn}
        active |= zip(keys, documents, strict=True)
        expected = Counter(word for document in active.values() for word in document)
        assert dict(model.vectors.page(limit=1000)[0]) == expected
        model.save(tmp_path)
        model = Model.load(tmp_path, threads=1)


def test_lookup_reads_one_block_of_records(read_sizes):
    model = create_small_model(epochs=1)
    model.update([["a", "b"]] * 10 * key_index.BLOCK_SIZE)
    model.withdraw_documents([20_000])
    assert model.run_update().documents_removed == 1
    assert sum(read_sizes["documents"]) < 2 * key_index.BLOCK_SIZE


def test_scattered_documents_are_withdrawn_in_a_few_reads(read_sizes):
    model = create_small_model(epochs=1)
    model.update([["a", "b"]] * 30_000)
    model.withdraw_documents(range(0, 30_000, 3))
    assert model.run_update().documents_removed == 10_000
    assert len(read_sizes["documents"]) + len(read_sizes["tokens"]) < 30
