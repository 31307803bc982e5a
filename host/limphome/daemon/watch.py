"""Watch mode: diagnoses a vehicle that its own autopilot drives, and drives nothing."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.vetting import Vetting
from limphome.diagnosis.monitor import Monitor
from limphome.errors import InputError
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.faults import SOUND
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
        self.monitor, self.vetting = Monitor(vehicle, may_test=False), Vetting(vehicle)
        self._curves, self._source = vehicle.curves, source
        self._nothing = np.zeros(len(vehicle.thruster_names))
        self._was_watching = False
        self._verdicts: dict[str | None, str] = {}
        self._said_s = -math.inf

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision:
        monitor, source, vetting = self.monitor, self._source, self.vetting
        # On deck, or with outputs unknown, the motion says nothing of the thrusters.
        is_watching = board.armed and not source.problem(time_s) and not vetting.frames.error
        if is_watching != self._was_watching:
            source.say(f"limphome: {'watching thrusters' if is_watching else 'paused'}", False)
        self._was_watching = is_watching
        events = monitor.step(time_s, measured, self._curves.force_n(board.applied), is_watching)
        seen = measured if is_watching else Measurements()
        events = [*source.events, *vetting.vet(time_s, seen.nav, board, events, seen.imu)]
        source.events.clear()
        self._tell_pilot(time_s, events)
        state = source.latest.state if is_watching and source.latest else None
        return Decision(
            self._nothing, "watching" if is_watching else "waiting", events,
            state=state, thruster_states=vetting.states(monitor.states),
        )  # fmt: skip

    def _tell_pilot(self, time_s: float, events: Sequence[Event]) -> None:
        for event in events:
            if event.topic == "diagnosis":
                name = (event.thruster or "")[:_NAME_CHARACTERS]
                self._verdicts[event.thruster], self._said_s = f"{name} is {event.kind}", -math.inf
            elif event.text == self.vetting.frames.error:
                self._verdicts, self._said_s = {"": "frame error, cannot judge"}, -math.inf
        for status in self.monitor.thrusters:
            if status.kind == SOUND and status.name in self._verdicts:
                del self._verdicts[status.name]
                self._source.say(f"limphome: {status.name[:_NAME_CHARACTERS]} works again", False)
        if time_s - self._said_s > _REPEAT_EVERY_S:
            self._said_s = time_s
            for text in self._verdicts.values():
                self._source.say(f"limphome: {text}", True)
