"""The contract of `TrainingBackend`. To test a new back end, add it to BACKEND_FACTORIES."""

import copy
import pickle
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from tests.core.models import (
    add_event_times,
    create_small_model,
    format_settings_id,
    generate_documents,
)
from tests.core.reference import (
    NOISE_TOKEN,
    RATE,
    REFERENCE_SETTINGS,
    Example,
    Reference,
    create_reference_model,
    create_request,
    get_weight_views,
    trace_path,
)
from wordgraft.core.corpus.reader import split_range
from wordgraft.core.training.backends.cpu.backend import CpuBackend
from wordgraft.core.training.backends.layout import WINDOW_DYNAMIC, WINDOW_HARMONIC, Layout

BACKEND_FACTORIES = {
    "cpu": partial(CpuBackend, thread_count=1),
    "cpu-3-threads": partial(CpuBackend, thread_count=3),
}
LARGE_PASS_SETTINGS = [
    {"architecture": "skipgram", "objective": "hierarchical"},
    {"architecture": "cbow", "objective": "negative", "subwords": True},
    {"architecture": "vlbl", "objective": "nce"},
    {"architecture": "time-aware"},
    {"architecture": "glove"},
]


class ArrayLog:
    """A `LogReader` in memory, as a remote worker would receive it."""

    def __init__(self, log):
        self.length, self._entries = log.length, log.read(0, log.length)

    def read(self, start, end):
        return self._entries[start:end]


@pytest.fixture(params=BACKEND_FACTORIES)
def train_requests(request):
    """A function that trains requests as one large pass of a back end, and returns the results."""

    def train_requests(settings, *requests):
        backend = BACKEND_FACTORIES[request.param](Layout.from_settings(settings))
        with closing(backend), backend.defer_writes():
            assert backend.tokens_per_call > 0
            return [backend.train_spans(pass_request) for pass_request in requests]

    return train_requests


def create_deterministic_case(settings):
    """Return a model and a request in which each random choice has only one outcome."""
    model = create_reference_model(settings)
    if Layout.from_settings(model.settings).window in (WINDOW_DYNAMIC, WINDOW_HARMONIC):
        model = create_reference_model(settings | {"window": 1})
    request = create_request(model)
    noise_table = model.vectors.find_rows([NOISE_TOKEN]).astype(np.int32)
    targets = request.targets._replace(noise_table=noise_table, node_threshold=1e30)
    rates = request.rates._replace(shared_scale=0.5)  # keeps those updates above float32 rounding
    return model, request._replace(targets=targets, rates=rates)


def list_examples(settings, request, rows):
    """Return the examples of a deterministic request for the document with word `rows`."""
    examples, indices = [], np.arange(len(rows))
    radius = len(rows) if settings.window == "document" else settings.window
    for center, row in enumerate(rows):
        context = indices[(abs(indices - center) <= radius) & (indices != center)]
        if settings.objective == "hierarchical":
            outputs = list(trace_path(request.targets, row))
        elif settings.architecture == "glove":
            outputs = rows[context]
        else:
            outputs = [row] + [request.targets.noise_table[0]] * settings.negative
        examples.append(Example(center, context, np.array(outputs)))
    return examples


def assert_matches_reference(settings, request, train_requests, rates=None):
    reference = Reference(settings, request)
    train_requests(settings, request)
    reference.assert_update_matches(list_examples(settings, request, reference.rows), rates)


def create_large_case(settings):
    """Return a model and a request for its first 39,000 log entries, which hold topics 0 to 3."""
    model = create_small_model(epochs=1, bucket=1000, **settings)
    documents = generate_documents(3000, topics=range(4)) + generate_documents(100, topics=[7])
    model.update(add_event_times(documents, settings))
    spans = split_range(0, 3000 * 13, 256)
    return model, model._pipeline.runner.create_request(spans, None, snaps_spans=True)


def find_changed_rows(before, after):
    is_changed = before != after
    return set(np.flatnonzero(is_changed.any(axis=1) if is_changed.ndim > 1 else is_changed))


@pytest.mark.parametrize("settings", REFERENCE_SETTINGS, ids=format_settings_id)
def test_update_matches_the_numpy_reference(train_requests, settings):
    model, request = create_deterministic_case(settings)
    assert_matches_reference(model.settings, request, train_requests)


def test_per_row_rates_decay_with_counts(train_requests):
    model, request = create_deterministic_case({})
    rates = request.rates._replace(base_rate=RATE, word_decay_count=0.5, output_decay_count=2.0)
    word_counts = request.corpus.inverse_sqrt_weights**-2
    expected_rates = {
        "words": RATE * (1 + word_counts[:, None] / 0.5) ** -0.5,
        "outputs": RATE * (1 + request.targets.output_mass[:, None] / 2) ** -0.5,
    }
    request = request._replace(span_rates=np.zeros(1), rates=rates)
    assert_matches_reference(model.settings, request, train_requests, expected_rates)


def test_imported_counts_reduce_word_rates(train_requests):
    model, request = create_deterministic_case({})
    word_counts = request.corpus.inverse_sqrt_weights**-2
    rates = request.rates._replace(imported_counts=word_counts / 2, import_anchor=3.0)
    request = request._replace(rates=rates)
    assert_matches_reference(model.settings, request, train_requests, {"words": RATE / 4})


@pytest.mark.parametrize("settings", LARGE_PASS_SETTINGS, ids=format_settings_id)
def test_pickled_request_trains_without_the_model(train_requests, settings):
    model, request = create_deterministic_case(settings)
    token_log, time_log = request.corpus.token_log, request.corpus.time_log
    corpus = request.corpus._replace(
        token_log=ArrayLog(token_log), time_log=time_log and ArrayLog(time_log)
    )
    request = pickle.loads(pickle.dumps(request._replace(corpus=corpus)))
    model.close()
    assert_matches_reference(model.settings, request, train_requests)


@pytest.mark.parametrize("settings", LARGE_PASS_SETTINGS, ids=format_settings_id)
def test_result_lists_every_changed_row(train_requests, settings):
    model, request = create_large_case(settings)
    views = get_weight_views(model.settings, request)
    before, targets_before = copy.deepcopy((views, request.targets))
    (result,) = train_requests(model.settings, request)

    listed_rows = {"words": result.words, "attention": result.words, "ngrams": result.ngrams}
    listed_rows |= {"outputs": result.outputs, "bias": result.outputs}
    for name, rows in listed_rows.items():
        assert len(set(rows)) == len(rows)
        assert find_changed_rows(before[name], views[name]) <= set(rows)
    assert find_changed_rows(before["words"], views["words"]) == set(result.words)
    assert {word[0] for word in model.vectors.get_words(result.words)} == set("abcd")
    for matrix in (request.weights.words, request.weights.outputs, request.ngrams.weights):
        assert not matrix[:, model.settings.vector_size :].any()
    np.testing.assert_equal(tuple(request.targets), tuple(targets_before))


def test_occurrence_counts_precede_subsampling_and_reset_between_calls(train_requests):
    model, request = create_large_case({"sample": 1e-4})
    uncounted = request._replace(counts_occurrences=False)
    *results, uncounted_result = train_requests(model.settings, request, request, uncounted)
    for result in results:
        assert result.occurrence_counts.sum() == 3000 * 12
        expected = model.vectors.get_counts(result.words)
        np.testing.assert_array_equal(result.occurrence_counts, expected)
    assert not uncounted_result.occurrence_counts.any()


@pytest.mark.parametrize("settings", LARGE_PASS_SETTINGS, ids=format_settings_id)
def test_masks_freeze_all_other_weights(train_requests, settings):
    model, request = create_large_case(settings)
    views = get_weight_views(model.settings, request)
    before, mask = copy.deepcopy(views), np.arange(len(views["words"])) % 2 == 0
    rates = request.rates._replace(word_mask=mask, output_mask=~mask)
    train_requests(model.settings, request._replace(rates=rates))

    changed = {name: find_changed_rows(before[name], array) for name, array in views.items()}
    assert changed["words"] and changed["outputs"]
    assert changed["words"] | changed["attention"] <= set(np.flatnonzero(mask))
    assert changed["outputs"] | changed["bias"] <= set(np.flatnonzero(~mask))
    assert not changed["ngrams"] | changed["positions"] | changed["attention_bias"]


def test_empty_request_uses_no_rows(train_requests):
    model, request = create_deterministic_case({})
    request = request._replace(spans=request.spans[:0], span_rates=request.span_rates[:0])
    (result,) = train_requests(model.settings, request)
    assert not any(map(len, result))
