"""Open-loop simulation of a forces table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.files import spare_inputs
from limphome.model.simulator import fly
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.records.tables import STATE_COLUMNS, read_forces, state_rows, write_states

MAX_SIMULATED_S = 7 * 24 * 3600.0


@dataclass(frozen=True, eq=False)
class Simulation:
    time_s: Array
    states: Array  # (rows, 13): position, attitude quaternion, body velocity
    limited: tuple[str, ...]  # thrusters that were asked for more than they can give

    def columns(self) -> dict[str, Array]:
        """The states table, by column name."""
        return dict(zip(STATE_COLUMNS, state_rows(self.time_s, self.states).T, strict=True))


def simulate(
    vehicle: Vehicle | str | Path,
    forces: str | Path | tuple[Array, Array],
    out: str | Path | None = None,
) -> Simulation:
    """Fly a forces table, or (time_s, force_n), from rest at the origin; a state for each row."""
    spare_inputs(out, vehicle, forces)
    vehicle = load_vehicle(vehicle)
    names, dynamics = vehicle.thruster_names, vehicle.dynamics
    if isinstance(forces, str | Path):
        time_s, force_n = read_forces(Path(forces), names)
    else:
        time_s, force_n = (np.asarray(part, dtype=np.float64) for part in forces)
        is_table = time_s.ndim == 1 and time_s.size and force_n.shape == (len(time_s), len(names))
        if not (is_table and np.isfinite(force_n).all() and (np.diff(time_s) > 0).all()):
            raise InputError(
                f"give rising times, and a row of {len(names)} finite forces for each."
            )
    if not time_s[-1] - time_s[0] <= MAX_SIMULATED_S:
        raise InputError("time_s spans more than the limit of 7 days. Check that it is in seconds.")
    beyond_n = np.abs(force_n - force_n.clip(dynamics.force_low_n, dynamics.force_high_n))[:-1]
    limited = tuple(
        name for name, over in zip(names, beyond_n.T, strict=True) if (over > 1e-6).any()
    )
    states = fly(dynamics, time_s, force_n)
    if out is not None:
        write_states(Path(out), time_s, states)
    return Simulation(time_s, states, limited)
