"""Watch mode: diagnoses a vehicle that its own autopilot drives, and drives nothing."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.vetting import Vetting
from limphome.errors import InputError
from limphome.estimation.measurements import Measurements, NavSample
from limphome.events import Event
from limphome.health.kinds import HEALTHY
from limphome.health.monitor import Monitor
from limphome.health.resting import follow_at_rest
from limphome.model.vehicle import Vehicle

LEAST_SERVO_RATE_HZ = 8.0
_SERVOS = "SERVO_OUTPUT_RAW"
_SERVOS_FRESH_S = 0.3
_MOST_SERVOS = 16
_REPEAT_EVERY_S = 30.0  # status text can be lost, and scrolls away
_NAME_CHARACTERS = 24


class ServoLink:
    """In the board's place: the autopilot's outputs are read, and nothing is ever sent."""

    def __init__(self, vehicle: Vehicle, source: MavlinkSource) -> None:
        self._wiring, self._source = vehicle.wiring, source
        for output in self._wiring.outputs:
            if output.kind == "valve" or output.channel >= _MOST_SERVOS:
                raise InputError(
                    f"{output.name} cannot be watched: servo outputs 1 to {_MOST_SERVOS} are read, "
                    "as an ESC's pulses. Give it a channel below 16, and a motor's curve."
                )
        self._fields = [f"servo{output.channel + 1}_raw" for output in self._wiring.outputs]
        self._silent = (None,) * len(self._fields)

    def poll(self, host_time_s: float) -> BoardStatus:
        source = self._source
        servos = source.fresh(_SERVOS, host_time_s, _SERVOS_FRESH_S)
        rate_hz = source.meters[_SERVOS].rate_hz(host_time_s)
        pulses_us = [getattr(servos, field, 0) for field in self._fields]
        applied = tuple(self._wiring.commands_from_pulses_us(pulses_us))
        reason = ""
        if not (connected := source.is_connected(host_time_s)):
            reason = "No autopilot is heard."
        elif not source.is_armed(host_time_s):
            reason = "The autopilot is not armed."
        elif servos is None or rate_hz < LEAST_SERVO_RATE_HZ:
            reason = f"Servo outputs come at {rate_hz:g} Hz, too seldom to judge by."
        return BoardStatus(
            connected,
            not reason,
            reason,
            False,
            applied,
            bool(servos),
            self._silent,
            link_failed=not connected,
        )

    def send(self, commands: Iterable[float], host_time_s: float) -> None:
        pass

    def disarm(self, host_time_s: float) -> None:
        pass


class Watcher:
    def __init__(self, vehicle: Vehicle, source: MavlinkSource) -> None:
        self.monitor, self.vetting, self._source = Monitor(vehicle), Vetting(vehicle), source
        self._nothing = np.zeros(len(vehicle.thruster_names))
        self._last_s: float | None = None
        self._was_watching = self._has_position = False
        self._verdicts: dict[str | None, str] = {}
        self._said_s = -math.inf

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision:
        monitor, source, samples = self.monitor, self._source, measured.nav
        is_watching = board.armed and not source.problem(time_s) and not self.vetting.frames.error
        if self._last_s is not None:
            monitor.applied(self._last_s, board.applied)
        if not source.is_armed(time_s):
            monitor.power_restored()
            self._verdicts.pop(None, None)
        if is_watching != self._was_watching:
            source.say(f"limphome: {'watching thrusters' if is_watching else 'paused'}", False)
        self._last_s, self._was_watching = time_s, is_watching
        # On deck, or with outputs unknown, the motion says nothing of the thrusters.
        seen = samples if is_watching and self._carries_on(samples) else []
        if samples and not seen:
            state = samples[-1].state.copy()
            state[:2] = np.nan_to_num(state[:2])  # without a position, any start will do
            follow_at_rest(monitor, samples[-1]._replace(state=state))
        events = monitor.observe(seen[-1], time_s) if seen else []
        events = [*source.events, *self.vetting.vet(time_s, seen, board, events)]
        source.events.clear()
        self._tell_pilot(time_s, events)
        present = monitor.present(time_s) if is_watching else None
        mode = "watching" if is_watching else "waiting"
        return Decision(self._nothing, mode, events, state=present and present[0])

    def _carries_on(self, samples: Sequence[NavSample]) -> bool:
        """Not where the position comes or goes: the depth then counts from elsewhere."""
        had_position = self._has_position
        if samples:
            self._has_position = math.isfinite(samples[-1].state[0])
        return had_position == self._has_position and self.monitor.estimator.belief is not None

    def _tell_pilot(self, time_s: float, events: Sequence[Event]) -> None:
        for event in events:
            if event.topic == "diagnosis":
                name = (event.thruster or "")[:_NAME_CHARACTERS]
                text = f"{name} is {event.kind}" if name else "the motors have lost power"
                self._verdicts[event.thruster], self._said_s = text, -math.inf
            elif event.text == self.vetting.frames.error:
                self._verdicts, self._said_s = {"": "frame error, cannot judge"}, -math.inf
        for case in self.monitor.cases:
            if case.kind == HEALTHY and case.name in self._verdicts:
                del self._verdicts[case.name]
                self._source.say(f"limphome: {case.name[:_NAME_CHARACTERS]} works again", False)
        if time_s - self._said_s > _REPEAT_EVERY_S:
            self._said_s = time_s
            for text in self._verdicts.values():
                self._source.say(f"limphome: {text}", True)
