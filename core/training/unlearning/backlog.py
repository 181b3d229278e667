"""The unlearning backlog: converts withdrawals into jobs, and runs them.

At most one job is active and one is pending. Withdrawals merge into the pending job, which becomes
a retrain when that is cheaper, so the backlog never exceeds two retrains.
"""

import math
from typing import NamedTuple

import numpy as np

from ...corpus.corpus import DocumentLocations
from ...state.metadata import Metadata
from .. import hyperparameters
from .jobs import JobContext, RetrainJob, UnlearningJob
from .refit import RefitJob
from .resets import WeightResetter
from .staleness import StalenessTracker

_MIN_STEPS = 32  # A refit alternates between inputs and outputs at each step.
_SCAN_COST = 0.02  # of one log entry, in trained tokens


class Withdrawal(NamedTuple):
    """The documents that one update removed."""

    document_count: int
    token_count: int
    rows: np.ndarray  # the distinct words of the documents
    counts: np.ndarray  # their counts in the documents
    is_formative: bool  # see `UnlearningBacklog.is_formative`


class UnlearningBacklog:
    """Every method keeps `backlog` included in `metadata.rehearsal_backlog`."""

    def __init__(
        self, metadata: Metadata, staleness: StalenessTracker, resetter: WeightResetter,
        job_context: JobContext,
    ) -> None:  # fmt: skip
        self._metadata, self._staleness, self._resetter = metadata, staleness, resetter
        self._job_context, self._schedule = job_context, job_context.schedule
        self._job: UnlearningJob | None = None

    @property
    def backlog(self) -> int:
        """The remaining cost of both jobs, in trained tokens."""
        return int(self._metadata.pending_job_cost + self._metadata.active_job_remaining)

    def invalidate_job(self) -> None:
        """Discard the active job's log positions, because the log or the vocabulary changed."""
        self._job = None

    def record_full_epochs(self) -> None:
        """Record that all current documents have been trained for full epochs."""
        self._metadata.formative_key = self._metadata.next_key

    def is_formative(self, documents: DocumentLocations) -> bool:
        """Return whether any of `documents` had full epochs, or is in the log's first half."""
        is_old = 2 * documents.starts < self._metadata.token_log.length
        return bool((is_old | (documents.keys < self._metadata.formative_key)).any())

    def add_withdrawal(self, withdrawal: Withdrawal) -> None:
        """Add `withdrawal` to the backlog. The vocabulary and the tree must already reflect it."""
        metadata, (_, token_count, rows, counts, is_formative) = self._metadata, withdrawal
        fraction = token_count / (token_count + metadata.token_count)
        corpus_fractions = metadata.withdrawn_fraction, metadata.withdrawn_fraction + fraction
        metadata.withdrawn_fraction += fraction
        keep_probabilities = self._job_context.sampler.compute_keep_probabilities(rows)
        if cost := self._staleness.add_losses(rows, counts, keep_probabilities, corpus_fractions):
            cost += metadata.pending_job_cost or _SCAN_COST * metadata.token_count
            self._set_pending_cost(math.ceil(cost))
        # Uniform rehearsal covers the rows that lost too little to be refitted.
        metadata.rehearsal_backlog += token_count
        if is_formative or self._schedule.settings.architecture in hyperparameters.IMPRECISE_REFIT:
            subsampled_counts = counts * keep_probabilities
            is_dominant = subsampled_counts >= hyperparameters.DOMINANT_WORD_FRACTION * token_count
            is_dominant &= self._staleness.needs_refit(rows)
            metadata.dominant_token_count += float(subsampled_counts[is_dominant].sum())
        max_dominant_count = hyperparameters.RETRAIN_DOMINANT_FRACTION * metadata.token_count
        if (
            fraction >= hyperparameters.RETRAIN_FRACTION
            or metadata.withdrawn_fraction >= hyperparameters.RETRAIN_TURNOVER
            or metadata.dominant_token_count > max_dominant_count
        ):
            metadata.pending_job_is_retrain = True
        self._resetter.reset_inactive_words(rows)

    def promote_to_retrain(self) -> bool:
        """Make the pending job a retrain if that is required or cheaper. Return whether it is."""
        metadata = self._metadata
        cost = max(1, self._schedule.epoch_count * metadata.token_count)
        # A retrain also replaces the ordinary rehearsal, so that counts toward the alternative.
        alternative_cost = metadata.rehearsal_backlog - metadata.active_job_remaining
        is_cheap = cost <= max(alternative_cost, hyperparameters.SMALL_RETRAIN_COST)
        if metadata.pending_job_is_retrain or (metadata.pending_job_cost and is_cheap):
            metadata.pending_job_is_retrain = True
            self._set_pending_cost(cost)
            return True
        return False

    def train_step(self, max_tokens: int) -> int:
        """Train up to `max_tokens` of the backlog, and return the token count."""
        metadata = self._metadata
        if not metadata.active_job_remaining:
            self._start_pending_job()
        job = self._job = self._job or self._create_active_job()
        cost, remaining = metadata.active_job_cost, metadata.active_job_remaining
        token_count = min(max_tokens, remaining, -(-cost // _MIN_STEPS))
        if metadata.word_count > 1:
            job.train_interval(1 - remaining / cost, 1 - (remaining - token_count) / cost)
        metadata.active_job_remaining -= token_count
        metadata.rehearsal_backlog -= token_count
        if token_count == remaining:
            job.publish_vectors()
            self._job = None
            self._staleness.clear_active_rows()
        return int(token_count)

    def pause_job(self) -> None:
        """Align a retrain in progress, since queries and updates combine it with served vectors."""
        if self._metadata.active_job_remaining and self._metadata.active_job_is_retrain:
            self._job_context.aligner.align_weights()

    def _set_pending_cost(self, cost: int) -> None:
        self._metadata.rehearsal_backlog += cost - self._metadata.pending_job_cost
        self._metadata.pending_job_cost = cost

    def _start_pending_job(self) -> None:
        metadata, is_retrain = self._metadata, self._metadata.pending_job_is_retrain
        metadata.active_job_cost = metadata.active_job_remaining = metadata.pending_job_cost
        metadata.active_job_is_retrain = is_retrain
        metadata.pending_job_cost, metadata.pending_job_is_retrain = 0, False
        metadata.active_job_seed = self._schedule.draw_seed()
        self._staleness.activate_pending_rows()
        if is_retrain:
            # Without alignment, a residual of the old weights preserves the orientation.
            can_align = self._job_context.aligner.can_align_weights
            self._resetter.reset_model(0.0 if can_align else hyperparameters.RETRAIN_RESIDUAL)
            metadata.withdrawn_fraction = metadata.dominant_token_count = 0.0
            self.record_full_epochs()
            self._staleness.clear_levels()
        selection = self._staleness.get_active_rows()
        self._resetter.reset_rows(selection)
        if self._schedule.settings.architecture == "time-aware" and not is_retrain:
            self._resetter.add_frequency_means(selection.words)

    def _create_active_job(self) -> UnlearningJob:
        seed = self._metadata.active_job_seed
        if self._metadata.active_job_is_retrain:
            return RetrainJob(self._job_context, seed)
        return RefitJob(self._job_context, seed, self._staleness.get_active_rows())
