"""Fossen's equations of motion, written once for floats and for lanes of candidates.

    M dν/dt + C(ν)ν + (Dl + Dq|ν|)ν + g(η) = τ

ν is relative to the water, which is exact in a steady, irrotational current. Attitude is the
unit quaternion (w, x, y, z) that turns body axes into north-east-down.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limphome.compiled import inline_method, inlined
from limphome.lanes import Real

Triple = tuple[Real, Real, Real]
Quaternion = tuple[Real, Real, Real, Real]
Six = tuple[Real, Real, Real, Real, Real, Real]
# Position in NED, attitude, and body velocity through the water.
Motion = tuple[Triple, Quaternion, Six]

# Where each figure starts in a body's `values`; matrices are 6×6, row by row.
MASS, INVERSE_MASS, LINEAR_DRAG, QUADRATIC_DRAG = 0, 36, 72, 108
NET_WEIGHT, RIGHTING_MOMENT, CURRENT_NED, BIAS_WRENCH, VALUE_COUNT = 144, 145, 148, 151, 157

# Which entries of a 6×6 matrix may be non-zero: bit 6 × row + column.
_FULL = (1 << 36) - 1
_DIAGONAL = sum(1 << 7 * axis for axis in range(6))
_IN_PLANE = sum(1 << 6 * row + column for row in (0, 1, 5) for column in (0, 1, 5))
UPRIGHT_MASS = _DIAGONAL | sum(1 << 6 * a + b | 1 << 6 * b + a for a, b in ((0, 4), (1, 3)))
UPRIGHT_DRAG = _DIAGONAL


# A body's class tells the compiler which terms are zero. Its figures stay run-time data, so a
# fault or a better estimate never causes a compile.
class GeneralBody(NamedTuple):
    values: NDArray[np.floating]

    def structure(self) -> tuple[int, int, bool]:
        """The non-zero entries of mass and of drag, and whether it can leave the plane."""
        return _FULL, _FULL, True


class UprightBody(NamedTuple):
    """Drag by axis, and the centre of gravity straight above or below the origin."""

    values: NDArray[np.floating]

    def structure(self) -> tuple[int, int, bool]:
        return UPRIGHT_MASS, UPRIGHT_DRAG, True


class PlanarBody(NamedTuple):
    values: NDArray[np.floating]

    def structure(self) -> tuple[int, int, bool]:
        return _IN_PLANE, _IN_PLANE, False


Body = GeneralBody | UprightBody | PlanarBody
inline_method(GeneralBody.structure)


@inlined
def _term(body: Body, start: int, pattern: int, entry: int, value: Real) -> Real:
    return body.values[start + entry] * value if pattern >> entry & 1 else 0.0 * value


@inlined
def _row(body: Body, start: int, pattern: int, first: int, x: Six) -> Real:
    return (
        _term(body, start, pattern, first, x[0])
        + _term(body, start, pattern, first + 1, x[1])
        + _term(body, start, pattern, first + 2, x[2])
        + _term(body, start, pattern, first + 3, x[3])
        + _term(body, start, pattern, first + 4, x[4])
        + _term(body, start, pattern, first + 5, x[5])
    )


@inlined
def _product(body: Body, start: int, pattern: int, x: Six) -> Six:
    return (
        _row(body, start, pattern, 0, x),
        _row(body, start, pattern, 6, x),
        _row(body, start, pattern, 12, x),
        _row(body, start, pattern, 18, x),
        _row(body, start, pattern, 24, x),
        _row(body, start, pattern, 30, x),
    )


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def add3(a: Triple, scale: Real, b: Triple) -> Triple:
    """a + scale × b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inlined
def add6(a: Six, scale: Real, b: Six) -> Six:
    """a + scale × b."""
    return add3(a[:3], scale, b[:3]) + add3(a[3:], scale, b[3:])


@inlined
def triple_at(values: NDArray[np.floating], start: int) -> Triple:
    return values[start], values[start + 1], values[start + 2]


@inlined
def six_at(values: NDArray[np.floating], start: int) -> Six:
    return triple_at(values, start) + triple_at(values, start + 3)


@inlined
def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@inlined
def conjugate(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@inlined
def to_ned(attitude: Quaternion, body_vector: Triple) -> Triple:
    axis = attitude[1:]
    return add3(
        body_vector, 2.0, cross(axis, add3(cross(axis, body_vector), attitude[0], body_vector))
    )


@inlined
def to_body(attitude: Quaternion, ned_vector: Triple) -> Triple:
    return to_ned(conjugate(attitude), ned_vector)


@inlined
def down_in_body(attitude: Quaternion) -> Triple:
    w, x, y, z = attitude
    return 2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)


@inlined
def forward_in_ned(attitude: Quaternion) -> Triple:
    w, x, y, z = attitude
    return 1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)


@inlined
def constrained(body: Body, motion: Motion) -> Motion:
    """A planar body stays level. The zeros also let the compiler drop half of the work."""
    if body.structure()[2]:
        return motion
    position, q, v = motion
    zero = 0.0 * q[0]
    return position, (q[0], zero, zero, q[3]), (v[0], v[1], zero, zero, zero, v[5])


@inlined
def ground_velocity_ned(body: Body, attitude: Quaternion, velocity: Six) -> Triple:
    return add3(to_ned(attitude, velocity[:3]), 1.0, triple_at(body.values, CURRENT_NED))


@inlined
def times_mass(body: Body, x: Six) -> Six:
    return _product(body, MASS, body.structure()[0], x)


@inlined
def coriolis_wrench(velocity: Six, momentum: Six) -> Six:
    """C(ν)ν in Kirchhoff's form, where momentum is Mν."""
    linear, angular = velocity[:3], velocity[3:]
    moment = add3(cross(linear, momentum[:3]), 1.0, cross(angular, momentum[3:]))
    return cross(angular, momentum[:3]) + moment


@inlined
def drag_wrench(body: Body, velocity: Six) -> Six:
    """(Dl + Dq|ν|)ν."""
    pattern = body.structure()[1]
    u, v, w, p, q, r = velocity
    squared = abs(u) * u, abs(v) * v, abs(w) * w, abs(p) * p, abs(q) * q, abs(r) * r
    linear = _product(body, LINEAR_DRAG, pattern, velocity)
    return add6(linear, 1.0, _product(body, QUADRATIC_DRAG, pattern, squared))


@inlined
def restoring_wrench(body: Body, attitude: Quaternion) -> Six:
    """−g(η): what weight and buoyancy do."""
    down = down_in_body(attitude)
    weight_n = body.values[NET_WEIGHT]
    force_n = weight_n * down[0], weight_n * down[1], weight_n * down[2]
    return force_n + cross(triple_at(body.values, RIGHTING_MOMENT), down)


@inlined
def acceleration(body: Body, attitude: Quaternion, velocity: Six, thrust_wrench: Six) -> Six:
    """dν/dt."""
    wrench = add6(thrust_wrench, 1.0, restoring_wrench(body, attitude))
    wrench = add6(wrench, -1.0, coriolis_wrench(velocity, times_mass(body, velocity)))
    wrench = add6(wrench, -1.0, drag_wrench(body, velocity))
    return _product(body, INVERSE_MASS, body.structure()[0], wrench)


@inlined
def drag_rate_per_s(body: Body, axis: int, speed: Real) -> Real:
    """How fast drag alone would settle one axis, at this speed along it."""
    entry = 7 * axis
    inverse_mass = body.values[INVERSE_MASS + entry]
    linear = inverse_mass * body.values[LINEAR_DRAG + entry]
    return linear + inverse_mass * body.values[QUADRATIC_DRAG + entry] * (speed + speed)
