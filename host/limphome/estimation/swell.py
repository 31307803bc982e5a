"""The swell: a lightly damped oscillator on each axis, as in a ship's wave filter.

Its size and period are measured apart from the filter, from the motion that thrust does not
explain, in the band of the waves. So they do not depend on what the filter has put that down to.
"""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.estimation.prediction import SWELL_M, SWELL_MPS, mix

# Rows of the swell's table, whose columns are north, east and down: the variance of its velocity,
# which is 0 on an axis that has none; the band-pass filter's state; and running mean squares.
VARIANCE, _STEADY, _FLOW, _PLACE, _LAST_FLOW, _FLOW_SQUARED, _PLACE_SQUARED = range(7)
_ROWS = 7

_DAMPING = 0.15
_RATES_RPS, _USUAL_RPS, _BAND = (0.65, 1.8), 1.1, 1.0
_STEADY_AFTER_S, _MEMORY_S = 5.0, 10.0
_LEAST_MPS, _MOST_MPS = 0.002, 0.4
_MOST_RISE = 12.0  # in one sample, so that a knock or a fault is not taken for a sea
_LONGEST_STEP_S = 0.25


def new_swell(sigma_mps: Array) -> Array:
    swell = np.zeros((_ROWS, 3))
    swell[VARIANCE] = swell[_FLOW_SQUARED] = sigma_mps**2
    swell[_PLACE_SQUARED] = (sigma_mps / _USUAL_RPS) ** 2
    return swell


def excursion_m(swell: Array) -> float:
    """As a root mean square."""
    return math.sqrt(sum(swell[_PLACE_SQUARED].tolist()))


@compiled
def swing(unknowns: Array, covariance: Array, swell: Array, elapsed_s: float) -> None:
    flow, place = 1e-9 * _USUAL_RPS**2, 1e-9
    for axis in range(3):
        flow, place = flow + swell[_FLOW_SQUARED, axis], place + swell[_PLACE_SQUARED, axis]
    rate = min(max(math.sqrt(flow / place), _RATES_RPS[0]), _RATES_RPS[1])
    steps = math.ceil(elapsed_s / _LONGEST_STEP_S)
    for axis in range(3):
        at_m, at_mps = SWELL_M + axis, SWELL_MPS + axis
        for _ in range(steps if swell[VARIANCE, axis] else 0):
            step_s = elapsed_s / steps
            loss = 2.0 * _DAMPING * rate * step_s
            for row, source, factor in (
                (at_m, at_mps, 0.5 * step_s), (at_mps, at_mps, -loss),
                (at_mps, at_m, -(rate**2) * step_s), (at_m, at_mps, 0.5 * step_s),
            ):  # fmt: skip
                unknowns[row] += factor * unknowns[source]
                mix(covariance, row, source, factor)
            covariance[at_mps, at_mps] += 2.0 * loss * swell[VARIANCE, axis]


@compiled
def measure(
    swell: Array, unknowns: Array, unexplained_mps: tuple[float, float, float], elapsed_s: float
) -> None:
    """`unexplained_mps` is the calm velocity's change, in NED, that the model did not give."""
    steps = math.ceil(elapsed_s / _LONGEST_STEP_S)
    for axis in range(3):
        flow_mps = unknowns[SWELL_MPS + axis]
        push_mps2 = (unexplained_mps[axis] + flow_mps - swell[_LAST_FLOW, axis]) / elapsed_s
        swell[_LAST_FLOW, axis] = flow_mps
        for _ in range(steps if swell[VARIANCE, axis] else 0):
            step_s = elapsed_s / steps
            swell[_STEADY, axis] += step_s / _STEADY_AFTER_S * (push_mps2 - swell[_STEADY, axis])
            # A damped spring, pushed so that at its own period it moves as the water does.
            change = (
                _BAND * (push_mps2 - swell[_STEADY, axis]) - _USUAL_RPS**2 * swell[_PLACE, axis]
            )
            swell[_FLOW, axis] += step_s * (change - _BAND * _USUAL_RPS * swell[_FLOW, axis])
            swell[_PLACE, axis] += step_s * swell[_FLOW, axis]
            for row, squared in ((_FLOW, _FLOW_SQUARED), (_PLACE, _PLACE_SQUARED)):
                most = _MOST_RISE * (swell[squared, axis] + _LEAST_MPS**2)
                seen = min(swell[row, axis] ** 2, most)
                swell[squared, axis] += step_s / _MEMORY_S * (seen - swell[squared, axis])
            swell[VARIANCE, axis] = min(
                max(swell[_FLOW_SQUARED, axis], _LEAST_MPS**2), _MOST_MPS**2
            )
