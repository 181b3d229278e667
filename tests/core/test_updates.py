"""Tests of `Model.update`, saving and loading, for the default architecture."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.core.models import (
    adapt_documents,
    compute_purity,
    copy_arrays,
    create_small_model,
    generate_documents,
)
from wordgraft.core import Events, InvalidInput, Model, Settings, UnknownWord
from wordgraft.core.corpus import vocabulary
from wordgraft.core.errors import CorruptData, TrainingDiverged
from wordgraft.core.state import array_names


def get_count(model, word):
    return int(model.vectors.get_counts(model.vectors.find_rows([word]))[0])


def test_counts_accumulate_across_updates_and_saves(tmp_path):
    model = create_small_model(min_count=3)
    assert "min_count" in model.update(["otter swims home"]).note
    model.update(["otter swims home"])
    with pytest.raises(UnknownWord, match="seen 2 times, needs 3"):
        model.vectors["otter"]
    model.save(tmp_path)
    model = Model.load(tmp_path)
    assert model.update(["otter swims home"]).added_words == ["otter", "swims", "home"]
    assert [get_count(model, word) for word in ("otter", "swims", "home")] == [3, 3, 3]


def test_subsampling_uses_cumulative_counts():
    model = create_small_model(sample=1e-3, epochs=1)
    model.update(["the " * 5000 + "fern"])
    model.update(["fern fern the"])
    corpus, rows = model._pipeline.sampler.create_corpus(), model.vectors.find_rows(["the", "fern"])
    sqrt_ratios = corpus.inverse_sqrt_weights[rows] * corpus.sqrt_threshold
    np.testing.assert_allclose(sqrt_ratios**2, [5.004 / 5001, 5.004 / 3], rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "min_count", "reason"),
    [("echo echo echo echo", 1, "only one"), ("one two", 5, "min_count"), ("", 1, "no words")],
)
@pytest.mark.parametrize("settings", [{}, {"objective": "negative"}, {"architecture": "glove"}])
def test_report_note_explains_skipped_training(text, min_count, reason, settings):
    model = create_small_model(min_count=min_count, **settings)
    assert reason in model.update([text]).note
    model.rehearse()
    assert model.update(adapt_documents(generate_documents(400), settings)).note is None
    assert compute_purity(model.vectors, ["a0", "b0"]) > 0.7


@pytest.mark.parametrize("threads", [1, 3])
def test_update_writes_only_the_affected_rows(threads):
    model = Model(Settings(min_count=1, vector_size=20, epochs=1, tree_slack=1), threads=threads)
    model.update(generate_documents(8000))
    before = copy_arrays(model)
    report = model.update(generate_documents(3000, topics=[0]) + [["a0", "new", "a1"]])
    after, rows = (
        copy_arrays(model),
        model.vectors.find_rows([f"a{i}" for i in range(12)] + ["new"]),
    )
    nodes = set()
    for link in after[array_names.TREE_LEAF_LINKS][rows]:
        while link >= 0:
            nodes.add(link >> 1)
            link = after[array_names.TREE_NODE_LINKS][link >> 1]
    for name, affected_rows in [
        (array_names.TRAINED_VECTORS, rows),
        (array_names.SERVED_VECTORS, rows),
        (array_names.OUTPUT_WEIGHTS, nodes),
    ]:
        old = before[name]
        changed = np.flatnonzero((old != after[name][: len(old)]).any(axis=1))
        assert set(changed) == {row for row in affected_rows if row < len(old)}
    assert (report.trained.words, report.trained.nodes) == (13, len(nodes))


def test_long_document_is_not_truncated():
    model = create_small_model(sample=0, epochs=3)
    topics = [generate_documents(400, topics=[topic]) for topic in range(8)]
    model.update([" ".join(word for topic in topics for words in topic for word in words)])
    assert compute_purity(model.vectors, ["h0", "h1", "h2"]) == 1


@pytest.mark.parametrize("invalid_document", [["ok", ""], ["x" * 1001], [1], 7, "\ud800", b"\xff"])
def test_invalid_document_rolls_back_the_batch(invalid_document):
    model = create_small_model()
    model.update(["a b c"])
    with pytest.raises(InvalidInput):
        model.update(["a d"] * 5000 + [invalid_document])
    report = model.update(["a b"])
    assert (report.documents, get_count(model, "a"), "d" in model.vectors) == (1, 2, False)
    assert model.vectors.metadata.token_count == 5


def test_non_finite_weights_are_never_served():
    model = create_small_model()
    model.update(generate_documents(50))
    model._pipeline.parameters.outputs.array[:] = np.nan
    with pytest.raises(TrainingDiverged, match=r"row \d+ has norm nan"):
        model.update(generate_documents(2))
    assert np.isfinite(copy_arrays(model)[array_names.SERVED_VECTORS]).all()


@pytest.mark.slow
def test_single_threaded_training_is_deterministic_across_processes():
    script = """if True:
        from tests.core.models import *
        model = create_small_model(seed=7)
        for seed in range(3):
            model.update(map(" ".join, generate_documents(40, seed, range(seed + 2))))
            model.rehearse()
        print(model.vectors["a0"].tolist(), model.vectors["d0"].tolist())"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )
        for hash_seed in "12"
    }
    assert len(outputs) == 1


def test_withdrawn_document_is_excluded_from_counts_and_rehearsal():
    model = create_small_model(min_count=2, sample=0)
    model.update(generate_documents(20) + [["gone", "gone", "lone"], ["lone", "lone", "a0"]])
    model.withdraw_documents([20, 21])
    assert model.run_update().documents_removed == 2
    model.update(generate_documents(10))
    model.rehearse()
    is_inactive = copy_arrays(model)[array_names.WORD_COUNTS] == 0
    assert "gone" not in model.vectors and is_inactive.sum() >= 2
    assert not copy_arrays(model)[array_names.SERVED_VECTORS][is_inactive].any()


def test_log_size_is_bounded_under_repeated_replacement(tmp_path):
    model = Model(Settings(min_count=1, epochs=1), cache=tmp_path)
    model.update(generate_documents(5))
    for key in range(100):
        model.withdraw_documents([key])
        model.update(generate_documents(1, key))
    assert model.vectors.metadata.token_count == 60
    assert (tmp_path / "tokens").stat().st_size <= 3 * 4 * 65


@pytest.mark.parametrize("phrases", [False, True])
def test_rare_tokens_are_pruned_above_the_candidate_limit(monkeypatch, phrases):
    monkeypatch.setattr(vocabulary, "MAX_CANDIDATE_TOKENS", 200)
    model = create_small_model(min_count=3, phrases=phrases, epochs=2)
    for batch in range(30):
        rare_tokens = [f"rare{batch}x{number}" for number in range(50)]
        model.update([*generate_documents(20, batch), rare_tokens, ["new", "york"]])
        assert (
            len(copy_arrays(model)[array_names.TOKEN_ENDS]) < 450 and "rare0x0" not in model.vectors
        )
    model.rehearse()
    assert get_count(model, "york") == 30 and ("new_york" in model.vectors) == phrases
    assert compute_purity(model.vectors, ["a0", "b0"]) > 0.7


@pytest.mark.parametrize("corruption", ["none", "appended", "truncated", "flipped", "no postings"])
def test_cache_is_rebuilt_only_if_corrupt(tmp_path, corruption):
    documents, fetch_calls = generate_documents(30), []
    model = Model(Settings(min_count=1, epochs=1), cache=tmp_path)
    model.update(documents)
    model.save(tmp_path / "saved")
    checkpoint, log = Model.load(tmp_path / "saved").create_checkpoint(), tmp_path / "tokens"
    valid_log = log.read_bytes()
    if corruption == "appended":
        model.update(["more text"])
    model.close()
    if corruption in ("truncated", "flipped"):
        log.write_bytes(valid_log[:100] if corruption == "truncated" else b"\x07" + valid_log[1:])
    if corruption == "no postings":
        (tmp_path / "postings").unlink()

    def fetch_documents():
        fetch_calls.append(True)
        return [(range(30), documents)]

    restored = Model.from_checkpoint(checkpoint, cache=tmp_path, documents=fetch_documents)
    assert log.read_bytes() == valid_log and bool(fetch_calls) == (
        corruption in ("truncated", "flipped")
    )
    assert restored.update(["a0 fresh"]).new_words == 1


def test_load_rejects_a_corrupt_archive(tmp_path):
    model = create_small_model()
    model.update(generate_documents(30))
    model.save(tmp_path)
    (file,) = tmp_path.iterdir()
    data = bytearray(file.read_bytes())
    data[5000] ^= 1
    file.write_bytes(data)
    with pytest.raises(CorruptData):
        Model.load(tmp_path)


def test_alignment_matches_the_reference_and_preserves_similarities():
    old, new = create_small_model(seed=1), create_small_model(seed=2)
    for model in (old, new):
        model.update(generate_documents(500))

    def compute_cosine():
        a, b = old.vectors["a0"], new.vectors["a0"]
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    unaligned_cosine, similarity = compute_cosine(), new.vectors.similarity("a0", "b0")
    new.align_vectors(old.vectors)
    assert unaligned_cosine < 0.7 < 0.9 < compute_cosine()
    assert new.vectors.similarity("a0", "b0") == pytest.approx(similarity, abs=1e-5)


def test_time_aware_training_is_invariant_to_event_order():
    generator, vectors = np.random.default_rng(0), []
    documents = [
        (words, generator.integers(-300, 300, 12) // 100 * 100) for words in generate_documents(40)
    ]
    for order in (slice(None), slice(None, None, -1)):
        model = create_small_model(architecture="time-aware")
        model.update(Events(words[order], times[order].tolist()) for words, times in documents)
        vectors.append(model.vectors["a0"])
    np.testing.assert_array_equal(*vectors)
    with pytest.raises(InvalidInput, match="times"):
        model.update(["no times here"])


@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": 1e30},
        {"size": 100},
        {"vector_size": 0},
        {"window": True},
        {"sample": float("nan")},
        {"architecture": "glove", "objective": "negative"},
        {"architecture": "vlbl", "window": "document"},
        {"window": "document", "phrases": True},
    ],
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ValueError):
        Settings(**settings)


def test_drift_report_ranks_the_changed_word_first_and_omits_stop_words():
    def insert_stop_words(documents):
        return [[token for word in words for token in (word, "the")] for words in documents]

    model = create_small_model(sample=0.01, epochs=5)
    model.update(insert_stop_words(generate_documents(400)))
    new_contexts = [
        ["a0", *words] for words in generate_documents(100, seed=1, topics=[5], length=3)
    ]
    drifted_words = [
        drift.word for drift in model.update(insert_stop_words(new_contexts)).drifted_words
    ]
    assert drifted_words[0] == "a0" and "the" not in drifted_words
