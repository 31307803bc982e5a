"""Carries the estimate through the applied thrust, with its sensitivity to every unknown."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model import equations as eq
from limphome.model.dynamics import invert_mass
from limphome.model.equations import GeneralBody, Motion, Six
from limphome.model.integrators import exponential_step, normalised
from limphome.model.simulator import lag_remaining, lag_remaining_mean
from limphome.model.state import read_motion, write_motion

# The unknowns. The first twelve are errors of the state: position, attitude (in body axes) and
# velocity over ground. Mass and drag are shares added to the file's, axis by axis.
MOTION_SIZE = 12
LATENCY = 12  # how much older a sample is than its stamp says
MASS, LINEAR_DRAG, QUADRATIC_DRAG, NET_WEIGHT, RIGHTING = 13, 19, 25, 31, 32
# From here on are the ones that can jump.
CURRENT, PUSH, SUPPLY, THRUSTERS = 35, 38, 44, 45
# Each thruster has three: gain forward, gain in reverse, and a steady force in newtons.
FORWARD, REVERSE, STEADY = 0, 1, 2

# Rows of a belief's `thrust_n`: lagged demand each way, the last demand, and doubt after a fault.
_LAGGED_FORWARD, _LAGGED_REVERSE, _LAST_DEMAND, DOUBT = range(4)
THRUST_ROWS = 4

_LONGEST_STEP_S = 0.0501
_THRUST_NOISE = 0.03  # of the force, over one step
_LAG_NOISE = 0.3  # of the gap between demand and force: the lag is not exactly known
_TIMING_NOISE = 0.1  # of a change in demand: nor is the moment that it takes effect
# Wide, so that quadratic drag shows the slope it has across the uncertainty, even at rest.
_NUDGE_MPS = 0.03


class Nominal(NamedTuple):
    """The vehicle as its file has it."""

    values: Array
    planar: bool
    wrenches_per_n: Array  # (thrusters, 6)
    lag_s: Array


class History(NamedTuple):
    """The steady force of each command applied. A row holds from its time until the next."""

    time_s: Array
    demand_n: Array


@compiled
def identified_values(nominal: Nominal, unknowns: Array) -> Array:
    values = nominal.values.copy()
    for axis in range(6):
        values[eq.MASS + 7 * axis] *= 1.0 + unknowns[MASS + axis]
        values[eq.BIAS_WRENCH + axis] = unknowns[PUSH + axis]
        for entry in range(6 * axis, 6 * axis + 6):
            values[eq.LINEAR_DRAG + entry] *= 1.0 + unknowns[LINEAR_DRAG + axis]
            values[eq.QUADRATIC_DRAG + entry] *= 1.0 + unknowns[QUADRATIC_DRAG + axis]
    values[eq.NET_WEIGHT] += unknowns[NET_WEIGHT]
    for axis in range(3):
        values[eq.RIGHTING_MOMENT + axis] += unknowns[RIGHTING + axis]
        values[eq.CURRENT_NED + axis] = unknowns[CURRENT + axis]
    invert_mass(values, nominal.planar)
    return values


@inlined
def _with_current(body: GeneralBody, motion: Motion, sign: float) -> Motion:
    current = eq.to_body(motion[1], eq.triple_at(body.values, eq.CURRENT_NED))
    return motion[0], motion[1], eq.add3(motion[2][:3], sign, current) + motion[2][3:]


@compiled
def _step(body: GeneralBody, motion: Motion, wrench: Six, step_s: float) -> Motion:
    """Over ground, in two halves."""
    moving = _with_current(body, motion, -1.0)
    for _ in range(2):
        moving = exponential_step(body, moving, wrench, 0.5 * step_s)
    return _with_current(body, moving, 1.0)


@inlined
def _corrected(motion: Motion, error: Array) -> Motion:
    x, y, z = 0.5 * error[3], 0.5 * error[4], 0.5 * error[5]
    scale = 1.0 / math.sqrt(1.0 + x * x + y * y + z * z)
    return (
        eq.add3(motion[0], 1.0, eq.triple_at(error, 0)),
        normalised(eq.multiply(motion[1], (scale, scale * x, scale * y, scale * z))),
        eq.add6(motion[2], 1.0, eq.six_at(error, 6)),
    )


@inlined
def _gap(to: Motion, start: Motion) -> tuple[float, ...]:
    turn = eq.multiply(eq.conjugate(start[1]), to[1])
    angles = eq.add3((0.0, 0.0, 0.0), math.copysign(2.0, turn[0]), turn[1:])
    return eq.add3(to[0], -1.0, start[0]) + angles + eq.add6(to[2], -1.0, start[2])


@compiled
def correct(state: Array, error: Array) -> None:
    write_motion(state, _corrected(read_motion(state), error))


@compiled
def state_error(measured: Array, state: Array) -> Array:
    """The twelve errors that lead from `state` to `measured`; NaN where it has no value."""
    error = np.empty(MOTION_SIZE)
    known = measured.copy()
    for at in range(13):
        known[at] = known[at] if abs(known[at]) < 1e9 else 0.0
    for at, value in enumerate(_gap(read_motion(known), read_motion(state))):
        error[at] = value if abs(measured[at + (at > 2)]) < 1e9 else np.nan
    return error


@inlined
def _thrust(
    nominal: Nominal,
    unknowns: Array,
    thrust_n: Array,
    demand_n: Array,
    step_s: float,
    wrench_slopes: Array,
    wrench_noise: Array,
) -> Six:
    """The mean wrench over a step. Advances the lags, and notes slopes and noise if given room."""
    wrench = eq.six_at(unknowns, PUSH)
    supply = unknowns[SUPPLY]
    for at in range(len(demand_n)):
        first, column = THRUSTERS + 3 * at, nominal.wrenches_per_n[at]
        left = lag_remaining(nominal.lag_s[at], step_s)
        left_mean = lag_remaining_mean(nominal.lag_s[at], step_s)
        force_n = gap_n = 0.0
        for side in (FORWARD, REVERSE):
            wanted_n = max(demand_n[at], 0.0) if side == FORWARD else min(demand_n[at], 0.0)
            behind_n = thrust_n[side, at] - wanted_n
            thrust_n[side, at] = wanted_n + left * behind_n
            mean_n = wanted_n + left_mean * behind_n
            force_n += unknowns[first + side] * mean_n
            gap_n += unknowns[first + side] * left_mean * behind_n
            for axis in range(len(wrench_slopes)):
                wrench_slopes[axis, first + side] = supply * mean_n * column[axis]
        wrench = eq.add6(wrench, supply * force_n + unknowns[first + STEADY], eq.six_at(column, 0))
        variance = (
            (_THRUST_NOISE * force_n) ** 2
            + (_LAG_NOISE * gap_n) ** 2
            + (_TIMING_NOISE * (demand_n[at] - thrust_n[_LAST_DEMAND, at])) ** 2
            + thrust_n[DOUBT, at] ** 2
        )
        thrust_n[_LAST_DEMAND, at] = demand_n[at]
        thrust_n[DOUBT, at] *= lag_remaining(nominal.lag_s[at] + 0.05, step_s)
        for axis in range(len(wrench_slopes)):
            wrench_slopes[axis, first + STEADY] = column[axis]
            wrench_slopes[axis, SUPPLY] += force_n * column[axis]
            for other in range(6):
                wrench_noise[axis, other] += (
                    variance * (_LONGEST_STEP_S / step_s) * column[axis] * column[other]
                )
    return wrench


@inlined
def _hull_slopes(
    nominal: Nominal, start: Motion, end: Motion, step_s: float, slopes: Array
) -> None:
    """What a unit of each of the hull's unknowns adds to the wrench. Motion is through water."""
    change = eq.add6(end[2], -1.0, start[2])
    velocity = eq.add6(start[2], 0.5, change)
    down = eq.down_in_body(start[1])
    for axis in range(6):
        mass = nominal.values[eq.MASS + 7 * axis]
        p = mass * velocity[axis]
        momentum = (
            p * (axis == 0), p * (axis == 1), p * (axis == 2),
            p * (axis == 3), p * (axis == 4), p * (axis == 5),
        )  # fmt: skip
        for row, value in enumerate(eq.coriolis_wrench(velocity, momentum)):
            slopes[row, MASS + axis] = -value
        slopes[axis, MASS + axis] -= mass * change[axis] / step_s
        slopes[axis, PUSH + axis] = 1.0
        for other in range(6):
            entry, speed = 6 * axis + other, velocity[other]
            slopes[axis, LINEAR_DRAG + axis] -= nominal.values[eq.LINEAR_DRAG + entry] * speed
            slopes[axis, QUADRATIC_DRAG + axis] -= (
                nominal.values[eq.QUADRATIC_DRAG + entry] * speed * abs(speed)
            )
    for axis in range(3):
        slopes[axis, NET_WEIGHT] = down[axis]
        slopes[3 + (axis + 2) % 3, RIGHTING + axis] = down[(axis + 1) % 3]
        slopes[3 + (axis + 1) % 3, RIGHTING + axis] = -down[(axis + 2) % 3]


@inlined
def _step_slopes(
    body: GeneralBody, motion: Motion, wrench: Six, step_s: float, nudges: Array, slopes: Array
) -> None:
    """Central differences of one step. Columns: the 12 errors, the wrench, the current."""
    for column in range(3, 21):
        axis = column % 6
        size = _NUDGE_MPS if 6 <= column < 9 or column >= 18 else 1e-3
        size *= body.values[eq.MASS + 7 * axis] if 12 <= column < 18 else 1.0
        ends = motion, motion
        for sign in (1.0, -1.0):
            nudges[column] = sign * size
            if column >= 18:
                body.values[eq.CURRENT_NED + axis] += sign * size
            pushed = eq.add6(wrench, 1.0, eq.six_at(nudges, 12))
            ends = ends[1], _step(body, _corrected(motion, nudges), pushed, step_s)
            if column >= 18:
                body.values[eq.CURRENT_NED + axis] -= sign * size
        nudges[column] = 0.0
        for row, gap in enumerate(_gap(ends[0], ends[1])):
            slopes[row, column] = gap / (2.0 * size)
    for axis in range(3):
        slopes[axis, axis] = 1.0


@inlined
def _add_product(result: Array, left: Array, first_column: int, right: Array) -> None:
    """result += left[:, first_column:] @ right, for as many columns as `right` has rows."""
    for row in range(len(result)):
        for inner in range(len(right)):
            factor = left[row, first_column + inner]
            if factor != 0.0:
                for column in range(result.shape[1]):
                    result[row, column] += factor * right[inner, column]


@compiled
def predict(
    nominal: Nominal,
    history: History,
    unknowns: Array,
    state: Array,
    thrust_n: Array,
    from_s: float,
    to_s: float,
    noise_density: Array,
) -> tuple[Array, Array, Array]:
    """Advance `state` and `thrust_n`.

    Returns the state's sensitivity to the unknowns, the noise that it gathered, and its rate of
    change. All are left out, which is far quicker, if `noise_density` is empty.
    """
    body = GeneralBody(identified_values(nominal, unknowns))
    rows = MOTION_SIZE if len(noise_density) else 0
    sensitivity, noise = np.zeros((rows, len(unknowns))), np.zeros((rows, rows))
    rate, nudges, slopes = np.zeros(rows), np.zeros(21), np.zeros((rows, 21))
    for at in range(rows):
        sensitivity[at, at] = 1.0
    motion = read_motion(state)
    entry = len(history.time_s) - 1
    while entry > 0 and history.time_s[entry] > from_s + 1e-6:
        entry -= 1
    while from_s < to_s - 1e-6:
        is_last = entry == len(history.time_s) - 1
        span_s = (to_s if is_last else min(to_s, history.time_s[entry + 1])) - from_s
        if span_s <= 1e-6:
            entry += 1
            continue
        step_s = span_s / math.ceil(span_s / _LONGEST_STEP_S)
        wrench_slopes, wrench_noise = np.zeros((rows // 2, len(unknowns))), np.zeros((6, 6))
        wrench = _thrust(
            nominal,
            unknowns,
            thrust_n,
            history.demand_n[entry],
            step_s,
            wrench_slopes,
            wrench_noise,
        )
        end = _step(body, motion, wrench, step_s)
        if rows:
            _step_slopes(body, motion, wrench, step_s, nudges, slopes)
            through = _with_current(body, motion, -1.0), _with_current(body, end, -1.0)
            _hull_slopes(nominal, through[0], through[1], step_s, wrench_slopes)
            before, sensitivity = sensitivity, np.zeros((rows, len(unknowns)))
            _add_product(sensitivity, slopes, 0, before)
            _add_product(sensitivity, slopes, 12, wrench_slopes)
            for row, gap in enumerate(_gap(end, motion)):
                rate[row] = gap / step_s
                for axis in range(3):
                    sensitivity[row, CURRENT + axis] += slopes[row, 18 + axis]
            for axis in range(6):
                wrench_noise[axis, axis] += noise_density[axis] / step_s
            noise = _spread_noise(slopes, noise, wrench_noise)
        motion, from_s = end, from_s + step_s
    write_motion(state, motion)
    return sensitivity, noise, rate


@compiled
def _spread_noise(slopes: Array, noise: Array, wrench_noise: Array) -> Array:
    """A Q Aᵀ + G W Gᵀ, where `slopes` is [A G]."""
    half, spread = np.zeros((18, MOTION_SIZE)), np.zeros((MOTION_SIZE, MOTION_SIZE))
    for row in range(MOTION_SIZE):
        for i in range(MOTION_SIZE):
            for j in range(MOTION_SIZE):
                half[i, row] += noise[i, j] * slopes[row, j]
        for i in range(6):
            for j in range(6):
                half[12 + i, row] += wrench_noise[i, j] * slopes[row, 12 + j]
    _add_product(spread, slopes, 0, half)
    return spread


@compiled
def model_view(
    nominal: Nominal, unknowns: Array, state: Array, thrust_n: Array
) -> tuple[Array, Array]:
    """The state with its velocity through the water, and each thruster's force."""
    body = GeneralBody(identified_values(nominal, unknowns))
    through_water, force_n = np.empty(13), np.empty(thrust_n.shape[1])
    write_motion(through_water, _with_current(body, read_motion(state), -1.0))
    for at in range(len(force_n)):
        first = THRUSTERS + 3 * at
        force_n[at] = unknowns[first + STEADY] + unknowns[SUPPLY] * (
            unknowns[first + FORWARD] * thrust_n[_LAGGED_FORWARD, at]
            + unknowns[first + REVERSE] * thrust_n[_LAGGED_REVERSE, at]
        )
    return through_water, force_n
