"""Saved trees that are wrong in one place."""

import copy

import numpy as np

from streamevals.state.sections import Section

ODD = [
    None,
    True,
    -1,
    0,
    3,
    10**30,
    10**400,
    0.5,
    -1e308,
    np.nan,
    np.inf,
    "",
    "x",
    [],
    {},
    [[]],
    [1, "a"],
]
ODD += [
    np.zeros(0),
    np.array([-1]),
    np.array([[np.nan]]),
    np.full((2, 3), 1e308),
    np.array([2**62]),
]


def mutated(node, rng):
    """The tree with one value changed or taken out."""
    if isinstance(node, Section):
        return Section.of(mutated(node.open(), rng))
    if isinstance(node, np.ndarray) and node.size and rng.random() < 0.7:
        node = node.copy()
        extremes = [0, -1, 1e308, np.nan, np.inf] if node.dtype == float else [0, -1, 2**62]
        node.flat[rng.randrange(node.size)] = rng.choice(extremes)
        return node
    if not isinstance(node, dict | list) or not node or rng.random() < 0.05:
        return rng.choice(ODD)
    node = copy.copy(node)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.05:
        del node[key]
    else:
        node[key] = mutated(node[key], rng)
    return node
