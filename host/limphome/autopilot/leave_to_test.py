"""When diagnosis may add its test signals: they push the vehicle about."""

import math
from typing import NamedTuple

from limphome.diagnosis.monitor import Testing

_SETTLES_IN_S = 25.0  # after arming or a verdict, tests have work to finish
_RESTS_FOR_S = 2.0  # after one was broken off
_HOLDS_WITHIN_M, _SAVED_HOLDS_WITHIN_M = 1.0, 0.3
_STARTS_UNDER_RAD, _STOPS_OVER_RAD = math.radians(12.0), math.radians(15.0)
_STOPS_OVER_SPEED = 0.88  # of the limit


class Circumstances(NamedTuple):
    is_delicate: bool  # a pilot steers, or it is a free-flyer
    has_saved_controller: bool
    holding_within_m: float  # infinite while it is under way
    has_suspect: bool
    has_fault: bool
    is_underactuated: bool
    tilt_rad: float
    speed_share: float  # of the mission's limit


class LeaveToTest:
    def __init__(self) -> None:
        self._changed_s = self._stopped_s = -math.inf

    def note_change(self, time_s: float) -> None:
        """It was armed, or a thruster's service has changed."""
        self._changed_s = time_s

    def at(self, time_s: float, now: Circumstances) -> Testing:
        if now.has_saved_controller and now.holding_within_m < _SAVED_HOLDS_WITHIN_M:
            return Testing.NEVER  # it may never have been trained to come back from such a push
        if now.is_delicate or now.has_saved_controller:
            return Testing.ON_SUSPICION
        if math.isfinite(now.holding_within_m) and time_s > self._changed_s + _SETTLES_IN_S:
            # With no thruster to spare, a test would move it off its place. So would a new fault.
            is_left_in_peace = now.has_fault and now.is_underactuated
            if is_left_in_peace and now.holding_within_m < _HOLDS_WITHIN_M:
                return Testing.NEVER
            return Testing.ON_SUSPICION
        is_tipping = now.tilt_rad > _STOPS_OVER_RAD and not now.has_fault
        if (is_tipping or now.speed_share > _STOPS_OVER_SPEED) and not now.has_suspect:
            self._stopped_s = time_s
            return Testing.NEVER
        is_steady = now.tilt_rad < _STARTS_UNDER_RAD and time_s > self._stopped_s + _RESTS_FOR_S
        return Testing.ROUTINELY if is_steady else Testing.ON_SUSPICION
