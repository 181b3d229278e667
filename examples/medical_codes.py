"""Time-aware vectors for medical codes, which learn how long each code stays relevant.

    python examples/medical_codes.py [STAYS.jsonl]

Each line of the file is a hospital stay: {"tokens": ["D12", "T7"], "times": [0, 95]}, in minutes.
Without a file, the example generates synthetic stays.
"""

import json
import random
import sys
from pathlib import Path

from wordgraft.core import Model, Settings
from wordgraft.core.documents import Events

MINUTES_PER_HOUR = 60
# (duration in hours, codes) for each condition.
CONDITIONS = [
    (1, ["cardiac-arrest", "defibrillation", "epinephrine", "intubation"]),
    (1, ["seizure", "lorazepam", "eeg", "head-ct"]),
    (1, ["bleeding", "transfusion", "endoscopy", "crossmatch"]),
    (24, ["diabetes", "insulin", "glucose-test", "metformin"]),
    (24, ["kidney-failure", "dialysis", "creatinine-test", "low-salt-diet"]),
    (24, ["pneumonia", "antibiotics", "chest-x-ray", "oxygen"]),
]


def generate_stay(rng: random.Random) -> Events:
    codes, times = [], []
    for hours, condition_codes in rng.sample(CONDITIONS, 3):
        start_hour = rng.uniform(0, 24 - hours)
        codes += rng.choices(condition_codes, k=5)
        times += [(start_hour + rng.uniform(0, hours)) * MINUTES_PER_HOUR for _ in range(5)]
    return Events(codes, times)


if sys.argv[1:]:
    lines = Path(sys.argv[1]).read_text("utf-8-sig").splitlines()
    records = map(json.loads, filter(str.strip, lines))
    stays = [Events(record["tokens"], record["times"]) for record in records]
else:
    rng = random.Random(1)
    stays = [generate_stay(rng) for _ in range(3000)]

model = Model(
    Settings(architecture="time-aware", vector_size=32, time_unit=MINUTES_PER_HOUR, time_scope=24)
)
model.update(stays)
vectors = model.vectors

query_codes = vectors.index_to_key[:8] if sys.argv[1:] else [codes[0] for _, codes in CONDITIONS]
for code in query_codes:
    time_offsets, attention = vectors.attention(code)
    neighbors = ", ".join(word for word, score in vectors.most_similar(code, topn=3))
    attention_share = attention[abs(time_offsets) <= 1].sum()
    print(f"{code:<15} {attention_share:4.0%} of attention within an hour; near {neighbors}")
