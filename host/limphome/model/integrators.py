"""Steps the equations: their derivative to judge by, and a step fast enough to search with."""

from limphome.compiled import inlined
from limphome.lanes import Real
from limphome.model.equations import (
    Body,
    Motion,
    Quaternion,
    Six,
    Triple,
    acceleration,
    add3,
    add6,
    constrained,
    drag_rate_per_s,
    ground_velocity_ned,
    multiply,
)


@inlined
def normalised(q: Quaternion) -> Quaternion:
    """One Newton step toward unit length: enough after one time step, and free of roots."""
    scale = 1.5 - 0.5 * (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return scale * q[0], scale * q[1], scale * q[2], scale * q[3]


@inlined
def rates(body: Body, motion: Motion, wrench: Six) -> Motion:
    """The time derivative, for the accurate simulator."""
    _, attitude, v = motion
    return (
        ground_velocity_ned(body, attitude, v),
        multiply(attitude, (0.0 * v[3], 0.5 * v[3], 0.5 * v[4], 0.5 * v[5])),
        acceleration(body, attitude, v, wrench),
    )


@inlined
def _turned(attitude: Quaternion, rate_rps: Triple, time_s: Real) -> Quaternion:
    """The quaternion exponential, by its series."""
    half_s = 0.5 * time_s
    x, y, z = half_s * rate_rps[0], half_s * rate_rps[1], half_s * rate_rps[2]
    squared = x * x + y * y + z * z
    sinc = 1.0 - squared * (1.0 / 6.0)
    return multiply(attitude, (1.0 - 0.5 * squared, sinc * x, sinc * y, sinc * z))


@inlined
def _relaxation(
    body: Body, axis: int, speed: Real, push: Real, step_s: Real
) -> tuple[Real, Real, Real]:
    """One axis's drag rate, and its end and mean change of speed per unit of acceleration.

    These are the φ1 and φ2 of exponential integrators, from the (1, 2) Padé form of exp.
    """
    # Looking a little ahead keeps a hard push from rest stable under quadratic drag.
    rate_per_s = drag_rate_per_s(body, axis, abs(speed) + (0.25 * step_s) * abs(push))
    sixth = rate_per_s * (step_s / 6.0)
    scale_s = step_s / (1.0 + sixth * (4.0 + 6.0 * sixth))
    return rate_per_s, scale_s * (1.0 + sixth), scale_s * (0.5 + sixth)


@inlined
def _column(rows: tuple[Triple, ...], at: int) -> Six:
    return rows[0][at], rows[1][at], rows[2][at], rows[3][at], rows[4][at], rows[5][at]


@inlined
def _add_each(a: Six, scale: Six, b: Six) -> Six:
    return (
        a[0] + scale[0] * b[0],
        a[1] + scale[1] * b[1],
        a[2] + scale[2] * b[2],
        a[3] + scale[3] * b[3],
        a[4] + scale[4] * b[4],
        a[5] + scale[5] * b[5],
    )


@inlined
def exponential_step(body: Body, motion: Motion, mean_wrench: Six, step_s: Real) -> Motion:
    """A second-order midpoint step that takes each axis's drag implicitly.

    Stiff drag sets no limit on the step: the Girona500's yaw settles in 0.06 s, and is stepped
    a second at a time.
    """
    position, attitude, v = constrained(body, motion)
    push = acceleration(body, attitude, v, mean_wrench)
    relaxations = (
        _relaxation(body, 0, v[0], push[0], step_s),
        _relaxation(body, 1, v[1], push[1], step_s),
        _relaxation(body, 2, v[2], push[2], step_s),
        _relaxation(body, 3, v[3], push[3], step_s),
        _relaxation(body, 4, v[4], push[4], step_s),
        _relaxation(body, 5, v[5], push[5], step_s),
    )
    to_mean_s = _column(relaxations, 2)
    middle = _add_each(v, to_mean_s, push)
    middle_attitude = _turned(attitude, middle[3:], 0.5 * step_s)
    # The acceleration at the middle, less the drag that the relaxation accounts for.
    push = acceleration(body, middle_attitude, middle, mean_wrench)
    push = _add_each(push, _column(relaxations, 0), add6(middle, -1.0, v))
    mean = _add_each(v, to_mean_s, push)
    return (
        add3(position, step_s, ground_velocity_ned(body, middle_attitude, mean)),
        normalised(_turned(attitude, mean[3:], step_s)),
        _add_each(v, _column(relaxations, 1), push),
    )
