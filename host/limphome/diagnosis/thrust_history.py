"""What each thruster was asked for, as it would look through a range of lags and delays.

Nobody says how slow the motors or how smooth the navigation really are. So each row of motion is
set beside several versions of the same demand, and the data choose among them.
"""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model.dynamics import Dynamics
from limphome.model.simulator import lag_remaining, lag_remaining_mean

START_UP_S = 0.33  # the longest that a sensorless motor takes to start, or to turn about

# The versions. FILED has the lag of the vehicle file; STARTED also waits out a start-up.
# SHAFT is the root of force, as shaft speed is, scaled to agree with it at full force.
PROMPT, FILED, SLOW, SLOWER, SLOWEST, STARTED, SHAFT = range(7)
VERSIONS = 7
_SMOOTHING_S = (0.0, 0.0, 0.1, 0.25, 0.45)
_DELAY_S = np.array([0.0, 0.0, 0.05, 0.15, 0.3, 0.0, 0.0])
_SINCE_START, _SIGN = VERSIONS, VERSIONS + 1
_DEAD_BAND = 0.005  # of full force
_ROWS = 256
_LONGEST_STEP_S = 0.0501


class ThrustHistory:
    def __init__(self, dynamics: Dynamics) -> None:
        count = len(dynamics.lag_s)
        full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        self._thrusters = np.array([
            dynamics.lag_s, full_n, np.full(count, START_UP_S * dynamics.in_fluid)
        ])  # fmt: skip
        self._force_n = np.zeros((VERSIONS + 2, count))
        # A ring of each version's integral; `_clock` holds the rows' times, then the newest row.
        self.impulse_ns = np.zeros((_ROWS, VERSIONS, count))
        self.clock = np.r_[np.full(_ROWS, -math.inf), 0.0]

    def applied(self, until_s: float, demand_n: Array) -> None:
        """The steady force of the commands that were on the outputs since the last call."""
        _advance(self.clock, self.impulse_ns, self._force_n, self._thrusters, until_s, demand_n)

    def during(self, from_s: Array, to_s: Array) -> Array:
        """Mean forces, as (span, version, thruster)."""
        return _during(self.clock, self.impulse_ns, from_s, to_s)

    def turning_for_s(self, index: int, side: int) -> float:
        """How long it has been driven this way."""
        return float(self._force_n[_SINCE_START, index] * (self._force_n[_SIGN, index] == side))


@inlined
def _follow(force_n: Array, at: int, wanted_n: float, lag_s: float, step_s: float) -> float:
    """Returns the mean over the step."""
    behind_n: float = force_n[at] - wanted_n
    force_n[at] = wanted_n + behind_n * lag_remaining(lag_s, step_s)
    return wanted_n + behind_n * lag_remaining_mean(lag_s, step_s)


@compiled
def _advance(
    clock: Array, impulse_ns: Array, force_n: Array, thrusters: Array, to_s: float, demand_n: Array
) -> None:
    row = int(clock[_ROWS])
    if to_s - clock[row] > _ROWS * _LONGEST_STEP_S:
        clock[row] = to_s - _LONGEST_STEP_S
    while to_s - clock[row] > 1e-6:
        step_s = (to_s - clock[row]) / math.ceil((to_s - clock[row]) / _LONGEST_STEP_S)
        before, row = row, (row + 1) % _ROWS
        clock[row] = clock[before] + step_s
        for at in range(len(demand_n)):
            lag_s, wanted_n = thrusters[0, at], demand_n[at]
            sign = np.sign(wanted_n) * (abs(wanted_n) > _DEAD_BAND * thrusters[1, at])
            if sign != force_n[_SIGN, at]:
                force_n[_SIGN, at], force_n[_SINCE_START, at] = sign, 0.0
            force_n[_SINCE_START, at] += step_s
            running = min(max((force_n[_SINCE_START, at] - thrusters[2, at]) / step_s, 0.0), 1.0)
            means_n = impulse_ns[row, :, at]
            means_n[PROMPT] = wanted_n
            means_n[FILED] = filed_n = _follow(force_n[FILED], at, wanted_n, lag_s, step_s)
            for slow in (SLOW, SLOWER, SLOWEST):
                means_n[slow] = _follow(force_n[slow], at, filed_n, _SMOOTHING_S[slow], step_s)
            means_n[STARTED] = _follow(force_n[STARTED], at, running * wanted_n, lag_s, step_s)
            means_n[SHAFT] = math.copysign(math.sqrt(abs(filed_n) * thrusters[1, at]), filed_n)
            for version in range(VERSIONS):
                means_n[version] = impulse_ns[before, version, at] + step_s * means_n[version]
    clock[_ROWS] = row


@inlined
def _add_impulse(
    clock: Array, impulse_ns: Array, version: int, time_s: float, weight: float, total: Array
) -> None:
    """Past the newest row, the last demand carries on."""
    row = int(clock[_ROWS])
    for _ in range(_ROWS - 2):
        if clock[(row - 1) % _ROWS] <= time_s:
            break
        row = (row - 1) % _ROWS
    before, span_s = (row - 1) % _ROWS, clock[row] - clock[(row - 1) % _ROWS]
    back = min((clock[row] - time_s) / span_s, 1.0) if 0.0 < span_s < 1.0 else 0.0
    for at in range(len(total)):
        later_ns, earlier_ns = impulse_ns[row, version, at], impulse_ns[before, version, at]
        total[at] += weight * (later_ns + back * (earlier_ns - later_ns))


@inlined
def mean_forces(
    clock: Array, impulse_ns: Array, from_s: float, to_s: float, ahead_s: float, force_n: Array
) -> None:
    """Fills (version, thruster). PROMPT is read `ahead_s` early, for logs smoothed both ways."""
    for version in range(VERSIONS):
        early_s = ahead_s if version == PROMPT else 0.0
        start_s, end_s = from_s - _DELAY_S[version], to_s - _DELAY_S[version] + early_s
        force_n[version] = 0.0
        _add_impulse(clock, impulse_ns, version, end_s, 1 / (end_s - start_s), force_n[version])
        _add_impulse(clock, impulse_ns, version, start_s, 1 / (start_s - end_s), force_n[version])


@compiled
def _during(clock: Array, impulse_ns: Array, from_s: Array, to_s: Array) -> Array:
    force_n = np.empty((len(to_s), VERSIONS, impulse_ns.shape[2]))
    for at in range(len(to_s)):
        mean_forces(clock, impulse_ns, from_s[at], to_s[at], 0.0, force_n[at])
    return force_n
