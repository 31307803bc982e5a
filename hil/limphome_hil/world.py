"""The simulator's side of the bench: plant and sensors, attached to a rig."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.estimation.measurements import NavSample
from limphome_hil.plant import Plant
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.sensors import Sensors

LIVE_STEP_S = 0.0125


class Truth(NamedTuple):
    time_s: Array
    states: Array  # over ground
    force_n: Array  # the mean from each time to the next; the last row is zero
    fault_effect_n: Array  # likewise, what faults did to the steady thrust


class SimulatedWorld:
    """It waits, frozen, until `start`. That moment is the scenario's time 0."""

    def __init__(self, scenario: Scenario, rig: Rig, keeps_truth: bool = True) -> None:
        self._scenario, self._keeps_truth = scenario, keeps_truth
        self._file, self._rig = scenario.file, rig
        plant_random, sensor_random = np.random.default_rng(scenario.file.seed).spawn(2)
        self.plant = Plant(scenario, plant_random)
        self._sensors = Sensors(scenario.file, sensor_random)
        self._kills = [each for each in self._file.disturbance if each.kind == "kill-switch"]
        self._has_telemetry = scenario.vehicle.wiring.has_telemetry
        self.started_s: float | None = None  # on the host's clock
        self.commands: Sequence[float] = ()  # the pins' mean over the last step
        self._waiting_sensors: Sensors | None = None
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
        self.commands = self._rig.advance(duration_s)
        force_n = self.plant.step(self.commands, duration_s)
        if self._keeps_truth:
            self._force_n.append(force_n)
            self._effect_n.append(self.plant.fault_effect_n)
        if self._has_telemetry:
            self._rig.set_telemetry(self.plant.telemetry())
        self._look()

    def warm_up(self) -> None:
        """Steps a spare plant, so that on the clock no step waits for the compiler."""
        spare = Plant(self._scenario, np.random.default_rng(0))
        spare.step(np.zeros(len(spare.fault_effect_n)), LIVE_STEP_S)
        Sensors(self._file, np.random.default_rng(0)).measure(0.0, spare.state)

    def keep_up(self, host_time_s: float) -> list[NavSample]:
        """Advance to this time. Returns the navigation that is due, before the start too."""
        started_s = self.started_s
        if started_s is not None:
            if (behind_s := host_time_s - started_s - self.plant.time_s) > 0:
                self.advance(behind_s)
            return self.navigation(host_time_s)
        self._rig.advance(0.0)
        if self._waiting_sensors is None:
            calm = self._file.model_copy(update={"disturbance": ()})
            self._waiting_sensors = Sensors(calm, np.random.default_rng(self._file.seed))
        if self._waiting_sensors.is_due(host_time_s):
            self._waiting_sensors.measure(host_time_s, self.plant.state)
        return self._waiting_sensors.arrivals(host_time_s)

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
        if self._keeps_truth:
            self._time_s.append(time_s)
            self._states.append(state)
        if self._sensors.is_due(time_s):
            self._sensors.measure(time_s, state)
