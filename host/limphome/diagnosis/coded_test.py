"""The test signal: a short square wave on a few thrusters, each with a code of its own.

No wave or tether knows the code, so motion that follows it is the thruster's doing. The wave rides
on a level that keeps the motor turning one way, since a sensorless motor is slow to turn about.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.service import Service
from limphome.diagnosis.thrust_history import ThrustHistory
from limphome.model.dynamics import Dynamics

CYCLE_S = 0.05  # a beat is a whole number of control cycles
BLOCK_BEATS = 4
# Walsh codes: over a block, each is orthogonal to the others and to a steady force.
_CODES = ((1, -1, 1, -1), (-1, 1, 1, -1))
MOST_MEMBERS = len(_CODES)
_MOST_BLOCKS = 8
_AXIS_WEIGHTS = np.array([1.0, 1.0, 1.0, 5.0, 5.0, 1.0])  # staying level comes first
_RIDGE = 0.004  # what it would take large thrusts to cancel is left to the controller


class Member(NamedTuple):
    thruster: int
    side: int  # +1 forward, -1 in reverse
    swing_n: float  # either side of the level
    least_n: float  # the level's bounds
    most_n: float


class CodedTest:
    def __init__(
        self,
        members: Sequence[Member],
        starts_s: float,
        beat_s: float,
        dynamics: Dynamics,
        service: Service,
        random: np.random.Generator,
    ) -> None:
        """Until `starts_s` the members only come up to their levels."""
        self.members, self.starts_s, self.beat_s = members, starts_s, beat_s
        self.indices = [member.thruster for member in members]
        self.levels_n = [math.nan] * len(members)
        self.added_power = 0.0  # in the last cycle; a level that saves power is not credited
        self._flips = random.choice((-1, 1), (len(members), _MOST_BLOCKS)).tolist()
        self._service, self.history = service, ThrustHistory(dynamics)  # of the codes alone
        self._cancelling = _cancelling(dynamics, service, self.indices)

    def demand_n(self, time_s: float, wanted_n: Array) -> Array:
        """Levels follow the controller within their bounds; the others make up the rest."""
        demand_n = wanted_n.copy()
        for at, member in enumerate(self.members):
            level_n = min(
                max(member.side * wanted_n[member.thruster], member.least_n), member.most_n
            )
            self.levels_n[at], demand_n[member.thruster] = level_n, member.side * level_n
        service = self._service
        force_n = service.force_n(demand_n) - service.steady_n
        force_n += self._cancelling @ (service.force_n(demand_n) - service.force_n(wanted_n))
        demand_n = service.demand_n(force_n)
        beats = math.floor((time_s - self.starts_s) / self.beat_s + 0.1)
        block, beat = divmod(beats, BLOCK_BEATS)
        codes_n = np.zeros(len(demand_n))
        for at, member in enumerate(self.members):
            code = _CODES[at][beat] * self._flips[at][block % _MOST_BLOCKS] * (beats >= 0)
            codes_n[member.thruster] = code * member.swing_n
            demand_n[member.thruster] = member.side * self.levels_n[at] + codes_n[member.thruster]
        self.added_power = max(power(demand_n - codes_n) - power(wanted_n), 0.0)
        self.added_power += power(demand_n) - power(demand_n - codes_n)
        self.history.applied(time_s + CYCLE_S, codes_n)
        return demand_n


def power(force_n: Array) -> float:
    """It goes with force to the 1.5, as momentum theory has it. Only its ratios are used."""
    size_n = np.abs(force_n)
    return float(size_n @ np.sqrt(size_n))


def _cancelling(dynamics: Dynamics, service: Service, members: Sequence[int]) -> Array:
    """The change in each thruster's force that best offsets a newton more from each member."""
    axes = list(dynamics.axes)
    columns = dynamics.wrench_per_n[axes] / np.sqrt(dynamics.mass.diagonal()[axes, None])
    columns *= _AXIS_WEIGHTS[axes, None]
    is_spare = (service.forward_gain != 0) | (service.reverse_gain != 0)
    is_spare[list(members)] = False
    spare = columns * is_spare
    ridge = _RIDGE * np.diag((columns**2).sum(axis=0) + 1e-12)
    return np.asarray(-np.linalg.solve(spare.T @ spare + ridge, spare.T @ columns))
