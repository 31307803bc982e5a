"""Turning an attitude, in compiled code."""

import math

from limphome.compiled import inlined
from limphome.model.equations import Quaternion, Triple, multiply
from limphome_hil.records import dot


@inlined
def turned(attitude: Quaternion, turn_rad: Triple) -> Quaternion:
    """By a rotation vector in its own axes."""
    angle_rad = math.sqrt(dot(turn_rad, turn_rad)) + 1e-30
    scale = math.sin(angle_rad / 2) / angle_rad
    turn = math.cos(angle_rad / 2), scale * turn_rad[0], scale * turn_rad[1], scale * turn_rad[2]
    w, x, y, z = multiply(attitude, turn)
    unit = 1.0 / math.sqrt(w * w + x * x + y * y + z * z)
    return unit * w, unit * x, unit * y, unit * z
