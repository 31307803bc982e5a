"""From a source's axes to ours."""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.model.state import ATTITUDE, LINEAR, rotated_to_body

UNMEASURED = (math.nan,) * 3
_LARGEST = np.repeat([1e6, 1.1, 100.0], [3, 4, 6])


def swap_ned_and_enu(state: Array) -> Array:
    """Between north-east-down with a forward-right-down body and east-north-up with a
    forward-left-up one. It is its own inverse."""
    first, second, third, w, x, y, z, u, v, heave, p, q, r = state.tolist()
    attitude = [math.sqrt(0.5) * part for part in (w + z, x + y, x - y, w - z)]
    return np.array([second, first, -third, *attitude, u, -v, -heave, p, -q, -r])


def swap_down_and_up(imu: Sequence[float]) -> list[float]:
    """Gyro and accelerometer, between forward-right-down and forward-left-up axes."""
    p, q, r, x, y, z = imu
    return [p, -q, -r, x, -y, -z]


def checked_state(
    position_m: Sequence[float],
    attitude_wxyz: Sequence[float],
    velocity_mps: Sequence[float],
    rates_rps: Sequence[float],
    is_enu: bool = False,
    velocity_is_world: bool = False,
) -> Array:
    """A state in our axes. NaN may stand for anything but the attitude."""
    state = np.array([*position_m, *attitude_wxyz, *velocity_mps, *rates_rps], dtype=np.float64)
    if (np.abs(state) > _LARGEST).any():
        raise InputError("it holds a value that no vehicle could have")
    length = math.hypot(*attitude_wxyz)
    if not 0.9 < length < 1.1:
        raise InputError("its attitude is not a unit quaternion")
    state[ATTITUDE] /= length
    if velocity_is_world:
        state[LINEAR] = rotated_to_body(state[ATTITUDE], state[LINEAR])
    return swap_ned_and_enu(state) if is_enu else state
