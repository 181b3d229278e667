"""Counter-based random numbers. Each is a pure function of a counter, so threads share no state."""

import numpy as np
import xxhash

from .jit import inline_kernel


@inline_kernel
def hash_counter(counter: int) -> np.uint64:
    """Return 64 pseudorandom bits for `counter`, using SplitMix64's output function."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline_kernel
def draw_int(counter: int, bound: int) -> np.int64:
    """Return a uniform integer in [0, `bound`) for `counter`. `bound` must be at most 2**32."""
    return np.int64(((hash_counter(counter) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@inline_kernel
def draw_uniform(counter: int) -> np.float32:
    """Return a uniform float32 in [0, 1) for `counter`."""
    return np.float32(np.int32(hash_counter(counter) >> np.uint64(40))) * np.float32(2.0**-24)


def derive_seed(seed: int, stream_id: int) -> int:
    """Return a 62-bit initial counter that is independent for each (`seed`, `stream_id`) pair."""
    return xxhash.xxh3_64_intdigest(stream_id.to_bytes(8), seed) >> 2
