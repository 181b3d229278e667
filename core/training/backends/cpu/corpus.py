"""Adapts a `TrainingCorpus` to the kernels, which read the logs with `pread`."""

import tempfile
import weakref
from typing import IO

from ....corpus.array_file import CHUNK_SIZE, ChecksummedArrayFile
from ....corpus.reader import CorpusView
from ..base import LogReader, TrainingCorpus

_temporary_copies = weakref.WeakKeyDictionary[LogReader, IO[bytes]]()


def create_view(corpus: TrainingCorpus, counts_occurrences: bool = False) -> CorpusView:
    """Return the kernels' view of `corpus`, which is valid while its logs are open."""
    return CorpusView(
        token_descriptor=_get_descriptor(corpus.token_log),
        time_descriptor=-1 if corpus.time_log is None else _get_descriptor(corpus.time_log),
        length=corpus.token_log.length,
        snap_distance=corpus.snap_distance,
        token_rows=corpus.token_rows,
        inverse_sqrt_weight=corpus.inverse_sqrt_weights,
        sqrt_threshold=corpus.sqrt_threshold,
        counts_occurrences=counts_occurrences,
        phrase_pairs=corpus.phrases,
        phrase_tokens=corpus.phrase_tokens,
    )


def _get_descriptor(log: LogReader) -> int:
    """Return the descriptor of `log`'s file, or of a temporary copy if it is not a local file."""
    if isinstance(log, ChecksummedArrayFile):
        return log.descriptor
    if log not in _temporary_copies:
        file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with `log`)
        weakref.finalize(log, file.close)
        for start in range(0, log.length, CHUNK_SIZE):
            file.write(log.read(start, min(start + CHUNK_SIZE, log.length)).tobytes())
        file.flush()
        _temporary_copies[log] = file
    return _temporary_copies[log].fileno()
