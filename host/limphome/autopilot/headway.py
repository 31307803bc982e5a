"""Notices that the ordinary controller is getting far less from the vehicle than it has."""

import math

import numpy as np

from limphome.model import scales
from limphome.model.state import POSITION
from limphome.planning.pilot import Situation

_SPELL_S = (10.0, 30.0)
_LEAST_SHARE = 0.35  # of the speed that the thrusters could give
_HELD_WITHIN_M = 0.2


class Headway:
    """For one target. The controller keeps level and faces ahead, which a weak axis makes dear."""

    def __init__(self, situation: Situation) -> None:
        self.target = situation.target
        turning_s = scales.travel_time_s(situation.dynamics, np.array([1.0, 0.0, 0.0]))
        self._spell_s = min(max(turning_s / 2, _SPELL_S[0]), _SPELL_S[1])
        self._last_s, self._watched_s, self._from_m = situation.time_s, 0.0, math.inf

    def is_poor(self, situation: Situation, safe_mps: float) -> bool:
        """Call it each cycle. `safe_mps` is the most that the controller allows itself."""
        dynamics, target = situation.dynamics, self.target
        offset_m = target.position_ned_m - situation.state[POSITION]
        offset_m[2] *= not dynamics.planar
        distance_m = math.hypot(*offset_m.tolist())
        self._watched_s += min(situation.time_s - self._last_s, 0.5)  # blind time does not count
        self._last_s = situation.time_s
        if distance_m < _HELD_WITHIN_M + 3 * situation.swell_m or math.isinf(self._from_m):
            self._watched_s, self._from_m = 0.0, distance_m
        if self._watched_s < self._spell_s:
            return False
        trip_s = max(scales.travel_time_s(dynamics, offset_m, turn_rad=0.0), self._spell_s)
        fair_mps = min(distance_m / trip_s, target.cruise_speed_mps, safe_mps)
        made_mps = (self._from_m - distance_m) / self._watched_s
        self._watched_s, self._from_m = 0.0, distance_m
        # A free-flyer brakes for half of its way, so only losing ground counts against it.
        return made_mps < _LEAST_SHARE * fair_mps * dynamics.in_fluid
