"""What a scenario's faults and supply do to the thrust. They act before the thruster's lag."""

import math

import numpy as np

from limphome.arrays import Array
from limphome_hil.scenario import Fault, Scenario

INTERMITTENT_SPELL_S = (0.8, 2.0)  # it fails and works by turns, each for a random time
_THRUST_PER_VOLTAGE = 1.2  # the exponent in the T200's table, from 10 to 20 V


class FaultInjector:
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        self._faults = [
            _Injected(fault, scenario.vehicle.thruster_index(fault.thruster), random.spawn(1)[0])
            for fault in scenario.file.fault
        ]
        kinds = ("battery-sag", "power-loss")
        self._supply = [each for each in scenario.file.disturbance if each.kind in kinds]
        starts_s = [each.at_s for each in (*self._supply, *scenario.file.fault)]
        self._first_s = min(starts_s, default=math.inf) - 1e-6
        self._no_effect_n = np.zeros(len(scenario.vehicle.thruster_names))

    def voltage_share(self, time_s: float) -> float:
        """A sag runs evenly from at_s to until_s, and stays; with no until_s it is a step."""
        share = 1.0
        for each in self._supply:
            if each.kind == "power-loss":
                share *= not each.active_at(time_s)
            elif time_s >= each.at_s:
                done = (time_s - each.at_s) / (each.until_s - each.at_s) if each.until_s else 1.0
                share *= 1.0 + min(done, 1.0) * (each.to_v / each.from_v - 1.0)
        return share

    def apply(self, time_s: float, sound_n: Array) -> tuple[Array, Array]:
        """The steady force of each thruster, and how much of that the faults account for."""
        if time_s < self._first_s:
            return sound_n, self._no_effect_n
        supply = self.voltage_share(time_s) ** _THRUST_PER_VOLTAGE
        if supply != 1.0:
            sound_n = supply * sound_n
        force_n = sound_n.copy()
        for each in self._faults:
            if each.fault.acts_at(time_s) and supply:
                force_n[each.index] = each.force_n(time_s, force_n.item(each.index))
        return force_n, force_n - sound_n


class _Injected:
    def __init__(self, fault: Fault, index: int, random: np.random.Generator) -> None:
        self.fault, self.index, self._random = fault, index, random
        self._is_failing, self._turn_s = False, fault.at_s - 1e-6
        self._driven_since_s, self._sign = math.inf, 0.0

    def force_n(self, time_s: float, sound_n: float) -> float:
        fault = self.fault
        match fault.kind:
            case "dead":
                return 0.0
            case "weak":
                return fault.gain_at(time_s) * sound_n
            case "reversed":
                return -sound_n
            case "stuck":
                return fault.force_n or 0.0
            case "forward-only":
                return max(sound_n, 0.0)
            case "reverse-only":
                return min(sound_n, 0.0)
            case "intermittent":
                if time_s >= self._turn_s:
                    self._is_failing = not self._is_failing
                    self._turn_s = time_s + self._random.uniform(*INTERMITTENT_SPELL_S)
                return (-sound_n if fault.reverses else 0.0) if self._is_failing else sound_n
            case "slow-start":
                if np.sign(sound_n) != self._sign:
                    self._driven_since_s, self._sign = time_s, np.sign(sound_n)
                return sound_n if time_s - self._driven_since_s >= fault.delay_s else 0.0
