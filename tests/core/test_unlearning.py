"""Withdrawn documents lose their influence once the backlog is trained."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.models import (
    ALL_SETTINGS,
    add_event_times,
    compute_purity,
    copy_arrays,
    create_small_model,
    format_settings_id,
    generate_documents,
)
from wordgraft.core import Model
from wordgraft.core.formats import read_vectors
from wordgraft.core.formats.writing import export
from wordgraft.core.state.delta import merge_deltas
from wordgraft.core.state.metadata import Metadata
from wordgraft.core.training import hyperparameters

DOCUMENT_COUNT = 20_000
DOCUMENT_LENGTH = 3  # in longer ones, the other words make each context word redundant
RETRAIN_COST = 10 * DOCUMENT_LENGTH * DOCUMENT_COUNT
PAIRS = [["a0", "b0"], ["i0", "j0"], ["k0", "l0"]]
PAIR = PAIRS[0]
# Tokens below min_count separate a pair, which would otherwise become a phrase.
SPAM = [
    [token for i, word in enumerate(pair * 10) for token in (word, f"filler{index}x{i}")]
    for index, pair in enumerate(PAIRS * 20)
]
SPAM_KEYS = range(DOCUMENT_COUNT, DOCUMENT_COUNT + len(SPAM))
OTHER_WORDS = [f"{letter}{number}" for letter in "cdefgh" for number in range(3)]


@pytest.fixture(autouse=True)
def allow_refits(monkeypatch):
    """Disable the rules under which these small models would always be retrained."""
    monkeypatch.setattr(hyperparameters, "SMALL_RETRAIN_COST", 0)
    monkeypatch.setattr(hyperparameters, "IMPRECISE_REFIT", ())


def create_corpus(settings, seed=0, count=DOCUMENT_COUNT, topics=range(24)):
    return add_event_times(
        generate_documents(count, seed, topics, DOCUMENT_LENGTH, topic_size=30), settings
    )


def train_model(extra_documents=(), **settings):
    model = create_small_model(
        **{"epochs": 10, "sample": 0, "min_count": 2, "vector_size": 48} | settings
    )
    model.update(create_corpus(settings) + add_event_times(list(extra_documents), settings))
    return model


def compute_pair_similarity(model):
    return np.mean([model.vectors.similarity(*pair) for pair in PAIRS])


def withdraw_keys(model, keys):
    model.withdraw_documents(list(keys))
    return model.run_update()


def post_spam(model, settings):
    """Return the pair's similarity before and after the post and its rehearsal."""
    clean = compute_pair_similarity(model)
    model.update(add_event_times(SPAM, settings))
    model.rehearse()
    return clean, compute_pair_similarity(model)


def assert_unlearned(model, clean, posted, bounds=(-0.1, 0.1)):
    """Train the backlog, and check the fraction of the shift that remains."""
    assert model.rehearsal_owed > 0
    model.rehearse()
    assert model.rehearsal_owed == 0
    assert posted - clean > 0.15
    assert bounds[0] < (compute_pair_similarity(model) - clean) / (posted - clean) < bounds[1]


def compute_mean_cosine(before, after):
    return np.mean([before.get_vector(w, True) @ after.get_vector(w, True) for w in OTHER_WORDS])


def is_retrain_pending(model):
    return model.create_checkpoint().metadata.pending_job_is_retrain


@pytest.mark.parametrize(
    "settings", [*ALL_SETTINGS, {"rehearsal": False}, {"half_life": 20_000}], ids=format_settings_id
)
def test_refit_removes_the_association_and_keeps_other_words(settings):
    model = train_model(**settings)
    clean, posted = post_spam(model, settings)
    before = model.vectors
    withdraw_keys(model, SPAM_KEYS)
    assert not is_retrain_pending(model)
    # In a small vocabulary the frozen neighbors have also adapted, so the refit overshoots.
    assert_unlearned(model, clean, posted, bounds=(-0.6, 0.2))
    words = PAIR + OTHER_WORDS
    assert compute_purity(model.vectors, words) >= compute_purity(before, words) - 0.05
    assert compute_mean_cosine(before, model.vectors) > 0.99


@pytest.mark.parametrize("settings", ALL_SETTINGS[::-5], ids=format_settings_id)
def test_small_model_is_retrained_and_stays_aligned(monkeypatch, settings):
    monkeypatch.undo()
    model = train_model(**settings)
    clean, posted = post_spam(model, settings)
    before = model.vectors
    withdraw_keys(model, SPAM_KEYS)
    assert model.rehearsal_owed == RETRAIN_COST
    assert_unlearned(model, clean, posted, bounds=(-0.2, 0.2))
    assert compute_mean_cosine(before, model.vectors) > 0.7


@pytest.mark.parametrize("settings", [{}, {"objective": "negative"}], ids=format_settings_id)
@pytest.mark.parametrize("history", ["first batch", "unrehearsed", "replaced", "one at a time"])
def test_shift_is_removed_for_every_history(history, settings):
    model = train_model(**settings)
    clean = compute_pair_similarity(model)
    if history == "first batch":
        model = train_model(SPAM, **settings)
    else:
        model.update(SPAM)
    if history in ("replaced", "one at a time"):
        model.rehearse()
    posted = compute_pair_similarity(model)
    if history == "replaced":  # The counts stay equal, and only the contexts change.
        model.stage_documents([(None, [[word] for document in SPAM for word in document])])
    for key in SPAM_KEYS[:-1] if history == "one at a time" else ():
        withdraw_keys(model, [key])
        model.rehearse()
    withdraw_keys(model, SPAM_KEYS)
    assert_unlearned(model, clean, posted)


@pytest.mark.parametrize("objective", ["hierarchical", "negative", "nce"])
def test_output_rows_are_refitted(objective):
    def predict_probability():
        return dict(model.vectors.predict(["c1", "c2"], topn=1000))["a0"]

    model = train_model(objective=objective)
    clean = predict_probability()
    model.update([["c1", "a0", "c2"]] * 40)
    model.rehearse()
    posted = predict_probability()
    withdraw_keys(model, range(DOCUMENT_COUNT, DOCUMENT_COUNT + 40))
    model.rehearse()
    assert posted > 10 * clean and predict_probability() - clean < 0.1 * (posted - clean)
    assert "a0" in dict(model.vectors.predict(["a1", "a2"], topn=30))


def test_ngram_rows_are_reset_for_a_dropped_word():
    model = train_model(subwords=True)
    model.update([["a0", "zebra", "a1"]] * 30)
    model.rehearse()
    assert model.vectors.most_similar("zebras")[1].word.startswith("a")
    withdraw_keys(model, range(DOCUMENT_COUNT, DOCUMENT_COUNT + 30))
    model.rehearse()
    with pytest.raises(KeyError):
        model.vectors["zebras"]


@pytest.mark.parametrize("rehearses_between", [False, True])
def test_readded_word_does_not_retain_its_withdrawn_contexts(rehearses_between):
    model = train_model(min_count=5)
    model.update([["a0", "a1", "secret", "a2", "a3"]] * 60)
    model.rehearse()
    assert model.vectors.most_similar("secret")[0].word.startswith("a")
    withdraw_keys(model, range(DOCUMENT_COUNT, DOCUMENT_COUNT + 60))
    if rehearses_between:
        model.rehearse()
    model.update([["b0", "b1", "secret", "b2", "b3"]] * 5)
    assert {word[0] for word, _ in model.vectors.most_similar("secret")} == {"b"}


@pytest.mark.parametrize("subwords", [False, True])
@pytest.mark.parametrize("keeps_corpus", [False, True])
def test_imported_vectors_are_restored(tmp_path, keeps_corpus, subwords):
    (tmp_path / "vectors").write_bytes(b"".join(export(train_model().vectors, "word2vec")))
    model = create_small_model(epochs=10, sample=0, min_count=2, subwords=subwords)
    with (tmp_path / "vectors").open("rb") as file:
        model.import_vectors(read_vectors(file, "word2vec"))
    imported = model.vectors[PAIR]
    if keeps_corpus:
        model.update(create_corpus({}, topics=range(12, 24)))
    model.stage_documents([(SPAM_KEYS[::3], SPAM[::3])])
    model.run_update()
    model.rehearse()
    assert np.abs(model.vectors[PAIR] - imported).max() > 0.01
    model.save(tmp_path / "saved")
    model = Model.load(tmp_path / "saved", threads=1)
    withdraw_keys(model, SPAM_KEYS)
    assert is_retrain_pending(model) != keeps_corpus
    model.rehearse()
    np.testing.assert_allclose(model.vectors[PAIR], imported, atol=1e-4)


@pytest.mark.parametrize("spam_copies", [1, 5], ids=["refit", "retrain"])
def test_job_resumes_from_deltas_with_a_rebuilt_cache(spam_copies):
    model, documents = train_model(), create_corpus({})
    clean = compute_pair_similarity(model)
    model.update(SPAM * spam_copies)
    model.rehearse()
    posted, chain = compute_pair_similarity(model), []
    withdraw_keys(model, range(DOCUMENT_COUNT, DOCUMENT_COUNT + spam_copies * len(SPAM)))
    assert is_retrain_pending(model) == (spam_copies > 1)
    step_tokens = model.rehearsal_owed // 5
    for _ in range(4):
        delta = model.take_delta()
        patches = delta.arrays.items()
        delta.arrays.update({name: p._replace(values=p.values.copy()) for name, p in patches})
        chain.append(delta)
        checkpoint, backlog = merge_deltas(chain), model.rehearsal_owed
        for name, values in copy_arrays(model).items():
            np.testing.assert_array_equal(checkpoint.arrays[name].values, values, name)
        model = Model.from_checkpoint(
            checkpoint,
            cache=None,
            documents=lambda: [(range(DOCUMENT_COUNT), documents)],
            threads=1,
        )
        assert model.rehearse(tokens=step_tokens).tokens == step_tokens
        assert model.rehearsal_owed == backlog - step_tokens
    assert_unlearned(model, clean, posted)


def test_checkpoint_without_unlearning_state_unlearns():
    model = train_model()
    clean, posted = post_spam(model, {})
    checkpoint = model.create_checkpoint()
    stored = checkpoint.metadata.to_stored()
    for entries in (stored, checkpoint.arrays):
        for name in [name for name in entries if name.startswith(("unlearning.", "originals."))]:
            del entries[name]
    checkpoint = replace(checkpoint, metadata=Metadata.from_stored(stored))
    batches = [(range(SPAM_KEYS.stop), create_corpus({}) + SPAM)]
    model = Model.from_checkpoint(checkpoint, cache=None, documents=lambda: batches, threads=1)
    withdraw_keys(model, SPAM_KEYS)
    assert_unlearned(model, clean, posted)


def test_job_honors_until_and_survives_interleaved_updates():
    model = train_model()
    clean, posted = post_spam(model, {})
    withdraw_keys(model, SPAM_KEYS[:30])
    backlog, fractions = model.rehearsal_owed, []
    model.rehearse(progress=fractions.append, until=lambda: len(fractions) == 3)
    assert backlog / 2 < model.rehearsal_owed < backlog
    assert 0 < fractions[0] < fractions[1] < fractions[2] < 0.5
    model.update([["c0", "new", "c1"]])
    model.rehearse(until=lambda: True)
    withdraw_keys(model, SPAM_KEYS[30:])
    assert_unlearned(model, clean, posted)


@pytest.mark.parametrize(("architecture", "expected"), [("glove", True), ("ivlbl", False)])
def test_concentrated_text_retrains_an_imprecise_architecture(monkeypatch, architecture, expected):
    monkeypatch.undo()
    monkeypatch.setattr(hyperparameters, "SMALL_RETRAIN_COST", 0)
    model = train_model(architecture=architecture)
    model.update(SPAM)
    withdraw_keys(model, SPAM_KEYS)
    assert is_retrain_pending(model) == expected


def test_paused_retrain_predicts_and_learns_in_the_served_orientation():
    model = train_model()
    model.align_vectors(train_model(seed=2).vectors)  # differs from the seed's orientation
    withdraw_keys(model, range(DOCUMENT_COUNT // 5))
    model.rehearse(tokens=model.rehearsal_owed // 2)
    assert {word[0] for word, _ in model.vectors.predict(["c1", "c2"], topn=5)} == {"c"}
    model.update([["c0", "new", "c1"]] * 5)
    assert model.vectors.most_similar("new")[0].word.startswith("c")


def test_unlearning_backlog_is_never_overdue(monkeypatch):
    monkeypatch.setattr("wordgraft.core.training.rehearsal._MIN_OVERDUE_BACKLOG", 0)
    model = train_model()
    withdraw_keys(model, range(DOCUMENT_COUNT // 5))
    assert model.rehearsal_owed > DOCUMENT_LENGTH * DOCUMENT_COUNT
    assert not model.is_rehearsal_overdue


def test_sliding_window_has_a_bounded_backlog():
    model, day_size, backlogs = train_model(), DOCUMENT_COUNT // 40, []
    for day in range(30):
        model.update(create_corpus({}, day + 1, day_size))
        withdraw_keys(model, range(day * day_size, (day + 1) * day_size))
        model.rehearse(tokens=RETRAIN_COST // 4)
        backlogs.append(model.rehearsal_owed)
    assert backlogs[15:].count(0) > 5 and max(backlogs) < RETRAIN_COST
    model.rehearse()
    assert compute_purity(model.vectors, OTHER_WORDS) > 0.95


@pytest.mark.parametrize("settings", ALL_SETTINGS[::4], ids=format_settings_id)
def test_deleting_every_document_converges(settings):
    model = create_small_model(epochs=2, **settings)
    model.update(create_corpus(settings, count=50))
    withdraw_keys(model, range(50))
    model.rehearse()
    assert (model.rehearsal_owed, len(model.vectors)) == (0, 0)
    model.update(create_corpus(settings, count=50))
    assert np.isfinite(model.vectors[list(model.vectors)]).all()
