"""What the filter's straight-line view of the model leaves out.

Drag is a product of two unknowns, its coefficient and the current, and the Munk moment likewise.
While both are uncertain that product's error is newtons, and it varies as the vehicle turns. A
filter that ignored it would read the variation as information, and grow sure of wrong figures.
"""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.health.prediction import CURRENT, LINEAR_DRAG, MASS, QUADRATIC_DRAG, Nominal
from limphome.model import equations as eq
from limphome.model.state import read_motion

_VARIES_IN_S = 5.0
_BRISK_MPS, _BRISK_RPS = 0.15, 0.06


@compiled
def curvature_drift(nominal: Nominal, unknowns: Array, state: Array, covariance: Array) -> Array:
    """The variance a second, on each axis, of a random walk in the wrench that covers it."""
    _, attitude, ground = read_motion(state)
    through = eq.add3(ground[:3], -1.0, eq.to_body(attitude, eq.triple_at(unknowns, CURRENT)))
    values, flow, drift = nominal.values, np.zeros(3), np.zeros(6)
    for axis in range(3):  # the current's variance along each body axis
        way = eq.to_ned(attitude, (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)))
        for i in range(3):
            for j in range(3):
                flow[axis] += way[i] * covariance[CURRENT + i, CURRENT + j] * way[j]
    for axis in range(3):
        linear, quadratic = values[eq.LINEAR_DRAG + 7 * axis], values[eq.QUADRATIC_DRAG + 7 * axis]
        slope = 2.0 * quadratic * through[axis]
        drift[axis] = flow[axis] * (
            2.0 * quadratic**2 * flow[axis]
            + slope**2 * covariance[QUADRATIC_DRAG + axis, QUADRATIC_DRAG + axis]
            + linear**2 * covariance[LINEAR_DRAG + axis, LINEAR_DRAG + axis]
        )
        a, b = (axis + 1) % 3, (axis + 2) % 3
        mass_a, mass_b = values[eq.MASS + 7 * a], values[eq.MASS + 7 * b]
        unsure = (
            mass_a**2 * covariance[MASS + a, MASS + a] + mass_b**2 * covariance[MASS + b, MASS + b]
        )
        drift[3 + axis] = (mass_a - mass_b) ** 2 * flow[a] * flow[b] + unsure * (
            through[a] ** 2 * flow[b] + through[b] ** 2 * flow[a]
        )
    # At rest the error stays as it is, and a wandering wrench would only make the thrust restless.
    speed_mps = math.sqrt(ground[0] ** 2 + ground[1] ** 2 + ground[2] ** 2)
    stirring = (speed_mps / _BRISK_MPS) ** 2 + (ground[5] / _BRISK_RPS) ** 2
    return drift * (min(stirring, 1.0) / _VARIES_IN_S)
