"""The vehicle in ideal water. It shares the equations with the planner, and nothing else."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.model import equations
from limphome.model.equations import GeneralBody, add3, add6, cross, down_in_body, six_at
from limphome.model.simulator import advance, machine_of
from limphome.model.state import STATE_SIZE, over_ground, read_motion
from limphome_hil.plants.base import EFFORT, RIDE_COLUMNS, SPECIFIC_FORCE, STATE, TIME, Telemetry
from limphome_hil.plants.modelled import ModelledPlant
from limphome_hil.scenario import Scenario


class IdealPlant(ModelledPlant):
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        super().__init__(scenario, random)
        self._world, self._gravity_mps2 = scenario.file.world, scenario.vehicle.file.gravity_mps2
        felt = [each for each in scenario.file.disturbance if each.kind in ("current", "push")]
        self._disturbances = sorted(felt, key=lambda each: each.at_s)
        self._machine = machine_of(self.dynamics)
        self._level = np.array([1.0, 1.0, not self.dynamics.planar])
        self._states = np.empty((2, STATE_SIZE))  # through the water
        self._states[0] = self.state
        self._current_mps: tuple[float, ...] = (0.0, 0.0, 0.0)
        self._lagged_n = np.zeros(len(self.force_n))
        self._lag_s = np.maximum(self.dynamics.lag_s, 1e-12)
        self._feel_surroundings()
        self.state = self._over_ground()

    def step(self, commands: Sequence[float], duration_s: float) -> Array:
        if self._disturbances:
            self._feel_surroundings()
        steady_n, before_n = self._steady_force_n(commands), self._lagged_n.copy()
        advance(self._machine, self._states, self._lagged_n, steady_n[None], np.array([duration_s]))
        self._states[0] = self._states[1]
        self.time_s += duration_s
        self.state = self._over_ground()
        self.force_n = steady_n + (before_n - self._lagged_n) * self._lag_s / duration_s
        return self.ride_now()

    def ride_now(self) -> Array:
        machine, shares = self._machine, self._lagged_n / self.dynamics.force_high_n
        ride = _ride(
            machine.body.values, self._lagged_n @ machine.wrenches_per_n, shares,
            self._states[0], self._gravity_mps2,
        )  # fmt: skip
        ride[0, TIME], ride[0, STATE:SPECIFIC_FORCE] = self.time_s, self.state
        return ride

    def telemetry(self) -> Telemetry:
        return self._telemetry_at(np.abs(self._lagged_n) / self.dynamics.force_high_n)

    def _over_ground(self) -> Array:
        return over_ground(self._states[0], self._machine.body.values[equations.CURRENT_NED :][:3])

    def _feel_surroundings(self) -> None:
        values = self._machine.body.values
        current_mps, push_n = self._world.current_mps, np.zeros(3)
        for each in self._disturbances:
            if each.active_at(self.time_s):
                current_mps = each.current_mps or current_mps
                push_n += each.force_n or 0.0
        values[equations.BIAS_WRENCH :][:3] = push_n
        if current_mps != self._current_mps:  # velocity over ground carries on unbroken
            self._states[0] = over_ground(self._over_ground(), -self._level * current_mps)
            values[equations.CURRENT_NED :][:3] = self._level * current_mps
            self._current_mps = current_mps


@compiled
def _ride(
    values: NDArray[np.floating], thrust: Array, shares: Array, state: Array, gravity_mps2: float
) -> Array:
    ride = np.zeros((1, RIDE_COLUMNS))
    _, attitude, velocity = read_motion(state)
    wrench = add6(six_at(thrust, 0), 1.0, six_at(values, equations.BIAS_WRENCH))
    slope = equations.acceleration(GeneralBody(values), attitude, velocity, wrench)
    inertial = add3(slope[:3], 1.0, cross(velocity[3:], velocity[:3]))
    for at, value in enumerate(add3(inertial, -gravity_mps2, down_in_body(attitude)) + slope[3:]):
        ride[0, SPECIFIC_FORCE + at] = value
    for share in shares:
        ride[0, EFFORT] += 2.0 * abs(share) ** 1.5 / len(shares)
    return ride
