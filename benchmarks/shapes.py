"""Times skip-gram's initial training over HTTP against gensim, on inputs not used for tuning."""

import itertools
from pathlib import Path
from typing import Any

from benchmarks.corpora import load_paragraphs
from benchmarks.harness import run_benchmark
from benchmarks.models import SHARED_SETTINGS
from benchmarks.tables import Measurement
from benchmarks.training import profile_gensim, profile_wordgraft

LATIN_TO_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")
FIRST_IDEOGRAPH = 0x4E00
IDEOGRAPH_COUNT = 6000
AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}


def resize_documents(documents: list[bytes], word_count: int) -> list[bytes]:
    """Regroup the words of `documents` into documents of `word_count` words."""
    words = b" ".join(documents).split()
    return [b" ".join(batch) for batch in itertools.batched(words, word_count, strict=False)]


def convert_to_cyrillic(documents: list[bytes]) -> list[bytes]:
    """Replace each Latin letter with a two-byte Cyrillic letter."""
    return [text.decode().lower().translate(LATIN_TO_CYRILLIC).encode() for text in documents]


def convert_to_ideographs(documents: list[bytes]) -> list[bytes]:
    """Replace each word with one of IDEOGRAPH_COUNT ideographs, and remove the spaces."""
    ideographs: dict[bytes, str] = {}

    def assign_ideograph(word: bytes) -> str:
        return ideographs.setdefault(word, chr(FIRST_IDEOGRAPH + len(ideographs) % IDEOGRAPH_COUNT))

    return ["".join(map(assign_ideograph, text.split())).encode() for text in documents]


def compare_training_time(
    name: str, documents: list[bytes], env: dict[str, str] | None = None, **settings: Any
) -> Measurement:
    """Time both libraries on `documents`. `env` is added to the server's environment."""
    settings = SHARED_SETTINGS | settings
    gensim_seconds = profile_gensim(documents, settings).seconds
    seconds = profile_wordgraft(documents, settings, env=env).seconds
    return Measurement(name, "s", seconds, gensim_seconds, "gensim")


def collect_measurements(data_directory: Path, quick: bool) -> list[Measurement]:
    paragraphs = load_paragraphs(data_directory, "medquad")[: 1000 if quick else 15_000]
    return [
        compare_training_time("Half of MedQuAD", paragraphs),
        compare_training_time("Its first 1,000 paragraphs", paragraphs[:1000]),
        compare_training_time("50 dimensions", paragraphs, vector_size=50),
        compare_training_time("300 dimensions", paragraphs, vector_size=300),
        compare_training_time("Documents of 5 words", resize_documents(paragraphs, 5)),
        # gensim truncates documents at 10,000 words.
        compare_training_time("Documents of 9,000 words", resize_documents(paragraphs, 9000)),
        compare_training_time("In Cyrillic letters", convert_to_cyrillic(paragraphs)),
        compare_training_time("In ideographs, unspaced", convert_to_ideographs(paragraphs)),
        compare_training_time("Kernels compiled for AVX2", paragraphs, env=AVX2_ENVIRONMENT),
    ]


if __name__ == "__main__":
    run_benchmark(collect_measurements)
