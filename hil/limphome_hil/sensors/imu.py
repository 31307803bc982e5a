"""A gyro and an accelerometer: off centre, biased, noisy, and shaken by the thrusters."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.estimation.measurements import ImuSample
from limphome.model.equations import add3, cross, triple_at
from limphome_hil.noise import Noise
from limphome_hil.plants.base import ANGULAR_ACCELERATION, EFFORT, SPECIFIC_FORCE, STATE, TIME
from limphome_hil.records import Record, Records, filled, layout
from limphome_hil.scenario import World
from limphome_hil.water import Effects, any_way

_IMU = layout(
    "period_s due_s rows time_sum_s", place_m=3, bias=6, noise=6, vibration=6, reading_sum=6
)
_NOISE = np.repeat([math.radians(0.15), 0.02], 3)  # of one sample, in rad/s and m/s²
_SHAKES = np.repeat([0.05, 1.0], 3)  # for each m/s² of vibration


class Imu:
    def __init__(
        self, world: World, effects: Effects, gyro_bias_rps: Array, random: np.random.Generator
    ) -> None:
        self._imu = filled(
            _IMU,
            period_s=1.0 / world.imu_rate_hz,
            place_m=any_way(random, effects.imu_offset_m),
            bias=np.r_[gyro_bias_rps, any_way(random, effects.accel_bias_mps2)],
            noise=world.nav_noise * _NOISE,
            vibration=effects.vibration_mps2 * _SHAKES,
        )
        self._noise = Noise(random, 6)

    def follow(self, ride: Array, stamp_offset_s: float) -> list[ImuSample]:
        """Each sample is the mean of the ride since the last."""
        samples = np.empty((len(ride), 7))
        count = _sample(self._imu, ride, self._noise.take(len(ride)), samples)
        return [
            ImuSample(samples.item(at, 6) + stamp_offset_s, samples[at, :3], samples[at, 3:6])
            for at in range(count)
        ]


@compiled
def _sample(imus: Records, ride: Array, noise: Array, samples: Array) -> int:
    imu: Record = imus[0]
    place_m, count = triple_at(imu.place_m, 0), 0
    for row in ride:
        rates = triple_at(row, STATE + 10)
        felt = triple_at(row, SPECIFIC_FORCE)
        felt = add3(felt, 1.0, cross(triple_at(row, ANGULAR_ACCELERATION), place_m))
        felt = add3(felt, 1.0, cross(rates, cross(rates, place_m)))
        for axis, value in enumerate(rates + felt):
            imu.reading_sum[axis] += value
        imu.rows += 1.0
        imu.time_sum_s += row[TIME]
        if row[TIME] < imu.due_s - 1e-6:
            continue
        for axis in range(6):
            sigma = math.sqrt(imu.noise[axis] ** 2 + imu.vibration[axis] ** 2 * row[EFFORT])
            mean = imu.reading_sum[axis] / imu.rows
            samples[count, axis] = mean + imu.bias[axis] + sigma * noise[count, axis]
            imu.reading_sum[axis] = 0.0
        samples[count, 6] = imu.time_sum_s / imu.rows
        imu.due_s = max(imu.due_s + imu.period_s, row[TIME])
        imu.rows = imu.time_sum_s = 0.0
        count += 1
    return count
