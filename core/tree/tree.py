"""The hierarchical softmax tree, whose cost stays within `tree_slack` of the Huffman tree's."""

import numpy as np

from ..corpus.vocabulary import Vocabulary, VocabularyDelta
from ..runtime.jit import kernel
from ..runtime.random import draw_uniform
from ..runtime.sparse_set import SparseSet, add_item
from ..state import array_names
from ..state.state import State
from ..state.tracked_array import TrackedArray
from .arrays import NO_NODE, TreeArrays, get_mass, recompute_arrays, traverse_preorder
from .diff import TreeDiff, diff_graft, diff_rebuild
from .graft import graft_words, propagate_weights
from .huffman import build_huffman_tree, compute_code_lengths

_ROUNDING_TOLERANCE = 1 + 1e-9


class Tree:
    """A tree over the words of `vocabulary`. `TreeArrays` describes its array attributes.

    It is rebuilt when its `cost` exceeds the optimal cost by more than the fraction `slack`.
    """

    def __init__(self, state: State, vocabulary: Vocabulary, slack: float) -> None:
        self._vocabulary, self.slack, self._metadata = vocabulary, slack, state.metadata
        self.children = state.declare_array(array_names.TREE_CHILDREN, np.int32, 2)
        self.node_links = state.declare_array(array_names.TREE_NODE_LINKS, np.int32, fill=NO_NODE)
        self.leaf_links = state.declare_array(array_names.TREE_LEAF_LINKS, np.int32, fill=NO_NODE)
        self.mass = state.declare_array(array_names.TREE_MASS, np.float64)
        self._min_weights = state.declare_array(array_names.TREE_MIN_WEIGHTS, np.float64)
        # Scratch space, which is empty or zero between calls.
        self._visited_nodes, self._node_sums = SparseSet.create_empty(), TrackedArray(np.float64)

    @property
    def arrays(self) -> TreeArrays:
        """Views of the current arrays, for kernels."""
        return TreeArrays(
            self.children.array,
            self.node_links.array,
            self.leaf_links.array,
            self.mass.array,
            self._min_weights.array,
            self._vocabulary.weight.array,
        )

    @property
    def cost(self) -> float:
        """The sum over the words of weight times depth."""
        return float(self._metadata.tree_cost)

    @property
    def cost_ratio(self) -> float:
        """An upper bound on the ratio of this tree's cost to the Huffman tree's."""
        metadata, total_weight = self._metadata, self._vocabulary.total_weight
        entropy_bound = _sum_weight_logs(np.array([total_weight])) - metadata.weight_log_sum
        lower_bound = max(entropy_bound, metadata.tree_cost_lower_bound, 1e-9)
        return max(1.0, float(self.cost / lower_bound))

    def update(self, delta: VocabularyDelta) -> TreeDiff:
        """Apply `delta`: update weights, graft new words and rebuild if needed. Return the diff."""
        old_word_count, word_count = len(self.leaf_links), len(self._vocabulary)
        if not word_count:
            return TreeDiff()
        if old_word_count:
            self._update_weights(delta, old_word_count)
        self.leaf_links.grow(word_count)
        for array in (self.children, self.node_links, self.mass, self._min_weights):
            array.grow(word_count - 1)
        if old_word_count:
            self._graft_words(old_word_count)
        elif word_count == 1:
            self._metadata.tree_root = ~0
        may_need_rebuild = word_count > 1 and (
            not old_word_count or self.cost_ratio > (1 + self.slack) * _ROUNDING_TOLERANCE
        )
        if may_need_rebuild and (diff := self._rebuild_if_needed(old_word_count)):
            return diff
        return diff_graft(self.children.array, old_word_count)

    def sum_by_ancestor(
        self, rows: np.ndarray, amounts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ancestors of the words `rows`, and the sum of `amounts` under each."""
        self._node_sums.grow(len(self.mass))
        self._visited_nodes = self._visited_nodes.ensure_capacity(len(self.mass))
        _add_to_ancestors(self.arrays, rows, amounts, self._node_sums.array, self._visited_nodes)
        nodes = self._visited_nodes.pop_items()
        sums, self._node_sums.array[nodes] = self._node_sums.array[nodes], 0
        return nodes, sums

    def find_lowest_values(self, node_values: np.ndarray) -> np.ndarray:
        """Return, for each word, the first nonzero of `node_values` on its path up, or 0."""
        values: np.ndarray = _find_lowest_values(self.arrays, node_values)
        return values

    def sample_descendant_words(self, nodes: np.ndarray, seed: int) -> np.ndarray:
        """Return a word row from each side of each of `nodes`, sampled by weight with `seed`."""
        rows: np.ndarray = _sample_leaves(self.arrays, self.children.array[nodes].ravel(), seed)
        return rows

    def _update_weights(self, delta: VocabularyDelta, old_word_count: int) -> None:
        metadata, weights = self._metadata, self._vocabulary.weight.array
        rows, old_weights, new_weights = delta.rows, delta.old_weights, weights[delta.rows]
        self._visited_nodes = self._visited_nodes.ensure_capacity(len(weights))
        metadata.weight_log_sum += _sum_weight_logs(new_weights) - _sum_weight_logs(old_weights)
        if delta.is_decayed:
            self._recompute_arrays(self.arrays._replace(weights=weights[:old_word_count]))
        else:
            is_old = rows < old_word_count
            metadata.tree_cost += propagate_weights(
                self.arrays, rows[is_old], old_weights[is_old], self._visited_nodes
            )
        increments = new_weights - old_weights
        if delta.is_decayed or (increments < 0).any():
            metadata.tree_cost_lower_bound = 0.0
        else:
            # The optimal cost is superadditive, so it grows by at least the increments' entropy.
            total = increments.sum(keepdims=True)
            metadata.tree_cost_lower_bound += _sum_weight_logs(total) - _sum_weight_logs(increments)

    def _graft_words(self, old_word_count: int) -> None:
        metadata = self._metadata
        metadata.tree_root, cost_change = graft_words(
            self.arrays, metadata.tree_root, old_word_count, self._visited_nodes
        )
        metadata.tree_cost += cost_change
        dirty_nodes = self._visited_nodes.pop_items()
        self.mass.mark_dirty(dirty_nodes)
        self._min_weights.mark_dirty(dirty_nodes)
        # Grafting also modifies the parent and the children of each new node.
        children = self.children.array[old_word_count - 1 :].ravel()
        parent_links = self.node_links.array[old_word_count - 1 :]
        self.children.mark_dirty(parent_links[parent_links != NO_NODE] >> 1)
        self.node_links.mark_dirty(children[children >= 0])
        self.leaf_links.mark_dirty(~children[children < 0])

    def _rebuild_if_needed(self, old_word_count: int) -> TreeDiff | None:
        """Compute the exact optimal cost, and rebuild unless the tree is within `slack` of it."""
        metadata, tree = self._metadata, self.arrays
        root = metadata.tree_root or 0  # None only if there are no old words, when it is unused
        depths = leaf_ranks = np.arange(len(tree.weights))
        if old_word_count:
            depths, order = recompute_arrays(tree, root), traverse_preorder(tree.children, root)
            leaf_ranks = np.argsort(~order[order < 0])
        code_lengths = compute_code_lengths(tree.weights, depths)
        optimal_cost = metadata.tree_cost_lower_bound = float((code_lengths * tree.weights).sum())
        max_cost = optimal_cost * (1 + self.slack) * _ROUNDING_TOLERANCE
        if old_word_count and self.cost <= max_cost:
            return None
        rebuilt = build_huffman_tree(code_lengths, tree, leaf_ranks)
        diff, children, root = diff_rebuild(tree.children, root, old_word_count, rebuilt)
        tree.children[:], metadata.tree_root = children, root
        self._recompute_arrays(tree)
        for array in (self.children, self.node_links, self.leaf_links):
            array.mark_all_dirty()
        return diff

    def _recompute_arrays(self, tree: TreeArrays) -> None:
        depths = recompute_arrays(tree, self._metadata.tree_root)
        self._metadata.tree_cost = float((depths * tree.weights).sum())
        self._metadata.weight_log_sum = _sum_weight_logs(self._vocabulary.weight.array)
        self.mass.mark_all_dirty()
        self._min_weights.mark_all_dirty()


def _sum_weight_logs(weights: np.ndarray) -> float:
    """Return the sum of `w * log2(w)` over `weights`, from which their entropy is computed."""
    return float((weights * np.log2(np.maximum(weights, 1e-300))).sum())


@kernel
def _add_to_ancestors(
    tree: TreeArrays, rows: np.ndarray, amounts: np.ndarray, sums: np.ndarray, ancestors: SparseSet
) -> None:
    """Add `amounts` (float64[n]) to `sums` (float64[node_count]) above `rows` (int64[n])."""
    for i, row in enumerate(rows):
        link = tree.leaf_links[row]
        while link != NO_NODE:
            sums[link >> 1] += amounts[i]
            add_item(ancestors, link >> 1)
            link = tree.node_links[link >> 1]


@kernel
def _find_lowest_values(tree: TreeArrays, node_values: np.ndarray) -> np.ndarray:
    """Return float64[word_count], given `node_values` (float64[node_count])."""
    values = np.zeros(len(tree.leaf_links))
    for row, link in enumerate(tree.leaf_links):
        while link != NO_NODE and not values[row]:
            values[row], link = node_values[link >> 1], tree.node_links[link >> 1]
    return values


@kernel
def _sample_leaves(tree: TreeArrays, subtrees: np.ndarray, seed: int) -> np.ndarray:
    """Return int64[n]: a word row from each of `subtrees` (int32[n]), sampled by weight."""
    rows = np.empty(len(subtrees), np.int64)
    for i, child in enumerate(subtrees):
        while child >= 0:
            seed += 1
            left_mass = get_mass(tree, tree.children[child, 0])
            is_left = draw_uniform(seed) * tree.mass[child] < left_mass
            child = tree.children[child, 0 if is_left else 1]
        rows[i] = ~child
    return rows
