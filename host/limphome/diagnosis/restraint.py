"""Why thrust as a whole does not move the vehicle: it is held, or the motors have no power."""

import math
from collections import deque
from enum import Enum

from limphome.arrays import Array
from limphome.diagnosis import evidence
from limphome.diagnosis.surroundings import Balance
from limphome.model.dynamics import Dynamics

# More than navigation wanders, or a hull rocks, while the vehicle lies on the bottom.
_DRIFTS_M, _DRIFTS_WITHIN_S = 0.4, 8.0
_DRIFTS_MPS = 0.04


class Condition(Enum):
    FREE = "free"
    HELD = "held"  # hard thrust makes no way, though the thrusters answer their tests
    SILENT = "silent"  # no thruster answers: it is held fast, out of the water or without power
    NO_POWER = "no power"  # no thruster answers, and it drifts


class Restraint:
    def __init__(self, dynamics: Dynamics) -> None:
        self._in_fluid = dynamics.in_fluid
        self.reset()

    def reset(self) -> None:
        self.condition, self._is_silent = Condition.FREE, False
        self._track: deque[tuple[float, list[float], float]] = deque()

    def hear(self, is_silent: bool) -> None:
        """After each test: whether every thruster has now failed its last one."""
        self._is_silent = is_silent

    def review(
        self, time_s: float, balance: Balance, is_in_doubt: bool, is_afloat: bool, state: Array
    ) -> str:
        """Returns what there is to tell. At the surface, air explains silence."""
        before = self.condition
        if self._is_silent and not is_afloat and self._drifts(time_s, state):
            self.condition = Condition.NO_POWER
            return evidence.NO_POWER
        if self._is_silent:
            self.condition = Condition.SILENT
            return evidence.NOTHING_ANSWERS * (before is not Condition.SILENT)
        self._track.clear()
        if before is Condition.FREE and balance.is_held and not (is_in_doubt or is_afloat):
            self.condition = Condition.HELD
            return evidence.HELD
        if before is not Condition.FREE and balance.is_free:
            self.condition = Condition.FREE
            return evidence.FREE_AGAIN
        return ""

    def _drifts(self, time_s: float, state: Array) -> bool:
        """By position and by velocity both, since either may be wrong. Nothing holds a free-flyer."""
        track, place_m = self._track, state[:3].tolist()
        track.append((time_s, place_m, math.hypot(*state[7:10].tolist())))
        while time_s - track[0][0] > _DRIFTS_WITHIN_S:
            track.popleft()
        moving = sum(speed_mps > _DRIFTS_MPS for *_, speed_mps in track) > 0.8 * len(track)
        return not self._in_fluid or (moving and math.dist(place_m, track[0][1]) > _DRIFTS_M)
