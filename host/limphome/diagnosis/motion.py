"""Turns whatever the sensors give into the accelerations that thrust must explain."""

import math
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.model import equations as eq
from limphome.model.state import read_motion

LONGEST_GAP_S = 1.5  # between samples, for one to be compared with the last
_SHORTEST_ROW_S = 0.04
_SLOWEST_IMU_S = 0.13  # a slower one misses most of what happens between its samples
_IMU_LOST_AFTER_S = 2.0
_LEVELS_IN_S = 1.0  # navigation's tilt is late or noisy, so the gyro carries it for this long
_FOLLOWS_IN_S = 0.7  # likewise its velocity, and the accelerometer
_COASTS_FOR_S = 2.0  # with no velocity at all, the accelerometer's integral fades over this
_BIAS_SETTLES_IN_S = 6.0

# The inertial state: the IMU's integrals and their sums over a row, and what navigation said.
_TIME, _INTEGRAL, _SUM, _COUNT, _DOWN, _VELOCITY, _BIAS = 0, 1, 7, 14, 15, 18, 21
_DOWN_ERROR, _NAV_VELOCITY, _INERTIAL_SIZE = 24, 27, 30


class Stream(Enum):
    IMU = "gyro and accelerometer"
    NAVIGATION = "navigation"


class Row(NamedTuple):
    """The motion between two moments. NaN marks an acceleration that was not measured."""

    from_s: float
    to_s: float
    values: Array


# A row's values: dν/dt and ν in body axes, the way down in body axes, depth, and whether the
# linear velocity was measured (1) or only integrated (0).
ACCELERATION, VELOCITY, DOWN, DEPTH, HAS_VELOCITY, ROW_SIZE = 0, 6, 12, 15, 16, 17


class MotionRows:
    """From the IMU if there is one that is fast enough, and otherwise from navigation."""

    def __init__(self, gravity_mps2: float) -> None:
        self.stream = Stream.NAVIGATION
        self.period_s = 0.1  # of the rows
        self.nav: NavSample | None = None
        self._gravity_mps2 = gravity_mps2
        self._imu_s = -math.inf
        self._inertial = np.zeros(_INERTIAL_SIZE)
        self._inertial[_TIME] = -math.inf
        self._seen = np.full(ROW_SIZE, np.nan)  # by navigation, laid out as a row
        self._last = np.full(1 + 6, -math.inf)  # the last row's end: its time, and ν or its like

    def take(self, measured: Measurements) -> list[Row]:
        rows: list[Row] = []
        for sample in measured.nav:
            rows += self._from_navigation(sample)
        for reading in measured.imu:
            self._from_imu(reading)
        if measured.imu and self.stream is Stream.IMU:
            rows += self._close_imu_row()
        return rows

    def _switch(self, stream: Stream) -> None:
        self.stream, self._last[0] = stream, -math.inf

    def _from_navigation(self, sample: NavSample) -> Iterator[Row]:
        before = self.nav or sample
        elapsed_s = sample.time_s - before.time_s
        if self.nav is not None and not elapsed_s >= _SHORTEST_ROW_S:
            return
        self.nav = sample
        _read_navigation(sample.state, before.state, elapsed_s, self._seen)
        if self.stream is Stream.IMU and sample.time_s - self._imu_s > _IMU_LOST_AFTER_S:
            self._switch(Stream.NAVIGATION)
        if self.stream is Stream.IMU:
            _aid(self._inertial, self._seen, sample.time_s, self._last)
        else:
            yield from self._row(sample.time_s, self._seen[VELOCITY:DOWN], self._seen.copy())

    def _from_imu(self, reading: ImuSample) -> None:
        elapsed_s = reading.time_s - self._imu_s
        if not elapsed_s > 0:
            return
        self._imu_s = reading.time_s
        if elapsed_s > _SLOWEST_IMU_S or not math.isfinite(self._seen[DOWN]):
            return
        if self.stream is not Stream.IMU:
            self._switch(Stream.IMU)
        _integrate(
            self._inertial, self._seen, reading.time_s, reading.gyro_rps, reading.accel_mps2,
            self._gravity_mps2,
        )  # fmt: skip

    def _close_imu_row(self) -> Iterator[Row]:
        """Means over the row, since single samples carry the thrusters' vibration."""
        inertial = self._inertial
        count = inertial[_COUNT]
        if count and (time_s := inertial[_SUM + 6] / count) - self._last[0] >= _SHORTEST_ROW_S:
            values, means = _close(inertial, self._seen)
            yield from self._row(float(time_s), means, values)

    def _row(self, time_s: float, speeds: Array, values: Array) -> Iterator[Row]:
        from_s = float(self._last[0])
        _difference(self._last, time_s, speeds, values)
        if time_s - from_s <= LONGEST_GAP_S:
            self.period_s += 0.2 * (time_s - from_s - self.period_s)
            yield Row(from_s, time_s, values)


@compiled
def _read_navigation(state: Array, before: Array, elapsed_s: float, seen: Array) -> None:
    """What is not measured comes from the change of pose, if that is."""
    position, attitude, velocity = read_motion(state)
    earlier = read_motion(before)
    per_s = 1.0 / elapsed_s if 0.0 < elapsed_s <= LONGEST_GAP_S else np.nan
    moved = eq.add3(position, -1.0, earlier[0])
    travel = eq.to_body(attitude, moved)
    turn = eq.multiply(eq.conjugate(earlier[1]), attitude)
    down = eq.down_in_body(attitude)
    # Exact zeros are a Doppler log without lock.
    is_given = 0.0 < abs(velocity[0]) + abs(velocity[1]) + abs(velocity[2]) < 1e3
    for axis in range(3):
        seen[VELOCITY + axis] = velocity[axis] if is_given else travel[axis] * per_s
        seen[VELOCITY + 3 + axis] = velocity[3 + axis]
        if not abs(velocity[3 + axis]) < 1e3:
            seen[VELOCITY + 3 + axis] = math.copysign(2.0, turn[0]) * turn[1 + axis] * per_s
        seen[DOWN + axis] = down[axis]
    seen[HAS_VELOCITY] = abs(seen[VELOCITY]) < 1e3
    if not seen[HAS_VELOCITY]:
        seen[VELOCITY + 2] = moved[2] * per_s * down[2]
    seen[DEPTH] = position[2]


@compiled
def _aid(inertial: Array, seen: Array, time_s: float, last: Array) -> None:
    """Navigation's tilt, turned on to the present, against the gyro's."""
    down, age_s = eq.triple_at(seen, DOWN), min(max(inertial[_TIME] - time_s, 0.0), 0.5)
    down = eq.add3(down, age_s, eq.cross(down, eq.triple_at(last, 4)))
    for axis in range(3):
        error = down[axis] - inertial[_DOWN + axis]
        inertial[_DOWN_ERROR + axis] = error if abs(error) < 4.0 else 0.0
        speed = seen[VELOCITY + axis]
        inertial[_NAV_VELOCITY + axis] = speed if abs(speed) < 1e3 else 0.0


@compiled
def _integrate(
    inertial: Array, seen: Array, time_s: float, gyro: Array, accel: Array, gravity_mps2: float
) -> None:
    if not abs(gyro[0] + gyro[1] + gyro[2] + accel[0] + accel[1] + accel[2]) < 1e4:
        return
    step_s = time_s - inertial[_TIME]
    if step_s > 4 * _SLOWEST_IMU_S:
        step_s = 0.0
        inertial[_SUM:] = 0.0
        for axis in range(3):
            inertial[_DOWN + axis] = seen[DOWN + axis]
            inertial[_VELOCITY + axis] = seen[VELOCITY + axis] if seen[HAS_VELOCITY] else 0.0
    inertial[_TIME] = time_s
    down, error = eq.triple_at(inertial, _DOWN), eq.triple_at(inertial, _DOWN_ERROR)
    rates = eq.add3(eq.triple_at(gyro, 0), -1.0, eq.triple_at(inertial, _BIAS))
    down = eq.add3(eq.add3(down, step_s, eq.cross(down, rates)), step_s / _LEVELS_IN_S, error)
    length = math.sqrt(down[0] ** 2 + down[1] ** 2 + down[2] ** 2)
    drift = eq.cross(down, error)
    change = eq.add3(eq.triple_at(accel, 0), gravity_mps2 / length, down)
    change = eq.add3(change, -1.0, eq.cross(rates, eq.triple_at(inertial, _VELOCITY)))
    follows_in_s = _FOLLOWS_IN_S if seen[HAS_VELOCITY] else _COASTS_FOR_S
    for axis in range(3):
        inertial[_DOWN + axis] = down[axis] / length
        inertial[_DOWN_ERROR + axis] *= 1.0 - step_s / _LEVELS_IN_S
        inertial[_BIAS + axis] += drift[axis] * step_s / (_LEVELS_IN_S * _BIAS_SETTLES_IN_S)
        behind = inertial[_NAV_VELOCITY + axis] - inertial[_VELOCITY + axis]
        inertial[_VELOCITY + axis] += step_s * (change[axis] + behind / follows_in_s)
        inertial[_INTEGRAL + axis] += step_s * change[axis]
        inertial[_SUM + axis] += inertial[_INTEGRAL + axis]
        inertial[_SUM + 3 + axis] += gyro[axis]
    inertial[_SUM + 6] += time_s
    inertial[_COUNT] += 1.0


@compiled
def _close(inertial: Array, seen: Array) -> tuple[Array, Array]:
    values, means = seen.copy(), np.empty(6)
    for axis in range(6):
        means[axis] = inertial[_SUM + axis] / inertial[_COUNT]
    for axis in range(3):
        values[VELOCITY + axis] = inertial[_VELOCITY + axis]
        values[VELOCITY + 3 + axis] = means[3 + axis]
        values[DOWN + axis] = inertial[_DOWN + axis]
    for at in range(_SUM, _COUNT + 1):
        inertial[at] = 0.0
    return values, means


@compiled
def _difference(last: Array, time_s: float, speeds: Array, values: Array) -> None:
    """Fills in the acceleration, and moves the velocity back to the middle of the row."""
    elapsed_s = time_s - last[0]
    for axis in range(6):
        change = speeds[axis] - last[1 + axis]
        values[ACCELERATION + axis] = change / elapsed_s if abs(change) < 1e3 else np.nan
        middle = values[VELOCITY + axis] - 0.5 * change
        values[VELOCITY + axis] = middle if abs(middle) < 1e3 else 0.0
        last[1 + axis] = speeds[axis]
    last[0] = time_s
