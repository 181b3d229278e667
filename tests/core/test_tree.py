"""The tree's invariants, and its reported diff against a brute-force comparison."""

import heapq
from itertools import pairwise

import numpy as np
import pytest

from tests.core.models import compute_tree_codes, copy_arrays, create_small_model
from wordgraft.core.state import array_names


def compute_huffman_cost(weights):
    heap, cost = sorted(weights), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        cost += merged
        heapq.heappush(heap, merged)
    return cost


def generate_documents(seed, document_count=25):
    """Yield Zipf-distributed token lists of varying length, whose frequent words shift."""
    rng = np.random.default_rng(seed)
    for index in range(document_count):
        ranks = rng.zipf(1.3, int(rng.choice([8, 60, 900]))) % 300 + index // 6 * 40
        yield [f"w{rank}" for rank in ranks]


@pytest.mark.parametrize("half_life", [None, 1000])
@pytest.mark.parametrize("slack", [0, 0.02, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_updates_preserve_tree_invariants_and_report_exact_diffs(seed, slack, half_life):
    model = create_small_model(tree_slack=slack, epochs=1, vector_size=4, half_life=half_life)
    old_codes, old_splits = {}, {}
    for key, tokens in enumerate(generate_documents(seed)):
        if key % 7 == 6:
            model.withdraw_documents([key - 3])
        report = model.update([tokens]).tree
        new_codes, splits = compute_tree_codes(model)
        weights = copy_arrays(model)[array_names.WORD_WEIGHTS]

        # The codes form a complete prefix code, whose cost is within the slack.
        assert sorted(new_codes) == list(range(len(weights)))
        sorted_codes = sorted(new_codes.values())
        assert not any(code.startswith(previous) for previous, code in pairwise(sorted_codes))
        assert sum(2.0 ** -len(code) for code in sorted_codes) == pytest.approx(1)
        cost = sum(weights[row] * len(code) for row, code in new_codes.items())
        cost_ratio = cost / compute_huffman_cost(weights)
        assert cost_ratio - 1e-6 <= report.cost_ratio <= 1 + slack + 1e-6

        # Every old split that still exists has kept its node id.
        old_rows = set(old_codes)
        restricted = {node: [side & old_rows for side in sides] for node, sides in splits.items()}
        unordered_splits = {frozenset(sides) for sides in restricted.values()}
        same_id_count = sum(restricted[node] == sides for node, sides in old_splits.items())
        any_id_count = sum(frozenset(sides) in unordered_splits for sides in old_splits.values())
        assert report.kept == same_id_count == any_id_count
        assert report.words_moved == sum(new_codes[row] != old_codes[row] for row in old_rows)
        assert report.kept + report.changed + report.added == report.nodes == len(splits)
        assert report.kept + report.changed + report.removed == len(old_splits)
        old_codes, old_splits = new_codes, splits


def test_word_probabilities_sum_to_one():
    model = create_small_model(epochs=3)
    for tokens in generate_documents(seed=0, document_count=8):
        model.update([tokens])
    state, (word_codes, _) = copy_arrays(model), compute_tree_codes(model)
    logits = state[array_names.OUTPUT_WEIGHTS].astype(float) @ state[array_names.TRAINED_VECTORS][0]
    right_probabilities = 1 / (1 + np.exp(-logits))
    total_probability = 0
    for code in word_codes.values():
        node, probability = model.create_checkpoint().metadata.tree_root, 1
        for side in map(int, code):
            probability *= right_probabilities[node] if side else 1 - right_probabilities[node]
            node = state[array_names.TREE_CHILDREN][node, side]
        total_probability += probability
    assert right_probabilities.std() > 0
    assert total_probability == pytest.approx(1)


@pytest.mark.parametrize("slack", [0, 0.02])
def test_kept_nodes_retain_their_ids_and_output_weights(slack):
    model = create_small_model(tree_slack=slack, sample=0, rehearsal=False)
    model.update([["a"] * 8 + ["b"] * 4 + ["c"] * 2 + ["d"]])
    old_weights, (_, old_splits) = (
        copy_arrays(model)[array_names.OUTPUT_WEIGHTS],
        compute_tree_codes(model),
    )
    report = model.update([["e"] * 50])
    new_weights, (_, new_splits) = (
        copy_arrays(model)[array_names.OUTPUT_WEIGHTS],
        compute_tree_codes(model),
    )
    assert (report.tree.kept, report.tree.added) == (3, 1)
    assert len({row.tobytes() for row in old_weights}) == 3
    for node, sides in old_splits.items():
        assert new_splits[node] == sides
        assert new_weights[node].tobytes() == old_weights[node].tobytes()
