"""Why thrust as a whole does not move the vehicle: it is held, or the motors have no power."""

import math
from collections import deque
from enum import Enum

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis import evidence, motion
from limphome.diagnosis.balance import Balance
from limphome.model import scales
from limphome.model.dynamics import Dynamics

# More than navigation wanders, or a hull rocks, while the vehicle lies on the bottom.
_DRIFTS_M, _DRIFTS_WITHIN_S, _DRIFTS_MPS = 0.4, 8.0, 0.04
_HARD_PUSH = 0.6  # of the response's scale, which is half of full thrust
_RESISTED_FOR_S, _STOPPED_FOR_S = 1.0, 8.0
_FREE_AFTER_S = 3.0
_RESISTED_SIGMAS = 4.0


class Condition(Enum):
    FREE = "free"
    HELD = "held"  # hard thrust makes no way, and no thruster is at fault
    SILENT = "silent"  # no thruster answers: it is held fast, out of the water or without power
    NO_POWER = "no power"  # no thruster answers, and it drifts


class Restraint:
    def __init__(self, dynamics: Dynamics, scale: Array) -> None:
        self._in_fluid, self._scale = dynamics.in_fluid, scale[:3]
        self._speeds_mps = scales.top_speeds(dynamics, scale * dynamics.mass.diagonal())[:3] + 1e-9
        self._scatter = np.full(3, 0.5**2)  # of the unexplained force, in the scale's units
        self._swings_m = 0.4 + 3.0 * np.linalg.norm(dynamics.wrench_per_n[3:], axis=0).max()
        self.reset()

    def reset(self) -> None:
        self.condition, self._is_silent, self._is_sure = Condition.FREE, False, False
        self._silent_s = math.inf
        self._blocked = 0.0  # it counts as held at 1, and as free again at 0
        self._track: deque[tuple[float, list[float], float]] = deque()

    def hear(self, is_silent: bool, is_sure: bool) -> None:
        """After each test: whether every thruster has now failed its last one."""
        self._is_silent, self._is_sure = is_silent, is_sure

    def observe(self, balance: Balance, elapsed_s: float) -> None:
        """It is held if something takes up a hard push at once, or if it makes no way for long."""
        effort, felt = balance.pushed[:3] / self._scale, balance.shown[:3] / self._scale
        left = np.nan_to_num(felt - effort)
        size, rate_per_s = math.sqrt(effort @ effort), -1 / _FREE_AFTER_S
        if size > _HARD_PUSH and balance.values[motion.HAS_VELOCITY] == 1.0:
            way = balance.values[motion.VELOCITY :][:3] / self._speeds_mps @ effort / size**1.5
            resisted, sigma = -left @ effort / size, math.sqrt(self._scatter @ effort**2) / size
            if way < 0.6 and resisted > max(0.62 * size, _RESISTED_SIGMAS * sigma):
                rate_per_s = 1 / _RESISTED_FOR_S
            elif way < 0.12:
                rate_per_s = 1 / _STOPPED_FOR_S
        if rate_per_s < 0:
            self._scatter += (
                0.3 * elapsed_s * (np.minimum(left**2, 6 * self._scatter) - self._scatter)
            )
        self._blocked = min(max(self._blocked + rate_per_s * elapsed_s, 0.0), 1.0)

    def review(self, time_s: float, is_in_doubt: bool, is_afloat: bool, state: Array) -> str:
        """Returns what there is to tell. At the surface, air explains silence."""
        before, track = self.condition, self._track
        track.append((time_s, state[:3].tolist(), math.hypot(*state[7:10].tolist())))
        while time_s - track[0][0] > _DRIFTS_WITHIN_S:
            track.popleft()
        self._silent_s = min(self._silent_s, time_s) if self._is_silent else math.inf
        is_long = time_s - self._silent_s >= _DRIFTS_WITHIN_S * self._in_fluid
        is_adrift = is_long and self._has_moved(_DRIFTS_M)
        if is_adrift and self._is_sure and not is_afloat:
            self.condition = Condition.NO_POWER
            return evidence.NO_POWER
        if self._is_silent:
            self.condition = Condition.SILENT
            return evidence.NOTHING_ANSWERS * (before is not Condition.SILENT)
        if before is Condition.FREE and self._blocked > 0.95 and not (is_in_doubt or is_afloat):
            self.condition = Condition.HELD
            return evidence.HELD
        if before is not Condition.FREE and self._blocked == 0.0:
            self.condition = Condition.FREE
            return evidence.FREE_AGAIN
        return ""

    @property
    def has_travelled(self) -> bool:
        """Lately, and farther than it could swing about a point of its hull."""
        return self._has_moved(self._swings_m)

    def _has_moved(self, least_m: float) -> bool:
        """By position and velocity both, since either may be wrong. Nothing holds a free-flyer."""
        track = self._track
        moving = sum(speed_mps > _DRIFTS_MPS for *_, speed_mps in track) > 0.8 * len(track)
        return not self._in_fluid or (moving and math.dist(track[-1][1], track[0][1]) > least_m)
