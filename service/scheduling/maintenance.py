"""Schedules a model's checkpoints, retention, pruning and vocabulary updates between its tasks."""

import time
from datetime import timedelta

from ..config import Config
from ..storage import retention
from ..storage.repositories import tasks, versions
from ..storage.tables import get_utc_now
from .context import ModelContext
from .pruner import DocumentPruner
from .vocabulary_sync import VocabularySynchronizer

# The delta ratios above which a checkpoint is written when idle, and when busy. They bound the
# load time, and make checkpoints a constant fraction of the bytes written.
_IDLE_CHECKPOINT_RATIO, _BUSY_CHECKPOINT_RATIO = 0.25, 1.0
_MAX_COMMITS_BETWEEN_RUNS = 64
_MAX_CHECKPOINTS_BETWEEN_RUNS = 4  # checkpoints use more disk space than deltas
_RETENTION_INTERVAL_SECONDS = 3600.0  # versions also expire while nothing is posted
_MIN_TASK_AGE = timedelta(hours=1)  # so that a client can still read the outcome of its task
_MAX_BUSY_PRUNING_SECONDS = 0.5


class MaintenanceRunner:
    def __init__(self, context: ModelContext, config: Config) -> None:
        self._store, self._model, self._session, self._committer = context
        self._policy = retention.RetentionPolicy(config.keep_versions, config.history_bytes)
        self._keep_task_count = config.keep_tasks
        self._retention_head = 0  # the head when retention last ran
        self._next_retention_time = 0.0
        self._has_prunable_tasks = False
        self._pruner, self._synchronizer = DocumentPruner(context), VocabularySynchronizer(context)

    @property
    def is_overdue(self) -> bool:
        """Whether `run_step` must run even though tasks are queued."""
        ratio = self._committer.chain_cost.delta_ratio
        limit = _MAX_COMMITS_BETWEEN_RUNS if ratio else _MAX_CHECKPOINTS_BETWEEN_RUNS
        return (
            ratio > _BUSY_CHECKPOINT_RATIO or self._committer.head - self._retention_head >= limit
        )

    @property
    def idle_timeout(self) -> float:
        """The seconds until `run_step` has work that no commit triggers."""
        return min(self._next_retention_time, self._pruner.due_time) - time.monotonic()

    def run_step(self, is_idle: bool) -> bool:
        """Do a bounded amount of maintenance, and return whether more is due."""
        max_ratio = _IDLE_CHECKPOINT_RATIO if is_idle else _BUSY_CHECKPOINT_RATIO
        if self._committer.chain_cost.delta_ratio > max_ratio:
            self._session.write_checkpoint()
            self._next_retention_time = 0.0
        has_new_versions = self._retention_head != self._committer.head
        if has_new_versions or time.monotonic() >= self._next_retention_time:
            self._apply_retention()
        deadline = time.monotonic() + (0 if is_idle else _MAX_BUSY_PRUNING_SECONDS)
        while has_more := self._prune_tasks() or self._pruner.run_step():
            if time.monotonic() >= deadline:
                break
        return self._synchronizer.run_step() or has_more

    def _apply_retention(self) -> None:
        committer, model_id = self._committer, self._model.id
        self._store.usage.flush_uses()
        with committer.write_fenced() as connection:
            history = versions.get_history(connection, model_id)
            required = {committer.head, *tasks.list_rollback_targets(connection, model_id)}
            selected = retention.select_versions(history, self._policy, required, get_utc_now())
            versions.retire_versions(connection, model_id, history, *selected)
        committer.delete_unreferenced_weights()
        self._retention_head, self._has_prunable_tasks = committer.head, True
        self._next_retention_time = time.monotonic() + _RETENTION_INTERVAL_SECONDS
        self._pruner.request_pass()

    def _prune_tasks(self) -> bool:
        if self._has_prunable_tasks:
            with self._store.database.write_without_sync() as connection:
                self._has_prunable_tasks = tasks.prune_tasks(
                    connection, self._model.id, self._keep_task_count, get_utc_now() - _MIN_TASK_AGE
                )
        return self._has_prunable_tasks
