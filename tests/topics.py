"""A synthetic corpus with known neighbors: each line samples the words of one topic."""

import random

ANIMALS = ["otter", "beaver", "heron", "trout", "newt", "vole"]
TREES = ["elm", "oak", "maple", "birch", "alder", "willow"]
TOOLS = ["saw", "chisel", "mallet", "plane", "rasp", "drill"]


def generate_topic_lines(topics=(ANIMALS, TREES, TOOLS), count=600):
    """Return `count` lines of eight words each. The result is deterministic."""
    rng = random.Random(1)
    return [" ".join(rng.choices(rng.choice(topics), k=8)) for _ in range(count)]
