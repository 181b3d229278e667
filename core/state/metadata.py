"""The scalar part of a model's state, and the keys under which it is stored."""

from copy import copy
from typing import Any, Self

import msgspec
from msgspec import field


class FileDigest(msgspec.Struct, array_like=True):
    """The entry count and checksum of a log file. Stored as `[length, checksum]`."""

    length: int = 0
    checksum: int = 0


class Metadata(msgspec.Struct, kw_only=True):
    """Counters and scalars that every checkpoint and delta holds in full.

    Each `name` is a key of the weights file format, and must not change with its attribute.
    """

    settings: dict[str, Any] = field(name="settings", default_factory=dict)  # a `Settings` dump

    # Corpus. The counts exclude withdrawn documents.
    document_count: int = field(name="documents", default=0)
    token_count: int = field(name="tokens", default=0)
    next_key: int = field(name="next_key", default=0)  # for a document that is added without one
    token_log: FileDigest = field(name="log.tokens", default_factory=FileDigest)
    time_log: FileDigest = field(name="log.times", default_factory=FileDigest)
    document_log: FileDigest = field(name="log.documents", default_factory=FileDigest)
    # The corpus's active entry count when every pair was last scored as a phrase.
    phrase_scan_size: int = field(name="phrases_reviewed", default=0)

    # Vocabulary
    word_count: int = field(name="words", default=0)  # words with a nonzero count
    total_weight: float = field(name="weight", default=0.0)
    tokens_since_decay: int = field(name="unaged", default=0)
    # Tokens that had reached min_count but had no row at the last pruning.
    promotable_count: int = field(name="promotable", default=0)

    # Tree
    tree_root: int | None = field(name="root", default=None)
    tree_cost: float = field(name="tree_cost", default=0.0)  # sum of weight * depth
    tree_cost_lower_bound: float = field(name="tree_floor", default=0.0)  # of the optimal tree
    weight_log_sum: float = field(name="tree_spread", default=0.0)  # sum of weight * log2(weight)

    # Training
    seed_count: int = field(name="draws", default=0)  # seeds derived so far
    served_scale: float = field(name="served_scale", default=1.0)  # served / trained vector norm
    rehearsal_backlog: int = field(name="rehearsal_owed", default=0)  # tokens, with unlearning
    # Entries at the end of the token log that have not been rehearsed.
    unrehearsed_count: int = field(name="unrehearsed", default=0)

    # Unlearning. Costs are in trained tokens. The first two accumulate until the next retrain.
    withdrawn_fraction: float = field(name="unlearning.withdrawn_fraction", default=0.0)
    dominant_token_count: float = field(name="unlearning.dominant_tokens", default=0.0)
    # Documents with a lower key were trained for full epochs.
    formative_key: int = field(name="unlearning.formative_key", default=0)
    pending_job_cost: int = field(name="unlearning.pending_cost", default=0)
    pending_job_is_retrain: bool = field(name="unlearning.pending_is_retrain", default=False)
    active_job_cost: int = field(name="unlearning.active_cost", default=0)
    active_job_remaining: int = field(name="unlearning.active_remaining", default=0)
    active_job_is_retrain: bool = field(name="unlearning.active_is_retrain", default=False)
    active_job_seed: int = field(name="unlearning.active_seed", default=0)

    def copy(self) -> Self:
        """Return a copy that later updates of the model do not modify."""
        return msgspec.structs.replace(
            self,
            token_log=copy(self.token_log),
            time_log=copy(self.time_log),
            document_log=copy(self.document_log),
        )

    def to_stored(self) -> dict[str, Any]:
        """Return the JSON-compatible values by stored key."""
        stored: dict[str, Any] = msgspec.to_builtins(self)
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Return the metadata for `stored`, with defaults for the keys that it lacks."""
        # Types are not validated: the file has a checksum, and a counter may have become a float.
        values = {name: stored[key] for key, name in _ATTRIBUTE_BY_KEY.items() if key in stored}
        for name in values.keys() & {"token_log", "time_log", "document_log"}:
            values[name] = FileDigest(*values[name])
        # In a file from before unlearning existed, every document counts as formative.
        values.setdefault("formative_key", values.get("next_key", 0))
        return cls(**values)


_ATTRIBUTE_BY_KEY = {info.encode_name: info.name for info in msgspec.structs.fields(Metadata)}
