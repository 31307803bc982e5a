"""The keys of a vehicle file, and the checks on each."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from limphome.arrays import Array
from limphome.files import AnyCase, FileTable, NonNegative, Number, Positive, Vector3
from limphome.model.wiring import BoardKeys, OutputKeys

MAX_THRUSTERS = 32
BUILT_IN_CURVES = ("quadratic", "linear", "on-off", "t200")

Matrix = tuple[tuple[float, ...], ...]


def _square(size: int) -> BeforeValidator:
    def as_matrix(value: object) -> Matrix:
        entries = np.array(value, dtype=object)
        numeric = all(type(entry) in (int, float) for entry in entries.flat)
        if entries.shape not in ((size,), (size, size)) or not numeric:
            raise ValueError(
                f"is {value!r:.60}. Give {size} numbers, or {size} rows of {size} numbers."
            )
        matrix = entries.astype(np.float64)
        if not (np.abs(matrix) <= 1e12).all():
            raise ValueError("holds NaN, infinity or a figure past 1e12. Give finite numbers.")
        return tuple(map(tuple, (np.diag(matrix) if matrix.ndim == 1 else matrix).tolist()))

    return BeforeValidator(as_matrix)


def _symmetric(matrix: Matrix) -> Matrix:
    values = np.array(matrix)
    if not np.allclose(values, values.T, atol=1e-9 * np.abs(values).max()):
        raise ValueError("is not symmetric. Give entries (i, j) and (j, i) the same value.")
    return matrix


def _positive_definite(matrix: Matrix) -> Matrix:
    if np.linalg.eigvalsh(np.array(matrix)).min() <= 0:
        raise ValueError(
            "is not positive definite. Make each moment positive, and the products smaller."
        )
    return matrix


def _not_negative(matrix: Matrix) -> Matrix:
    if np.diag(np.array(matrix)).min() < 0:
        raise ValueError(
            "has a negative entry. Give magnitudes: drop the sign of derivatives such as X_u."
        )
    return matrix


def _dissipative(matrix: Matrix) -> Matrix:
    values = np.array(matrix)
    if np.linalg.eigvalsh(values + values.T).min() < -1e-9 * np.abs(values).max():
        raise ValueError("would feed energy into the vehicle. Make the cross terms smaller.")
    return matrix


def _pointing(direction: tuple[float, ...]) -> tuple[float, ...]:
    if np.linalg.norm(direction) < 1e-9:
        raise ValueError("is zero. Give the direction of positive force, such as [1, 0, 0].")
    return direction


def _printable(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > 100:
        raise ValueError(f"is {name!r:.60}. Give 1 to 100 printable characters.")
    return name.strip()


def _curve_name(name: str) -> str:
    return name.lower() if name.lower() in BUILT_IN_CURVES else name


Name = Annotated[str, AfterValidator(_printable)]
_SixBySix = Annotated[Matrix, _square(6), AfterValidator(_not_negative)]
_ZERO: Matrix = ((0.0,) * 6,) * 6


class BodyKeys(FileTable):
    mass_kg: Positive
    inertia_kgm2: Annotated[
        Matrix, _square(3), AfterValidator(_symmetric), AfterValidator(_positive_definite)
    ]
    center_of_gravity_m: Vector3 = (0.0, 0.0, 0.0)
    center_of_buoyancy_m: Vector3 = (0.0, 0.0, 0.0)
    buoyancy_n: NonNegative | None = None
    added_mass: Annotated[_SixBySix, AfterValidator(_symmetric)] = _ZERO
    linear_drag: Annotated[_SixBySix, AfterValidator(_dissipative)] = _ZERO
    quadratic_drag: _SixBySix = _ZERO
    # What the model leaves unexplained, as a mean over one second. Only older fitted files have it.
    unexplained_wrench: Annotated[tuple[NonNegative, ...], Field(min_length=6, max_length=6)] = (
        _ZERO[0]
    )

    def rigid_mass_matrix(self) -> Array:
        """About the origin."""
        lever = np.cross(np.eye(3), self.center_of_gravity_m)  # lever @ v is r × v
        return np.block([
            [self.mass_kg * np.eye(3), -self.mass_kg * lever],
            [self.mass_kg * lever, np.array(self.inertia_kgm2) - self.mass_kg * lever @ lever],
        ])  # fmt: skip

    @model_validator(mode="after")
    def _mass_is_physical(self) -> Self:
        if np.linalg.eigvalsh(self.rigid_mass_matrix() + np.array(self.added_mass)).min() <= 0:
            raise ValueError(
                "added_mass leaves the mass matrix not positive definite. "
                "Make its cross terms smaller."
            )
        return self


class ThrusterKeys(OutputKeys):
    name: Name
    position_m: Vector3
    direction: Annotated[Vector3, AfterValidator(_pointing)]
    curve: Annotated[str, AfterValidator(_curve_name)] = "quadratic"
    # (pulse in µs, force in N). A table's file is read into this, so that a log holds it all.
    curve_points: Annotated[tuple[tuple[Positive, Number], ...], Field(min_length=2)] | None = None
    max_forward_n: Positive | None = None
    max_reverse_n: NonNegative | None = None
    # The share of its curve's force that it gives, forward and in reverse; `identify` fits it.
    gain: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=2)] = (1.0, 1.0)
    voltage_v: Positive | None = None
    max_current_a: Positive | None = None  # at full force; known for "t200"
    time_constant_s: Annotated[NonNegative, Field(le=10)] = 0.0

    @model_validator(mode="after")
    def _limits_are_given(self) -> Self:
        if self.curve in ("quadratic", "linear", "on-off") and self.curve_points is None:
            if self.max_forward_n is None:
                raise ValueError("max_forward_n is missing. Add the force at full command.")
            if self.max_reverse_n is None and self.curve != "on-off":
                raise ValueError("max_reverse_n is missing. Add it; 0 for a one-way thruster.")
        return self


class VehicleFile(FileTable):
    name: Name
    motion: Annotated[Literal["6dof", "planar"], AnyCase] = "6dof"
    gravity_mps2: NonNegative = 9.81
    current_budget_a: Positive | None = None
    body: BodyKeys
    thruster: Annotated[tuple[ThrusterKeys, ...], Field(min_length=1, max_length=MAX_THRUSTERS)]
    board: BoardKeys = Field(default_factory=BoardKeys)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken = {"time_s"}  # the first column of a forces table
        for place, thruster in enumerate(self.thruster, start=1):
            if thruster.name.casefold() in taken:
                raise ValueError(
                    f"thruster[{place}].name: {thruster.name!r} is taken. "
                    "Give each thruster a name of its own."
                )
            taken.add(thruster.name.casefold())
        return self
