"""Huffman code lengths, and a tree with those lengths that preserves most of an existing tree."""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import kernel
from .arrays import NO_NODE, TreeArrays


class HuffmanTree(NamedTuple):
    """A rebuilt tree with temporary node ids, which ascend by level to the root."""

    children: np.ndarray  # int32[node_count, 2]
    replaced_nodes: np.ndarray  # int64[node_count]: the old node that each replaces, or NO_NODE
    is_regrouped: np.ndarray  # bool[node_count]: its children were not siblings in the old tree


def compute_code_lengths(weights: np.ndarray, old_depths: np.ndarray) -> np.ndarray:
    """Return the int64 Huffman code length for each of `weights`.

    Among equal weights, the longer codes go to the words with the greater `old_depths`.
    """
    order = np.lexsort((-old_depths, weights))
    lengths = np.empty(len(weights), np.int64)
    # The offset bounds the depth of zero-weight words, and is too small to change the cost.
    lengths[order] = _compute_sorted_lengths(weights[order] + weights.sum() * 2.0**-44 + 1e-30)
    return lengths


@kernel
def _compute_sorted_lengths(weights: np.ndarray) -> np.ndarray:
    """Return int64[n] code lengths for ascending `weights` (float64[n]), using two queues."""
    leaf_count = len(weights)
    mass, parents = np.zeros(2 * leaf_count - 1), np.empty(2 * leaf_count - 1, np.int64)
    leaf, node = 0, leaf_count  # the heads of the two queues
    for parent in range(leaf_count, len(mass)):
        for _ in range(2):
            if leaf < leaf_count and (node == parent or weights[leaf] <= mass[node]):
                parents[leaf], leaf = parent, leaf + 1
                mass[parent] += weights[leaf - 1]
            else:
                parents[node], node = parent, node + 1
                mass[parent] += mass[node - 1]
    depths = np.zeros(len(mass), np.int64)
    for child in range(len(mass) - 2, -1, -1):
        depths[child] = depths[parents[child]] + 1
    return depths[:leaf_count]


def build_huffman_tree(
    code_lengths: np.ndarray, old_tree: TreeArrays, leaf_ranks: np.ndarray
) -> HuffmanTree:
    """Return a tree with `code_lengths`, built bottom-up by pairing the subtrees of each level.

    Siblings in `old_tree` are paired first. The others are paired in order of `leaf_ranks`, the
    left-to-right index of each word in `old_tree`.
    """
    node_count = len(code_lengths) - 1
    children, replaced_nodes = np.empty((node_count, 2), np.int32), np.empty(node_count, np.int64)
    is_regrouped = np.zeros(node_count, bool)
    is_replaced = np.zeros(len(old_tree.node_links), bool)
    # For each subtree of the level: its child id, its old parent link, its least rank and its mass.
    ids = links = ranks = np.empty(0, np.int64)
    masses, next_node = np.empty(0), 0
    for length in range(int(code_lengths.max()), 0, -1):
        rows = np.flatnonzero(code_lengths == length)
        ids, links = np.append(ids, ~rows), np.append(links, old_tree.leaf_links[rows])
        ranks = np.append(ranks, leaf_ranks[rows])
        masses = np.append(masses, old_tree.weights[rows])
        pairs, sibling_pair_count = _pair_subtrees(links, ranks)
        old_parents = _assign_old_parents(pairs, links, masses, is_replaced)
        level = slice(next_node, next_node + len(pairs))
        children[level], replaced_nodes[level] = ids[pairs], old_parents
        is_regrouped[level][sibling_pair_count:] = True
        ids, next_node = np.arange(level.start, level.stop), level.stop
        # NO_NODE is -1, so it indexes the appended element.
        links = np.append(old_tree.node_links, NO_NODE)[old_parents]
        ranks, masses = ranks[pairs].min(axis=1), masses[pairs].sum(axis=1)
    return HuffmanTree(children, replaced_nodes, is_regrouped)


def _pair_subtrees(links: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, int]:
    """Return int64[pair_count, 2] subtree indices, and how many leading pairs are old siblings."""
    order = np.argsort(links, kind="stable")
    left = np.flatnonzero((links[order[:-1]] ^ links[order[1:]] == 1) & (links[order[:-1]] >= 0))
    siblings = np.stack([order[left], order[left + 1]], axis=1)
    is_unpaired = np.ones(len(links), bool)
    is_unpaired[siblings] = False
    unpaired = np.flatnonzero(is_unpaired)
    unpaired = unpaired[np.argsort(ranks[unpaired], kind="stable")]
    return np.concatenate([siblings, unpaired.reshape(-1, 2)]), len(siblings)


@kernel
def _assign_old_parents(
    pairs: np.ndarray, links: np.ndarray, masses: np.ndarray, is_replaced: np.ndarray
) -> np.ndarray:
    """Return int64[n]: the old node that each of `pairs` (int64[n, 2]) replaces, or NO_NODE.

    It is the old parent of the heavier member if that is available, or else of the other. The pair
    is swapped in place if necessary, so that the member stays on the same side.
    """
    old_parents = np.full(len(pairs), NO_NODE, np.int64)
    for i in range(len(pairs)):
        heavier_side = np.int64(masses[pairs[i, 1]] > masses[pairs[i, 0]])
        for side in (heavier_side, 1 - heavier_side):
            link = links[pairs[i, side]]
            if link != NO_NODE and not is_replaced[link >> 1]:
                old_parents[i], is_replaced[link >> 1] = link >> 1, True
                if link & 1 != side:
                    pairs[i, 0], pairs[i, 1] = pairs[i, 1], pairs[i, 0]
                break
    return old_parents
