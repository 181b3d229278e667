"""The top levels of the Huffman tree, with the changes that a version made to each subtree."""

from dataclasses import dataclass, field

import numpy as np

from ..errors import InvalidInput
from ..index.array_utils import select_top_k
from ..query.view import ModelView
from ..report import TreeReport
from ..state import array_names
from ..tree.arrays import traverse_preorder
from ..tree.diff import hash_splits

_STATUS_NAMES = (None, "kept", "added", "changed")
_UNKNOWN, _KEPT, _ADDED, _CHANGED = range(4)
_EXAMPLE_COUNT = 3


@dataclass
class Branch:
    """A summary of one subtree."""

    node: int | None  # None for a leaf.
    status: str | None  # None for a leaf, or if the parent version is unavailable.
    words: int  # The number of served words.
    count: int  # Their total occurrence count.
    examples: list[str]  # The most frequent of them.
    added: int  # The number of added nodes, including this one.
    changed: int  # The number of changed nodes, including this one.
    children: list[Branch] = field(default_factory=list)


def needs_parent(report: TreeReport) -> bool:
    """Return whether node statuses require the parent version, given the version's `report`."""
    # Grafted nodes have the highest ids, so only a rebuild needs a comparison.
    return report.rebuilt and report.kept + report.changed > 0


def _get_children(view: ModelView) -> np.ndarray:
    array = view.arrays.get(array_names.TREE_CHILDREN)
    return np.empty((0, 2), np.int32) if array is None else np.array(array.to_numpy())


def _classify_nodes(
    view: ModelView, children: np.ndarray, report: TreeReport, parent: ModelView | None
) -> np.ndarray:
    """Return the status code of each internal node."""
    if not needs_parent(report):
        return np.where(np.arange(len(children)) < len(children) - report.added, _KEPT, _ADDED)
    if parent is None or parent.metadata.tree_root is None:
        return np.full(len(children), _UNKNOWN)
    old_word_count = parent.vocabulary.row_count
    before = hash_splits(_get_children(parent), parent.metadata.tree_root, old_word_count)
    after = hash_splits(children, view.metadata.tree_root, old_word_count)
    # A kept node has the same id and the same old words on each side.
    is_kept, splits_old_words = np.zeros((2, len(after)), bool)
    is_kept[: len(before)] = (after[: len(before)] == before).all(axis=1)
    splits_old_words[: len(before)] = after[: len(before)].all(axis=1)
    return np.select([is_kept, splits_old_words], [_KEPT, _CHANGED], _ADDED)


def tree_outline(
    view: ModelView, depth: int, report: TreeReport, parent: ModelView | None = None
) -> Branch | None:
    """Summarize the tree of a model version.

    Args:
        view: The snapshot of the version.
        depth: The number of levels below the root to include.
        report: The version's tree report.
        parent: The snapshot of the parent version. Used only if `needs_parent(report)`.

    Returns:
        The root, or None if the model has no tree yet.

    Raises:
        InvalidInput: The model's objective is not `hierarchical`.
    """
    if (objective := view.settings.objective) != "hierarchical":
        raise InvalidInput(f"A tree requires objective='hierarchical', got {objective!r}.")
    if view.metadata.tree_root is None:
        return None
    children = _get_children(view)
    # In preorder, each subtree is a contiguous range and a left child follows its parent.
    order = traverse_preorder(children, view.metadata.tree_root)
    is_leaf = order < 0
    preorder_indices = np.empty(len(order), np.int64)  # Negative leaf ids index from the end.
    preorder_indices[order] = np.arange(len(order))
    counts, statuses = np.zeros((2, len(order)), np.int64)
    counts[is_leaf] = view.get_counts(~order[is_leaf])
    statuses[~is_leaf] = _classify_nodes(view, children, report, parent)[order[~is_leaf]]

    def build_branch(start: int, end: int, remaining_depth: int) -> Branch:
        node, served = int(order[start]), start + np.flatnonzero(counts[start:end])
        example_rows, _ = select_top_k(~order[served], counts[served], _EXAMPLE_COUNT)
        status_counts = np.bincount(statuses[start:end], minlength=len(_STATUS_NAMES)).tolist()
        branch = Branch(
            node if node >= 0 else None,
            _STATUS_NAMES[statuses[start]],
            len(served),
            int(counts[served].sum()),
            view.get_words(example_rows),
            status_counts[_ADDED],
            status_counts[_CHANGED],
        )
        if node >= 0 and remaining_depth:
            right_start = int(preorder_indices[children[node, 1]])
            branch.children = [
                build_branch(start + 1, right_start, remaining_depth - 1),
                build_branch(right_start, end, remaining_depth - 1),
            ]
        return branch

    return build_branch(0, len(order), depth)
