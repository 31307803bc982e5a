"""Which thrusters are tested next, which way, and how hard."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.coded_test import MOST_MEMBERS, Member, power
from limphome.diagnosis.response import SCREW_SPEED_MPS
from limphome.diagnosis.status import Phase, ThrusterStatus
from limphome.diagnosis.witnesses import Witnesses
from limphome.model.dynamics import Dynamics

IN_USE_SHARE = 0.1  # of full force
MOST_SHARE = 0.9  # that a test raises a demand to
_LEAST_SWING, _SWING_BY_THRUST, _SUSPECT_SWING, _MOST_SWING = (
    0.045,
    0.1,
    0.22,
    0.4,
)  # either side of the level
_TURNING_SHARE = 0.02  # well past any dead band
_ROUTINE_EVERY_S = 8.0
_KNOWN_WITHIN, _FIRST_TESTS = 0.09, 4  # a baseline is first built up to this, in so many tests
_CALM_CHANGE, _WAITS_FOR_CALM_S = 0.12, 1.5  # of full force, in half a second
_ENERGY_SHARE = 0.01  # routine tests wait while tests have taken more than this
_ENERGY_MEMORY_S = 300.0


class Urgency(IntEnum):
    """A more urgent test takes the place of a less urgent one."""

    ROUTINE = 0
    RETEST = 1
    EXAMINATION = 2
    SUSPICION = 3


_URGENCY = {
    Phase.FAULTY: Urgency.RETEST,
    Phase.EXAMINED: Urgency.EXAMINATION,
    Phase.SUSPECT: Urgency.SUSPICION,
}


class Choice(NamedTuple):
    urgency: Urgency
    indices: list[int]  # the one that needs it comes first, and its witnesses follow


class Schedule:
    def __init__(
        self, dynamics: Dynamics, thrusters: Sequence[ThrusterStatus], witnesses: Witnesses
    ) -> None:
        self._dynamics, self._thrusters, self._witnesses = dynamics, thrusters, witnesses
        self._full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        self.tested_s = np.full(len(thrusters), -math.inf)
        self.silences = np.zeros(len(thrusters), np.int64)  # tests in a row that it did not answer
        self.energy = 0.0, 0.0  # all that the thrusters have taken, and what tests added
        self._credit = 0.0
        self._tests, self._last_n = np.zeros((2, len(thrusters)))
        self._unsettled_s = 0.0
        self._peak_n = np.zeros(len(thrusters))  # the largest demand since its last test

    def note_demand(self, wanted_n: Array, added_power: float, elapsed_s: float) -> None:
        np.maximum(self._peak_n, np.abs(wanted_n), out=self._peak_n)
        spent, added = elapsed_s * (power(wanted_n) + added_power), elapsed_s * added_power
        self.energy = self.energy[0] + spent, self.energy[1] + added
        self._credit += _ENERGY_SHARE * spent - added - self._credit * elapsed_s / _ENERGY_MEMORY_S

    def note_test(self, time_s: float, index: int, has_answered: bool) -> None:
        self.tested_s[index], self._peak_n[index] = time_s, 0.0
        self.silences[index] = 0 if has_answered else self.silences[index] + 1
        self._tests[index] += 1

    def urgent(self, time_s: float, wanted_n: Array, leads: Array) -> Choice | None:
        """`leads` are the passive scores: a runner-up makes a good witness."""
        due = [
            (_URGENCY[each.phase], not each.readings, each.due_s * (-1 if each.readings else 1), at)
            for at, each in enumerate(self._thrusters)
            if each.due_s <= time_s and not each.locked_out
        ]
        if not due:
            return None
        urgency, *_, index = max(due)
        shares = np.minimum(np.abs(wanted_n) / self._full_n / IN_USE_SHARE, 1.0)
        merits = self._witnesses.merits(index) + 0.3 * shares + 0.2 * leads / (leads.max() + 1e-9)
        # Witnesses take turns, which shows up a contact that hinders only some of them.
        waited_s = np.minimum(time_s - self.tested_s, _ROUTINE_EVERY_S)
        merits += 0.5 * waited_s / _ROUTINE_EVERY_S * bool(self._thrusters[index].readings)
        merits[self.silences > 0] = (waited_s / _ROUTINE_EVERY_S - 1.0)[self.silences > 0]
        able = [at for at, each in enumerate(self._thrusters) if at != index and each.in_service]
        ranked = sorted(able, key=lambda at: -merits[at])
        return Choice(urgency, [index, *ranked[: int(urgency > Urgency.RETEST)]])

    def routine(self, time_s: float, wanted_n: Array, sigmas: Array) -> Choice | None:
        """Each is tested at the start, and then while it is used. `sigmas` are the baseline's."""
        shares, waited_s = np.abs(wanted_n) / self._full_n, time_s - self.tested_s
        change, self._last_n = np.abs(wanted_n - self._last_n) / self._full_n, wanted_n
        is_working = shares > IN_USE_SHARE
        is_vague = sigmas[np.arange(len(shares)), (wanted_n < 0).astype(np.int64)] > _KNOWN_WITHIN
        is_affordable = self._credit > 0.0
        is_vague &= is_working & (self.silences == 0) & (self._tests < _FIRST_TESTS)
        is_new = (waited_s == math.inf) | is_vague
        was_used = self._peak_n > IN_USE_SHARE * self._full_n
        is_due = (waited_s > _ROUTINE_EVERY_S) & ((was_used & is_affordable) | is_working)
        # A hard manoeuvre would drown the signal, so it waits a while for that to end.
        self._unsettled_s = self._unsettled_s if change.max() > _CALM_CHANGE else time_s
        if not (is_new | is_due).any() or 0 < time_s - self._unsettled_s < _WAITS_FOR_CALM_S:
            return None
        may_join = is_new | is_due | (is_working & (waited_s > _ROUTINE_EVERY_S / 2))
        ranked = sorted(
            (at for at, each in enumerate(self._thrusters) if may_join[at] and all(each.gains)),
            key=lambda at: (not (is_new[at] or is_due[at]), self.tested_s[at], -shares[at]),
        )
        is_needed = ranked and (is_new | is_due)[ranked].any()
        return Choice(Urgency.ROUTINE, ranked[:MOST_MEMBERS]) if is_needed else None

    def members(
        self, choice: Choice, wanted_n: Array, velocity: Array, audible_n: Array
    ) -> list[Member]:
        """`audible_n` is the swing at which each stands clear of the noise."""
        members: list[Member] = []
        # Errors in the other thrusters' effects are noise too.
        hardest = float(np.abs(wanted_n / self._full_n).max())
        advance_mps = velocity @ self._dynamics.wrench_per_n * self._dynamics.in_fluid
        for index in choice.indices:
            status, full_n = self._thrusters[index], float(self._full_n[index])
            is_target = choice.urgency > Urgency.ROUTINE and not members
            is_idle = abs(wanted_n[index]) < _TURNING_SHARE * full_n
            # An idle one pushes against the flow, where no inflow weakens it.
            side = 1 if (-advance_mps[index] if is_idle else wanted_n[index]) >= 0 else -1
            side = (status.next_side if is_target else 0) or side
            side = side if is_target or status.gains[side < 0] else -side
            side = side if status.reversible else 1
            end_n = self._dynamics.force_high_n if side > 0 else -self._dynamics.force_low_n
            top_n = float(end_n[index])
            least = _LEAST_SWING + _SWING_BY_THRUST * hardest
            least = max(least * (1.3 if choice.urgency else 1.0), _SUSPECT_SWING * is_target)
            swing = min(max((1 + is_target / 2) * audible_n[index] / full_n, least), _MOST_SWING)
            swing_n = min(swing * full_n, 0.42 * top_n)
            # A propeller that turns too slowly for the water flowing into it gives nothing.
            inflow = (1.5 * max(side * advance_mps[index], 0.0) / SCREW_SPEED_MPS) ** 2
            floor_n = (
                max(top_n * max(_TURNING_SHARE, inflow), 0.4 * swing_n) * self._dynamics.in_fluid
            )
            least_n = min(floor_n + swing_n, MOST_SHARE * top_n - swing_n)
            # A suspect is given no more than the test needs, and the others take its load.
            most_n = least_n if is_target else top_n - swing_n
            members.append(Member(index, side, swing_n, least_n, most_n))
        return members
