"""What every navigation source does."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque

from limphome.arrays import Array
from limphome.daemon.navigation.clock import SourceClock
from limphome.daemon.navigation.imu import ImuIntake
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.rates import RateMeter
from limphome.errors import InputError
from limphome.estimation.measurements import Measurements, NavSample
from limphome.events import Event
from limphome.missions.geography import Origin

FRESH_S = 1.0
EARTH_GRAVITY_MPS2 = 9.81
_READS_FOR_S = 0.001  # at each poll; a flood then overflows the kernel's buffer, not the cycle
_MOST_SAMPLES_A_CYCLE = 8  # the newest are kept
_LEAP_M, _FASTEST_MPS, _STAYS_FOR_SAMPLES = 5.0, 20.0, 3


class Source(ABC):
    """It never blocks, and bad input is counted, never raised."""

    def __init__(self, keys: NavigationKeys, gravity_mps2: float = EARTH_GRAVITY_MPS2) -> None:
        self.keys = keys
        self.origin = Origin(*keys.origin_deg) if keys.origin_deg else None
        self.latest: NavSample | None = None
        self.arrivals = RateMeter()
        self.clock = SourceClock()
        self.imu = ImuIntake(gravity_mps2)
        self.rejected = 0
        self.events: deque[Event] = deque(maxlen=16)
        self._rejection, self._rejected_s = "", -math.inf
        self._strays: deque[NavSample] = deque(maxlen=_STAYS_FOR_SAMPLES)
        self._samples: deque[NavSample] = deque(maxlen=_MOST_SAMPLES_A_CYCLE)

    def poll(self, now_s: float) -> None:
        """Call it often: how soon a message is read is how well its age is known."""
        until_s = time.perf_counter() + _READS_FOR_S
        while True:
            try:
                if not self._read_one(now_s):
                    return
            except InputError as error:
                self._reject(now_s, str(error))
            if time.perf_counter() > until_s:
                return

    def measure(self, now_s: float) -> Measurements:
        """What has come since the last call. Call it once a cycle."""
        self.poll(now_s)
        self._each_cycle(now_s)
        nav = [self._samples.popleft() for _ in range(len(self._samples))]
        known = self.imu.check.mistake
        imu = self.imu.take(nav)
        if (mistake := self.imu.check.mistake) != known:
            self.events.append(Event(now_s, "navigation", f"The IMU is not used: {mistake}."))
        return Measurements(nav, imu)

    def problem(self, now_s: float) -> str:
        """Why there is no fresh navigation; empty if there is."""
        if self.latest and now_s - self.latest.time_s < FRESH_S:
            return ""
        if now_s - self._rejected_s < 3 * FRESH_S:
            return f"Navigation by {self.keys.label} is unusable: {self._rejection.rstrip('.')}."
        return f"No navigation comes by {self.keys.label}. {self._advice(now_s)}"

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read_one(self, now_s: float) -> bool:
        """False when nothing is waiting. Raises InputError for a message that is no good."""

    @abstractmethod
    def _advice(self, now_s: float) -> str: ...

    def _each_cycle(self, now_s: float) -> None:
        return

    def _reject(self, now_s: float, why: str) -> None:
        self.rejected += 1
        self._rejection, self._rejected_s = why[:200], now_s

    def _check_steady(self, arrived_s: float, state: Array) -> None:
        """A position that leaps is believed once it stays. So a second sender, or a sender gone
        mad, is no navigation."""
        sample = NavSample(arrived_s, state)
        if self.latest is None or _could_follow(self.latest, sample):
            self._strays.clear()
            return
        if self._strays and not _could_follow(self._strays[-1], sample):
            self._strays.clear()
        self._strays.append(sample)
        if len(self._strays) < _STAYS_FOR_SAMPLES:
            raise InputError("its position leaps about. Check that only one program sends it")

    def _offer(self, arrived_s: float, stamp_s: float | None, state: Array) -> None:
        self._check_steady(arrived_s, state)
        time_s = arrived_s if stamp_s is None else self.clock.host_time_s(stamp_s, arrived_s)
        if time_s is None:
            raise InputError("its time stamps stand still, jump or run late")
        self.latest = NavSample(time_s, state)
        self._samples.append(self.latest)
        self.arrivals.tick(arrived_s)


def _could_follow(before: NavSample, after: NavSample) -> bool:
    reach_m = _LEAP_M + _FASTEST_MPS * min(after.time_s - before.time_s, FRESH_S)
    return not math.dist(before.state[:3].tolist(), after.state[:3].tolist()) > reach_m
