"""Sums and differences of sampled motion."""

import numpy as np

from limphome.arrays import Array


def turns_rad(attitude: Array) -> Array:
    """From each attitude to the next, in body axes; good for small turns."""
    before, after = attitude[:-1], attitude[1:]
    half = before[:, :1] * after[:, 1:] - after[:, :1] * before[:, 1:]
    half -= cross(before[:, 1:], after[:, 1:])
    return np.asarray(2 * half * np.sign((before * after).sum(axis=1, keepdims=True)))


def cross(first: Array, second: Array) -> Array:
    """Along the last axis, in a fifth of numpy's time for a few rows."""
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return first[..., ahead] * second[..., behind] - first[..., behind] * second[..., ahead]


def running_integral(time_s: Array, rows: Array) -> Array:
    """From the first time to each, by trapezoids."""
    integral = np.zeros(rows.shape)
    np.cumsum((rows[1:] + rows[:-1]) * np.diff(time_s)[:, None] / 2, axis=0, out=integral[1:])
    return integral


def values_at(wanted_s: Array, time_s: Array, rows: Array) -> Array:
    """Each column interpolated; the columns become the last axis."""
    return np.stack([np.interp(wanted_s, time_s, column) for column in rows.T], axis=-1)
