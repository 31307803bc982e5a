"""Keeps a mistake in navigation's axes from being told as faults of thrusters."""

from collections.abc import Sequence

from limphome.board.status import BoardStatus
from limphome.daemon.checks.frames import FrameCheck
from limphome.estimation.measurements import NavSample
from limphome.events import Event
from limphome.health.kinds import POWER
from limphome.model.vehicle import Vehicle

_FIRST_LOOK_S, _DOUBTS_FOR_S = 4.0, 8.0  # of motion; wrong axes have begun to show, and have shown


class Vetting:
    def __init__(self, vehicle: Vehicle) -> None:
        self.frames = FrameCheck(vehicle)
        self._first_thrust_s: float | None = None
        self._held: list[Event] = []

    def vet(
        self, time_s: float, samples: Sequence[NavSample], board: BoardStatus, events: list[Event]
    ) -> list[Event]:
        """The events that may be told now. An early verdict waits until the axes are borne out."""
        had_error = bool(self.frames.error)
        self.frames.observe(time_s, samples, board.applied)
        if self._first_thrust_s is None and any(board.applied):
            self._first_thrust_s = time_s
        self._held += [event for event in events if event.topic == "diagnosis"]
        told = [event for event in events if event.topic != "diagnosis"]
        if any(event.kind == POWER for event in self._held):  # which disarms
            self.frames.conclude()
        if self.frames.error:
            self._held.clear()
            return told + [Event(time_s, "navigation", self.frames.error)] * (not had_error)
        if self._held and board.armed and self._must_wait(time_s):
            return told
        released, self._held = self._held, []
        return released + told

    def _must_wait(self, time_s: float) -> bool:
        if self.frames.is_in_doubt:
            return time_s < self._held[0].time_s + _DOUBTS_FOR_S
        needed_s = _FIRST_LOOK_S if self.frames.follows_thrust else _DOUBTS_FOR_S
        return self._first_thrust_s is not None and time_s < self._first_thrust_s + needed_s
