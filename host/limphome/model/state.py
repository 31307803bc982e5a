"""A state is 13 numbers: position in NED, attitude quaternion (w, x, y, z), and ν in body axes.

In the model, ν is through the water. In navigation, logs and tables it is over ground.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model.equations import Motion, six_at, to_body, to_ned, triple_at

STATE_SIZE = 13
POSITION, ATTITUDE, VELOCITY = slice(0, 3), slice(3, 7), slice(7, 13)
LINEAR, ANGULAR = slice(7, 10), slice(10, 13)
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
_LEVEL = np.array([1.0, 0.0, 0.0, 0.0])


def make_state(
    position_ned_m: ArrayLike = (0.0, 0.0, 0.0),
    euler_rad: ArrayLike | None = None,
    velocity: ArrayLike = (0.0,) * 6,
) -> Array:
    """By default level, and heading north."""
    attitude = _LEVEL if euler_rad is None else quaternion_from_euler(euler_rad)
    return np.concatenate((position_ned_m, attitude, velocity), axis=-1, dtype=np.float64)


def quaternion_from_euler(euler_rad: ArrayLike) -> Array:
    """From (..., 3) roll, pitch and yaw, applied in Z-Y-X order."""
    half = np.moveaxis(np.asarray(euler_rad, dtype=np.float64), -1, 0) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    return np.stack([
        cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy,
    ], axis=-1)  # fmt: skip


def euler_from_quaternion(attitude: Array) -> Array:
    """Roll, pitch and yaw in radians; right up to and at a pitch of ±90°."""
    w, x, y, z = np.moveaxis(attitude, -1, 0)
    half_sum, half_difference = np.arctan2(z + x, w - y), np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    roll, yaw = wrapped_rad(half_sum - half_difference), wrapped_rad(half_sum + half_difference)
    return np.stack([roll, pitch, yaw], axis=-1)


def wrapped_rad(angle_rad: ArrayLike) -> Array:
    return np.asarray((np.asarray(angle_rad) + np.pi) % (2 * np.pi) - np.pi)


def rotated_to_ned(attitude: Array, body_vector: ArrayLike) -> Array:
    """For one attitude or an array of them; compiled code has `equations.to_ned`."""
    shape = (*attitude.shape[:-1], 3)
    if np.ndim(body_vector) > len(shape):
        shape = np.shape(body_vector)
        attitude = np.tile(attitude, (*shape[:-1], 1))
    vectors = np.empty(shape)
    vectors[...] = body_vector
    _rotate(np.ascontiguousarray(attitude, np.float64).reshape(-1, 4), vectors.reshape(-1, 3))
    return vectors


def rotated_to_body(attitude: Array, ned_vector: ArrayLike) -> Array:
    return rotated_to_ned(attitude * _CONJUGATE, ned_vector)


def over_ground(states: Array, current_ned_mps: ArrayLike) -> Array:
    """Model states with the current added to their velocity. Negate it for the way back."""
    moved = states.copy()
    _add_current(moved.reshape(-1, STATE_SIZE), np.ascontiguousarray(current_ned_mps, np.float64))
    return moved


@compiled
def _add_current(states: Array, current_ned_mps: Array) -> None:
    for state in states:
        current = to_body(read_motion(state)[1], triple_at(current_ned_mps, 0))
        for axis in range(3):
            state[7 + axis] += current[axis]


@compiled
def _rotate(attitudes: Array, vectors: Array) -> None:
    for at, q in enumerate(attitudes):
        turned = to_ned((q[0], q[1], q[2], q[3]), triple_at(vectors[at], 0))
        vectors[at, 0], vectors[at, 1], vectors[at, 2] = turned


@inlined
def read_motion(state: NDArray[np.floating]) -> Motion:
    return triple_at(state, 0), (state[3], state[4], state[5], state[6]), six_at(state, 7)


@inlined
def write_motion(state: NDArray[np.floating], motion: Motion) -> None:
    for at, value in enumerate(motion[0] + motion[1] + motion[2]):
        state[at] = value
