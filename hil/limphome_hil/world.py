"""The simulator's side of the bench: plant and sensors, attached to a rig."""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.health.navigation import NavSample
from limphome_hil.plant import Plant
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.sensors import Sensors


class Truth(NamedTuple):
    time_s: Array
    states: Array  # over ground
    force_n: Array  # the mean from each time to the next; the last row is zero
    fault_effect_n: Array  # likewise, what faults did to the steady thrust


class SimulatedWorld:
    """It waits, frozen, until `start`. That moment is the scenario's time 0."""

    def __init__(self, scenario: Scenario, rig: Rig) -> None:
        self._file, self._rig = scenario.file, rig
        plant_random, sensor_random = np.random.default_rng(scenario.file.seed).spawn(2)
        self.plant = Plant(scenario, plant_random)
        self._sensors = Sensors(scenario.file, sensor_random)
        self._kills = [each for each in self._file.disturbance if each.kind == "kill-switch"]
        self._has_telemetry = scenario.vehicle.wiring.has_telemetry
        self.started_s: float | None = None  # on the host's clock
        self._time_s: list[float] = []
        self._states: list[Array] = []
        self._force_n: list[Array] = []
        self._effect_n: list[Array] = []

    @property
    def is_over(self) -> bool:
        return self.plant.time_s >= self._file.duration_s - 1e-6

    def start(self, host_time_s: float) -> None:
        self._rig.start_faults()
        self._look()
        self.started_s = host_time_s

    def advance(self, duration_s: float) -> None:
        if self.started_s is None:
            self._rig.advance(duration_s)
            return
        duration_s = min(duration_s, self._file.duration_s - self.plant.time_s)
        if self._kills:
            self._rig.set_kill_switch(
                any(each.active_at(self.plant.time_s) for each in self._kills)
            )
        self._force_n.append(self.plant.step(self._rig.advance(duration_s), duration_s))
        self._effect_n.append(self.plant.fault_effect_n)
        if self._has_telemetry:
            self._rig.set_telemetry(self.plant.telemetry())
        self._look()

    def navigation(self, host_time_s: float) -> list[NavSample]:
        if self.started_s is None:
            return []
        arrived = self._sensors.arrivals(host_time_s - self.started_s)
        return [sample._replace(time_s=sample.time_s + self.started_s) for sample in arrived]

    def truth(self) -> Truth:
        last_n = np.zeros(len(self.plant.fault_effect_n))
        force_n, effect_n = (np.array([*rows, last_n]) for rows in (self._force_n, self._effect_n))
        return Truth(np.round(self._time_s, 6), np.array(self._states), force_n, effect_n)

    def _look(self) -> None:
        time_s, state = self.plant.time_s, self.plant.state
        self._time_s.append(time_s)
        self._states.append(state)
        if self._sensors.is_due(time_s):
            self._sensors.measure(time_s, state)
