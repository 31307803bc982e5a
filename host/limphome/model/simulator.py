"""The accurate simulator: float64, RK4, and a step that adapts to the error."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.errors import InputError
from limphome.model.dynamics import Dynamics
from limphome.model.equations import BIAS_WRENCH, GeneralBody, Motion, Six, add6, six_at
from limphome.model.integrators import runge_kutta_step
from limphome.model.state import STATE_SIZE, make_state, read_motion, write_motion

_TOLERANCE = 1e-9  # of each step, in the state's own units
_LONGEST_STEP_S = 0.25
_SHORTEST_STEP_S = 1e-6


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
    limited_n = np.clip(demand_n, dynamics.force_low_n, dynamics.force_high_n, dtype=np.float64)
    advance(machine_of(dynamics), states, force_n, limited_n[:-1], np.diff(time_s))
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
def _thrust_wrench(machine: Machine, force_n: Array, demand_n: Array, time_s: float) -> Six:
    wrench = six_at(machine.body.values, BIAS_WRENCH)
    for at in range(len(force_n)):
        gap_n = (force_n[at] - demand_n[at]) * lag_remaining(machine.lag_s[at], time_s)
        wrench = add6(wrench, demand_n[at] + gap_n, six_at(machine.wrenches_per_n[at], 0))
    return wrench


@compiled
def _step(
    machine: Machine, motion: Motion, force_n: Array, demand_n: Array, from_s: float, step_s: float
) -> Motion:
    wrenches = (
        _thrust_wrench(machine, force_n, demand_n, from_s),
        _thrust_wrench(machine, force_n, demand_n, from_s + 0.5 * step_s),
        _thrust_wrench(machine, force_n, demand_n, from_s + step_s),
    )
    return runge_kutta_step(machine.body, motion, wrenches, step_s)


@compiled
def _advance(
    machine: Machine, states: Array, force_n: Array, demand_n: Array, duration_s: Array
) -> bool:
    motion = read_motion(states[0])
    wanted_s = _LONGEST_STEP_S
    for row in range(len(duration_s)):
        done_s = 0.0
        while duration_s[row] - done_s > 1e-12 * duration_s[row]:
            step_s = min(wanted_s, duration_s[row] - done_s)
            half_s = 0.5 * step_s
            coarse = _step(machine, motion, force_n, demand_n[row], done_s, step_s)
            fine = _step(machine, motion, force_n, demand_n[row], done_s, half_s)
            fine = _step(machine, fine, force_n, demand_n[row], done_s + half_s, half_s)
            a, b = coarse[0] + coarse[1] + coarse[2], fine[0] + fine[1] + fine[2]
            error = 1e-30
            for at in range(STATE_SIZE):  # by Richardson, the fine result errs by 1/15 of the gap
                error += abs(a[at] - b[at]) / (15.0 * _TOLERANCE * (1.0 + 1e-3 * abs(b[at])))
            if error <= 1.0:
                motion, done_s = fine, done_s + step_s
            elif step_s < _SHORTEST_STEP_S:
                return False
            growth = max(0.2, 0.85 * error**-0.2) if error < 1e9 else 0.2
            if growth < 1.0 or step_s == wanted_s:
                wanted_s = min(_LONGEST_STEP_S, step_s * min(growth, 3.0))
        for at in range(len(force_n)):
            gap_n = force_n[at] - demand_n[row, at]
            force_n[at] = demand_n[row, at] + gap_n * lag_remaining(machine.lag_s[at], done_s)
        write_motion(states[row + 1], motion)
    return True
