"""What is known of one thruster, and what is to be done with it."""

from dataclasses import dataclass, field

import numpy as np

from limphome.arrays import Array, Indices
from limphome.health.kinds import HEALTHY, Healthy
from limphome.health.prediction import STEADY, THRUSTERS

OUT_OF_SERVICE = ("dead", "stuck", "intermittent")
FIRST_RETEST_S = 8.0
_FLICKER_CHANGES, _FLICKER_WITHIN_S = 3, 9.0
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
    changes_s: list[float] = field(default_factory=list)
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

    def note_change(self, time_s: float) -> bool:
        """Returns whether it has now changed too often to be relied on."""
        self.changes_s = [t for t in self.changes_s if time_s - t < _FLICKER_WITHIN_S] + [time_s]
        return len(self.changes_s) >= _FLICKER_CHANGES or self.readmissions >= _MOST_READMISSIONS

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
