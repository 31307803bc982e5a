"""Cuts logs into short windows, and predicts each from its first sample and the commands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limphome.arrays import Array, Flags, Indices
from limphome.compiled import compiled
from limphome.logs.recording import Recording
from limphome.model import equations as eq
from limphome.model.dynamics import Dynamics
from limphome.model.equations import GeneralBody
from limphome.model.integrators import exponential_step
from limphome.model.simulator import lag_remaining, lag_remaining_mean
from limphome.model.state import ATTITUDE, LINEAR, VELOCITY, read_motion
from limphome.model.vehicle import Vehicle

HORIZON_S = 2.0
CHECKPOINTS = 10
_STEPS = 48  # they reach a little past the horizon, as samples need not fall on it
_STEP_S = 0.05
_LONGEST_GAP_S = 1.1
_DRIVEN_SHARE = 0.05  # of full force
_LAG_FORGETS_IN = 6.0  # time constants
_BEFORE_DIAGNOSIS_S = 5.0


@dataclass(frozen=True, eq=False)
class Track:
    """A recording as the fit takes it: whole samples alone, and commands as forces."""

    time_s: Array
    states: Array
    command_time_s: Array
    demand_n: Array

    @classmethod
    def of(cls, recording: Recording, vehicle: Vehicle) -> "Track":
        states = recording.states.copy()
        states[:, :3] = 0.0  # position plays no part in the motion
        held = [7 + axis for axis in range(6) if axis not in vehicle.dynamics.axes]
        states[:, held] = 0.0
        whole = np.isfinite(states).all(axis=1)
        whole &= states[:, LINEAR].any(axis=1)  # exact zeros are a Doppler log without lock
        whole &= recording.nav_time_s < recording.first_diagnosis_s - _BEFORE_DIAGNOSIS_S
        if vehicle.dynamics.planar:
            states[:, 4:6] = 0.0
        states = states[whole]
        states[:, ATTITUDE] /= np.linalg.norm(states[:, ATTITUDE], axis=1, keepdims=True)
        demand_n = vehicle.curves.force_n(recording.commands)
        return cls(recording.nav_time_s[whole], states, recording.command_time_s, demand_n)

    def mean_thrust_n(self, edges_s: Array, lag_s: Array) -> Array:
        """(rows, spans, 2 × thrusters): lagged demand between each row's edges, each way."""
        return _mean_thrust_n(self.command_time_s, self.demand_n, lag_s, edges_s)

    def window_starts(self, spacing_s: float) -> Indices:
        """The samples, about this far apart, that a whole window without gaps follows."""
        time_s = self.time_s
        if not len(time_s):
            return np.empty(0, np.int64)
        starts = np.flatnonzero(np.diff(np.floor(time_s / spacing_s + 0.01), prepend=-np.inf))
        ends = _nearest(time_s, time_s[starts] + HORIZON_S)
        gaps = np.cumsum(np.diff(time_s, prepend=time_s[0]) > _LONGEST_GAP_S)
        whole = np.abs(time_s[ends] - time_s[starts] - HORIZON_S) < _STEPS * _STEP_S - HORIZON_S
        whole &= time_s[starts] + HORIZON_S < time_s[-1] + 1e-6
        whole &= time_s[starts] >= self.command_time_s[0]
        whole &= time_s[ends] <= self.command_time_s[-1] + _LONGEST_GAP_S
        return np.asarray(starts[whole & (gaps[starts] == gaps[ends])])

    def is_driven(self, starts: Indices, full_n: Array) -> Flags:
        """Whether any thruster does real work in each window."""
        edges_s = self.time_s[starts, None] + np.array([0.0, HORIZON_S])
        mean_n = np.abs(self.mean_thrust_n(edges_s, np.zeros(len(full_n))))
        both_ways_n = mean_n.reshape(len(starts), len(full_n), 2).sum(axis=2)
        return np.asarray((both_ways_n > _DRIVEN_SHARE * full_n).any(axis=1))


class Windows:
    """Windows of one track. Velocities are (windows, checkpoints, 6), over ground."""

    def __init__(self, track: Track, starts: Indices) -> None:
        self.track, self.start_s, self._first = track, track.time_s[starts], track.states[starts]
        ahead_s = np.linspace(0.0, HORIZON_S, CHECKPOINTS + 1)[1:]
        samples = _nearest(track.time_s, self.start_s[:, None] + ahead_s)
        self.time_s = track.time_s[samples]
        self.measured = track.states[samples][..., VELOCITY]
        self.held = np.broadcast_to(self._first[:, None, VELOCITY], self.measured.shape)
        self._places = (self.time_s - self.start_s[:, None]) / _STEP_S
        self._steps = min(int(self._places.max(initial=0.0) + 1.001), _STEPS)
        self._thrust: dict[tuple[bytes, float], Array] = {}

    def __len__(self) -> int:
        return len(self.start_s)

    def predict(self, dynamics: Dynamics, gains: Array, delay_s: float = 0.0) -> Array:
        """`delay_s` is how much older than their stamps the samples are, beside the commands."""
        key = dynamics.lag_s.tobytes(), delay_s
        if key not in self._thrust:  # most trials of a fit change neither
            edges_s = (self.start_s - delay_s)[:, None] + _STEP_S * np.arange(self._steps + 1)
            self._thrust = dict(list(self._thrust.items())[-2:])
            self._thrust[key] = self.track.mean_thrust_n(edges_s, dynamics.lag_s)
        wrenches = self._thrust[key] @ wrench_per_demand(dynamics, gains)
        return _predict(dynamics.general_body(), self._first, wrenches, self._places)


def wrench_per_demand(dynamics: Dynamics, gains: Array) -> Array:
    return np.repeat(dynamics.wrench_per_n.T, 2, axis=0) * gains.reshape(-1, 1)


def rms(errors: Sequence[Array]) -> Array:
    """For each axis, over all the rows of all the arrays."""
    return np.asarray(np.sqrt(np.mean(np.concatenate(errors) ** 2, axis=0)))


def _nearest(time_s: Array, wanted_s: Array) -> Indices:
    return np.searchsorted((time_s[1:] + time_s[:-1]) / 2, wanted_s)


@compiled
def _mean_thrust_n(time_s: Array, demand_n: Array, lag_s: Array, edges_s: Array) -> Array:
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
                    for side in range(2):
                        demand = demand_n[entry, at]
                        wanted_n = min(demand, 0.0) if side else max(demand, 0.0)
                        behind_n = force_n[2 * at + side] - wanted_n
                        force_n[2 * at + side] = wanted_n + left * behind_n
                        mean_n[row, span, 2 * at + side] += share * (
                            wanted_n + left_mean * behind_n
                        )
                now_s = until_s
    return mean_n


@compiled
def _predict(body: GeneralBody, first: Array, wrenches: Array, places: Array) -> Array:
    """`places` counts steps from the start; between two steps, velocity is interpolated."""
    steps = wrenches.shape[1]
    predicted, path = np.empty((len(first), places.shape[1], 6)), np.empty((steps + 1, 6))
    current = eq.triple_at(body.values, eq.CURRENT_NED)
    for window in range(len(first)):
        position, attitude, v = read_motion(first[window])
        motion = position, attitude, eq.add3(v[:3], -1.0, eq.to_body(attitude, current)) + v[3:]
        path[0] = first[window, 7:]
        for step in range(steps):
            motion = exponential_step(body, motion, eq.six_at(wrenches[window, step], 0), _STEP_S)
            v = eq.add3(motion[2][:3], 1.0, eq.to_body(motion[1], current)) + motion[2][3:]
            for axis in range(6):
                path[step + 1, axis] = v[axis]
        for at in range(places.shape[1]):
            step = min(int(places[window, at]), steps - 1)
            share = places[window, at] - step
            for axis in range(6):
                before = path[step, axis]
                predicted[window, at, axis] = before + share * (path[step + 1, axis] - before)
    return predicted
