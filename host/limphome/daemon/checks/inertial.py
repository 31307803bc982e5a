"""Lays an IMU's motion beside navigation's, a span at a time."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limphome.arrays import Array
from limphome.daemon.checks.kinematics import running_integral, turns_rad, values_at
from limphome.estimation.measurements import NavSample
from limphome.model.state import ATTITUDE, LINEAR, rotated_to_body, rotated_to_ned

Phasors = NDArray[np.complex128]  # forward + i × right, so that a turn about down is an angle

SPAN_S = 4.0
_LAGS_S = np.arange(-0.1, 0.65, 0.1)  # by which navigation may follow the IMU
_BOX_S = 0.6  # motion is compared as means over this long, which navigation's smoothing spares
_BOX_EVERY_S, _LEAST_BOXES = 0.15, 8
_MOST_ROWS = 8000
_LONGEST_GAP_S = 1.2


class Swings(NamedTuple):
    """Means over boxes, less the mean of all, which holds any bias."""

    tilting_rps: Phasors  # roll and pitch
    turning_rps: Phasors
    accel_mps2: Phasors


class Span(NamedTuple):
    nav_s: Array
    states: Array
    imu: Array  # rows of a time, the gyro and the accelerometer

    def boxes_s(self) -> Array | None:
        """When each starts; None if they are too few."""
        first_s = max(self.nav_s[0], self.imu[0, 0] + _LAGS_S[-1])
        last_s = min(self.nav_s[-1], self.imu[-1, 0] + _LAGS_S[0]) - _BOX_S
        starts_s = np.arange(first_s, last_s, _BOX_EVERY_S)
        return starts_s if len(starts_s) >= _LEAST_BOXES else None

    def told(self, boxes_s: Array) -> Swings:
        """By navigation."""
        attitude = self.states[:, ATTITUDE]
        steps_mps = np.diff(rotated_to_ned(attitude, self.states[:, LINEAR]), axis=0)
        before, after = (rotated_to_body(ends, steps_mps) for ends in (attitude[:-1], attitude[1:]))
        steps = np.vstack([np.zeros(6), np.hstack([turns_rad(attitude), (before + after) / 2])])
        return _swings(boxes_s, self.nav_s, steps.cumsum(axis=0))

    def felt(self, boxes_s: Array, gravity_mps2: float) -> Swings:
        """By the IMU, with gravity taken out; a row for each lag."""
        time_s, values = self.imu[:, 0], self.imu[:, 1:].copy()
        gravity = rotated_to_body(self.states[:, ATTITUDE], (0.0, 0.0, gravity_mps2))
        values[:, 3:] += values_at(time_s, self.nav_s, gravity)
        return _swings(boxes_s - _LAGS_S[:, None], time_s, running_integral(time_s, values))


class SpanBuffer:
    def __init__(self) -> None:
        self._nav: deque[NavSample] = deque(maxlen=_MOST_ROWS)
        self._imu: deque[Sequence[float]] = deque(maxlen=_MOST_ROWS)

    def add(self, navigation: Sequence[NavSample], imu: Sequence[Sequence[float]]) -> float:
        """Returns how long the span now is."""
        self._nav += navigation
        self._imu += imu
        return self._nav[-1].time_s - self._nav[0].time_s if navigation else 0.0

    def span(self) -> Span | None:
        """None if either stream has a gap in it."""
        nav_s = np.array([sample.time_s for sample in self._nav])
        imu = np.array(self._imu).reshape(-1, 7)
        imu = imu[imu[:, 0] > nav_s[0] - _LONGEST_GAP_S]
        for times_s in (nav_s, imu[:, 0]):
            gaps_s = np.diff(times_s, prepend=nav_s[0], append=nav_s[-1])
            if len(times_s) < 2 or gaps_s.max() > _LONGEST_GAP_S:
                return None
        return Span(nav_s, np.array([sample.state for sample in self._nav]), imu)

    def clear(self) -> None:
        self._nav.clear()
        self._imu.clear()


def _swings(boxes_s: Array, time_s: Array, integral: Array) -> Swings:
    starts, ends = values_at(np.array([boxes_s, boxes_s + _BOX_S]), time_s, integral)
    means = (ends - starts) / _BOX_S
    p, q, r, ahead, aside, _ = np.moveaxis(means - means.mean(axis=-2, keepdims=True), -1, 0)
    return Swings(p + 1j * q, r + 0j, ahead + 1j * aside)
