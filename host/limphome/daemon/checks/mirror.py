"""Finds east-north-up navigation that is taken for north-east-down, or the reverse.

It is consistent in itself, so only thrust shows it up. Swell, current and tether are slow, and the
controller's answer to them can look like anything: only quick changes of thrust count here.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.response import LEFT_UP_SIGNS, Response
from limphome.daemon.checks.standing import Standing
from limphome.estimation.measurements import Measurements
from limphome.model.vehicle import Vehicle

MIRRORED = (
    "Frame error: the vehicle moves against its thrust, as it would if east-north-up and "
    "north-east-down were confused. Check navigation.frame; if that is right, check the wiring "
    "with `limphome doctor --pulse`."
)
_MOST_WINDOWS, _LEAST_WINDOWS = 100, 5
_EARLY_S, _GIVES_UP_AFTER_S = 3.0, 60.0  # of thrust
_DELAYS_S = np.array([0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])
_GAINS = 0.2, 2.5  # of what the file promises; navigation's smoothing takes much of a quick change
_FLOOR = 0.01  # of a thruster's force: no model is better than this
_LEAST_UNEXPLAINED = 0.1
_DOWN_MPS2 = -3.0
# Evidence is a log likelihood ratio, with every other window counted as independent.
_TO_DOUBT, _TO_KEEP_DOUBTING, _TO_CLEAR = 1.0, 2.5, 6.0
_TO_BLAME, _TO_OVERRULE_IMU = 10.0, 18.0


class MirrorCheck:
    def __init__(self, vehicle: Vehicle) -> None:
        self.standing, self.mistake = Standing.OPEN, MIRRORED
        self._curves = vehicle.curves
        self._response = Response(vehicle.dynamics, _MOST_WINDOWS)
        self._floor_n = _FLOOR * float(vehicle.dynamics.force_high_n.max())
        self._thrust_s = 0.0
        self._feels_gravity_down = False
        self._last_s: float | None = None  # from the first thrust on
        self._windows, self._due = 0, _LEAST_WINDOWS

    def observe(self, time_s: float, measured: Measurements, applied: Sequence[float]) -> None:
        is_thrusting = any(applied)
        if self._last_s is None and not is_thrusting:
            return
        if is_thrusting and self._last_s is not None:
            self._thrust_s += time_s - self._last_s
        self._last_s = time_s
        if measured.imu:  # in the same wrong axes as navigation, it would feel gravity up
            self._feels_gravity_down = measured.imu[-1].accel_mps2[2] < _DOWN_MPS2
        self._response.applied(time_s, self._curves.force_n(applied))
        if self._thrust_s > _GIVES_UP_AFTER_S:
            self.standing = Standing.GIVEN_UP
        elif measured.nav and self._response.observe(measured.nav[-1]) and is_thrusting:
            self._windows += 1
            if self._windows >= self._due:
                self._due = self._windows + 1 + min(self._windows // 12, 10)
                self.standing = self._judge()

    def _judge(self) -> Standing:
        _, force_n, seen = self._response.windows(_DELAYS_S)
        force_n, seen = _changes(force_n), _changes(seen)
        columns = self._response.columns
        plain = np.array([columns, LEFT_UP_SIGNS[:, None] * columns])
        declared, mirrored = self._evidence(plain, force_n, seen)
        lead = mirrored.sum() - declared.sum()
        if lead < _TO_DOUBT:
            return Standing.BORNE_OUT if lead < -_TO_CLEAR else Standing.OPEN
        lead = mirrored.sum() - self._evidence(self._faulty, force_n, seen).sum(axis=1).max()
        if lead > (_TO_OVERRULE_IMU if self._feels_gravity_down else _TO_BLAME):
            return Standing.MISTAKEN
        # Until several thrusters have run, one that is reversed explains it as well.
        least = -_TO_DOUBT if self._thrust_s < _EARLY_S else _TO_KEEP_DOUBTING
        return Standing.DOUBTED if lead > least else Standing.OPEN

    @cached_property
    def _faulty(self) -> Array:
        """The thrusters' wrenches with none, one or two of them dead or reversed."""
        columns = self._response.columns
        count = columns.shape[1]
        gains = []
        for pair in itertools.combinations_with_replacement(range(count), 2):
            for failed in itertools.product((1.0, 0.0, -1.0), repeat=2):
                gains.append(np.ones(count))
                gains[-1][list(pair)] = failed
        return np.asarray(np.unique(gains, axis=0)[:, None, :] * columns)

    def _evidence(self, wrenches: Array, force_n: Array, seen: Array) -> Array:
        """How much of each axis's motion each set of wrenches explains. Each takes the delay that
        suits it, for velocities and for rates, since a delay can pass for a change of sign."""
        energy = ((wrenches @ (force_n.mT @ force_n)[:, None]) * wrenches).sum(axis=-1) + 1e-12
        shared = (wrenches * (seen.T @ force_n)[:, None]).sum(axis=-1)
        total = (seen**2).sum(axis=0) + len(seen) * self._floor_n**2
        gain = (shared / energy).clip(*_GAINS)
        left = (1 - gain * (2 * shared - gain * energy) / total).clip(_LEAST_UNEXPLAINED, 1.0)
        evidence = (-len(seen) / 4 * np.log(left)).reshape(len(force_n), -1, 2, 3)
        best = evidence.sum(axis=-1, keepdims=True).argmax(axis=0, keepdims=True)
        return np.take_along_axis(evidence, best, axis=0).reshape(-1, 6)


def _changes(by_window: Array) -> Array:
    return by_window[..., 2:, :] - by_window[..., :-2, :]
