"""The names of a model's arrays. The values are part of the weights file format."""

# One row per token id, except TOKEN_BYTES, which is the concatenated UTF-8 of all tokens.
TOKEN_BYTES = "tokens.bytes"
TOKEN_ENDS = "tokens.ends"  # end offsets in TOKEN_BYTES
TOKEN_COUNTS = "tokens.count"
TOKEN_ROWS = "tokens.row"  # the token's word row, or -1

# One row per word.
WORD_TOKENS = "words.token"
WORD_COUNTS = "words.count"
WORD_WEIGHTS = "words.weight"  # counts after half-life decay
IMPORTED_COUNTS = "words.prior"
TRAINED_VECTORS = "words.trained"
SERVED_VECTORS = "words.served"

# One row per token pair that has been a phrase, except PHRASE_BYTES: two int32 ids per pair.
PHRASE_BYTES = "phrases.bytes"
PHRASE_ENDS = "phrases.ends"
PHRASE_TOKENS = "phrases.token"
PHRASE_COUNTS = "phrases.count"

# One row per internal node, except TREE_LEAF_LINKS: one per word.
TREE_CHILDREN = "tree.children"
TREE_NODE_LINKS = "tree.node_up"
TREE_LEAF_LINKS = "tree.leaf_up"
TREE_MASS = "tree.mass"
TREE_MIN_WEIGHTS = "tree.lightest"

# Parameters other than the word vectors.
OUTPUT_WEIGHTS = "outputs.weights"
OUTPUT_BIAS = "outputs.bias"
POSITION_WEIGHTS = "positions.weights"
ATTENTION_SCORES = "attention.scores"
ATTENTION_BIAS = "attention.bias"
NGRAM_BUCKETS = "ngrams.bucket"
NGRAM_WEIGHTS = "ngrams.weights"

# Templates for `str.format`, with "words", "nodes" or "ngrams".
ORIGINAL_ROWS = "originals.{}.rows"
ORIGINAL_VALUES = "originals.{}.values"
STALENESS_LEVELS = "unlearning.{}.level"
ACTIVE_STALE_ROWS = "unlearning.{}.active"
