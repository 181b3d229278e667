"""A model's architecture as integers that kernels can branch on."""

from typing import NamedTuple

from ...settings import Settings

# How the inputs at a position are computed from its window.
CONTEXT_PER_WORD = 0  # each context word is an input: skip-gram
CONTEXT_PER_WORD_WEIGHTED = 1  # the same, times a position weight: ivLBL
CONTEXT_MEAN = 2  # one input, the mean of the context words: CBOW
CONTEXT_MEAN_WEIGHTED = 3  # the same, with position weights: vLBL
CONTEXT_ATTENTION = 4  # one input, weighted by attention over time gaps: time-aware
CONTEXT_CENTER = 5  # the center word is the only input: GloVe

# Which output rows a position predicts.
OBJECTIVE_HIERARCHICAL = 0  # the center word's ancestors in the tree
OBJECTIVE_NEGATIVE = 1  # the center word and noise words: negative sampling and NCE
OBJECTIVE_GLOVE = 2  # the context words, by least squares on log co-occurrence counts

# How far the window extends on each side of the center.
WINDOW_DYNAMIC = 0  # uniform in [1, radius], as in word2vec
WINDOW_FIXED = 1  # radius
WINDOW_HARMONIC = 2  # includes distance d with probability 1 / d
WINDOW_BASKET = 3  # 2 * radius other words of the shuffled document
WINDOW_TIMED = 4  # radius, limited to time_scope

_BASKET_RADIUS = 5


class Layout(NamedTuple):
    """The part of the settings that selects kernel code. It is constant for a model."""

    context: int
    objective: int
    window: int
    radius: int  # maximum positions on each side of the center
    time_scope: int  # maximum time units on each side of the center
    vector_size: int
    negative_count: int  # noise words per position

    @classmethod
    def from_settings(cls, settings: Settings) -> Layout:
        """Return the layout that trains the architecture and objective of `settings`."""
        is_weighted, architecture = settings.position_weights, settings.architecture
        context = {
            "skipgram": CONTEXT_PER_WORD,
            "cbow": CONTEXT_MEAN,
            "ivlbl": CONTEXT_PER_WORD_WEIGHTED if is_weighted else CONTEXT_PER_WORD,
            "vlbl": CONTEXT_MEAN_WEIGHTED if is_weighted else CONTEXT_MEAN,
            "time-aware": CONTEXT_ATTENTION,
            "glove": CONTEXT_CENTER,
        }[architecture]
        objectives = {"hierarchical": OBJECTIVE_HIERARCHICAL, None: OBJECTIVE_GLOVE}
        objective = objectives.get(settings.objective, OBJECTIVE_NEGATIVE)
        if settings.window == "document":
            window, radius = WINDOW_BASKET, _BASKET_RADIUS
        else:
            windows = {"time-aware": WINDOW_TIMED, "glove": WINDOW_HARMONIC}
            window = windows.get(architecture, WINDOW_FIXED if is_weighted else WINDOW_DYNAMIC)
            radius = settings.window
        sizes = settings.time_scope, settings.vector_size, settings.negative
        return cls(context, objective, window, radius, *sizes)
