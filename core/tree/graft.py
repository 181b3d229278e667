"""Incremental tree updates, in O(depth) per word: changing weights and grafting new leaves.

The cost of a tree is the sum over its words of weight times depth.
"""

import numpy as np

from ..runtime.jit import inline_kernel, kernel, to_int64
from ..runtime.sparse_set import SparseSet, add_item
from .arrays import (
    NO_NODE,
    TreeArrays,
    attach_child,
    get_mass,
    get_min_weight,
    get_parent_link,
    update_aggregates,
)


@inline_kernel
def _update_ancestors(tree: TreeArrays, row: int, dirty_nodes: SparseSet) -> int:
    """Recompute the aggregates of the ancestors of the word `row`, and return its depth."""
    link, depth = tree.leaf_links[row], 0
    while link != NO_NODE:
        update_aggregates(tree, link >> 1)
        add_item(dirty_nodes, link >> 1)
        link, depth = tree.node_links[link >> 1], depth + 1
    return depth


@kernel
def propagate_weights(
    tree: TreeArrays, rows: np.ndarray, old_weights: np.ndarray, dirty_nodes: SparseSet
) -> float:
    """Update the ancestors of `rows` (int64[n]), whose weights were `old_weights` (float64[n]).

    Adds those nodes to `dirty_nodes`, and returns the change in the tree's cost.
    """
    cost_change = 0.0
    for i, row in enumerate(rows):
        weight_change = tree.weights[row] - old_weights[i]
        cost_change += weight_change * _update_ancestors(tree, row, dirty_nodes)
    return cost_change


@inline_kernel
def _estimate_insertion_cost(tree: TreeArrays, child: int, weight: float) -> float:
    """Estimate the cost of grafting `weight` under `child`, assuming that mass halves per level."""
    mass = get_mass(tree, child)
    sibling_mass = min(mass, max(get_min_weight(tree, child), weight / np.log(2.0)))
    return sibling_mass + (weight * np.log2(mass / sibling_mass) if sibling_mass > 0 else 0.0)


@inline_kernel
def _find_sibling(tree: TreeArrays, root: int, weight: float) -> tuple[int, float]:
    """Return the subtree u on a greedy path that minimizes `weight * depth(u) + mass(u)`.

    Also returns the increase in the tree's cost if a leaf of `weight` becomes its sibling.
    """
    sibling = child = root
    min_cost, depth = get_mass(tree, root), 0
    while child >= 0:
        depth += 1
        left, right = to_int64(tree.children[child, 0]), to_int64(tree.children[child, 1])
        for candidate in (left, right):
            cost = weight * depth + get_mass(tree, candidate)
            if cost < min_cost:
                sibling, min_cost = candidate, cost
        left_cost = _estimate_insertion_cost(tree, left, weight)
        child = left if left_cost <= _estimate_insertion_cost(tree, right, weight) else right
    return sibling, min_cost + weight


@kernel
def graft_words(
    tree: TreeArrays, root: int, first_new_row: int, dirty_nodes: SparseSet
) -> tuple[int, float]:
    """Insert each word from `first_new_row` on as the sibling of an existing subtree.

    Adds their ancestors to `dirty_nodes`. Returns the new root and the change in the tree's cost.
    """
    cost_change = 0.0
    for row in range(first_new_row, len(tree.weights)):
        sibling, cost = _find_sibling(tree, root, tree.weights[row])
        node = row - 1  # the next unused node id
        attach_child(tree, node, get_parent_link(tree, sibling))
        attach_child(tree, sibling, 2 * node)
        attach_child(tree, ~row, 2 * node + 1)
        _update_ancestors(tree, row, dirty_nodes)
        root = node if sibling == root else root
        cost_change += cost
    return root, cost_change
