"""Training constants, and the values of `auto` settings. docs/method.md explains them."""

from ..settings import Settings

# Per-row learning rates; see `LearningRates`.
MIN_RATE_DECAY = 0.02
WORD_DECAY_COUNT = 200.0
NODE_DECAY_COUNT = 2000.0
OUTPUT_DECAY_COUNT = 200.0
SHARED_RATE_SCALE = 0.1
ATTENTION_RATE_SCALE = 4.0
IMPORT_ANCHOR = 10.0

# Epochs
FINAL_RATE_SCALE = 0.004  # times the initial rate
SPAN_LENGTH = 256  # consecutive log entries that shuffling keeps together

# A served vector averages over AVERAGE_WINDOW_SCALE times its word's count, up to a maximum.
AVERAGE_WINDOW_SCALE = 1.2
MAX_AVERAGE_WINDOW = 2500
AVERAGE_WARMUP_COUNT = 50  # A rarer word has not converged, so its window is shorter.

# Exponents for `compute_shrinkage_exponent`.
SHRINKAGE_EXPONENT, POOLED_SHRINKAGE_EXPONENT, MAX_SHRINKAGE_EXPONENT = 0.25, 1.5, 4.0

# Repair
NEW_WORD_PASSES = 3
NEW_WORD_RATE_SCALE = 0.5  # times the base rate
MAX_REPAIR_PASSES = 0.5  # over the corpus

# A row is stale once it has lost this fraction of its data, in excess of the corpus's own loss.
STALE_WORD_FRACTION = 0.005
STALE_WORD_COUNT = 25.0  # subsampled occurrences whose loss makes a word of any frequency stale
STALE_NODE_FRACTION = 0.005
STALE_NGRAM_FRACTION = 0.05  # higher, since a stale n-gram requires a refit of all of its words
REFIT_RATE_SCALE = 0.35  # times the epoch rate, since the frozen rows already have their full norm
REFIT_SAMPLE_LIMIT = 20_000  # per row, over all epochs

# Conditions under which a withdrawal causes a retrain instead of a refit.
RETRAIN_FRACTION = 0.1  # of the corpus, withdrawn at once
RETRAIN_TURNOVER = 0.3  # of the corpus, withdrawn since the last retrain
# Text from early training also influences other rows if a few words dominate it. A word is dominant
# at DOMINANT_WORD_FRACTION of a withdrawal; the limit is RETRAIN_DOMINANT_FRACTION of the corpus.
DOMINANT_WORD_FRACTION = 0.02
RETRAIN_DOMINANT_FRACTION = 5e-5
# Refits of these architectures are less precise, so that limit applies to text of any age.
IMPRECISE_REFIT = ("vlbl", "glove", "time-aware")
# In a model this small, each word influences its neighbors' rows, which a refit leaves frozen.
SMALL_RETRAIN_COST = 4_000_000  # trained tokens
RETRAIN_RESIDUAL = 0.005  # the fraction of each row that a retrain keeps if it cannot be aligned

_REFERENCE_EPOCHS = 5  # The constants were tuned for this epoch count.
_NODE_SAMPLE, _NODE_SAMPLE_WORD_COUNT = 5e-4, 70_000
_MIN_SUBSAMPLED_COUNT = 100
# Mean pooling learns more slowly, and overfits repeated text sooner.
_POOLED_ARCHITECTURES = ("cbow", "vlbl")


def compute_epoch_count(settings: Settings, token_count: int) -> int:
    """Return `settings.epochs`, which for "auto" rises from 5 to 50 as `token_count` falls."""
    if settings.epochs != "auto":
        return settings.epochs
    return round(min(50, max(5, 5 * (1e7 / max(token_count, 1)) ** 0.5)))


def compute_repetition(settings: Settings, token_count: int) -> float:
    """Return the epoch count relative to the reference of five, and at least 1.

    A higher value increases shrinkage (or rate decay, without shrinkage), lengthens the averaging
    window, and reduces the rehearsal of recent text, so that a small model does not overfit it.
    """
    return max(1.0, compute_epoch_count(settings, token_count) / _REFERENCE_EPOCHS)


def compute_sample(settings: Settings, total_weight: float, word_count: int) -> float:
    """Return the fraction of `total_weight` above which a word is subsampled, or 0 for none."""
    if settings.architecture == "glove":
        return 0.0
    if settings.sample != "auto":
        return settings.sample
    if settings.architecture == "time-aware":  # Event records have few codes, all frequent.
        return max(1e-4, 0.1 / max(word_count, 1))
    return max(1e-4, _MIN_SUBSAMPLED_COUNT / max(total_weight, 1))


def compute_node_sample(word_count: int) -> float:
    """Return the same fraction for tree nodes. It is higher in a small tree, which has few."""
    return _NODE_SAMPLE * max(1, _NODE_SAMPLE_WORD_COUNT / max(word_count, 1))


def get_initial_rate(settings: Settings) -> float:
    """Return the learning rate at the start of the first epoch."""
    if settings.alpha != "auto":
        return settings.alpha
    if settings.architecture == "glove":
        return 0.08
    return 0.05 if settings.architecture in _POOLED_ARCHITECTURES or settings.subwords else 0.025


def get_base_rate(settings: Settings) -> float:
    """Return the learning rate of a new row in an incremental update."""
    if settings.alpha != "auto":
        return settings.alpha
    if settings.architecture == "glove":
        return 0.1
    return 0.05 if settings.architecture in _POOLED_ARCHITECTURES else 0.025


def compute_shrinkage_exponent(settings: Settings, token_count: int) -> float:
    """Return p such that a row whose count grows from m to n is scaled by (m / n) ** p."""
    if settings.architecture == "glove" or settings.window == "document":
        return 0.0  # Shrinkage does not improve these models.
    if not settings.rehearsal:
        return 0.0  # Only rehearsal restores the norms.
    is_pooled = settings.architecture in _POOLED_ARCHITECTURES
    exponent = POOLED_SHRINKAGE_EXPONENT if is_pooled else SHRINKAGE_EXPONENT
    return min(MAX_SHRINKAGE_EXPONENT, exponent * compute_repetition(settings, token_count) ** 2)


def get_recent_fraction(settings: Settings) -> float:
    """Return the fraction of rehearsal that is drawn from unrehearsed documents."""
    return 0.25 if settings.architecture in _POOLED_ARCHITECTURES else 0.5


def get_refit_sample_cost(settings: Settings) -> int:
    """Return the cost of refitting on one occurrence, in trained tokens. Negatives double it."""
    return 32 if settings.objective in ("negative", "nce") else 16


def estimate_token_cost(settings: Settings, radius: int) -> float:
    """Return the time to train a token with window `radius`, relative to the default settings."""
    cost = settings.vector_size / 100 * radius / 5 * max(1, settings.negative / 16)
    return max(1, cost * (1 + 3 * settings.subwords))
