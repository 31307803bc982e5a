"""The figures in the equations of motion, and how they are packed for compiled code."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.model import equations
from limphome.model.equations import Body, GeneralBody, PlanarBody, UprightBody

PLANAR_AXES = (0, 1, 5)
# The values that are zero in an upright body.
_COUPLINGS = np.array([
    start + entry
    for start, pattern in (
        (equations.MASS, equations.UPRIGHT_MASS),
        (equations.LINEAR_DRAG, equations.UPRIGHT_DRAG),
        (equations.QUADRATIC_DRAG, equations.UPRIGHT_DRAG),
    )
    for entry in range(36)
    if not pattern >> entry & 1
])  # fmt: skip


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A vehicle in its water. Six-vectors run surge, sway, heave, roll, pitch, yaw."""

    planar: bool
    mass: Array  # 6×6 about the origin, added mass included
    linear_drag: Array
    quadratic_drag: Array
    net_weight_n: float  # positive sinks
    righting_nm: Array  # weight × centre of gravity − buoyancy × centre of buoyancy
    wrench_per_n: Array  # (6, thrusters)
    lag_s: Array
    # The force that each thruster can really give. A dead or stuck one has low equal to high.
    force_low_n: Array
    force_high_n: Array
    current_ned_mps: Array = field(default_factory=lambda: np.zeros(3))
    bias_wrench: Array = field(default_factory=lambda: np.zeros(6))  # unexplained, in body axes

    @property
    def axes(self) -> tuple[int, ...]:
        return PLANAR_AXES if self.planar else tuple(range(6))

    @property
    def in_fluid(self) -> bool:
        """Whether drag ties it to water; a free-flyer has no current and no top speed."""
        return bool(self.linear_drag[:3, :3].any() or self.quadratic_drag[:3, :3].any())

    @property
    def is_submersible(self) -> bool:
        return self.in_fluid and not self.planar

    def values(self) -> Array:
        """Laid out as `equations` reads them."""
        values: Array = np.concatenate((
            self.mass.ravel(), self.mass.ravel(),
            self.linear_drag.ravel(), self.quadratic_drag.ravel(),
            (self.net_weight_n,), self.righting_nm, self.current_ned_mps, self.bias_wrench,
        ))  # fmt: skip
        invert_mass(values, self.planar)
        return values

    def general_body(self) -> GeneralBody:
        """For work on single states, where one compiled form for all vehicles is fast enough."""
        return GeneralBody(self.values())

    def leanest_body(self, dtype: DTypeLike = np.float32) -> Body:
        """For rollouts: the form with the fewest terms that still describes this vehicle."""
        values = self.values().astype(dtype)
        if self.planar:
            return PlanarBody(values)
        coupled = np.count_nonzero(values[_COUPLINGS])
        return GeneralBody(values) if coupled else UprightBody(values)


@compiled
def invert_mass(values: Array, planar: bool) -> None:
    """Fill in the inverse mass. Zero rows are what hold a planar body in its plane."""
    start = equations.INVERSE_MASS
    for entry in range(36):
        kept = not planar or (entry // 6 in PLANAR_AXES and entry % 6 in PLANAR_AXES)
        values[start + entry] = values[equations.MASS + entry] if kept else 0.0
    # Gauss-Jordan in place; a positive definite matrix needs no pivoting.
    for pivot in range(6):
        row = start + 6 * pivot
        if values[row + pivot] == 0.0:
            continue
        scale = 1.0 / values[row + pivot]
        values[row + pivot] = 1.0
        for column in range(6):
            values[row + column] *= scale
        for other in range(start, start + 36, 6):
            if other != row:
                factor = values[other + pivot]
                values[other + pivot] = 0.0
                for column in range(6):
                    values[other + column] -= factor * values[row + column]
    if planar:
        values[equations.CURRENT_NED + 2] = 0.0
