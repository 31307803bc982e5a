"""How hard steady travel is on a hull: the thrust that it takes, and the tilt that it causes.

Where an axis is left to buoyancy, thrust off the centre tilts the hull, and the Munk moment tilts
it further. Nothing can push back, so the controller must choose a speed and a heading that do not.
"""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model import equations as eq

LEVEL_RAD = math.radians(6.0)  # steady tilt; gusts and waves come on top
# Rows of the table of limits, which has a column for each axis: the moments in roll and in pitch
# that come with a unit of wrench; those of stuck thrusters; 1 for an axis left to buoyancy; and
# the most wrench against and along the axis.
TILTING, STUCK, PASSIVE, MOST = 0, 2, 3, 4
LIMIT_ROWS = 6
_SPEED_STEPS = 8


@compiled
def _steady_wrench(
    body: eq.GeneralBody, attitude: eq.Quaternion, ground_ned_mps: eq.Triple
) -> eq.Six:
    through = eq.add3(ground_ned_mps, -1.0, eq.triple_at(body.values, eq.CURRENT_NED))
    velocity = eq.to_body(attitude, through) + (0.0, 0.0, 0.0)  # noqa: RUF005
    wrench = eq.coriolis_wrench(velocity, eq.times_mass(body, velocity))
    wrench = eq.add6(wrench, 1.0, eq.drag_wrench(body, velocity))
    wrench = eq.add6(wrench, -1.0, eq.restoring_wrench(body, attitude))
    return eq.add6(wrench, -1.0, eq.six_at(body.values, eq.BIAS_WRENCH))


@inlined
def tilting_nm(limits: Array, axis: int, wrench: eq.Six) -> float:
    """The moment about roll (3) or pitch (4) that comes with giving this wrench."""
    total = 0.0
    for other, value in enumerate(wrench):
        total += limits[TILTING + axis - 3, other] * value
    return total


@inlined
def level_at(heading_rad: float) -> eq.Quaternion:
    return math.cos(0.5 * heading_rad), 0.0, 0.0, math.sin(0.5 * heading_rad)


@compiled
def _tilt_strain(
    body: eq.GeneralBody, limits: Array, heading_rad: float, ground_ned_mps: eq.Triple
) -> float:
    """Over 1 if, at the tilt that still counts as level, the hull would go on tilting."""
    worst, righting_nm = 0.0, body.values[eq.RIGHTING_MOMENT + 2] * LEVEL_RAD
    for axis in range(3, 5):
        for side in range(2 * int(limits[PASSIVE, axis])):
            sign = 2.0 * side - 1.0
            sine = sign * math.sin(0.5 * LEVEL_RAD)
            tilt = math.cos(0.5 * LEVEL_RAD), sine * (axis == 3), sine * (axis == 4), 0.0
            wrench = _steady_wrench(body, eq.multiply(level_at(heading_rad), tilt), ground_ned_mps)
            net_nm = tilting_nm(limits, axis, wrench) + limits[STUCK, axis] - wrench[axis]
            worst = max(worst, 1.0 + sign * net_nm / righting_nm)
    return worst


@compiled
def level_share(
    body: eq.GeneralBody, limits: Array, heading_rad: float, ground_ned_mps: eq.Triple, least: float
) -> float:
    """The share of this velocity, from `least` up, at which the hull stays level."""
    before = allowed = 1.0
    for step in range(_SPEED_STEPS + 1):
        share = least + (1.0 - least) * step / _SPEED_STEPS
        velocity = eq.add3((0.0, 0.0, 0.0), share, ground_ned_mps)
        strain = _tilt_strain(body, limits, heading_rad, velocity)
        if step == 0:  # speed is not given up for a tilt that it does not cause
            allowed = max(strain + 1e-6, 1.0)
        elif strain > allowed:
            return share - (1.0 - least) / _SPEED_STEPS * (strain - allowed) / (strain - before)
        before = strain
    return 1.0


@compiled
def strains(
    body: eq.GeneralBody, limits: Array, headings_rad: Array, ground_ned_mps: Array
) -> Array:
    """For each heading: the share of level thrust that this velocity takes, and its tilt strain."""
    result, velocity = np.zeros((2, len(headings_rad))), eq.triple_at(ground_ned_mps, 0)
    for at, heading_rad in enumerate(headings_rad):
        wrench = _steady_wrench(body, level_at(heading_rad), velocity)
        for axis in (0, 1, 5):
            most = limits[MOST + (wrench[axis] > 0.0), axis]
            result[0, at] += (wrench[axis] / most) ** 2 if most else 0.0
        result[0, at] = math.sqrt(result[0, at])
        result[1, at] = _tilt_strain(body, limits, heading_rad, velocity)
    return result
