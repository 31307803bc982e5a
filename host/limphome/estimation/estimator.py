"""One extended Kalman filter for the motion, the swell, the disturbance and the hull's model.

It lives at the time of the newest navigation sample, which is in the past. The present is
predicted from there, through the thrust that the board has applied since and the gyro's turning.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.service import Service
from limphome.estimation import gate, kalman
from limphome.estimation import prediction as layout
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.estimation.prediction import MOTION_SIZE, Nominal
from limphome.estimation.prior import prior_of
from limphome.estimation.swell import excursion_m
from limphome.model import equations as eq
from limphome.model.dynamics import Dynamics
from limphome.model.state import ATTITUDE, VELOCITY
from limphome.model.vehicle import Vehicle

_IDLE_SHARE = 0.08  # of full force
_MOTOR_STARTS_IN_S = 0.2
_HISTORY_ROWS = 1024
_LONGEST_PREDICTION_S = 3.0
_GAINS_LAST_S = 1.0
_KEPT_EVERY_S, _KEPT = 2.0, 4  # so the oldest is from before a fault that is named within 6 s
_FASTEST_RPS = 30.0
_EARLY_SAMPLES = 8


@dataclass(eq=False)
class Belief:
    time_s: float
    state: Array  # over ground, without the swell
    unknowns: Array  # the first twelve stay zero: their corrections go into the state
    covariance: Array
    thrust_n: Array
    noise: Array
    swell: Array


class Present(NamedTuple):
    """Model states, so their velocity is through the current."""

    calm: Array  # what the vehicle would do without the swell; this is what is steered
    whole: Array
    force_n: Array  # of each thruster


class _History:
    """Rows of a time and some values, oldest first."""

    def __init__(self, width: int) -> None:
        self._table = np.zeros((_HISTORY_ROWS, 1 + width))
        self._table[0, 0] = -1e18
        self.rows = self._table[:1]

    def add(self, time_s: float, values: Array | Sequence[float]) -> None:
        count, table = len(self.rows), self._table
        if count == _HISTORY_ROWS:
            count //= 2
            table[1:count] = table[count + 1 :]
        table[count, 0], table[count, 1:] = time_s, values
        self.rows = table[: count + 1]


class Estimator:
    """Call `applied` as commands reach the outputs, and `observe` each cycle."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.prior = prior_of(vehicle)
        self._sound = dynamics = vehicle.dynamics
        count = len(dynamics.lag_s)
        start_s = [_MOTOR_STARTS_IN_S * (keys.curve != "on-off") for keys in vehicle.file.thruster]
        thrusters = np.column_stack((dynamics.wrench_per_n.T, dynamics.lag_s, start_s)).copy()
        self._nominal = Nominal(dynamics.values(), dynamics.planar, thrusters)
        self._idle_n = _IDLE_SHARE * self.prior.full_force_n
        self._demands, self._gyros = _History(count), _History(3)
        # A sound thruster's gains are 1. `_learned` has the gains that the filter found as well.
        self._service = self._learned = Service(np.ones(count), np.ones(count), np.zeros(count))
        self._range_n = dynamics.force_low_n, dynamics.force_high_n
        self._learned_s = -math.inf
        self._kept: deque[tuple[float, Array, Array]] = deque(maxlen=_KEPT)
        self._dynamics: Dynamics | None = None
        self.belief: Belief | None = None
        self.sample_s = -math.inf
        self.jumped_m = np.zeros(3)  # the sum of all jumps in position

    def applied(self, since_s: float, demand_n: Array) -> None:
        """Note what, by the file's curves, was asked of each thruster from this time on."""
        self._demands.add(since_s, self._service.force_n(demand_n))

    def observe(self, measured: Measurements, is_driven: bool = True) -> None:
        """A vehicle that is not driven is carried, craned and towed: then nothing is learned."""
        if measured.imu:
            self._note_gyro(measured.imu)
        if not measured.nav or not measured.nav[-1].time_s > self.sample_s:
            return
        sample = measured.nav[-1]
        self.sample_s, self._dynamics = sample.time_s, None
        if self.belief is not None and is_driven:
            self._update(self.belief, sample)
        else:
            self._start(sample, self.belief)

    def present(self, time_s: float) -> Present | None:
        """None before any navigation."""
        belief = self.belief
        if belief is None:
            return None
        if time_s - max(belief.time_s, self.sample_s) > _LONGEST_PREDICTION_S:
            self._coast(belief, time_s - _LONGEST_PREDICTION_S / 2)  # or each cycle grows slower
        states = layout.extrapolate(
            self._nominal, self._demands.rows, self._gyros.rows, belief.unknowns, belief.state,
            belief.thrust_n, belief.time_s, time_s,
        )  # fmt: skip
        return Present(*states)

    def dynamics(self) -> Dynamics:
        """The vehicle and its water as identified, with the thrusters that are in service."""
        if self._dynamics is None:
            assert self.belief is not None
            if not self._learned_s <= self.belief.time_s < self._learned_s + _GAINS_LAST_S:
                self._take_gains(self.belief)
            values, sound = (
                layout.identified_values(self._nominal, self.belief.unknowns),
                self._sound,
            )
            matrices = values[: eq.NET_WEIGHT].reshape(4, 6, 6)
            self._dynamics = Dynamics(
                sound.planar, matrices[0], matrices[2], matrices[3], values.item(eq.NET_WEIGHT),
                values[eq.RIGHTING_MOMENT : eq.CURRENT_NED], sound.wrench_per_n, sound.lag_s,
                *self._range_n, values[eq.CURRENT_NED : eq.BIAS_WRENCH], values[eq.BIAS_WRENCH :],
            )  # fmt: skip
        return self._dynamics

    @property
    def swell_m(self) -> float:
        """How far the waves have lately carried the hull, as a root mean square."""
        return 0.0 if self.belief is None else excursion_m(self.belief.swell)

    def demand_n(self, force_n: Array) -> Array:
        """What to ask of each thruster, by its file's curve, to get this force from it."""
        return self._learned.demand_n(force_n)

    def serve(self, service: Service) -> None:
        """The thrusters have changed. Unlearn whatever has stood in for that until now."""
        before, self._service = self._service, Service(*(np.array(each) for each in service))
        self._dynamics, self._learned_s = None, -math.inf
        gaps = np.abs(np.subtract(self._service, before))
        changes = np.maximum(gaps[:2].max(axis=0), gaps[2] / self.prior.full_force_n)
        changed = np.flatnonzero(changes > 0.15).tolist()
        for at in changed:
            is_faulty = (service.forward_gain[at], service.reverse_gain[at]) != (1.0, 1.0)
            self.prior.expect_gains(at, is_faulty, bool(service.steady_n[at]))
        if (belief := self.belief) is None or not changed:
            return
        slow, covariance = slice(layout.DISTURBANCE, None), belief.covariance
        if self._kept:
            _, unknowns, block = oldest = self._kept[0]
            covariance[slow], covariance[:, slow] = 0.0, 0.0
            belief.unknowns[slow], covariance[slow, slow] = unknowns, block
            self._kept.clear()
            self._kept.append((belief.time_s, *oldest[1:]))  # a second verdict may follow
        # The fault may be older than anything that was kept.
        current = layout.CURRENT + np.arange(3)
        covariance[current, current] += (0.5 * self.prior.table[kalman.SIGMA, current]) ** 2
        wrench = slice(layout.DISTURBANCE, layout.CURRENT)
        for at in changed:
            gains = layout.GAINS + 2 * at + np.arange(2)
            belief.unknowns[gains], covariance[gains], covariance[:, gains] = 0.0, 0.0, 0.0
            covariance[gains, gains] = self.prior.table[kalman.SIGMA, gains] ** 2
            doubt = self._sound.wrench_per_n[:, at] * 0.1 * self.prior.full_force_n[at]
            doubt *= self.prior.table[kalman.SIGMA, :6]
            covariance[wrench, wrench] += np.outer(doubt, doubt)

    def _take_gains(self, belief: Belief) -> None:
        forward, reverse = 1.0 + belief.unknowns[layout.GAINS :].reshape(-1, 2).T
        service = self._service
        self._learned = Service(
            service.forward_gain * np.where(service.forward_gain > 0, forward, reverse),
            service.reverse_gain * np.where(service.reverse_gain > 0, reverse, forward),
            service.steady_n * np.where(service.steady_n > 0, forward, reverse),
        )
        self._range_n, self._learned_s = self._learned.range_n(self._sound), belief.time_s

    def _note_gyro(self, samples: Sequence[ImuSample]) -> None:
        """One mean for each cycle, which also takes out vibration."""
        time_s = 0.5 * (samples[0].time_s + samples[-1].time_s)
        columns = zip(*(sample.gyro_rps.tolist() for sample in samples), strict=True)
        rates = [sum(column) / len(samples) for column in columns]
        if math.hypot(*rates) < _FASTEST_RPS and time_s > self._gyros.rows[-1, 0]:
            self._gyros.add(time_s, (0.0, 0.0, rates[2]) if self._sound.planar else rates)

    def _update(self, belief: Belief, sample: NavSample) -> None:
        from_s, noise = belief.time_s, belief.noise
        true_s = max(sample.time_s - belief.unknowns.item(layout.LATENCY), from_s + 1e-3)
        rate = self._coast(belief, true_s)
        if sample.sigma is not None:
            told = sample.sigma > 0
            noise[gate.SENSOR_VARIANCE, told] = sample.sigma[told] ** 2
        is_sound = kalman.update(
            self._nominal.values, self.prior.table, noise, belief.swell, belief.unknowns,
            belief.covariance, belief.state, belief.thrust_n, self._idle_n,
            self._levelled(sample.state), self._gyros.rows, rate, true_s, true_s - from_s,
            self.jumped_m,
        )  # fmt: skip
        if not is_sound:
            self.belief = None
            self._start(sample, None)
        elif sample.sigma is None and self._is_noisier_than_assumed(noise):
            self._start(sample, None, noise)
        elif not self._kept or true_s > self._kept[-1][0] + _KEPT_EVERY_S:
            slow = slice(layout.DISTURBANCE, None)
            kept = belief.unknowns[slow].copy(), belief.covariance[slow, slow].copy()
            self._kept.append((true_s, *kept))

    @staticmethod
    def _is_noisier_than_assumed(noise: Array) -> bool:
        """Whether the first few samples have shown that too much was read into them."""
        is_early = noise[gate.SAMPLES, 0] <= _EARLY_SAMPLES
        return bool(is_early and (noise[gate.SENSOR_VARIANCE] / gate.TYPICAL_SIGMA**2).mean() > 9)

    def _coast(self, belief: Belief, to_s: float) -> Array:
        """Advance on the model alone. Returns how fast each measured value changes."""
        from_s, before = max(belief.time_s, to_s - 2 * _LONGEST_PREDICTION_S), belief.state.copy()
        jacobian, gathered = layout.predict(
            self._nominal, self._demands.rows, belief.unknowns, belief.state, belief.thrust_n,
            from_s, to_s, belief.noise[gate.WRENCH_LEVEL] ** 2,
        )  # fmt: skip
        belief.time_s = to_s
        return kalman.propagate(
            self._nominal.values, self.prior.table, belief.noise, belief.swell, belief.unknowns,
            belief.covariance, before, belief.state, jacobian, gathered, to_s - from_s,
        )  # fmt: skip

    def _levelled(self, state: Array) -> Array:
        """A planar vehicle's model knows no roll or pitch, though a boat has both."""
        if not self._sound.planar or not (state[4] or state[5]):
            return state
        w, x, y, z = state[ATTITUDE].tolist()
        half_rad = 0.5 * math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        level = state.copy()
        level[ATTITUDE] = math.cos(half_rad), 0.0, 0.0, math.sin(half_rad)
        return level

    def _start(self, sample: NavSample, known: Belief | None, noise: Array | None = None) -> None:
        """Take the motion from this sample alone, and all else from `known` or the prior."""
        measured, sigma = self._levelled(sample.state), self.prior.table[kalman.SIGMA]
        if not np.isfinite(measured[:7]).all() or not measured[ATTITUDE].any():
            return
        state, moves = np.nan_to_num(measured, posinf=0.0, neginf=0.0), sigma[:MOTION_SIZE]
        state[VELOCITY] *= moves[6:]
        state[ATTITUDE] /= np.linalg.norm(state[ATTITUDE])
        thrust_n = np.zeros((layout.THRUST_ROWS, len(self._idle_n)))
        belief = self.belief = known or Belief(
            0.0, state, self.prior.table[kalman.MEAN].copy(), np.diag(sigma**2), thrust_n,
            self.prior.noise.copy() if noise is None else noise, self.prior.swell.copy(),
        )  # fmt: skip
        belief.time_s, belief.state, belief.thrust_n = sample.time_s, state, thrust_n
        variance = np.where(np.isfinite(measured[1:]), 4 * belief.noise[gate.SENSOR_VARIANCE], 1.0)
        motion, swell = np.arange(layout.GYRO_BIAS), slice(layout.SWELL_M, layout.GYRO_BIAS)
        variance = np.r_[moves * variance, moves[6:] * variance[6:], sigma[swell] ** 2]
        belief.covariance[motion], belief.covariance[:, motion] = 0.0, 0.0
        belief.covariance[motion, motion] = variance
        belief.unknowns[motion] = np.r_[np.zeros(MOTION_SIZE), state[VELOCITY], np.zeros(6)]
        # The sample has the swell in it, so whatever that is, the calm motion is so much less.
        for axis in range(3):
            layout.mix(belief.covariance, axis, layout.SWELL_M + axis, -1.0)
            belief.covariance[6 + axis, 6 + axis] += sigma[layout.SWELL_MPS + axis] ** 2
        self._kept.clear()
