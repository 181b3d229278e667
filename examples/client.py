"""The Python client: post, query, pin a version and roll back. Run `wordgraft serve` first.

python examples/client.py [TEXT_FILE]
"""

import sys
import uuid
from pathlib import Path
from pydoc_data.topics import topics

from wordgraft.service.client import Client, NotFound

# Without a file, use the language reference from the standard library.
if sys.argv[1:]:
    documents = Path(sys.argv[1]).read_text("utf-8-sig").splitlines()
else:
    documents = "\n\n".join(topics.values()).split("\n\n")

with Client() as client:  # uses WORDGRAFT_URL and WORDGRAFT_KEY if they are set
    model = client.model(f"example-{uuid.uuid4().hex[:8]}")
    model.create(vector_size=50, min_count=2)
    initial_version = model.add(documents).version

    model.add(
        [
            {"id": "note-1", "text": "A for loop or a while loop ends at a loopstop statement."},
            {"id": "note-2", "text": "A loopstop in a loop skips the else clause of the loop."},
        ]
    )
    response = model.neighbors("loopstop", k=5)
    neighbors = [result.word for result in response.results]
    print(f"Version {response.version}, near loopstop: {neighbors}")

    try:
        model.at(initial_version).neighbors("loopstop")
    except NotFound as error:
        print(f"Version {initial_version}: {error}")

    model.rollback(initial_version)
    print("Notes remaining after the rollback:", model.documents(id=["note-1", "note-2"]).total)
    model.drop()
