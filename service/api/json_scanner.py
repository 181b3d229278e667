"""Finds the commas of streamed JSON, so that a large array can be decoded in parts.

msgspec decodes only entire values, and holds the GIL while it does. NumPy is used here because
an event-based parser would run Python code for every value.
"""

import numpy as np

_IS_STRUCTURAL = np.zeros(256, np.bool_)
_IS_STRUCTURAL[list(b'"[]{},')] = True
_DEPTH_CHANGES = np.zeros(256, np.int8)
_DEPTH_CHANGES[list(b"[{")] = 1
_DEPTH_CHANGES[list(b"]}")] = -1


class JsonScanner:
    """Scans consecutive chunks of one JSON text, without validating them."""

    def __init__(self) -> None:
        self._depth = 0
        self._is_in_string = False
        self._is_escaped = False

    def find_commas(self, chunk: bytes) -> tuple[np.ndarray, np.ndarray]:
        """Return the offsets and nesting depths of the commas of `chunk` outside strings."""
        if self._is_escaped and chunk:
            chunk, self._is_escaped = b"_" + chunk[1:], False
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            self._is_escaped = chunk.endswith(b"\\")
        data = np.frombuffer(chunk, np.uint8)
        offsets = np.flatnonzero(_IS_STRUCTURAL[data])
        symbols = data[offsets]
        in_string = np.logical_xor.accumulate(symbols == ord('"')) ^ self._is_in_string
        depths = np.cumsum(_DEPTH_CHANGES[symbols] * ~in_string, dtype=np.int32) + self._depth
        if len(symbols):
            self._is_in_string, self._depth = bool(in_string[-1]), int(depths[-1])
        is_comma = (symbols == ord(",")) & ~in_string
        return offsets[is_comma], depths[is_comma]
