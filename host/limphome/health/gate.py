"""Decides which parts of a navigation sample to believe, and learns how noisy they are."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled

# A sample has four parts of three values: position, attitude, velocity and rates.
POSITION_PART, ATTITUDE_PART, VELOCITY_PART, RATES_PART = range(4)
TYPICAL_SIGMA = np.repeat([0.02, math.radians(0.5), 0.01, math.radians(0.5)], 3)

_SURPRISING = 36.0  # χ² of a part
# How long a part may stay out of reach before it is the estimate that gives way. A position fix
# jumps and stays; a Doppler log that has lost the bottom is wrong for seconds.
_GIVE_WAY_S = (0.25, 0.25, 8.0, 0.5)
_SKIP_ONCE_WITHIN_S = 0.25
_LEAST_SIGMA = 0.02  # of the typical
_SENSOR_MEMORY = 300  # samples
_ROUGH_FROM, _ROUGH_AT = 10.0, 25.0  # unexplained wrench, in times the least that is assumed

# Rows of Noise.table, which has a column for each of the twelve values.
SENSOR_VARIANCE, PUSH_LEVEL, _LAST_SURPRISE, _SAMPLES, _DOUBTED_S, _UNREACHABLE, ROUGHNESS = range(
    7
)


def new_noise_table(push_level: Array) -> Array:
    table = np.zeros((7, 12))
    table[SENSOR_VARIANCE] = (1.5 * TYPICAL_SIGMA) ** 2
    table[PUSH_LEVEL, :6] = push_level
    return table


@compiled
def roughness(push_level: Array, quiet_push: Array) -> float:
    """From 0, where the model explains the motion, to 1, as for a tethered vehicle near walls.

    There, what is unexplained comes in bursts of seconds that look like faults.
    """
    total, axes = 0.0, 0
    for axis in range(6):
        if quiet_push[axis] > 0.0:
            total += math.log(push_level[axis] / (_ROUGH_FROM * quiet_push[axis]))
            axes += 1
    return min(max(total / (axes * math.log(_ROUGH_AT / _ROUGH_FROM)), 0.0), 1.0)


def is_noisier_than_assumed(table: Array) -> bool:
    """Whether the first few samples have shown that too much was read into them."""
    is_early = table[_SAMPLES, 0] <= 8
    return bool(is_early and (table[SENSOR_VARIANCE] / TYPICAL_SIGMA**2).mean() > 9.0)


@compiled
def judge(
    table: Array, error: Array, variance: Array, reach: Array, elapsed_s: float, trusting: bool
) -> tuple[Array, Array]:
    """For each value whether to use it, and for each part whether the estimate must jump to it.

    `reach` is the acceleration that the worst thruster fault could give.
    A surprise that a fault could cause is passed over once, in case it is a spike. One that no
    fault could cause is refused until it ends, or has lasted so long that it must be true.
    """
    used, gives_way = np.zeros(12), np.zeros(4)
    for part in range(4):
        surprise, beyond, measured = 0.0, False, False
        since_s = elapsed_s + min(table[_DOUBTED_S, part], _SKIP_ONCE_WITHIN_S)
        for value in range(3 * part, 3 * part + 3):
            if abs(error[value]) >= 0.0:
                measured = True
                surprise += error[value] ** 2 / variance[value]
                possible = reach[value % 6] * (since_s if part > 1 else since_s * (since_s + 0.5))
                beyond |= abs(error[value]) > possible + 6.0 * math.sqrt(variance[value])
        if not measured:
            continue
        is_surprising = surprise > _SURPRISING and table[_SAMPLES, 3 * part] > 5
        is_first = table[_DOUBTED_S, part] == 0.0
        table[_DOUBTED_S, part] = table[_DOUBTED_S, part] + elapsed_s if is_surprising else 0.0
        table[_UNREACHABLE, part] = is_surprising and (beyond or table[_UNREACHABLE, part] > 0.0)
        if table[_UNREACHABLE, part]:
            if table[_DOUBTED_S, part] > _GIVE_WAY_S[part] and not is_first:
                gives_way[part] = 1.0
                table[_DOUBTED_S, part] = table[_UNREACHABLE, part] = 0.0
        elif trusting or not (is_surprising and is_first and elapsed_s < _SKIP_ONCE_WITHIN_S):
            for value in range(3 * part, 3 * part + 3):
                used[value] = abs(error[value]) >= 0.0
    return used, gives_way


@compiled
def learn(
    table: Array, used: Array, error: Array, variance: Array, quiet_push: Array, elapsed_s: float
) -> None:
    """Surprises that are too large mean noisier sensors; surprises that persist, a rougher world.

    Both are clipped and slow, so that a fault is named long before it could be taken for noise.
    """
    for value in range(12):
        if not used[value]:
            continue
        surprise = min(max(error[value] / math.sqrt(variance[value]), -3.0), 3.0)
        last = table[_LAST_SURPRISE, value]
        table[_LAST_SURPRISE, value] = surprise
        table[_SAMPLES, value] += 1.0
        weight = 1.0 / min(table[_SAMPLES, value] / 3.0 + 3.0, _SENSOR_MEMORY)
        learned = table[SENSOR_VARIANCE, value] * (
            1.0 + weight * (0.5 * (surprise - last) ** 2 - 1)
        )
        table[SENSOR_VARIANCE, value] = max(learned, (_LEAST_SIGMA * TYPICAL_SIGMA[value]) ** 2)
        if value >= 6:
            rate = min(elapsed_s, 0.2) * 0.12
            level = table[PUSH_LEVEL, value - 6] * math.exp(rate * (surprise * last - 0.1))
            quiet = quiet_push[value - 6]
            most = max(300.0 * quiet, table[PUSH_LEVEL, value - 6])  # a file may start it higher
            table[PUSH_LEVEL, value - 6] = min(max(level, quiet), most)
    table[ROUGHNESS, 0] = roughness(table[PUSH_LEVEL], quiet_push)
