"""Measures the force and moment that a model leaves unexplained along a log."""

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.identification.figures import Model
from limphome.identification.windows import Track, wrench_per_demand
from limphome.model import equations as eq
from limphome.model.equations import GeneralBody
from limphome.model.state import VELOCITY, over_ground, read_motion

_MEAN_OVER_S = 1.0
_LONGEST_GAP_S = 1.1
_ROWS_AT_ONCE = 20_000


def unexplained_squares(track: Track, model: Model) -> Array:
    """(seconds, 6): the square of the mean over each second, less what sensor noise adds to it."""
    dynamics, time_s = model.dynamics, track.time_s
    states = over_ground(track.states, -dynamics.current_ned_mps)
    spans_s = np.diff(time_s)
    edges_s = np.c_[time_s[:-1], time_s[1:]] - model.delay_s
    per_demand = wrench_per_demand(dynamics, model.gains)
    parts = np.array_split(edges_s, 1 + len(edges_s) // _ROWS_AT_ONCE)
    thrust = np.concatenate(
        [track.mean_thrust_n(part, dynamics.lag_s)[:, 0] @ per_demand for part in parts]
    )
    hull = _hull_wrenches(dynamics.general_body(), states)
    impulses = np.diff(states[:, VELOCITY], axis=0) @ dynamics.mass
    impulses -= (thrust + (hull[1:] + hull[:-1]) / 2) * spans_s[:, None]
    unbroken = spans_s < _LONGEST_GAP_S
    impulses[~unbroken] = 0.0
    # A sample's noise enters two impulses in a row with opposite signs, and a sum at both ends.
    noise = np.maximum(-np.mean(impulses[1:] * impulses[:-1], axis=0), 0.0)
    firsts = np.flatnonzero(np.diff(np.floor(time_s[:-1] / _MEAN_OVER_S + 0.01), prepend=-np.inf))
    lasting_s = np.add.reduceat(spans_s * unbroken, firsts)
    whole = lasting_s > 0.7 * _MEAN_OVER_S
    squares = np.add.reduceat(impulses, firsts)[whole] ** 2 - 2 * noise
    return np.asarray(squares / lasting_s[whole, None] ** 2 * np.isin(range(6), dynamics.axes))


@compiled
def _hull_wrenches(body: GeneralBody, states: Array) -> Array:
    wrenches = np.empty((len(states), 6))
    for row in range(len(states)):
        _, attitude, velocity = read_motion(states[row])
        rate = eq.acceleration(body, attitude, velocity, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
        for axis, value in enumerate(eq.times_mass(body, rate)):
            wrenches[row, axis] = value
    return wrenches
