"""Cuts a track into short windows, and predicts each from its first sample and the commands."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array, Indices
from limphome.compiled import compiled, inlined
from limphome.identification.figures import Model, Sensed
from limphome.identification.track import HORIZON_S, Track, interpolated, nearest
from limphome.model import equations as eq
from limphome.model.dynamics import Dynamics
from limphome.model.equations import GeneralBody, Motion, Six
from limphome.model.integrators import exponential_step
from limphome.model.state import ANGULAR, LINEAR, VELOCITY, read_motion

CHECKPOINTS = 10
STEP_S = 0.05
_SMOOTHED_OVER = 24  # steps
_USUAL_LAG_S = 0.15  # of thrust and navigation together


class Windows:
    """Windows of one track. Velocities are (windows, checkpoints, 6), over ground."""

    sensed: Sensed = "velocity"

    def __init__(self, track: Track, starts: Indices) -> None:
        self.track, self.start_s, self._first = track, track.time_s[starts], track.states[starts]
        ahead_s = np.linspace(0.0, HORIZON_S, CHECKPOINTS + 1)[1:]
        self._samples = nearest(track.time_s, self.start_s[:, None] + ahead_s)
        self.time_s = track.time_s[self._samples]
        self.measured = track.states[self._samples][..., VELOCITY]
        self.held = np.repeat(self._first[:, None, VELOCITY], CHECKPOINTS, axis=1)
        self.seen = np.ones(6, dtype=bool)  # the axes on which something was measured
        self._places = (self.time_s - self.start_s[:, None]) / STEP_S
        self._steps = int(self._places.max(initial=0.0) + 1.001)
        middles_s = self.start_s[:, None] + STEP_S * (np.arange(self._steps) + 0.5)
        self._along = interpolated(middles_s, track.time_s, track.states[:, VELOCITY])
        self._thrust: dict[tuple[bytes, float, float], Array] = {}

    def __len__(self) -> int:
        return len(self.start_s)

    def predict(self, model: Model, given: Sequence[int] = ()) -> Array:
        """On the `given` axes the motion is not predicted, but taken from the log."""
        return self._predict_from(self._first, model, given)

    def pushes_n(self, span_s: float) -> Array:
        """(windows, 6, 2 × thrusters): the demand that each axis answers over `span_s`."""
        return np.repeat(self._demand_n(0.0, span_s)[:, None], 6, axis=1)

    def _demand_n(self, from_s: float, to_s: float) -> Array:
        edges_s = self.start_s[:, None] + np.array([from_s, to_s])
        lag_s = np.full(self.track.demand_n.shape[1], _USUAL_LAG_S)
        return self.track.mean_thrust_n(edges_s, lag_s)[:, 0]

    def _predict_from(self, first: Array, model: Model, given: Sequence[int]) -> Array:
        dynamics = model.dynamics
        key = dynamics.lag_s.tobytes(), model.delay_s, model.start_up_s
        if key not in self._thrust:  # most trials of a fit change neither
            steps = np.arange(-_SMOOTHED_OVER, self._steps + 1)
            edges_s = (self.start_s - model.delay_s)[:, None] + STEP_S * steps
            self._thrust = dict(list(self._thrust.items())[-3:])
            self._thrust[key] = self.track.mean_thrust_n(edges_s, dynamics.lag_s, model.start_up_s)
        wrenches = _smoothed(self._thrust[key] @ model.wrench_per_demand(), model.smoothing_s)
        cosine, sine = np.cos(model.misalignment_rad), np.sin(model.misalignment_rad)
        logged_from_true = np.array([[cosine, -sine], [sine, cosine]])
        first = first.copy()
        first[:, 7:9] = first[:, 7:9] @ logged_from_true
        swing = np.cross(np.eye(3), model.velocity_offset_m)  # rates @ swing is rates × offset
        first[:, LINEAR] -= first[:, ANGULAR] @ swing
        predicted = _predict(
            body_with(dynamics, given),
            model.munk_share,
            model.lift,
            first,
            wrenches,
            np.array(given, dtype=np.int64),
            self._along,
            self._places,
        )
        predicted[..., :3] += predicted[..., 3:] @ swing
        predicted[..., :2] = predicted[..., :2] @ logged_from_true.T
        return predicted


def body_with(dynamics: Dynamics, given: Sequence[int]) -> GeneralBody:
    """No force moves it along the `given` axes."""
    body = dynamics.general_body()
    if given:
        moving = [axis for axis in dynamics.axes if axis not in given]
        inverse = body.values[eq.INVERSE_MASS : eq.INVERSE_MASS + 36].reshape(6, 6)
        inverse[:] = 0.0
        inverse[np.ix_(moving, moving)] = np.linalg.inv(dynamics.mass[np.ix_(moving, moving)])
    return body


@inlined
def step(body: GeneralBody, munk_share: float, lift: Array, motion: Motion, thrust: Six) -> Motion:
    velocity = motion[2]
    munk = eq.cross(velocity[:3], eq.times_mass(body, velocity)[:3])
    wrench = thrust[:3] + eq.add3(thrust[3:], 1.0 - munk_share, munk)
    lifted = 0.0, lift[1] * velocity[1], 0.0, 0.0, 0.0, lift[5] * velocity[5]
    wrench = eq.add6(wrench, -abs(velocity[0]), lifted)
    return exponential_step(body, motion, wrench, STEP_S)


@compiled
def _smoothed(wrenches: Array, smoothing_s: Array) -> Array:
    """To first order, smoothing the thrust does what smoothing the velocity does."""
    result = np.empty((len(wrenches), wrenches.shape[1] - _SMOOTHED_OVER, 6))
    shares = STEP_S / (smoothing_s + STEP_S)
    for window in range(len(wrenches)):
        for axis in range(6):
            value, share = wrenches[window, 0, axis], shares[(axis > 1) + (axis > 2)]
            for at in range(wrenches.shape[1]):
                value += share * (wrenches[window, at, axis] - value)
                if at >= _SMOOTHED_OVER:
                    result[window, at - _SMOOTHED_OVER, axis] = value
    return result


@compiled
def _predict(
    body: GeneralBody,
    munk_share: float,
    lift: Array,
    first: Array,
    wrenches: Array,
    given: Indices,
    logged: Array,
    places: Array,
) -> Array:
    """`places` counts steps from the start; between two steps, velocity is interpolated."""
    steps = wrenches.shape[1]
    predicted, path = np.empty((len(first), places.shape[1], 6)), np.empty((steps + 1, 6))
    current, now = eq.triple_at(body.values, eq.CURRENT_NED), np.empty(6)
    for window in range(len(first)):
        position, attitude, _ = read_motion(first[window])
        path[0] = first[window, 7:]
        for at in range(steps):
            for axis in range(6):
                now[axis] = path[at, axis]
            for axis in given:
                now[axis] = logged[window, at, axis]
            v = eq.six_at(now, 0)
            v = eq.add3(v[:3], -1.0, eq.to_body(attitude, current)) + v[3:]
            thrust = eq.six_at(wrenches[window, at], 0)
            _, attitude, v = step(body, munk_share, lift, (position, attitude, v), thrust)
            v = eq.add3(v[:3], 1.0, eq.to_body(attitude, current)) + v[3:]
            for axis in range(6):
                path[at + 1, axis] = v[axis]
        for at in range(places.shape[1]):
            before = min(int(places[window, at]), steps - 1)
            share = places[window, at] - before
            for axis in range(6):
                start = path[before, axis]
                predicted[window, at, axis] = start + share * (path[before + 1, axis] - start)
    return predicted
