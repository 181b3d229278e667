"""The tables from which back ends sample outputs: the tree, the noise and the pair counts."""

import math

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..settings import Settings
from ..state.state import State
from ..tree.diff import TreeDiff
from ..tree.tree import Tree
from . import hyperparameters
from .backends.base import Targets
from .cooccurrence import CooccurrenceTable
from .noise import NoiseTable


class SamplingTables:
    """Keeps the table of the model's objective up to date. The other two stay empty."""

    def __init__(
        self, state: State, settings: Settings, vocabulary: Vocabulary,
        cooccurrences: CooccurrenceTable,
    ) -> None:  # fmt: skip
        self._vocabulary = vocabulary
        self._logit_offset = -math.log(settings.negative) if settings.objective == "nce" else 0.0
        self.is_hierarchical = settings.objective == "hierarchical"
        self.uses_noise = settings.objective in ("negative", "nce")
        self.tree = Tree(state, vocabulary, settings.tree_slack)
        self.noise = NoiseTable(vocabulary, settings.ns_exponent)
        self.cooccurrences = cooccurrences

    @property
    def targets(self) -> Targets:
        """Views of the tables, valid until the next delta."""
        tree, vocabulary, total_weight = self.tree, self._vocabulary, self._vocabulary.total_weight
        return Targets(
            leaf_links=tree.leaf_links.array,
            node_links=tree.node_links.array,
            output_mass=(tree.mass if self.is_hierarchical else vocabulary.weight).array,
            total_mass=total_weight,
            node_threshold=hyperparameters.compute_node_sample(len(vocabulary)) * total_weight,
            noise_table=self.noise.entries.array,
            logit_offset=self._logit_offset,
            pair_table=self.cooccurrences.table,
        )

    def apply_vocabulary_delta(self, delta: VocabularyDelta, start: int) -> TreeDiff:
        """Update the table for `delta` and the log entries from `start`. Return the tree's diff."""
        if self.is_hierarchical:
            return self.tree.update(delta)
        if self.uses_noise:
            self.noise.apply_vocabulary_delta(delta)
        else:
            self.cooccurrences.add_new_entries(start)
        return TreeDiff()
