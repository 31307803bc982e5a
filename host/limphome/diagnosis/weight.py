"""Notices that a submersible grows heavier, as it does when it floods."""

import math
from collections import deque
from statistics import median

import numpy as np

from limphome.diagnosis import motion
from limphome.diagnosis.balance import Balance
from limphome.model import scales
from limphome.model.vehicle import Vehicle

_LOOKS_A_WEIGHING = 8
_WEIGHINGS_IN_A_ROW, _REFERENCE_WEIGHINGS = 3, 5
_OF_WEIGHT, _OF_LIFT = 0.025, 0.1  # the least gain that is told is the lesser of these
_THRUST_ERROR, _DRAG_ERROR, _DRAG_LIFTS = 0.2, 0.4, 0.05


class Weight:
    def __init__(self, vehicle: Vehicle) -> None:
        dynamics = vehicle.dynamics
        self._masses = dynamics.mass.diagonal()[:3]
        self._drag = dynamics.quadratic_drag.diagonal()[:3]
        weight_n = vehicle.file.body.mass_kg * vehicle.file.gravity_mps2
        lift_n = float(scales.gross_wrench(dynamics)[0, 2]) or math.inf
        self._telling_n = min(_OF_WEIGHT * weight_n, _OF_LIFT * lift_n)
        self._looks: list[tuple[float, float]] = []  # the unexplained weight, and its doubt
        self._weighings: deque[tuple[float, float]] = deque(maxlen=_WEIGHINGS_IN_A_ROW)
        self._first: list[tuple[float, float]] = []
        self._steps_n: deque[float] = deque(maxlen=30)
        self._told_n = 0.0

    def observe(self, balance: Balance) -> float | None:
        """Returns the weight gained, in newtons, when there is news of it."""
        pushed, _, shown, values = balance
        down = values[motion.DOWN : motion.DEPTH]
        thrust_n, shown_n = (float(down * self._masses @ each[:3]) for each in (pushed, shown))
        drag_n = self._drag * values[motion.VELOCITY : motion.VELOCITY + 3] ** 2
        doubt_n = (
            _THRUST_ERROR * abs(thrust_n) + (_DRAG_ERROR * np.abs(down) + _DRAG_LIFTS) @ drag_n
        )
        if math.isfinite(shown_n):
            self._looks.append((shown_n - thrust_n, float(doubt_n)))
        return self._weigh() if len(self._looks) >= _LOOKS_A_WEIGHING else None

    def _weigh(self) -> float | None:
        """Several times running, it must be surely heavier than it was at first."""
        weight_n, doubt_n = map(median, zip(*self._looks, strict=True))
        self._looks.clear()
        if len(self._weighings) == _WEIGHINGS_IN_A_ROW and len(self._first) < _REFERENCE_WEIGHINGS:
            self._first.append(self._weighings[0])
        if self._weighings:
            self._steps_n.append(abs(weight_n - self._weighings[-1][0]))
        self._weighings.append((weight_n, doubt_n))
        if not self._first:
            return None
        first_n, first_doubt_n = map(median, zip(*self._first, strict=True))
        least_n = min(
            each_n - math.hypot(doubt_n, first_doubt_n) for each_n, doubt_n in self._weighings
        )
        # A tether or a swell weighs on it now and then, as the steps between weighings show.
        wander_n = median(self._steps_n)
        if least_n - first_n < max(self._telling_n + 1.5 * wander_n, 2 * self._told_n):
            return None
        self._told_n = least_n - first_n
        return float(weight_n - first_n)
