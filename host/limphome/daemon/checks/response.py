"""The wrench that the motion shows, beside the thrust that was applied."""

from collections import deque

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.kinematics import cross, running_integral, values_at
from limphome.estimation.measurements import NavSample
from limphome.model.dynamics import Dynamics
from limphome.model.state import ATTITUDE, VELOCITY, rotated_to_body

# Forward-left-up axes, taken for forward-right-down, show each axis with this sign.
LEFT_UP_SIGNS = np.array([1.0, -1.0, -1.0, 1.0, -1.0, -1.0])
_WINDOW_S, _LONGEST_WINDOW_S = 0.18, 0.8
_CYCLES_A_WINDOW = 18


class Response:
    """Moments are divided by the thrusters' usual lever, so that all six axes are in newtons."""

    def __init__(self, dynamics: Dynamics, most_windows: int) -> None:
        self._dynamics = dynamics
        lever_m = np.linalg.norm(dynamics.wrench_per_n[3:], axis=0).max() or 1.0
        self._scale = np.repeat([1.0, 1.0 / lever_m], 3) * np.isin(range(6), dynamics.axes)
        self.columns = self._scale[:, None] * dynamics.wrench_per_n
        self._lag_s = np.maximum(dynamics.lag_s, 1e-9)
        self._force_n = np.zeros(len(self._lag_s))
        self._impulses: deque[Array] = deque(maxlen=most_windows * _CYCLES_A_WINDOW)
        self._windows: deque[Array] = deque(maxlen=most_windows)
        self._open: list[NavSample] = []

    def applied(self, until_s: float, steady_n: Array) -> None:
        """The steady force of the commands that were on the outputs since the last call."""
        row = np.zeros(1 + len(steady_n))
        if self._impulses:
            elapsed_s, before_n = until_s - self._impulses[-1][0], self._force_n
            self._force_n = steady_n + (before_n - steady_n) * np.exp(-elapsed_s / self._lag_s)
            impulse = steady_n * elapsed_s + (before_n - self._force_n) * self._lag_s
            row[1:] = self._impulses[-1][1:] + impulse
        row[0] = until_s
        self._impulses.append(row)

    def observe(self, sample: NavSample) -> bool:
        """Returns whether the sample has closed a window."""
        if not np.isfinite(sample.state[3:]).all():
            return False
        self._open.append(sample)
        start_s = self._open[0].time_s
        if sample.time_s - start_s < _WINDOW_S:
            return False
        samples, self._open = self._open, [sample]
        if sample.time_s - start_s > _LONGEST_WINDOW_S:
            return False
        self._windows.append(np.r_[start_s, sample.time_s, self._scale * self._wrench(samples)])
        return True

    def windows(self, delays_s: Array) -> tuple[Array, Array, Array]:
        """For each window its start, each thruster's mean force at each delay, and the wrench
        that was seen."""
        windows, impulses = np.array(self._windows).reshape(-1, 8), np.array(self._impulses)
        ends = values_at(windows[:, :2] - delays_s[:, None, None], impulses[:, 0], impulses[:, 1:])
        force_n = (ends[:, :, 1] - ends[:, :, 0]) / np.diff(windows[:, :2])
        return windows[:, 0], force_n, windows[:, 2:]

    def accelerations(self, wrenches: Array) -> Array:
        """What these wrenches, scaled as here, give the vehicle at rest."""
        unscaled = wrenches / np.where(self._scale, self._scale, 1.0)
        return np.asarray(np.linalg.solve(self._dynamics.mass, unscaled.T).T, dtype=np.float64)

    def wrenches(self, linear_mps2: Array) -> Array:
        """What these accelerations would take."""
        return np.asarray(linear_mps2 @ self._dynamics.mass[:3] * self._scale)

    def _wrench(self, samples: list[NavSample]) -> Array:
        """The equations of motion, solved for the thrust."""
        body = self._dynamics
        time_s = np.array([sample.time_s for sample in samples])
        states = np.array([sample.state for sample in samples])
        velocity = states[:, VELOCITY]
        momentum = velocity @ body.mass.T
        down = rotated_to_body(states[:, ATTITUDE], (0.0, 0.0, 1.0))
        linear, angular = velocity[:, :3], velocity[:, 3:]
        force_n = cross(angular, momentum[:, :3]) - body.net_weight_n * down
        moment_nm = cross(angular, momentum[:, 3:]) + cross(linear, momentum[:, :3])
        resisting = np.hstack([force_n, moment_nm - cross(body.righting_nm, down)])
        resisting += velocity @ body.linear_drag.T
        resisting += (velocity * np.abs(velocity)) @ body.quadratic_drag.T
        impulse = momentum[-1] - momentum[0] + running_integral(time_s, resisting)[-1]
        return np.asarray(impulse / (time_s[-1] - time_s[0]))
