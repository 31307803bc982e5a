"""The simulated sensors: navigation with a depth sensor, and an IMU."""

from collections import deque
from typing import TypeVar

import numpy as np

from limphome.arrays import Array
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome_hil.scenario import ScenarioFile
from limphome_hil.sensors.imu import Imu
from limphome_hil.sensors.navigation import Navigation
from limphome_hil.water import Effects, any_way

_SampleT = TypeVar("_SampleT", NavSample, ImuSample)
_IMU_SHARE_OF_DELAY = 0.2  # it comes over the same link, but through no estimator


class Sensors:
    """A sample is stamped with when it was true, plus the delay that its source knows nothing of.

    `nav_random` draws the white noise of navigation, and `random` all else.
    """

    def __init__(
        self,
        file: ScenarioFile,
        effects: Effects,
        afloat: bool,
        nav_random: np.random.Generator,
        random: np.random.Generator,
    ) -> None:
        world = file.world
        gyro_bias_rps = any_way(random, np.radians(effects.gyro_bias_dps))
        slow_random, imu_random = random.spawn(2)
        # In ideal water, navigation has taken out the little bias that there is.
        is_left_in = world.water != "ideal" or world.gyro_bias_dps is not None
        self._navigation = Navigation(
            file, effects, afloat, is_left_in * gyro_bias_rps, nav_random, slow_random
        )
        self._imu = Imu(world, effects, gyro_bias_rps, imu_random) if world.imu else None
        self._dropouts = [each for each in file.disturbance if each.kind == "nav-dropout"]
        self._delay_s, self._unstamped_s = world.nav_delay_s, effects.nav_unstamped_delay_s
        self._nav: deque[NavSample] = deque()
        self._inertial: deque[ImuSample] = deque()
        self.clock_offset_s = 0.0  # the host's time when the ride's is 0

    def carry(self, time_s: float, ride: Array) -> None:
        """Take the sensors through a ride that ends at this time."""
        state = self._navigation.follow(time_s, ride)
        stamp_s = self.clock_offset_s + _IMU_SHARE_OF_DELAY * self._unstamped_s
        inertial = self._imu.follow(ride, stamp_s) if self._imu else ()
        if self._dropouts and any(each.active_at(time_s) for each in self._dropouts):
            return
        self._inertial.extend(inertial)
        if state is not None:
            self._nav.append(NavSample(time_s + self._unstamped_s + self.clock_offset_s, state))

    def arrivals(self, host_time_s: float) -> Measurements:
        until_s = host_time_s - self._delay_s + 1e-6
        return Measurements(_take(self._nav, until_s), _take(self._inertial, until_s))


def _take(waiting: deque[_SampleT], until_s: float) -> list[_SampleT]:
    arrived = []
    while waiting and waiting[0].time_s <= until_s:
        arrived.append(waiting.popleft())
    return arrived
