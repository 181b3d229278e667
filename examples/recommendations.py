"""Recommendations from shopping baskets, including an item added by an incremental update.

    python examples/recommendations.py [BASKETS.jsonl]

Each line of the file is a basket, oldest first: {"tokens": ["SKU-1", "SKU-7"]}.
Without a file, the example generates synthetic baskets.
"""

import json
import random
import sys
from pathlib import Path

from wordgraft.core import Model, Settings

MEALS = [
    ["spaghetti", "tomatoes", "parmesan", "basil", "garlic"],
    ["tortillas", "beans", "salsa", "avocado", "lime"],
    ["flour", "sugar", "butter", "eggs", "vanilla"],
    ["rice", "tofu", "ginger", "soy-sauce", "scallions"],
    ["oats", "milk", "bananas", "honey", "yogurt"],
    ["charcoal", "sausages", "buns", "mustard", "beer"],
]
TOP_K = 10 if sys.argv[1:] else 3

rng = random.Random(1)
if sys.argv[1:]:
    lines = Path(sys.argv[1]).read_text("utf-8-sig").splitlines()
    baskets = [json.loads(line)["tokens"] for line in lines if line.strip()]
else:
    baskets = [
        [*rng.sample(rng.choice(MEALS), 4), rng.choice(rng.choice(MEALS))] for _ in range(4000)
    ]
train_size = len(baskets) * 9 // 10
train_baskets, test_baskets = baskets[:train_size], baskets[train_size:]

model = Model(Settings(architecture="cbow", objective="negative", window="document"))
model.update(train_baskets)
vectors = model.vectors

# Leave-one-out evaluation: predict one held-out item of each test basket from the other items.
hit_count = baseline_hit_count = trial_count = 0
for basket in test_baskets:
    context_items = [item for item in dict.fromkeys(basket) if item in vectors]
    if len(context_items) < 2:
        continue
    held_out_item = context_items.pop(rng.randrange(len(context_items)))
    frequent_items = vectors.index_to_key[: TOP_K + len(context_items)]
    bestsellers = [item for item in frequent_items if item not in context_items]
    predictions = vectors.predict(context_items, topn=TOP_K)
    hit_count += held_out_item in [item for item, score in predictions]
    baseline_hit_count += held_out_item in bestsellers[:TOP_K]
    trial_count += 1
hit_rate, baseline_hit_rate = hit_count / trial_count, baseline_hit_count / trial_count
print(f"Hit rate at {TOP_K}: {hit_rate:.1%}; bestsellers: {baseline_hit_rate:.1%}")

query_items = train_baskets[0][:3]
model.update([[*query_items, "new-item"]] * 50)
predictions = model.vectors.predict(query_items, topn=TOP_K)
print(f"Bought with {query_items}:", [item for item, score in predictions])
