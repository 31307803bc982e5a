"""A vehicle's natural speeds and times. Steps, horizons and gains follow from these."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.model.dynamics import Dynamics

_LONGEST_STEP_S = 1.0
# With no drag there is no top speed; take the one reached over a metre, or a quarter turn.
_RUN_UP = np.array([1.0, 1.0, 1.0, math.pi / 2, math.pi / 2, math.pi / 2])


def gross_wrench(dynamics: Dynamics) -> Array:
    """(2, 6): the most that thrust can give against and along each axis, whatever else it does."""
    ends = [dynamics.wrench_per_n * end for end in (dynamics.force_low_n, dynamics.force_high_n)]
    gross = np.zeros((2, 6))
    gross[:, dynamics.axes] = np.array(
        [-np.minimum(*ends).sum(axis=1), np.maximum(*ends).sum(axis=1)]
    )[:, dynamics.axes]
    return np.maximum(gross, 0.0)


def top_speeds(dynamics: Dynamics, wrench: Array | None = None) -> Array:
    """On each axis, in m/s and rad/s, under this wrench; by default the most there is."""
    push = gross_wrench(dynamics).max(axis=0) if wrench is None else wrench
    linear, quadratic = dynamics.linear_drag.diagonal(), dynamics.quadratic_drag.diagonal()
    damping = linear + np.sqrt(linear**2 + 4 * quadratic * push)
    after_run_up = np.sqrt(2 * _RUN_UP * push / dynamics.mass.diagonal())
    speeds = np.divide(2 * push, damping, out=after_run_up.copy(), where=damping > 0)
    speeds[3:] = np.minimum(speeds, after_run_up)[3:]
    return np.asarray(speeds)


def top_speed_mps(dynamics: Dynamics) -> float:
    speeds = top_speeds(dynamics)
    return float(speeds[:2].max() or speeds[2])


def travel_time_s(dynamics: Dynamics, offset_m: Array, turn_rad: float = math.pi) -> float:
    """Roughly how long it takes to turn and then cover this offset, from rest to rest."""
    push = gross_wrench(dynamics).max(axis=0)
    speeds, masses = top_speeds(dynamics, push), dynamics.mass.diagonal()
    dragged = dynamics.linear_drag.diagonal() + dynamics.quadratic_drag.diagonal() > 0

    def along(axis: int, distance: float) -> float:
        if push[axis] == 0:
            return 0.0
        coasting_s = distance / speeds[axis] if dragged[axis] else 0.0
        return math.hypot(2 * math.sqrt(distance * masses[axis] / push[axis]), coasting_s)

    level_s = along(int(speeds[:2].argmax()), math.hypot(offset_m[0], offset_m[1]))
    return max(along(5, turn_rad) + level_s, along(2, abs(offset_m[2])))


def growth_rate_per_s(dynamics: Dynamics, speed_mps: float) -> float:
    """How fast the Munk moment turns the hull broadside at this speed, unless thrust stops it."""
    masses, linear = dynamics.mass.diagonal(), dynamics.linear_drag.diagonal()
    fastest = 0.0
    for axis in [axis for axis in dynamics.axes if axis >= 3]:
        first, second = (other for other in range(3) if other != axis - 3)
        stiffness = abs(masses[first] - masses[second]) * speed_mps**2
        stiffness -= dynamics.righting_nm[2] if axis < 5 else 0.0
        half_damping = linear[axis] / masses[axis] / 2
        growth = math.sqrt(half_damping**2 + max(stiffness, 0.0) / masses[axis]) - half_damping
        fastest = max(fastest, growth)
    return fastest


def rollout_step_s(dynamics: Dynamics) -> float:
    """The longest step at which `exponential_step` follows all that is not plain drag."""
    speeds = top_speeds(dynamics)
    rates_per_s = [*speeds[3:], growth_rate_per_s(dynamics, speeds[:3].max())]
    for axis in () if dynamics.planar else (3, 4):
        stiffness = float(np.linalg.norm(dynamics.righting_nm))
        swinging = math.sqrt(stiffness / dynamics.mass[axis, axis])
        creeping = stiffness / max(dynamics.linear_drag[axis, axis], 1e-12)
        rates_per_s.append(min(swinging, creeping))
    return float(min(_LONGEST_STEP_S, 0.45 / max(*rates_per_s, 1e-9)))
