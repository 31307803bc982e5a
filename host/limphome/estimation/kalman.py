"""The two halves of the extended Kalman filter: the covariance's growth, and the update."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.estimation import gate
from limphome.estimation import prediction as layout
from limphome.estimation.gate import judge, learn
from limphome.estimation.prediction import MOTION_SIZE, add_product, corrected, gyro_at, mix, turned
from limphome.estimation.swell import VARIANCE, measure, swing
from limphome.model import equations as eq
from limphome.model.simulator import lag_remaining, lag_remaining_mean
from limphome.model.state import read_motion, write_motion

# Rows of the prior's table, which has a column for each unknown. For position, `DRIFT` is at
# rest and `DRIFT_PER_M` is added for each metre a second. `HELD` is 1 for the model's figures, and
# `HELD_IN_SWELL` is the share of each correction that is withheld there.
MEAN, SIGMA, DRIFT, DRIFT_PER_M, FADING_PER_S, LOW, HIGH, HELD, HELD_IN_SWELL = range(9)
PRIOR_ROWS = 9

_DISTURBANCE_BECOMES_CURRENT_S = 80.0
_TYPICAL_FLOW_MPS = 0.6  # twice a modest speed through the water, for quadratic drag's slope
_CURVATURE_VARIES_IN_S, _BRISK_MPS, _BRISK_RPS = 5.0, 0.15, 0.06
_CALM_BURST, _CALM_SWELL_MPS = 2.5, 0.03
_LINEAR_FLAW = 0.15


@inlined
def _sensed_velocity(state: Array, unknowns: Array) -> eq.Six:
    _, attitude, velocity = read_motion(state)
    swell = eq.to_body(attitude, eq.triple_at(unknowns, layout.SWELL_MPS))
    swinging = eq.cross(velocity[3:], eq.triple_at(unknowns, layout.DVL_OFFSET))
    return eq.add3(eq.add3(velocity[:3], 1.0, swell), 1.0, swinging) + velocity[3:]


@compiled
def _smooth_in(covariance: Array, state: Array, axis: int, share: float) -> None:
    mix(covariance, layout.SMOOTHED + axis, 6 + axis, share)
    if axis < 3:
        way = eq.to_ned(
            read_motion(state)[1], (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2))
        )
        for other in range(3):
            mix(covariance, layout.SMOOTHED + axis, layout.SWELL_MPS + other, share * way[other])
        after, last = (axis + 1) % 3, (axis + 2) % 3
        mix(covariance, layout.SMOOTHED + axis, layout.DVL_OFFSET + last, share * state[10 + after])
        mix(
            covariance, layout.SMOOTHED + axis, layout.DVL_OFFSET + after, -share * state[10 + last]
        )


@compiled
def _curvature_drift(values: Array, unknowns: Array, state: Array, covariance: Array) -> Array:
    """The variance a second of a random walk in the wrench that covers what linearising drops.

    Drag is a product of two unknowns, its coefficient and the current, and the Munk moment
    likewise. A filter that ignored that product's error would grow sure of wrong figures.
    """
    _, attitude, ground = read_motion(state)
    current = eq.to_body(attitude, eq.triple_at(unknowns, layout.CURRENT))
    through, flow, drift = eq.add3(ground[:3], -1.0, current), np.zeros(3), np.zeros(6)
    for axis in range(3):  # the current's variance along each body axis
        way = eq.to_ned(attitude, (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)))
        for i in range(3):
            for j in range(3):
                flow[axis] += way[i] * covariance[layout.CURRENT + i, layout.CURRENT + j] * way[j]
    for axis in range(3):
        linear, quadratic = values[eq.LINEAR_DRAG + 7 * axis], values[eq.QUADRATIC_DRAG + 7 * axis]
        slope = linear + 2.0 * quadratic * abs(through[axis])
        unsure = covariance[layout.DRAG + axis, layout.DRAG + axis]
        drift[axis] = flow[axis] * (2.0 * quadratic**2 * flow[axis] + slope**2 * unsure)
        a, b = (axis + 1) % 3, (axis + 2) % 3
        mass_a, mass_b = values[eq.MASS + 7 * a], values[eq.MASS + 7 * b]
        unsure = mass_a**2 * covariance[layout.MASS + a, layout.MASS + a]
        unsure += mass_b**2 * covariance[layout.MASS + b, layout.MASS + b]
        drift[3 + axis] = (mass_a - mass_b) ** 2 * flow[a] * flow[b] + unsure * (
            through[a] ** 2 * flow[b] + through[b] ** 2 * flow[a]
        )
    # At rest the error stays as it is, and a wandering wrench would only make the thrust restless.
    speed_mps = math.sqrt(ground[0] ** 2 + ground[1] ** 2 + ground[2] ** 2)
    stirring = (speed_mps / _BRISK_MPS) ** 2 + (ground[5] / _BRISK_RPS) ** 2
    for axis in range(6):
        drift[axis] *= min(stirring, 1.0) / _CURVATURE_VARIES_IN_S
    return drift


@compiled
def _wander(
    values: Array,
    prior: Array,
    noise: Array,
    unknowns: Array,
    state: Array,
    covariance: Array,
    elapsed_s: float,
) -> None:
    speed_mps = math.sqrt(state[7] ** 2 + state[8] ** 2 + state[9] ** 2)
    drift = _curvature_drift(values, unknowns, state, covariance)
    for at in range(len(unknowns)):
        if prior[FADING_PER_S, at]:
            loss = math.expm1(-prior[FADING_PER_S, at] * elapsed_s)
            unknowns[at] += loss * unknowns[at]
            mix(covariance, at, at, loss)
        covariance[at, at] += (
            prior[DRIFT, at] + prior[DRIFT_PER_M, at] * speed_mps
        ) ** 2 * elapsed_s
    for axis in range(6):
        at, burst = layout.DISTURBANCE + axis, max(noise[gate.BURST, axis] / _CALM_BURST, 1.0)
        wander = (noise[gate.WRENCH_LEVEL, axis] * burst**1.5 / noise[gate.WANDERS_IN_S, axis]) ** 2
        covariance[at, at] += (drift[axis] + wander) * elapsed_s
    # A lasting force may be a change of current that went unnoticed; let the filter move it.
    slope = 0.5 * (values[eq.LINEAR_DRAG] + values[eq.LINEAR_DRAG + 7])
    slope += 0.5 * _TYPICAL_FLOW_MPS * (values[eq.QUADRATIC_DRAG] + values[eq.QUADRATIC_DRAG + 7])
    squared_n = unknowns[layout.DISTURBANCE] ** 2 + unknowns[layout.DISTURBANCE + 1] ** 2
    for at in range(layout.CURRENT, layout.CURRENT + 2 * (slope > 0.0)):
        if covariance[at, at] < prior[SIGMA, at] ** 2:
            covariance[at, at] += squared_n / slope**2 * elapsed_s / _DISTURBANCE_BECOMES_CURRENT_S


@compiled
def propagate(
    values: Array,
    prior: Array,
    noise: Array,
    swell: Array,
    unknowns: Array,
    covariance: Array,
    before: Array,
    state: Array,
    jacobian: Array,
    gathered: Array,
    elapsed_s: float,
) -> Array:
    """Bring all else up to the predicted `state`. Returns how fast each measured value changes."""
    old, shares = _sensed_velocity(before, unknowns), np.empty((2, 4))
    for part in range(2):
        lag_s = unknowns[layout.SMOOTHING + part]
        wider_s = lag_s + 0.02
        left, mean = lag_remaining(lag_s, elapsed_s), lag_remaining_mean(lag_s, elapsed_s)
        shares[part, 0], shares[part, 1] = left, mean
        shares[part, 2] = (lag_remaining(wider_s, elapsed_s) - left) / 0.02
        shares[part, 3] = (lag_remaining_mean(wider_s, elapsed_s) - mean) / 0.02
    for axis in range(6):
        left, mean = shares[axis // 3, 0], shares[axis // 3, 1]
        mix(covariance, layout.SMOOTHED + axis, layout.SMOOTHED + axis, left - 1.0)
        _smooth_in(covariance, before, axis, mean - left)

    moved = np.zeros((MOTION_SIZE, len(unknowns)))
    add_product(moved, jacobian, 0, covariance)
    for row in range(MOTION_SIZE):
        for at in range(MOTION_SIZE, len(unknowns)):
            covariance[row, at] = covariance[at, row] = moved[row, at]
        for other in range(row + 1):
            total = gathered[row, other]
            for at in range(len(unknowns)):
                total += moved[row, at] * jacobian[other, at]
            covariance[row, other] = covariance[other, row] = total
    swing(unknowns, covariance, swell, elapsed_s)
    _wander(values, prior, noise, unknowns, state, covariance, elapsed_s)

    new, rate = _sensed_velocity(state, unknowns), np.empty(MOTION_SIZE)
    for axis in range(6):
        row, of_part = layout.SMOOTHED + axis, shares[axis // 3]
        behind, change = unknowns[row] - old[axis], new[axis] - old[axis]
        smoothed = new[axis] + of_part[0] * behind - of_part[1] * change
        rate[6 + axis], unknowns[row] = (smoothed - unknowns[row]) / elapsed_s, smoothed
        _smooth_in(covariance, state, axis, 1.0 - of_part[1])
        mix(
            covariance, row, layout.SMOOTHING + axis // 3, of_part[2] * behind - of_part[3] * change
        )
    for axis, value in enumerate(eq.to_ned(read_motion(state)[1], new[:3]) + new[3:]):
        rate[axis] = value
    return rate


@compiled
def _innovation(
    measured: Array, gyros: Array, time_s: float, state: Array, unknowns: Array, rate: Array
) -> tuple[Array, Array]:
    """Each value's error, NaN if it was not measured; and its Jacobian, to the unknowns it has."""
    error, known = np.empty(MOTION_SIZE), measured.copy()
    jacobian = np.zeros((MOTION_SIZE, layout.LATENCY + 1))
    for at in range(13):
        known[at] = known[at] if abs(known[at]) < 1e9 else 0.0
    position, attitude, velocity = read_motion(state)
    down = eq.down_in_body(attitude)
    north_m, east_m, heave_m = eq.triple_at(unknowns, layout.SWELL_M)
    expected = (
        eq.add3(position, 1.0, (north_m, east_m, unknowns[layout.SWELL_IN_DEPTH] * heave_m)),
        turned(attitude, eq.add3((0.0, 0.0, 0.0), unknowns[layout.COMPASS], down)),
        eq.six_at(unknowns, layout.SMOOTHED),
    )
    for at, value in enumerate(layout.difference(read_motion(known), expected)):
        error[at] = value if abs(measured[at + (at > 2)]) < 1e9 else np.nan
        jacobian[at, at if at < 6 else at + layout.SMOOTHED - 6] = 1.0
        jacobian[at, layout.LATENCY] = -rate[at]
    has_gyro, gyro = gyro_at(gyros, time_s)
    # Exact zeros are a Doppler log without lock, not a measurement.
    is_lost = measured[7] == 0.0 and measured[8] == 0.0 and measured[9] == 0.0
    is_lost &= max(abs(error[6]), abs(error[7]), abs(error[8])) > 0.005
    has_attitude = abs(measured[3] + measured[4] + measured[5] + measured[6]) < 1e9
    for axis in range(3):
        jacobian[axis, layout.SWELL_M + axis] = unknowns[layout.SWELL_IN_DEPTH] if axis == 2 else 1
        jacobian[3 + axis, layout.COMPASS] = down[axis]
        jacobian[9 + axis, layout.GYRO_BIAS + axis] = 1.0
        if has_gyro:
            error[9 + axis] = gyro[axis] - velocity[3 + axis]
            jacobian[9 + axis, 9 + axis] = 1.0
            jacobian[9 + axis, layout.SMOOTHED + 3 + axis] = jacobian[9 + axis, layout.LATENCY] = 0
        error[9 + axis] -= unknowns[layout.GYRO_BIAS + axis]
        error[6 + axis] = np.nan if is_lost else error[6 + axis]
        error[3 + axis] = error[3 + axis] if has_attitude else np.nan
    jacobian[2, layout.SWELL_IN_DEPTH] = heave_m
    return error, jacobian


@compiled
def _jump(
    noise: Array, unknowns: Array, covariance: Array, gives_way: Array, error: Array, change: Array
) -> None:
    for value in range(MOTION_SIZE):
        if gives_way[value]:
            change[value] = error[value]
            mix(covariance, value, value, -1.0)
            covariance[value, value] = 4.0 * noise[gate.SENSOR_VARIANCE, value]
            if value >= 6:
                change[layout.SMOOTHED + value - 6] = error[value]
    # An error of attitude is a chord; a correction is a tangent.
    chord = change[3] ** 2 + change[4] ** 2 + change[5] ** 2
    for value in range(3, 6):
        change[value] /= math.sqrt(max(1.0 - chord / 4.0, 1e-9))


@compiled
def _held(prior: Array, noise: Array, swell: Array, thrust_n: Array, idle_n: Array) -> Array:
    """How far each figure is allowed for but left as it is, as in Schmidt's filter.

    Small thrust mostly answers navigation's noise, and a burst is no fault of the model. In
    swell the estimated flow wavers and the true drag does not, which would teach too little drag.
    """
    holds, is_idle, is_burst = np.zeros(prior.shape[1]), True, False
    for at in range(len(idle_n)):
        for side in range(2):
            is_small = abs(thrust_n[side, at]) < idle_n[at]
            holds[layout.GAINS + 2 * at + side] = is_small or thrust_n[layout.STARTING, at] > 0.1
            is_idle &= is_small
    for axis in range(6):
        is_burst |= noise[gate.BURST, axis] > _CALM_BURST
    variance = swell[VARIANCE, 0] + swell[VARIANCE, 1]
    swelling = variance**2 / (variance**2 + _CALM_SWELL_MPS**4)
    for at in range(len(holds)):
        holds[at] = max(holds[at], prior[HELD, at] * (is_idle or is_burst))
        holds[at] = max(holds[at], prior[HELD_IN_SWELL, at] * swelling)
    return holds


@compiled
def update(
    values: Array,
    prior: Array,
    noise: Array,
    swell: Array,
    unknowns: Array,
    covariance: Array,
    state: Array,
    thrust_n: Array,
    idle_n: Array,
    measured: Array,
    gyros: Array,
    rate: Array,
    time_s: float,
    elapsed_s: float,
    jumped_m: Array,
) -> bool:
    """Take in one sample, a value at a time. False if the arithmetic has broken down."""
    error, jacobian = _innovation(measured, gyros, time_s, state, unknowns, rate)
    size, seen = len(unknowns), jacobian.shape[1]
    shared, variance = np.zeros((MOTION_SIZE, size)), np.empty(MOTION_SIZE)
    add_product(shared, jacobian, 0, covariance[:seen])
    for value in range(MOTION_SIZE):
        variance[value] = noise[gate.SENSOR_VARIANCE, value]
        error[value] = error[value] if prior[SIGMA, value] else np.nan
        for at in range(seen):
            variance[value] += shared[value, at] * jacobian[value, at]
    used, gives_way = judge(noise, error, variance, elapsed_s)
    learn(noise, used, error, variance, elapsed_s)
    change = np.zeros(size)
    _jump(noise, unknowns, covariance, gives_way, error, change)
    for axis in range(3):
        jumped_m[axis] += change[axis]

    holds, held = _held(prior, noise, swell, thrust_n, idle_n), np.empty(size)
    for value in range(MOTION_SIZE):
        if used[value]:  # a share of any innovation is put down to linearising
            covariance[value, value] += (_LINEAR_FLAW * error[value]) ** 2
    for value in range(MOTION_SIZE):
        if not used[value]:
            continue
        gain = np.zeros((1, size))
        add_product(gain, jacobian[value : value + 1], 0, covariance[:seen])
        total, left = noise[gate.SENSOR_VARIANCE, value], error[value]
        for at in range(seen):
            total += gain[0, at] * jacobian[value, at]
            left -= jacobian[value, at] * change[at]
        if not total > 0.0:
            return False
        for at in range(size):
            held[at] = gain[0, at] * holds[at]
        for row in range(size):
            share, kept = gain[0, row] / total, held[row] / total
            change[row] += (share - kept) * left
            for at in range(size if share else 0):
                covariance[row, at] -= share * gain[0, at] - kept * held[at]
    write_motion(state, corrected(read_motion(state), change))
    total = 0.0
    for at in range(size):
        total += change[at] + state[at % 13]
        if at >= MOTION_SIZE:
            unknowns[at] = min(max(unknowns[at] + change[at], prior[LOW, at]), prior[HIGH, at])
    for axis in range(3):
        change[6 + axis] += (
            elapsed_s * unknowns[layout.DISTURBANCE + axis] / values[eq.MASS + 7 * axis]
        )
    measure(swell, unknowns, eq.to_ned(read_motion(state)[1], eq.triple_at(change, 6)), elapsed_s)
    return math.fabs(total) < 1e12
