"""One extended Kalman filter for the state and for the model's unknowns.

It lives at the time of the newest navigation sample, which is in the past. The present is
predicted from there, through the thrust that the board has applied since.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from limphome.arrays import Array, Indices
from limphome.estimation.measurements import NavSample
from limphome.health import gate
from limphome.health import prediction as at
from limphome.health.curvature import curvature_drift
from limphome.health.prediction import MOTION_SIZE, History, Nominal
from limphome.health.prior import prior_of
from limphome.model import equations as eq
from limphome.model.dynamics import Dynamics
from limphome.model.state import (
    ATTITUDE,
    LINEAR,
    POSITION,
    euler_from_quaternion,
    quaternion_from_euler,
)
from limphome.model.vehicle import Vehicle

IDLE_SHARE = 0.08  # of full force
_HISTORY_ROWS = 8192
_PUSH_WANDERS_IN_S = 2.5
_PUSH_FADES_IN_S = 60.0
_PUSH_BECOMES_CURRENT_S = 20.0
_TYPICAL_FLOW_MPS = 0.6  # twice a modest speed through the water, for quadratic drag's slope
_LINEAR_FLAW = 0.15
_MOTION = np.arange(MOTION_SIZE)
_NO_NOISE = np.empty(0)
_SEEN = at.LATENCY + 1  # a sample depends on the unknowns before this


@dataclass(eq=False)
class Belief:
    """All that the filter knows. A copy can be taken up again, to go over the past afresh."""

    time_s: float
    state: Array  # over ground
    unknowns: Array  # the first twelve stay zero: their corrections go into the state
    covariance: Array
    thrust_n: Array
    noise: Array

    def copy(self) -> "Belief":
        parts = self.state, self.unknowns, self.covariance, self.thrust_n, self.noise
        return Belief(self.time_s, *(part.copy() for part in parts))


class Update(NamedTuple):
    """One step of the filter as a linear map, with the surprise scaled to unit variance."""

    sensitivity: Array  # (12, unknowns)
    seen: Array  # (12, 13): how the surprise depends on the first unknowns
    gain: Array  # (unknowns, 12)
    surprise: Array  # (12,)


class Estimator:
    def __init__(self, vehicle: Vehicle) -> None:
        self.prior = prior_of(vehicle)
        self._dynamics = dynamics = vehicle.dynamics
        self._nominal = Nominal(
            dynamics.values(), dynamics.planar, dynamics.wrench_per_n.T.copy(), dynamics.lag_s
        )
        self._time_s = np.full(_HISTORY_ROWS, -math.inf)
        self._demand_n = np.zeros((_HISTORY_ROWS, len(dynamics.lag_s)))
        self._rows = 1
        moves = np.isin(range(6), dynamics.axes)
        self._unmoving = np.where(np.tile(moves, 2), 0.0, np.nan)
        self._seen = np.eye(MOTION_SIZE, _SEEN)
        worst_wrench = np.abs(dynamics.wrench_per_n) @ (
            dynamics.force_high_n - dynamics.force_low_n
        )
        # The largest thruster thrown from end to end, or all of them cut at once.
        one_wrench = (np.abs(dynamics.wrench_per_n) * 2.6 * self.prior.full_force_n).max(axis=1)
        self._reach = np.maximum(one_wrench, 0.5 * worst_wrench) / dynamics.mass.diagonal()
        drag_slope = np.mean(
            dynamics.linear_drag.diagonal()[:2]
            + _TYPICAL_FLOW_MPS * dynamics.quadratic_drag.diagonal()[:2]
        )
        self._current_per_push = (
            float(drag_slope**-2 / _PUSH_BECOMES_CURRENT_S) if drag_slope else 0.0
        )
        self._idle_n = IDLE_SHARE * self.prior.full_force_n
        self._is_figure = np.zeros((len(self.prior.mean), 1))
        self._is_figure[np.r_[at.LATENCY : at.NET_WEIGHT, at.SUPPLY : len(self.prior.mean)]] = 1.0
        self._is_figure[at.THRUSTERS + at.STEADY :: 3] = 0.0
        self.belief: Belief | None = None
        self.jumped_m = np.zeros(3)  # the sum of all jumps in position

    def applied(self, since_s: float, demand_n: Array) -> None:
        """Note the steady force of the commands that were on the outputs from this time on."""
        if self._rows == _HISTORY_ROWS:
            self._rows //= 2
            self._time_s[: self._rows] = self._time_s[self._rows :]
            self._demand_n[: self._rows] = self._demand_n[self._rows :]
        self._time_s[self._rows], self._demand_n[self._rows] = since_s, demand_n
        self._rows += 1

    def update(self, sample: NavSample, trusting: bool = False) -> Update | None:
        """None where the step was not a linear one: a start, or a jump to the sample.

        `trusting` is for samples whose surprise has been explained, and so is no spike.
        """
        measured = self._levelled(sample.state)
        belief = self.belief
        if belief is None:
            if np.isfinite(measured[:7]).all():
                self.belief = self._first_belief(
                    sample.time_s, measured, gate.new_noise_table(self.prior.start_push)
                )
            return None
        from_s = belief.time_s
        sensitivity, rate = self.coast(max(sample.time_s - belief.unknowns[at.LATENCY], from_s))
        elapsed_s = max(belief.time_s - from_s, 1e-3)
        error = at.state_error(measured, belief.state) + self._unmoving
        if not measured[LINEAR].any() and np.abs(error[6:9]).max() > 0.005:
            error[6:9] = np.nan  # exact zeros are a Doppler log without lock, not a measurement
        if sample.sigma is not None:
            told = sample.sigma > 0
            belief.noise[gate.SENSOR_VARIANCE, told] = sample.sigma[told] ** 2

        seen = self._seen
        seen[:, at.LATENCY] = -rate
        shared = seen @ belief.covariance[:_SEEN]
        expected = shared[:, :_SEEN] @ seen.T
        expected.flat[:: MOTION_SIZE + 1] += belief.noise[gate.SENSOR_VARIANCE]
        variance = expected.diagonal().copy()
        used, gives_way = gate.judge(
            belief.noise, error, variance, self._reach, elapsed_s, trusting
        )
        if gives_way.any():
            self._jump(belief, np.flatnonzero(np.repeat(gives_way, 3) * np.isfinite(error)), error)
            return None
        gate.learn(belief.noise, used, error, variance, self.prior.quiet_push, elapsed_s)
        if sample.sigma is None and gate.is_noisier_than_assumed(belief.noise):
            if np.isfinite(measured[:7]).all():
                self.belief = self._first_belief(sample.time_s, measured, belief.noise)
            return None

        # A share of any surprise is put down to the linear model itself. So in a violent fault
        # the state follows navigation, and the model's figures are not dragged along with it.
        error = np.where(used, error, 0.0)
        flaw = (_LINEAR_FLAW * error) ** 2
        belief.covariance[_MOTION, _MOTION] += flaw
        shared[_MOTION, _MOTION] += flaw
        expected *= np.outer(used, used)
        expected[_MOTION, _MOTION] = variance + flaw
        factor, failed = lapack.dpotrf(expected, lower=True)
        if failed or not math.isfinite(factor[-1, -1]):
            self.belief = None  # the arithmetic broke down: start afresh from the next sample
            return None
        whiten = lapack.dtrtri(factor, lower=True)[0] * used
        surprise = whiten @ error
        gain = (whiten @ shared).T
        belief.covariance -= gain @ gain.T
        if (np.abs(belief.thrust_n[:2]) < self._idle_n).all():
            # Idle thrust mostly answers navigation's noise, and would teach nothing true. The
            # model's figures are allowed for and left as they are, as in Schmidt's filter.
            held = gain * self._is_figure
            belief.covariance += held @ held.T
            gain -= held
        self._correct(belief, gain @ surprise)
        return Update(sensitivity, whiten @ seen, gain, surprise)

    def coast(self, to_s: float) -> tuple[Array, Array]:
        """Advance the belief on the model alone. Returns sensitivity and rate of change."""
        belief = self.belief
        assert belief is not None
        elapsed_s = to_s - belief.time_s
        push_level = belief.noise[gate.PUSH_LEVEL, :6]
        sensitivity, noise, rate = at.predict(
            self._nominal, self._history(), belief.unknowns, belief.state, belief.thrust_n,
            belief.time_s, to_s, push_level**2,
        )  # fmt: skip
        covariance = belief.covariance
        moved = sensitivity @ covariance
        covariance[:MOTION_SIZE], covariance[:, :MOTION_SIZE] = moved, moved.T
        block = moved @ sensitivity.T + noise
        covariance[:MOTION_SIZE, :MOTION_SIZE] = 0.5 * (block + block.T)
        drift = self.prior.drift_per_root_s**2
        drift[at.PUSH : at.PUSH + 6] = (push_level / _PUSH_WANDERS_IN_S) ** 2 + curvature_drift(
            self._nominal, belief.unknowns, belief.state, covariance
        )
        # A lasting push may be a change of current that went unnoticed; let the filter move it.
        surge_n, sway_n = belief.unknowns[at.PUSH : at.PUSH + 2].tolist()
        drift[at.CURRENT : at.CURRENT + 2] += (surge_n**2 + sway_n**2) * self._current_per_push
        covariance.flat[:: len(drift) + 1] += drift * elapsed_s
        belief.unknowns[at.PUSH : at.PUSH + 6] *= math.exp(-elapsed_s / _PUSH_FADES_IN_S)
        belief.time_s = to_s
        return sensitivity, rate

    def present(self, time_s: float) -> tuple[Array, Array]:
        """The model state at this time, and each thruster's force."""
        belief = self.belief
        assert belief is not None
        state, thrust_n = belief.state.copy(), belief.thrust_n.copy()
        at.predict(
            self._nominal, self._history(), belief.unknowns, state, thrust_n,
            belief.time_s, time_s, _NO_NOISE,
        )  # fmt: skip
        return at.model_view(self._nominal, belief.unknowns, state, thrust_n)

    def dynamics(self, force_low_n: Array, force_high_n: Array) -> Dynamics:
        """The hull and its water as identified, with thrusters of these ranges."""
        assert self.belief is not None
        values = at.identified_values(self._nominal, self.belief.unknowns)
        mass, _, linear_drag, quadratic_drag = values[: eq.NET_WEIGHT].reshape(4, 6, 6)
        return replace(
            self._dynamics,
            mass=mass,
            linear_drag=linear_drag,
            quadratic_drag=quadratic_drag,
            net_weight_n=float(values[eq.NET_WEIGHT]),
            righting_nm=values[eq.RIGHTING_MOMENT : eq.CURRENT_NED],
            current_ned_mps=values[eq.CURRENT_NED : eq.BIAS_WRENCH],
            bias_wrench=values[eq.BIAS_WRENCH :],
            force_low_n=force_low_n,
            force_high_n=force_high_n,
        )

    def forget(self, rows: Indices, sigma: Array) -> None:
        """These unknowns may have jumped by this much."""
        assert self.belief is not None
        self.belief.covariance[rows, rows] += sigma**2

    def assume(self, rows: Indices, values: Array, sigma: Array) -> None:
        """Take these unknowns as measured. A restart of the filter begins from them too."""
        belief = self.belief
        assert belief is not None
        shared = belief.covariance[rows]
        gain = np.linalg.solve(shared[:, rows] + np.diag(sigma**2), shared).T
        belief.covariance -= gain @ shared
        belief.covariance[:] = 0.5 * (belief.covariance + belief.covariance.T)
        self._correct(belief, gain @ (values - belief.unknowns[rows]))
        self.prior.mean[rows] = belief.unknowns[rows]
        self.prior.sigma[rows] = np.sqrt(np.abs(belief.covariance[rows, rows]))

    def _history(self) -> History:
        return History(self._time_s[: self._rows], self._demand_n[: self._rows])

    def _levelled(self, state: Array) -> Array:
        """A planar vehicle's model knows no roll or pitch, though a boat has both."""
        if not self._dynamics.planar or not (state[4] or state[5]):
            return state
        level = state.copy()
        level[ATTITUDE] = quaternion_from_euler(euler_from_quaternion(state[ATTITUDE]) * (0, 0, 1))
        return level

    def _first_belief(self, time_s: float, measured: Array, noise: Array) -> Belief:
        sigma = self.prior.sigma.copy()
        sigma[:MOTION_SIZE] = np.where(
            np.isfinite(measured[1:]), 2 * np.sqrt(noise[gate.SENSOR_VARIANCE]), 1.0
        )
        sigma[:MOTION_SIZE] = np.nan_to_num(sigma[:MOTION_SIZE] + self._unmoving)
        state = np.nan_to_num(measured, posinf=0.0, neginf=0.0)
        state[7:] = np.nan_to_num(state[7:] + self._unmoving[6:])
        state[ATTITUDE] /= np.linalg.norm(state[ATTITUDE])
        return Belief(
            time_s,
            state,
            self.prior.mean.copy(),
            np.diag(sigma**2),
            np.zeros((at.THRUST_ROWS, self._demand_n.shape[1])),
            noise,
        )

    def _correct(self, belief: Belief, change: Array) -> None:
        at.correct(belief.state, change)
        change[:MOTION_SIZE] = 0.0
        raised = np.maximum(belief.unknowns + change, self.prior.low)
        np.minimum(raised, self.prior.high, out=belief.unknowns)

    def _jump(self, belief: Belief, rows: Indices, error: Array) -> None:
        change = np.zeros(len(belief.unknowns))
        change[rows] = error[rows]
        if 3 in rows or 5 in rows:  # the error is a chord; a correction is a tangent
            change[3:6] /= math.sqrt(max(1.0 - float(change[3:6] @ change[3:6]) / 4, 1e-9))
        self.jumped_m += change[POSITION]
        self._correct(belief, change)
        belief.covariance[rows], belief.covariance[:, rows] = 0.0, 0.0
        belief.covariance[rows, rows] = 4 * belief.noise[gate.SENSOR_VARIANCE, rows]
