"""Who takes part in a test, which way each pushes, and how hard."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.levels import Levels, Member
from limphome.diagnosis.response import SCREW_SPEED_MPS
from limphome.diagnosis.schedule import IN_USE_SHARE, Choice, Schedule, Urgency
from limphome.diagnosis.service import Service
from limphome.diagnosis.status import ThrusterStatus
from limphome.diagnosis.witnesses import Witnesses
from limphome.model.dynamics import Dynamics

# As shares of full force. A swing is either side of the level.
MOST_SHARE = 0.9  # that a test raises a demand to
_LEAST_SWING, _SUSPECT_SWING, _MOST_SWING = 0.045, 0.13, 0.4
_SWING_BY_THRUST = 0.1  # errors in the other thrusters' effects are noise too
_TURNING_SHARE = 0.02  # past any dead band
_TAKES_TURNS_OVER_S = 8.0


class Casting:
    def __init__(
        self,
        dynamics: Dynamics,
        thrusters: Sequence[ThrusterStatus],
        schedule: Schedule,
        witnesses: Witnesses,
    ) -> None:
        self._dynamics, self._thrusters = dynamics, thrusters
        self._schedule, self._witnesses = schedule, witnesses
        self._full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)

    def members(
        self,
        time_s: float,
        choices: Sequence[Choice],
        wanted_n: Array,
        velocity: Array,
        audible_n: Array,
        service: Service,
    ) -> list[Member]:
        """`audible_n` is the swing at which each stands clear of the noise."""
        urgency, first, side = choices[0]
        advance_mps = velocity @ self._dynamics.wrench_per_n * self._dynamics.in_fluid
        status, hardest = self._thrusters[first], np.abs(wanted_n / self._full_n).max()
        least = (_LEAST_SWING + _SWING_BY_THRUST * hardest) * (
            1.3 if urgency > Urgency.FIRST else 1
        )
        swings = np.maximum(audible_n / self._full_n, least)
        # One that may be weak is tested as its baseline was, since its level alters its answer.
        if urgency <= Urgency.FIRST or (status.readings and status.readings[-1].share > 0.35):
            member = self._member(first, side, swings[first], wanted_n, advance_mps)
        else:
            swing = max(1.5 * swings[first], _SUSPECT_SWING + 1.5 * _SWING_BY_THRUST * hardest)
            member = self._member(first, side, swing, wanted_n, advance_mps)
            # It is given no more than the test needs, and the others take its load.
            member = member._replace(most_n=member.least_n)
        # The second goes the way that it would go anyway, to make up for the first.
        then_n = Levels(self._dynamics, service, [member]).nearest(wanted_n)
        others = [each.thruster for each in choices[1:]]
        if urgency > Urgency.RETEST:
            others = self._witness(time_s, first, then_n)
        return [member, *(self._member(at, 0, swings[at], then_n, advance_mps) for at in others)]

    def _witness(self, time_s: float, index: int, demand_n: Array) -> list[int]:
        merits = self._witnesses.merits(index)
        merits += 0.4 * np.minimum(np.abs(demand_n) / self._full_n / IN_USE_SHARE, 1.0)
        # Witnesses take turns, which shows up a contact that hinders only some of them.
        waited = np.minimum((time_s - self._schedule.tested_s) / _TAKES_TURNS_OVER_S, 1.0)
        merits += 0.5 * waited * bool(self._thrusters[index].readings)
        merits = np.where(self._schedule.silences > 0, waited - 1.0, merits)
        able = [at for at, each in enumerate(self._thrusters) if at != index and each.in_service]
        return sorted(able, key=lambda at: -merits[at])[:1]

    def _member(
        self, index: int, side: int, swing: float, wanted_n: Array, advance_mps: Array
    ) -> Member:
        """With `side` 0 it goes the way it is going; or if idle, against the flow."""
        dynamics, status, full_n = self._dynamics, self._thrusters[index], self._full_n[index]
        if not side:
            is_idle = abs(wanted_n[index]) < _TURNING_SHARE * full_n
            side = 1 if (-advance_mps[index] if is_idle else wanted_n[index]) >= 0 else -1
            side = side if status.gains[side < 0] or not status.in_service else -side
            side = side if status.reversible else 1
        top_n = float(dynamics.force_high_n[index] if side > 0 else -dynamics.force_low_n[index])
        swing_n = float(min(min(swing, _MOST_SWING) * full_n, 0.42 * top_n))
        # A propeller that turns too slowly for the water flowing into it gives nothing.
        inflow = (1.5 * max(side * advance_mps[index], 0.0) / SCREW_SPEED_MPS) ** 2
        floor_n = max(top_n * max(_TURNING_SHARE, inflow), 0.3 * swing_n) * dynamics.in_fluid
        least_n = min(floor_n + swing_n, MOST_SHARE * top_n - swing_n)
        return Member(index, side, swing_n, float(least_n), top_n - swing_n)
