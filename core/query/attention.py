"""The attention weights of a time-aware model."""

import numpy as np

from ..errors import InvalidInput
from ..state import array_names
from .view import ModelView


def compute_attention(view: ModelView, word: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the time offsets and the softmax weights of `word`. See `Vectors.attention`."""
    if (architecture := view.settings.architecture) != "time-aware":
        raise InvalidInput(f"Attention requires architecture='time-aware', got {architecture!r}.")
    rows, _ = view.resolve_words([word])
    scores = view.arrays.get(array_names.ATTENTION_SCORES)
    if scores is None or rows[0] >= len(scores):
        raise InvalidInput("An imported model has no attention weights until it trains on events.")
    logits = scores.take_rows(rows)[0] + view.arrays[array_names.ATTENTION_BIAS].to_numpy().ravel()
    weights = np.exp(logits - logits.max())
    time_scope = view.settings.time_scope
    return np.arange(-time_scope, time_scope + 1), weights / weights.sum()
