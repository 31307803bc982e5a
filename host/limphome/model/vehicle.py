"""A vehicle: its file, turned into dynamics, thrust curves and wiring."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError, find_name, suggest
from limphome.files import blaming, find_file, load_toml
from limphome.model import curves
from limphome.model.curves import ThrustCurves
from limphome.model.dynamics import Dynamics
from limphome.model.power import PowerBudget
from limphome.model.thrust_table import read_thrust_table
from limphome.model.vehicle_file import BUILT_IN_CURVES, ThrusterKeys, VehicleFile
from limphome.model.wiring import Output, ThrusterOutput, Wiring, resolve_wiring

BUNDLED_VEHICLES = Path(__file__).parents[1] / "vehicles"


@dataclass(frozen=True, eq=False)
class Vehicle:
    file: VehicleFile  # whole in itself: thrust tables have been read into it
    dynamics: Dynamics
    curves: ThrustCurves
    wiring: Wiring
    power: PowerBudget

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def thruster_names(self) -> tuple[str, ...]:
        return tuple(thruster.name for thruster in self.file.thruster)

    def thruster_index(self, name: str) -> int:
        return find_name(name, self.thruster_names, "thruster")

    def without(self, failed: Iterable[str]) -> Dynamics:
        """The dynamics with these thrusters dead."""
        alive = np.ones(len(self.file.thruster))
        for name in [failed] if isinstance(failed, str) else failed:
            alive[self.thruster_index(name)] = 0.0
        return replace(
            self.dynamics,
            force_low_n=alive * self.dynamics.force_low_n,
            force_high_n=alive * self.dynamics.force_high_n,
        )


def load_vehicle(vehicle: Vehicle | str | Path, base: Path = Path()) -> Vehicle:
    """A bundled vehicle by name, or a vehicle file; a relative path is taken from `base`."""
    if isinstance(vehicle, Vehicle):
        return vehicle
    path = find_file(vehicle, BUNDLED_VEHICLES, "vehicle", base)
    file = load_toml(path, VehicleFile)
    with blaming(path):
        return build_vehicle(_with_tables_read(file, path.parent))


def build_vehicle(file: VehicleFile) -> Vehicle:
    """From a file's content, which must name no other file."""
    wiring = resolve_wiring(
        file.board,
        [
            ThrusterOutput(keys.name, keys, _is_reversible(keys), keys.curve == "on-off")
            for keys in file.thruster
        ],
    )
    table_n = np.empty((len(file.thruster), len(curves.COMMANDS)))
    for place, (keys, output) in enumerate(zip(file.thruster, wiring.outputs, strict=True)):
        with blaming(f"thruster[{place + 1}].curve"):
            table_n[place] = _curve_n(keys, output) * np.where(curves.COMMANDS > 0, *keys.gain)
    return Vehicle(
        file, _dynamics(file, table_n), ThrustCurves(table_n), wiring, _power(file, table_n)
    )


def _with_tables_read(file: VehicleFile, folder: Path) -> VehicleFile:
    thrusters = list(file.thruster)
    tables: dict[tuple[str, float | None], list[tuple[float, float]]] = {}
    for place, keys in enumerate(file.thruster):
        if keys.curve in BUILT_IN_CURVES or keys.curve_points is not None:
            continue
        source = keys.curve, keys.voltage_v
        with blaming(f"thruster[{place + 1}].curve"):
            if not (folder / keys.curve).is_file():
                raise InputError(
                    f"{keys.curve!r} is neither a curve nor a table's file. "
                    + suggest(keys.curve, BUILT_IN_CURVES)
                )
            if source not in tables:
                tables[source] = read_thrust_table(folder / keys.curve, keys.voltage_v)
        thrusters[place] = keys.model_copy(update={"curve_points": tuple(tables[source])})
    return file.model_copy(update={"thruster": tuple(thrusters)})


def _is_reversible(keys: ThrusterKeys) -> bool:
    if keys.max_reverse_n is not None:
        return keys.max_reverse_n > 0
    if keys.curve_points is not None:
        return any(
            pulse_us < keys.neutral_us and force_n for pulse_us, force_n in keys.curve_points
        )
    return keys.curve == "t200"


def _curve_n(keys: ThrusterKeys, output: Output) -> Array:
    if keys.curve_points is not None:
        curve_n = _measured_curve_n(np.array(keys.curve_points), output)
    elif keys.curve == "t200":
        curve_n = curves.t200_curve_n(keys.voltage_v or curves.T200_NOMINAL_V)
    else:
        exponent = 2.0 if keys.curve == "quadratic" else 1.0  # a valve's command is its duty
        return curves.power_curve_n(exponent, keys.max_forward_n or 0.0, keys.max_reverse_n or 0.0)
    reverse_cap_n = (keys.max_reverse_n or np.inf) if output.reversible else 0.0
    return np.clip(curve_n, -reverse_cap_n, keys.max_forward_n or np.inf)


def _measured_curve_n(points: Array, output: Output) -> Array:
    pulses_us, forces_n = points.T
    offsets_us = pulses_us - output.neutral_us
    travel_us = np.where(
        offsets_us > 0, output.max_us - output.neutral_us, output.neutral_us - output.min_us
    )
    commands = offsets_us / np.maximum(travel_us, 1)
    at_neutral_n = np.interp(0.0, np.sort(commands), forces_n[np.argsort(commands)])
    if abs(at_neutral_n) > 0.05 * np.abs(forces_n).max():
        raise InputError(
            f"the table gives {at_neutral_n:.1f} N at neutral_us ({output.neutral_us}). "
            "Set neutral_us to the pulse at which this thruster stops."
        )
    if forces_n[commands > 0].sum() <= 0:
        raise InputError("the table gives no forward force above neutral_us. Check its signs.")
    # Load cells often record reverse thrust without its sign.
    reverse_sign = -1.0 if forces_n[commands < 0].sum() > 0 else 1.0
    return curves.measured_curve_n(commands, np.where(commands < 0, reverse_sign, 1.0) * forces_n)


def _power(file: VehicleFile, table_n: Array) -> PowerBudget:
    full_a = np.zeros(len(table_n))
    for place, keys in enumerate(file.thruster):
        if keys.max_current_a:
            full_a[place] = keys.max_current_a
        elif keys.curve == "t200":
            full_a[place] = curves.t200_current_a(keys.voltage_v or curves.T200_NOMINAL_V)
        elif file.current_budget_a:
            raise InputError(
                f"thruster[{place + 1}].max_current_a: current_budget_a needs this key. "
                "Add the current that it draws at full force."
            )
    return PowerBudget(file.current_budget_a or np.inf, full_a, table_n[:, 0], table_n[:, -1])


def _dynamics(file: VehicleFile, table_n: Array) -> Dynamics:
    body = file.body
    weight_n = body.mass_kg * file.gravity_mps2
    buoyancy_n = weight_n if body.buoyancy_n is None else body.buoyancy_n
    positions_m = np.array([keys.position_m for keys in file.thruster])
    directions = np.array([keys.direction for keys in file.thruster])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Dynamics(
        planar=file.motion == "planar",
        mass=body.rigid_mass_matrix() + np.array(body.added_mass),
        linear_drag=np.array(body.linear_drag),
        quadratic_drag=np.array(body.quadratic_drag),
        net_weight_n=weight_n - buoyancy_n,
        righting_nm=weight_n * np.array(body.center_of_gravity_m)
        - buoyancy_n * np.array(body.center_of_buoyancy_m),
        wrench_per_n=np.vstack([directions.T, np.cross(positions_m, directions).T]).copy(),
        lag_s=np.array([keys.time_constant_s for keys in file.thruster]),
        force_low_n=table_n[:, 0].copy(),
        force_high_n=table_n[:, -1].copy(),
    )
