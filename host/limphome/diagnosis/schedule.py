"""Which thruster is tested next, within a budget of energy."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.coded_test import MOST_MEMBERS, power
from limphome.diagnosis.readings import pooled
from limphome.diagnosis.status import Phase, ThrusterStatus
from limphome.model.dynamics import Dynamics

IN_USE_SHARE = 0.1  # of full force
_ROUTINE_EVERY_S = 8.0
_KNOWN_WITHIN, _FIRST_TESTS = 0.1, 3  # a baseline is first built up to this, in so many tests
_CALM_CHANGE, _WAITS_FOR_CALM_S = 0.12, 1.5  # of full force, in half a second
_TURNS_BELOW = 0.35  # of full force
_UNDER_WAY_MPS, _NEARLY_ALIKE = 0.2, 0.02
_ENERGY_SHARE, _CREDIT_LASTS_S = 0.007, 60.0  # that routine tests may take


class Urgency(IntEnum):
    """A more urgent test takes the place of a less urgent one."""

    ROUTINE = 0
    FIRST = 1  # while its baseline is built
    RETEST = 2
    EXAMINATION = 3
    SUSPICION = 4


_URGENCY = {
    Phase.FAULTY: Urgency.RETEST,
    Phase.EXAMINED: Urgency.EXAMINATION,
    Phase.SUSPECT: Urgency.SUSPICION,
}


class Choice(NamedTuple):
    urgency: Urgency
    thruster: int  # that needs the test
    side: int = 0  # +1 forward, -1 in reverse, 0 the way that it is going


class Schedule:
    def __init__(self, dynamics: Dynamics, thrusters: Sequence[ThrusterStatus]) -> None:
        self._thrusters = thrusters
        self._full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        columns = dynamics.wrench_per_n[list(dynamics.axes)]
        self._has_spare = (np.linalg.pinv(columns, _NEARLY_ALIKE) @ columns).diagonal() < 0.9
        self._may_turn = self._has_spare & (dynamics.force_low_n < 0)
        self.tested_s = np.full(len(thrusters), -math.inf)
        self.silences = np.zeros(len(thrusters), np.int64)  # tests in a row that it did not answer
        self.energy = 0.0, 0.0  # all that the thrusters have taken, and what tests added
        self._credit = 0.0
        self._tests, self._last_n = np.zeros((2, len(thrusters)))
        self._peak_n = np.zeros(len(thrusters))  # the largest demand since its last test
        self._calm_s = 0.0

    def note_demand(
        self, wanted_n: Array, added_power: float, urgency: Urgency, elapsed_s: float
    ) -> None:
        np.maximum(self._peak_n, np.abs(wanted_n), out=self._peak_n)
        spent, added = elapsed_s * (power(wanted_n) + added_power), elapsed_s * added_power
        self.energy = self.energy[0] + spent, self.energy[1] + added
        self._credit += _ENERGY_SHARE * spent - added * (urgency is Urgency.ROUTINE)
        self._credit *= 1.0 - elapsed_s / _CREDIT_LASTS_S

    def note_test(self, time_s: float, index: int, has_answered: bool) -> None:
        self.tested_s[index], self._peak_n[index] = time_s, 0.0
        self.silences[index] = 0 if has_answered else self.silences[index] + 1
        self._tests[index] += 1

    def urgent(self, time_s: float) -> Choice | None:
        """Of those whose test is due."""
        due = [
            (_URGENCY[each.phase], *_claim(each, time_s), at)
            for at, each in enumerate(self._thrusters)
            if each.due_s <= time_s and not each.locked_out
        ]
        if not due:
            return None
        urgency, *_, index = max(due)
        return Choice(urgency, index, self._thrusters[index].next_side)

    def routine(
        self, time_s: float, wanted_n: Array, speed_mps: float, sigmas: Array
    ) -> list[Choice]:
        """Each is tested at the start, and then while it is used. `sigmas` are the baseline's."""
        shares, waited_s = np.abs(wanted_n) / self._full_n, time_s - self.tested_s
        change, self._last_n = np.abs(wanted_n - self._last_n) / self._full_n, wanted_n
        # A hard manoeuvre would drown the signal, so it waits a while for that to end.
        self._calm_s = self._calm_s if change.max() > _CALM_CHANGE else time_s
        if 0 < time_s - self._calm_s < _WAITS_FOR_CALM_S:
            return []
        is_working = shares > IN_USE_SHARE
        is_vague = sigmas[np.arange(len(shares)), (wanted_n < 0).astype(np.int64)] > _KNOWN_WITHIN
        is_vague &= is_working & (self.silences == 0) & (self._tests < _FIRST_TESTS)
        # Its two ways differ, so where that costs little it is tested the other way too.
        needs_turning = (sigmas.max(axis=1) > 1.0) & self._may_turn & (shares < _TURNS_BELOW)
        needs_turning &= (self.silences == 0) & (self._tests <= _FIRST_TESTS) & ~is_vague
        is_new = (self._tests == 0) | is_vague | needs_turning
        is_due = (waited_s > _ROUTINE_EVERY_S) & (self._peak_n > IN_USE_SHARE * self._full_n)
        is_due &= self._credit > 0.0
        may_join = is_new | is_due | (is_working & (waited_s > _ROUTINE_EVERY_S / 2))
        # A level that no other thruster can cancel would push it off its station.
        may_join &= self._has_spare | (speed_mps > _UNDER_WAY_MPS)
        ranked = sorted(
            (at for at, each in enumerate(self._thrusters) if may_join[at] and all(each.gains)),
            key=lambda at: (not (is_new[at] or is_due[at]), not is_working[at], self.tested_s[at]),
        )
        if not (ranked and (is_new | is_due)[ranked[0]]):
            return []
        urgency = Urgency.FIRST if is_new[ranked[0]] else Urgency.ROUTINE
        first, *rest = ranked[:MOST_MEMBERS]
        side = int(np.sign(sigmas[first, 0] - sigmas[first, 1])) * int(needs_turning[first])
        return [Choice(urgency, first, side), *(Choice(urgency, at) for at in rest)]


def _claim(status: ThrusterStatus, time_s: float) -> tuple[int, float]:
    """One that has just failed comes first, since other suspicions are often its doing. Then comes
    the newest suspect that has had no test; then one that has read low, or waited."""
    if not status.readings:
        return 1, status.due_s
    seen = pooled(status.readings)
    has_just_failed = status.readings[-1].is_gross and len(status.readings) < _FIRST_TESTS
    return 2 * has_just_failed, (time_s - status.due_s) / _ROUTINE_EVERY_S - abs(
        seen.share
    ) - seen.sigma
