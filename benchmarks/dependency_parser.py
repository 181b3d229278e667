"""A greedy arc-standard dependency parser whose only features are frozen word vectors."""

import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier

# An arc transition is its direction followed by the dependency label.
_SHIFT, _LEFT_ARC, _RIGHT_ARC = "shift", "<", ">"
SPECIAL_ROW_COUNT = 3
_PADDING_ROW, _ROOT_ROW, _UNKNOWN_ROW = range(SPECIAL_ROW_COUNT)


class Sentence(NamedTuple):
    """A gold dependency tree. Index 0 of each list is the root."""

    words: list[str]
    heads: list[int]
    labels: list[str]


def read_treebank(path: Path) -> list[Sentence]:
    """Parse the xz-compressed CoNLL-U file at `path`."""
    sentences = []
    for block in lzma.decompress(path.read_bytes()).decode().strip().split("\n\n"):
        records = [line.split("\t") for line in block.split("\n")]
        records = [fields for fields in records if fields[0].isdigit()]
        words = [""] + [fields[1].lower() for fields in records]
        heads = [-1] + [int(fields[6]) for fields in records]
        labels = [""] + [fields[7].split(":")[0] for fields in records]
        sentences.append(Sentence(words, heads, labels))
    return sentences


class _ParserState:
    def __init__(self, sentence: Sentence, row_by_word: dict[str, int]) -> None:
        word_rows = [row_by_word.get(word, _UNKNOWN_ROW) for word in sentence.words[1:]]
        self.rows = [_ROOT_ROW, *word_rows]
        self.stack = [0]
        self.buffer_index = 1
        self.arcs: dict[int, tuple[int, str]] = {}  # dependent -> (head, label)
        self.children: list[list[int]] = [[] for _ in self.rows]

    @property
    def is_terminal(self) -> bool:
        return self.buffer_index == len(self.rows) and len(self.stack) == 1

    def extract_features(self) -> list[int]:
        """Return the rows of three stack words, two buffer words and the top's outer children."""
        children = self.children[self.stack[-1]]
        indices = ([-1, -1] + self.stack)[-3:] + [self.buffer_index, self.buffer_index + 1]
        indices += [min(children, default=-1), max(children, default=-1)]
        return [self.rows[i] if 0 <= i < len(self.rows) else _PADDING_ROW for i in indices]

    def is_legal(self, transition: str) -> bool:
        has_input = self.buffer_index < len(self.rows)
        if transition == _SHIFT:
            return has_input
        attaches_to_root = len(self.stack) == 2 and transition[0] == _RIGHT_ARC
        return len(self.stack) > 2 or (attaches_to_root and not has_input)

    def apply_transition(self, transition: str) -> None:
        if transition == _SHIFT:
            self.stack.append(self.buffer_index)
            self.buffer_index += 1
        else:
            dependent = self.stack.pop(-2 if transition[0] == _LEFT_ARC else -1)
            self.arcs[dependent] = self.stack[-1], transition[1:]
            self.children[self.stack[-1]].append(dependent)


def compute_attachment_scores(
    training_set: list[Sentence],
    test_set: list[Sentence],
    row_by_word: dict[str, int],
    embeddings: np.ndarray,
) -> tuple[float, float]:
    """Train a parser and return its unlabeled and labeled attachment scores on `test_set`.

    `row_by_word` indexes `embeddings`, whose first SPECIAL_ROW_COUNT rows are reserved.
    """
    classifier = _train_classifier(training_set, row_by_word, embeddings)
    states = [_ParserState(sentence, row_by_word) for sentence in test_set]
    while active_states := [state for state in states if not state.is_terminal]:
        features = [state.extract_features() for state in active_states]
        probabilities = classifier.predict_proba(embeddings[features].reshape(len(features), -1))
        for state, ranking in zip(active_states, np.argsort(-probabilities), strict=True):
            state.apply_transition(next(filter(state.is_legal, classifier.classes_[ranking])))

    matches = [
        (head == sentence.heads[index], label == sentence.labels[index])
        for sentence, state in zip(test_set, states, strict=True)
        for index, (head, label) in state.arcs.items()
    ]
    is_head_correct, is_label_correct = np.transpose(matches)
    return is_head_correct.mean(), (is_head_correct & is_label_correct).mean()


def _train_classifier(
    sentences: list[Sentence], row_by_word: dict[str, int], embeddings: np.ndarray
) -> MLPClassifier:
    examples = (
        example
        for sentence in sentences
        for example in _generate_oracle_examples(sentence, _ParserState(sentence, row_by_word))
    )
    features, transitions = map(np.array, zip(*examples, strict=True))
    classifier = MLPClassifier((128,), batch_size=256, learning_rate_init=0.002, random_state=0)
    for _ in range(2):
        for indices in np.array_split(np.random.default_rng(0).permutation(len(transitions)), 8):
            inputs = embeddings[features[indices]].reshape(len(indices), -1)
            classifier.partial_fit(inputs, transitions[indices], classes=np.unique(transitions))
    return classifier


def _generate_oracle_examples(
    sentence: Sentence, state: _ParserState
) -> Iterator[tuple[list[int], str]]:
    """Yield the features and gold transition of each step. Stop early on a non-projective tree."""
    heads, stack = sentence.heads, state.stack
    while not state.is_terminal:
        top, second = stack[-1], stack[-2] if len(stack) > 1 else -2
        if second > 0 and heads[second] == top:
            transition = _LEFT_ARC + sentence.labels[second]
        elif heads[top] == second and len(state.children[top]) == heads.count(top):
            transition = _RIGHT_ARC + sentence.labels[top]
        else:
            transition = _SHIFT
        if not state.is_legal(transition):
            return
        yield state.extract_features(), transition
        state.apply_transition(transition)
