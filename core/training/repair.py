"""Repair: trains new words and changed tree nodes while all other rows are frozen."""

from dataclasses import dataclass

import numpy as np

from ..report import Progress
from ..runtime.arrays import sort_unique
from ..tree.diff import TreeDiff
from . import hyperparameters
from .new_words import NewWordInitializer
from .passes import PassRunner, TrainableRows
from .progress import scale_progress
from .sampler import CorpusSampler, draw_spans
from .schedule import TrainingSchedule
from .tables import SamplingTables

_FULL_REPAIR_FRACTION = 0.25  # of the tree's cost; regrouping this much uses the whole budget


@dataclass
class Repairer:
    """Replays the contexts of the affected words. `radius` is the model's window radius."""

    schedule: TrainingSchedule
    sampler: CorpusSampler
    tables: SamplingTables
    runner: PassRunner
    initializer: NewWordInitializer
    radius: int

    def repair_rows(self, diff: TreeDiff, new_words: np.ndarray, progress: Progress) -> None:
        """Train the word rows `new_words`, and the nodes that `diff` added or changed."""
        generator, tree = self.schedule.create_generator(), self.tables.tree
        rate = hyperparameters.get_base_rate(self.schedule.settings)
        outputs, descendants = new_words, new_words[:0]
        if self.tables.is_hierarchical:
            outputs = np.append(diff.added, diff.changed)
            nodes = np.append(diff.added, diff.regrouped)
            descendants = sort_unique(
                tree.sample_descendant_words(nodes, self.schedule.draw_seed())
            )
            if diff.is_rebuilt:
                spans = self._draw_rebuild_spans(nodes, descendants, generator)
                trainable = TrainableRows(new_words[:0], outputs)
                self.runner.train_masked(spans, trainable, rate, scale_progress(progress, 0, 0.5))
                descendants, outputs = descendants[:0], diff.added
        if len(new_words):
            word_spans, span_words = self.sampler.find_context_spans(new_words, self.radius)
            self.initializer.initialize_words(word_spans, span_words, generator)
            node_spans, _ = self.sampler.find_context_spans(descendants, self.radius)
            spans = np.vstack([word_spans] * hyperparameters.NEW_WORD_PASSES + [node_spans])
            self.runner.train_masked(
                generator.permutation(spans),
                TrainableRows(new_words, outputs),
                rate * hyperparameters.NEW_WORD_RATE_SCALE,
                scale_progress(progress, 0.5, 1),
            )

    def _draw_rebuild_spans(
        self, nodes: np.ndarray, descendants: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        """Return the contexts of `descendants`, plus uniform spans scaled by `nodes`' mass."""
        tree, sampler = self.tables.tree, self.sampler
        fraction = min(1.0, tree.mass.array[nodes].sum() / (_FULL_REPAIR_FRACTION * tree.cost))
        budget = hyperparameters.MAX_REPAIR_PASSES * sampler.active_entry_count
        contexts = generator.permutation(sampler.find_context_spans(descendants, self.radius)[0])
        contexts = contexts[np.cumsum(contexts[:, 1] - contexts[:, 0]) < budget]
        uniform = draw_spans(generator, 0, sampler.log_length, fraction * budget)
        return generator.permutation(np.vstack([contexts, uniform]))
