"""The epoch count, learning rates and seeds, which depend on the current size of the corpus."""

import numpy as np

from ..corpus.vocabulary import Vocabulary
from ..runtime.random import derive_seed
from ..settings import Settings
from ..state.metadata import Metadata
from ..state.tracked_array import TrackedArray
from . import hyperparameters
from .backends.base import LearningRates

_NO_MASK = np.zeros(0, bool)


class TrainingSchedule:
    """Evaluates the hyperparameters for a model's current state."""

    def __init__(
        self, settings: Settings, metadata: Metadata, vocabulary: Vocabulary,
        imported_counts: TrackedArray,
    ) -> None:  # fmt: skip
        self.settings, self._metadata = settings, metadata
        self._vocabulary, self._imported_counts = vocabulary, imported_counts

    @property
    def epoch_count(self) -> int:
        return hyperparameters.compute_epoch_count(self.settings, self._metadata.token_count)

    @property
    def repetition(self) -> float:
        return hyperparameters.compute_repetition(self.settings, self._metadata.token_count)

    @property
    def shrinkage_exponent(self) -> float:
        if len(self._imported_counts):  # An import has no text with which to restore the norms.
            return 0.0
        return hyperparameters.compute_shrinkage_exponent(self.settings, self._metadata.token_count)

    def draw_seed(self) -> int:
        """Return the next seed of the sequence that `settings.seed` determines."""
        self._metadata.seed_count += 1
        return derive_seed(self.settings.seed, self._metadata.seed_count)

    def create_generator(self) -> np.random.Generator:
        """Return a generator with the next seed."""
        return np.random.default_rng(self.draw_seed())

    def compute_epoch_rates(self, fractions: np.ndarray) -> np.ndarray:
        """Return the linearly decayed learning rate at `fractions` of all epochs."""
        initial_rate = hyperparameters.get_initial_rate(self.settings)
        return initial_rate * (1 - (1 - hyperparameters.FINAL_RATE_SCALE) * fractions)

    def create_rates(self, is_per_row: bool) -> LearningRates:
        """Return unmasked rates. Unless `is_per_row`, every row trains at its span's rate."""
        is_hierarchical = self.settings.objective == "hierarchical"
        output_decay_count = (
            hyperparameters.NODE_DECAY_COUNT
            if is_hierarchical
            else hyperparameters.OUTPUT_DECAY_COUNT
        )
        if len(self._imported_counts):  # The counts include the import, but the outputs do not.
            token_count = max(self._metadata.token_count, 1)
            output_decay_count *= max(1.0, self._vocabulary.total_weight / token_count)
        decay_scale = 1.0 if self.shrinkage_exponent else self.repetition**2
        return LearningRates(
            base_rate=hyperparameters.get_base_rate(self.settings) if is_per_row else 0.0,
            min_decay=hyperparameters.MIN_RATE_DECAY,
            word_decay_count=hyperparameters.WORD_DECAY_COUNT / decay_scale,
            output_decay_count=output_decay_count / decay_scale,
            shared_scale=hyperparameters.SHARED_RATE_SCALE,
            attention_scale=hyperparameters.ATTENTION_RATE_SCALE,
            word_mask=_NO_MASK,
            output_mask=_NO_MASK,
            imported_counts=self._imported_counts.array,
            import_anchor=hyperparameters.IMPORT_ANCHOR,
        )
