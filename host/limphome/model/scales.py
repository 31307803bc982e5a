"""A vehicle's natural speeds and times. Steps, horizons and gains follow from these."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.model.dynamics import PLANAR_AXES, Dynamics

_LONGEST_STEP_S = 1.0
# With no drag there is no top speed; take the one reached over a metre, or a quarter turn.
_RUN_UP = (1.0, 1.0, 1.0, math.pi / 2, math.pi / 2, math.pi / 2)


@compiled
def _gross_wrench(wrench_per_n: Array, low_n: Array, high_n: Array, planar: bool) -> Array:
    gross = np.zeros((2, 6))
    for axis in range(6):
        if planar and axis not in PLANAR_AXES:
            continue
        against = along = 0.0
        for at in range(len(low_n)):
            ends = wrench_per_n[axis, at] * low_n[at], wrench_per_n[axis, at] * high_n[at]
            against, along = against - min(ends), along + max(ends)
        gross[0, axis], gross[1, axis] = max(against, 0.0), max(along, 0.0)
    return gross


def gross_wrench(dynamics: Dynamics) -> Array:
    """(2, 6): the most that thrust can give against and along each axis, whatever else it does."""
    return _gross_wrench(
        dynamics.wrench_per_n, dynamics.force_low_n, dynamics.force_high_n, dynamics.planar
    )


def _pushes(dynamics: Dynamics, share: float = 1.0) -> list[float]:
    return [share * most for most in map(max, *gross_wrench(dynamics).tolist())]


def _top_speed(dynamics: Dynamics, axis: int, push: float) -> float:
    linear = dynamics.linear_drag.item(axis, axis)
    damping = linear + math.sqrt(linear**2 + 4 * dynamics.quadratic_drag.item(axis, axis) * push)
    after_run_up = math.sqrt(2 * _RUN_UP[axis] * push / dynamics.mass.item(axis, axis))
    if damping <= 0:
        return after_run_up
    return min(2 * push / damping, after_run_up if axis >= 3 else math.inf)


def top_speeds(dynamics: Dynamics, wrench: Array | None = None) -> Array:
    """On each axis, in m/s and rad/s, under this wrench; by default the most there is."""
    pushes = _pushes(dynamics) if wrench is None else wrench.tolist()
    return np.array([_top_speed(dynamics, axis, push) for axis, push in enumerate(pushes)])


def top_speed_mps(dynamics: Dynamics) -> float:
    speeds = top_speeds(dynamics)
    return float(speeds[:2].max() or speeds[2])


def travel_time_s(
    dynamics: Dynamics, offset_m: Array, turn_rad: float = math.pi, share_of_thrust: float = 1.0
) -> float:
    """Roughly how long it takes to turn and then cover this offset, from rest to rest."""
    pushes = _pushes(dynamics, share_of_thrust)

    def along(axis: int, distance: float) -> float:
        push = pushes[axis]
        if push == 0:
            return 0.0
        is_dragged = dynamics.linear_drag.item(axis, axis) or dynamics.quadratic_drag[axis, axis]
        coasting_s = distance / _top_speed(dynamics, axis, push) if is_dragged else 0.0
        return math.hypot(
            2 * math.sqrt(distance * dynamics.mass.item(axis, axis) / push), coasting_s
        )

    north_m, east_m, down_m = offset_m.tolist()
    faster = max((0, 1), key=lambda axis: _top_speed(dynamics, axis, pushes[axis]))
    level_s = along(faster, math.hypot(north_m, east_m))
    return max(along(5, turn_rad) + level_s, along(2, abs(down_m)))


def growth_rate_per_s(dynamics: Dynamics, speed_mps: float) -> float:
    """How fast the Munk moment turns the hull broadside at this speed, unless thrust stops it."""
    masses, linear = dynamics.mass.diagonal().tolist(), dynamics.linear_drag.diagonal().tolist()
    fastest = 0.0
    for axis in [axis for axis in dynamics.axes if axis >= 3]:
        first, second = (other for other in range(3) if other != axis - 3)
        stiffness = abs(masses[first] - masses[second]) * speed_mps**2
        stiffness -= dynamics.righting_nm.item(2) if axis < 5 else 0.0
        half_damping = linear[axis] / masses[axis] / 2
        growth = math.sqrt(half_damping**2 + max(stiffness, 0.0) / masses[axis]) - half_damping
        fastest = max(fastest, growth)
    return fastest


def rollout_step_s(dynamics: Dynamics) -> float:
    """The longest step at which `exponential_step` follows all that is not plain drag."""
    speeds, stiffness = top_speeds(dynamics).tolist(), math.hypot(*dynamics.righting_nm.tolist())
    rates_per_s = [*speeds[3:], growth_rate_per_s(dynamics, max(speeds[:3]))]
    for axis in () if dynamics.planar else (3, 4):
        swinging = math.sqrt(stiffness / dynamics.mass[axis, axis])
        creeping = stiffness / max(dynamics.linear_drag[axis, axis], 1e-12)
        rates_per_s.append(min(swinging, creeping))
    return float(min(_LONGEST_STEP_S, 0.45 / max(*rates_per_s, 1e-9)))
