"""All that might explain a surprise: faults, and the things that only look like faults."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Indices
from limphome.health import prediction as at
from limphome.health.cases import Case
from limphome.health.estimator import Belief
from limphome.health.evidence import MOST_UNKNOWNS, Jumps
from limphome.health.gate import ROUGHNESS
from limphome.health.kinds import (
    HEALTHY,
    POWER,
    REGIONS,
    Healthy,
    centre_and_covariance,
    kinds_for,
)
from limphome.health.prior import Prior
from limphome.model.dynamics import Dynamics

# Log odds that each begins at a given moment. They set the rate of false alarms: chance alone
# multiplies the odds by e^k no more often than once in e^k tries.
_FAULT, _FURTHER_CHANGE, _TWO_AT_ONCE, _POWER_LOSS = -10.5, -5.5, -18.0, -16.0
_CURRENT_STEP, _SUPPLY_STEP, _OUTSIDE_PUSH = -13.0, -12.5, -17.0
# Two thrusters together can mimic any tug on a tether; in rough going they are found one by one.
_TWO_AT_ONCE_IF_ROUGH = -20.0
_SWITCHED_KINDS = (HEALTHY, "dead", "reversed")  # that a loose contact or a bad ESC moves among
_STRONG_CURRENT = -18.0
_CURRENT_STEP_MPS = np.array([0.11, 0.11, 0.02])
_SUPPLY_STEP_SHARE = 0.12
_PUSH_SHARE = 0.15


class Explanation(NamedTuple):
    thrusters: tuple[int, ...]  # that it blames
    kind: str
    log_prior: float
    rows: Indices
    mean: Array
    spread: Array

    @property
    def blames(self) -> tuple[int, ...] | str:
        """Explanations that blame the same things support each other."""
        return self.thrusters or "surroundings"


def healthy_gains(case: Case, belief: Belief) -> Healthy:
    if case.kind != HEALTHY or case.examined_since_s is not None:
        return case.healthy
    rows = case.rows[:2]
    return Healthy(belief.unknowns[rows], np.sqrt(belief.covariance[rows, rows]))


def explanations(
    cases: Sequence[Case], belief: Belief, prior: Prior, dynamics: Dynamics
) -> list[Explanation]:
    found = [*_surroundings(prior, dynamics)]
    for case in cases:
        found += _changes(case, belief)
    working = [case for case in cases if case.kind == HEALTHY]
    two_at_once = _TWO_AT_ONCE + _TWO_AT_ONCE_IF_ROUGH * float(belief.noise[ROUGHNESS, 0])
    for pair in combinations(working, 2):
        rows = np.concatenate([case.rows[:2] for case in pair])
        indices = pair[0].index, pair[1].index
        found.append(_cut(indices, "dead", two_at_once, rows, belief))
    everything = tuple(case.index for case in cases)
    return [*found, _cut(everything, POWER, _POWER_LOSS, np.array([at.SUPPLY]), belief)]


def pack(found: Sequence[Explanation]) -> Jumps:
    count, most = len(found), MOST_UNKNOWNS
    rows, mean = np.zeros((count, most), np.int64), np.zeros((count, most))
    spread = np.zeros((count, most, most))
    for place, each in enumerate(found):
        size = len(each.rows)
        rows[place, :size], mean[place, :size] = each.rows, each.mean
        spread[place, :size, :size] = each.spread
    return Jumps(np.array([len(each.rows) for each in found]), rows, mean, spread)


def _cut(
    thrusters: tuple[int, ...], kind: str, log_prior: float, rows: Indices, belief: Belief
) -> Explanation:
    sigma = np.hypot(np.sqrt(belief.covariance[rows, rows]), 0.08)
    return Explanation(thrusters, kind, log_prior, rows, -belief.unknowns[rows], np.diag(sigma))


def _changes(case: Case, belief: Belief) -> Iterator[Explanation]:
    if case.kind == "intermittent":
        return
    rows, healthy = case.rows, healthy_gains(case, belief)
    now = belief.unknowns[rows]
    suspect = case.kind != HEALTHY and (not case.in_service or case.changed_lately(belief.time_s))
    for kind in kinds_for(case.reversible):
        if kind == case.kind and kind not in ("weak", "stuck") and case.examined_since_s is None:
            continue
        centre, covariance = centre_and_covariance(kind, healthy, case.full_n)
        # The filter's own error in these unknowns is swept away with them; and a jump caught
        # half-way through the thruster's lag looks smaller than it is.
        blur = belief.covariance[rows, rows] + (0.1 * (centre - now)) ** 2
        log_prior = _FAULT + math.log(REGIONS[kind].how_common)
        if suspect and case.kind != "stuck" and kind in _SWITCHED_KINDS:
            log_prior = _FURTHER_CHANGE
        spread = np.asarray(np.linalg.cholesky(covariance + np.diag(blur)))
        yield Explanation((case.index,), kind, log_prior, rows, centre - now, spread)


def _surroundings(prior: Prior, dynamics: Dynamics) -> Iterator[Explanation]:
    def jump(kind: str, log_prior: float, first: int, sigma: Array) -> Explanation:
        rows = first + np.arange(len(sigma))
        return Explanation((), kind, log_prior, rows, np.zeros(len(sigma)), np.diag(sigma))

    yield jump("a push from outside", _OUTSIDE_PUSH, at.PUSH, _PUSH_SHARE * prior.wrench_scale)
    yield jump("a change in supply", _SUPPLY_STEP, at.SUPPLY, np.array([_SUPPLY_STEP_SHARE]))
    if dynamics.in_fluid:
        for log_prior, size in ((_CURRENT_STEP, 1.0), (_STRONG_CURRENT, 8.0)):
            step_mps = size * _CURRENT_STEP_MPS * (prior.wrench_scale[:3] > 0)
            # The filter sees drag's slope alone; its curvature over such a step acts as a push.
            curvature_n = dynamics.quadratic_drag.diagonal()[:3] * 3.0 * step_mps**2
            yield jump("a change of current", log_prior, at.CURRENT, np.r_[step_mps, curvature_n])
