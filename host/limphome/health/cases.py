"""What is known of one thruster, and what is to be done with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Indices
from limphome.health.kinds import HEALTHY, Healthy
from limphome.health.prediction import STEADY, SUPPLY, THRUSTERS
from limphome.model.dynamics import Dynamics

OUT_OF_SERVICE = ("dead", "stuck", "intermittent")
FIRST_RETEST_S = 8.0
_FLICKER_WITHIN_S = 7.0
_MOST_READMISSIONS = 2


@dataclass(eq=False)
class Case:
    index: int
    name: str
    full_n: float
    reversible: bool
    kind: str = HEALTHY  # the last verdict that was announced
    healthy: Healthy = field(default_factory=Healthy)
    examined_since_s: float | None = None  # while its kind is being worked out
    finding: str | None = None  # the first kind that this examination was sure of
    plausible_s: float = np.inf  # when its gain last looked like a healthy one
    changed_s: float = -np.inf
    readmissions: int = 0
    retest_s: float = np.inf
    retest_every_s: float = FIRST_RETEST_S
    locked_out: bool = False

    @property
    def rows(self) -> Indices:
        return THRUSTERS + 3 * self.index + np.arange(3)

    @property
    def in_service(self) -> bool:
        examined = self.examined_since_s is not None
        return not (self.locked_out or examined or self.kind in OUT_OF_SERVICE)

    def changed_lately(self, time_s: float) -> bool:
        return time_s - self.changed_s < _FLICKER_WITHIN_S

    def note_change(self, time_s: float) -> bool:
        """Returns whether it has now changed too often to be relied on."""
        is_flickering, self.changed_s = self.changed_lately(time_s), time_s
        return is_flickering or self.readmissions >= _MOST_READMISSIONS

    def response(self, unknowns: Array, supply: float) -> tuple[float, float, float]:
        """Force for each newton demanded, forward and in reverse, and the force it gives anyway."""
        first = THRUSTERS + 3 * self.index
        if not self.in_service:
            return 0.0, 0.0, float(unknowns[first + STEADY]) if self.kind == "stuck" else 0.0
        sign = -1.0 if self.kind == "reversed" else 1.0
        forward, reverse = (
            sign * min(max(sign * supply * gain, 0.1), 2.5)
            for gain in unknowns[first : first + 2].tolist()
        )
        return forward * (self.kind != "reverse-only"), reverse * (self.kind != "forward-only"), 0.0


class Service(NamedTuple):
    """What each thruster can give now, and what to ask of it for each newton wanted."""

    force_low_n: Array
    force_high_n: Array
    forward_per_n: Array
    reverse_per_n: Array


def service(cases: Sequence[Case], unknowns: Array, nominal: Dynamics) -> Service:
    supply = max(float(unknowns[SUPPLY]), 0.3)
    response = np.array([case.response(unknowns, supply) for case in cases]).T
    gains, steady_n = response[:2], response[2]
    ends_n = gains * (nominal.force_high_n, nominal.force_low_n)
    low_n, high_n = np.minimum(ends_n.min(axis=0), 0.0), np.maximum(ends_n.max(axis=0), 0.0)
    per_n = np.divide(1.0, gains, out=np.zeros_like(gains), where=ends_n != 0)
    return Service(low_n + steady_n, high_n + steady_n, *per_n)
