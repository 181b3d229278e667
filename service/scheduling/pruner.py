"""Prunes a model's unreachable documents, in steps between tasks."""

import math
import time

from ..storage.repositories import pruning
from .context import ModelContext

_MAX_TIME_FRACTION = 0.1


class DocumentPruner:
    def __init__(self, context: ModelContext) -> None:
        self._context = context
        self._cursor = 0  # a batch id; 0 between passes
        self._is_pass_requested = False
        self._pass_seconds = self._next_pass_time = 0.0

    @property
    def due_time(self) -> float:
        return self._next_pass_time if self._is_pass_requested or self._cursor else math.inf

    def request_pass(self) -> None:
        self._is_pass_requested = True

    def run_step(self) -> bool:
        """Run one step if it is due, and return whether the current pass has more."""
        start_time, (store, model, _, committer) = time.monotonic(), self._context
        if start_time < self.due_time:
            return False
        if not self._cursor:
            self._is_pass_requested, self._pass_seconds = False, 0.0
        with store.database.read() as connection:
            step = pruning.plan_pruning(connection, model.id, self._cursor)
        if step.masks:
            with committer.write_fenced(sync=False) as connection:
                pruning.prune_documents(connection, model.id, step)
        self._cursor = step.cursor
        self._pass_seconds += time.monotonic() - start_time
        if not self._cursor:
            self._next_pass_time = time.monotonic() + self._pass_seconds / _MAX_TIME_FRACTION
        return bool(self._cursor)
