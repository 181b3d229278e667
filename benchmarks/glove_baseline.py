"""Trains glove-python on a token file once per epoch count, and saves each set of vectors.

glove.py runs this script on Python 3.8, the last version with a wheel of the package, so it cannot
import the other benchmark modules. It prints the vocabulary and the training times as JSON.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from glove import Corpus, Glove

corpus_path, output_directory, thread_count, *epoch_counts = sys.argv[1:]
start_time = time.perf_counter()
documents = [line.split() for line in Path(corpus_path).read_text(encoding="utf-8").splitlines()]
word_counts = Counter(word for document in documents for word in document)
words = [word for word, count in word_counts.most_common() if count >= 5]
corpus = Corpus({word: row for row, word in enumerate(words)})
corpus.fit(documents, window=10, ignore_missing=True)
cooccurrence_seconds = time.perf_counter() - start_time

seconds_by_epoch_count = {}
for epoch_count in epoch_counts:
    start_time, model = time.perf_counter(), Glove(100, random_state=1)
    model.fit(corpus.matrix, epochs=int(epoch_count), no_threads=int(thread_count))
    seconds_by_epoch_count[epoch_count] = cooccurrence_seconds + time.perf_counter() - start_time
    np.save(Path(output_directory, epoch_count), model.word_vectors)
print(json.dumps({"words": words, "seconds": seconds_by_epoch_count}))
