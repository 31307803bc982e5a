"""The vehicle's health: from applied commands and navigation, to verdicts and a current model."""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.board.status import EscTelemetry
from limphome.estimation.measurements import NavSample
from limphome.events import Event
from limphome.health import prediction as at
from limphome.health.cases import FIRST_RETEST_S, OUT_OF_SERVICE, Case, Service, service
from limphome.health.detector import LONGEST_GAP_S, Detector
from limphome.health.estimator import Belief
from limphome.health.explanations import healthy_gains
from limphome.health.kinds import (
    HEALTHY,
    POWER,
    WEAK_BELOW,
    Healthy,
    centre_and_covariance,
    classify,
    evidence_sentence,
    is_surely_low,
    is_too_weak,
)
from limphome.health.probing import beats_s
from limphome.health.stalls import Stalls
from limphome.health.suspicion import Suspect
from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle

_SURE = 0.99
_FAIRLY_SURE = 0.9
_UNDECIDED_FOR_S = 3.0  # then the likeliest explanation is taken
_POWER_TESTED_FOR_S = 1.5
_SERVICE_LASTS_S = 0.45
_MEASURED_WITHIN, _ALL_LOW_BELOW = 0.1, 0.78
_LOW_FOR_S = 0.35
_USUAL_BEAT_S = 0.7  # the times below stretch for a thruster whose probe beats more slowly
_BOTH_WAYS_TRIED_S = 1.6
_EXAMINED_FOR_S, _EXAMINED_AT_MOST_S = 4.6, 10.0  # long enough to see it come and go
_RETEST_LASTS_S, _RETEST_AT_MOST_EVERY_S = 2.1, 60.0


class Monitor:
    """Call `applied` as commands reach the outputs and `observe` for each navigation sample."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        self._detector = Detector(vehicle)
        self.estimator = self._detector.estimator
        full_n, low_n = self.estimator.prior.full_force_n, vehicle.dynamics.force_low_n
        self.cases = [
            Case(index, name, float(full_n[index]), bool(low_n[index] < 0))
            for index, name in enumerate(vehicle.thruster_names)
        ]
        self._slowness = np.maximum(beats_s(vehicle.dynamics) / _USUAL_BEAT_S, 1.0).tolist()
        self._stalls = Stalls(vehicle.dynamics.lag_s)
        self.lately_n = np.zeros(len(self.cases))  # the last demand that was applied
        self.power_lost = False
        self.revision = 0  # counts changes in which thrusters can be used, and how
        self.sample_s = -math.inf
        self._doubted: list[int] = []
        self._driven_s = self._applied_s = 0.0  # time under thrust, since the doubt arose
        self._doubting_since_s: float | None = None
        self._events: list[Event] = []
        self._now_s = -math.inf
        self._served: Service | None = None
        self._served_s = -math.inf
        self._dynamics: Dynamics | None = None

    def applied(
        self,
        since_s: float,
        commands: Sequence[float],
        telemetry: Sequence[EscTelemetry | None] = (),
    ) -> None:
        self.lately_n = self._vehicle.curves.force_n(commands)
        self.estimator.applied(since_s, self.lately_n)
        if self._doubting_since_s is not None and np.count_nonzero(self.lately_n) > 1:
            self._driven_s += min(since_s - self._applied_s, 0.5)
        self._applied_s = since_s
        self._stalls.observe(since_s, commands, telemetry)

    def observe(self, sample: NavSample, now_s: float) -> list[Event]:
        """Samples that are no newer than the last are dropped."""
        if not sample.time_s > self.sample_s:
            return []
        self.sample_s, self._now_s, self._events, self._dynamics = sample.time_s, now_s, [], None
        stalled = [index for index in self._stalls.stalled if self.cases[index].kind == HEALTHY]
        self._weigh(self._detector.observe(sample, self.cases, stalled))
        if (belief := self.estimator.belief) is not None and not self.power_lost:
            self._find_fading(belief, self._doubting_since_s is None)
            for case in self.cases:
                if case.examined_since_s is not None:
                    self._examine(case, belief)
        return self._events

    def present(self, time_s: float) -> tuple[Array, Array] | None:
        """The model state now and each thruster's force; None before any navigation."""
        belief = self.estimator.belief
        if belief is None:
            return None
        if time_s - max(belief.time_s, self.sample_s) > LONGEST_GAP_S + 1.5:
            self.estimator.coast(time_s - 1.5)  # so that a long outage does not slow each cycle
        return self.estimator.present(time_s)

    def lock_out(self, index: int, locked: bool) -> None:
        self.cases[index].locked_out = locked
        self._revise()

    def power_restored(self) -> None:
        """The operator has armed again."""
        if self.power_lost:
            self.power_lost = False
            self.estimator.belief = None

    def dynamics(self) -> Dynamics:
        """The vehicle as it now is."""
        if self._dynamics is None:
            served = self._service()
            self._dynamics = self.estimator.dynamics(served.force_low_n, served.force_high_n)
        return self._dynamics

    def demand_n(self, force_n: Array) -> Array:
        """What to ask of each thruster, by its file's curve, to get this force from it."""
        served = self._service()
        forward_n = np.maximum(force_n * served.forward_per_n, 0.0)
        return np.asarray(forward_n + np.minimum(force_n * served.reverse_per_n, 0.0))

    def to_probe(self, time_s: float) -> list[int]:
        """The thrusters that a small thrust would tell something about."""
        wanted = []
        for case in self.cases:
            if time_s > case.retest_s + _RETEST_LASTS_S * self._slowness[case.index]:
                case.retest_every_s = min(1.5 * case.retest_every_s, _RETEST_AT_MOST_EVERY_S)
                case.retest_s = time_s + case.retest_every_s
            examined = case.examined_since_s is not None
            if examined or time_s > case.retest_s or case.index in self._doubted:
                wanted += [] if case.locked_out or case.kind == "intermittent" else [case.index]
        return wanted

    def _service(self) -> Service:
        if self._served is None or self._now_s - self._served_s > _SERVICE_LASTS_S:
            assert self.estimator.belief is not None
            self._served = service(
                self.cases, self.estimator.belief.unknowns, self._vehicle.dynamics
            )
            self._served_s = self._now_s
        return self._served

    def _revise(self) -> None:
        self.revision += 1
        self._served = self._dynamics = None

    def _weigh(self, suspects: list[Suspect]) -> None:
        """Act on the best explanation once it stands alone; until then, probe its rivals."""
        self._doubted = []
        if self.power_lost or sum(suspect.probability for suspect in suspects) < 0.6:
            self._doubting_since_s = None
            return
        if self._doubting_since_s is None:
            self._doubting_since_s, self._driven_s = self._now_s, 0.0
        doubting_s, best = self._now_s - self._doubting_since_s, suspects[0]
        overdue = doubting_s > _UNDECIDED_FOR_S
        blamed = [self.cases[index] for index in best.explanation.thrusters]
        is_accused = len(blamed) == 1 and blamed[0].changed_lately(self._now_s)
        is_sure = best.probability > (_FAIRLY_SURE if overdue or is_accused else _SURE)
        if best.explanation.kind == POWER:
            is_sure &= self._driven_s > _POWER_TESTED_FOR_S
        elif not best.explanation.thrusters:
            is_sure &= self._detector.age_s(best) > 0.45
        if is_sure and self._detector.samples_since(best) > 1:
            self._accept(best)
        elif doubting_s > 2 * _UNDECIDED_FOR_S:
            self._detector.start_afresh()
            self._say("probe", "The motion was not as expected, and the cause is unknown.")
        else:
            rivals = [suspect for suspect in suspects[:3] if suspect.probability > 1 - _SURE]
            if len(rivals) > 1 or best.explanation.kind == POWER:
                self._doubted = sorted({i for rival in rivals for i in rival.explanation.thrusters})
            return
        self._doubting_since_s = None

    def _accept(self, suspect: Suspect) -> None:
        explanation, estimator = suspect.explanation, self.estimator
        age_s, before = self._detector.age_s(suspect), self._detector.belief_before(suspect)
        blamed = [] if explanation.kind == POWER else [self.cases[i] for i in explanation.thrusters]
        for case in blamed:
            case.healthy = healthy_gains(case, before)

        def allow_for() -> None:
            for case in blamed:
                estimator.forget(case.rows, np.array([1.5, 1.5, case.full_n]))
                lagged_n = before.thrust_n[:2, case.index].sum()
                before.thrust_n[at.DOUBT, case.index] = 0.3 * abs(lagged_n) + 0.45 * case.full_n
            if not blamed:
                sigma = np.hypot(explanation.mean, explanation.spread.diagonal())
                estimator.forget(explanation.rows, sigma)

        kind = explanation.kind if len(blamed) != 1 else self._detector.likeliest_kind(blamed[0])
        if len(blamed) == 1 and blamed[0].kind == HEALTHY and suspect.probability <= _SURE:
            kind = HEALTHY  # not sure enough to accuse it; its examination will tell
        self._detector.go_over_again(suspect, allow_for)
        if explanation.kind == POWER:
            self.power_lost = True
            text = f"No thruster has pushed for {age_s:.1f} s: the motors have lost power."
            self._events.append(
                Event(self._now_s, "diagnosis", text, None, POWER, suspect.probability)
            )
        for case in blamed:
            text = (
                f"{case.name} looks {kind}: for {age_s:.1f} s the motion has not matched its "
                "command, and no other thruster, current or push explains that."
            )
            self._note_change(case, kind, round(suspect.probability, 4), text)

    def _note_change(self, case: Case, kind: str, confidence: float, text: str) -> None:
        case.examined_since_s, case.retest_s, case.finding = self._now_s, math.inf, None
        # One that is only being examined, or whose estimate is still settling, has not changed.
        is_refined = kind == "stuck" or kind == case.kind == "reversed"
        is_new = not is_refined and (
            case.kind != HEALTHY or (kind != HEALTHY and case.readmissions > 0)
        )
        if case.note_change(self._now_s) and is_new and self._is_alone(case):
            self._give_up_on(case, confidence)
        elif case.kind == HEALTHY and kind != HEALTHY:
            self._announce(case, kind, confidence, text)
        self._revise()

    def _is_alone(self, case: Case) -> bool:
        """While two are in doubt, a change in one may be the other's doing."""
        return not any(
            other.changed_lately(self._now_s) for other in self.cases if other is not case
        )

    def _give_up_on(self, case: Case, confidence: float) -> None:
        case.examined_since_s = None
        text = f"{case.name} is intermittent: it keeps changing how it answers, so it is left out."
        self._announce(case, "intermittent", confidence, text)
        self._pin(case, "dead")
        assert self.estimator.belief is not None
        self.estimator.belief.thrust_n[at.DOUBT, case.index] = 0.3 * case.full_n

    def _find_fading(self, belief: Belief, is_calm: bool) -> None:
        """A thruster that was faulty from the start, or faded, shows no jump: only a low gain.

        Another's jump, or a change of current, can drag that gain down too. So it must stay low,
        and even then it is only examined: a probe tells a weak thruster from a steady push.
        """
        gains = belief.unknowns[at.THRUSTERS :].tolist()
        for case in self.cases:
            is_low, is_trusted = False, case.kind == HEALTHY and case.examined_since_s is None
            if is_calm and is_trusted and min(gains[3 * case.index :][:2]) < WEAK_BELOW:
                rows = case.rows[:2]
                is_low = is_surely_low(belief.unknowns[rows], belief.covariance[rows, rows])
                is_low = is_low and not self._are_others_low(case, belief)
            if not is_low:
                case.plausible_s = self._now_s
            elif self._now_s - case.plausible_s > _LOW_FOR_S * self._slowness[case.index]:
                case.healthy = Healthy()
                self.estimator.forget(case.rows, np.array([1.0, 1.0, 0.2 * case.full_n]))
                self.estimator.forget(
                    at.CURRENT + np.arange(3), self.estimator.prior.sigma[at.CURRENT :][:3] / 2
                )
                self._detector.start_afresh()
                self._note_change(case, HEALTHY, _SURE, "")

    def _are_others_low(self, case: Case, belief: Belief) -> bool:
        """Then it is the supply that has sagged, before the gains were known."""
        others = [each.rows[:2] for each in self.cases if each is not case and each.kind == HEALTHY]
        rows = np.array(others, dtype=np.int64).ravel()
        measured = rows[belief.covariance[rows, rows] < _MEASURED_WITHIN**2]
        return len(measured) > 1 and bool(np.median(belief.unknowns[measured]) < _ALL_LOW_BELOW)

    def _examine(self, case: Case, belief: Belief) -> None:
        assert case.examined_since_s is not None
        rows, examined_s = (
            case.rows,
            (self._now_s - case.examined_since_s) / self._slowness[case.index],
        )
        estimate, covariance = belief.unknowns[rows], belief.covariance[np.ix_(rows, rows)]
        chances = classify(estimate, covariance, case.healthy, case.full_n, case.reversible)
        if case.kind == HEALTHY and not is_too_weak(estimate, covariance, case.reversible):
            chances[HEALTHY] += chances.pop("weak")
        kind = max(chances, key=lambda name: chances[name])
        is_clear = chances[kind] > 0.95 and self._doubting_since_s is None
        is_clear &= examined_s > _BOTH_WAYS_TRIED_S
        is_done = examined_s > _EXAMINED_FOR_S
        is_overturned = case.kind != HEALTHY and case.finding not in (None, kind)
        if is_clear and is_overturned and self._is_alone(case):
            self._give_up_on(case, chances[kind])
            return
        if is_clear and chances[kind] > _SURE:
            case.finding = None if kind == case.kind == HEALTHY else kind
        is_overdue = examined_s > _EXAMINED_AT_MOST_S and chances[kind] > 0.7
        if kind not in (case.kind, HEALTHY) and (is_overdue or is_clear):
            text = evidence_sentence(
                case.name, kind, estimate, covariance, case.healthy, case.reversible
            )
            self._announce(case, kind, chances[kind], text)
        if (is_clear and is_done) or is_overdue:
            self._settle(case, kind)

    def _settle(self, case: Case, kind: str) -> None:
        if kind == HEALTHY and case.kind != HEALTHY:
            case.readmissions += 1
            self._say("recovery", f"{case.name} has passed its test, and is back in service.")
        case.kind, case.examined_since_s, case.retest_every_s = kind, None, FIRST_RETEST_S
        case.retest_s = self._now_s + FIRST_RETEST_S if kind in OUT_OF_SERVICE else math.inf
        self._pin(case, kind)
        self._revise()

    def _pin(self, case: Case, kind: str) -> None:
        centre, covariance = centre_and_covariance(kind, case.healthy, case.full_n)
        sigma = np.sqrt(covariance.diagonal())
        sigma[(centre == 0) & (sigma < (0.05, 0.05, 0.01 * case.full_n))] *= 0.1
        self.estimator.assume(case.rows, centre, sigma)
        self._detector.start_afresh()

    def _announce(self, case: Case, kind: str, confidence: float, text: str) -> None:
        case.kind = kind
        self._revise()
        event = Event(self._now_s, "diagnosis", text, case.name, kind, round(float(confidence), 4))
        self._events.append(event)

    def _say(self, topic: str, text: str) -> None:
        self._events.append(Event(self._now_s, topic, text))
