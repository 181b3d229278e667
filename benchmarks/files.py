"""Times importing and exporting a million vectors, against gensim."""

import tempfile
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

from benchmarks.baselines import create_keyed_vectors
from benchmarks.harness import run_benchmark
from benchmarks.tables import Measurement
from benchmarks.timing import Stopwatch, measure_seconds
from wordgraft.core import Vectors, formats

FORMAT_NAMES = "word2vec-binary", "word2vec"


def import_file(path: Path) -> Vectors:
    """Read the vector file at `path` into a queryable snapshot."""
    with path.open("rb") as file:
        return Vectors.from_imported(formats.read_vectors(file))


def export_file(vectors: Vectors, format_name: str, path: Path) -> None:
    """Write `vectors` to `path` in the format `format_name`."""
    with path.open("wb") as file:
        file.writelines(formats.export(vectors, format_name))


def measure_format(source: KeyedVectors, format_name: str, directory: Path) -> list[Measurement]:
    """Time both libraries on one format. Both read gensim's file, from the page cache."""
    is_binary, path = format_name == "word2vec-binary", directory / "vectors"
    gensim_export = measure_seconds(source.save_word2vec_format, path, binary=is_binary)
    gensim_import = measure_seconds(KeyedVectors.load_word2vec_format, path, binary=is_binary)
    with Stopwatch() as wordgraft_import:
        vectors = import_file(path)
    path.unlink()
    wordgraft_export = measure_seconds(export_file, vectors, format_name, path)
    np.testing.assert_array_equal(import_file(path)[source.index_to_key], source.vectors)
    path.unlink()
    name = f"{format_name}, {len(source):,} x {source.vector_size}"
    return [
        Measurement(f"Import {name}", "s", wordgraft_import.seconds, gensim_import, "gensim"),
        Measurement(f"Export {name}", "s", wordgraft_export, gensim_export, "gensim"),
    ]


def create_random_vectors(word_count: int) -> KeyedVectors:
    """Return `word_count` random 100-dimensional vectors with descending counts."""
    matrix = 0.3 * np.random.default_rng(0).standard_normal((word_count, 100), np.float32)
    keyed_vectors = create_keyed_vectors([f"word{row}" for row in range(word_count)], matrix)
    keyed_vectors.allocate_vecattrs(["count"], [np.int64])
    keyed_vectors.expandos["count"][:] = np.arange(word_count, 0, -1)
    return keyed_vectors


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    source, measurements = create_random_vectors(20_000 if quick else 1_000_000), []
    with tempfile.TemporaryDirectory() as directory:
        for format_name in FORMAT_NAMES:
            measure_format(create_random_vectors(10), format_name, Path(directory))  # loads kernels
            measurements += measure_format(source, format_name, Path(directory))
    return measurements


if __name__ == "__main__":
    run_benchmark(collect_measurements)
