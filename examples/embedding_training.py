"""Trains a table of logits on Zipf tokens, so that a few rows receive most of the updates."""

import numpy as np
from common import compare, cp, size_flag, special

CLASSES, STEPS = 128, 3

count = size_flag(__doc__, "tokens in the batch", 200_000)
vocabulary = max(count // 4, 1)
rng = np.random.default_rng(0)
weights = 1 / np.arange(1, vocabulary + 1)
tokens = rng.choice(vocabulary, count, p=weights / weights.sum())
labels = rng.integers(0, CLASSES, vocabulary)
truth = labels[tokens, None] == np.arange(CLASSES)


def train(tokens, truth):
    table = cp.zeros((vocabulary, CLASSES), cp.float32)
    rate = (1 / cp.bincount(tokens)[tokens]).astype(cp.float32)  # each row gets its mean gradient
    for _ in range(STEPS):
        probabilities = special.softmax(cp.take(table, tokens, axis=0), axis=1)
        cp.add.at(table, tokens, rate[:, None] * (truth - probabilities))
    return table


# All samples of a token have one label, so a row's mean gradient needs no scatter.
expected = np.zeros((vocabulary, CLASSES))
for _ in range(STEPS):
    softmax = np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True)
    expected += (labels[:, None] == np.arange(CLASSES)) - softmax
occurrences = np.bincount(tokens, minlength=vocabulary)
expected[occurrences == 0] = 0

inputs = cp.asarray(tokens), cp.asarray(truth)
# Every addition to the hottest row may round.
compare(lambda: train(*inputs), expected, STEPS * (occurrences.max() + CLASSES) * 2.0**-24)
