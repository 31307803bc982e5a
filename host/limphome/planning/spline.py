"""The default policy: each thruster's force runs in straight lines between knots."""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.lanes import load, store
from limphome.model.equations import Motion
from limphome.planning.rollouts import HIGH_N, LOW_N, Flight


class SplinePolicy(NamedTuple):
    """Parameters are (knots, thrusters), flattened; ±1 are the ends of a thruster's range."""

    knot_before: Indices  # for each step
    share_of_next: Array32
    knot_count: int
    thruster_count: int

    def parameter_count(self) -> int:
        return self.knot_count * self.thruster_count

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        table = flight.thrusters.table
        first = self.knot_before[step] * self.thruster_count
        for at in range(self.thruster_count):
            before = load(parameters, first + at)
            after = load(parameters, first + self.thruster_count + at)
            level = before + self.share_of_next[step] * (after - before)
            low_n, high_n = table[at, LOW_N], table[at, HIGH_N]
            store(demand_n, at, 0.5 * (level * (high_n - low_n) + (high_n + low_n)))


def spline_policy(knot_s: Array, step_s: Array, thruster_count: int) -> SplinePolicy:
    """Each step takes the spline's value at its middle."""
    place = np.interp(step_s.cumsum() - step_s / 2, knot_s, np.arange(len(knot_s)))
    before = np.minimum(place.astype(np.int64), len(knot_s) - 2)
    return SplinePolicy(before, (place - before).astype(np.float32), len(knot_s), thruster_count)


def idle_levels(flight: Flight) -> Array32:
    """The parameter that gives each usable thruster no force."""
    low_n, high_n = flight.thrusters.table[:, LOW_N], flight.thrusters.table[:, HIGH_N]
    return np.minimum(np.maximum((low_n + high_n) / (low_n - high_n), -1.0), 1.0)
