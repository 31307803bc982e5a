"""A recording as the fit takes it: whole samples alone, and commands as forces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid

from limphome.arrays import Array, Flags, Indices
from limphome.compiled import compiled
from limphome.logs.recording import Recording
from limphome.model.simulator import lag_remaining, lag_remaining_mean
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, rotated_to_body
from limphome.model.vehicle import Vehicle

HORIZON_S = 2.0
_HORIZON_WITHIN_S = 0.4  # samples need not fall on it
_LONGEST_GAP_S = 1.1
_DRIVEN_SHARE = 0.05  # of full force
_LAG_FORGETS_IN = 6.0  # time constants
_BEFORE_DIAGNOSIS_S = 5.0


@dataclass(frozen=True, eq=False)
class Track:
    time_s: Array
    states: Array  # with no position, and zero for a velocity that was not measured
    command_time_s: Array
    demand_n: Array
    # Only where velocity was not measured, (samples, 3): the accelerometer's sum over time,
    # forward and to the right, in m/s; and the depth in m. NaN on an axis that lacks its sensor.
    inertial: Array | None = None

    @classmethod
    def of(cls, recording: Recording, vehicle: Vehicle, with_velocity: bool) -> "Track":
        time_s, states = recording.nav_time_s, recording.states.copy()
        states[:, :3] = 0.0  # position plays no part in the motion
        states[:, [7 + axis for axis in range(6) if axis not in vehicle.dynamics.axes]] = 0.0
        whole = np.isfinite(np.c_[states[:, ATTITUDE], states[:, ANGULAR]]).all(axis=1)
        whole &= time_s < recording.first_diagnosis_s - _BEFORE_DIAGNOSIS_S
        whole &= recording.armed_at(time_s)  # else it may be on deck, or in someone's hands
        inertial = None
        if with_velocity:
            whole &= np.isfinite(states[:, LINEAR]).all(axis=1)
            whole &= states[:, LINEAR].any(axis=1)  # exact zeros are a Doppler log without lock
        else:
            states[:, LINEAR] = 0.0
            inertial = _inertial(recording, vehicle, whole)
            known = np.isfinite(inertial)
            has_sensor = known[whole].sum(axis=0) > whole.sum() / 2
            whole &= known[:, has_sensor].all(axis=1)
            inertial = np.where(has_sensor, inertial, np.nan)[whole]
        if vehicle.dynamics.planar:
            states[:, 4:6] = 0.0
        states = states[whole]
        states[:, ATTITUDE] /= np.linalg.norm(states[:, ATTITUDE], axis=1, keepdims=True)
        demand_n = vehicle.curves.force_n(recording.commands)
        return cls(time_s[whole], states, recording.command_time_s, demand_n, inertial)

    @cached_property
    def _started_s(self) -> Array:
        """For each row and thruster: when it was last asked to start, or to turn about."""
        changed = np.diff(np.sign(self.demand_n), axis=0, prepend=np.nan) != 0
        return np.maximum.accumulate(np.where(changed, self.command_time_s[:, None], -np.inf))

    def mean_thrust_n(self, edges_s: Array, lag_s: Array, start_up_s: float = 0.0) -> Array:
        """(rows, spans, 2 × thrusters): lagged demand between each row's edges, each way."""
        return _mean_thrust_n(
            self.command_time_s, self.demand_n, self._started_s, start_up_s, lag_s, edges_s
        )

    def window_starts(self, spacing_s: float) -> Indices:
        """The samples, about this far apart, that a whole window without gaps follows."""
        time_s = self.time_s
        if not len(time_s):
            return np.empty(0, np.int64)
        starts = np.flatnonzero(np.diff(np.floor(time_s / spacing_s + 0.01), prepend=-np.inf))
        ends = nearest(time_s, time_s[starts] + HORIZON_S)
        gaps = np.cumsum(np.diff(time_s, prepend=time_s[0]) > _LONGEST_GAP_S)
        whole = np.abs(time_s[ends] - time_s[starts] - HORIZON_S) < _HORIZON_WITHIN_S
        whole &= time_s[starts] + HORIZON_S < time_s[-1] + 1e-6
        whole &= time_s[starts] >= self.command_time_s[0]
        whole &= time_s[ends] <= self.command_time_s[-1] + _LONGEST_GAP_S
        before_s = time_s[starts] - (0.0 if self.inertial is None else HORIZON_S)
        whole &= before_s >= time_s[0]
        return np.asarray(starts[whole & (gaps[nearest(time_s, before_s)] == gaps[ends])])

    def is_driven(self, starts: Indices, full_n: Array) -> Flags:
        """Whether any thruster does real work in each window."""
        edges_s = self.time_s[starts, None] + np.array([0.0, HORIZON_S])
        mean_n = np.abs(self.mean_thrust_n(edges_s, np.zeros(len(full_n))))
        both_ways_n = mean_n.reshape(len(starts), len(full_n), 2).sum(axis=2)
        return np.asarray((both_ways_n > _DRIVEN_SHARE * full_n).any(axis=1))


def nearest(time_s: Array, wanted_s: Array) -> Indices:
    return np.searchsorted((time_s[1:] + time_s[:-1]) / 2, wanted_s)


def interpolated(time_s: Array, known_s: Array, values: Array) -> Array:
    return np.stack([np.interp(time_s, known_s, column) for column in values.T], axis=-1)


def _inertial(recording: Recording, vehicle: Vehicle, whole: Flags) -> Array:
    inertial = np.full((len(whole), 3), np.nan)
    if not vehicle.dynamics.planar:
        inertial[:, 2] = recording.states[:, 2]
    felt = np.isfinite(recording.imu[:, 3:5]).all(axis=1)
    if felt.sum() < 2 or whole.sum() < 2:
        return inertial
    time_s, imu_s = recording.nav_time_s[whole], recording.imu_time_s[felt]
    gravity_mps2 = rotated_to_body(
        recording.states[whole, ATTITUDE], np.array([0.0, 0.0, vehicle.file.gravity_mps2])
    )
    acceleration_mps2 = recording.imu[felt, 3:5] + interpolated(imu_s, time_s, gravity_mps2[:, :2])
    gained_mps = cumulative_trapezoid(acceleration_mps2, imu_s, axis=0, initial=0)
    heard = np.abs(imu_s[nearest(imu_s, time_s)] - time_s) < _LONGEST_GAP_S / 2
    inertial[whole, :2] = np.where(heard[:, None], interpolated(time_s, imu_s, gained_mps), np.nan)
    return inertial


@compiled
def _mean_thrust_n(
    time_s: Array,
    demand_n: Array,
    started_s: Array,
    start_up_s: float,
    lag_s: Array,
    edges_s: Array,
) -> Array:
    rows, spans = len(edges_s), edges_s.shape[1] - 1
    mean_n = np.zeros((rows, spans, 2 * len(lag_s)))
    force_n = np.empty(2 * len(lag_s))
    for row in range(rows):
        now_s = edges_s[row, 0] - _LAG_FORGETS_IN * lag_s.max()
        entry = max(np.searchsorted(time_s, now_s, side="right") - 1, 0)
        for at in range(len(lag_s)):
            force_n[2 * at] = max(demand_n[entry, at], 0.0)
            force_n[2 * at + 1] = min(demand_n[entry, at], 0.0)
        for span in range(-1, spans):  # the first only brings the lags up to date
            end_s = edges_s[row, span + 1]
            while now_s < end_s:
                while entry + 1 < len(time_s) and time_s[entry + 1] <= now_s:
                    entry += 1
                until_s = end_s if entry + 1 == len(time_s) else min(end_s, time_s[entry + 1])
                step_s, left, left_mean = until_s - now_s, 0.0, 0.0
                share = step_s / (end_s - edges_s[row, span]) if span >= 0 else 0.0
                for at in range(len(lag_s)):
                    if at == 0 or lag_s[at] != lag_s[at - 1]:
                        left = lag_remaining(lag_s[at], step_s)
                        left_mean = lag_remaining_mean(lag_s[at], step_s)
                    running_s = until_s - started_s[entry, at] - start_up_s
                    demand = demand_n[entry, at] * min(max(running_s / step_s, 0.0), 1.0)
                    for side in range(2):
                        wanted_n = min(demand, 0.0) if side else max(demand, 0.0)
                        behind_n = force_n[2 * at + side] - wanted_n
                        force_n[2 * at + side] = wanted_n + left * behind_n
                        mean_n[row, span, 2 * at + side] += share * (
                            wanted_n + left_mean * behind_n
                        )
                now_s = until_s
    return mean_n
