"""From what the thrusters were told and what the sensors saw, to each thruster's state.

With the right to test, passive evidence only raises a suspicion, and a coded test decides. Without
it, passive evidence must decide alone, and takes longer.
"""

import math
from collections import deque
from collections.abc import Sequence
from enum import Enum

import numpy as np

from limphome.arrays import Array
from limphome.board.status import EscTelemetry
from limphome.diagnosis import evidence, motion
from limphome.diagnosis.alert import Alert
from limphome.diagnosis.balance import balance_of, steady_share
from limphome.diagnosis.motion import MotionRows, Row
from limphome.diagnosis.observer import Finding, Observer
from limphome.diagnosis.readings import Reading
from limphome.diagnosis.response import Response
from limphome.diagnosis.restraint import Condition, Restraint, Silence
from limphome.diagnosis.schedule import Schedule
from limphome.diagnosis.service import Service
from limphome.diagnosis.stalls import Stalls
from limphome.diagnosis.status import Change, Phase, ThrusterStatus
from limphome.diagnosis.straining import Straining
from limphome.diagnosis.surface import Surface
from limphome.diagnosis.suspicion import PATIENT, Suspicion
from limphome.diagnosis.tester import Tester
from limphome.diagnosis.thrust_history import ThrustHistory
from limphome.diagnosis.weight import Weight
from limphome.diagnosis.witnesses import Witnesses
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.faults import POWER, SOUND
from limphome.model.vehicle import Vehicle

_LOOKS_AHEAD_S = 0.25  # without tests: a log's velocity may have been smoothed both ways
_LEARNS_AFTER_S, _LEARNS_AT_LAST_AFTER_S = 6.0, 30.0
_LOOK_EVERY_S = 0.5
_STUCK_SHOWS_IN_S = 4.0  # without tests
_SILENT_TESTS = 4
_MOST_SUSPECTS = 2  # a fault is often first taken for a neighbour's
_SETTLES_IN_S = 1.0  # after arming, or a verdict


class Testing(Enum):
    NEVER = "never"  # watch mode and logs
    ON_SUSPICION = "on suspicion"
    ROUTINELY = "routinely"


class Monitor:
    """Call `step` each cycle. One that may test must also pass its demands through `with_tests`."""

    def __init__(self, vehicle: Vehicle, may_test: bool, seed: int = 0) -> None:
        self._vehicle, self._may_test = vehicle, may_test
        dynamics = vehicle.dynamics
        self._full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        self.thrusters = [
            ThrusterStatus(name, bool(low_n < 0))
            for name, low_n in zip(vehicle.thruster_names, dynamics.force_low_n, strict=True)
        ]
        self.revision = 0  # counts changes in `service`
        self.suspicions = 0
        self.states: tuple[str, ...] = ()
        self.service = Service(*np.zeros((3, 0)))
        self._publish()
        self._rows = MotionRows(vehicle.file.gravity_mps2)
        self._waiting: deque[Row] = deque()
        self._history = ThrustHistory(dynamics)
        self._stalls = Stalls(dynamics.lag_s, self._full_n)
        self._surface, self._straining = Surface(vehicle), Straining(dynamics)
        self._random = np.random.default_rng([seed, 1])
        self._start_learning()
        self._restraint, self._weight = Restraint(dynamics, self._response.scale), Weight(vehicle)
        self._witnesses = Witnesses(dynamics, self.thrusters, self._surface, self._restraint)
        self.schedule = Schedule(dynamics, self.thrusters)
        self._start_testing()
        self._now_s = self._looked_s = self._steered_s = -math.inf
        self._settled_s = math.inf
        self._events: list[Event] = []

    @property
    def power_lost(self) -> bool:
        return self._restraint.condition is Condition.NO_POWER

    def step(
        self,
        time_s: float,
        measured: Measurements,
        demand_n: Array,
        is_armed: bool = True,
        telemetry: Sequence[EscTelemetry | None] = (),
    ) -> list[Event]:
        """`demand_n` is the steady force, by the file, of what was applied since the last call."""
        self._now_s, events = time_s, self._events
        self._history.applied(time_s, demand_n)
        rows = self._rows.take(measured)
        if not is_armed or self.power_lost:
            # A disarmed vehicle is carried, craned and towed: its motion says nothing.
            self._waiting.clear()
            self._tester.test, self._settled_s = None, time_s + _SETTLES_IN_S
            return []
        self._settled_s = min(self._settled_s, time_s + _SETTLES_IN_S)
        if self._rows.stream is not self._stream:
            self._start_learning()
            self._start_testing()
        self._waiting.extend(rows)
        ahead_s = 0.0 if self._may_test else _LOOKS_AHEAD_S
        while self._waiting and (self._may_test or self._waiting[0].to_s + ahead_s <= time_s):
            self._observe(self._waiting.popleft(), ahead_s)
        if any(telemetry):
            self._hear_stalls(self._stalls.observe(time_s, demand_n, telemetry))
        if self._tester.test:
            self._hear(self._tester.readings(time_s, self._response.gains[0]))
        if time_s - self._looked_s > _LOOK_EVERY_S - 0.01:
            self._look_around()
            if self._may_test:
                self._suspect_strained(demand_n)
        if events:
            self._events = []
        return events[:]

    def with_tests(self, time_s: float, demand_n: Array, testing: Testing) -> Array:
        """The controller's demands, with any test signal added."""
        tester, schedule = self._tester, self.schedule
        elapsed_s, self._steered_s = time_s - self._steered_s, time_s
        if elapsed_s > motion.LONGEST_GAP_S / 4 or testing is Testing.NEVER:
            tester.test, elapsed_s = None, 0.0  # its code was broken off
        elif self._under_way_s:
            choices = [choice] if (choice := schedule.urgent(time_s)) else []
            is_turn = testing is Testing.ROUTINELY and self._looked_s == time_s
            if not (choices or tester.test) and is_turn and not self._surface.is_near.any():
                speed_mps = math.hypot(*self._response.motion[motion.VELOCITY :][:3])
                choices = schedule.routine(time_s, demand_n, speed_mps, tester.baseline.sigmas)
            if choices and tester.gives_way_to(time_s, choices[0]):
                tester.start(time_s, choices, demand_n, self._rows, self._history, self.service)
        tested_n = tester.test.demand_n(time_s, demand_n) if tester.test else demand_n
        added_power = tester.test.added_power if tester.test else 0.0
        schedule.note_demand(demand_n, added_power, tester.urgency, elapsed_s)
        return tested_n

    def lock_out(self, index: int, locked: bool) -> None:
        self.thrusters[index].locked_out = locked
        self._tester.test = None
        self._publish()

    def power_restored(self) -> None:
        """The operator has armed again."""
        self._restraint.reset()
        self.schedule.silences[:] = 0

    def unjudged(self) -> str:
        """Which thrusters could not be judged, and why; empty if all were."""
        return self._observer.why_unjudged(self._under_way_s)

    def _start_learning(self) -> None:
        """What one kind of sensor taught does not hold for another."""
        self._stream, self._response = self._rows.stream, Response(self._vehicle.dynamics)
        self._suspicion = Suspicion(self._response, PATIENT)
        self._alert = Alert(self._response)
        self._observer = Observer(
            self._response, self._suspicion, self.thrusters, self._surface, self._full_n
        )
        self._waiting.clear()
        self._under_way_s = 0.0

    def _start_testing(self) -> None:
        self._tester = Tester(
            self._vehicle.dynamics, self._response, self._stream, self.thrusters, self._surface,
            self._witnesses, self.schedule, self._random,
        )  # fmt: skip

    def _observe(self, row: Row, ahead_s: float) -> None:
        self._response.observe(row, self._history, ahead_s, self._service)
        self._under_way_s += row.to_s - row.from_s
        if row.to_s < self._settled_s:
            return
        if not self._may_test:
            if finding := self._observer.observe(row):
                self._conclude(finding)
            return
        if (index := self._alert.observe(row)) is not None:
            self._suspect(index)

    def _suspect_strained(self, demand_n: Array) -> None:
        velocity = self._response.motion[motion.VELOCITY :][:6]
        untested_s = self._now_s - self.schedule.tested_s
        for index in self._straining.observe(demand_n, velocity, untested_s, _LOOK_EVERY_S):
            if self.thrusters[index].kind == SOUND and not self._surface.is_near[index]:
                self._suspect(index)
                break

    def _suspect(self, index: int) -> None:
        if self.states.count(Phase.SUSPECT.value) < _MOST_SUSPECTS:
            self._tell(index, self.thrusters[index].suspect(self._now_s))

    def _hear(self, readings: list[tuple[int, Reading]]) -> None:
        for index, reading in readings:
            status = self.thrusters[index]
            if reading.is_gross and status.phase in (Phase.SUSPECT, Phase.EXAMINED):
                reading = reading._replace(
                    steady=self._steady_share(
                        index, status.since_s, min(status.named_s, self._tester.started_s)
                    )
                )
            if change := status.hear(self._now_s, reading):
                self._tell(index, change, evidence.tested(status, self._full_n[index]))
            if reading.clears:
                self._alert.clear(index)
        if readings:
            self._publish()

    def _silence(self) -> Silence:
        silences = self.schedule.silences[[each.in_service for each in self.thrusters]]
        if not (len(silences) and silences.all()):
            is_held = self._vehicle.dynamics.in_fluid and self._witnesses.seems_held(self._now_s)
            return Silence.SOME if is_held else Silence.NONE
        # Navigation that is smoother than any test so far has allowed for is silent too.
        is_heard = self._stream is motion.Stream.IMU or self._tester.baseline.has_learned
        return Silence.PROVEN if is_heard and silences.sum() >= _SILENT_TESTS else Silence.ALL

    def _hear_stalls(self, stalled: list[tuple[int, int]]) -> None:
        for index, side in stalled:
            status = self.thrusters[index]
            if status.kind == SOUND:
                if self._may_test:
                    change = status.hear(self._now_s, Reading(side, 0.0, 0.01))
                else:
                    change = status.conclude(self._now_s, "dead", 0.0, 0.0)
                self._tell(index, change, evidence.stalled(status))

    def _conclude(self, finding: Finding) -> None:
        index, kind, share, confidence, since_s = finding
        status = self.thrusters[index]
        has_lasted = self._now_s - since_s > _STUCK_SHOWS_IN_S
        steady = self._steady_share(index, since_s, since_s) if has_lasted else 0.0
        change = status.conclude(self._now_s, kind, share, steady)
        text = evidence.observed(status, self._full_n[index], self._now_s - since_s)
        self._tell(index, change, text, confidence)
        self._suspicion.clear()

    def _steady_share(self, index: int, since_s: float, deaf_s: float) -> float:
        others = (each for at, each in enumerate(self.thrusters) if at != index)
        from_s = max((each.named_s for each in others if each.kind != SOUND), default=-math.inf)
        spell_s = from_s, since_s, deaf_s
        return steady_share(self._response, self._vehicle.dynamics, self.service, index, spell_s)

    def _tell(
        self, index: int, change: Change | None, text: str = "", confidence: float | None = None
    ) -> None:
        status = self.thrusters[index]
        if change is Change.SUSPECTED:
            self.suspicions += 1
            if self._restraint.condition is Condition.FREE:
                self._say("probe", f"Testing {status.name}: the motion was not as expected.")
        elif change is Change.CLEARED:
            self._alert.proved_groundless()
            self._alert.clear(index)
        elif change is Change.READMITTED:
            self._say("recovery", f"{status.name} works again, and is back in service.")
        elif change is Change.VERDICT:
            confidence = confidence or evidence.confidence(status.readings)
            self._events.append(
                Event(self._now_s, "diagnosis", text, status.name, status.kind, confidence)
            )
        if change in (Change.VERDICT, Change.READMITTED):
            self._response.skip_unlearned()
            self._alert.clear()
            self._suspicion.clear()
            self._tester.test, self._settled_s = None, self._now_s + _SETTLES_IN_S / 2
        self._publish()

    def _look_around(self) -> None:
        """The work that twice a second is enough for."""
        time_s, response = self._now_s, self._response
        rows, self._looked_s = response.latest(_LOOK_EVERY_S), time_s
        if not len(rows):
            return
        self._surface.observe(response.motion)
        if not self._may_test:
            self._observer.review(_LOOK_EVERY_S)
            self._publish()
        is_in_doubt = any(each.phase is Phase.SUSPECT for each in self.thrusters)
        is_wary = is_in_doubt or (not self._may_test and self._observer.is_wary)
        delay_s = min(
            _LEARNS_AT_LAST_AFTER_S if is_wary else _LEARNS_AFTER_S, self._under_way_s / 3
        )
        response.learn_until(time_s - delay_s)
        dynamics, restraint, nav = self._vehicle.dynamics, self._restraint, self._rows.nav
        balance = balance_of(rows, dynamics, response.per_n, self.service)
        assert nav is not None
        restraint.silence = self._silence()
        restraint.observe(time_s, balance, nav.state, _LOOK_EVERY_S)
        is_afloat = bool(self._surface.is_near.any())
        is_under_way = restraint.condition is Condition.FREE and not is_afloat
        if dynamics.is_submersible and is_under_way and (gained_n := self._weight.observe(balance)):
            self._say("weight", evidence.heavier(gained_n))
        is_in_doubt = any(each.may_explain for each in self.thrusters)
        if text := restraint.review(time_s, is_in_doubt, is_afloat):
            if self.power_lost:
                self._events.append(Event(time_s, "diagnosis", text, None, POWER, 0.99))
            else:
                self._say("contact", text)

    def _publish(self) -> None:
        thrusters = self.thrusters
        self.states = tuple(each.state for each in thrusters)
        rows = [(*each.gains, each.steady * (each.kind == "stuck")) for each in thrusters]
        service = np.array(rows).T * [[1.0], [1.0], [0.0]]
        service[2] = self._full_n * [row[2] for row in rows]
        if not np.array_equal(service, self.service):
            self.revision += bool(len(self.service.steady_n))
            self._service = np.ascontiguousarray(service)
            self.service = Service(*self._service)

    def _say(self, topic: str, text: str) -> None:
        self._events.append(Event(self._now_s, topic, text))
