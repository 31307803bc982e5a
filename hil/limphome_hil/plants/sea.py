"""The vehicle in real water. Nothing on the host has its structure."""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.model.state import ATTITUDE, rotated_to_body
from limphome_hil.noise import Noise
from limphome_hil.plants.base import RIDE_COLUMNS, SPECIFIC_FORCE, STATE, Telemetry
from limphome_hil.plants.flow import draw_swell
from limphome_hil.plants.happenings import Happenings
from limphome_hil.plants.hull import draw_hull
from limphome_hil.plants.modelled import ModelledPlant
from limphome_hil.plants.sea_step import NOISE_COLUMNS, SUBSTEP_S, sea_step
from limphome_hil.plants.thrusters import draw_thrusters
from limphome_hil.scenario import Scenario
from limphome_hil.water import Effects


class SeaPlant(ModelledPlant):
    def __init__(self, scenario: Scenario, effects: Effects, random: np.random.Generator) -> None:
        # Spawned first, so that adding a fault to a scenario leaves its sea as it was.
        sea_random = random.spawn(1)[0]
        super().__init__(scenario, random)
        self.hull = draw_hull(scenario.vehicle, self.dynamics, effects, sea_random)
        self.thrusters = draw_thrusters(scenario.vehicle, self.dynamics, effects, sea_random)
        self.waves = draw_swell(effects.swell_height_m, effects.swell_period_s, sea_random)
        self._noise = Noise(sea_random, NOISE_COLUMNS)
        self._happenings = Happenings(scenario.file, self.dynamics, self.hull)
        self._ride = np.zeros((1, RIDE_COLUMNS))
        self._ride[0, STATE:SPECIFIC_FORCE] = self.state
        up_mps2 = (0.0, 0.0, -scenario.vehicle.file.gravity_mps2)
        self._ride[0, SPECIFIC_FORCE:][:3] = rotated_to_body(self.state[ATTITUDE], up_mps2)

    def step(self, commands: Sequence[float], duration_s: float) -> Array:
        happenings = self._happenings
        if self.time_s >= happenings.next_change_s:
            happenings.update(self.time_s, self.state)
        steady_n = self._steady_force_n(commands)
        self.state, self.force_n = self.state.copy(), np.empty(len(steady_n))
        noise = self._noise.take(math.ceil(duration_s / SUBSTEP_S - 1e-6) or 1)
        self._ride = sea_step(
            self.hull, self.thrusters, self.waves, happenings.obstacles, self.state, steady_n,
            self.time_s, duration_s, noise, self.force_n,
        )  # fmt: skip
        self.time_s += duration_s
        if not abs(self.state.item(7)) < 1e4:
            raise InputError(
                "the vehicle's motion runs away. Check the units of its mass, inertia, drag and "
                "thrust, and the sizes in the scenario."
            )
        return self._ride

    def ride_now(self) -> Array:
        return self._ride[-1:]

    def telemetry(self) -> Telemetry:
        return self._telemetry_at(self.thrusters["shaft"] ** 2)
