"""Sets of documents as one integer bitmap per batch. Bit i is the document at position i."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

BATCH_DOCUMENTS = 4096  # a document's key is batch_id * BATCH_DOCUMENTS + position

Masks = dict[int, int]  # bitmaps by batch id


def encode_mask(mask: int) -> bytes:
    """Return the shortest little-endian encoding, so that equal masks compare equal in SQL."""
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")


def decode_mask(data: bytes) -> int:
    return int.from_bytes(data, "little")


def list_positions(mask: int) -> list[int]:
    return [position for position, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]


def group_keys(keys: Iterable[int]) -> Masks:
    masks: Masks = defaultdict(int)
    for key in keys:
        masks[key // BATCH_DOCUMENTS] |= 1 << key % BATCH_DOCUMENTS
    return dict(masks)


def iterate_keys(masks: Mapping[int, int]) -> Iterator[int]:
    for batch_id, mask in masks.items():
        first_key = batch_id * BATCH_DOCUMENTS
        yield from (first_key + position for position in list_positions(mask))


def has_key(masks: Mapping[int, int], key: int) -> bool:
    return bool(masks.get(key // BATCH_DOCUMENTS, 0) >> key % BATCH_DOCUMENTS & 1)


def count_documents(masks: Mapping[int, int]) -> int:
    return sum(mask.bit_count() for mask in masks.values())
