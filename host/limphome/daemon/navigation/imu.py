"""Takes in an IMU's samples, and passes them on while they agree with navigation."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from limphome.daemon.checks.imu import ImuCheck, Trust
from limphome.daemon.navigation.clock import SourceClock
from limphome.daemon.navigation.rates import RateMeter
from limphome.estimation.measurements import ImuSample, NavSample

_MOST_SAMPLES_A_CYCLE = 64  # the newest are kept
_FASTEST_RPS, _HARDEST_MPS2 = 40.0, 200.0  # past the range of any vehicle's sensor
_SAME_INSTANT_S = 5e-4
_FROZEN_AFTER = 10  # equal readings in a row; a live sensor's last digit never rests


class ImuIntake:
    """Junk is counted here and nowhere else: a vehicle needs no IMU."""

    def __init__(self, gravity_mps2: float) -> None:
        self.check = ImuCheck(gravity_mps2)
        self.arrivals = RateMeter()
        self.rejected, self.rejection = 0, ""
        self._clock = SourceClock()
        self._waiting: deque[list[float]] = deque(maxlen=_MOST_SAMPLES_A_CYCLE)
        self._last: Sequence[float] = ()
        self._last_s = -math.inf
        self._repeats = self._merged = 0

    def offer(self, arrived_s: float, stamp_s: float | None, values: Sequence[float]) -> None:
        """Gyro in rad/s and then specific force in m/s², in forward-right-down axes."""
        self._repeats = self._repeats + 1 if values == self._last else 0
        self._last = values
        if not (math.hypot(*values[:3]) < _FASTEST_RPS and math.hypot(*values[3:]) < _HARDEST_MPS2):
            self.reject("it holds values that no vehicle could have. Check its units")
        elif self._repeats >= _FROZEN_AFTER:
            self.reject("its readings stand still. Check its driver")
        elif stamp_s is None:
            self._keep(arrived_s, arrived_s, values)
        elif (time_s := self._clock.host_time_s(stamp_s, arrived_s)) is None:
            self.reject("its time stamps stand still, jump or run late")
        else:
            self._keep(arrived_s, time_s, values)

    def reject(self, why: str) -> None:
        self.rejected, self.rejection = self.rejected + 1, why[:200]

    def take(self, navigation: Sequence[NavSample]) -> list[ImuSample]:
        """Call it once a cycle, with that cycle's navigation."""
        if not self.arrivals.last_s > -math.inf:
            return []
        rows = list(self._waiting)
        self._waiting.clear()
        self.check.observe(navigation, rows)
        if not rows or self.check.trust not in (Trust.PLAUSIBLE, Trust.BORNE_OUT):
            return []
        table = np.array(rows)
        return [
            ImuSample(row[0], each[1:4], each[4:]) for row, each in zip(rows, table, strict=True)
        ]

    def _keep(self, arrived_s: float, time_s: float, values: Sequence[float]) -> None:
        """Samples that came in one burst with nothing to space them count as their mean."""
        self.arrivals.tick(arrived_s)
        if time_s - self._last_s > _SAME_INSTANT_S:
            self._waiting.append([time_s, *values])
            self._last_s, self._merged = time_s, 1
        elif self._waiting:
            self._merged += 1
            row = self._waiting[-1]
            for at, value in enumerate(values, 1):
                row[at] += (value - row[at]) / self._merged
