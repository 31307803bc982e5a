"""Shares a demanded wrench among the thrusters, within their bounds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import daqp
import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.errors import InputError
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.planning.rollouts import idle_force_n, usable_thrusters

# A demand that is too large is scaled down by group, so that each group keeps its direction:
# level motion (surge, sway, yaw), heave, and tilt (roll, pitch).
_GROUP_OF_AXIS = np.array([0, 0, 1, 2, 2, 0])
_PRIORITY = np.array([1.0, 4.0, 16.0])
_EXACTNESS = 1e5
_THRIFT = 1e-4
_PASSIVE_TILT_RAD = 0.35
LEAST_USEFUL_SHARE = 0.04


class Allocation(NamedTuple):
    force_n: Array  # for each thruster
    shortfall: Array  # the demanded wrench less the one given


class Allocator:
    """Steers the given axes. Buoyancy holds any other tilt axis, and is not overpowered."""

    def __init__(
        self, dynamics: Dynamics, axes: Sequence[int], max_tilt_rad: float = np.pi
    ) -> None:
        self.axes, self._max_tilt_rad = tuple(axes), max_tilt_rad
        self._wrench_per_n = dynamics.wrench_per_n
        self._usable = usable_thrusters(dynamics)
        self._idle_n = idle_force_n(dynamics)
        self._fixed_n = self._idle_n.copy()
        self._fixed_n[self._usable] = 0.0
        fixed_wrench = dynamics.wrench_per_n @ self._fixed_n
        low_n, high_n = dynamics.force_low_n[self._usable], dynamics.force_high_n[self._usable]
        self._unit_n = np.maximum(high_n, -low_n)
        columns = dynamics.wrench_per_n[:, self._usable] * self._unit_n

        # Each axis counts in shares of what the thrusters could give on it.
        gross = np.abs(columns).sum(axis=1)
        steered = np.isin(range(6), axes) & (gross > 1e-9 * gross.max(initial=0.0))
        self._per_unit = np.divide(1.0, gross, out=np.zeros(6), where=steered)
        self._columns = np.ascontiguousarray(columns * self._per_unit[:, None])  # one signature
        self._offset = fixed_wrench * self._per_unit

        passive = [axis for axis in (3, 4) if axis in dynamics.axes and axis not in axes]
        most_nm = max(dynamics.righting_nm[2], 0.0) * min(_PASSIVE_TILT_RAD, 0.4 * max_tilt_rad)
        passive = [axis for axis in passive if gross[axis] > most_nm]
        self._tilting = np.hstack([columns[passive], np.zeros((len(passive), 3))])
        # Idle thrust must stay feasible, even if a stuck thruster alone tilts it too far.
        room_nm = np.maximum(most_nm, np.abs(fixed_wrench[passive]))
        self._lower = np.r_[low_n / self._unit_n, np.zeros(3), -room_nm - fixed_wrench[passive]]
        self._upper = np.r_[high_n / self._unit_n, np.ones(3), room_nm - fixed_wrench[passive]]

    def refitted(self, dynamics: Dynamics) -> "Allocator":
        return Allocator(dynamics, self.axes, self._max_tilt_rad)

    def allocate(self, wrench: ArrayLike) -> Allocation:
        """For a wrench in body axes: three forces in N, then three moments in N m."""
        demand = np.asarray(wrench, dtype=np.float64)
        if demand.shape != (6,) or not math.isfinite(demand @ demand):
            raise InputError(f"the demand is {wrench!r}. Give six finite numbers.")
        hessian, gradient = _least_squares(self._columns, demand * self._per_unit, self._offset)
        solution, _, status, _ = daqp.solve(
            hessian, gradient, self._tilting, self._upper, self._lower
        )
        force_n = self._idle_n.copy()
        if status > 0:
            force_n[self._usable] = _forces_n(solution, self._lower, self._upper, self._unit_n)
        return Allocation(force_n, demand - self._wrench_per_n @ force_n)

    def pure_wrench(self) -> Array:
        """(2, 6): the most it can give against and along each axis, with no push on the others."""
        most = np.zeros((2, 6))
        for axis in np.flatnonzero(self._per_unit):
            for side, sign in enumerate((-1.0, 1.0)):
                demand = np.eye(6)[axis] * sign / self._per_unit[axis]
                given = (demand - self.allocate(demand).shortfall) * self._per_unit
                if np.abs(np.delete(given, axis)).max() < 0.01:
                    most[side, axis] = max(sign * given[axis], 0.0) / self._per_unit[axis]
        return most


def full_allocator(dynamics: Dynamics, max_tilt_rad: float = np.pi) -> Allocator | None:
    """One that can push either way on each axis that needs it; None if underactuated."""
    gross = scales.gross_wrench(dynamics).max(axis=0)
    rights_itself = not dynamics.planar and dynamics.righting_nm[2] > 0
    for passive in ((), (4,), (3,), (3, 4)) if rights_itself else ((),):
        axes = [axis for axis in dynamics.axes if axis not in passive]
        allocator = Allocator(dynamics, axes, max_tilt_rad)
        weakest = allocator.pure_wrench().min(axis=0)
        if (weakest[axes] > LEAST_USEFUL_SHARE * gross[axes]).all():
            return allocator
    return None


def position_allocator(dynamics: Dynamics, max_tilt_rad: float = np.pi) -> Allocator:
    """For an underactuated vehicle: it steers position alone, and lets the heading go."""
    return Allocator(dynamics, [axis for axis in dynamics.axes if axis < 3], max_tilt_rad)


def best_allocator(dynamics: Dynamics) -> Allocator:
    return full_allocator(dynamics) or position_allocator(dynamics)


@compiled
def _least_squares(columns: Array, demand: Array, offset: Array) -> tuple[Array, Array]:
    """The quadratic cost over each thruster's share, then each group's scale."""
    count = columns.shape[1]
    largest = np.ones(3)
    for axis in range(6):
        largest[_GROUP_OF_AXIS[axis]] = max(largest[_GROUP_OF_AXIS[axis]], abs(demand[axis]))
    hessian, gradient = np.zeros((count + 3, count + 3)), np.zeros(count + 3)
    row = np.empty(count + 3)
    for axis in range(6):
        group = _GROUP_OF_AXIS[axis]
        for at in range(count + 3):
            row[at] = columns[axis, at] if at < count else 0.0
        row[count + group] = -demand[axis] / largest[group]
        for i in range(count + 3):
            gradient[i] += _EXACTNESS * row[i] * offset[axis]
            for j in range(count + 3):
                hessian[i, j] += _EXACTNESS * row[i] * row[j]
    for at in range(count):
        hessian[at, at] += _THRIFT
    for group in range(3):
        hessian[count + group, count + group] += _PRIORITY[group]
        gradient[count + group] -= _PRIORITY[group] * 1.001  # past 1, so that thrift costs nothing
    return hessian, gradient


@compiled
def _forces_n(solution: Array, lower: Array, upper: Array, unit_n: Array) -> Array:
    force_n = np.empty(len(unit_n))
    for at in range(len(unit_n)):
        share = min(max(solution[at], lower[at]), upper[at])
        force_n[at] = share * unit_n[at] if abs(share) > 1e-5 else 0.0
    return force_n
