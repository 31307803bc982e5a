"""What only looks like a fault: the surface, being held, and a growing weight."""

import math
from collections import deque

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis import motion
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.response import FORCES, MOTION, THRUST
from limphome.model import scales
from limphome.model.vehicle import Vehicle

LOOK_EVERY_S = 0.5
_DRAWS_AIR_ABOVE_M, _ALOFT_M = 0.45, -1.5  # any higher, and depth does not count from the surface
_SAME_DEPTH_M = 0.03
_HELD_FOR_S = 1.0
_HARD_PUSH = 0.7  # of the response's scale, which is half of full thrust
_WEIGHED_OVER_S = 4.0
_HEAVIER_BY_WEIGHT, _HEAVIER_BY_THRUST = 0.025, 0.1  # whichever is less


class Surface:
    """Which propellers may draw air. A boat's are built not to."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._places_m = np.array([keys.position_m for keys in vehicle.file.thruster])
        self._has_one = vehicle.dynamics.is_submersible
        self._depths_m = np.full(len(self._places_m), np.nan)
        self.is_near = np.zeros(len(self._places_m), np.bool_)

    def observe(self, values: Array) -> None:
        if self._has_one:
            down = values[motion.DOWN : motion.DEPTH]
            self._depths_m = values[motion.DEPTH] + self._places_m @ down
            self.is_near = (self._depths_m < _DRAWS_AIR_ABOVE_M) & (self._depths_m > _ALOFT_M)

    def vouches(self, witness: int, index: int) -> bool:
        """One that pushes shows that another is in the water, unless that one is higher."""
        is_no_deeper = self._depths_m[witness] <= self._depths_m[index] + _SAME_DEPTH_M
        return bool(is_no_deeper or not self.is_near[index])


class Balance:
    """The linear forces, as accelerations and averaged over a moment."""

    def __init__(self, vehicle: Vehicle, per_n: Array, scale: Array) -> None:
        dynamics = vehicle.dynamics
        self._per_n, self._scale, self._dynamics = per_n[:3], scale[:3], dynamics
        self._masses = dynamics.mass.diagonal()[:3]
        self._speeds_mps = scales.top_speeds(dynamics, scale * dynamics.mass.diagonal())[:3]
        weight_n = vehicle.file.body.mass_kg * vehicle.file.gravity_mps2
        lift_n = scales.gross_wrench(dynamics)[0, 2] or math.inf
        self._telling_n = min(_HEAVIER_BY_WEIGHT * weight_n, _HEAVIER_BY_THRUST * lift_n)
        self._blocked_s = 0.0
        self._usual = np.array([0.6, 0.8])  # of the file's force and speed, under hard thrust
        self._weighings: deque[tuple[float, float]] = deque()
        self._lightest_n, self._told_n, self._was_over_n = math.inf, 0.0, -math.inf

    @property
    def is_held(self) -> bool:
        return self._blocked_s >= _HELD_FOR_S

    @property
    def is_free(self) -> bool:
        return self._blocked_s == 0.0

    def observe(self, rows: Array, gains: Array, can_weigh: bool) -> float | None:
        """Returns the weight gained, in newtons, when there is news of it."""
        mean = rows.mean(axis=0)
        force_n = mean[FORCES:].reshape(versions.VERSIONS, -1)[versions.FILED]
        pushed, shown = self._per_n @ (gains[0] * force_n + gains[1]), mean[THRUST : THRUST + 3]
        values = mean[MOTION:THRUST]
        velocity_mps = values[motion.VELOCITY : motion.VELOCITY + 3]
        effort = pushed / self._scale
        size = math.sqrt(effort @ effort)
        is_blocked = False
        if size > _HARD_PUSH and values[motion.HAS_VELOCITY] == 1.0:
            felt = np.nan_to_num(shown / self._scale) @ effort / size**2
            way = velocity_mps / self._speeds_mps @ effort / size**1.5
            is_blocked = felt < 0.35 * self._usual[0] and way < 0.6 * self._usual[1]
            if not is_blocked:
                self._usual += 0.05 * (np.clip((felt, way), 0.3, 1.0) - self._usual)
        change_s = LOOK_EVERY_S if is_blocked else -LOOK_EVERY_S / 4
        self._blocked_s = min(max(self._blocked_s + change_s, 0.0), _HELD_FOR_S)
        if not (can_weigh and self._dynamics.is_submersible and np.isfinite(shown).all()):
            self._weighings.clear()
            return None
        down = values[motion.DOWN : motion.DEPTH] * self._masses
        drag = self._dynamics.quadratic_drag.diagonal()[:3] / self._masses * velocity_mps**2
        doubt_n = 0.25 * abs(down @ pushed) + 0.5 * (
            np.abs(down) @ drag + 0.1 * self._masses @ drag
        )
        self._weighings.append((down @ (shown - pushed), doubt_n))
        return self._weigh() if len(self._weighings) * LOOK_EVERY_S >= _WEIGHED_OVER_S else None

    def _weigh(self) -> float | None:
        """Twice running, it must be surely heavier than it surely once was."""
        weight_n, doubt_n = np.median(self._weighings, axis=0).tolist()
        self._weighings.clear()
        self._lightest_n = min(self._lightest_n, weight_n + doubt_n)
        over_n, self._was_over_n = self._was_over_n, weight_n - doubt_n - self._lightest_n
        if min(over_n, self._was_over_n) < max(self._telling_n, 2 * self._told_n):
            return None
        self._told_n = self._was_over_n
        return float(weight_n - self._lightest_n)
