"""Weighs the filter's recent surprises against sudden changes in its unknowns.

This is Willsky and Jones's generalised likelihood ratio (1976). For each of some recent moments,
and each unknown that can jump, it tracks the surprises that a unit jump would have caused since,
allowing for all that the filter has absorbed. Any explanation is then scored in closed form.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Indices
from limphome.compiled import compiled
from limphome.health.estimator import Belief, Update
from limphome.health.gate import ROUGHNESS
from limphome.health.prediction import CURRENT, MOTION_SIZE

FIRST_JUMPING = CURRENT
MOST_UNKNOWNS = 6  # that one explanation may change

# Moments thin out with age: every one for the last 0.6 s, down to one in 1.6 s.
_LEVELS, _SLOTS_PER_LEVEL = 5, 3
_SLOTS = _LEVELS * _SLOTS_PER_LEVEL
_ONSET_SPACING_S = 0.09
_BACKGROUND_MEMORY_S = 30.0
# In rough going a fault differs from a burst only in that it lasts. So all of these times are
# stretched, and no short run of samples may count for much, however surprising.
_ROUGH_STRETCH = 6.5
_ROUGH_MOST_SURPRISE, _BURST_MEMORY_S = 8.0, 0.5  # χ² of a sample, and the time of its mean


class Jumps(NamedTuple):
    """Explanations, each a Gaussian jump: mean + spread @ (unit normal), in a few unknowns."""

    sizes: Indices  # (explanations,)
    rows: Indices  # (explanations, MOST_UNKNOWNS)
    mean: Array
    spread: Array  # (explanations, MOST_UNKNOWNS, MOST_UNKNOWNS)


@dataclass(frozen=True)
class Onset:
    belief: Belief  # as it was just before
    sample_number: int  # of the first sample after it


class Evidence:
    def __init__(self, unknown_count: int) -> None:
        self._columns = columns = unknown_count - FIRST_JUMPING
        self._unit = np.eye(unknown_count, columns, -FIRST_JUMPING, dtype=np.float32)
        # The filter's error, for a unit jump in each column at each slot's moment.
        self._errors = np.zeros((unknown_count, _SLOTS, columns), np.float32)
        self._score = np.zeros((_SLOTS, columns))
        self._information = np.zeros((_SLOTS, columns, columns))
        self.onsets: list[Onset | None] = [None] * _SLOTS
        self._opened = 0
        self._opened_s = -math.inf
        self._background = np.ones(columns)
        self._roughness = self._lately = 0.0
        self._stretch = self.temperature = 1.0

    def clear(self) -> None:
        self._errors[:], self._score[:], self._information[:] = 0.0, 0.0, 0.0
        self.onsets = [None] * _SLOTS
        self._opened_s = -math.inf

    def open(self, belief: Belief, sample_number: int, keep_slot: int | None) -> None:
        """Start asking whether something changes at this moment."""
        self._roughness = float(belief.noise[ROUGHNESS, 0])
        self._stretch = 1.0 + (_ROUGH_STRETCH - 1.0) * self._roughness
        if belief.time_s - self._opened_s < self._stretch * _ONSET_SPACING_S:
            return
        self._opened += 1
        self._opened_s = belief.time_s
        level = min((self._opened & -self._opened).bit_length() - 1, _LEVELS - 1)
        turn = self._opened >> min(level + 1, _LEVELS - 1)
        slot = level * _SLOTS_PER_LEVEL + turn % _SLOTS_PER_LEVEL
        if slot == keep_slot:
            slot = level * _SLOTS_PER_LEVEL + (turn + 1) % _SLOTS_PER_LEVEL
        self._errors[:, slot], self._score[slot], self._information[slot] = self._unit, 0.0, 0.0
        self.onsets[slot] = Onset(belief.copy(), sample_number)

    def absorb(self, update: Update, elapsed_s: float) -> float:
        """Take in one step. Returns the largest χ² of a jump in any one unknown."""
        errors = self._errors.reshape(len(self._errors), -1)
        errors[:MOTION_SIZE] = update.sensitivity.astype(np.float32) @ errors
        seen = update.seen.astype(np.float32) @ errors[: update.seen.shape[1]]
        errors -= update.gain.astype(np.float32) @ seen
        weight = min(elapsed_s, 0.5) / (self._stretch * _BACKGROUND_MEMORY_S)
        surprise = update.surprise
        if self._roughness:
            share = min(elapsed_s / _BURST_MEMORY_S, 1.0)
            self._lately += share * (float(surprise @ surprise) - self._lately)
            root = max(self._lately / _ROUGH_MOST_SURPRISE, 1.0) ** (-0.5 * self._roughness)
            seen, surprise = root * seen, root * surprise
        by_slot = seen.reshape(len(seen), _SLOTS, -1).transpose(1, 0, 2)
        # The copy keeps numpy from its symmetric product, which is slower at this size.
        self._information += by_slot.transpose(0, 2, 1).copy() @ by_slot
        self._score += (surprise @ seen).reshape(_SLOTS, -1)
        largest = _largest_chi_square(self._score, self._information, self._background, weight)
        # On a real vehicle surprises are not quite white. Evidence is discounted by as much as
        # it has lately run above what chance would give.
        self.temperature = max(1.0, 0.8 * float(self._background.max()))
        return largest / self.temperature

    def log_odds(self, jumps: Jumps, trust: float = 1.0) -> Array:
        """(explanations, slots): the log Bayes factor against no change at all."""
        return _log_bayes_factors(jumps, self._score, self._information, trust / self.temperature)


@compiled
def _largest_chi_square(
    score: Array, information: Array, background: Array, weight: float
) -> float:
    """Also moves `background` toward each unknown's usual χ²."""
    slots, columns = score.shape
    largest = 0.0
    for slot in range(slots):
        for i in range(columns):
            if information[slot, i, i] > 1e-12:
                chi_square = score[slot, i] ** 2 / information[slot, i, i]
                largest = max(largest, chi_square)
                clipped = min(chi_square, 6.0 * background[i])
                background[i] += weight / slots * (clipped - background[i])
    return largest


@compiled
def _log_bayes_factors(jumps: Jumps, score: Array, information: Array, trust: float) -> Array:
    result = np.empty((len(jumps.sizes), len(score)))
    pulled = np.empty((MOST_UNKNOWNS, MOST_UNKNOWNS))
    matrix = np.empty((MOST_UNKNOWNS, MOST_UNKNOWNS))
    left, vector = np.empty(MOST_UNKNOWNS), np.empty(MOST_UNKNOWNS)
    for jump in range(len(jumps.sizes)):
        size, rows = jumps.sizes[jump], jumps.rows[jump]
        mean, spread = jumps.mean[jump], jumps.spread[jump]
        for slot in range(len(score)):
            # With d the score and C the information: mᵀd − mᵀCm/2, left = d − Cm, pulled = CL.
            total = 0.0
            for i in range(size):
                own = left[i] = trust * score[slot, rows[i] - FIRST_JUMPING]
                for k in range(size):
                    pulled[i, k] = 0.0
                for j in range(size):
                    shared = (
                        trust * information[slot, rows[i] - FIRST_JUMPING, rows[j] - FIRST_JUMPING]
                    )
                    left[i] -= shared * mean[j]
                    for k in range(size):
                        pulled[i, k] += shared * spread[j, k]
                total += 0.5 * mean[i] * (own + left[i])
            # Integrate over the spread, by elimination on I + LᵀCL.
            for i in range(size):
                vector[i] = 0.0
                for k in range(size):
                    vector[i] += spread[k, i] * left[k]
                    matrix[i, k] = i == k
                    for j in range(size):
                        matrix[i, k] += spread[j, i] * pulled[j, k]
            determinant = 1.0
            for i in range(size):
                pivot = max(matrix[i, i], 1.0)
                determinant *= pivot
                total += 0.5 * vector[i] ** 2 / pivot
                for j in range(i + 1, size):
                    vector[j] -= matrix[j, i] / pivot * vector[i]
                    for k in range(i + 1, size):
                        matrix[j, k] -= matrix[j, i] / pivot * matrix[i, k]
            result[jump, slot] = total - 0.5 * math.log(determinant)
    return result
