"""What our own plants share: a vehicle that is not quite its file, and its faults."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.model.curves import COMMANDS, ThrustCurves
from limphome.model.dynamics import Dynamics
from limphome.model.state import make_state
from limphome.model.vehicle import Vehicle
from limphome_hil.plants.base import Plant, Telemetry
from limphome_hil.plants.faults import FaultInjector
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


class ModelledPlant(Plant):
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        file = scenario.file
        self._random, self._thrust_noise = random, file.world.thrust_noise
        self.dynamics, self._curves = true_vehicle(scenario.vehicle, file.world.model_error, random)
        self._injector = FaultInjector(scenario, random)
        self._silent = {scenario.vehicle.thruster_index(name) for name in file.world.silent_escs}
        moves = np.isin(range(6), self.dynamics.axes)
        velocity = moves * np.r_[file.start.velocity_mps, np.radians(file.start.rates_dps)]
        heading = (0.0, 0.0, math.radians(file.start.heading_deg))
        self.time_s = 0.0
        self.state = make_state(file.start.position_m, heading, velocity)
        self.force_n = self.fault_effect_n = np.zeros(len(self.dynamics.lag_s))

    def _steady_force_n(self, commands: Sequence[float]) -> Array:
        """What each thruster would settle at in still water, with its faults."""
        sound_n = self._curves.force_n(commands)
        if self._thrust_noise:
            sound_n *= 1.0 + self._thrust_noise * self._random.normal(size=len(sound_n))
        steady_n, self.fault_effect_n = self._injector.apply(self.time_s, sound_n)
        return steady_n

    def _telemetry_at(self, shares: Array) -> Telemetry:
        """For propellers at these shares of full force, which goes with rpm²."""
        supply = self._injector.voltage_share(self.time_s)
        return [
            None
            if at in self._silent or not supply
            else (_FULL_RPM * math.sqrt(share), _FULL_CURRENT_A * share**1.5, _SUPPLY_V * supply)
            for at, share in enumerate(shares.tolist())
        ]
