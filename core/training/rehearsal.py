"""Rehearsal: the passes that updates defer, mixed with older text to prevent forgetting."""

from collections.abc import Callable

import numpy as np

from ..report import Progress
from ..state.metadata import Metadata
from . import hyperparameters
from .passes import PassRunner
from .progress import scale_progress
from .sampler import draw_spans
from .schedule import TrainingSchedule
from .unlearning.backlog import UnlearningBacklog

_MIN_OVERDUE_BACKLOG = 2_000_000  # tokens
_INTERRUPTIBLE_SLICE_DIVISOR = 16  # shortens the slices, so that a waiting update starts sooner
_MAX_ENTRIES_PER_TOKEN = 8


class Rehearsal:
    """The backlog of deferred training, in tokens. It includes the unlearning backlog."""

    def __init__(
        self, metadata: Metadata, schedule: TrainingSchedule, runner: PassRunner,
        unlearning: UnlearningBacklog,
    ) -> None:  # fmt: skip
        self._metadata, self._schedule, self._settings = metadata, schedule, schedule.settings
        self._runner, self._unlearning = runner, unlearning

    @property
    def backlog(self) -> int:
        return int(self._metadata.rehearsal_backlog)

    @property
    def is_overdue(self) -> bool:
        # Unlearning is bounded by two retrains, so it alone never needs to delay updates.
        unbounded_backlog = self.backlog - self._unlearning.backlog
        return unbounded_backlog > max(_MIN_OVERDUE_BACKLOG, self._metadata.token_count)

    def add_backlog(self, token_count: int, entry_count: int) -> None:
        """Defer the other epochs of an update of `token_count` tokens in `entry_count` entries."""
        if self._settings.rehearsal:
            self._metadata.rehearsal_backlog += (self._schedule.epoch_count - 1) * token_count
            self._metadata.unrehearsed_count += entry_count

    def clear_backlog(self) -> None:
        """Clear all but the unlearning backlog, which training without a reset does not replace."""
        self._metadata.rehearsal_backlog = self._unlearning.backlog
        self._metadata.unrehearsed_count = 0

    def train_backlog(
        self, max_tokens: int | None, progress: Progress, should_stop: Callable[[], bool] | None
    ) -> int:
        """Train up to `max_tokens` of the backlog, unlearning first, and return the token count.

        `should_stop` is polled after each slice.
        """
        total = self.backlog if max_tokens is None else min(max(max_tokens, 0), self.backlog)
        slice_size, trained = self._runner.tokens_per_slice, 0
        if should_stop is not None:
            slice_size //= _INTERRUPTIBLE_SLICE_DIVISOR
        while trained < total:
            token_count = min(slice_size, total - trained)
            if self._unlearning.backlog:
                token_count = self._unlearning.train_step(token_count)
                progress((trained + token_count) / total)
            else:
                spans = self._take_spans(token_count)
                if self._metadata.word_count > 1:
                    bounds = trained / total, (trained + token_count) / total
                    self._runner.train_incrementally(spans, scale_progress(progress, *bounds))
            trained += token_count
            if should_stop and should_stop():
                break
        self._unlearning.pause_job()
        return trained

    def _take_spans(self, token_count: int) -> np.ndarray:
        """Subtract `token_count` from the backlog, and return shuffled spans of that size."""
        metadata, generator = self._metadata, self._schedule.create_generator()
        end = metadata.token_log.length
        unrehearsed_count = min(metadata.unrehearsed_count, end)
        recent_length = -(-unrehearsed_count * token_count // self.backlog)
        metadata.rehearsal_backlog = self.backlog - token_count
        metadata.unrehearsed_count = unrehearsed_count - recent_length
        # Boundaries and withdrawn documents also occupy log entries.
        entry_count = token_count * min(end / max(metadata.token_count, 1), _MAX_ENTRIES_PER_TOKEN)
        fraction = hyperparameters.get_recent_fraction(self._settings) / self._schedule.repetition
        recent_count = entry_count * fraction if recent_length else 0
        start = end - unrehearsed_count
        recent = draw_spans(generator, start, start + recent_length, recent_count)
        older = draw_spans(generator, 0, end, entry_count - recent_count, self._settings.half_life)
        return generator.permutation(np.concatenate([recent, older]))
