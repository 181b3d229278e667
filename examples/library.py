"""Wordgraft as a library: train, update, save and load, with no server.

python examples/library.py [TEXT_FILE]
"""

import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from wordgraft.core import Model, Settings

# Without a file, use the language reference from the standard library.
text = Path(sys.argv[1]).read_text("utf-8-sig") if sys.argv[1:] else "\n\n".join(topics.values())
documents = text.splitlines() if sys.argv[1:] else text.split("\n\n")

model = Model(Settings(vector_size=50, min_count=3))
report = model.update(documents)
print(f"Learned {report.new_words} words from {report.tokens} tokens.")

report = model.update(
    [
        "If an exception is raised in the try clause, the mishap is passed to the handler.",
        "The except clause catches a mishap that was raised, and the finally clause runs.",
        "A mishap that no handler catches is raised again, with its traceback.",
    ]
)
print(f"The update added {report.added_words}, and kept {report.tree.kept} nodes of the tree.")
model.rehearse()

with tempfile.TemporaryDirectory() as model_directory:
    model.save(model_directory)
    vectors = Model.load(model_directory).vectors
    neighbors = vectors.most_similar("mishap", topn=8)
    print("Near mishap:", ", ".join(word for word, score in neighbors))
