"""Windows of a log that has no velocity, only attitude, rates, depth and an accelerometer."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array, Flags, Indices
from limphome.compiled import compiled
from limphome.identification.figures import Model, Sensed
from limphome.identification.track import HORIZON_S, Track, interpolated, nearest
from limphome.identification.windows import STEP_S, Windows, body_with, step
from limphome.model import equations as eq
from limphome.model.equations import GeneralBody
from limphome.model.state import ANGULAR, LINEAR, read_motion

_RUN_IN_S = 10.0  # drag makes the hull forget the speed that it had before


class InertialWindows(Windows):
    """Velocity is reckoned by the model, from the thrust and the logged attitude.

    In place of surge and sway stands the speed gained in the window, less that gained in the same
    time before it, so that the accelerometer's bias drops out. In place of heave stands the mean
    rate of sinking.
    """

    sensed: Sensed = "inertial"

    def __init__(self, track: Track, starts: Indices) -> None:
        super().__init__(track, starts)
        assert track.inertial is not None
        around = np.arange(-round(_RUN_IN_S / STEP_S), self._steps + 2)
        ticks = np.unique(np.floor(self.start_s / STEP_S)[:, None] + around)
        self._grid_s = STEP_S * ticks.astype(np.float64)
        self._restarts = np.diff(ticks, prepend=-np.inf) > 1
        middles_s = self._grid_s + STEP_S / 2
        self._states = track.states[nearest(track.time_s, middles_s)]
        self._states[:, ANGULAR] = interpolated(middles_s, track.time_s, track.states[:, ANGULAR])
        self._grid_thrust: dict[tuple[bytes, float, float], Array] = {}
        self.seen[:3] = np.isfinite(track.inertial[0])
        sums = np.nan_to_num(track.inertial)
        self.measured[..., :3], trend = self._observed(track.time_s, sums)
        self.held[..., 2] = trend[..., 2] / HORIZON_S

    def predict(self, model: Model, given: Sequence[int] = ()) -> Array:
        key = model.dynamics.lag_s.tobytes(), model.delay_s, model.start_up_s
        if key not in self._grid_thrust:
            edges_s = np.r_[self._grid_s, self._grid_s[-1] + STEP_S] - model.delay_s
            self._grid_thrust = dict(list(self._grid_thrust.items())[-3:])
            self._grid_thrust[key] = self.track.mean_thrust_n(
                edges_s[None], model.dynamics.lag_s, model.start_up_s
            )
        wrenches = self._grid_thrust[key][0] @ model.wrench_per_demand()
        body = body_with(model.dynamics, (3, 4, 5))
        velocities, sums = _reckon(body, model.lift, self._states, wrenches, self._restarts)
        rates_rps = self._states[:, ANGULAR]
        swing_mps = rates_rps @ np.cross(np.eye(3), model.accelerometer_offset_m)
        inward_mps = STEP_S * np.cumsum(np.cross(rates_rps, swing_mps), axis=0)
        sums[:, :2] += (swing_mps + inward_mps)[:, :2]
        predicted = np.zeros_like(self.measured)
        if self.seen[3:].any():
            first = self._first.copy()
            first[:, LINEAR] = interpolated(self.start_s, self._grid_s, velocities)
            predicted = self._predict_from(first, model, given)
        predicted[..., :3] = self._observed(self._grid_s, sums)[0] * self.seen[:3]
        return predicted

    def pushes_n(self, span_s: float) -> Array:
        pushes_n = super().pushes_n(span_s)
        pushes_n[:, :2] -= self._demand_n(-HORIZON_S, 0.0)[:, None]
        return pushes_n

    def _observed(self, time_s: Array, sums: Array) -> tuple[Array, Array]:
        """What stands for velocity; and the change of the sums, had they gone on as before."""
        before, start = (
            interpolated(self.start_s[:, None] - back_s, time_s, sums) for back_s in (HORIZON_S, 0)
        )
        trend = (start - before) * (self.time_s - self.start_s[:, None])[..., None] / HORIZON_S
        observed = interpolated(self.time_s, time_s, sums) - start
        observed[..., :2] -= trend[..., :2]
        observed[..., 2] /= HORIZON_S
        return observed, trend


class AccelerometerWindows(InertialWindows):
    """To fit beside a log's velocity, whose smoothing would otherwise pass for mass."""

    sensed: Sensed = "accelerometer"

    def __init__(self, track: Track, starts: Indices) -> None:
        super().__init__(track, starts)
        self.seen[2:] = False


@compiled
def _reckon(
    body: GeneralBody, lift: Array, states: Array, wrenches: Array, restarts: Flags
) -> tuple[Array, Array]:
    """The velocity at the start of each step, and the sums that `Track.inertial` would hold."""
    velocities, sums = np.empty((len(states), 3)), np.empty((len(states), 3))
    v, total = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for at in range(len(states)):
        if restarts[at]:
            v = 0.0, 0.0, 0.0
        for axis in range(3):
            velocities[at, axis], sums[at, axis] = v[axis], total[axis]
        position, attitude, logged = read_motion(states[at])
        motion = position, attitude, v + logged[3:]
        after = step(body, 1.0, lift, motion, eq.six_at(wrenches[at], 0))[2][:3]
        gained = eq.add3(after, -1.0, v)
        mean = eq.add3(v, 0.5, gained)
        gained = eq.add3(gained, STEP_S, eq.cross(logged[3:], mean))
        total = eq.add3(total, 1.0, (gained[0], gained[1], STEP_S * eq.to_ned(attitude, mean)[2]))
        v = after
    return velocities, sums
