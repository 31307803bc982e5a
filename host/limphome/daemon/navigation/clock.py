"""Puts a source's time stamps on the host's clock, whatever the source counts from."""

import math

_DRIFT = 1e-3  # how fast the two clocks may part
_MOST_LATE_S, _MOST_EARLY_S = 1.0, 0.5
_STEADY_S = 0.25
# Stamps that fit another offset for this long mean a new clock. Stamps that merely run late may
# be a backlog, so they must fit for longer.
_RESTART_AFTER_S, _LATE_RESTART_AFTER_S = 0.3, 3.0


class SourceClock:
    """The offset is that of the quickest recent message, so a backlog is seen to be old."""

    def __init__(self) -> None:
        self.restarts = 0
        self._offset_s: float | None = None
        self._stamp_s = self._arrived_s = -math.inf
        self._rival: tuple[float, float] | None = None  # an offset, and since when it has fitted

    def host_time_s(self, stamp_s: float, arrived_s: float) -> float | None:
        """None for a stamp that is repeated, out of order, stale, or from nowhere."""
        offset_s = arrived_s - stamp_s
        if self._offset_s is None:
            return self._accept(stamp_s, arrived_s, offset_s)
        known_s = self._offset_s + _DRIFT * (arrived_s - self._arrived_s)
        age_s, is_newer = offset_s - known_s, stamp_s > self._stamp_s
        if -_MOST_EARLY_S <= age_s <= _MOST_LATE_S:
            return self._accept(stamp_s, arrived_s, min(offset_s, known_s)) if is_newer else None
        if self._rival is None or abs(offset_s - self._rival[0]) > _STEADY_S:
            self._rival = offset_s, arrived_s
        needed_s = _LATE_RESTART_AFTER_S if is_newer and age_s > 0 else _RESTART_AFTER_S
        if arrived_s - self._rival[1] < needed_s:
            return None
        self.restarts += 1
        return self._accept(stamp_s, arrived_s, offset_s)

    def _accept(self, stamp_s: float, arrived_s: float, offset_s: float) -> float:
        self._stamp_s, self._arrived_s, self._offset_s = stamp_s, arrived_s, offset_s
        self._rival = None
        return stamp_s + offset_s
