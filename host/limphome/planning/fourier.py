"""The recovery paper's policies: linear in a Fourier basis of time, or of the state.

An output of 1 is a thruster's full force. The goal is at the origin.
"""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Flags
from limphome.compiled import inlined
from limphome.lanes import Real, choose, load, spread, store
from limphome.model.equations import Motion, ground_velocity_ned
from limphome.planning.rollouts import HIGH_N, LOW_N, Flight

ORDER = 3
# The paper's five state variables, then the two that a vehicle needs to hold its depth.
STATE_VARIABLES = ("north", "east", "north-speed", "east-speed", "heading", "down", "down-speed")
IN_PLANE = 5


@inlined
def full_force_n(flight: Flight, thruster: int) -> Real:
    table = flight.thrusters.table
    return max(table[thruster, HIGH_N], -table[thruster, LOW_N])


class TimeFourierPolicy(NamedTuple):
    """Parameters are (thrusters, terms). With one term, it is the constant policy."""

    basis: Array32  # (steps, terms)
    thruster_count: int

    def parameter_count(self) -> int:
        return self.thruster_count * int(self.basis.shape[1])

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        terms = self.basis.shape[1]
        for at in range(self.thruster_count):
            level = spread(0.0)
            for term in range(terms):
                level += self.basis[step, term] * load(parameters, at * terms + term)
            store(demand_n, at, level * full_force_n(flight, at))


def time_fourier_policy(
    shares_of_horizon: Array, order: int, gain: float, thruster_count: int
) -> TimeFourierPolicy:
    """cos(π k t / T) for k = 0…order, given t / T for each step."""
    angles = np.pi * np.outer(np.minimum(shares_of_horizon, 1.0), np.arange(order + 1))
    return TimeFourierPolicy((gain * np.cos(angles)).astype(np.float32), thruster_count)


@inlined
def _first_cosine(value: Real) -> Real:
    """cos(π s), where s runs from 0 to 1 as the value does from -1 to 1. Errs by under 2e-6."""
    x = min(max(value, -1.0), 1.0)
    xx = x * x
    return x * (-1.570791 + xx * (0.6458928 + xx * (-0.0794343 + xx * 0.0043331)))


class StateFourierPolicy(NamedTuple):
    """An uncoupled basis: for each thruster a constant, then three cosines of each variable."""

    sees: Flags  # (thrusters, STATE_VARIABLES)
    per_m: float
    per_mps: float
    gain: float

    def parameter_count(self) -> int:
        return len(self.sees) + ORDER * int(self.sees.sum())

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        position, attitude, velocity = motion
        ground = ground_velocity_ned(flight.body, attitude, velocity)
        cosines = (
            _first_cosine(position[0] * self.per_m),
            _first_cosine(position[1] * self.per_m),
            _first_cosine(ground[0] * self.per_mps),
            _first_cosine(ground[1] * self.per_mps),
            choose(attitude[0], -attitude[3], attitude[3]),  # −sin(heading / 2), when level
            _first_cosine(position[2] * self.per_m),
            _first_cosine(ground[2] * self.per_mps),
        )
        row = 0
        for at in range(len(self.sees)):
            level = load(parameters, row)
            row += 1
            for variable, first in enumerate(cosines):
                if self.sees[at, variable]:
                    second = 2.0 * first * first - 1.0
                    level += (
                        load(parameters, row) * first
                        + load(parameters, row + 1) * second
                        + load(parameters, row + 2) * (first * (second + second - 1.0))
                    )
                    row += ORDER
            store(demand_n, at, level * (self.gain * full_force_n(flight, at)))
