"""Ranks the explanations by who they blame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.health.explanations import Explanation


class Suspect(NamedTuple):
    explanation: Explanation  # the likeliest of those that blame the same things
    slot: int  # its likeliest onset
    probability: float  # of all those together


def rank(found: Sequence[Explanation], log_odds: Array) -> list[Suspect]:
    """Likeliest first. What their probabilities leave is the chance that nothing changed."""
    top = max(float(log_odds.max()), 0.0)
    odds = np.exp(log_odds - top).sum(axis=1)
    total = float(odds.sum() + np.exp(-top))
    groups: dict[object, Suspect] = {}
    for place in np.argsort(-odds)[:24]:
        each = found[place]
        best = groups.get(each.blames, Suspect(each, int(log_odds[place].argmax()), 0.0))
        groups[each.blames] = best._replace(probability=best.probability + odds[place] / total)
    return sorted(groups.values(), key=lambda suspect: -suspect.probability)
