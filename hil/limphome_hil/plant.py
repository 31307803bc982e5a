"""The vehicle as it really is. It shares the equations with the planner, and nothing else."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.model import equations
from limphome.model.curves import COMMANDS, ThrustCurves
from limphome.model.dynamics import Dynamics
from limphome.model.simulator import advance, machine_of
from limphome.model.state import STATE_SIZE, make_state, over_ground
from limphome.model.vehicle import Vehicle
from limphome_hil.faults import FaultInjector
from limphome_hil.scenario import Scenario

_DEAD_BAND_PER_ERROR = 0.1  # of full command, so 2% at a model error of 0.2
_FULL_RPM, _FULL_CURRENT_A, _SUPPLY_V = 3500.0, 20.0, 16.0


def true_vehicle(
    vehicle: Vehicle, model_error: float, random: np.random.Generator
) -> tuple[Dynamics, ThrustCurves]:
    """Each figure of inertia, added mass, drag and thrust is off by up to `model_error`."""

    def factors(*shape: int) -> Array:
        return random.uniform(1.0 - model_error, 1.0 + model_error, shape)

    def scaled(matrix: ArrayLike) -> Array:
        roots = np.sqrt(factors(len(np.asarray(matrix))))  # on both sides, which keeps symmetry
        return np.asarray(np.outer(roots, roots) * matrix)

    body, nominal = vehicle.file.body, vehicle.dynamics
    while True:
        rigid = body.model_copy(update={"inertia_kgm2": scaled(body.inertia_kgm2)})
        mass = rigid.rigid_mass_matrix() + scaled(body.added_mass)
        if np.linalg.eigvalsh(mass).min() > 0:
            break
    count = len(nominal.lag_s)
    has_motor = np.array([keys.curve != "on-off" for keys in vehicle.file.thruster])
    dead_band = has_motor * random.uniform(0.0, _DEAD_BAND_PER_ERROR * model_error, count)
    table_n = vehicle.curves.table_n * np.where(COMMANDS > 0, factors(count, 1), factors(count, 1))
    table_n[np.abs(COMMANDS) < dead_band[:, None]] = 0.0
    dynamics = replace(
        nominal,
        mass=mass,
        linear_drag=scaled(nominal.linear_drag),
        quadratic_drag=scaled(nominal.quadratic_drag),
        lag_s=nominal.lag_s * factors(count),
        force_low_n=table_n[:, 0],
        force_high_n=table_n[:, -1],
    )
    return dynamics, ThrustCurves(table_n)


class Plant:
    """Sees only the commands decoded from the board's pins."""

    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        file = scenario.file
        self._random, self._world, self._disturbances = random, file.world, file.disturbance
        self.dynamics, self._curves = true_vehicle(scenario.vehicle, file.world.model_error, random)
        self._machine = machine_of(self.dynamics)
        self._injector = FaultInjector(scenario, random)
        self._silent = {scenario.vehicle.thruster_index(name) for name in file.world.silent_escs}
        self._level = np.array([1.0, 1.0, not self.dynamics.planar])
        moves = np.isin(range(6), self.dynamics.axes)
        velocity = moves * np.r_[file.start.velocity_mps, np.radians(file.start.rates_dps)]
        heading = (0.0, 0.0, math.radians(file.start.heading_deg))
        self._states = np.empty((2, STATE_SIZE))
        self._states[0] = make_state(file.start.position_m, heading, velocity)
        self._current_mps: tuple[float, ...] = (0.0, 0.0, 0.0)
        self._force_n = np.zeros(len(self.dynamics.lag_s))
        self._lag_s = np.maximum(self.dynamics.lag_s, 1e-12)
        self.time_s = 0.0
        self.fault_effect_n = np.zeros(len(self._force_n))  # how much faults change steady thrust
        self._feel_surroundings()

    @property
    def state(self) -> Array:
        """Over ground."""
        return over_ground(self._states[0], self._machine.body.values[equations.CURRENT_NED :][:3])

    def step(self, commands: ArrayLike, duration_s: float) -> Array:
        """Returns each thruster's mean force over the step."""
        if self._disturbances:
            self._feel_surroundings()
        sound_n = self._curves.force_n(commands)
        if self._world.thrust_noise:
            sound_n *= 1.0 + self._world.thrust_noise * self._random.normal(size=len(sound_n))
        demand_n, self.fault_effect_n = self._injector.apply(self.time_s, sound_n)
        before_n = self._force_n.copy()
        advance(self._machine, self._states, self._force_n, demand_n[None], np.array([duration_s]))
        self._states[0] = self._states[1]
        self.time_s += duration_s
        return np.asarray(demand_n + (before_n - self._force_n) * self._lag_s / duration_s)

    def telemetry(self) -> list[tuple[float, float, float] | None]:
        """Each ESC's rpm, current and voltage, for a propeller whose thrust goes with rpm²."""
        supply = self._injector.voltage_share(self.time_s)
        shares = (np.abs(self._force_n) / self.dynamics.force_high_n).tolist()
        return [
            None
            if at in self._silent or not supply
            else (_FULL_RPM * math.sqrt(share), _FULL_CURRENT_A * share**1.5, _SUPPLY_V * supply)
            for at, share in enumerate(shares)
        ]

    def _feel_surroundings(self) -> None:
        values = self._machine.body.values
        current_mps, push_n = self._world.current_mps, np.zeros(3)
        for each in sorted(self._disturbances, key=lambda each: each.at_s):
            if each.active_at(self.time_s):
                current_mps = each.current_mps or current_mps
                push_n += each.force_n or 0.0
        values[equations.BIAS_WRENCH :][:3] = push_n
        if current_mps != self._current_mps:  # velocity over ground carries on unbroken
            self._states[0] = over_ground(self.state, -self._level * current_mps)
            values[equations.CURRENT_NED :][:3] = self._level * current_mps
            self._current_mps = current_mps
