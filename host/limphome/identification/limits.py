"""The most that physics allows a hull of a given weight and size."""

from dataclasses import dataclass

import numpy as np

from limphome.arrays import Array
from limphome.model.vehicle import Vehicle

_WATER_KG_PER_M3 = 1025.0
_BEYOND_THRUSTERS = 1.5  # how far a hull reaches, beside its farthest thruster
_PLATE_DRAG = 2.0  # the drag coefficient of a long flat plate, the bluntest shape there is
# Water carried along, beside that displaced. An open frame traps much; a float sheds it.
_CARRIED_SUBMERGED, _CARRIED_AFLOAT = 5.0, 2.5


@dataclass(frozen=True, eq=False)
class Limits:
    """Six-vectors run surge to yaw."""

    arm_m: float  # to the farthest thruster
    radius_m: float  # of a ball that holds the hull
    mass: Array  # added mass included
    quadratic_drag: Array

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Limits":
        """From what is easily measured: the weight, and where the thrusters are."""
        dynamics, mass_kg = vehicle.dynamics, vehicle.file.body.mass_kg
        reach_m = np.linalg.norm([each.position_m for each in vehicle.file.thruster], axis=1).max()
        side_m = (mass_kg / _WATER_KG_PER_M3) ** (1 / 3)  # of a cube that floats it
        # A slender hull, with its thrusters amidships, shows its length only in its inertia.
        gyration_m = np.sqrt(np.diag(vehicle.file.body.inertia_kgm2).max() / mass_kg)
        radius_m = max(_BEYOND_THRUSTERS * max(reach_m, side_m), min(2 * gyration_m, 6 * side_m))
        carried = _CARRIED_AFLOAT if dynamics.planar else _CARRIED_SUBMERGED
        disc_kg = 8 / 3 * _WATER_KG_PER_M3 * radius_m**3  # a disc moving face on carries the most
        added_kg = min(carried * mass_kg, disc_kg) * dynamics.in_fluid
        # All the mass on the rim, and the water spread along a diameter.
        inertia_kgm2 = (mass_kg + added_kg / 6) * radius_m**2
        area_m2 = 2 * radius_m * side_m if dynamics.planar else np.pi * radius_m**2
        drag = _WATER_KG_PER_M3 / 2 * _PLATE_DRAG * area_m2
        return cls(
            max(float(reach_m), 0.05),
            float(radius_m),
            np.repeat([mass_kg + added_kg, inertia_kgm2], 3),
            np.repeat([drag, drag * radius_m**3 / 4], 3),
        )
