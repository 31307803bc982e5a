"""Decides which parts of a navigation sample to believe, and learns how noisy they are."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled

# A sample has four parts of three values: position, attitude, velocity and rates.
TYPICAL_SIGMA = np.repeat([0.02, math.radians(0.5), 0.01, math.radians(0.5)], 3)

_OUTLIER = 36.0  # χ² of a part
# How long a part may stay out of reach before it is the estimate that gives way. A position fix
# jumps and stays; a Doppler log that has lost the bottom is wrong for seconds.
_GIVE_WAY_S = (0.25, 0.25, 8.0, 0.5)
_SKIP_ONCE_WITHIN_S = 0.25
_SENSOR_MEMORY = 300  # samples
_BURST_S, _MOST_BURST = 0.5, 40.0
_LEVEL_PER_S, _USUAL_CORRELATION = 0.15, 0.25

# Rows of the noise table, which has a column for each of the twelve values.
SENSOR_VARIANCE, LEAST_VARIANCE, SAMPLES, _LAST_INNOVATION, _DOUBTED_S, _UNREACHABLE = range(6)
# These have one for each axis: the density of the unexplained wrench, in N√s and N m√s; its
# least; how long it takes to become a disturbance; how far innovations have lately persisted;
# and the worst fault's acceleration.
WRENCH_LEVEL, LEAST_WRENCH, WANDERS_IN_S, BURST, REACH = range(6, 11)
NOISE_ROWS = 11


@compiled
def judge(table: Array, error: Array, variance: Array, elapsed_s: float) -> tuple[Array, Array]:
    """For each value whether to use it, and whether the estimate must jump to it.

    An innovation that a fault could cause is passed over once, in case it is a spike. One that no
    fault could cause is refused until it ends, or has lasted so long that it must be true.
    """
    used, gives_way = np.zeros(12), np.zeros(12)
    for part in range(4):
        squared, beyond, measured = 0.0, False, False
        since_s = elapsed_s + min(table[_DOUBTED_S, part], _SKIP_ONCE_WITHIN_S)
        for value in range(3 * part, 3 * part + 3):
            if abs(error[value]) >= 0.0:
                measured = True
                squared += error[value] ** 2 / variance[value]
                possible = table[REACH, value % 6] * since_s * (1.0 if part > 1 else since_s + 0.5)
                beyond |= abs(error[value]) > possible + 6.0 * math.sqrt(variance[value])
        if not measured:
            continue
        is_outlier = squared > _OUTLIER and table[SAMPLES, 3 * part] > 5
        is_first = table[_DOUBTED_S, part] == 0.0
        table[_DOUBTED_S, part] = table[_DOUBTED_S, part] + elapsed_s if is_outlier else 0.0
        table[_UNREACHABLE, part] = is_outlier and (beyond or table[_UNREACHABLE, part] > 0.0)
        if table[_UNREACHABLE, part]:
            if table[_DOUBTED_S, part] > _GIVE_WAY_S[part] and not is_first:
                table[_DOUBTED_S, part] = table[_UNREACHABLE, part] = 0.0
                for value in range(3 * part, 3 * part + 3):
                    gives_way[value] = abs(error[value]) >= 0.0
        elif not (is_outlier and is_first and elapsed_s < _SKIP_ONCE_WITHIN_S):
            for value in range(3 * part, 3 * part + 3):
                used[value] = abs(error[value]) >= 0.0
    return used, gives_way


@compiled
def learn(table: Array, used: Array, error: Array, variance: Array, elapsed_s: float) -> None:
    """Innovations that scatter mean noisier sensors; ones that persist, rougher water.

    A burst of them is a fault, a tug or a knock, which the disturbance must take up at once.
    """
    for value in range(12):
        if not used[value]:
            continue
        raw = error[value] / math.sqrt(variance[value])
        innovation, last = min(max(raw, -3.0), 3.0), table[_LAST_INNOVATION, value]
        table[_LAST_INNOVATION, value] = innovation
        table[SAMPLES, value] += 1.0
        weight = 1.0 / min(table[SAMPLES, value] / 3.0 + 3.0, _SENSOR_MEMORY)
        growth = 1.0 + weight * (0.5 * (innovation - last) ** 2 - 1.0)
        learned = table[SENSOR_VARIANCE, value] * growth
        table[SENSOR_VARIANCE, value] = max(learned, table[LEAST_VARIANCE, value])
        if value >= 6:
            axis, least = value - 6, table[LEAST_WRENCH, value - 6]
            excess = innovation * last - _USUAL_CORRELATION
            level = table[WRENCH_LEVEL, axis] * math.exp(
                min(elapsed_s, 0.2) * _LEVEL_PER_S * excess
            )
            most = max(100.0 * least, table[WRENCH_LEVEL, axis])  # a file may start it higher
            table[WRENCH_LEVEL, axis] = min(max(level, least), most)
            persistent = min(max(raw * last, 0.0), _MOST_BURST)
            share = min(elapsed_s / _BURST_S, 0.5)
            table[BURST, axis] += share * (persistent - table[BURST, axis])
