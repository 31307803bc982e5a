"""Runs one coded test at a time, and turns the motion that followed it into readings."""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis import motion
from limphome.diagnosis.balance import was_jolted
from limphome.diagnosis.baseline import Baseline, Comparison, Lesson
from limphome.diagnosis.casting import Casting
from limphome.diagnosis.coded_test import BLOCK_BEATS, CYCLE_S, CodedTest
from limphome.diagnosis.demodulation import Demodulator, Echo
from limphome.diagnosis.motion import MotionRows, Stream
from limphome.diagnosis.readings import SURE_SIGMAS, Reading, Trust
from limphome.diagnosis.response import FROM, MOTION, SCREW_SPEED_MPS, TO, Response
from limphome.diagnosis.schedule import Choice, Schedule, Urgency
from limphome.diagnosis.service import Service
from limphome.diagnosis.status import Phase, ThrusterStatus
from limphome.diagnosis.surface import Surface
from limphome.diagnosis.thrust_history import START_UP_S, ThrustHistory
from limphome.diagnosis.witnesses import SAME_DIRECTION, Witnesses
from limphome.model.dynamics import Dynamics

_BEAT_S = {Stream.IMU: 0.15, Stream.NAVIGATION: 0.35}  # at least
_SHOWS = np.repeat([0.05, 0.06], 3)  # m/s and rad/s: a change that navigation can see
_LONGEST_BEAT_S = 2.0
_MOST_BEATS = 2 * BLOCK_BEATS
_ROUTINE_SIGMA = 0.16  # a routine test goes on until it is this clear
_OPERATING_POINT = 0.06  # one sigma of what speed, level and wash do to a sound answer for long
_FAIR_START_S, _LONGEST_TEST_S = 0.9, 3.0
_MOST_COMMON = 1.15
_WEAK_SIGMA = 0.08  # and one of a thruster that reads low, until this
_TOO_VAGUE = 0.45
_COMMON_LASTS_S = 8.0
_AUDIBLE = 10.0  # times the noise
_ANSWERS_ABOVE = 0.35


class Tester:
    def __init__(
        self,
        dynamics: Dynamics,
        response: Response,
        stream: Stream,
        thrusters: Sequence[ThrusterStatus],
        surface: Surface,
        witnesses: Witnesses,
        schedule: Schedule,
        random: np.random.Generator,
    ) -> None:
        self._dynamics, self._response, self._thrusters = dynamics, response, thrusters
        self._surface, self._schedule, self._random = surface, schedule, random
        self._witnesses = witnesses
        self._casting = Casting(dynamics, thrusters, schedule, witnesses)
        self._full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        self.baseline = Baseline(dynamics, response.per_n)
        self._demodulator = Demodulator(response.scale, stream is Stream.NAVIGATION)
        self._usual_per_n = response.per_n
        self.test: CodedTest | None = None
        self.urgency, self.started_s = Urgency.ROUTINE, -math.inf  # of the latest test
        self._latest = np.array([[-math.inf, 0.0, 1.0]] * len(thrusters))  # time, log share, sigma
        self._low: list[list[Lesson]] = [[] for _ in thrusters]
        self._beats = 0  # after which it is next looked at

    def gives_way_to(self, time_s: float, choice: Choice) -> bool:
        """To a more urgent test; and to a fresh suspect, once its own has had a fair start."""
        if self.test is None or choice.urgency > self.urgency:
            return True
        status = self._thrusters[choice.thruster]
        is_fresh = not status.readings and status.due_s > self.started_s
        has_had_time = time_s > self.test.starts_s + _FAIR_START_S
        return choice.urgency is Urgency.SUSPICION and is_fresh and has_had_time

    def start(
        self,
        time_s: float,
        choices: Sequence[Choice],
        wanted_n: Array,
        rows: MotionRows,
        history: ThrustHistory,
        service: Service,
    ) -> None:
        velocity = self._response.motion[motion.VELOCITY : motion.DOWN]
        audible_n = _AUDIBLE * self._response.noise_n()
        members = self._casting.members(time_s, choices, wanted_n, velocity, audible_n, service)
        indices = [member.thruster for member in members]
        # Longer beats get more through the thruster's lag, where no swing is large enough.
        lags = 4.0 if audible_n[indices[0]] > 2.5 * members[0].swing_n else 2.0
        lag_s = lags * self._dynamics.lag_s[indices].max()
        beat_s = max(_BEAT_S[rows.stream], lag_s, 2.5 * rows.period_s)
        if rows.stream is Stream.NAVIGATION:
            per_s = np.abs(self._response.per_n[:, indices]) * [each.swing_n for each in members]
            beat_s = max(
                beat_s, min(1 / (per_s / _SHOWS[:, None]).max(axis=0).min(), _LONGEST_BEAT_S)
            )
        turning_s = min(history.turning_for_s(each.thruster, each.side) for each in members)
        wait_s = max(START_UP_S - turning_s, 0.0) * self._dynamics.in_fluid
        starts_s = time_s + CYCLE_S * math.ceil(wait_s / CYCLE_S)
        beat_s = CYCLE_S * round(beat_s / CYCLE_S)
        self.test = CodedTest(members, starts_s, beat_s, self._dynamics, service, self._random)
        self.urgency, self.started_s, self._beats = choices[0].urgency, time_s, BLOCK_BEATS

    def readings(self, time_s: float, gains: Array) -> list[tuple[int, Reading]]:
        """Empty until the test is over. It goes on while it has not shown enough."""
        test = self.test
        assert test is not None
        from_s = test.starts_s + 0.5 * CYCLE_S
        if self._response.newest[TO] < from_s + self._beats * test.beat_s:
            if time_s > from_s + self._beats * test.beat_s + motion.LONGEST_GAP_S + 1.0:
                self.test = None  # the sensors have stopped
            return []
        rows = self._response.between(from_s, time_s)
        if len(rows) < 2 * BLOCK_BEATS:
            self.test = None
            return []
        others_per_n = self._usual_per_n * gains
        others_per_n[:, test.indices] = 0.0
        codes_n = test.history.during(rows[:, FROM].copy(), rows[:, TO].copy())[..., test.indices]
        beat = test.beat_s / self._response.period_s
        echo = self._demodulator.echo(rows, codes_n, test.indices, others_per_n, beat)
        velocity = rows[:, MOTION + motion.VELOCITY :][:, :6].mean(axis=0)
        advance_mps = velocity @ self._dynamics.wrench_per_n[:, test.indices]
        echo = self._without_inflow(test, echo, advance_mps)
        compared = self.baseline.compare(test.members, echo)
        seen = list(zip(test.members, compared, strict=True))
        velocity = rows[-2:, MOTION + motion.VELOCITY :][:, :6].mean(axis=0)
        velocity *= rows[-1, MOTION + motion.HAS_VELOCITY]
        found = []
        for at, (member, own) in enumerate(seen):
            common = self._common(time_s, test, at, compared)
            peer = seen[1 - at] if len(seen) > 1 else None
            is_jolted = own.share < 0.5 and was_jolted(
                self._response, self._dynamics, gains, member.thruster, from_s
            )
            trust = self._witnesses.trust(time_s, seen[at], peer, velocity, is_jolted)
            usual_sigma = math.hypot(own.baseline_sigma, _OPERATING_POINT)
            found.append(
                Reading(member.side, own.share / common, own.sigma / common, usual_sigma, trust)
            )
        if not self._has_shown_enough(found) and self._beats < min(
            _MOST_BEATS, _LONGEST_TEST_S / test.beat_s
        ):
            self._beats += BLOCK_BEATS // 2
            return []
        self.test = None
        self._learn(time_s, test, echo, compared, found)
        return list(zip(test.indices, found, strict=True))

    def _has_shown_enough(self, found: Sequence[Reading]) -> bool:
        if self.urgency <= Urgency.FIRST:
            return max(each.sigma for each in found) < _ROUTINE_SIGMA
        target, *witnesses = found
        if not target.is_gross:
            return target.clears or target.sigma < _WEAK_SIGMA
        is_vouched_for = target.trust is Trust.FREE or all(
            each.sigma < _ROUTINE_SIGMA for each in witnesses
        )
        is_sure = self.urgency < Urgency.SUSPICION or target.shortfall_sigmas > SURE_SIGMAS
        return is_sure and is_vouched_for

    def _without_inflow(self, test: CodedTest, echo: Echo, advance_mps: Array) -> Echo:
        """Allows for most of what a typical propeller loses to the water that flows into it."""
        sides = np.array([member.side for member in test.members])
        shaft = np.sqrt(test.levels_n / self._full_n[test.indices])
        lost = np.maximum(sides * advance_mps, 0.0) / (3 * SCREW_SPEED_MPS * shaft)
        kept = 1.0 - np.minimum(lost, 0.3) * self._dynamics.in_fluid
        covariance = echo.covariance / np.outer(kept, kept)
        return echo._replace(per_n=echo.per_n / kept, covariance=covariance)

    def _common(
        self, time_s: float, test: CodedTest, at: int, compared: Sequence[Comparison]
    ) -> float:
        """The share that the other thrusters have lately given: it falls with the battery."""
        latest = self._latest.copy()
        for index, seen in zip(test.indices, compared, strict=True):
            if seen.share > _ANSWERS_ABOVE and self._thrusters[index].gains == (1.0, 1.0):
                latest[index] = (
                    time_s,
                    math.log(seen.share),
                    math.hypot(seen.sigma, seen.baseline_sigma),
                )
        weights = np.exp((latest[:, 0] - time_s) / _COMMON_LASTS_S) / (latest[:, 2] ** 2 + 0.01)
        weights[test.indices[at]] = 0.0
        return min(math.exp(weights @ latest[:, 1] / (weights.sum() + 0.15**-2)), _MOST_COMMON)

    def _learn(
        self,
        time_s: float,
        test: CodedTest,
        echo: Echo,
        compared: Sequence[Comparison],
        found: Sequence[Reading],
    ) -> None:
        self._demodulator.remember(echo)
        for at, (member, seen, reading) in enumerate(
            zip(test.members, compared, found, strict=True)
        ):
            index = member.thruster
            is_silent = (
                abs(seen.share) < 0.1 + 1.5 * seen.sigma < 0.5 and reading.shortfall_sigmas > 3
            )
            self._schedule.note_test(time_s, index, not is_silent)
            self._witnesses.note(time_s, index, seen, reading)
            is_sound = self._thrusters[index].gains == (1.0, 1.0) and seen.misfit < SAME_DIRECTION
            if not is_sound or self._surface.is_near[index] or seen.share < _ANSWERS_ABOVE:
                self._low[index].clear()
                continue
            self._latest[index] = time_s, math.log(seen.share), math.hypot(*seen[1:3])
            if reading.sigma < _TOO_VAGUE:
                self._teach(self.baseline.lesson(member, seen, reading, echo, at), reading)
        self._usual_per_n = self.baseline.per_n()

    def _teach(self, lesson: Lesson, reading: Reading) -> None:
        """A low reading is learned only once a usual one has followed it, lest a thruster that
        fades drag its own baseline down. Leaving it out for good would push the baseline up."""
        index = lesson.member.thruster
        low = self._low[index]
        low.append(lesson)
        gap = math.log(reading.share) / math.hypot(reading.sigma, reading.usual_sigma)
        if len(low) > 1 or self._thrusters[index].phase is Phase.SUSPECT:
            is_known = reading.usual_sigma < 0.15 or self.baseline.sigmas[index].min() > 0.15
            is_usual = is_known and reading.share - 0.7 * reading.sigma > 0.82
        else:
            is_usual = gap > -1.3
        if is_usual:
            for each in low[-3:]:
                self.baseline.learn(each)
            low.clear()
