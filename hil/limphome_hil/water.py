"""The waters, and the size of each effect in them. docs/water.md explains every key."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from limphome.arrays import Array
from limphome.files import AnyCase, FileTable
from limphome.model import scales
from limphome.model.vehicle import Vehicle

Water = Literal["ideal", "pool", "coastal", "rough"]
Flag = Annotated[bool, Field(strict=True)]
_Size = Annotated[float, Field(strict=True, ge=0)]

# Sizes are for a vehicle like the BlueROV2, and are scaled from it.
_REFERENCE_KG, _REFERENCE_THRUSTER_N, _REFERENCE_SURGE_N = 12.0, 51.0, 100.0
_HEAVIEST_TETHERED_KG = 60.0


class WaterKeys(FileTable):
    """An effect that is left out takes its size from `water`. Zero or false switches it off."""

    water: Annotated[Water, AnyCase] = "ideal"
    thruster_offset_m: Annotated[_Size, Field(le=1)] | None = None
    thruster_tilt_deg: Annotated[_Size, Field(le=45)] | None = None
    propeller_torque_m: Annotated[_Size, Field(le=1)] | None = None
    spin_up_kick_nms: Annotated[_Size, Field(le=1000)] | None = None
    start_delay_s: Annotated[_Size, Field(le=5)] | None = None
    shaft_lag: Flag | None = None
    thrust_gone_at_mps: Annotated[_Size, Field(le=100)] | None = None
    wash_loss: Annotated[_Size, Field(le=1)] | None = None
    drag_offset_m: Annotated[_Size, Field(le=1)] | None = None
    buoyancy_error: Annotated[float, Field(strict=True, ge=-0.5, le=0.5)] | None = None
    buoyancy_offset_m: Annotated[_Size, Field(le=1)] | None = None
    turbulence_mps: Annotated[_Size, Field(le=2)] | None = None
    swell_height_m: Annotated[_Size, Field(le=10)] | None = None
    swell_period_s: Annotated[_Size, Field(ge=1, le=30)] | None = None
    surface: Flag | None = None
    tether: Flag | None = None
    tether_pull_n: Annotated[_Size, Field(le=1e4)] | None = None
    tether_drag_kg_per_m: Annotated[_Size, Field(le=1e4)] | None = None
    tether_tug_n: Annotated[_Size, Field(le=1e4)] | None = None
    nav_smoothing_s: Annotated[_Size, Field(le=5)] | None = None
    nav_unstamped_delay_s: Annotated[_Size, Field(le=1)] | None = None
    nav_wander: Annotated[_Size, Field(le=100)] | None = None
    nav_drift_m: Annotated[_Size, Field(le=100)] | None = None
    compass_pull_deg: Annotated[_Size, Field(le=90)] | None = None
    gyro_bias_dps: Annotated[_Size, Field(le=30)] | None = None
    dvl_offset_m: Annotated[_Size, Field(le=10)] | None = None
    dvl_turn_deg: Annotated[float, Field(strict=True, ge=-180, le=180)] | None = None
    imu_offset_m: Annotated[_Size, Field(le=10)] | None = None
    accel_bias_mps2: Annotated[_Size, Field(le=5)] | None = None
    vibration_mps2: Annotated[_Size, Field(le=50)] | None = None


class Effects(NamedTuple):
    """The size of each effect in one run."""

    thruster_offset_m: float = 0.0
    thruster_tilt_deg: float = 0.0
    propeller_torque_m: float = 0.0
    spin_up_kick_nms: float = 0.0
    start_delay_s: float = 0.0
    shaft_lag: float = 0.0
    thrust_gone_at_mps: float = 0.0
    wash_loss: float = 0.0
    drag_offset_m: float = 0.0
    buoyancy_error: float = 0.0
    buoyancy_offset_m: float = 0.0
    turbulence_mps: float = 0.0
    swell_height_m: float = 0.0
    surface: float = 0.0
    tether_pull_n: float = 0.0
    tether_drag_kg_per_m: float = 0.0
    tether_tug_n: float = 0.0
    swell_period_s: float = 6.0
    # The rest are the sensors'.
    nav_smoothing_s: float = 0.0
    nav_unstamped_delay_s: float = 0.0
    nav_wander: float = 0.0
    nav_drift_m: float = 0.0
    compass_pull_deg: float = 0.0
    gyro_bias_dps: float = 0.0
    dvl_offset_m: float = 0.0
    dvl_turn_deg: float = 0.0
    imu_offset_m: float = 0.0
    accel_bias_mps2: float = 0.0
    vibration_mps2: float = 0.0

    @property
    def moves_vehicle(self) -> bool:
        return any(getattr(self, name) for name in PHYSICAL_EFFECTS if name != "swell_period_s")


PHYSICAL_EFFECTS = Effects._fields[: Effects._fields.index("nav_smoothing_s")]


class _Row(NamedTuple):
    sizes: tuple[float, float, float, float]  # in ideal, pool, coastal and rough water
    drawn: tuple[float, float] = (1.0, 1.0)  # each run takes a share of the size, between these
    grows_with: str = ""
    needs: str = ""


_EFFECTS = {
    "thruster_offset_m": _Row((0, 0.01, 0.01, 0.02), grows_with="length"),
    "thruster_tilt_deg": _Row((0, 3, 3, 6)),
    "propeller_torque_m": _Row((0, 0.01, 0.01, 0.02), (0.8, 1.2), "propeller", "fluid"),
    "spin_up_kick_nms": _Row((0, 0.15, 0.15, 0.15), (0.15, 1), "rotor", "fluid"),
    "start_delay_s": _Row((0, 0.1, 0.1, 0.2), (0.8, 1.2), needs="fluid"),
    "shaft_lag": _Row((0, 1, 1, 1), needs="fluid"),
    "thrust_gone_at_mps": _Row((0, 3.5, 3.5, 3.5), (0.85, 1.15), "jet", "fluid"),
    "wash_loss": _Row((0, 0.3, 0.3, 0.6), (0.7, 1.3), needs="fluid"),
    "drag_offset_m": _Row((0, 0.015, 0.015, 0.03), (0.5, 1), "length", "fluid"),
    "buoyancy_error": _Row((0, 0.01, 0.01, 0.02), (-1, 1), needs="submersible"),
    "buoyancy_offset_m": _Row((0, 0.003, 0.003, 0.006), (0.3, 1), "length", "submersible"),
    "turbulence_mps": _Row((0, 0.015, 0.03, 0.075), (0.7, 1.3), needs="fluid"),
    "swell_height_m": _Row((0, 0, 0.4, 1.0), (0.75, 1.25), needs="fluid"),
    "swell_period_s": _Row((8, 8, 8, 8), (0.5, 1)),
    "surface": _Row((0, 1, 1, 1), needs="submersible"),
    "tether_pull_n": _Row((0, 2, 2, 5), (0.7, 1.3), "tether", "fluid"),
    "tether_drag_kg_per_m": _Row((0, 15, 15, 30), (0.7, 1.3), "tether", "fluid"),
    "tether_tug_n": _Row((0, 10, 10, 25), (0.7, 1.3), "tether", "fluid"),
    "nav_smoothing_s": _Row((0, 0.4, 0.4, 0.6), (0.25, 1)),
    "nav_unstamped_delay_s": _Row((0, 0.15, 0.15, 0.3), (0.2, 1)),
    "nav_wander": _Row((0, 1, 1, 2), (0.7, 1.3), "indoors"),
    "nav_drift_m": _Row((0, 0.05, 0.05, 0.1), (0.7, 1.3), "indoors"),
    "compass_pull_deg": _Row((0, 10, 10, 20), (0.2, 1), needs="fluid"),
    "gyro_bias_dps": _Row((0.1, 3, 3, 6), (0.1, 1), "indoors"),
    "dvl_offset_m": _Row((0, 0.15, 0.15, 0.3), (0.7, 1), "length", "fluid"),
    "dvl_turn_deg": _Row((0, 4, 4, 8), (-1, 1), needs="fluid"),
    "imu_offset_m": _Row((0.02, 0.1, 0.1, 0.1), (0.5, 1), "length"),
    "accel_bias_mps2": _Row((0.02, 0.15, 0.15, 0.3), (0.3, 1), "indoors"),
    "vibration_mps2": _Row((0.05, 0.3, 0.3, 0.6), (0.5, 1.5), "indoors"),
}
_WATERS = ("ideal", "pool", "coastal", "rough")


def length_scale(vehicle: Vehicle) -> float:
    """How many times longer than a BlueROV2 it is, going by its mass."""
    return float((vehicle.file.body.mass_kg / _REFERENCE_KG) ** (1 / 3))


def propeller_scale(vehicle: Vehicle) -> float:
    """How many times wider than a T200 its propellers are, by Froude's scaling of their force."""
    return float((vehicle.dynamics.force_high_n.mean() / _REFERENCE_THRUSTER_N) ** (1 / 3))


def draw_effects(keys: WaterKeys, vehicle: Vehicle, random: np.random.Generator) -> Effects:
    """Every effect draws, whether it is on or not: switching one leaves the rest as they were."""
    dynamics, length, propeller = vehicle.dynamics, length_scale(vehicle), propeller_scale(vehicle)
    is_rov = dynamics.is_submersible and vehicle.file.body.mass_kg <= _HEAVIEST_TETHERED_KG
    surge_n = float(scales.gross_wrench(dynamics)[:, :2].max())
    growth = {
        "": 1.0,
        "length": length,
        "propeller": propeller,
        "rotor": propeller**4.5,
        # No propeller is chosen that gives out below its vehicle's top speed.
        "jet": max(propeller**0.5, scales.top_speed_mps(dynamics) / 2.7),
        "tether": min(length**2, surge_n / _REFERENCE_SURGE_N) * (keys.tether or is_rov),
        "indoors": 1.0 if dynamics.in_fluid else 0.2,
    }
    applies = {"": True, "fluid": dynamics.in_fluid, "submersible": dynamics.is_submersible}
    water, sizes = _WATERS.index(keys.water), {}
    for name, row in _EFFECTS.items():
        is_tether = row.grows_with == "tether"
        size = row.sizes[water] or row.sizes[2] * bool(is_tether and keys.tether)
        drawn = size * random.uniform(*row.drawn) * growth[row.grows_with]
        given = getattr(keys, name)
        is_on = applies[row.needs] and not (is_tether and keys.tether is False)
        sizes[name] = float(drawn if given is None else given) * is_on
    return Effects(**sizes)


def given_effects(keys: WaterKeys) -> Effects:
    """For a plant that is not ours: the sensors' effects that have a key of their own."""
    names = Effects._fields[len(PHYSICAL_EFFECTS) :]
    return Effects(**{name: float(getattr(keys, name) or 0.0) for name in names})


def any_way(random: np.random.Generator, size: float) -> Array:
    """A vector of this length."""
    way = random.normal(size=3)
    return np.asarray(size * way / np.linalg.norm(way))
