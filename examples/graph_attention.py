"""Layers of graph attention. The edges never change, so they are grouped once, in a plan."""

import numpy as np
from common import compare, cp, size_flag

import cupyops

FEATURES, LAYERS = 32, 2

edges = size_flag(__doc__, "edges", 500_000)
nodes = max(edges // 16, 1)
rng = np.random.default_rng(0)
sources, targets = rng.integers(0, nodes, (2, edges))
features = rng.standard_normal((nodes, FEATURES), np.float32)


def scores(features, sources, targets):
    return (features[sources] * features[targets]).mean(axis=1)


def attend(features, sources, targets):
    plan = cupyops.plan_scatter(targets, nodes)
    for _ in range(LAYERS):
        weights = cupyops.segment_softmax(scores(features, sources, targets), ids=plan)
        previous, features = features, cp.zeros_like(features)
        cupyops.gather_scatter(features, plan, previous, sources, weights=weights)
    return features


def attend_by_hand(xp, features, sources, targets):
    """The same in NumPy or CuPy alone, which have no softmax over segments."""
    for _ in range(LAYERS):
        score = scores(features, sources, targets)
        highest, total = xp.full(nodes, -xp.inf, score.dtype), xp.zeros(nodes, score.dtype)
        xp.maximum.at(highest, targets, score)
        powers = xp.exp(score - highest[targets])
        xp.add.at(total, targets, powers)
        messages = (powers / total[targets])[:, None] * features[sources]
        features = xp.zeros_like(features)
        xp.add.at(features, targets, messages)
    return features


inputs = [cp.asarray(each) for each in (features, sources, targets)]
compare(
    lambda: attend(*inputs),
    attend_by_hand(np, features.astype(float), sources, targets),
    tolerance=1e-5,
    without=lambda: attend_by_hand(cp, *inputs),
)
