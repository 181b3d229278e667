"""Shrinks rows as their counts grow.

A row that was fitted to little text overfits it, and further training removes little of that
error. After shrinking, rehearsal restores only the components that the whole corpus supports.
"""

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..tree.tree import Tree
from .backends.cpu.rows import scale_rows
from .parameters import Parameters


def shrink_rows(
    parameters: Parameters, vocabulary: Vocabulary, tree: Tree | None, delta: VocabularyDelta,
    exponent: float,
) -> None:  # fmt: skip
    """Scale each row whose weight grew in `delta` by (old weight / new weight) ** `exponent`.

    The outputs are the nodes of `tree`, or the words if it is None.
    """
    if not exponent:
        return
    weights = vocabulary.weight.array[delta.rows]
    has_grown = (weights > delta.old_weights) & (delta.old_weights > 0)
    words, increments = delta.rows[has_grown], (weights - delta.old_weights)[has_grown]
    outputs, new_fractions = words, increments / weights[has_grown]
    scale_rows(parameters.words.padded, words, (1 - new_fractions) ** exponent)
    if tree is not None:
        outputs, increments = tree.sum_by_ancestor(words, increments)
        new_fractions = (increments / tree.mass.array[outputs]).clip(max=1)
    scale_rows(parameters.outputs.padded, outputs, (1 - new_fractions) ** exponent)
    parameters.mark_written(words, outputs)
