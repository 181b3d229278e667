"""The result of an update.

The field names are also API fields and the JSON keys of stored versions. Renaming one requires a
migration; tests/core/test_stored_names.py compares them with released data.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

# Called several times a second with the completed fraction. It may raise to cancel the operation.
Progress = Callable[[float], None]


@dataclass
class TreeReport:
    """A comparison of the tree with the previous one. `kept + added + changed` equals `nodes`."""

    nodes: int = 0
    kept: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0
    words_moved: int = 0  # existing words whose code changed
    cost_ratio: float = 1.0  # an upper bound on the mean code length divided by Huffman's
    rebuilt: bool = False


@dataclass
class Trained:
    """The number of rows that training wrote. All other rows are bit for bit unchanged."""

    words: int = 0
    nodes: int = 0


@dataclass
class Drift:
    """The cosine distance between a word's vectors before and after an update."""

    word: str
    distance: float


@dataclass
class Report:
    """The counts and the duration of one update."""

    documents: int = 0  # added
    documents_removed: int = 0  # withdrawn
    tokens: int = 0
    new_words: int = 0
    seconds: float = 0.0
    tree: TreeReport = field(default_factory=TreeReport)
    trained: Trained = field(default_factory=Trained)
    added_words: list[str] = field(default_factory=list)  # the most frequent new words
    drifted_words: list[Drift] = field(default_factory=list)  # those with the greatest distance
    note: str | None = None  # why nothing was trained, or what an import skipped
