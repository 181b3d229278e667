"""Compares an updated tree with the previous one, for repair and for the report.

A node is *kept* if it partitions the old words as an old node did, *changed* if it replaces an old
node but partitions them differently, and otherwise *added*. A word has *moved* if its code differs.
"""

from dataclasses import dataclass, field

import numpy as np

from ..report import TreeReport
from ..runtime.jit import kernel
from ..runtime.random import hash_counter
from .arrays import NO_NODE, traverse_preorder
from .huffman import HuffmanTree

_TOP_NODE_COUNT = 2048


def _create_empty_ids() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass
class TreeDiff:
    """The result of `Tree.update`. The arrays hold node ids."""

    old_node_count: int = 0
    node_count: int = 0
    added: np.ndarray = field(default_factory=_create_empty_ids)
    changed: np.ndarray = field(default_factory=_create_empty_ids)
    # The changed nodes whose children were not siblings before.
    regrouped: np.ndarray = field(default_factory=_create_empty_ids)
    moved_word_count: int = 0
    is_rebuilt: bool = False

    def create_report(self, cost_ratio: float) -> TreeReport:
        """Return the counts of this diff, with the tree's `cost_ratio`."""
        kept_count = self.node_count - len(self.added) - len(self.changed)
        return TreeReport(
            nodes=self.node_count,
            kept=kept_count,
            added=len(self.added),
            changed=len(self.changed),
            removed=self.old_node_count - kept_count - len(self.changed),
            words_moved=self.moved_word_count,
            cost_ratio=cost_ratio,
            rebuilt=self.is_rebuilt,
        )


def diff_graft(children: np.ndarray, old_word_count: int) -> TreeDiff:
    """Return the diff for `children` after grafting, which keeps every old node."""
    old_node_count = max(old_word_count - 1, 0)
    added = np.arange(old_node_count, len(children))
    moved_word_count = _count_moved_words(children, old_word_count)
    return TreeDiff(old_node_count, len(children), added, moved_word_count=moved_word_count)


def diff_rebuild(
    old_children: np.ndarray, old_root: int, old_word_count: int, rebuilt: HuffmanTree
) -> tuple[TreeDiff, np.ndarray, int]:
    """Assign permanent ids to the nodes of `rebuilt`, reusing those of the old tree.

    `old_children` and `old_root` are the tree after the new words were grafted. Returns the diff,
    and the children and root of the rebuilt tree with its permanent ids.
    """
    node_count, old_node_count = len(rebuilt.children), max(old_word_count - 1, 0)
    kept, kept_ids = _match_nodes(old_children, old_root, old_word_count, rebuilt.children)
    ids, is_used = np.full(node_count, NO_NODE), np.zeros(node_count, bool)
    ids[kept], is_used[kept_ids] = kept_ids, True

    replaced = rebuilt.replaced_nodes
    is_changed = (ids == NO_NODE) & (replaced != NO_NODE) & (replaced < old_node_count)
    is_changed &= ~is_used[replaced]
    ids[is_changed], is_used[replaced[is_changed]] = replaced[is_changed], True

    # For cache locality, the top nodes get consecutive ids, and the others follow in preorder.
    added_ids = np.flatnonzero(~is_used)
    order = traverse_preorder(rebuilt.children, node_count - 1)
    order = order[(order >= 0) & (ids[order.clip(0)] == NO_NODE)]
    ids[order[np.argsort(order < node_count - _TOP_NODE_COUNT, kind="stable")]] = added_ids

    children, root = np.empty_like(rebuilt.children), int(ids[-1])
    children[ids] = np.where(rebuilt.children < 0, rebuilt.children, ids[rebuilt.children.clip(0)])
    regrouped_ids = ids[is_changed & rebuilt.is_regrouped]
    diff = TreeDiff(
        old_node_count, node_count, added_ids, ids[is_changed], regrouped_ids, is_rebuilt=True
    )
    if old_word_count:
        old_codes = _hash_codes(old_children, old_root, old_node_count)
        is_moved = old_codes != _hash_codes(children, root, node_count)
        diff.moved_word_count = int(np.count_nonzero(is_moved[:old_word_count]))
    return diff, children, root


def _match_nodes(
    old_children: np.ndarray, old_root: int, old_word_count: int, children: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes of `children` that have the same split as an old node, and those old nodes.

    The sides of a matching node are swapped in place if they are in the opposite order.
    """
    splits = hash_splits(children, len(children) - 1, old_word_count)
    old_splits = splits[:0]
    if old_word_count > 1:
        old_splits = hash_splits(old_children, old_root, old_word_count)[: old_word_count - 1]
    candidates = np.flatnonzero(splits.all(axis=1))  # those with old words on both sides
    keys, old_keys = _hash_unordered_pairs(splits[candidates]), _hash_unordered_pairs(old_splits)
    _, indices, old_nodes = np.intersect1d(keys, old_keys, assume_unique=True, return_indices=True)
    nodes = candidates[indices]
    mirrored = nodes[splits[nodes, 0] != old_splits[old_nodes, 0]]
    children[mirrored] = children[mirrored, ::-1]
    return nodes, old_nodes


def _hash_unordered_pairs(pairs: np.ndarray) -> np.ndarray:
    keys: np.ndarray = pairs.min(axis=1) * np.uint64(0x9E3779B97F4A7C15) + pairs.max(axis=1)
    return keys


@kernel
def hash_splits(children: np.ndarray, root: int, old_word_count: int) -> np.ndarray:
    """Return uint64[node_count, 2]: a hash of the set of words under each side of each node.

    Only rows below `old_word_count` are included. The hash of the empty set is 0.
    """
    hashes = np.zeros(children.shape, np.uint64)
    for node in traverse_preorder(children, root)[::-1]:
        for side in range(2 if node >= 0 else 0):
            child = children[node, side]
            if child >= 0:
                hashes[node, side] = hashes[child, 0] + hashes[child, 1]
            elif ~child < old_word_count:
                hashes[node, side] = hash_counter(-child)
    return hashes


@kernel
def _hash_codes(children: np.ndarray, root: int, node_count: int) -> np.ndarray:
    """Return int64[word_count]: a hash of each word's code, skipping ids from `node_count` on."""
    prefixes, codes = np.zeros(len(children), np.int64), np.zeros(len(children) + 1, np.int64)
    for node in traverse_preorder(children, root):
        for side in range(2 if node >= 0 else 0):
            prefix = prefixes[node]
            code = np.int64(hash_counter(prefix + side + 1)) if node < node_count else prefix
            child = children[node, side]
            if child >= 0:
                prefixes[child] = code
            else:
                codes[~child] = code
    return codes


@kernel
def _count_moved_words(children: np.ndarray, old_word_count: int) -> int:
    """Return the number of old words under grafted nodes, whose ids follow the old nodes' ids."""
    old_node_count, moved_count = max(old_word_count - 1, 0), 0
    stack = np.empty(len(children) + 2, np.int32)
    for grafted_node in range(old_node_count, len(children)):
        stack[0], stack[1], stack_size = children[grafted_node, 0], children[grafted_node, 1], 2
        while stack_size:
            stack_size -= 1
            child = stack[stack_size]
            moved_count += -old_word_count <= child < 0
            if 0 <= child < old_node_count:
                stack[stack_size], stack[stack_size + 1] = children[child, 0], children[child, 1]
                stack_size += 2
    return moved_count
