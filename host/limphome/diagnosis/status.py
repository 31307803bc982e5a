"""One thruster's life, as a state machine. Its inputs are suspicions, test readings and time.

UNTESTED, SOUND --suspicion or a poor reading--> SUSPECT --a full answer--> SOUND
SUSPECT --confirmed--> EXAMINED --readings agree--> FAULTY, or SOUND again
FAULTY --a reading that does not fit--> EXAMINED --fails, works, fails--> WRITTEN_OFF
"""

import math
from collections.abc import Sequence
from enum import Enum

from limphome.diagnosis.readings import (
    NOTHING_WITHIN,
    SURE_SIGMAS,
    WEAK_BELOW,
    WEAK_SIGMAS,
    Answer,
    Reading,
    Trust,
    by_side,
    pooled,
    shortfall_sigmas,
    strength,
)
from limphome.model.faults import GAINS, SOUND

FIRST_RETEST_S, _RETEST_AT_MOST_EVERY_S = 8.0, 60.0
_SUSPECT_SIGMAS = 1.9
_RECOVERED_ABOVE, _DROWNED = 0.8, 0.2
_WEAK_READINGS, _SETTLING_READINGS, _MOST_READINGS = 3, 4, 9
_RESTS_FOR_S = 5.0  # after tests that decided nothing
_RELAPSE_WITHIN_S, _MOST_READMISSIONS = 7.0, 2


class Phase(Enum):
    UNTESTED = "untested"
    SOUND = "sound"
    SUSPECT = "suspect"
    EXAMINED = "examined"  # it has a verdict, whose kind is being settled
    FAULTY = "faulty"
    WRITTEN_OFF = "written off"


class Change(Enum):
    """What there is to tell."""

    SUSPECTED = "suspected"
    CLEARED = "cleared"
    VERDICT = "verdict"
    READMITTED = "readmitted"


class ThrusterStatus:
    def __init__(self, name: str, reversible: bool) -> None:
        self.name, self.reversible = name, reversible
        self.phase = Phase.UNTESTED
        self.kind = SOUND  # the last verdict
        self.share = 1.0  # of its thrust that a weak one gives
        self.steady = 0.0  # of full force that a stuck one gives
        self.locked_out = False
        self.readings: list[Reading] = []  # since it was last suspected or examined
        self.due_s = math.inf  # of the next test that it needs, routine ones aside
        self.since_s = math.inf  # when it was first suspected of its present fault
        self.named_s = math.inf  # and when that was confirmed
        self._retest_every_s = FIRST_RETEST_S
        self._rests_until_s = self._readmitted_s = -math.inf
        self._readmissions = 0

    @property
    def state(self) -> str:
        """As users see it: `sound`, `untested`, `suspect` or the fault's kind."""
        return self.phase.value if self.kind == SOUND else self.kind

    @property
    def gains(self) -> tuple[float, float]:
        """That control may count on, forward and in reverse."""
        is_unsettled = self.phase is Phase.EXAMINED and 0.0 in GAINS[self.kind]
        if self.locked_out or is_unsettled:
            return 0.0, 0.0
        return (self.share, self.share) if self.kind == "weak" else GAINS[self.kind]

    @property
    def in_service(self) -> bool:
        return any(self.gains)

    @property
    def may_explain(self) -> bool:
        """Whether a fault of its own may yet prove to be why the vehicle makes no way."""
        return self.phase is Phase.SUSPECT and all(
            each.trust < Trust.NONE for each in self.readings
        )

    @property
    def next_side(self) -> int:
        """Which way to test it; 0 if either will do."""
        if not self.reversible:
            return 1
        if not self.readings:
            return 0
        last = self.readings[-1]
        # A first poor reading is repeated as it was, which costs less than turning it about.
        is_first = self.phase is Phase.SUSPECT and len(self.readings) == 1 and not last.is_gross
        return last.side if is_first else -last.side

    def suspect(self, time_s: float) -> Change | None:
        """Passive evidence. It only ever leads to a test."""
        if time_s < self._rests_until_s:
            return None
        if self.phase is Phase.FAULTY and self.in_service:
            self.due_s = min(self.due_s, time_s)
        if self.phase not in (Phase.UNTESTED, Phase.SOUND):
            return None
        self.phase, self.readings, self.due_s = Phase.SUSPECT, [], time_s
        self.since_s, self.named_s = time_s, math.inf
        return Change.SUSPECTED

    def conclude(self, time_s: float, kind: str, share: float, steady: float) -> Change | None:
        """Where nothing can be tested: the dive itself has shown this kind."""
        kind = self._or_stuck(kind, steady)
        if self.phase is Phase.WRITTEN_OFF or kind == self.kind:
            return None
        if kind == SOUND:
            return self._readmit(time_s)
        self.share = share
        return self._condemn(time_s, kind, Phase.FAULTY)

    def hear(self, time_s: float, reading: Reading) -> Change | None:
        change = None
        match self.phase:
            case Phase.UNTESTED | Phase.SOUND if reading.answer is Answer.FULL:
                self.phase = Phase.SOUND
            case Phase.UNTESTED | Phase.SOUND if reading.shortfall_sigmas > _SUSPECT_SIGMAS:
                if change := self.suspect(time_s):
                    change = self._weigh_suspect(time_s, reading) or change
            case Phase.SUSPECT:
                change = self._weigh_suspect(time_s, reading)
            case Phase.FAULTY if self._fits(reading):
                self._retest_every_s = min(1.5 * self._retest_every_s, _RETEST_AT_MOST_EVERY_S)
                self.readings = [reading]
                self._rest(time_s)
            case Phase.FAULTY:
                self.phase, self.readings, self.due_s = Phase.EXAMINED, [reading], time_s
            case Phase.EXAMINED:
                change = self._examine(time_s, reading)
        return change

    def _weigh_suspect(self, time_s: float, reading: Reading) -> Change | None:
        self.readings.append(reading)
        self.due_s = time_s
        trusted = [each for each in self.readings if each.trust < Trust.NONE]
        low = [
            each
            for each in self.readings
            if not each.is_gross and each.answer is not Answer.UNCLEAR
        ]
        is_low = len(low) > 1 and strength(low) < _RECOVERED_ABOVE
        if reading.clears and not is_low:
            return self._clear(Phase.SOUND)
        if failed := _grossly_failed(trusted, self.reversible):
            self.readings = failed
            kind = "reversed" if pooled(failed).answer is Answer.OPPOSITE else "dead"
            kind = self._or_stuck(kind, reading.steady)
            return self._condemn(time_s, kind, Phase.EXAMINED)
        # A contact takes part of an answer far more readily than all of it.
        free = [each for each in trusted if each.trust <= Trust.STILL]
        if _is_weak(free, self.reversible):
            self.readings, self.share = free, strength(free)
            return self._condemn(time_s, "weak", Phase.FAULTY)
        # The nearer to usual that it reads, the sooner it is let be.
        is_hopeless = len(low) > 1 and strength(low) > WEAK_BELOW + 0.2 / len(low)
        # Where the noise drowns the signal, only a very low reading is worth pursuing.
        seen = pooled(self.readings)
        is_drowned = seen.sigma > _DROWNED and seen.share > 0.55
        if len(self.readings) >= _MOST_READINGS or is_hopeless or is_drowned:
            self._rests_until_s = time_s + _RESTS_FOR_S
            return self._clear(Phase.SOUND if is_hopeless else Phase.UNTESTED)
        return None

    def _examine(self, time_s: float, reading: Reading) -> Change | None:
        self.due_s = time_s
        self.readings.append(reading)
        telling = [
            each for each in self.readings if each.answer is Answer.FULL or each.trust < Trust.NONE
        ]
        if _comes_and_goes(telling):
            return self._condemn(time_s, "intermittent", Phase.WRITTEN_OFF)
        latest = telling[-_SETTLING_READINGS:]
        kind = _kind_of(latest, self.reversible) if len(latest) == _SETTLING_READINGS else None
        if kind == SOUND:
            return self._readmit(time_s)
        if kind is None and len(self.readings) < 2 * _MOST_READINGS:
            return None
        if kind == "weak":
            self.share = pooled(latest).share
        before, kind = self.kind, self._or_stuck(kind or self.kind, reading.steady)
        self.phase, self.kind, self.readings = Phase.FAULTY, kind, latest or self.readings
        self._rest(time_s)
        return None if kind == before else Change.VERDICT

    def _fits(self, reading: Reading) -> bool:
        """Whether it is as the verdict says, or at least not shown to be otherwise."""
        if reading.trust > Trust.STILL and reading.answer is not Answer.FULL:
            return True
        if self.kind == "weak":
            is_alike = abs(reading.share - self.share) < 0.2 + 2 * reading.sigma
            return is_alike and not reading.is_gross
        gain = GAINS[self.kind][reading.side < 0]
        return abs(reading.share - gain) < 0.3 * (1 + abs(gain)) + 2 * reading.sigma

    def _or_stuck(self, kind: str, steady: float) -> str:
        """Neither a dead one nor a stuck one answers, but a stuck one still pushes."""
        if kind not in ("dead", "stuck"):
            return kind
        self.steady = steady
        return "stuck" if steady else "dead"

    def _condemn(self, time_s: float, kind: str, phase: Phase) -> Change:
        is_relapse = self.kind == SOUND and (
            time_s - self._readmitted_s < _RELAPSE_WITHIN_S
            or self._readmissions >= _MOST_READMISSIONS
        )
        if is_relapse:
            kind, phase = "intermittent", Phase.WRITTEN_OFF
        self.phase, self.kind, self._retest_every_s = phase, kind, FIRST_RETEST_S
        self.named_s = time_s
        self.due_s = time_s if phase is Phase.EXAMINED else math.inf
        return Change.VERDICT

    def _rest(self, time_s: float) -> None:
        """One that is in full use is tested in its routine turn, as the sound ones are."""
        self.due_s = math.inf if all(self.gains) else time_s + self._retest_every_s

    def _clear(self, phase: Phase) -> Change:
        self.phase, self.due_s = phase, math.inf
        return Change.CLEARED

    def _readmit(self, time_s: float) -> Change:
        self.kind, self.share, self.steady = SOUND, 1.0, 0.0
        self._readmitted_s, self._readmissions = time_s, self._readmissions + 1
        self._clear(Phase.SOUND)
        return Change.READMITTED


def _grossly_failed(readings: Sequence[Reading], reversible: bool) -> list[Reading]:
    """The readings that show it to give nothing, or the opposite; empty if none do."""
    for chosen in (readings[-1:], *by_side(readings), readings, readings[-3:]):
        if not chosen or len(chosen) < (needed := max(each.trust for each in chosen)):
            continue
        # Pushed the other way, a vehicle comes free of whatever it rests against.
        is_enough = needed is Trust.FREE or len(by_side(chosen)) > reversible
        is_failure = all(pooled(side).share < 0.4 for side in by_side(chosen))
        is_failure = is_failure and pooled(chosen).is_gross
        if is_enough and is_failure and shortfall_sigmas(chosen) > SURE_SIGMAS:
            return list(chosen)
    return []


def _is_weak(readings: Sequence[Reading], reversible: bool) -> bool:
    """Both ways, since the water that flows into a propeller weakens it one way only."""
    if len(readings) < _WEAK_READINGS:
        return False
    sides = [pooled(side) for side in by_side(readings)]
    is_low = all(0.1 < each.share < WEAK_BELOW + 1.5 * each.usual_sigma for each in sides)
    is_low &= len(sides) > reversible and strength(readings) < WEAK_BELOW
    # Tests from before a death would lift the mean of those that follow it.
    is_low &= pooled(readings[-2:]).share > NOTHING_WITHIN
    return is_low and shortfall_sigmas(readings) > WEAK_SIGMAS


def _kind_of(readings: Sequence[Reading], reversible: bool) -> str | None:
    """None while the readings disagree."""
    sides = by_side(readings)
    if any(
        len({each.is_gross for each in side if each.answer is not Answer.UNCLEAR}) > 1
        for side in sides
    ):
        return None
    answers = [pooled(side).answer for side in sides] * (1 if reversible else 2)
    match answers:
        case [Answer.NONE, Answer.NONE]:
            return "dead"
        case [Answer.OPPOSITE, Answer.OPPOSITE]:
            return "reversed"
        case [Answer.FULL | Answer.PART, Answer.NONE]:
            return "forward-only"
        case [Answer.NONE, Answer.FULL | Answer.PART]:
            return "reverse-only"
        case [Answer.FULL | Answer.PART, Answer.FULL | Answer.PART]:
            share = pooled(readings).share
            return SOUND if share > _RECOVERED_ABOVE else "weak" if share < WEAK_BELOW else None
    return None


def _comes_and_goes(readings: Sequence[Reading]) -> bool:
    """It has plainly failed one way after it plainly worked that way, since an earlier failure."""
    worked: set[int] = set()
    has_failed = False
    for reading in readings:
        is_failure = reading.is_gross and reading.shortfall_sigmas > 4.0
        if is_failure and reading.side in worked:
            return True
        has_failed |= is_failure
        if has_failed and reading.share - 4.0 * reading.sigma > 0.1:
            worked.add(reading.side)
    return False
