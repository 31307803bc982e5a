"""The rollout kernel's model and integrator, for the peers: on lists of any kind of number.

The vehicle's figures are constants, so a peer may fold them and drop the zeros, which our kernel
cannot.
"""

import numpy as np


def cross(a, b):
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def times(matrix, x):
    return [
        sum((float(m) * v for m, v in zip(row, x, strict=True) if m), 0.0 * x[0]) for row in matrix
    ]


def add(a, scale, b):
    return [x + scale * y for x, y in zip(a, b, strict=True)]


def turned(q, rate, time_s):
    x, y, z = (0.5 * time_s * each for each in rate)
    squared = x * x + y * y + z * z
    w, sinc = 1 - 0.5 * squared, 1 - squared / 6
    axis = [sinc * x, sinc * y, sinc * z]
    vector = add(add(cross(q[1:], axis), q[0], axis), w, q[1:])
    return [q[0] * w - sum(a * b for a, b in zip(q[1:], axis, strict=True)), *vector]


def stepper(dynamics, step_s):
    """Returns step(state, wrench); a state is a list of 13 arrays."""
    inverse = dynamics.values()[36:72].reshape(6, 6)
    inverse = np.where(np.abs(inverse) > 1e-12, inverse, 0)
    righting = np.cross(np.eye(3), dynamics.righting_nm)
    linear = (inverse.diagonal() * dynamics.linear_drag.diagonal()).tolist()
    quadratic = (inverse.diagonal() * dynamics.quadratic_drag.diagonal()).tolist()

    def acceleration(q, v, wrench):
        w, x, y, z = q
        down = [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)]
        momentum = times(dynamics.mass, v)
        coriolis = cross(v[3:], momentum[:3]) + add(
            cross(v[:3], momentum[:3]), 1, cross(v[3:], momentum[3:])
        )
        restoring = [dynamics.net_weight_n * each for each in down] + times(righting, down)
        drag = add(
            times(dynamics.linear_drag, v),
            1,
            times(dynamics.quadratic_drag, [abs(e) * e for e in v]),
        )
        return times(inverse, add(add(wrench, 1, restoring), -1, add(coriolis, 1, drag)))

    def step(state, wrench):
        position, q, v = state[:3], state[3:7], state[7:]
        push = acceleration(q, v, wrench)
        rate = [
            linear[i] + 2 * quadratic[i] * (abs(v[i]) + 0.25 * step_s * abs(push[i]))
            for i in range(6)
        ]
        sixth = [each * step_s / 6 for each in rate]
        scale = [step_s / (1 + each * (4 + 6 * each)) for each in sixth]
        middle = [v[i] + scale[i] * (0.5 + sixth[i]) * push[i] for i in range(6)]
        half = turned(q, middle[3:], 0.5 * step_s)
        push = acceleration(half, middle, wrench)
        push = [push[i] + rate[i] * (middle[i] - v[i]) for i in range(6)]
        mean = [v[i] + scale[i] * (0.5 + sixth[i]) * push[i] for i in range(6)]
        ground = add(
            mean[:3], 2, cross(half[1:], add(cross(half[1:], mean[:3]), half[0], mean[:3]))
        )
        q = turned(q, mean[3:], step_s)
        length = 1.5 - 0.5 * sum(each * each for each in q)
        end = [v[i] + scale[i] * (1 + sixth[i]) * push[i] for i in range(6)]
        return [*add(position, step_s, ground), *(length * each for each in q), *end]

    return step
