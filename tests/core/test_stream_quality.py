"""On real text, a model trained in many updates scores as well as one trained in one batch."""

import numpy as np
import pytest

from benchmarks.corpora import load_paragraphs, split_into_batches
from benchmarks.models import stream_updates, train_model
from benchmarks.scores import compute_scores
from tests.shared_data import get_data_file
from wordgraft.core.training.passes import PassRunner

pytestmark = pytest.mark.slow

MARGIN = 0.02
INITIAL_PARAGRAPH_COUNT = 6000
SETTINGS = {"threads": 1, "seed": 1, "epochs": 5, "sample": 1e-4}


@pytest.fixture(scope="module")
def data_directory():
    return get_data_file("wikipedia.txt.xz").parent


@pytest.fixture(scope="module")
def paragraphs(data_directory):
    return load_paragraphs(data_directory, "wikipedia")[:60_000]


@pytest.fixture(scope="module")
def compute_score_gap(data_directory, paragraphs):
    """A function that returns the batch model's mean score minus that of its argument."""
    batch_score = compute_scores(train_model(paragraphs, **SETTINGS).vectors, data_directory).mean
    return lambda model: batch_score - compute_scores(model.vectors, data_directory).mean


def train_streamed_model(paragraphs, **settings):
    model = train_model(paragraphs[:INITIAL_PARAGRAPH_COUNT], **SETTINGS | settings)
    return stream_updates(model, split_into_batches(paragraphs[INITIAL_PARAGRAPH_COUNT:], 90))


def test_streamed_skipgram_matches_batch_training(paragraphs, compute_score_gap):
    assert compute_score_gap(train_streamed_model(paragraphs)) < MARGIN


def test_streamed_cbow_matches_batch_training(data_directory, paragraphs):
    """Without shrinkage, CBOW overfits its first batch."""
    streamed_model = train_streamed_model(paragraphs, architecture="cbow")
    batch_model = train_model(paragraphs, architecture="cbow", **SETTINGS)
    actual = compute_scores(streamed_model.vectors, data_directory)
    expected = compute_scores(batch_model.vectors, data_directory)
    assert expected.mean - actual.mean < MARGIN
    assert expected.analogies - actual.analogies < 0.03  # the most sensitive score at this size


def test_five_epochs_per_update_without_rehearsal_score_lower(
    paragraphs, compute_score_gap, monkeypatch
):
    def train_five_epochs(runner, spans, progress):
        for rate in (0.025, 0.02, 0.015, 0.01, 0.005):
            result = runner.train_spans(spans, np.full(len(spans), rate))
            runner._averager.publish_rows(result.words)

    monkeypatch.setattr(PassRunner, "train_incrementally", train_five_epochs)
    assert compute_score_gap(train_streamed_model(paragraphs, rehearsal=False)) > 2 * MARGIN
