"""The simulator's side of the bench: plant and sensors, attached to a rig."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.estimation.measurements import Measurements
from limphome_hil.plants import Plant, own_plant
from limphome_hil.plants.base import TIME
from limphome_hil.plants.outside import OutsidePlant
from limphome_hil.plants.sitl_json import SitlLink
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario, ScenarioFile
from limphome_hil.sensors import Sensors
from limphome_hil.water import draw_effects, given_effects

LIVE_STEP_S = 0.0125
_PLANT, _NAV_NOISE, _EFFECTS, _SENSORS, _WAITING = range(5)  # each has its own random stream


class Truth(NamedTuple):
    time_s: Array
    states: Array  # over ground
    force_n: Array  # the mean from each time to the next; the last row is zero
    fault_effect_n: Array  # likewise, what faults did to the steady thrust
    commands: Array  # likewise, what was on the pins


class SimulatedWorld:
    """It waits, frozen, until `start`. That moment is the scenario's time 0."""

    def __init__(
        self,
        scenario: Scenario,
        rig: Rig,
        keeps_truth: bool = True,
        outside: SitlLink | None = None,
    ) -> None:
        """`outside` leads to someone else's simulator, which then is the plant."""
        self._scenario, self._keeps_truth = scenario, keeps_truth
        self._file, self._rig = scenario.file, rig
        self.plant: Plant
        if outside:
            self.effects = given_effects(self._file.world)
            self.warm_up()  # a simulator that is kept waiting may stop keeping step
            self.plant = OutsidePlant(scenario, outside, rig, self._random(_PLANT))
        else:
            self.effects = draw_effects(self._file.world, scenario.vehicle, self._random(_EFFECTS))
            self.plant = own_plant(scenario, self.effects, self._random(_PLANT))
        self._sensors = self._new_sensors(self._file, _NAV_NOISE)
        self._kills = [each for each in self._file.disturbance if each.kind == "kill-switch"]
        self._has_telemetry = scenario.vehicle.wiring.has_telemetry
        self._duration_s = self._file.duration_s
        self._time_s = 0.0  # a plant with steps of its own may be a little past it
        self.started_s: float | None = None  # on the host's clock
        self.commands: Sequence[float] = ()  # the pins' mean over the last step
        self._waiting_sensors: Sensors | None = None
        self._moments: list[tuple[float, Array]] = []
        self._steps: list[tuple[Array, Array, Sequence[float]]] = []

    @property
    def is_over(self) -> bool:
        return self._time_s >= self._duration_s - 1e-6

    def start(self, host_time_s: float) -> None:
        self._rig.start_faults()
        self._sensors.clock_offset_s = host_time_s
        self._look(self.plant.ride_now())
        self.started_s = host_time_s

    def advance(self, duration_s: float) -> None:
        plant = self.plant
        if self.started_s is None:
            self._rig.advance(duration_s)
            return
        if self.is_over:
            return
        duration_s = min(duration_s, self._duration_s - self._time_s)
        self._time_s += duration_s
        if self._kills:
            self._rig.set_kill_switch(any(each.active_at(plant.time_s) for each in self._kills))
        self.commands = self._rig.advance(duration_s)
        ride = plant.step(self.commands, duration_s)
        if not len(ride):
            return
        if self._keeps_truth:
            self._steps.append((plant.force_n, plant.fault_effect_n, self.commands))
        if self._has_telemetry:
            self._rig.set_telemetry(plant.telemetry())
        self._look(ride)

    def warm_up(self) -> None:
        """Steps a spare plant, so that on the clock no step waits for the compiler."""
        spare = own_plant(self._scenario, self.effects, self._random(_PLANT))
        ride = spare.step([0.0] * len(spare.force_n), LIVE_STEP_S)
        self._new_sensors(self._file, _WAITING).carry(spare.time_s, ride)

    def keep_up(self, host_time_s: float) -> Measurements:
        """Advance to this time. Returns what the sensors have sent, before the start too."""
        started_s = self.started_s
        if started_s is None:
            self._rig.advance(0.0)
        elif (behind_s := host_time_s - started_s - self._time_s) > 1e-9:
            self.advance(behind_s)
        return self.navigation(host_time_s)

    def navigation(self, host_time_s: float) -> Measurements:
        """What has come from the sensors since the last call."""
        if self.started_s is not None:
            return self._sensors.arrivals(host_time_s)
        if self._waiting_sensors is None:
            calm = self._file.model_copy(update={"disturbance": ()})
            self._waiting_sensors = self._new_sensors(calm, _WAITING)
        ride = self.plant.ride_now().copy()
        ride[0, TIME] = host_time_s
        self._waiting_sensors.carry(host_time_s, ride)
        measured = self._waiting_sensors.arrivals(host_time_s)
        # An outside plant's first frame often has no true acceleration yet.
        return measured._replace(imu=()) if isinstance(self.plant, OutsidePlant) else measured

    def truth(self) -> Truth:
        time_s, states = zip(*self._moments, strict=True)
        last = (np.zeros(len(self.plant.force_n)),) * 3
        by_step = map(np.array, zip(*self._steps, last, strict=True))
        return Truth(np.round(time_s, 6), np.array(states), *by_step)

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._file.seed, spawn_key=(stream,)))

    def _new_sensors(self, file: ScenarioFile, noise_stream: int) -> Sensors:
        dynamics = self._scenario.vehicle.dynamics
        afloat = dynamics.planar and dynamics.in_fluid
        randoms = self._random(noise_stream), self._random(_SENSORS)
        return Sensors(file, self.effects, afloat, *randoms)

    def _look(self, ride: Array) -> None:
        if self._keeps_truth:
            self._moments.append((self.plant.time_s, self.plant.state))
        self._sensors.carry(self.plant.time_s, ride)
