"""The array representation of a binary tree whose leaves are words.

A child is an internal node's id, or `~row` for a word. A parent link is `2 * parent + side`, where
side 0 is left, or NO_NODE for the root. A tree of n words has n - 1 internal nodes.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import inline_kernel, kernel

NO_NODE = -1


class TreeArrays(NamedTuple):
    children: np.ndarray  # int32[node_count, 2]
    node_links: np.ndarray  # int32[node_count]: parent links
    leaf_links: np.ndarray  # int32[word_count]: parent links
    mass: np.ndarray  # float64[node_count]: the sum of the subtree's word weights
    min_weights: np.ndarray  # float64[node_count]: the minimum of the subtree's word weights
    weights: np.ndarray  # float64[word_count]


@inline_kernel
def get_mass(tree: TreeArrays, child: int) -> float:
    """Return the total weight of the subtree at `child`."""
    return tree.mass[child] if child >= 0 else tree.weights[~child]


@inline_kernel
def get_min_weight(tree: TreeArrays, child: int) -> float:
    """Return the minimum word weight in the subtree at `child`."""
    return tree.min_weights[child] if child >= 0 else tree.weights[~child]


@inline_kernel
def get_parent_link(tree: TreeArrays, child: int) -> int:
    """Return the parent link of `child`."""
    return tree.node_links[child] if child >= 0 else tree.leaf_links[~child]


@inline_kernel
def attach_child(tree: TreeArrays, child: int, link: int) -> None:
    """Set the parent link of `child` to `link`, and point that side of the parent at `child`."""
    if link != NO_NODE:
        tree.children[link >> 1, link & 1] = child
    if child >= 0:
        tree.node_links[child] = link
    else:
        tree.leaf_links[~child] = link


@inline_kernel
def update_aggregates(tree: TreeArrays, node: int) -> None:
    """Recompute the mass and the minimum weight of `node` from its children."""
    left, right = tree.children[node, 0], tree.children[node, 1]
    tree.mass[node] = get_mass(tree, left) + get_mass(tree, right)
    tree.min_weights[node] = min(get_min_weight(tree, left), get_min_weight(tree, right))


@kernel
def traverse_preorder(children: np.ndarray, root: int) -> np.ndarray:
    """Return int64[2 * node_count + 1]: the nodes and leaves of `children` in preorder."""
    order, stack = np.empty((2, 2 * len(children) + 1), np.int64)
    stack[0], stack_size, visited_count = root, 1, 0
    while stack_size:
        stack_size -= 1
        order[visited_count] = child = stack[stack_size]
        visited_count += 1
        if child >= 0:
            stack[stack_size], stack[stack_size + 1] = children[child, 1], children[child, 0]
            stack_size += 2
    return order


@kernel
def recompute_arrays(tree: TreeArrays, root: int) -> np.ndarray:
    """Set the links and aggregates from `tree.children`. Return int64[word_count]: leaf depths."""
    order = traverse_preorder(tree.children, root)
    node_depths = np.zeros(len(tree.children), np.int64)
    leaf_depths = np.zeros(len(tree.weights), np.int64)
    attach_child(tree, root, NO_NODE)
    for node in order:
        for side in range(2 if node >= 0 else 0):
            child = tree.children[node, side]
            attach_child(tree, child, 2 * node + side)
            if child >= 0:
                node_depths[child] = node_depths[node] + 1
            else:
                leaf_depths[~child] = node_depths[node] + 1
    for node in order[::-1]:
        if node >= 0:
            update_aggregates(tree, node)
    return leaf_depths
