"""The figures that are fitted: where each starts, how far off it may be, and what it changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from limphome.arrays import Array, Flags, Indices
from limphome.identification.limits import Limits
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle

AXES = ("surge", "sway", "heave", "roll", "pitch", "yaw")
Kind = Literal[
    "mass", "linear drag", "quadratic drag", "coupling", "net weight", "righting", "gain",
    "shared gain", "lag", "munk", "lift", "start-up", "velocity offset", "accelerometer offset",
    "delay", "smoothing", "misalignment", "current",
]  # fmt: skip
# A log's velocity and rates; all that it has without velocity; or its accelerometer alone.
Sensed = Literal["velocity", "inertial", "accelerometer"]
OF_AN_AXIS: tuple[Kind, ...] = ("mass", "linear drag", "quadratic drag")
# A real hull at speed also acts as a foil. The vehicle file has no key for that.
OF_A_FOIL: tuple[Kind, ...] = ("munk", "lift")

_OF_EQUIPMENT: tuple[Kind, ...] = ("start-up", "velocity offset", "accelerometer offset")

_OWN_GAIN, _SHARED_GAIN = 0.1, 0.15  # one sigma: each thruster's, and that of all together
_SHARED_GAIN_RANGE = (0.3, 2.0)  # a flat battery and a shrouded propeller; too high a voltage
# Drag that does not act through the origin turns the hull: (moment's axis, motion's axis).
_COUPLINGS = ((3, 1), (3, 2), (4, 0), (4, 2), (5, 0), (5, 1))
_BEYOND_FILE = 2.0  # a limit leaves this much room over the file, which may know the hull better
_LEAST_ADDED, _LEAST_DRAG = 0.3, 0.1  # of the file's
_USUAL_MPS = 0.5
_AT_LIMIT = 1e-3  # sigmas


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    kind: Kind
    place: tuple[int, ...]  # in the array of its kind
    start: float
    sigma: float
    low: float = -np.inf
    high: float = np.inf
    log: int | None = None  # for what belongs to a log, not to the vehicle

    @property
    def in_file(self) -> bool:
        return self.log is None and self.kind not in (*OF_A_FOIL, *_OF_EQUIPMENT)


@dataclass(frozen=True, eq=False)
class Model:
    """A vehicle as it was during one log."""

    dynamics: Dynamics
    gains: Array  # (thrusters, 2): forward and in reverse, as shares of the file's force
    munk_share: float  # of the moment that turns a hull broadside in an ideal fluid
    lift: Array  # linear drag on each axis, for each m/s of surge
    start_up_s: float  # how long a motor gives nothing, after it is asked to start or reverse
    velocity_offset_m: Array  # where it is measured, from the origin
    accelerometer_offset_m: Array
    delay_s: float  # how much older than their stamps the samples are, beside the commands
    smoothing_s: Array  # of level velocity, vertical velocity and rates
    misalignment_rad: float  # how far to starboard of the true one the logged velocity points

    def wrench_per_demand(self) -> Array:
        return np.repeat(self.dynamics.wrench_per_n.T, 2, axis=0) * self.gains.reshape(-1, 1)


class Figures:
    def __init__(self, vehicle: Vehicle, logs: Sequence[tuple[str, Sensed]]) -> None:
        self.vehicle, limits = vehicle, Limits.of(vehicle)
        self.all = [
            *_of_hull(vehicle, limits),
            *_of_weight(vehicle, limits),
            *_of_foil(vehicle, limits),
            *_of_thrusters(vehicle),
            *_of_equipment(vehicle, limits, {sensed for _, sensed in logs}),
        ]
        for log, (name, sensed) in enumerate(logs):
            self.all += _of_log(vehicle, log, name, sensed)
        self.start, self.sigma, self.low, self.high = np.array(
            [(each.start, each.sigma, each.low, each.high) for each in self.all]
        ).T
        self.in_file = np.array([each.in_file for each in self.all])
        self._by_ratio = self.where("mass", "shared gain")
        self._tails_from = np.ones(len(self.all))  # in sigmas
        self._tails_from[self.where("current", "delay", "smoothing")] = 2.0
        self._tails_from[self.where("gain")] = 4.0
        self._tails_from[self.where("shared gain")] = 100.0  # nothing else fixes the scale

    def where(self, *kinds: Kind) -> Indices:
        return np.flatnonzero([each.kind in kinds for each in self.all])

    def of_axes(self, axes: tuple[int, ...], *kinds: Kind) -> Indices:
        return np.flatnonzero([each.kind in kinds and each.place[0] in axes for each in self.all])

    def at_limit(self, values: Array) -> Flags:
        """The file's figures that rest on a bound which no real vehicle reaches."""
        too_low = values < self.low + _AT_LIMIT * self.sigma
        # Logs show only mass over thrust, so a mass on its floor has merely fixed the scale.
        too_low[self.of_axes((0, 1, 2), "mass")] = False
        # Either drag may well be zero, but not both.
        linear, quadratic = self.where("linear drag"), self.where("quadratic drag")
        half_speeds = self.sigma[linear] / self.sigma[quadratic] / 2
        drag, in_file = (x[linear] + x[quadratic] * half_speeds for x in (values, self.start))
        too_low[linear] = too_low[quadratic] = drag < _LEAST_DRAG * in_file
        too_high = values > self.high - _AT_LIMIT * self.sigma
        return np.asarray((too_low | too_high) & self.in_file & (values != self.start))

    def surprise(self, values: Array) -> tuple[Array, Array]:
        """How far each figure has left the file's, in sigmas, and the slope of that per sigma.

        Masses and the shared gain count by ratio. The tails are heavy, so that a figure which the
        file has badly wrong does not drag the rest with it. A thruster's own gain has light tails,
        as flaws of the model would otherwise be laid on single thrusters.
        """
        moved, slope = (values - self.start) / self.sigma, np.ones(len(values))
        at = self._by_ratio
        ratios = values[at] / self.start[at]
        moved[at], slope[at] = np.log(ratios) * self.start[at] / self.sigma[at], 1 / ratios
        moved /= self._tails_from
        return self._tails_from * np.arcsinh(moved), slope / np.hypot(1.0, moved)

    def model(self, values: Array, log: int | None = None) -> Model:
        file = self.vehicle.dynamics
        quadratic_drag = file.quadratic_drag.copy()
        arrays: dict[Kind, Array] = {
            "mass": file.mass.copy(),
            "linear drag": file.linear_drag.copy(),
            "quadratic drag": quadratic_drag,
            "coupling": quadratic_drag,
            "net weight": np.array(file.net_weight_n),
            "righting": file.righting_nm.copy(),
            "gain": np.ones((len(file.lag_s), 2)),
            "shared gain": np.array(1.0),
            "lag": np.array(file.lag_s.mean()),
            "start-up": np.array(0.0),
            "velocity offset": np.zeros(3),
            "accelerometer offset": np.zeros(3),
            "delay": np.array(0.0),
            "current": np.zeros(3),
            "smoothing": np.zeros(3),
            "misalignment": np.array(0.0),
            "munk": np.array(1.0),
            "lift": np.zeros(6),
        }
        for figure, value in zip(self.all, values.tolist(), strict=True):
            if figure.log in (None, log):
                arrays[figure.kind][figure.place] = value
        # Thrusters keep the ratios of their lags.
        ratios = file.lag_s / file.lag_s.mean() if file.lag_s.any() else np.ones(len(file.lag_s))
        dynamics = replace(
            file,
            mass=arrays["mass"],
            linear_drag=arrays["linear drag"],
            quadratic_drag=quadratic_drag,
            net_weight_n=float(arrays["net weight"]),
            righting_nm=arrays["righting"],
            lag_s=ratios * arrays["lag"],
            current_ned_mps=arrays["current"],
        )
        return Model(
            dynamics,
            gains=arrays["shared gain"] * arrays["gain"],
            munk_share=float(arrays["munk"]),
            lift=arrays["lift"],
            start_up_s=float(arrays["start-up"]),
            velocity_offset_m=arrays["velocity offset"],
            accelerometer_offset_m=arrays["accelerometer offset"],
            delay_s=float(arrays["delay"]),
            smoothing_s=arrays["smoothing"],
            misalignment_rad=float(np.radians(arrays["misalignment"])),
        )


def _slack(matrix: Array) -> float:
    """The share of its diagonal that a matrix can lose and stay positive definite."""
    size = np.sqrt(np.maximum(matrix.diagonal(), 1e-30))
    scaled = (matrix + matrix.T) / 2 / np.outer(size, size)
    np.fill_diagonal(scaled, 1.0)
    return max(float(np.linalg.eigvalsh(scaled).min()), 0.0)


def _of_hull(vehicle: Vehicle, limits: Limits) -> list[Figure]:
    dynamics, body = vehicle.dynamics, vehicle.file.body
    masses, added = dynamics.mass.diagonal(), np.diag(body.added_mass)
    inertia = np.array(body.inertia_kgm2)
    spare = np.r_[
        (1 - _LEAST_ADDED) * added[:3], added[3:] + 0.6 * _slack(inertia) * inertia.diagonal()
    ]
    spare = np.minimum(spare, 0.9 * _slack(dynamics.mass) * masses)
    # What full thrust would feel at top speed gives drag a size, even where the file has none.
    gross = scales.gross_wrench(dynamics).max(axis=0)
    wrench = np.maximum(gross, 0.25 * gross[:3].max() * np.repeat([1.0, limits.arm_m], 3))
    speeds = scales.top_speeds(dynamics, wrench)
    # Linear drag stands in for quadratic drag at the speed that the hull, or its rim, often has.
    usual_mps = min(speeds[:3].max() / 2, _USUAL_MPS)
    most_linear = limits.quadratic_drag * usual_mps / np.repeat([1, limits.radius_m], 3)
    found = []
    for axis in dynamics.axes:
        name, turns, at = AXES[axis], axis >= 3, (axis, axis)
        if turns or dynamics.in_fluid:  # in air or vacuum, weighing gives the mass
            label = f"{name} {'inertia' if turns else 'mass'}"
            label += ", with added" if dynamics.in_fluid else ""
            found.append(
                Figure(
                    label, "kg m²" if turns else "kg", "mass", at, masses[axis],
                    masses[axis] * (1.0 if turns else 0.5), masses[axis] - spare[axis],
                    max(limits.mass[axis], masses[axis]),
                )
            )  # fmt: skip
        if dynamics.in_fluid:
            linear, quadratic = dynamics.linear_drag[at], dynamics.quadratic_drag[at]
            units = ("N m s", "N m s²") if turns else ("N s/m", "N s²/m²")
            found += [
                Figure(
                    f"{name} linear drag", units[0], "linear drag", at, linear,
                    wrench[axis] / speeds[axis], linear * (1 - _slack(dynamics.linear_drag)),
                    max(most_linear[axis], _BEYOND_FILE * linear),
                ),
                Figure(
                    f"{name} quadratic drag", units[1], "quadratic drag", at, quadratic,
                    wrench[axis] / speeds[axis] ** 2, 0.0,
                    max(limits.quadratic_drag[axis], _BEYOND_FILE * quadratic),
                ),
            ]  # fmt: skip
    for at in _COUPLINGS if dynamics.in_fluid else ():
        if set(at) <= set(dynamics.axes):
            name, start = f"{AXES[at[0]]} drag from {AXES[at[1]]}", dynamics.quadratic_drag[at]
            sigma = 0.25 * limits.arm_m * wrench[at[1]] / speeds[at[1]] ** 2
            most = max(limits.quadratic_drag[at[1]] * limits.radius_m / 2, abs(start))
            found.append(Figure(name, "N s²/m", "coupling", at, start, sigma, -most, most))
    return found


def _of_weight(vehicle: Vehicle, limits: Limits) -> list[Figure]:
    dynamics, weight_n = vehicle.dynamics, vehicle.file.body.mass_kg * vehicle.file.gravity_mps2
    if weight_n <= dynamics.net_weight_n or dynamics.planar:
        return []
    start, room_n = dynamics.net_weight_n, 0.25 * (weight_n - dynamics.net_weight_n)
    found = [
        Figure("net weight", "N", "net weight", (), start, 0.05 * weight_n,
               start - room_n, start + room_n)
    ]  # fmt: skip
    for axis, name in enumerate(("trim moment, pitch", "trim moment, roll", "righting moment")):
        start = dynamics.righting_nm[axis]
        sigma = np.hypot(start, (0.1 if axis == 2 else 0.03) * limits.arm_m * weight_n)
        # The centres of weight and of buoyancy both lie well inside the hull.
        most = max(weight_n * limits.radius_m / 3, _BEYOND_FILE * abs(start))
        low = min(start, 0.0) if axis == 2 else -most
        found.append(Figure(name, "N m", "righting", (axis,), start, sigma, low, most))
    return found


def _of_foil(vehicle: Vehicle, limits: Limits) -> list[Figure]:
    if not vehicle.dynamics.in_fluid:
        return []
    found = [Figure("share of the Munk moment that acts", "", "munk", (), 1.0, 0.5, 0.0, 1.0)]
    if vehicle.dynamics.planar:  # a boat's hulls are long, and bite as keels do
        sway = 2 * vehicle.file.body.mass_kg / limits.radius_m
        yaw = sway * limits.radius_m**2
        found += [
            Figure("sway drag from speed ahead", "N s²/m²", "lift", (1,), 0.0, sway, 0.0),
            Figure("yaw drag from speed ahead", "N s²", "lift", (5,), 0.0, yaw, 0.0),
        ]
    return found


def _of_thrusters(vehicle: Vehicle) -> list[Figure]:
    lag_s = vehicle.dynamics.lag_s
    found = [
        Figure(f"{name} gain, {way}", "", "gain", (at, side), 1.0, _OWN_GAIN)
        for at, name in enumerate(vehicle.thruster_names)
        for side, way in enumerate(("forward", "reverse"))
        if side == 0 or vehicle.dynamics.force_low_n[at] < 0
    ]
    # The range is of the curves' force, so that fitting a fitted file does not widen it.
    in_file = float(np.mean([each.gain for each in vehicle.file.thruster]))
    low, high = (each / in_file for each in _SHARED_GAIN_RANGE)
    start_s = lag_s.mean()
    longest_s = min(0.5 + 3 * start_s, 10.0 * start_s / lag_s.max() if start_s else np.inf)
    return [
        *found,
        Figure("gain of all thrusters", "", "shared gain", (), 1.0, _SHARED_GAIN,
               min(low, 0.8), max(high, 1.25)),
        Figure("thrust lag", "s", "lag", (), start_s, 0.05 + start_s / 2, start_s / 5, longest_s),
    ]  # fmt: skip


def _of_equipment(vehicle: Vehicle, limits: Limits, sensed: set[Sensed]) -> list[Figure]:
    sensors: dict[str, Kind] = {}
    if "velocity" in sensed:
        sensors["velocity sensor"] = "velocity offset"
    if sensed - {"velocity"}:
        sensors["accelerometer"] = "accelerometer offset"
    most_m = limits.radius_m
    found = [
        Figure(f"{sensor}, {way}", "m", kind, (axis,), 0.0, most_m / 5, -most_m, most_m)
        for sensor, kind in sensors.items()
        for axis, way in enumerate(("ahead of the origin", "to starboard of the origin"))
    ]
    if vehicle.dynamics.in_fluid:
        found.append(Figure("start-up of the motors", "s", "start-up", (), 0.0, 0.1, 0.0, 0.6))
    return found


def _of_log(vehicle: Vehicle, log: int, name: str, sensed: Sensed) -> list[Figure]:
    with_velocity = sensed == "velocity"
    source = "accelerometer" if sensed == "accelerometer" else "navigation"
    # Commands are stamped late too, and smoothing done afterwards looks ahead.
    found = [Figure(f"{source} delay", "s", "delay", (), 0.0, 0.15, -0.5, 1.0)]
    for at, what in enumerate(("level velocity", "vertical velocity", "rates")):
        if (with_velocity or (sensed == "inertial" and at == 2)) and not (
            vehicle.dynamics.planar and at == 1
        ):
            found.append(Figure(f"smoothing of {what}", "s", "smoothing", (at,), 0, 0.15, 0, 0.6))
    if with_velocity:
        found.append(Figure("misalignment of velocity", "°", "misalignment", (), 0, 4, -60, 60))
    for axis, way in enumerate(("north", "east")):
        if with_velocity and vehicle.dynamics.in_fluid:
            found.append(Figure(f"current, {way}", "m/s", "current", (axis,), 0.0, 0.2))
    return [replace(each, name=f"{name}: {each.name}", log=log) for each in found]
