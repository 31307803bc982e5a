"""The accurate simulator: float64, and a Dormand-Prince step that adapts to the error."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.errors import InputError
from limphome.model.dynamics import Dynamics
from limphome.model.equations import BIAS_WRENCH, GeneralBody, Six, add6, six_at
from limphome.model.integrators import normalised, rates
from limphome.model.state import STATE_SIZE, make_state, read_motion, write_motion

_TOLERANCE = 1e-6  # of the fourth-order step, in the state's units; the fifth-order one is taken
_LONGEST_STEP_S = 0.5
_SHORTEST_STEP_S = 1e-6

# Dormand and Prince (1980). The last stage is the step's end, and so the first of the next step.
_STAGE_TIMES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_STAGE_WEIGHTS = np.array([
    [0, 0, 0, 0, 0, 0],
    [1 / 5, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
])  # fmt: skip
_ERROR_WEIGHTS = np.array(
    [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
)


class Machine(NamedTuple):
    """Dynamics as compiled code takes them."""

    body: GeneralBody
    wrenches_per_n: Array  # (thrusters, 6)
    lag_s: Array


def machine_of(dynamics: Dynamics) -> Machine:
    return Machine(dynamics.general_body(), dynamics.wrench_per_n.T.copy(), dynamics.lag_s)


def fly(
    dynamics: Dynamics,
    time_s: Array,
    demand_n: Array,
    start: Array | None = None,
    start_force_n: Array | None = None,
) -> Array:
    """The state at each time. A row of demands holds until the next; the last row is unused."""
    states = np.empty((len(time_s), STATE_SIZE))
    states[0] = make_state() if start is None else start
    force_n = np.zeros(len(dynamics.lag_s)) if start_force_n is None else start_force_n.copy()
    limited_n = np.minimum(np.maximum(demand_n[:-1], dynamics.force_low_n), dynamics.force_high_n)
    advance(machine_of(dynamics), states, force_n, limited_n, time_s[1:] - time_s[:-1])
    return states


def advance(
    machine: Machine, states: Array, force_n: Array, demand_n: Array, duration_s: Array
) -> None:
    """Fill states[1:] from states[0], and bring the lagged `force_n` up to the end."""
    if not _advance(machine, states, force_n, np.ascontiguousarray(demand_n), duration_s):
        raise InputError(
            "the vehicle's motion runs away or changes within microseconds. "
            "Check the units of its mass, inertia, drag and thrust."
        )


@inlined
def lag_remaining(lag_s: float, time_s: float) -> float:
    """The share of a thruster's gap to its demand that is left after this time."""
    return math.exp(-time_s / lag_s) if lag_s > 0.0 else 0.0


@inlined
def lag_remaining_mean(lag_s: float, time_s: float) -> float:
    """The mean of `lag_remaining` over this time."""
    return (1.0 - lag_remaining(lag_s, time_s)) * lag_s / time_s


@inlined
def _fill_lags(lag_s: Array, from_s: float, step_s: float, remaining: Array) -> None:
    """`lag_remaining` for each stage of a step, and each thruster."""
    for at in range(len(lag_s)):
        is_alike = at > 0 and lag_s[at] == lag_s[at - 1]
        for stage in range(7):
            time_s = from_s + _STAGE_TIMES[stage] * step_s
            remaining[stage, at] = (
                remaining[stage, at - 1] if is_alike else lag_remaining(lag_s[at], time_s)
            )


@inlined
def _thrust_wrench(machine: Machine, force_n: Array, demand_n: Array, remaining: Array) -> Six:
    wrench = six_at(machine.body.values, BIAS_WRENCH)
    for at in range(len(force_n)):
        now_n = demand_n[at] + (force_n[at] - demand_n[at]) * remaining[at]
        wrench = add6(wrench, now_n, six_at(machine.wrenches_per_n[at], 0))
    return wrench


@inlined
def _stage_state(start: Array, slopes: Array, stage: int, step_s: float, trial: Array) -> None:
    for at in range(STATE_SIZE):
        trial[at] = start[at]
    for earlier in range(stage):
        weight_s = step_s * _STAGE_WEIGHTS[stage, earlier]
        for at in range(STATE_SIZE):
            trial[at] += weight_s * slopes[earlier * STATE_SIZE + at]


@compiled
def _advance(
    machine: Machine, states: Array, force_n: Array, demand_n: Array, duration_s: Array
) -> bool:
    slopes, trial = np.empty(7 * STATE_SIZE), np.empty(STATE_SIZE)
    state, last_slope = states[0].copy(), slopes[6 * STATE_SIZE :]
    wanted_s = opening_s = _LONGEST_STEP_S
    # Exponentials are dear, and a table's even rows mostly repeat the same step.
    remaining, filled_from_s, filled_for_s = np.empty((7, len(force_n))), -1.0, 0.0
    first_stage, has_lag = 0, True
    for lag_s in machine.lag_s:
        has_lag &= lag_s > 0.0
    for row in range(len(duration_s)):
        done_s, demands_n = 0.0, demand_n[row]
        first_stage *= has_lag  # without lag, a new demand breaks the slope
        wanted_s = min(wanted_s, opening_s)  # a new demand needs as short a step as the last did
        while duration_s[row] - done_s > 1e-12 * duration_s[row]:
            step_s = min(wanted_s, duration_s[row] - done_s)
            if done_s != filled_from_s or abs(step_s - filled_for_s) > 1e-11 * step_s:
                filled_from_s, filled_for_s = done_s, step_s
                _fill_lags(machine.lag_s, done_s, step_s, remaining)
            for stage in range(first_stage, 7):
                _stage_state(state, slopes, stage, step_s, trial)
                wrench = _thrust_wrench(machine, force_n, demands_n, remaining[stage])
                slope = rates(machine.body, read_motion(trial), wrench)
                write_motion(slopes[stage * STATE_SIZE :], slope)
            error, first_stage = 1e-30, 1
            for at in range(STATE_SIZE):
                gap = 0.0
                for stage in range(7):
                    gap += _ERROR_WEIGHTS[stage] * slopes[stage * STATE_SIZE + at]
                error += abs(gap) * step_s / _TOLERANCE
            growth = max(0.2, 0.85 * error**-0.2) if error < 1e9 else 0.2
            if growth < 1.0 or step_s == wanted_s:
                wanted_s = min(_LONGEST_STEP_S, step_s * min(growth, 3.0))
            if error <= 1.0:
                position, attitude, velocity = read_motion(trial)
                write_motion(state, (position, normalised(attitude), velocity))
                write_motion(slopes, read_motion(last_slope))
                opening_s = opening_s if done_s else wanted_s
                done_s += step_s
            elif step_s < _SHORTEST_STEP_S:
                return False
        for at in range(len(force_n) if done_s else 0):
            force_n[at] = demands_n[at] + (force_n[at] - demands_n[at]) * remaining[6, at]
        write_motion(states[row + 1], read_motion(state))
    return True
