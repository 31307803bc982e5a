"""Carries the estimate through the applied thrust, with its Jacobian for every unknown."""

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

# The augmented state. The first twelve are errors of the motion without the swell: position,
# attitude (in body axes) and velocity over ground.
MOTION_SIZE = 12
SMOOTHED = 12  # velocity and rates as navigation's own filter gives them
SWELL_M, SWELL_MPS = 18, 21  # how the waves carry the hull to and fro, in NED
GYRO_BIAS, COMPASS = 24, 27
# A pressure sensor that rides the swell sees none of it; an acoustic fix sees all.
SWELL_IN_DEPTH = 28
LATENCY = 29  # how much older a sample is than its stamp says
SMOOTHING = 30  # navigation's time constants: for velocity, then for rates
DVL_OFFSET = 32  # where on the hull the velocity is measured
DISTURBANCE, CURRENT, NET_WEIGHT, RIGHTING = 35, 41, 44, 45
# Shares added to the file's figures: by axis; then the share of its force that a motor loses as
# it starts or turns about; then each thruster's gain forward and in reverse.
MASS, DRAG, START_LOSS, GAINS = 48, 54, 60, 61

# Rows of a belief's `thrust_n`. The first three are lagged demands: each way, and while starting.
FORWARD, REVERSE, _WHILE_STARTING, _LAST_DEMAND, STARTING = range(5)
THRUST_ROWS = 5
_VARIANCE = 3  # the row that follows the lagged demands in a step's mean

_LONGEST_STEP_S, _NOISE_STEP_S = 0.06, 0.05
_THRUST_NOISE = 0.03  # of the force
_START_NOISE = 0.5
_LAG_NOISE = 0.3  # of the gap between demand and force: the lag is not exactly known
_LONGEST_GYRO_GAP_S, _GYRO_LASTS_S = 0.25, 0.03
# Wide, so that quadratic drag shows the slope it has across the uncertainty, even at rest.
_DIFFERENCE_MPS = 0.03


class Nominal(NamedTuple):
    """The vehicle as its file has it."""

    values: Array
    planar: bool
    # A row for each: its wrench per newton, its lag, and how long a start may take.
    thrusters: Array


@inlined
def _identify(nominal: Nominal, unknowns: Array, values: Array) -> None:
    for axis in range(6):
        values[eq.MASS + 7 * axis] *= 1.0 + unknowns[MASS + axis]
        values[eq.BIAS_WRENCH + axis] = unknowns[DISTURBANCE + axis]
        for entry in range(6 * axis, 6 * axis + 6):
            values[eq.LINEAR_DRAG + entry] *= 1.0 + unknowns[DRAG + axis]
            values[eq.QUADRATIC_DRAG + entry] *= 1.0 + unknowns[DRAG + axis]
    values[eq.NET_WEIGHT] += unknowns[NET_WEIGHT]
    for axis in range(3):
        values[eq.RIGHTING_MOMENT + axis] += unknowns[RIGHTING + axis]
        values[eq.CURRENT_NED + axis] = unknowns[CURRENT + axis]


@compiled
def identified_values(nominal: Nominal, unknowns: Array) -> Array:
    values = nominal.values.copy()
    _identify(nominal, unknowns, values)
    invert_mass(values, nominal.planar)
    return values


@inlined
def _with_current(body: GeneralBody, motion: Motion, sign: float) -> Motion:
    current = eq.to_body(motion[1], eq.triple_at(body.values, eq.CURRENT_NED))
    return motion[0], motion[1], eq.add3(motion[2][:3], sign, current) + motion[2][3:]


@compiled
def _step(body: GeneralBody, motion: Motion, wrench: Six, step_s: float) -> Motion:
    """Over ground."""
    moved = exponential_step(body, _with_current(body, motion, -1.0), wrench, step_s)
    return _with_current(body, moved, 1.0)


@inlined
def corrected(motion: Motion, error: Array) -> Motion:
    return (
        eq.add3(motion[0], 1.0, eq.triple_at(error, 0)),
        turned(motion[1], eq.triple_at(error, 3)),
        eq.add6(motion[2], 1.0, eq.six_at(error, 6)),
    )


@inlined
def turned(attitude: eq.Quaternion, angles_rad: eq.Triple) -> eq.Quaternion:
    x, y, z = 0.5 * angles_rad[0], 0.5 * angles_rad[1], 0.5 * angles_rad[2]
    scale = 1.0 / math.sqrt(1.0 + x * x + y * y + z * z)
    return normalised(eq.multiply(attitude, (scale, scale * x, scale * y, scale * z)))


@inlined
def difference(to: Motion, start: Motion) -> tuple[float, ...]:
    """The twelve errors that lead from `start` to `to`."""
    turn = eq.multiply(eq.conjugate(start[1]), to[1])
    angles = eq.add3((0.0, 0.0, 0.0), math.copysign(2.0, turn[0]), turn[1:])
    return eq.add3(to[0], -1.0, start[0]) + angles + eq.add6(to[2], -1.0, start[2])


@inlined
def _row_at(history: Array, time_s: float) -> int:
    """The last row that is no later than this time."""
    row = len(history) - 1
    while row > 0 and history[row, 0] > time_s + 1e-6:
        row -= 1
    return row


@inlined
def gyro_at(gyros: Array, time_s: float) -> tuple[bool, eq.Triple]:
    """Whether the rates were measured about then, and as what. A row is a time and three rates."""
    row = _row_at(gyros, time_s)
    rates = eq.triple_at(gyros[row], 1)
    if row == len(gyros) - 1:
        return time_s - gyros[row, 0] < _GYRO_LASTS_S, rates
    gap_s = gyros[row + 1, 0] - gyros[row, 0]
    change = eq.add3(eq.triple_at(gyros[row + 1], 1), -1.0, rates)
    return gap_s < _LONGEST_GYRO_GAP_S, eq.add3(rates, (time_s - gyros[row, 0]) / gap_s, change)


@compiled
def _lag(
    thrusters: Array, history: Array, thrust_n: Array, from_s: float, step_s: float, mean_n: Array
) -> None:
    """Advance the lags. `mean_n` gets their means over the step, and the force's variance.

    A row of `history` is a time, and the steady forces that were asked for from then on.
    """
    mean_n[:] = 0.0
    row, to_s = _row_at(history, from_s), from_s + step_s
    while from_s < to_s - 1e-6:
        is_last = row == len(history) - 1
        span_s = (to_s if is_last else min(to_s, history[row + 1, 0])) - from_s
        for at in range(len(thrusters) if span_s > 1e-6 else 0):
            demand_n, lag_s, start_s = history[row, 1 + at], thrusters[at, 6], thrusters[at, 7]
            left, left_mean = lag_remaining(lag_s, span_s), lag_remaining_mean(lag_s, span_s)
            if demand_n * thrust_n[_LAST_DEMAND, at] <= 0.0:
                thrust_n[STARTING, at] = 1.0
            starting = thrust_n[STARTING, at] * lag_remaining_mean(start_s, span_s)
            thrust_n[STARTING, at] *= lag_remaining(start_s, span_s)
            thrust_n[_LAST_DEMAND, at], gap_n = demand_n, 0.0
            parts_n = max(demand_n, 0.0), min(demand_n, 0.0), starting * demand_n
            for part, wanted_n in enumerate(parts_n):
                behind_n = thrust_n[part, at] - wanted_n
                thrust_n[part, at] = wanted_n + left * behind_n
                mean_n[part, at] += (wanted_n + left_mean * behind_n) * span_s / step_s
                gap_n += left_mean * behind_n * (part != _WHILE_STARTING)
            doubt_n = (_THRUST_NOISE + _START_NOISE * starting) * demand_n
            mean_n[_VARIANCE, at] += (doubt_n**2 + (_LAG_NOISE * gap_n) ** 2) * span_s / step_s
        from_s, row = from_s + max(span_s, 0.0), row + (not is_last)


@inlined
def _force_n(unknowns: Array, lagged_n: Array, at: int) -> float:
    forward, reverse = 1.0 + unknowns[GAINS + 2 * at], 1.0 + unknowns[GAINS + 2 * at + 1]
    lost_n = unknowns[START_LOSS] * lagged_n[_WHILE_STARTING, at]
    return float(forward * lagged_n[FORWARD, at] + reverse * lagged_n[REVERSE, at] - lost_n)


@inlined
def _wrench(thrusters: Array, unknowns: Array, mean_n: Array) -> Six:
    wrench = eq.six_at(unknowns, DISTURBANCE)
    for at in range(len(thrusters)):
        wrench = eq.add6(wrench, _force_n(unknowns, mean_n, at), eq.six_at(thrusters[at], 0))
    return wrench


@inlined
def _hull_jacobian(
    nominal: Nominal, start: Motion, end: Motion, step_s: float, jacobian: Array
) -> None:
    """What a unit of each of the hull's unknowns adds to the wrench. Motion is through water."""
    change = eq.add6(end[2], -1.0, start[2])
    velocity = eq.add6(start[2], 0.5, change)
    down = eq.down_in_body(start[1])
    drag = eq.drag_wrench(GeneralBody(nominal.values), velocity)
    for axis in range(6):
        mass = nominal.values[eq.MASS + 7 * axis]
        p = mass * velocity[axis]
        momentum = (
            p * (axis == 0), p * (axis == 1), p * (axis == 2),
            p * (axis == 3), p * (axis == 4), p * (axis == 5),
        )  # fmt: skip
        for row, value in enumerate(eq.coriolis_wrench(velocity, momentum)):
            jacobian[row, MASS + axis] = -value
        jacobian[axis, MASS + axis] -= mass * change[axis] / step_s
        jacobian[axis, DISTURBANCE + axis] = 1.0
        jacobian[axis, DRAG + axis] = -drag[axis]
    for axis in range(3):
        jacobian[axis, NET_WEIGHT] = down[axis]
        jacobian[3 + (axis + 2) % 3, RIGHTING + axis] = down[(axis + 1) % 3]
        jacobian[3 + (axis + 1) % 3, RIGHTING + axis] = -down[(axis + 2) % 3]


@inlined
def _step_jacobian(
    body: GeneralBody, motion: Motion, wrench: Six, step_s: float, steps: Array, jacobian: Array
) -> None:
    """Central differences of one step. Columns: the 12 errors, the wrench, the current."""
    for column in range(3, 21):
        axis = column % 6
        size = _DIFFERENCE_MPS if 6 <= column < 9 or column >= 18 else 1e-3
        size *= body.values[eq.MASS + 7 * axis] if 12 <= column < 18 else 1.0
        ends = motion, motion
        for sign in (1.0, -1.0):
            steps[column] = sign * size
            if column >= 18:
                body.values[eq.CURRENT_NED + axis] += sign * size
            pushed = eq.add6(wrench, 1.0, eq.six_at(steps, 12))
            ends = ends[1], _step(body, corrected(motion, steps), pushed, step_s)
            if column >= 18:
                body.values[eq.CURRENT_NED + axis] -= sign * size
        steps[column] = 0.0
        for row, gap in enumerate(difference(ends[0], ends[1])):
            jacobian[row, column] = gap / (2.0 * size)
    for axis in range(3):
        jacobian[axis, axis] = 1.0


@compiled
def add_product(result: Array, left: Array, first_column: int, right: Array) -> None:
    """result += left[:, first_column:] @ right, for as many columns as `right` has rows."""
    for row in range(len(result)):
        for inner in range(len(right)):
            factor = left[row, first_column + inner]
            if factor != 0.0:
                for column in range(result.shape[1]):
                    result[row, column] += factor * right[inner, column]


@compiled
def mix(covariance: Array, row: int, source: int, factor: float) -> None:
    """For the change: unknown `row` += factor × unknown `source`."""
    for at in range(len(covariance)):
        covariance[row, at] += factor * covariance[source, at]
    for at in range(len(covariance)):
        covariance[at, row] += factor * covariance[at, source]


@compiled
def _spread_noise(jacobian: Array, noise: Array, wrench_noise: Array) -> Array:
    """A Q Aᵀ + G W Gᵀ, where `jacobian` is [A G]."""
    half, spread = np.zeros((18, MOTION_SIZE)), np.zeros((MOTION_SIZE, MOTION_SIZE))
    for row in range(MOTION_SIZE):
        for i in range(MOTION_SIZE):
            for j in range(MOTION_SIZE):
                half[i, row] += noise[i, j] * jacobian[row, j]
        for i in range(6):
            for j in range(6):
                half[12 + i, row] += wrench_noise[i, j] * jacobian[row, 12 + j]
    add_product(spread, jacobian, 0, half)
    return spread


@compiled
def predict(
    nominal: Nominal,
    history: Array,
    unknowns: Array,
    state: Array,
    thrust_n: Array,
    from_s: float,
    to_s: float,
    wrench_density: Array,
) -> tuple[Array, Array]:
    """Advance `state` and `thrust_n`. Returns the motion's Jacobian, and the noise it gathered."""
    body, thrusters = GeneralBody(identified_values(nominal, unknowns)), nominal.thrusters
    jacobian, noise = np.zeros((MOTION_SIZE, len(unknowns))), np.zeros((MOTION_SIZE, MOTION_SIZE))
    differences, of_step = np.zeros(21), np.zeros((MOTION_SIZE, 21))
    mean_n, of_wrench = np.zeros((4, len(thrusters))), np.zeros((6, len(unknowns)))
    for at in range(MOTION_SIZE):
        jacobian[at, at] = 1.0
    motion, steps = read_motion(state), math.ceil((to_s - from_s - 1e-5) / _LONGEST_STEP_S)
    for step in range(steps):
        step_s = (to_s - from_s) / steps
        _lag(thrusters, history, thrust_n, from_s + step * step_s, step_s, mean_n)
        wrench, wrench_noise = _wrench(thrusters, unknowns, mean_n), np.zeros((6, 6))
        end = _step(body, motion, wrench, step_s)
        if step % 2 == 0:  # it is the dearest part, and changes slowly
            _step_jacobian(body, motion, wrench, step_s, differences, of_step)
        through = _with_current(body, motion, -1.0), _with_current(body, end, -1.0)
        _hull_jacobian(nominal, through[0], through[1], step_s, of_wrench)
        for axis in range(6):
            wrench_noise[axis, axis] = wrench_density[axis] / step_s
            of_wrench[axis, START_LOSS] = 0.0
            for at in range(len(thrusters)):
                of_wrench[axis, START_LOSS] -= mean_n[_WHILE_STARTING, at] * thrusters[at, axis]
                for side in range(2):
                    of_wrench[axis, GAINS + 2 * at + side] = mean_n[side, at] * thrusters[at, axis]
                density = mean_n[_VARIANCE, at] * _NOISE_STEP_S * thrusters[at, axis]
                for other in range(6):
                    wrench_noise[axis, other] += density * thrusters[at, other] / step_s
        before, jacobian = jacobian, np.zeros((MOTION_SIZE, len(unknowns)))
        add_product(jacobian, of_step, 0, before)
        add_product(jacobian, of_step, 12, of_wrench)
        for row in range(MOTION_SIZE):
            for axis in range(3):
                jacobian[row, CURRENT + axis] += of_step[row, 18 + axis]
        motion, noise = end, _spread_noise(of_step, noise, wrench_noise)
    write_motion(state, motion)
    return jacobian, noise


@compiled
def extrapolate(
    nominal: Nominal,
    history: Array,
    gyros: Array,
    unknowns: Array,
    state: Array,
    thrust_n: Array,
    from_s: float,
    to_s: float,
) -> tuple[Array, Array, Array]:
    """The model state at `to_s`, the same with the swell, and each thruster's force.

    Where the gyro has measured the turning since `from_s`, it overrules the model.
    """
    body, thrusters = GeneralBody(identified_values(nominal, unknowns)), nominal.thrusters
    thrust_n, mean_n = thrust_n.copy(), np.zeros((4, len(thrusters)))
    motion, steps = read_motion(state), math.ceil((to_s - from_s - 1e-5) / _LONGEST_STEP_S)
    for step in range(steps):
        step_s = (to_s - from_s) / steps
        _lag(thrusters, history, thrust_n, from_s + step * step_s, step_s, mean_n)
        end = _step(body, motion, _wrench(thrusters, unknowns, mean_n), step_s)
        is_measured, rates = gyro_at(gyros, from_s + (step + 0.5) * step_s)
        if is_measured:
            rates = eq.add3(rates, -1.0, eq.triple_at(unknowns, GYRO_BIAS))
            at_end = eq.add3(rates, 0.5, eq.add3(end[2][3:], -1.0, motion[2][3:]))
            attitude = turned(motion[1], eq.add3((0.0, 0.0, 0.0), step_s, rates))
            end = end[0], attitude, end[2][:3] + at_end
        motion = end
    calm, whole, force_n = np.empty(13), np.empty(13), np.empty(len(thrusters))
    position, attitude, velocity = _with_current(body, motion, -1.0)
    write_motion(calm, (position, attitude, velocity))
    swell_mps = eq.triple_at(unknowns, SWELL_MPS)
    position = eq.add3(position, 1.0, eq.triple_at(unknowns, SWELL_M))
    position = eq.add3(position, min(to_s - from_s, 1.0), swell_mps)
    linear = eq.add3(velocity[:3], 1.0, eq.to_body(attitude, swell_mps))
    write_motion(whole, (position, attitude, linear + velocity[3:]))
    for at in range(len(thrusters)):
        force_n[at] = _force_n(unknowns, thrust_n, at)
    return calm, whole, force_n
