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
_SWINGS_LEVERS = 3.0
# Of the response's scale, which is half of full thrust. Stemming a current takes a firm push too.
_FIRM_PUSH, _HARD_PUSH = 0.4, 1.3
_SLOWED, _STOPPED = 0.6, 0.15  # of the speed that the push should give
_RESISTED_SHARE, _RESISTED_SIGMAS = 0.6, 4.0
_RESISTED_FOR_S, _STOPPED_FOR_S, _FREE_AFTER_S, _USUAL_OVER_S = 1.0, 8.0, 3.0, 4.0
_UNDER_WAY_MPS, _DRAGGED_FOR_S = 0.2, 2.5  # while it still moves, that must outlast a tether's tug


class Condition(Enum):
    FREE = "free"
    HELD = "held"  # thrust makes no way, and no thruster is at fault
    SILENT = "silent"  # no thruster answers: it is held fast, out of the water or without power
    NO_POWER = "no power"  # no thruster answers, and it drifts


class Silence(Enum):
    """What the latest tests showed of the thrusters as a whole."""

    NONE = "none"
    SOME = "some"  # several read poorly, and the vehicle has stayed where it was
    ALL = "all"
    PROVEN = "proven"  # all, and it cannot be the sensors' doing


class Restraint:
    def __init__(self, dynamics: Dynamics, scale: Array) -> None:
        self._in_fluid, self._scale = dynamics.in_fluid, scale[:3]
        self._speeds_mps = scales.top_speeds(dynamics, scale * dynamics.mass.diagonal())[:3] + 1e-9
        lever_m = float(np.linalg.norm(dynamics.wrench_per_n[3:], axis=0).max())
        self._swings_m = _DRIFTS_M + _SWINGS_LEVERS * lever_m
        # The unexplained force's usual size and its variance, in the scale's units.
        self._usual, self._scatter = np.zeros(3), np.full(3, 0.25)
        self._track: deque[tuple[float, list[float], float]] = deque()  # time, place and speed
        self.reset()

    def reset(self) -> None:
        self.condition, self.silence = Condition.FREE, Silence.NONE
        self._silent_s = math.inf
        self._blocked = 0.0  # it counts as held at 1, and as free again at 0

    def observe(self, time_s: float, balance: Balance, state: Array, elapsed_s: float) -> None:
        """It is held if something takes up a firm push at once, or a hard one makes no way."""
        self._track.append((time_s, state[:3].tolist(), math.hypot(*state[7:10].tolist())))
        while time_s - self._track[0][0] > _DRIFTS_WITHIN_S:
            self._track.popleft()
        effort = balance.filed[:3] / self._scale
        left = np.nan_to_num(balance.shown[:3] / self._scale - effort) - self._usual
        size, rate_per_s = math.sqrt(effort @ effort), -1 / _FREE_AFTER_S
        lasts_s = _DRAGGED_FOR_S if self._track[-1][2] > _UNDER_WAY_MPS else _RESISTED_FOR_S
        if size > _FIRM_PUSH and balance.values[motion.HAS_VELOCITY] == 1.0:
            way = balance.values[motion.VELOCITY :][:3] / self._speeds_mps @ effort / size**1.5
            resisted, sigma = -left @ effort / size, math.sqrt(self._scatter @ effort**2) / size
            is_resisted = resisted > max(_RESISTED_SHARE * size, _RESISTED_SIGMAS * sigma)
            if is_resisted and (way < _SLOWED or self._blocked < 0.7):
                rate_per_s = 1 / lasts_s
            elif way < _STOPPED and (size > _HARD_PUSH or self.condition is not Condition.FREE):
                rate_per_s = 1 / _STOPPED_FOR_S
        if self.silence is not Silence.NONE and (
            self.silence is not Silence.SOME or lasts_s == _RESISTED_FOR_S
        ):
            rate_per_s = 1 / _RESISTED_FOR_S
        if rate_per_s < 0:
            share = elapsed_s / _USUAL_OVER_S
            self._usual += share * left
            self._scatter += share * (np.minimum(left**2, 6 * self._scatter + 1e-4) - self._scatter)
        self._blocked = min(max(self._blocked + rate_per_s * elapsed_s, 0.0), 1.0)

    def review(self, time_s: float, is_in_doubt: bool, is_afloat: bool) -> str:
        """Returns what there is to tell. At the surface, air explains silence."""
        before, is_silent = self.condition, self.silence in (Silence.ALL, Silence.PROVEN)
        self._silent_s = min(self._silent_s, time_s) if is_silent else math.inf
        is_long = time_s - self._silent_s >= _DRIFTS_WITHIN_S * self._in_fluid
        is_adrift = is_long and self._has_moved(_DRIFTS_M, self._silent_s)
        if self.silence is Silence.PROVEN and is_adrift and not is_afloat:
            self.condition = Condition.NO_POWER
            return evidence.NO_POWER
        if is_silent:
            self.condition = Condition.SILENT
            return evidence.NOTHING_ANSWERS * (before is not Condition.SILENT)
        if before is Condition.FREE and self._blocked > 0.95 and not (is_in_doubt or is_afloat):
            self.condition = Condition.HELD
            return evidence.HELD
        if before is not Condition.FREE and self._blocked == 0.0:
            self.condition = Condition.FREE
            return evidence.FREE_AGAIN
        return ""

    def has_travelled(self, since_s: float) -> bool:
        """Lately, and farther than it could swing about a point of its hull."""
        return self._has_moved(self._swings_m, since_s)

    def _has_moved(self, least_m: float, since_s: float) -> bool:
        """By position and velocity both, since either may be wrong. Nothing holds a free-flyer."""
        track = [each for each in self._track if each[0] >= since_s]
        moving = sum(speed_mps > _DRIFTS_MPS for *_, speed_mps in track) > 0.8 * len(track)
        return not self._in_fluid or (moving and math.dist(track[-1][1], track[0][1]) > least_m)
