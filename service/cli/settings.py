"""An option for each model setting. The service validates the values and applies the defaults."""

from argparse import BooleanOptionalAction
from typing import Any
lazy import json

from .arguments import Argument, OptionGroup

# Name -> (metavar, or None for a boolean; help). Deriving this from Settings would import
# pydantic, which slows `create --help` from 60 to 170 ms. A test compares the two sets of names.
SETTINGS = {
    "architecture": ("NAME", "skipgram, cbow, vlbl, ivlbl, glove or time-aware"),
    "objective": ("NAME", "hierarchical, negative or nce"),
    "vector_size": ("N", "the number of dimensions"),
    "window": ("N", "context words on each side, or 'document' for baskets"),
    "min_count": ("N", "the minimum count for a word to have a vector"),
    "sample": ("X", "the threshold for subsampling frequent words, or 'auto'"),
    "epochs": ("N", "passes over each document, or 'auto'"),
    "alpha": ("X", "the learning rate, or 'auto'"),
    "negative": ("N", "the number of negative samples"),
    "ns_exponent": ("X", "the exponent of the negative sampling distribution"),
    "position_weights": (None, "learn a weight vector per window position (vlbl and ivlbl)"),
    "subwords": (None, "learn character n-grams, so out-of-vocabulary words have vectors"),
    "min_n": ("N", "the minimum n-gram length"),
    "max_n": ("N", "the maximum n-gram length"),
    "bucket": ("N", "the number of hash buckets for n-grams"),
    "phrases": (None, "merge frequent bigrams, such as new_york"),
    "phrase_threshold": ("X", "the minimum NPMI of a phrase"),
    "time_unit": ("X", "the duration of one time step (time-aware)"),
    "time_scope": ("N", "time steps of context on each side (time-aware)"),
    "lowercase": (None, "convert text to lowercase"),
    "tokenizer": ("NAME", "unicode or whitespace"),
    "tree_slack": ("X", "the relative excess code length that triggers a tree rebuild"),
    "rehearsal": (None, "continue training in the background"),
    "half_life": ("N", "the number of tokens after which a document's weight is halved"),
    "seed": ("N", "the random seed"),
}


def _parse_value(text: str) -> Any:
    """Return `text` parsed as JSON (also accepting `.5`), or unchanged if it is not JSON."""
    try:
        return json.loads(f"0{text}" if text.startswith(".") else text, parse_constant=str)
    except ValueError:
        return text


def _create_option(name: str, metavar: str | None, help: str) -> Argument:
    option_name = f"--{name.replace('_', '-')}"
    if metavar is None:
        return Argument(option_name, action=BooleanOptionalAction, help=help)
    return Argument(option_name, type=_parse_value, metavar=metavar, help=help)


SETTING_OPTIONS = OptionGroup(
    "model settings", *(_create_option(name, *details) for name, details in SETTINGS.items())
)
