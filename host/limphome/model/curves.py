"""Thrust curves: the steady force that a command from -1 to +1 gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.errors import InputError

# Every curve is tabulated here: a point for each microsecond of a 1100 to 1900 µs ESC.
COMMANDS = np.linspace(-1.0, 1.0, 801)

# Fitted to Blue Robotics' T200 performance table (September 2019); within 1.8 N of it.
# Past the dead band, x runs 0 to 1 and force is full × (a x + b x² + (1 − a − b) x³).
_T200_VOLTS = (10.0, 12.0, 14.0, 16.0, 18.0, 20.0)
_T200_FORWARD = {
    "dead_band": (0.10, 0.09, 0.08, 0.07, 0.07, 0.07),
    "full_n": (28.69, 36.42, 44.36, 51.44, 59.00, 65.92),
    "a": (0.441, 0.431, 0.407, 0.385, 0.355, 0.289),
    "b": (0.929, 0.907, 0.937, 0.977, 0.806, 0.749),
}
_T200_REVERSE = {
    "dead_band": (0.10, 0.09, 0.08, 0.07, 0.07, 0.06),
    "full_n": (22.65, 28.48, 34.49, 39.91, 45.02, 49.38),
    "a": (0.461, 0.458, 0.427, 0.386, 0.386, 0.313),
    "b": (0.885, 0.883, 0.947, 1.037, 0.926, 0.855),
}
_T200_FULL_A = (13.6, 17.0, 20.7, 24.3, 28.2, 32.2)
T200_NOMINAL_V = 16.0


def power_curve_n(exponent: float, max_forward_n: float, max_reverse_n: float) -> Array:
    return np.where(COMMANDS > 0, max_forward_n, -max_reverse_n) * np.abs(COMMANDS) ** exponent


def t200_curve_n(voltage_v: float) -> Array:
    if not _T200_VOLTS[0] <= voltage_v <= _T200_VOLTS[-1]:
        raise InputError(
            f"the T200 is tabulated from 10 to 20 V, not {voltage_v:g}. Use that range."
        )

    def one_way_n(fit: Mapping[str, Sequence[float]], commands: Array) -> Array:
        dead_band, full_n, a, b = (np.interp(voltage_v, _T200_VOLTS, row) for row in fit.values())
        x = np.maximum(commands - dead_band, 0.0) / (1.0 - dead_band)
        return np.asarray(full_n * x * (a + x * (b + x * (1.0 - a - b))))

    return one_way_n(_T200_FORWARD, COMMANDS) - one_way_n(_T200_REVERSE, -COMMANDS)


def t200_current_a(voltage_v: float) -> float:
    return float(np.interp(voltage_v, _T200_VOLTS, _T200_FULL_A))


def measured_curve_n(commands: Array, forces_n: Array) -> Array:
    """A curve through measured points, made to rise steadily and to be zero at neutral."""
    sides = []
    for sign in (-1.0, 1.0):
        order = [at for at in np.argsort(sign * commands) if sign * commands[at] > 0]
        size_n = np.maximum.accumulate(np.r_[0.0, sign * forces_n[order]])
        sides.append(sign * np.interp(sign * COMMANDS, np.r_[0.0, sign * commands[order]], size_n))
    return np.asarray(sides[0] + sides[1])


@dataclass(frozen=True, eq=False)
class ThrustCurves:
    """The curves of all of a vehicle's thrusters. The last axis of any argument is the thruster."""

    table_n: Array  # (thrusters, len(COMMANDS)), never falling

    def force_n(self, commands: ArrayLike) -> Array:
        return _look_up(self.table_n, np.ascontiguousarray(commands, dtype=np.float64))

    def command(self, force_n: ArrayLike) -> Array:
        """The least command that gives this force, or comes nearest; exactly 0 for no force."""
        return _invert(self.table_n, np.ascontiguousarray(force_n, dtype=np.float64))


@compiled
def _look_up(table_n: Array, commands: Array) -> Array:
    thrusters, points = table_n.shape
    forces_n = np.empty_like(commands)
    for at in range(commands.size):
        curve_n = table_n[at % thrusters]
        place = (min(max(commands.flat[at], -1.0), 1.0) + 1.0) * (0.5 * (points - 1))
        left = max(0, min(int(place), points - 2))
        forces_n.flat[at] = curve_n[left] + (place - left) * (curve_n[left + 1] - curve_n[left])
    return forces_n


@compiled
def _invert(table_n: Array, forces_n: Array) -> Array:
    thrusters, points = table_n.shape
    neutral = points // 2
    commands = np.empty_like(forces_n)
    for at in range(forces_n.size):
        curve_n = table_n[at % thrusters]
        sign = 1 if forces_n.flat[at] > 0.0 else -1
        size_n = min(abs(forces_n.flat[at]), sign * curve_n[neutral + sign * neutral])
        commands.flat[at] = 0.0
        if size_n > 0.0 and np.isfinite(forces_n.flat[at]):
            under, over = 0, neutral
            while over - under > 1:
                middle = (under + over) // 2
                if sign * curve_n[neutral + sign * middle] < size_n:
                    under = middle
                else:
                    over = middle
            under_n, over_n = curve_n[neutral + sign * under], curve_n[neutral + sign * over]
            place = under + (sign * size_n - under_n) / (over_n - under_n)
            commands.flat[at] = sign * place / neutral
    return commands
