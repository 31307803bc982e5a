"""What a pilot is told each control cycle, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from limphome.arrays import Array
from limphome.model.dynamics import Dynamics

CYCLE_S = 0.05
NO_WALLS = np.empty((0, 4))


@dataclass(frozen=True, eq=False)
class Target:
    """The same object is passed for as long as the target stays the same."""

    position_ned_m: Array
    heading_rad: float | None  # None leaves it free
    cruise_speed_mps: float
    arrival_speed_mps: float = 0.0
    only_slows: bool = False  # then it does not matter where the vehicle comes to rest


@dataclass(frozen=True, eq=False)
class Situation:
    time_s: float
    dynamics: Dynamics  # as identified: current, bias and each thruster's real range included
    state: Array  # a model state, so its velocity is through the water
    force_n: Array  # what each thruster gives now, lag included
    target: Target
    blind_s: float = 0.1  # navigation's period plus its delay
    # Boundaries nearby. A row is the unit normal into allowed space, then the room left in metres.
    walls: Array = field(default_factory=lambda: NO_WALLS)
    max_tilt_rad: float = np.pi
    swell_m: float = 0.0  # how far waves carry it about `state`, as a root mean square


class Pilot(Protocol):
    """A new pilot is made whenever the set of usable thrusters changes."""

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array | None:
        """Each thruster's force for this cycle, or None to leave it to plain allocation.

        Work must be bounded by a count, so that runs repeat, and must also stop when `in_time`
        turns false, which happens only on a live clock.
        """
