"""Passive evidence: how much better the motion is explained if one thruster has changed.

Each hypothesis has a cumulative sum (Page, 1954) of the log ratio of residual energy without it
and with it. A ratio needs no noise level, so a burst that no hypothesis explains adds nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.diagnosis.response import DOUBT, EXPECTED, QUICK, RESIDUAL, STEADY, VARIANCE, Response
from limphome.model.faults import GAINS, SOUND

_KINDS = (SOUND, "dead", "reversed", "weak", "forward-only", "reverse-only")
# A weak one is looked for at less than half, which leaves a sound one of 70% on the sound side.
_GAINS = np.array([(0.35, 0.35) if kind == "weak" else GAINS[kind] for kind in _KINDS])
_COUNT = len(_KINDS)
# Rivals that blame no thruster: all thrust fades or is lost (a flat battery, air, no power), or
# only its effect on some axes does (a wall, the seabed). Each row is a gain for each axis.
_RIVALS = np.array([
    [0, 0, 0, 0, 0, 0], [0.45] * 6, [0, 0, 0, 1, 1, 1], [0.45] * 3 + [1] * 3, [1, 1, 0, 1, 1, 1],
    [1, 1, 0.3, 0.3, 0.3, 1],
], dtype=np.float64)  # fmt: skip
_ENERGY_OVER_S = 0.2
# Columns of a thruster's scores, after the hypotheses': a force along its axis, of any size; and
# the evidence that it is not dead, which never restarts.
PUSH, ALIVE = _COUNT, _COUNT + 1
_PUSH_COSTS = 1.9  # a free size fits anything a little
_SETTLES_IN_S = 2.0  # a steady residual older than this is no news


class Temper(NamedTuple):
    """How evidence is weighed."""

    steady_weight: float  # of the steady band, beside the quick one
    drift_per_s: float  # what a score loses unless evidence keeps coming
    memory_s: float
    expected_error: float  # the model's, as a share of the thrust's expected effect
    push_weight: float  # of a force along the thruster's axis, whatever its demand


# Where a test will follow, and where a verdict must rest on this alone.
ALERT = Temper(0.1, 0.6, 1.2, 0.5, 1.4)
PATIENT = Temper(0.2, 0.0, 40.0, 0.1, 0.0)


class Suspicion:
    def __init__(self, response: Response, temper: Temper) -> None:
        count = response.per_n.shape[1]
        self._temper = np.array(temper)
        self.scores = np.zeros((count + 1, _COUNT + 2))  # the last row is the rivals'
        self.since_s = np.full(count + 1, math.inf)  # when each row's best score began to rise
        self.best = np.zeros(count + 1)
        self._fit = np.zeros((count, 2))  # for the gain since then
        self._energy = np.zeros((2, count + 2, _COUNT, 6))

    def observe(self, response: Response, from_s: float, to_s: float, weights: Array) -> None:
        """`weights` says how far each thruster's evidence counts just now."""
        _observe(
            response.figures, response.signatures, response.gains, response.per_n, weights, from_s,
            to_s, self._temper, self._energy, self.scores, self.best, self.since_s, self._fit,
        )  # fmt: skip

    def likeliest(self, index: int) -> str:
        return _KINDS[int(self.scores[index, :_COUNT].argmax())]

    def gain(self, index: int) -> float:
        """The least-squares gain, since its score began to rise."""
        return float(self._fit[index, 0] / (self._fit[index, 1] + 1e-12))

    def cap(self, most: float) -> None:
        """Scales all scores down alike, so that old evidence cannot outweigh new."""
        share = min(most / self.best.max(), 1.0)
        self.scores[:, :ALIVE] *= share
        self.best *= share

    def clear(self, index: int | slice = slice(None)) -> None:
        self.scores[index, :ALIVE] = self.best[index] = 0.0


@compiled
def _observe(
    figures: Array, signatures: Array, gains: Array, per_n: Array, weights: Array, from_s: float,
    to_s: float, temper: Array, energy: Array, scores: Array, best: Array, since_s: Array,
    fit: Array,
) -> None:  # fmt: skip
    count, step_s = len(weights), to_s - from_s
    steady_weight, drift, memory_s, signal_share, push_weight = temper
    share = -math.expm1(-step_s / _ENERGY_OVER_S)
    rates = np.zeros((count + 1, _COUNT + 1))
    ratios, floors = np.empty((count + 1, _COUNT)), np.empty(6)
    for band in (QUICK, STEADY):
        residual, null = figures[band, RESIDUAL], energy[band, count + 1, 0]
        ratios[:] = 1.0
        for axis in range(6):
            floors[axis] = np.inf
            if not abs(residual[axis]) < 1e9:
                continue
            expected, usual = figures[band, EXPECTED, axis], energy[band, count + 1, 1]
            usual[axis] += share * (
                figures[band, DOUBT, axis] + (signal_share * expected) ** 2 - usual[axis]
            )
            floor = floors[axis] = figures[band, VARIANCE, axis] + usual[axis]
            null[axis] += share * (residual[axis] ** 2 - null[axis])
            for at in range(count + 1):
                for kind in range(_COUNT):
                    if at == count:
                        change = (_RIVALS[kind, axis] - 1.0) * expected
                    else:
                        gain = _GAINS[kind, int(gains[2, at] < 0.0)]
                        change = (gain - gains[0, at]) * signatures[band, at, axis]
                        change -= (band == STEADY) * gains[1, at] * per_n[axis, at]
                    left = energy[band, at, kind]
                    left[axis] += share * ((residual[axis] - change) ** 2 - left[axis])
                    ratios[at, kind] *= (floor + null[axis]) / (floor + left[axis])
            if band == QUICK:
                for at in range(count):
                    effect = signatures[band, at, axis]
                    weight = step_s / (floor + min(null[axis], energy[band, at, 3, axis]))
                    fit[at, 0] += weight * effect * (residual[axis] + gains[0, at] * effect)
                    fit[at, 1] += weight * effect * effect
        weight = 1.0 if band == QUICK else steady_weight
        for at in range(count + 1):
            for kind in range(_COUNT):
                rates[at, kind] += weight * math.log(ratios[at, kind])
        if band == STEADY and push_weight:
            settled, residual = energy[band, count + 1, 2], residual.copy()
            for axis in range(6):
                if floors[axis] < np.inf:
                    settled[axis] += (
                        step_s / (_SETTLES_IN_S + step_s) * (residual[axis] - settled[axis])
                    )
                    residual[axis] -= settled[axis]
                    spread = energy[band, count + 1, 3]
                    floor = spread[axis] + 0.3 * figures[QUICK, VARIANCE, axis]
                    spread[axis] += (
                        step_s / 8.0 * (min(residual[axis] ** 2, 4 * floor) - spread[axis])
                    )
                    floors[axis] = floor + energy[QUICK, count + 1, 1, axis]
        for at in range(count if push_weight else 0):
            along = size = total = 0.0
            for axis in range(6):
                if floors[axis] < np.inf:
                    along += residual[axis] * per_n[axis, at] / floors[axis]
                    size += per_n[axis, at] ** 2 / floors[axis]
            for axis in range(6):
                if floors[axis] < np.inf:
                    miss = residual[axis] - along / (size + 1e-30) * per_n[axis, at]
                    total += math.log(
                        (floors[axis] + residual[axis] ** 2) / (floors[axis] + miss**2)
                    )
            rates[at, PUSH] += weight * push_weight * (total - _PUSH_COSTS)
    fading = math.exp(-step_s / memory_s)
    for at in range(count + 1):
        weight, top = step_s * (weights[at] if at < count else 1.0), 0.0
        scores[at, ALIVE] -= weight * rates[at, 1]
        for kind in range(_COUNT + 1):
            scores[at, kind] = max(
                fading * scores[at, kind] + weight * rates[at, kind] - step_s * drift, 0.0
            )
            top = max(top, scores[at, kind])
        best[at] = top
        if top < 0.2:
            since_s[at] = from_s
            if at < count:
                fit[at] = 0.0
