"""The test signal: a short square wave on a few thrusters, each with a code of its own.

No wave or tether knows the code, so motion that follows it is the thruster's doing. The wave rides
on a level that keeps the motor turning one way, since a sensorless motor is slow to turn about.
"""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.levels import Levels, Member
from limphome.diagnosis.service import Service
from limphome.diagnosis.thrust_history import ThrustHistory
from limphome.model.dynamics import Dynamics

CYCLE_S = 0.05  # a beat is a whole number of control cycles
BLOCK_BEATS = 4
# Walsh codes: over a block, each is orthogonal to the others and to a steady force.
_CODES = ((1, -1, 1, -1), (-1, 1, 1, -1))
MOST_MEMBERS = len(_CODES)
_MOST_BLOCKS = 8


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
        self.levels_n = np.array([member.least_n for member in members])
        self.added_power = 0.0  # in the last cycle; a level that saves power is not credited
        self._flips = random.choice((-1, 1), (len(members), _MOST_BLOCKS)).tolist()
        self.history = ThrustHistory(dynamics)  # of the codes alone
        self._levels = Levels(dynamics, service, members)

    def demand_n(self, time_s: float, wanted_n: Array) -> Array:
        """Levels follow the controller within their bounds; the others make up the rest."""
        levels_n = self._levels.nearest(wanted_n)
        self.levels_n = np.abs(levels_n[self.indices])
        beats = math.floor((time_s - self.starts_s) / self.beat_s + 0.1)
        block, beat = divmod(beats, BLOCK_BEATS)
        codes_n = np.zeros(len(wanted_n))
        for at, member in enumerate(self.members if beats >= 0 else ()):
            flip = self._flips[at][block % _MOST_BLOCKS]
            codes_n[member.thruster] = flip * _CODES[at][beat] * member.swing_n
        demand_n, at_levels = levels_n + codes_n, power(levels_n)
        self.added_power = max(at_levels - power(wanted_n), 0.0) + power(demand_n) - at_levels
        self.history.applied(time_s + CYCLE_S, codes_n)
        return demand_n


def power(force_n: Array) -> float:
    """It goes with force to the 1.5, as momentum theory has it. Only its ratios are used."""
    size_n = np.abs(force_n)
    return float(size_n @ np.sqrt(size_n))
