"""The figures that are fitted: where each starts, how far off it may be, and what it changes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from limphome.arrays import Array, Indices
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle

AXES = ("surge", "sway", "heave", "roll", "pitch", "yaw")
Kind = Literal[
    "mass", "linear drag", "quadratic drag", "coupling", "net weight", "righting", "gain",
    "shared gain", "lag", "delay", "current",
]  # fmt: skip
OF_EACH_LOG = ("delay", "current")

_OWN_GAIN, _SHARED_GAIN = 0.1, 0.15  # one sigma: each thruster's, and that of all together
# Drag that does not act through the origin turns the hull: (moment's axis, motion's axis).
_COUPLINGS = ((3, 1), (3, 2), (4, 0), (4, 2), (5, 0), (5, 1))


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


@dataclass(frozen=True, eq=False)
class Model:
    """A vehicle as it was during one log."""

    dynamics: Dynamics
    gains: Array  # (thrusters, 2): forward and in reverse, as shares of the file's force
    delay_s: float = 0.0

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Model":
        return cls(vehicle.dynamics, np.ones((len(vehicle.thruster_names), 2)))


class Figures:
    def __init__(self, vehicle: Vehicle, log_names: list[str]) -> None:
        self.vehicle = vehicle
        self.all = [*_of_hull(vehicle), *_of_thrusters(vehicle)]
        for log, name in enumerate(log_names):
            self.all += _of_log(vehicle, log, name)
        self.start, self.sigma, self.low, self.high = np.array(
            [(each.start, each.sigma, each.low, each.high) for each in self.all]
        ).T
        self._by_ratio = self.where("mass", "shared gain")
        self._tails_from = np.ones(len(self.all))  # in sigmas
        self._tails_from[self.where("gain", "current", "delay")] = 2.0
        self._tails_from[self.where("shared gain")] = 100.0  # nothing else fixes the scale

    def where(self, *kinds: Kind) -> Indices:
        return np.flatnonzero([each.kind in kinds for each in self.all])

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
            "delay": np.array(0.0),
            "current": np.zeros(3),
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
        return Model(dynamics, arrays["shared gain"] * arrays["gain"], float(arrays["delay"]))


def _slack(matrix: Array) -> float:
    """The share of its diagonal that a matrix can lose and stay positive definite."""
    size = np.sqrt(np.maximum(matrix.diagonal(), 1e-30))
    scaled = (matrix + matrix.T) / 2 / np.outer(size, size)
    np.fill_diagonal(scaled, 1.0)
    return max(float(np.linalg.eigvalsh(scaled).min()), 0.0)


def _of_hull(vehicle: Vehicle) -> list[Figure]:
    dynamics, body = vehicle.dynamics, vehicle.file.body
    masses, added = dynamics.mass.diagonal(), np.diag(body.added_mass)
    inertia = np.array(body.inertia_kgm2)
    spare = np.r_[added[:3], added[3:] + 0.8 * _slack(inertia) * inertia.diagonal()]
    spare = np.minimum(spare, 0.9 * _slack(dynamics.mass) * masses)
    # What full thrust would feel at top speed gives drag a size, even where the file has none.
    arm_m = max(
        float(np.linalg.norm([each.position_m for each in vehicle.file.thruster], axis=1).max()),
        0.05,
    )
    gross = scales.gross_wrench(dynamics).max(axis=0)
    wrench = np.maximum(gross, 0.25 * gross[:3].max() * np.repeat([1.0, arm_m], 3))
    speeds = scales.top_speeds(dynamics, wrench)
    found = []
    for axis in dynamics.axes:
        name, turns, at = AXES[axis], axis >= 3, (axis, axis)
        if turns or dynamics.in_fluid:  # in air or vacuum, weighing gives the mass
            label = f"{name} {'inertia' if turns else 'mass'}"
            label += ", with added" if dynamics.in_fluid else ""
            sigma = masses[axis] * (1.0 if turns else 0.5)
            low = masses[axis] - spare[axis]
            found.append(
                Figure(label, "kg m²" if turns else "kg", "mass", at, masses[axis], sigma, low)
            )
        if dynamics.in_fluid:
            linear, quadratic = dynamics.linear_drag[at], dynamics.quadratic_drag[at]
            units = ("N m s", "N m s²") if turns else ("N s/m", "N s²/m²")
            found += [
                Figure(
                    f"{name} linear drag", units[0], "linear drag", at, linear,
                    wrench[axis] / speeds[axis], linear * (1 - _slack(dynamics.linear_drag)),
                ),
                Figure(
                    f"{name} quadratic drag", units[1], "quadratic drag", at, quadratic,
                    wrench[axis] / speeds[axis] ** 2, 0.0,
                ),
            ]  # fmt: skip
    for at in _COUPLINGS if dynamics.in_fluid else ():
        if set(at) <= set(dynamics.axes):
            name = f"{AXES[at[0]]} drag from {AXES[at[1]]}"
            sigma = 0.25 * arm_m * wrench[at[1]] / speeds[at[1]] ** 2
            found.append(Figure(name, "N s²/m", "coupling", at, dynamics.quadratic_drag[at], sigma))
    weight_n = body.mass_kg * vehicle.file.gravity_mps2
    if weight_n > dynamics.net_weight_n and not dynamics.planar:
        found.append(
            Figure(
                "net weight", "N", "net weight", (), dynamics.net_weight_n, 0.05 * weight_n,
                high=0.5 * (weight_n + dynamics.net_weight_n),
            )
        )  # fmt: skip
        for axis, name in enumerate(("trim moment, pitch", "trim moment, roll", "righting moment")):
            start = dynamics.righting_nm[axis]
            sigma = np.hypot(start, (0.1 if axis == 2 else 0.03) * arm_m * weight_n)
            low = min(start, 0.0) if axis == 2 else -np.inf
            found.append(Figure(name, "N m", "righting", (axis,), start, sigma, low))
    return found


def _of_thrusters(vehicle: Vehicle) -> list[Figure]:
    lag_s = vehicle.dynamics.lag_s
    found = [
        Figure(f"{name} gain, {way}", "", "gain", (at, side), 1.0, _OWN_GAIN)
        for at, name in enumerate(vehicle.thruster_names)
        for side, way in enumerate(("forward", "reverse"))
        if side == 0 or vehicle.dynamics.force_low_n[at] < 0
    ]
    found.append(Figure("gain of all thrusters", "", "shared gain", (), 1.0, _SHARED_GAIN, 0.2))
    longest_s = 10.0 * (lag_s.mean() / lag_s.max() if lag_s.any() else 1.0)
    sigma_s = 0.05 + 0.5 * lag_s.mean()
    return [*found, Figure("thrust lag", "s", "lag", (), lag_s.mean(), sigma_s, 0.0, longest_s)]


def _of_log(vehicle: Vehicle, log: int, name: str) -> list[Figure]:
    found = [Figure(f"{name}: navigation delay", "s", "delay", (), 0.0, 0.15, 0.0, 1.0, log)]
    for axis, way in enumerate(("north", "east") if vehicle.dynamics.in_fluid else ()):
        found.append(
            Figure(f"{name}: current, {way}", "m/s", "current", (axis,), 0.0, 0.2, log=log)
        )
    return found
