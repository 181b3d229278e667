"""Compares Wordgraft's vectors with random weights in a classifier's torch.nn.Embedding.

    pip install torch
    python examples/embedding_layer.py [LABELLED.tsv]

Each line of the file is a label, a tab and a text. Without a file, the task is to classify standard
library docstrings by package. Wordgraft trains on all training texts without their labels. The
classifier trains on a few labelled examples, the case in which pretrained vectors help most.
"""

import random
import sys
from pathlib import Path

import torch
from torch import nn

from wordgraft.core import Model, Settings
from wordgraft.core.text.tokenizer import split
from wordgraft.service.cli.docstrings import docstrings, standard_library

PACKAGES = "asyncio", "email", "logging", "unittest", "importlib", "xml", "http"
EXAMPLES_PER_LABEL = 10
MAX_TOKENS = 60

if sys.argv[1:]:
    lines = Path(sys.argv[1]).read_text("utf-8-sig").splitlines()
    examples = [tuple(line.split("\t", 1)) for line in lines if line.strip()]
else:
    examples = [(name, text) for name in PACKAGES for text in docstrings(standard_library() / name)]
random.Random(1).shuffle(examples)
test_size = len(examples) // 5
test_examples, train_examples = examples[:test_size], examples[test_size:]
labels = sorted({label for label, _ in examples})
labelled_examples = []
for label in labels:
    matches = [example for example in train_examples if example[0] == label]
    labelled_examples += matches[:EXAMPLES_PER_LABEL]

model = Model(Settings(vector_size=50, min_count=2, window=10))
model.update(text for _, text in train_examples)
# The service exports the same weights with `wordgraft export --format embedding-layer`.
layer = model.vectors.embedding_layer()


def encode_batch(batch):
    rows = [torch.tensor(layer.ids(split(text, model.settings)[:MAX_TOKENS])) for _, text in batch]
    ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=layer.padding_id)
    return ids.long(), torch.tensor([labels.index(label) for label, _ in batch])


def train_and_evaluate(embedding):
    head = nn.Linear(embedding.embedding_dim, len(labels))
    optimizer = torch.optim.Adam([*embedding.parameters(), *head.parameters()], lr=0.01)

    def compute_logits(ids):
        return head(nn.functional.normalize(embedding(ids).sum(1)))  # padding is all zeros

    ids, targets = encode_batch(labelled_examples)
    for _ in range(100):
        optimizer.zero_grad()
        nn.functional.cross_entropy(compute_logits(ids), targets).backward()
        optimizer.step()
    ids, targets = encode_batch(test_examples)
    return (compute_logits(ids).argmax(1) == targets).float().mean().item()


torch.manual_seed(1)
trained_weights = torch.tensor(layer.weights)
random_weights = torch.randn_like(trained_weights) * trained_weights.std()
random_weights[layer.padding_id] = 0
for name, weights in ("Wordgraft", trained_weights), ("Random", random_weights):
    embedding = nn.Embedding.from_pretrained(weights, freeze=False, padding_idx=layer.padding_id)
    print(f"{name} vectors: {train_and_evaluate(embedding):.1%} accuracy")
