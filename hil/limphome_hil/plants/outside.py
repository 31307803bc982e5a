"""Someone else's simulator as the plant. It chooses the start, the water and its own faults."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.model.state import quaternion_from_euler, rotated_to_body
from limphome.model.wiring import Output
from limphome_hil.plants import sitl_json
from limphome_hil.plants.base import (
    ANGULAR_ACCELERATION,
    EFFORT,
    RIDE_COLUMNS,
    SPECIFIC_FORCE,
    STATE,
    TIME,
    WAVE_HEAD,
    Plant,
    Telemetry,
)
from limphome_hil.plants.faults import FaultInjector
from limphome_hil.plants.happenings import HULL_KINDS
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.water import PHYSICAL_EFFECTS

_UNUSED_US = 1500
_SAME_TIME_S = 4e-4  # a timestamp may have been rounded
_STARTS_AT_ZERO_S = 0.11  # if its first timestamp is below this, its clock is the scenario's


def pulse_us(output: Output, command: float) -> int:
    """The pulse that means this command. DShot and a valve's duty are put on the same scale."""
    travel_us = (output.forward_us if command > 0 else output.reverse_us) - output.neutral_us
    return output.neutral_us + round(abs(command) * travel_us)


def check_fits_outside(scenario: Scenario) -> None:
    """Refuses what cannot be done to a plant through its pulses."""
    for place, each in enumerate(scenario.file.disturbance, start=1):
        if each.kind in (*HULL_KINDS, "current", "push"):
            raise InputError(
                f"disturbance[{place}].kind: with --plant, only that simulator can make "
                f"{each.kind!r} happen. Set it up there, and remove it here."
            )
    vehicle = scenario.vehicle
    for place, fault in enumerate(scenario.file.fault, start=1):
        table_n = vehicle.curves.table_n[vehicle.thruster_index(fault.thruster)]
        is_backwards = (fault.kind == "reversed" or fault.reverses) and not table_n[0]
        if is_backwards or not 1.01 * table_n[0] <= (fault.force_n or 0.0) <= 1.01 * table_n[-1]:
            raise InputError(
                f"fault[{place}]: with --plant, a fault acts on the pulses, and no pulse gives "
                f"{fault.thruster} that force. Make the fault in that simulator."
            )


def keys_unused_outside(scenario: Scenario) -> list[str]:
    file = scenario.file
    physical = ("water", "current_mps", "model_error", "thrust_noise", "tether", *PHYSICAL_EFFECTS)
    unused = [f"world.{key}" for key in physical if key in file.world.model_fields_set]
    return ["start"] * ("start" in file.model_fields_set) + unused


class OutsidePlant(Plant):
    """Its true forces are unknown: `force_n` is what the vehicle file makes of the pulses sent."""

    def __init__(
        self, scenario: Scenario, link: sitl_json.SitlLink, rig: Rig, random: np.random.Generator
    ) -> None:
        self._link, self._rig, self._vehicle = link, rig, scenario.vehicle
        self._injector = FaultInjector(scenario, random)
        self._outputs = scenario.vehicle.wiring.outputs
        self._valves = [at for at, output in enumerate(self._outputs) if output.kind == "valve"]
        self._pins = [0.0] * len(self._outputs)
        self.time_s = self._due_s = self._frame_s = 0.0
        first = link.frame(self._pulses_us(self._pins))
        self._origin_s = 0.0 if 0.0 <= first[0] < _STARTS_AT_ZERO_S else first[0]
        self.time_s = first[0] = first[0] - self._origin_s
        self._ride = np.zeros((1, RIDE_COLUMNS))
        self._ride[0, TIME] = -np.inf
        self._follow([first])

    def step(self, commands: Sequence[float], duration_s: float) -> Array:
        """Frames until its clock reaches ours. With long frames, a step may have none."""
        began_s, self._due_s = self._due_s, self._due_s + duration_s
        changes = self._rig.changes()
        if changes is None:
            self._pins = list(commands)
        for at in self._valves:  # frames are too long to show a valve's edges
            self._pins[at] = commands[at]
        waiting = sorted(
            (each for each in changes or () if each[1] not in self._valves), reverse=True
        )
        states, pulses_us = [], None
        while self.time_s < self._due_s - _SAME_TIME_S:
            while waiting and began_s + waiting[-1][0] <= self.time_s + self._frame_s / 2:
                _, at, command = waiting.pop()
                self._pins[at], pulses_us = command, None
            pulses_us = pulses_us or self._pulses_us(self._pins)
            state = self._link.frame(pulses_us)
            time_s = state[0] - self._origin_s
            state[0] = self._due_s if abs(time_s - self._due_s) < _SAME_TIME_S else time_s
            self._frame_s, self.time_s = state[0] - self.time_s, state[0]
            states.append(state)
        for _, at, command in reversed(waiting):
            self._pins[at] = command
        return self._follow(states) if states else self._ride[:0]

    def ride_now(self) -> Array:
        return self._ride[-1:]

    def telemetry(self) -> Telemetry:
        return [None] * len(self._outputs)

    def _pulses_us(self, commands: Sequence[float]) -> list[int]:
        curves = self._vehicle.curves
        self.force_n, self.fault_effect_n = self._injector.apply(
            self.time_s, curves.force_n(commands)
        )
        if self.fault_effect_n.any():
            commands = np.where(
                self.fault_effect_n, curves.command(self.force_n), commands
            ).tolist()
        pulses_us = [_UNUSED_US] * sitl_json.CHANNELS
        for output, command in zip(self._outputs, commands, strict=True):
            pulses_us[output.channel] = pulse_us(output, command)
        return pulses_us

    def _follow(self, states: list[list[float]]) -> Array:
        table, ride = np.array(states, dtype=np.float64), np.zeros((len(states), RIDE_COLUMNS))
        attitude, gyro_rps = table[:, sitl_json.ATTITUDE], table[:, sitl_json.GYRO]
        if (is_euler := np.isnan(attitude[:, 0])).any():
            attitude[is_euler] = quaternion_from_euler(attitude[is_euler, 1:])
        velocity_mps = rotated_to_body(attitude, table[:, sitl_json.VELOCITY])
        ride[:, :ANGULAR_ACCELERATION] = np.hstack([
            table[:, :1], table[:, sitl_json.POSITION], attitude, velocity_mps, gyro_rps,
            table[:, sitl_json.ACCEL],
        ])  # fmt: skip
        gained = ride[-1] - self._ride[-1]
        ride[:, ANGULAR_ACCELERATION:WAVE_HEAD] = gained[STATE + 10 : SPECIFIC_FORCE] / gained[TIME]
        shares = np.abs(self.force_n) / self._vehicle.dynamics.force_high_n
        ride[:, EFFORT] = 2.0 * (shares**1.5).sum() / len(shares)
        self._ride, self.state = ride, ride[-1, STATE:SPECIFIC_FORCE].copy()
        return ride
