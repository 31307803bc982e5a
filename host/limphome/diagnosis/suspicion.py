"""Passive evidence: how much better the motion is explained if one thruster has changed.

Each hypothesis has a cumulative sum (Page, 1954) of the log ratio of squared residuals without it
and with it, over all axes. Both stand on a floor that the dive's own residuals set, so noise adds
little, and a burst that no hypothesis explains adds nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.diagnosis.response import (
    DEMAND,
    DOUBT,
    EXPECTED,
    GAIN,
    QUICK,
    RESIDUAL,
    STEADY,
    STEADY_FORCE,
    VARIANCE,
    Response,
)
from limphome.model.faults import GAINS, SOUND

_KINDS = (SOUND, "dead", "reversed", "weak", "forward-only", "reverse-only")
_DEAD, _ONE_WAY, _COUNT = _KINDS.index("dead"), _KINDS.index("forward-only"), len(_KINDS)
# A weak one is looked for at well under half, which leaves a sound one of 70% on the sound side.
_GAINS = np.array([(0.3, 0.3) if kind == "weak" else GAINS[kind] for kind in _KINDS])
# Rivals that blame no thruster. Each is the gain of all thrust, on each axis.
_RIVALS = np.array([
    [-1.0] * 6,  # the log's signs or frame are wrong
    [0.0] * 6,  # no power, or out of the water
    [0.45] * 6,  # a flat battery, or air
    [0.0, 0.0, 0.0, 1.0, 1.0, 1.0],  # snagged, or against a wall
    [0.45, 0.45, 0.45, 1.0, 1.0, 1.0],
    [1.0, 1.0, 0.0, 1.0, 1.0, 1.0],  # on the seabed, or afloat
    [1.0, 1.0, 0.3, 0.3, 0.3, 1.0],
])  # fmt: skip
_MIRRORED, _POWERLESS = 0, 1
_PUSH = _COUNT  # a thruster's last score: for a force along its axis, whatever its demand
_PUSH_COSTS = 1.9  # a free size fits anything a little
_SETTLES_IN_S, _SPREADS_OVER_S = 2.0, 8.0  # a steady residual older than the first is no news
_DOUBT_OVER_S, _BURST_OVER_S = 0.2, 0.5
_AS_GOOD = 0.7  # of the highest score
_REVERSED_BELOW = -0.4  # of the fitted gain, which the moments before the fault pull up
_STIRS_AT = 0.2  # a score below this has not begun to rise
_UNMEASURED = 1e12  # a floor under which nothing counts

# Each band's view of a row, by axis; and what is remembered from row to row.
_LEFT, _FLOOR, _THRUST, _DOUBTED, _BURST, _SETTLED, _SPREAD, _VIEW_SIZE = range(8)


class Temper(NamedTuple):
    """How evidence is weighed."""

    steady_weight: float  # of the steady band, beside the quick one
    steady_cost: float  # what a tether's pull might show in that band, which counts for nothing
    drift_per_s: float  # what a score loses unless evidence keeps coming
    memory_s: float
    # In the floor: the usual residual, the latest, and a share of the thrust's expected effect.
    noise_weight: float
    burst_weight: float
    expected_error: float
    push_weight: float
    one_way_weight: float  # below 1, as sound propellers are often poor astern


# Where a test will follow, and where a verdict must rest on this alone.
ALERT = Temper(
    steady_weight=0.1, steady_cost=0.0, drift_per_s=0.6, memory_s=1.2, noise_weight=1.0,
    burst_weight=0.0, expected_error=0.5, push_weight=1.4, one_way_weight=1.0,
)  # fmt: skip
PATIENT = Temper(
    steady_weight=0.3, steady_cost=0.7, drift_per_s=0.04, memory_s=60.0, noise_weight=4.0,
    burst_weight=0.3, expected_error=0.15, push_weight=0.0, one_way_weight=0.6,
)  # fmt: skip


class Suspicion:
    def __init__(self, response: Response, temper: Temper) -> None:
        count = response.per_n.shape[1]
        self._temper = tuple(temper)
        self._scores = np.zeros((count + 1, max(_PUSH + 1, len(_RIVALS))))
        self.best = np.zeros(count + 1)  # each thruster's highest score, and then the rivals'
        self.since_s = np.full(count + 1, math.inf)  # when each of those began to rise
        self.alive = np.zeros(count)  # all the evidence so far that a thruster is not dead
        self._fit = np.zeros((count, 2))
        self._view = np.zeros((2, _VIEW_SIZE, 6))

    def observe(self, response: Response, from_s: float, to_s: float, weights: Array) -> None:
        """`weights` says how far each thruster's evidence counts just now."""
        _observe(
            response.figures, response.signatures, response.gains, response.per_n, weights, from_s,
            to_s, self._temper, self._view, self._scores, self.best, self.since_s, self.alive,
            self._fit,
        )  # fmt: skip

    @property
    def mirrored(self) -> float:
        """The score for the vehicle moving against all of its thrust."""
        return float(self._scores[-1, _MIRRORED])

    @property
    def powerless(self) -> float:
        """The score for none of its thrust moving it."""
        return float(self._scores[-1, _POWERLESS])

    def likeliest(self, index: int) -> str:
        """Dead is the commonest fault, so a milder one must fit plainly better."""
        scores = self._scores[index, :_COUNT]
        kind = _KINDS[int(scores.argmax())]
        if kind != "reversed" and scores[_DEAD] < _AS_GOOD * scores.max():
            return kind
        below = _REVERSED_BELOW * (0.3 if kind == "reversed" else 1.0)
        return "reversed" if self.gain(index) < below else "dead"

    def gain(self, index: int) -> float:
        """The least-squares gain, since its score began to rise."""
        return float(self._fit[index, 0] / (self._fit[index, 1] + 1e-12))

    def cap(self, most: float) -> None:
        """Scales all scores down alike, so that old evidence cannot outweigh new."""
        share = min(most / self.best.max(), 1.0)
        self._scores *= share
        self.best *= share

    def clear(self, index: int | slice = slice(None)) -> None:
        self._scores[index] = self.best[index] = 0.0


@compiled
def _observe(
    figures: Array, signatures: Array, gains: Array, per_n: Array, weights: Array, from_s: float,
    to_s: float, settings: tuple[float, ...], view: Array, scores: Array, best: Array,
    since_s: Array, alive: Array, fit: Array,
) -> None:  # fmt: skip
    count, step_s, temper = len(weights), to_s - from_s, Temper(*settings)
    rates = np.zeros_like(scores)
    for band in range(2):
        weight = (1.0, 0.0) if band == QUICK else (temper.steady_weight, temper.steady_cost)
        _look(figures[band], temper, step_s, view[band])
        _weigh_faults(view[band], signatures[band], gains, per_n, band, weight, rates)
        _weigh_rivals(view[band], weight, rates[count])
    if temper.push_weight:
        _weigh_pushes(view[QUICK, _LEFT], view[QUICK, _FLOOR], per_n, temper.push_weight, rates)
        news, floor = _steady_news(view, figures[QUICK, VARIANCE], step_s)
        _weigh_pushes(news, floor, per_n, temper.push_weight * temper.steady_weight, rates)
    for at in range(count):
        for band in range(2):
            _fit_gain(view[band], signatures[band, at], gains[GAIN, at], step_s, fit[at])
        for kind in range(_PUSH + 1):
            rates[at, kind] *= weights[at]
            rates[at, kind] *= temper.one_way_weight if _ONE_WAY <= kind < _COUNT else 1.0
        alive[at] -= step_s * rates[at, _DEAD]
    fading = math.exp(-step_s / temper.memory_s)
    for at in range(count + 1):
        best[at] = 0.0
        for kind in range(scores.shape[1]):
            gained = step_s * (rates[at, kind] - temper.drift_per_s)
            scores[at, kind] = max(fading * scores[at, kind] + gained, 0.0)
            best[at] = max(best[at], scores[at, kind])
        if best[at] < _STIRS_AT:
            since_s[at] = from_s
            fit[at : at + 1] = 0.0


@compiled
def _look(figures: Array, temper: Temper, step_s: float, view: Array) -> None:
    for axis in range(6):
        residual, expected, seen = figures[RESIDUAL, axis], figures[EXPECTED, axis], view[:, axis]
        if not abs(residual) < 1e9:
            seen[_LEFT], seen[_FLOOR], seen[_THRUST] = 0.0, _UNMEASURED, 0.0
            continue
        doubt = figures[DOUBT, axis] + (temper.expected_error * expected) ** 2
        seen[_DOUBTED] -= math.expm1(-step_s / _DOUBT_OVER_S) * (doubt - seen[_DOUBTED])
        seen[_BURST] -= math.expm1(-step_s / _BURST_OVER_S) * (residual**2 - seen[_BURST])
        floor = temper.noise_weight * figures[VARIANCE, axis] + temper.burst_weight * seen[_BURST]
        seen[_LEFT], seen[_FLOOR], seen[_THRUST] = residual, floor + seen[_DOUBTED], expected


@inlined
def _ratio(left: float, floor: float, change: float) -> float:
    """Above 1 if this change to what was expected explains some of what was left."""
    return (floor + left**2) / (floor + (left - change) ** 2)


@inlined
def _rate(ratio: float, weight: float, cost: float) -> float:
    evidence = math.log(ratio)
    return weight * (evidence - min(max(evidence, 0.0), cost))


@inlined
def _weigh_faults(
    view: Array, signatures: Array, gains: Array, per_n: Array, band: int,
    weight: tuple[float, float], rates: Array,
) -> None:  # fmt: skip
    for at in range(len(signatures)):
        freed_n = gains[STEADY_FORCE, at] * (band == STEADY)
        for kind in range(_COUNT):
            gained, ratio = _GAINS[kind, int(gains[DEMAND, at] < 0.0)] - gains[GAIN, at], 1.0
            if gained or freed_n:
                for axis in range(6):
                    change = gained * signatures[at, axis] - freed_n * per_n[axis, at]
                    ratio *= _ratio(view[_LEFT, axis], view[_FLOOR, axis], change)
                rates[at, kind] += _rate(ratio, *weight)


@inlined
def _weigh_rivals(view: Array, weight: tuple[float, float], rates: Array) -> None:
    for rival in range(len(_RIVALS)):
        ratio = 1.0
        for axis in range(6):
            change = (_RIVALS[rival, axis] - 1.0) * view[_THRUST, axis]
            ratio *= _ratio(view[_LEFT, axis], view[_FLOOR, axis], change)
        rates[rival] += _rate(ratio, *weight)


@inlined
def _weigh_pushes(left: Array, floor: Array, per_n: Array, weight: float, rates: Array) -> None:
    for at in range(per_n.shape[1]):
        along, size, ratio = 0.0, 1e-30, 1.0
        for axis in range(6):
            along += left[axis] * per_n[axis, at] / floor[axis]
            size += per_n[axis, at] ** 2 / floor[axis]
        for axis in range(6):
            ratio *= _ratio(left[axis], floor[axis], along / size * per_n[axis, at])
        rates[at, _PUSH] += weight * (math.log(ratio) - _PUSH_COSTS)


@compiled
def _steady_news(view: Array, quick_variance: Array, step_s: float) -> tuple[Array, Array]:
    """How far the steady residual has just moved, and a floor from how far it usually does."""
    news, floor = np.zeros(6), np.full(6, _UNMEASURED)
    for axis in range(6):
        seen = view[STEADY, :, axis]
        if seen[_FLOOR] < _UNMEASURED:
            seen[_SETTLED] += step_s / (_SETTLES_IN_S + step_s) * (seen[_LEFT] - seen[_SETTLED])
            news[axis] = seen[_LEFT] - seen[_SETTLED]
            usual = seen[_SPREAD] + 0.3 * quick_variance[axis]
            tamed = min(news[axis] ** 2, 4.0 * usual)
            seen[_SPREAD] += step_s / _SPREADS_OVER_S * (tamed - seen[_SPREAD])
            floor[axis] = usual + view[QUICK, _DOUBTED, axis]
    return news, floor


@inlined
def _fit_gain(view: Array, signature: Array, gain: float, step_s: float, fit: Array) -> None:
    for axis in range(6):
        weighted = step_s * signature[axis] / view[_FLOOR, axis]
        fit[0] += weighted * (view[_LEFT, axis] + gain * signature[axis])
        fit[1] += weighted * signature[axis]
