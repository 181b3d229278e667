"""A NumPy reference for one pass: finite differences of each architecture's objective."""

from typing import NamedTuple

import numpy as np

from tests.core.models import ALL_SETTINGS, add_event_times, create_small_model
from wordgraft.core.tree.arrays import NO_NODE

# Each token has two letters, so all have the same number of n-grams.
TOKENS = ["ab", "cd", "ef", "ab", "gh", "ij", "cd", "kl"]
NOISE_TOKEN = "mn"
RATE = 3e-4  # small enough that sequential steps approximate the sum of their gradients
REFERENCE_SETTINGS = [settings for settings in ALL_SETTINGS if "phrases" not in settings]
_STEP_SIZE = 1e-6


class Example(NamedTuple):
    """The sampled inputs and outputs of one SGD step."""

    center: int  # an index in the document
    context: np.ndarray  # indices in the document
    outputs: np.ndarray  # output rows


def create_reference_model(settings):
    """Return a model whose first document is TOKENS, with random weights and no subsampling."""
    sizes = {"vector_size": 3, "window": 2, "time_scope": 2, "min_n": 4, "negative": 2}
    model = create_small_model(sample=0, epochs=1, **sizes | settings)
    model.update(add_event_times([TOKENS, [NOISE_TOKEN]], settings))
    generator = np.random.default_rng(0)
    for array in get_weight_views(model.settings, create_request(model)).values():
        array[:] = generator.normal(0, 0.5, array.shape)
    return model


def create_request(model):
    """Return a request that trains TOKENS at RATE."""
    spans = np.array([[0, len(TOKENS) + 1]])
    return model._pipeline.runner.create_request(spans, np.array([RATE]), snaps_spans=True)


def get_weight_views(settings, request):
    """Return the trainable arrays of `request` by name, without their padding."""
    arrays = request.weights._asdict() | {"ngrams": request.ngrams.weights}
    for name in ("words", "outputs", "positions", "ngrams"):
        arrays[name] = arrays[name][:, : settings.vector_size]
    return arrays


def trace_path(targets, row):
    """Return the label of each ancestor of the word `row`, by node, from the leaf to the root."""
    labels, link = {}, targets.leaf_links[row]
    while link != NO_NODE:
        labels[link >> 1], link = link & 1, targets.node_links[link >> 1]
    return labels


class Reference:
    """Copies the weights of `request`, to check the change that a back end then makes to them."""

    def __init__(self, settings, request):
        self._settings, self._request = settings, request
        self._views = get_weight_views(settings, request)
        self._initial = {name: array.astype(float) for name, array in self._views.items()}
        corpus = request.corpus
        self.rows = corpus.token_rows[corpus.token_log.read(0, len(TOKENS))]
        self.times = None if corpus.time_log is None else corpus.time_log.read(0, len(TOKENS))

    def assert_update_matches(self, examples, rates=None):
        """Check every weight against the gradient of `examples`, times `rates[name]` or RATE."""
        for name, array in self._views.items():
            if array.size:
                gradient = sum(self._compute_update(name, example) for example in examples)
                expected = (rates or {}).get(name, RATE) * gradient
                largest = np.abs(expected).max()
                assert largest > 0
                actual = array - self._initial[name]
                np.testing.assert_allclose(actual, expected, atol=0.03 * largest, err_msg=name)

    def _compute_update(self, name, example):
        """Return the gradient, times the factors by which training differs from gradient ascent."""
        is_pooled = self._settings.architecture in ("cbow", "vlbl", "time-aware")
        pool_size, rates = len(example.context) if is_pooled else 1, self._request.rates
        component_count = len(self._get_ngram_rows(0)) + 1
        factors = {
            "words": pool_size * component_count,
            "ngrams": pool_size * component_count,
            "positions": pool_size * rates.shared_scale,
            "attention": rates.attention_scale,
            "attention_bias": rates.shared_scale,
        }
        return factors.get(name, 1) * self._estimate_gradient(name, example)

    def _estimate_gradient(self, name, example):
        weights, gradient = dict(self._initial), np.zeros(self._initial[name].shape)
        baseline = self._compute_objective(weights, example)
        for index in np.ndindex(gradient.shape):
            weights[name] = self._initial[name].copy()
            weights[name][index] += _STEP_SIZE
            gradient[index] = (self._compute_objective(weights, example) - baseline) / _STEP_SIZE
        return gradient

    def _compute_objective(self, weights, example):
        settings, row, outputs = self._settings, self.rows[example.center], example.outputs
        bias = weights["bias"][outputs] if len(weights["bias"]) else 0
        if settings.architecture == "glove":
            predictions = weights["outputs"][outputs] @ weights["words"][row] + bias
            log_counts = np.log([self._count_cooccurrences(row, output) for output in outputs])
            residuals = abs(predictions + self._initial["bias"][row] - log_counts)
            return -np.where(residuals < 1, residuals**2 / 2, residuals - 0.5).sum()  # Huber loss
        logits = self._compute_inputs(weights, example) @ weights["outputs"][outputs].T + bias
        logits -= np.log(settings.negative) * (settings.objective == "nce")
        return -np.logaddexp(0, np.where(self._get_labels(row, outputs), -logits, logits)).sum()

    def _compute_inputs(self, weights, example):
        settings, rows, (center, context, _) = self._settings, self.rows, example
        inputs = np.array([self._compose_word(weights, row) for row in rows[context]])
        if settings.position_weights:
            inputs *= weights["positions"][settings.window + context - center - (context > center)]
        if settings.architecture == "time-aware":
            scores = weights["attention"][rows[center]] + weights["attention_bias"]
            gaps = settings.time_scope + self.times[context] - self.times[center]
            attention = np.exp(scores[gaps]) * (rows[context] != rows[center])
            return (attention / attention.sum())[None] @ inputs
        if settings.architecture in ("cbow", "vlbl"):
            return inputs.mean(0, keepdims=True)
        return inputs

    def _compose_word(self, weights, row):
        ngrams = weights["ngrams"][self._get_ngram_rows(row)]
        return np.vstack([weights["words"][row], ngrams]).mean(0)

    def _get_ngram_rows(self, row):
        ids, ends = self._request.ngrams.ids, self._request.ngrams.ends
        return ids[ends[row - 1] if row else 0 : ends[row]] if len(ends) else []

    def _get_labels(self, row, outputs):
        if self._settings.objective != "hierarchical":
            assert outputs[0] == row
            return outputs == row
        labels = trace_path(self._request.targets, row)
        assert outputs.tolist() == list(labels)
        return list(labels.values())

    def _count_cooccurrences(self, first, second):
        first_indices, second_indices = (
            np.flatnonzero(self.rows == row) for row in (first, second)
        )
        distances = np.abs(first_indices[:, None] - second_indices)
        return (1 / distances[distances <= self._settings.window]).sum()
