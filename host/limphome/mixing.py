"""Allocation as a public function, for teams that keep their own controller."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.allocation import best_allocator


class Mix(NamedTuple):
    force_n: Array  # for each thruster
    commands: Array  # -1 to 1, through each thruster's curve
    shortfall: Array  # the wrench demanded, less the wrench given
    current_a: float


class Mixer:
    """Set up once for a set of failures, then call it each cycle."""

    def __init__(self, vehicle: Vehicle | str | Path, failed: Iterable[str] = ()) -> None:
        self._vehicle = load_vehicle(vehicle)
        self._allocator = best_allocator(self._vehicle.without(failed))
        self.axes = self._allocator.axes  # that it steers; the others are left to themselves

    def __call__(self, wrench: ArrayLike) -> Mix:
        """For a wrench in body axes: three forces in N, then three moments in N m."""
        vehicle = self._vehicle
        force_n = vehicle.power.within(self._allocator.allocate(wrench).force_n)
        shortfall = np.asarray(wrench, dtype=np.float64) - vehicle.dynamics.wrench_per_n @ force_n
        current_a = float(vehicle.power.current_a(force_n).sum())
        return Mix(force_n, vehicle.curves.command(force_n), shortfall, current_a)


def allocate(vehicle: Vehicle | str | Path, wrench: ArrayLike, failed: Iterable[str] = ()) -> Mix:
    """Share one wrench among the thrusters that are left."""
    return Mixer(vehicle, failed)(wrench)
