"""The failures that `check` judges and campaigns inject."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle

WEAK_GAIN = 0.5
STUCK_SHARE = 0.5  # of full force; a valve sticks wide open


class ThrusterFault(NamedTuple):
    thruster: str
    kind: str = "dead"
    force_n: float = 0.0  # when stuck

    def keys(self) -> dict[str, Any]:
        """As a scenario's `[[fault]]` has them."""
        extra = {"stuck": {"force_n": self.force_n}, "weak": {"gain": WEAK_GAIN}}
        return {"thruster": self.thruster, "kind": self.kind, **extra.get(self.kind, {})}

    def __str__(self) -> str:
        return f"{self.thruster} {self.kind}" + f" at {self.force_n:+.3g} N" * (
            self.kind == "stuck"
        )


Failure = tuple[ThrusterFault, ...]


def other_faults(vehicle: Vehicle, index: int) -> list[ThrusterFault]:
    """Each way but dying that this thruster can fail."""
    keys, dynamics = vehicle.file.thruster[index], vehicle.dynamics
    low_n, high_n = float(dynamics.force_low_n[index]), float(dynamics.force_high_n[index])
    kinds = ["weak", "intermittent"]
    if low_n < 0:
        kinds += ["reversed", "forward-only", "reverse-only"]
    share = 1.0 if keys.curve == "on-off" else STUCK_SHARE
    stuck = [ThrusterFault(keys.name, "stuck", round(share * n, 4)) for n in (low_n, high_n) if n]
    return [ThrusterFault(keys.name, kind) for kind in kinds] + stuck


def all_failures(vehicle: Vehicle) -> list[Failure]:
    """Each single loss, each double loss, then each other kind of single fault."""
    losses = [ThrusterFault(name) for name in vehicle.thruster_names]
    others = [fault for index in range(len(losses)) for fault in other_faults(vehicle, index)]
    return [*zip(losses), *combinations(losses, 2), *zip(others)]


def crippled(vehicle: Vehicle, failure: Iterable[ThrusterFault]) -> Dynamics:
    """As the planner sees it once the failure is diagnosed."""
    low_n, high_n = vehicle.dynamics.force_low_n.copy(), vehicle.dynamics.force_high_n.copy()
    for fault in failure:
        at = vehicle.thruster_index(fault.thruster)
        low_n[at], high_n[at] = {
            "weak": (WEAK_GAIN * low_n[at], WEAK_GAIN * high_n[at]),
            "reversed": (-high_n[at], -low_n[at]),
            "forward-only": (0.0, high_n[at]),
            "reverse-only": (low_n[at], 0.0),
        }.get(fault.kind, (fault.force_n, fault.force_n))
    return replace(vehicle.dynamics, force_low_n=low_n, force_high_n=high_n)
